"""Any other layer as evidence: zoning, points of interest, OpenStreetMap's tags, a class raster."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats, Mask
from landloom.core.errors import listed
from landloom.core.evidence import Evidence, Study
from landloom.core.matches import own_classes
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.kinds import is_raster
from landloom.sources.context.columns import is_named_as_classes
from landloom.sources.context.features import commonest_first, layer_features, layer_measures
from landloom.sources.context.grass import GRASS, LAWN, PASTURE, kinds_of_grass
from landloom.sources.context.layers import Layer, read_layer
from landloom.sources.context.matching import Patterns, match_values
from landloom.sources.context.options import ContextOptions
from landloom.sources.context.overlay import by_region, overlay_areas, overlay_spots, topmost
from landloom.sources.context.tables import JoinedTable

if TYPE_CHECKING:
    from landloom.sources.context.rasters import RasterLayer

DOMINANT = 0.6  # the share of a region that one class must cover to be its label
SHARE_EXPONENT = 3  # a use with four fifths of a region is almost surely its main one
TRUST = 0.95  # a layer states what the other sources infer
EXCEPTIONS = 0.7  # leaves a zone odds of about 5 to 1, as tagged buildings in mapped residential zones show
MOST_LISTED = 200  # unmatched values in the summary
ONLY = "count only with known labels or a saved model"


class ContextSource:
    """One layer. Its likelihoods are over the legend's own classes."""

    def __init__(self, options: ContextOptions, study: Study, name: str = "context") -> None:
        self.options, self.study, self.name = options, study, name
        self.summary = Summary()
        self.shapes = study.regions.to_numpy()
        self.told = Patterns(options.means, study.legend)
        self.layer: Layer | JoinedTable | RasterLayer
        if is_raster(options.path, options.layer):
            from landloom.sources.context import rasters

            self.layer = rasters.RasterLayer.open(options, study.regions)
        else:
            self.layer = read_layer(options, study, name, self.summary)
        self.column = self.layer.column if isinstance(self.layer, Layer | JoinedTable) else ""

    @property
    def classes(self) -> list[str]:
        """The legend's classes that the layer can give."""
        if isinstance(self.layer, Layer | JoinedTable):
            matched = self._matched
        else:  # a raster's own codes are not known until it is read, so any that would match are tried
            classes = self.study.legend.classes
            words = chain(classes, *(entry.means.get("context", ()) for entry in classes.values()))
            codes = filter(str.isdigit, words) if self.layer.has_codes else ()
            matched = self._match([*self.layer.names.values(), *self.told.classes, *codes])
        return list(matched.columns[matched.any()])

    def evidence(self, earlier: Sequence[Evidence] = ()) -> Evidence:
        """Each class's share of each region, and the share of each of the commonest values."""
        areas, spots, measures = self._overlay
        pairs, matched = pd.concat([areas, spots]), self._matched
        areas, spots = self._visible(areas), self._as_read(spots)
        shares = self._support(areas, matched) + self._support(spots, matched)
        features = layer_features(pairs, measures, shares.iloc[:, :-1].loc[:, matched.any().to_numpy()])

        # The buildings and points that another source has counted only help it to choose among its classes.
        counted = self._counted_by(earlier)
        refinement = self._support(spots, matched).iloc[:, :-1] * counted if counted.any() else None
        visible = self._with_grass_told_apart(areas)
        cover = self._support(*visible)
        support = cover + self._support(spots, matched * ~counted)
        odds = (support.iloc[:, :-1] + 1e-9) ** SHARE_EXPONENT
        majority = self._majority_beyond(earlier, cover)
        coverage = majority + (1 - majority) * support.iloc[:, -1].to_numpy()

        if isinstance(self.layer, Layer | JoinedTable):
            is_measure = False
            self._describe_numbers(self.layer.numbers.columns)
        else:
            is_measure = self.layer.has_measures and matched.empty
        self._describe(commonest_first(self._as_read(pairs)), is_measure=is_measure)
        details = pairs.filter(["region", "value", "share", "zone"]).dropna(subset="value")
        found = Evidence(
            self.name,
            odds.div(odds.sum(axis=1), axis=0),
            (coverage - self._exceptions(*visible, earlier, refinement)).clip(0, 1),
            features,
            self.summary,
            (details[:0] if is_measure else details).reset_index(drop=True),
            trust=TRUST,
            refinement=refinement,
        )
        return self._hidden_from_known(found) if self.options.hide else found

    def dominant_classes(self) -> pd.Series:
        """The class whose polygons cover most of each region, where there is one; else NA."""
        matched = self._matched
        sure = matched[matched.sum(axis=1) == 1]
        shares = by_region(self._visible(self._overlay[0]), sure, len(self.shapes))
        names = pd.Series(matched.columns[shares.argmax(axis=1)], dtype="str")
        return names.where(shares.max(axis=1) >= DOMINANT)

    @cached_property
    def _overlay(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The areas and the spots on each region, and measures that are NaN where the layer did not look."""
        if isinstance(self.layer, Layer):
            areas, spots = overlay_areas(self.shapes, self.layer), overlay_spots(self.shapes, self.layer)
            return areas, spots, layer_measures(self.shapes, self.layer, areas, spots)
        if isinstance(self.layer, JoinedTable):
            areas, measures = self.layer.overlay()
        else:
            areas, measures = self.layer.overlay(self.study.regions, self.study.run)
        return areas, areas[:0], measures

    @cached_property
    def _matched(self) -> pd.DataFrame:
        """The classes (columns) of each value (rows) that has any."""
        tables = [self.layer.areas, self.layer.spots] if isinstance(self.layer, Layer) else self._overlay[:1]
        counts = pd.concat([self._as_read(table)["value"] for table in tables]).value_counts().sort_index()
        return self._match(counts.sort_values(ascending=False, kind="stable").index)

    def _match(self, values: Iterable[str]) -> pd.DataFrame:
        wider = self.layer.wider if isinstance(self.layer, Layer) else {}
        return match_values(values, self.column, self.study.legend, self.options.means, wider)

    def _as_read(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """The pairs, with the values whose meaning counts in place of those that name the features."""
        if "code" in pairs:  # `means` may give a named raster's codes
            told = [code for code in pairs["code"].unique() if self.told.find(code)]
            return pairs.assign(value=pairs["value"].mask(pairs["code"].isin(told), pairs["code"]))
        chosen = self.options.column or self.options.means or is_named_as_classes(self.column)
        if isinstance(self.layer, Layer) and self.column in self.layer.numbers and not chosen:
            return pairs.assign(value=self.name)  # parks with only a column of areas are still parks
        return pairs

    def _visible(self, areas: pd.DataFrame) -> pd.DataFrame:
        areas = self._as_read(areas)
        return topmost(areas, self._matched) if isinstance(self.layer, Layer) else areas

    def _with_grass_told_apart(self, areas: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The areas and their values' classes, with grass as lawn or pasture if the legend has both."""
        matched = self._matched
        is_unclear = matched.sum(axis=1).get(GRASS, 0) > 1 and not self.told.find(GRASS)
        if not (is_unclear and isinstance(self.layer, Layer)):
            return areas, matched
        values = areas["zone"].map(kinds_of_grass(self.layer)).astype(object).fillna(areas["value"])
        return areas.assign(value=values), self._match([*matched.index, LAWN, PASTURE])

    def _support(self, pairs: pd.DataFrame, matched: pd.DataFrame) -> pd.DataFrame:
        """The share of each region that means each class and, in the last column, any class."""
        weights = pd.concat([matched, matched.max(axis=1).rename("")], axis=1)
        sums = by_region(pairs, weights, len(self.shapes))
        # Points may stand for more ground than their region has.
        return pd.DataFrame(sums / np.maximum(sums[:, -1:], 1), columns=weights.columns)

    def _exceptions(
        self,
        areas: pd.DataFrame,
        matched: pd.DataFrame,
        earlier: Sequence[Evidence],
        tagged: pd.DataFrame | None,
    ) -> Floats:
        """The coverage to give up on regions that have buildings, and are small parts of large zones.

        A residential zone holds most of a town's schools and a third of its shops, so it says little of one
        lot. Nor does farmland, forest or sea that is drawn around a village, nor any built-up zone where the
        lot's own building is tagged.
        """
        prior = next((item for item in earlier if item.is_prior), None)
        if prior is None or "size" not in areas:
            return np.zeros(len(self.shapes))
        legend, classes = self.study.legend, own_classes(prior)
        homes = legend.meanings(prior.source, ["residential", *prior.subclasses.get("residential", ())])
        rural = np.isin(legend.names, legend.classes_of_uses(["farmland", "forest", "water"]))
        kinds = {
            "loose": matched.loc[:, homes.any(axis=0) | rural].any(axis=1),
            "built": matched.loc[:, legend.meanings(prior.source, classes).any(axis=0)].any(axis=1),
        }
        part = shapely.area(self.shapes)[areas["region"].to_numpy(np.intp)] / areas["size"].to_numpy(float)
        small = areas.assign(share=areas["share"] * (1 - np.sqrt(part.clip(max=1))))
        in_loose, in_built = by_region(small, pd.DataFrame(kinds, dtype=float), len(self.shapes)).T
        own_tags = 0 if tagged is None else tagged.max(axis=1).to_numpy()
        return np.asarray(EXCEPTIONS * np.maximum(in_loose * prior.coverage, in_built * own_tags))

    def _counted_by(self, earlier: Sequence[Evidence]) -> Mask:
        """The classes for which an earlier source has used this extract's buildings and points."""
        legend = self.study.legend
        counted = np.zeros(len(legend.names), dtype=bool)
        for item in earlier:
            if name_of(self.options.path) in item.includes:
                counted |= legend.meanings(item.source, own_classes(item)).any(axis=0)
        return counted

    def _majority_beyond(self, earlier: Sequence[Evidence], cover: pd.DataFrame) -> Floats:
        """From 0 to 1, whether over half of each region has a use that the region model lacks.

        That model takes a rail yard with a few offices for offices, but they cannot be its main use.
        """
        legend = self.study.legend
        stated = [legend.meanings(e.source, own_classes(e)).any(axis=0) for e in earlier if e.is_prior]
        lacking = ~np.any(stated, axis=0) if stated else False
        share = (cover.to_numpy()[:, :-1] * lacking).max(axis=1)
        return np.asarray(np.interp(share, [0.5, DOMINANT], [0, 1]))

    def _hidden_from_known(self, evidence: Evidence) -> Evidence:
        hidden = self.study.representative
        if not hidden.any():
            return evidence
        for table in (evidence.features, evidence.refinement):
            if table is not None:
                table[hidden] = np.nan
        self.summary.note(
            f"The known labels came from {self.name}, so it was hidden from their regions: "
            "it helps to label the others, and has no part in the accuracy."
        )
        return replace(evidence, coverage=np.where(hidden, 0, evidence.coverage))

    def _describe_numbers(self, columns: pd.Index) -> None:
        """Name the numeric columns, so that the user can tell one that was misread or should be left out."""
        if columns.empty:
            return
        self.summary.figures["numeric_columns"] = list(map(str, columns))
        if (learns := self.study.known.notna().any()) or self.column == "":
            use = "are learned from" if learns else ONLY
            self.summary.note(f"The numeric columns of {self.name} {use}: {listed(columns, 12)}.")

    def _describe(self, amounts: pd.Series, *, is_measure: bool) -> None:
        """Record what each value matched. `amounts` is the number of regions that each covers."""
        matched = self._matched.reindex(amounts.index).dropna()
        unread = amounts.drop(matched.index)
        unused = unread.sum() / amounts.sum() if len(amounts) else float(is_measure)
        of_column = f" of {self.column}" if self.column else ""
        self.summary.method = (
            "The columns of a table, joined to the regions by their id."
            if isinstance(self.layer, JoinedTable)
            else f"The share of each region under each of the layer's values{of_column}."
        )
        self.summary.figures |= {
            "values": len(amounts),
            "means": {name: list(matched.index[own > 0]) for name, own in matched.items() if own.any()},
            "unmatched": list(unread.index[:MOST_LISTED]),
            "unused": 0.0 if self.study.representative.any() else unused,
        }
        if self.study.representative.any():  # known labels teach what the values mean
            return
        example = f"context.{self.name}.means.{matched.columns[0]}={next(iter(unread.index), '')}"
        advice = f' If they stand for classes, say which, as in --set "{example}".' if len(unread) else ""
        if is_measure:
            self.summary.note(f"The values of {self.name} are numbers, which {ONLY}.{advice}")
        elif len(unread) and self.column is not None:  # most of an extract's unread tags are street furniture
            self.summary.note(
                f"{unused:.0%} of {self.name} has values{of_column} that name no class of the legend, and so "
                f"{ONLY}: {listed(unread.index, 5)}.{advice}"
            )
