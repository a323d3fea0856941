"""What is learned from: each source's features, the region's own shape, and the same of its surroundings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from landloom.core.arrays import Floats, Indices, Mask, Shapes, Singles
from landloom.core.evidence import Evidence
from landloom.core.options import Run
from landloom.regions.neighbours import Neighbours, find_neighbours
from landloom.regions.outlines import are_networks, box_sides, centres

SHAPE = "shape"
LEADING = (
    8  # a source lists its most useful features first, and these are also averaged over the surroundings
)
TOUCHING_M = 1.5
WIDEST_STREET_M = 60.0


@dataclass(frozen=True)
class SourceFeatures:
    """One source's features, and where it `looked`, even if it found nothing.

    A source of polygons also has `zones`: each region's main polygon, and that polygon's value.
    """

    source: str
    table: pd.DataFrame
    looked: Mask
    zones: pd.DataFrame | None

    @classmethod
    def of(cls, evidence: Evidence, rows: Indices) -> Self:
        """Take some regions' rows from a source's evidence."""
        table, details, zones = evidence.features.iloc[rows].reset_index(drop=True), evidence.details, None
        looked = table.notna().any(axis=1).to_numpy() | (evidence.coverage[rows] > 0)
        if details is not None and "zone" in details and details["zone"].notna().any():
            main = details.dropna(subset="zone").sort_values(["share", "zone"]).groupby("region").last()
            zones = main[["zone", "value"]].reindex(rows).reset_index(drop=True)
            zones[~looked] = np.nan  # a layer that is hidden from a region must not give it away here
        return cls(evidence.source, table, looked, zones)


@dataclass(frozen=True)
class FeatureTable:
    """A row for each region. `needs` gives, for each column, the sources without which it would not be."""

    values: Singles
    names: list[str]
    needs: list[tuple[str, ...]]

    def columns_without(self, sources: frozenset[str]) -> Indices:
        """The columns that remain when these sources are left out."""
        return np.flatnonzero([sources.isdisjoint(needed) for needed in self.needs])


@dataclass(frozen=True)
class Surroundings:
    """The regions' own measures, and sparse matrices that weigh each one's surroundings."""

    measures: pd.DataFrame
    reaches: dict[str, Any]

    @classmethod
    def of(cls, shapes: Shapes, run: Run) -> "Surroundings":
        """Measure valid polygons in metres."""
        lots = np.where(are_networks(shapes), np.array(None), shapes)
        pairs = find_neighbours(lots, max_gap=WIDEST_STREET_M, run=run)
        # Among parcels, those that touch count most. Blocks touch none, so theirs lie across the street.
        weight = (pairs.facing + 1) / (1 + pairs.gap)
        beside = pairs.links(weight[pairs.both_ways()[2]])
        beside = sparse.diags_array(4 / np.maximum(beside.sum(axis=1), 1e-9)) @ beside
        near, around = _nearest(centres(lots), (6, 40))
        measures = pd.concat([_shape_measures(shapes), _setting_measures(shapes, pairs)], axis=1)
        return cls(measures, {"beside": beside, "near": near, "around": around})


def build_features(surroundings: Surroundings, sources: Sequence[SourceFeatures]) -> FeatureTable:
    """Join everything into one table, with names that are the same in any place."""
    blocks = list(_blocks(surroundings, sources))
    values = np.hstack([block.to_numpy(np.float32) for _, block in blocks])
    values[np.isinf(values)] = np.nan
    names = [f"{'/'.join(needs)}/{name}" for needs, block in blocks for name in block.columns]
    return FeatureTable(values, names, [needs for needs, block in blocks for _ in block.columns])


def robust_scale(values: Singles) -> tuple[Singles, Singles]:
    """Each column's median, and a scale that suits both measures and shares that are mostly 0."""
    sample = pd.DataFrame(values[:: max(1, len(values) // 20_000)])
    least, low, median, high, most = sample.quantile([0, 0.1, 0.5, 0.9, 1]).fillna(0).to_numpy(np.float32)
    scale = np.maximum((high - low) / 2, np.minimum(most - least, 1) / 4)
    return median, np.where(scale > 0, scale, np.float32(1))


def standardise(values: Singles, centre: Singles, scale: Singles) -> Singles:
    """Bring features to one scale, with long tails drawn in."""
    return np.asarray(np.arcsinh((values - centre) / scale), dtype=np.float32)


def _blocks(
    surroundings: Surroundings, sources: Sequence[SourceFeatures]
) -> Iterator[tuple[tuple[str, ...], pd.DataFrame]]:
    tables = {SHAPE: surroundings.measures, **{item.source: item.table for item in sources}}
    zonings = {item.source: item.zones for item in sources}
    for source, table in tables.items():
        yield (source,), table
        leading = table.iloc[:, : 3 if source == SHAPE else LEADING]
        leading = leading.reset_index(drop=True).astype(float).replace([np.inf, -np.inf], np.nan)
        for name, reach in surroundings.reaches.items():
            with np.errstate(invalid="ignore"):
                means = reach @ leading.fillna(0).to_numpy() / (reach @ leading.notna().to_numpy(float))
            yield (source,), pd.DataFrame(means, columns=leading.columns).add_suffix(f" {name}")
            if name == "around":
                yield (source,), (leading - means).add_suffix(" against those around")
        # Means over a zone describe it, even where no known region has the zone's code.
        for layer, zones in zonings.items():
            if zones is not None and zonings.get(source) is None:
                for key, groups in zones.items():
                    by_zone = leading.groupby(groups, dropna=False).transform("mean")
                    yield (layer, source), by_zone.where(groups.notna(), axis=0).add_suffix(f" by {key}")


def _shape_measures(shapes: Shapes) -> pd.DataFrame:
    area, (width, length) = shapely.area(shapes), box_sides(shapes)
    width = np.maximum(width, 0.01)
    corners = shapely.get_num_coordinates(shapely.simplify(shapes, 1, preserve_topology=False))
    return pd.DataFrame(
        {
            "log_area": np.log(area),
            "rectangularity": area / (width * length),
            "squareness": width / length,
            "log_width": np.log(width),
            "log_length": np.log(length),
            "compactness": 4 * np.pi * area / shapely.length(shapes) ** 2,
            "convexity": area / shapely.area(shapely.convex_hull(shapes)),
            "log_corners": np.log1p(corners),
        }
    )


def _setting_measures(shapes: Shapes, pairs: Neighbours) -> pd.DataFrame:
    """How a region lies in its block. The gaps between regions are the streets."""
    count, area, perimeter = len(shapes), shapely.area(shapes), shapely.length(shapes)
    row, other, pair = pairs.both_ways()
    gap, facing = pairs.gap[pair], pairs.facing[pair]
    touching = gap < TOUCHING_M
    frontage = np.maximum(perimeter - np.bincount(row, facing * touching, count), 0)
    links = sparse.coo_array((gap[touching] + 1, (row[touching], other[touching])), shape=(count, count))
    block = connected_components(links, directed=False)[1]
    block_area = np.bincount(block, np.nan_to_num(area))[block]
    across = facing * ~touching
    with np.errstate(invalid="ignore", divide="ignore"):
        return pd.DataFrame(
            {
                "log_frontage": np.log1p(frontage),
                "frontage_share": frontage / perimeter,
                "log_touching": np.log1p(np.bincount(row, touching, count)),
                "street_width": np.bincount(row, across * gap, count) / np.bincount(row, across, count),
                "widest_street": pd.Series(gap[across > 3])
                .groupby(row[across > 3])
                .max()
                .reindex(range(count)),
                "log_block_regions": np.log(np.bincount(block)[block]),
                "log_block_area": np.log(block_area),
                "log_block_share": np.log(area / block_area),
            }
        )


def _nearest(xy: Floats, counts: Sequence[int]) -> Iterator[Any]:
    placed = np.flatnonzero(~np.isnan(xy[:, 0]))
    ranks = range(1, min(max(counts) + 1, len(placed)) + 1)
    if not len(placed):
        yield from (sparse.csr_array((len(xy),) * 2) for _ in counts)
        return
    found = placed[KDTree(xy[placed]).query(xy[placed], list(ranks))[1]]
    for count in counts:
        others = found[:, : count + 1]
        row, other = np.repeat(placed, others.shape[1]), others.ravel()
        yield sparse.csr_array((row != other, (row, other)), shape=(len(xy),) * 2, dtype=np.float32)
