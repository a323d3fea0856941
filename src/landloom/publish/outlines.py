"""Shapes as flat arrays, so that the sheet and the page need no loop over them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from landloom.core.arrays import Array, Floats, Indices
from landloom.core.crs import Bounds

# A shape this many times the size of the bulk away from it is a stray, such as one at (0, 0).
STRAY_DISTANCE = 10


@dataclass(frozen=True)
class Outlines:
    """Runs of vertices: the rings of polygons, lines, or single points.

    Attributes
    ----------
    xy
        Every vertex, run after run, shape ``(vertices, 2)``. Rings repeat their first vertex.
    lengths
        The number of vertices in each run.
    rows
        The position of the shape that each run belongs to, in ascending order.
    """

    xy: Floats
    lengths: Indices
    rows: Indices

    @classmethod
    def of_polygons(cls, shapes: Array) -> Self:
        """Take the rings of every polygon, holes wound against their shells."""
        polygons, rows = _parts(shapes, shapely.GeometryType.POLYGON)
        rings, polygon = shapely.get_rings(shapely.orient_polygons(polygons), return_index=True)
        return cls._of_runs(rings, rows[polygon])

    @classmethod
    def of_lines(cls, shapes: Array) -> Self:
        """Take every line."""
        return cls._of_runs(*_parts(shapes, shapely.GeometryType.LINESTRING))

    @classmethod
    def of_points(cls, shapes: Array) -> Self:
        """Take one point on every shape."""
        return cls._of_runs(*_parts(shapely.point_on_surface(shapes), shapely.GeometryType.POINT))

    @classmethod
    def _of_runs(cls, runs: Array, rows: Indices) -> Self:
        usable = np.isfinite(shapely.bounds(runs)).all(axis=1)
        lengths = shapely.get_num_coordinates(runs[usable]).astype(np.intp)
        return cls(shapely.get_coordinates(runs[usable]), lengths, rows[usable])

    @property
    def starts(self) -> Indices:
        """Where each run begins in `xy`."""
        return np.cumsum(self.lengths) - self.lengths

    def take(self, runs: Indices) -> Self:
        """Keep the runs at these positions."""
        lengths = self.lengths[runs]
        shift = self.starts[runs] - (np.cumsum(lengths) - lengths)
        vertices = np.arange(lengths.sum()) + np.repeat(shift, lengths)
        return type(self)(self.xy[vertices], lengths, self.rows[runs])

    def on_grid(self, origin: tuple[float, float], step: float) -> Self:
        """Count the coordinates in whole steps from an origin, dropping vertices that then repeat."""
        if not len(self.xy):
            return self
        xy = np.rint((self.xy - origin) / step)
        keep = np.ones(len(xy), dtype=bool)
        keep[1:] = (xy[1:, 0] != xy[:-1, 0]) | (xy[1:, 1] != xy[:-1, 1])
        keep[self.starts] = True
        return type(self)(xy[keep], np.add.reduceat(keep, self.starts, dtype=np.intp), self.rows)

    def frame(self) -> tuple[Bounds, int]:
        """Find the bounds worth showing, and how many stray shapes they leave out."""
        low = np.minimum.reduceat(self.xy, self.starts)
        high = np.maximum.reduceat(self.xy, self.starts)
        bulk_low = np.quantile(low, 0.02, axis=0, method="lower")
        bulk_high = np.quantile(high, 0.98, axis=0, method="higher")
        reach = STRAY_DISTANCE * (bulk_high - bulk_low).max()
        near = ((high >= bulk_low - reach) & (low <= bulk_high + reach)).all(axis=1)
        west, south = low[near].min(axis=0).tolist()
        east, north = high[near].max(axis=0).tolist()
        return (west, south, east, north), len(np.unique(self.rows[~near]))


def _parts(shapes: Array, kind: int) -> tuple[Array, Indices]:
    """Split multi-part shapes and collections, and keep the parts of one kind with their rows."""
    parts, rows = shapes, np.arange(len(shapes))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, whole = shapely.get_parts(parts, return_index=True)
        rows = rows[whole]
    wanted = shapely.get_type_id(parts) == kind
    return parts[wanted], rows[wanted]
