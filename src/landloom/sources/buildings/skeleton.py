"""Straight skeletons of many footprints at once."""

from typing import NamedTuple

import numpy as np
import shapely

from landloom.core.arrays import Floats, Indices, Shapes
from landloom.regions.outlines import Walls, walls_of
from landloom.sources.buildings.wavefront import CORNER, trace_all

MAX_CORNERS = 3000
"""Outlines with more vertices are simplified first, because the work grows as their square."""

_SHAKES = (1e-4, 1e-3, 1e-2)  # metres
_SAME_NODE = 1e-5


class Skeletons(NamedTuple):
    """The skeletons of some polygons, as one graph. Each polygon's nodes come in order of depth."""

    xy: Floats
    depth: Floats
    """How far the walls had moved when they met at each node."""
    owner: Indices
    """Position of each node's polygon."""
    arcs: Indices
    """Pairs of nodes, shape (arcs, 2)."""


def skeletons_of(shapes: Shapes, walls: Walls | None = None) -> Skeletons:
    """Find the straight skeletons of valid polygons in metres, whose `walls` may be at hand.

    A polygon whose skeleton is lost to rounding is shaken, by at most a centimetre, and tried
    again. One that fails even then has no nodes.
    """
    if (shapely.get_num_coordinates(shapes) > MAX_CORNERS).any():
        shapes, walls = _within_limit(shapes), None
    whole = _trace(shapes, walls or walls_of(shapes))
    rng = np.random.default_rng(0)
    for shake in _SHAKES:
        failed = np.flatnonzero(np.bincount(whole.owner, minlength=len(shapes)) == 0)
        failed = failed[shapely.area(shapes[failed]) > 0]
        if not len(failed):
            break
        part = _trace(shapes[failed], _shaken(shapes[failed], shake, rng))
        part = part._replace(owner=failed[part.owner], arcs=part.arcs + len(whole.xy))
        whole = Skeletons._make(map(np.concatenate, zip(whole, part, strict=True)))
    return _merge_nodes(whole)


def _shaken(shapes: Shapes, shake: float, rng: np.random.Generator) -> Walls:
    """Shrink polygons, which parts rings that touch, and jitter them, which breaks ties."""
    walls = walls_of(shapely.simplify(shapely.buffer(shapes, -shake, join_style="mitre"), shake))
    start = walls.start + rng.uniform(-shake, shake, walls.start.shape) / 10
    step = start[walls.following] - start
    return walls._replace(start=start, direction=step / np.hypot(*step.T)[:, None])


def _within_limit(shapes: Shapes) -> Shapes:
    """Simplify the outlines that have too many vertices, and drop those that keep them."""
    shapes = shapes.copy()
    for tolerance in (0.01, 0.05, 0.25, 1.0, 5.0):
        large = shapely.get_num_coordinates(shapes) > MAX_CORNERS
        shapes[large] = shapely.simplify(shapes[large], tolerance)
    shapes[shapely.get_num_coordinates(shapes) > MAX_CORNERS] = None
    return shapes


def _trace(shapes: Shapes, walls: Walls) -> Skeletons:
    first_wall = np.searchsorted(walls.owner, np.arange(len(shapes) + 1))
    # No point of a skeleton is deeper than the radius of a disc with the polygon's area.
    deepest = np.sqrt(np.nan_to_num(shapely.area(shapes)) / np.pi) * 1.001
    front = np.zeros(2 * np.diff(first_wall).max(initial=0), CORNER)
    nodes, arcs = np.empty((4 * len(walls.start), 3)), np.empty((5 * len(walls.start), 2), np.intp)
    ends = np.zeros((len(shapes), 2), np.intp)
    trace_all(front, walls.start, walls.direction, walls.following, first_wall, deepest, nodes, arcs, ends)
    node_count, arc_count = ends.max(axis=0, initial=0)
    owner = np.repeat(np.arange(len(shapes)), np.diff(ends[:, 0], prepend=0))
    return Skeletons(nodes[:node_count, :2], nodes[:node_count, 2], owner, arcs[:arc_count])


def _merge_nodes(graph: Skeletons) -> Skeletons:
    """Make one node of those that an arc of no length joins, as where four walls meet at once."""
    short = np.abs(graph.xy[graph.arcs[:, 0]] - graph.xy[graph.arcs[:, 1]]).max(axis=1) < _SAME_NODE
    same, target = graph.arcs[short], np.arange(len(graph.xy))
    while (target[same[:, 0]] != target[same[:, 1]]).any():
        np.maximum.at(target, same, target[same].max(axis=1, keepdims=True))
        target = target[target]
    kept = target == np.arange(len(target))
    arcs = (np.cumsum(kept) - 1)[target[graph.arcs[~short]]]
    return Skeletons(graph.xy[kept], graph.depth[kept], graph.owner[kept], arcs)


def as_lines(ends: Floats, owner: Indices, count: int) -> Shapes:
    """Gather segments, shape (n, 2, 2), into a MultiLineString for each owner; None if it has none."""
    order = np.argsort(owner, kind="stable")
    lines = np.full(count, None, dtype=object)
    if len(order):
        shapely.multilinestrings(shapely.linestrings(ends[order]), indices=owner[order], out=lines)
    return lines
