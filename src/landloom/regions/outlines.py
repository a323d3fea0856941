"""Polygons as flat arrays of walls, and as compact patches of work."""

from typing import NamedTuple

import numpy as np
import shapely

from landloom.core.arrays import Floats, Indices, Mask, Shapes

PATCH_SIZE = 8000
"""Most polygons in one task: large enough that the halo around a patch costs little."""


class Walls(NamedTuple):
    """The straight sides of some polygons, ring after ring, with the inside on their left."""

    start: Floats
    """Where each wall starts, shape (walls, 2)."""
    direction: Floats
    """Unit vectors, shape (walls, 2)."""
    length: Floats
    following: Indices
    """The next wall of the same ring."""
    owner: Indices
    """Position of the wall's polygon. It never decreases."""


def walls_of(shapes: Shapes) -> Walls:
    """Take valid polygons and multipolygons apart into their walls."""
    parts, shape_of_part = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    step = np.diff(points, axis=0)
    length = np.hypot(step[:, 0], step[:, 1])
    real = np.flatnonzero((ring[1:] == ring[:-1]) & (length > 1e-6))
    ring = ring[real]
    following = np.arange(1, len(real) + 1)
    following[np.diff(ring, append=-1) != 0] = np.flatnonzero(np.diff(ring, prepend=-1))
    return Walls(
        start=points[real],
        direction=step[real] / length[real, None],
        length=length[real],
        following=following,
        owner=shape_of_part[part_of_ring[ring]],
    )


def centres(shapes: Shapes) -> Floats:
    """Return the centroids of polygons, shape (n, 2); NaN where a shape is missing."""
    points, rows = shapely.get_coordinates(shapely.centroid(shapes), return_index=True)
    xy = np.full((len(shapes), 2), np.nan)
    xy[rows] = points
    return xy


def box_sides(shapes: Shapes) -> tuple[Floats, Floats]:
    """Return the width and the length of the smallest rotated box around each polygon."""
    boxes = shapely.oriented_envelope(shapes)
    half_sum = shapely.length(boxes) / 4
    half_difference = np.sqrt(np.maximum(half_sum**2 - shapely.area(boxes), 0))
    return half_sum - half_difference, half_sum + half_difference


def are_networks(shapes: Shapes) -> Mask:
    """Which regions are whole networks of streets or canals, as some cadastres draw the land between lots."""
    area = shapely.area(shapes)
    found = (area > 10_000) & (4 * np.pi * area < 0.01 * shapely.length(shapes) ** 2)
    found[found] = area[found] < 0.5 * shapely.area(shapely.convex_hull(shapes[found]))
    return np.asarray(found)


def patches(xy: Floats, size: int = PATCH_SIZE) -> list[Indices]:
    """Halve a set of points across its longer side until no part has more than `size`.

    The parts depend on the points alone, so results do not depend on the number of workers.
    Points at NaN are in no part.
    """
    done, waiting = [], [np.flatnonzero(~np.isnan(xy[:, 0]))]
    while waiting:
        rows = waiting.pop()
        if len(rows) > size:
            along = xy[rows, np.ptp(xy[rows], axis=0).argmax()]
            waiting += np.array_split(rows[np.argsort(along, kind="stable")], 2)
        elif len(rows):
            done.append(rows)
    return done
