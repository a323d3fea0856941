"""The modified centre line, and its branching degree (Huang et al. 2013).

The paper draws the centre line but does not define it. Ours is the straight skeleton without
the arcs that only lead into corners, with its ends carried on to the walls. A line that stops
at a node of depth ``r`` and runs straight to the wall sweeps an area of ``r * r`` on each side.
A chain of arcs is kept if it sweeps more, which a wing does, and a corner of over 60 degrees
or a bay window does not.
"""

from typing import NamedTuple

import numpy as np

from landloom.compute.jit import njit
from landloom.core.arrays import Floats, Indices, Mask
from landloom.sources.buildings.skeleton import Skeletons


class CentreLines(NamedTuple):
    """The centre lines of some polygons, as straight pieces in order of polygon."""

    ends: Floats
    """Shape (pieces, 2, 2)."""
    depth: Floats
    """The depth at both ends, shape (pieces, 2)."""
    owner: Indices
    length: Floats
    """For each polygon, NaN if it has none. A wing counts from the wall of the one that it leaves."""


def centre_lines_of(skeletons: Skeletons, axis: Floats) -> CentreLines:
    """Prune and extend skeletons.

    `axis` has a unit vector for each polygon: the way that the line runs if the skeleton has no
    ridge, as in a square.
    """
    xy, depth, owner, arcs = skeletons
    span = np.hypot(*(xy[arcs[:, 0]] - xy[arcs[:, 1]]).T)
    kept, on_line = np.ones(len(arcs), bool), np.ones(len(xy), bool)
    degree = np.bincount(arcs.ravel(), minlength=len(xy))
    # While a node has one arc left, the sum of its arcs' numbers is that arc's number.
    arc_sum = np.bincount(arcs.ravel(), np.arange(arcs.size) // 2, len(xy)).astype(np.intp)
    swept = span * depth[arcs].mean(axis=1)
    _prune(arcs, swept, depth, degree, arc_sum, depth**2, np.empty_like(degree), kept, on_line)

    arcs, span = arcs[kept], span[kept]
    degree = np.bincount(arcs.ravel(), minlength=len(xy))
    arc, side = np.nonzero(degree[arcs] == 1)
    lone = np.flatnonzero(on_line & (degree == 0))
    tips = np.concatenate([arcs[arc, side], lone, lone])
    outward = (xy[arcs[arc, side]] - xy[arcs[arc, 1 - side]]) / span[arc, None]
    outward = np.concatenate([outward, axis[owner[lone]], -axis[owner[lone]]])
    extensions = np.stack([xy[tips], xy[tips] + outward * depth[tips, None]], axis=1)

    # Each tip adds its depth, and each arc past the second at a junction overlaps by as much.
    length = np.bincount(owner[arcs[:, 0]], span, len(axis)).astype(float)
    length += np.bincount(owner[on_line], (depth * (2 - degree))[on_line], len(axis))
    nodes = np.concatenate([arcs, np.column_stack([tips, tips])])
    order = np.argsort(owner[nodes[:, 0]], kind="stable")
    ends, nodes = np.concatenate([xy[arcs], extensions])[order], nodes[order]
    return CentreLines(ends, depth[nodes], owner[nodes[:, 0]], np.where(length > 0, length, np.nan))


@njit(nogil=True)
def _prune(
    arcs: Indices,
    swept: Floats,
    depth: Floats,
    degree: Indices,
    arc_sum: Indices,
    best: Floats,
    peeled: Indices,
    kept: Mask,
    on_line: Mask,
) -> None:
    """Peel each skeleton toward its deepest node, or its loops, and unmark what sweeps too little."""
    count = 0
    for reached in range(len(degree)):
        node = reached
        while node <= reached and degree[node] == 1:
            arc = arc_sum[node]
            parent = arcs[arc, 0] + arcs[arc, 1] - node
            value = best[node] + swept[arc]
            best[parent] = max(best[parent], value)
            kept[arc] = value > depth[parent] ** 2
            degree[node], degree[parent], arc_sum[parent] = 0, degree[parent] - 1, arc_sum[parent] - arc
            peeled[count] = node
            count += 1
            node = parent
    for turn in range(count - 1, -1, -1):
        node = peeled[turn]
        arc = arc_sum[node]
        kept[arc] = on_line[node] = kept[arc] and on_line[arcs[arc, 0] + arcs[arc, 1] - node]


def branching_of(lines: CentreLines) -> Floats:
    """Return each polygon's branching degree: the length of its branches over that of its trunk.

    The trunk is the longest straight part of the centre line, and the rest is branches. Straight
    means within a quarter of the building's width of a line, so that a jog does not end the trunk.
    """
    first = np.searchsorted(lines.owner, np.arange(len(lines.length) + 1))
    trunk = np.full(len(lines.length), 1e-9)
    _find_trunks(lines.ends, lines.depth.max(axis=1) / 2, first, trunk)
    return np.asarray(np.maximum(lines.length / trunk - 1, 0).round(9))


@njit(nogil=True)
def _find_trunks(ends: Floats, margin: Floats, first: Indices, trunk: Floats) -> None:
    """Lay a band along each piece in turn, and keep the greatest length that one of them covers."""
    for polygon in range(len(trunk)):
        for lead in range(first[polygon], first[polygon + 1]):
            x, y = ends[lead, 0, 0], ends[lead, 0, 1]
            dx, dy = ends[lead, 1, 0] - x, ends[lead, 1, 1] - y
            span = np.sqrt(dx * dx + dy * dy) + 1e-12
            dx, dy, covered = dx / span, dy / span, 0.0
            for piece in range(first[polygon], first[polygon + 1]):
                ax, ay = ends[piece, 0, 0] - x, ends[piece, 0, 1] - y
                bx, by = ends[piece, 1, 0] - x, ends[piece, 1, 1] - y
                one, other = ay * dx - ax * dy, by * dx - bx * dy
                low, high = min(one, other) - 1e-9, max(one, other) + 1e-9
                inside = max(0.0, min(high, margin[lead]) - max(low, -margin[lead])) / (high - low)
                covered += inside * abs((bx - ax) * dx + (by - ay) * dy)
            trunk[polygon] = max(trunk[polygon], covered)
