"""What the region model knows of a region: its footprints, their tags, and the landmarks in and near it.

A feature's name starts with its input: `shape`, `floors`, `streets` or `tags`. The features of an input
that is not there are NaN or absent.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats, Indices, Shapes
from landloom.sources.buildings.features import SHED_AREA, Columns
from landloom.sources.buildings.landmarks import GROUNDS, PLACES, STREETS, with_tagged
from landloom.sources.buildings.options import CLASSES
from landloom.sources.buildings.stock import Stock
from landloom.sources.buildings.tags import CLASS_OF, KINDS

# A piece this thin, in metres, is a neighbour's wall that two surveys place differently.
_SLIVER = 1.5
_SIZES = (SHED_AREA, 100, 250, 600, 2000)
_LOGGED = (
    *("area_m2", "effective_width", "box_length", "box_width", "depth", "longest_wall", "typical_wall"),
    *("elongation", "slenderness", "mean_gap", "open_gap", "nearest", "to_largest_neighbour", "row_count"),
    *("block_count", "block_typical", "block_relative", "corners", "area_4", "area_16", "width_1", "width_4"),
)
_PLAIN = (
    *("branching_degree", "compactness", "convexity", "rectangularity", "squareness", "party_wall"),
    *("coverage", "far_share", "close_share", "likeness", "nearest_likeness", "same_width", "alignment"),
    *(
        f"{name}_{step}"
        for name in ("size", "large", "variety", "coverage", "likeness", "gap", "relative_size")
        for step in (1, 4, 16)
    ),
    *("party_wall_4", "convexity_4", "small_4", "relative_size_48", "relative_width_48"),
)


def cut_footprints(regions: Shapes, tree: shapely.STRtree, rows: Indices) -> pd.DataFrame:
    """The pieces that some regions cut footprints into, with the share of the footprint that each is."""
    own, footprints = regions[rows], tree.geometries
    shapely.prepare(own)
    region, footprint = tree.query(own, "intersects")
    region = rows[region]
    cut = ~shapely.contains(regions[region], footprints[footprint])
    shapely.destroy_prepared(own)
    parts = footprints[footprint]
    parts[cut] = shapely.intersection(parts[cut], regions[region[cut]])
    area = shapely.area(parts)
    share = area / shapely.area(footprints[footprint])
    real = (share > 0.5) | (2 * area > _SLIVER * shapely.length(parts))
    return pd.DataFrame(
        {"region": region, "footprint": footprint, "area": area, "share": share, "shape": parts}
    )[real]


class BuiltRegions:
    """Sums up the `pieces` of footprints by region."""

    def __init__(self, regions: Shapes, pieces: pd.DataFrame, stock: Stock) -> None:
        self.regions, self.pieces, self.stock = regions, pieces, stock
        self.region, self.area = pieces["region"].to_numpy(), pieces["area"].to_numpy()
        self.footprint = pieces["footprint"].to_numpy()
        self.count = self.total(pieces["share"].to_numpy())

    def table(self) -> pd.DataFrame:
        """A row for each region, in single precision."""
        groups = {"shape": self._shape, "floors": self._floors, "streets": self._streets, "tags": self._tags}
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {
                f"{group}/{name}": np.where(np.isfinite(values), values, np.nan).astype(np.float32)
                for group, make in groups.items()
                for name, values in make()
            }
        return pd.DataFrame(columns)

    def total(self, values: Floats) -> Floats:
        """Each region's sum of a value of its pieces."""
        return np.bincount(self.region, values, len(self.regions)).astype(float)

    def mean(self, values: Floats) -> Floats:
        """Each region's mean of a value of its pieces, by their area. NaN values do not count."""
        return self.total(np.nan_to_num(values) * self.area) / self.total(~np.isnan(values) * self.area)

    def _shape(self) -> Columns:
        def of(name: str) -> Floats:
            return np.asarray(self.stock.features[name].to_numpy()[self.footprint], float)

        ground, built, size = shapely.area(self.regions), self.total(self.area), np.log(of("area_m2"))
        share, main = self.pieces["share"].to_numpy(), of("area_m2") > SHED_AREA
        yield "log_area", np.log(ground)
        yield "log_built", np.log(built)
        yield "built_share", built / ground
        yield "log_count", np.log(self.count)
        yield "log_main_count", np.log1p(self.total(share * main))
        yield "log_ground_each", np.log(ground / self.count)
        yield "log_piece", self.mean(np.log(self.area))
        yield "share_inside", self.mean(share)
        yield "dominance", self.mean(self.area) / built
        yield "typical_size", self.total(size * share) / self.count
        yield "variety", self.mean(size**2) - self.mean(size) ** 2
        for least in _SIZES:
            yield f"over_{least:.0f}", self.mean((of("area_m2") > least).astype(float))
        for name in _LOGGED:
            yield f"log_{name}", self.mean(np.log(of(name) + 0.01))
        for name in _PLAIN:
            yield name, self.mean(of(name))

    def _means(self, by_footprint: Any) -> Columns:
        for name, values in by_footprint.items():
            yield name, self.mean(np.asarray(values, float)[self.footprint])

    def _floors(self) -> Columns:
        return self._means(self.stock.floor_features)

    def _streets(self) -> Columns:
        yield from self._means(self.stock.street_features)
        for kind, count in self._inside(STREETS):
            yield f"{kind}_density", np.log1p(1e4 * count / shapely.area(self.regions))

    def _tags(self) -> Columns:
        stock = self.stock
        if stock.kinds is None:
            return
        own = stock.kinds.iloc[self.footprint]
        tagged = self.mean(own.isin(CLASS_OF).to_numpy(float))
        yield "tagged", tagged
        for kind in KINDS:
            yield f"is_{kind}", self.mean((own == kind).to_numpy(float))
        places = dict(self._inside((*PLACES, *GROUNDS)))
        yield from ((f"{kind}_count", np.log1p(count)) for kind, count in places.items())
        for use in CLASSES:
            kinds = [kind for kind in CLASS_OF if CLASS_OF[kind] == use]
            share = self.mean(own.isin(kinds).to_numpy(float))
            yield f"all_{use}", share
            yield f"lead_{use}", share / (tagged + 0.02)
            if use != "residential":
                yield from self._means({f"holding_{use}": stock.holding(kinds)})
                yield f"points_{use}", sum(places[kind] for kind in kinds) / (self.count + 1)
        landmarks = with_tagged(stock.landmarks, stock.xy, stock.kinds)
        yield from self._means(stock.log_distances(landmarks, (*PLACES, *GROUNDS)))
        yield from self._means(stock.log_distances(landmarks, ("retail",), 6))
        # The second nearest, since the nearest may be the footprint itself.
        yield from self._means(stock.log_distances(landmarks, tuple(f"tagged_{use}" for use in CLASSES), 2))

    def _inside(self, kinds: tuple[str, ...]) -> Iterator[tuple[str, Floats]]:
        for kind in kinds:
            count = np.full(len(self.regions), np.nan)
            if kind in self.stock.landmarks:
                tree = shapely.STRtree(shapely.points(self.stock.landmarks[kind]))
                count = np.bincount(tree.query(self.regions, "intersects")[0], minlength=len(count)) * 1.0
            yield kind, count
