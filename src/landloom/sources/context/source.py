"""Any other layer as evidence: zoning, points of interest, OpenStreetMap's tags, a class raster."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.core.errors import listed
from landloom.core.evidence import Evidence, Study
from landloom.core.summary import Summary
from landloom.io.kinds import is_raster
from landloom.sources.context.layers import Layer, read_layer
from landloom.sources.context.matching import match_values
from landloom.sources.context.options import ContextOptions
from landloom.sources.context.overlay import by_region, overlay_areas, overlay_spots, topmost

MOST_VALUES = 64  # the commonest values get a feature each
MOST_FAMILIES = 12
DOMINANT = 0.6  # the share of a region that one class must cover to be its label
SHARPNESS = 3  # a use with four fifths of a region is almost surely its main one
REACH_M = 200.0  # how far beyond its outermost shapes a layer is taken to have looked
TRUST = 0.95  # a layer states what the other sources infer


class ContextSource:
    """One layer. Its likelihoods are over the legend's own classes."""

    def __init__(self, options: ContextOptions, study: Study, name: str = "context") -> None:
        self.options, self.study, self.name = options, study, name
        self.summary = Summary()
        self.shapes = study.regions.to_numpy()
        self.layer: Layer | None = None
        if is_raster(options.path):
            from landloom.sources.context.rasters import open_layer

            self.raster = open_layer(options, study.regions)
        else:
            self.layer = read_layer(options, study.regions, name, self.summary)
        self._match([])  # checks `means`

    def evidence(self) -> Evidence:
        """Each class's share of each region, and the share of each of the commonest values."""
        areas, spots, measures = self._overlay
        pairs = pd.concat([areas, spots])
        # By regions reached, not by ground, so that the many small parcels get their features.
        values = (
            pairs["share"]
            .clip(upper=1)
            .groupby(pairs["value"])
            .sum()
            .sort_values(ascending=False, kind="stable")
            .index
        )
        matched = self._match(values)
        cover, cover_seen = self._support(areas if self.layer is None else topmost(areas, matched), matched)
        points, points_seen = self._support(spots, matched)
        support = cover + points / np.maximum(points_seen, 1)[:, None]
        odds = (support + 1e-9) ** SHARPNESS
        likelihoods = odds / odds.sum(axis=1, keepdims=True)

        claimed = pd.DataFrame(support, columns=matched.columns).loc[:, matched.any().to_numpy()]
        kinds = _kinds(values)
        shares = pd.DataFrame(by_region(pairs, kinds, len(self.shapes)), columns=kinds.columns)
        features = pd.concat([measures, claimed.add_prefix("for:"), shares], axis=1)
        features[measures.isna().all(axis=1)] = np.nan

        self._describe(values, matched)
        seen = np.minimum(cover_seen + points_seen, 1)
        details = pairs.filter(["region", "value", "share", "zone"]).reset_index(drop=True)
        found = Evidence(
            self.name,
            pd.DataFrame(likelihoods, columns=matched.columns),
            seen,
            features,
            self.summary,
            details,
            trust=TRUST,
        )
        return self._hidden_from_known(found) if self.gave_labels else found

    def dominant_classes(self) -> pd.Series:
        """The class whose polygons cover most of each region, where there is one; else NA."""
        areas = self._overlay[0]
        matched = self._match(areas["value"].unique())
        polygons = topmost(areas, matched)
        shares = by_region(polygons, matched[matched.sum(axis=1) == 1], len(self.shapes))
        return pd.Series(matched.columns[shares.argmax(axis=1)], dtype="str").where(
            shares.max(axis=1) >= DOMINANT
        )

    @property
    def gave_labels(self) -> bool:
        """Whether the user says that the known labels came from this layer."""
        return bool(self.options.hide and self.study.known.notna().any())

    def _hidden_from_known(self, evidence: Evidence) -> Evidence:
        known = self.study.known.notna().to_numpy()
        evidence.features[known] = np.nan
        self.summary.note(
            f"The known labels came from {self.name}, so it was hidden from their regions: "
            "it helps to label the others, and has no part in the accuracy."
        )
        return replace(evidence, coverage=np.where(known, 0, evidence.coverage))

    @cached_property
    def _overlay(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The areas and the spots on each region, and measures that are NaN where the layer did not look."""
        if self.layer is None:
            from landloom.sources.context.rasters import overlay_raster

            areas, measures = overlay_raster(self.raster, self.study.regions, self.study.run)
            return areas, areas[:0], measures
        areas, spots = overlay_areas(self.shapes, self.layer), overlay_spots(self.shapes, self.layer)
        return areas, spots, _measures(self.shapes, self.layer, areas, spots)

    def _match(self, values: Any) -> pd.DataFrame:
        column = "" if self.layer is None else self.layer.column
        return match_values(values, column, self.study.legend, self.options.means)

    def _support(self, pairs: pd.DataFrame, matched: pd.DataFrame) -> tuple[Any, Any]:
        """The share of each region that speaks for each class, and for any."""
        sums = by_region(pairs, pd.concat([matched, matched.max(axis=1)], axis=1), len(self.shapes))
        return sums[:, :-1], sums[:, -1]

    def _describe(self, values: pd.Index, matched: pd.DataFrame) -> None:
        column = None if self.layer is None else self.layer.column
        self.summary.method = "The share of each region under each of the layer's values" + (
            f" of {column}." if column else "."
        )
        self.summary.figures |= {
            "values": len(values),
            "means": {
                name: list(matched.index[said > 0][:20]) for name, said in matched.items() if said.any()
            },
        }
        if len(values) and matched.empty and self.study.known.isna().all():
            self.summary.note(
                f"No value of {self.name} ({listed(values, 5)}) names a class, so without known "
                "labels it says nothing. Say what they mean, as in "
                f'--set "context.{self.name}.means.{matched.columns[0]}={values[0]}".'
            )


def _kinds(values: pd.Index) -> pd.DataFrame:
    """Which values (rows, commonest first) count towards each feature: their families', then their own.

    Codes nest, as BA-1 does in BA and B, or `shop=bakery` in `shop`, so a rare one can borrow from its kin.
    """
    own = pd.Series(values, index=values, dtype="str")
    stems = own.str.extract(r"^([^\W\d_]+|\d)", expand=False)
    tables = []
    for level, names in {
        "group": stems.str[0].where(stems.str.len() < 4),
        "family": stems,
        "is": own,
    }.items():
        kept = names if level == "is" else names[names.duplicated(keep=False)]
        common = kept.dropna().unique()[: MOST_VALUES if level == "is" else MOST_FAMILIES]
        tables += [(names == name).rename(f"{level}:{name}") for name in common]
    return pd.concat([pd.DataFrame(index=values), *tables], axis=1).astype(float)


def _measures(shapes: Any, layer: Layer, areas: pd.DataFrame, spots: pd.DataFrame) -> pd.DataFrame:
    """How much of the layer lies on each region, and where in its main polygon the region lies."""
    measures = pd.DataFrame(index=range(len(shapes)))
    polygons, points = layer.areas.geometry.to_numpy(), layer.spots.geometry.to_numpy()
    middles = shapely.centroid(shapes)
    if len(polygons):
        main = areas.sort_values("share", kind="stable").groupby("region").last()
        measures["covered"] = np.bincount(areas["region"], areas["share"], len(shapes)).clip(max=1)
        measures["log_zone_m2"] = np.log(main["size"])
        edges = shapely.boundary(polygons)
        shapely.prepare(edges)
        # Unlike `distance`, this uses the prepared index.
        ways_out = shapely.shortest_line(edges[main["zone"]], middles[main.index])
        measures["zone_edge_m"] = pd.Series(shapely.length(ways_out), index=main.index)
    if len(points):
        counts = np.bincount(spots["region"], minlength=len(shapes))
        measures["log_points"] = np.log1p(counts)
        measures["log_points_per_ha"] = np.log1p(counts * 1e4 / shapely.area(shapes))
    corners = shapely.get_coordinates(np.append(polygons, points))
    extent = (
        shapely.convex_hull(shapely.linestrings(np.tile(corners, (2, 1)))).buffer(REACH_M)
        if len(corners)
        else None
    )
    shapely.prepare(extent)
    measures[~shapely.intersects(extent, shapes)] = np.nan
    return measures
