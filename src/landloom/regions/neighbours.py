"""Neighbours of footprints or regions, from their Voronoi cells (Huang et al. 2013).

A polygon's cell is the ground that lies nearer to it than to any other. Two polygons are
neighbours when their cells meet, and cells meet where a Delaunay edge joins points on their
outlines. The points are set a little inside the outlines, which keeps a party wall's two
sides apart.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from landloom.compute.jit import njit
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Indices, Mask, Shapes
from landloom.core.options import Run
from landloom.regions.delaunay import Links, after, triangulate
from landloom.regions.outlines import centres, patches, walls_of

_INSET = 0.4
_JITTER = 0.01
_SPACING = 3.0
_MOST_POINTS = 1000


@dataclass(frozen=True)
class Neighbours:
    """Pairs of neighbours, by position. Each pair stands once, with ``first < second``."""

    count: int
    """The number of polygons, those without neighbours too."""
    first: Indices
    second: Indices
    gap: Floats
    """Shortest distance between the two, in metres; 0 where they touch or overlap."""
    facing: Floats
    """About how many metres of outline they turn to each other; 0 where only corners meet."""

    def both_ways(self) -> tuple[Indices, Indices, Indices]:
        """Return every pair in both directions: polygon, neighbour, position of the pair."""
        return (
            np.concatenate([self.first, self.second]),
            np.concatenate([self.second, self.first]),
            np.tile(np.arange(len(self.first)), 2),
        )

    def links(self, weights: Floats) -> Any:
        """Return a sparse (polygon, neighbour) array of `weights`, which follow `both_ways`."""
        from scipy.sparse import csr_array

        return csr_array((weights, self.both_ways()[:2]), shape=(self.count, self.count))


def find_neighbours(shapes: ArrayLike, *, max_gap: float = 100.0, run: Run | None = None) -> Neighbours:
    """Find the polygons whose Voronoi cells meet.

    Parameters
    ----------
    shapes
        Valid polygons or multipolygons in metres. They may touch, overlap or repeat. None has
        no neighbours.
    max_gap
        Cells reach half this far, so polygons further apart are never neighbours.
    run
        The workers to use. The result does not depend on them.
    """
    polygons = np.asarray(shapes, dtype=object)
    parts = patches(centres(polygons))
    if not parts:
        none = np.empty(0, np.intp)
        return Neighbours(len(polygons), none, none, np.empty(0), np.empty(0))
    # Regions are larger than buildings and need fewer points to the metre.
    spacing = max(_SPACING, float(np.nanmedian(shapely.length(polygons))) / 40)
    task = partial(_pairs_in_patch, spacing=spacing, max_gap=max_gap)
    found = run_tasks(task, _with_halos(polygons, parts, max_gap), run or Run(), label="Neighbours")
    first, second, gap, facing = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(first * len(polygons) + second)
    return Neighbours(len(polygons), first[order], second[order], gap[order], facing[order])


Patch = tuple[Shapes, Indices, Mask]


def _with_halos(polygons: Shapes, parts: list[Indices], max_gap: float) -> Iterator[Patch]:
    """Yield the polygons in and around each patch, their positions, and which are its own."""
    tree = shapely.STRtree(polygons)
    for own in parts:
        bounds = shapely.total_bounds(polygons[own]) + max_gap * np.array([-1, -1, 1, 1])
        # These come in the tree's order, which keeps close polygons together.
        rows = tree.query(shapely.box(*bounds))
        yield polygons[rows], rows, np.isin(rows, own)


def _pairs_in_patch(
    patch: Patch, *, spacing: float, max_gap: float
) -> tuple[Indices, Indices, Floats, Floats]:
    polygons, rows, own = patch
    points, owner, step = _outline_points(polygons, spacing)
    points, origin, twin = triangulate(points, max_gap)
    reach, side = np.zeros(len(origin)), np.zeros(len(origin))
    owner = np.append(owner, [-1, -1, -1])
    _measure_edges(points, origin, owner, step, reach, side)
    edges = np.flatnonzero(reach)
    edges = edges[np.maximum(reach[edges], reach[twin[edges]]) <= max_gap / 2 + _INSET]
    a, b, side = owner[origin[edges]], owner[origin[twin[edges]]], side[edges]

    inner, outer = _nested(polygons)
    a, b = np.append(a, inner), np.append(b, outer)
    side = np.append(side, 2 * shapely.length(polygons[inner]))
    a, b = np.where(rows[a] < rows[b], (a, b), (b, a))
    keys, pair = np.unique((a * len(rows) + b)[own[a]], return_inverse=True)
    facing = np.bincount(pair, side[own[a]]) / 2
    a, b = np.divmod(keys, len(rows))
    gap = shapely.distance(polygons[a], polygons[b])
    near = gap <= max_gap
    return rows[a[near]], rows[b[near]], gap[near], facing[near]


def _nested(polygons: Shapes) -> tuple[Indices, Indices]:
    """Find polygons inside others, whose outlines may be too far apart to share an edge."""
    inner, outer = shapely.STRtree(polygons).query(polygons)
    bounds = shapely.bounds(polygons) * [1, 1, -1, -1]
    possible = (inner != outer) & (bounds[inner] >= bounds[outer]).all(axis=1)
    inner, outer = inner[possible], outer[possible]
    xy = shapely.get_coordinates(shapely.point_on_surface(polygons[inner]))
    inside = shapely.contains_xy(polygons[outer], xy)
    return inner[inside], outer[inside]


def _outline_points(polygons: Shapes, spacing: float) -> tuple[Floats, Indices, Floats]:
    """Return points just inside the outlines, their polygons, and each polygon's spacing."""
    walls = walls_of(polygons)
    perimeter = shapely.length(polygons)
    step = np.maximum(spacing, perimeter / _MOST_POINTS)
    inset = np.minimum(_INSET, shapely.area(polygons) / perimeter)[walls.owner]
    count = np.ceil(walls.length / step[walls.owner] - 0.01).clip(1).astype(np.intp)
    inward = walls.direction[:, ::-1] * [-1, 1]
    first = walls.start + inward * inset[:, None]
    first += walls.direction * np.minimum(inset, walls.length / 2)[:, None]
    stride = walls.direction * ((walls.length - 2 * inset).clip(0) / count)[:, None]
    nth = np.arange(count.sum()) - np.repeat(np.cumsum(count) - count, count)
    points = np.repeat(first, count, axis=0) + np.repeat(stride, count, axis=0) * nth[:, None]
    points += np.random.default_rng(0).uniform(-_JITTER, _JITTER, points.shape)
    return points, np.repeat(walls.owner, count), step


@njit(nogil=True)
def _measure_edges(
    xy: Floats, origin: Links, owner: Indices, step: Floats, reach: Floats, side: Floats
) -> None:
    """Measure the half-edges that join two polygons.

    `reach` is how far the two cells must extend to meet, as seen from this triangle. `side` is
    half the triangle's side that runs along one of the two outlines, if it has one.
    """
    for edge in range(len(origin)):
        a, b, c = origin[edge], origin[after(edge)], origin[after(after(edge))]
        if owner[a] == owner[b] or owner[a] < 0 or owner[b] < 0:
            continue
        ax, ay = xy[a, 0] - xy[c, 0], xy[a, 1] - xy[c, 1]
        bx, by = xy[b, 0] - xy[c, 0], xy[b, 1] - xy[c, 1]
        to_a, to_b = np.sqrt(ax * ax + ay * ay), np.sqrt(bx * bx + by * by)
        reach[edge] = np.sqrt((ax - bx) ** 2 + (ay - by) ** 2) / 2
        if ax * bx + ay * by < 0:
            # The third point is in the way: the cells meet no nearer than the circumcentre.
            reach[edge] *= to_a * to_b / (abs(ax * by - ay * bx) + 1e-12)
        if owner[c] == owner[a] or owner[c] == owner[b]:
            side[edge] = min(to_a if owner[c] == owner[a] else to_b, 2 * step[owner[c]]) / 2
