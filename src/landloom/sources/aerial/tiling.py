"""Which squares of ground to show the encoder. Coordinates are those of the image's 1 m grid."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from landloom.core.arrays import Floats, Indices, Shapes

SIDES_M = (112, 224, 448, 896)
STRETCH = 1.15  # a tile grows by up to this much rather than cut a group of regions in two
MIN_PIXELS = 170  # of the image, across the wider of a region's two tiles
MAX_FITTED = 3  # tiles across a group, beyond which they lie on a fixed lattice


class Square(NamedTuple):
    """A tile's corner and side."""

    left: float
    top: float
    side: float

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        return self.left, self.top, self.left + self.side, self.top + self.side


def plan_squares(shapes: Shapes, pixel_m: float) -> list[tuple[Square, Indices]]:
    """List the tiles, each with the positions of the regions that it serves.

    A region is seen at two scales: the finest whose tiles are as wide as the region, and half of that.
    """
    width = 4 * shapely.area(shapes) / np.maximum(shapely.length(shapes), 1e-9)
    # A coarse image needs wide tiles, or the encoder would be shown mostly blur.
    width = np.maximum(width, MIN_PIXELS * pixel_m)
    coarse = np.searchsorted(np.multiply(SIDES_M, STRETCH), width).clip(1, len(SIDES_M) - 1)
    plan: list[tuple[Square, Indices]] = []
    for level, side in enumerate(SIDES_M):
        members = np.flatnonzero((shapely.area(shapes) > 0) & np.isin(coarse, (level, level + 1)))
        for group in clusters(shapes, members, side / 4):
            plan += _cover(shapes, group, side)
    return plan


def clusters(shapes: Shapes, members: Indices, gap: float) -> list[Indices]:
    """Split some shapes into groups whose bounding boxes are more than `gap` apart."""
    if not len(members):
        return []
    bounds = shapely.bounds(shapes[members]) / gap
    # On a coarse lattice, a town's many parcels have few distinct boxes.
    snapped = np.hstack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])])
    corners, box_of = np.unique(snapped, axis=0, return_inverse=True)
    boxes = shapely.box(*corners.T)
    pairs = shapely.STRtree(boxes).query(boxes)
    links = sparse.coo_array((np.ones(pairs.shape[1]), pairs), shape=(len(boxes),) * 2)
    labels = connected_components(links, directed=False)[1][box_of.ravel()]
    return np.split(members[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])


def _cover(shapes: Shapes, group: Indices, side: float) -> Iterator[tuple[Square, Indices]]:
    low, high = shapely.total_bounds(shapes[group]).reshape(2, 2)
    counts = np.ceil((high - low) / (STRETCH * side)).astype(int)
    if counts.max() <= MAX_FITTED:
        side = max(side, *((high - low) / counts))
        starts = [_fitted(*span, side) for span in zip(low, high, counts, strict=True)]
    else:
        starts = [_lattice(*span, side) for span in zip(low, high, strict=True)]
    tree = shapely.STRtree(shapes[group])
    for top in starts[1].tolist():
        tiles, members = tree.query(shapely.box(starts[0], top, starts[0] + side, top + side), "intersects")
        for tile in np.unique(tiles):
            yield Square(float(starts[0][tile]), top, float(side)), np.sort(group[members[tiles == tile]])


def _fitted(low: float, high: float, count: int, side: float) -> Floats:
    return np.linspace(low, high - side, count) if count > 1 else np.array([(low + high - side) / 2])


def _lattice(low: float, high: float, side: float) -> Floats:
    """It does not depend on the regions, so another set of them finds its tiles in the cache."""
    origin = side / 4  # the seams of two scales never coincide
    return np.arange(origin + side * math.floor((low - origin) / side), high, side, dtype=float)
