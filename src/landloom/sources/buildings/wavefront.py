"""The kernel of the straight skeleton (Aichholzer et al. 1995).

Every wall moves inward at unit speed, and the corners of this front trace the skeleton's arcs.
The front changes in two ways: a side shrinks to nothing (a collapse), or a reflex corner runs
into a side (a split). Coincidences need no rules of their own, because of two more collapses
that happen at once: that of a side with no length, and that of the shorter side of a spike,
a corner whose two walls have met face to face.

Each collapse frees a corner, and each split takes one from a fixed stock, so the work always ends.
"""

from typing import Any

import numpy as np

from landloom.compute.jit import njit
from landloom.core.arrays import Array, Floats, Indices

# A corner of the front, and the side that runs from it to the next.
CORNER = np.dtype(
    [(name, float) for name in ("x", "y", "born", "vx", "vy", "dx", "dy", "collapse_at", "split_at")]
    + [(name, np.intp) for name in ("before", "after", "node", "kind")]
)
Front = Array
_GONE, _CONVEX, _REFLEX, _SPIKE = range(4)
_TOUCH = 1e-7  # metres
_PARALLEL = 1e-7  # radians


@njit(nogil=True)
def trace_all(
    front: Front,
    start: Floats,
    direction: Floats,
    following: Indices,
    first_wall: Indices,
    deepest: Floats,
    nodes: Floats,
    arcs: Indices,
    ends: Indices,
) -> None:
    """Trace the skeleton of each polygon ``p``, whose walls begin at ``first_wall[p]``.

    `nodes` (x, y, depth) and `arcs` (two nodes) are filled in order, and ``ends[p]`` says how far.
    A polygon adds nothing if its front outlasts ``deepest[p]``, which only rounding can cause.
    """
    # Typed zeros: for a literal one, numba would compile each callee twice.
    node: Any = np.intp(0)
    arc: Any = np.intp(0)
    for polygon in range(len(deepest)):
        first = first_wall[polygon]
        count = first_wall[polygon + 1] - first
        for i in range(count):
            corner, wall = front[i], first + i
            corner.dx, corner.dy = direction[wall, 0], direction[wall, 1]
            corner.after = following[wall] - first
            front[corner.after].before = i
        for i in range(count):
            nodes[node + i, 0] = start[first + i, 0] - start[first, 0]
            nodes[node + i, 1] = start[first + i, 1] - start[first, 1]
            nodes[node + i, 2] = 0.0
            _launch(front, i, nodes, node + i)
        last_node, last_arc = _shrink(front, count, deepest[polygon], nodes, node + count, arcs, arc)
        if last_node > 0:
            for i in range(node, last_node):
                nodes[i, 0] += start[first, 0]
                nodes[i, 1] += start[first, 1]
            node, arc = last_node, last_arc
        ends[polygon, 0], ends[polygon, 1] = node, arc


@njit(nogil=True)
def _shrink(
    front: Front, used: int, deepest: float, nodes: Floats, node: int, arcs: Indices, arc: int
) -> tuple[int, int]:
    """Run the front to its end, and return the new numbers of nodes and arcs; 0 on failure."""
    stock, now = 2 * used, 0.0
    for i in range(used):
        _time_collapse(front, i, now)
    while True:
        i, soonest, living = used - 1, np.inf, False
        for j in range(used):
            if front[j].kind != _GONE:
                living = True
                if min(front[j].collapse_at, front[j].split_at) < soonest:
                    i, soonest = j, min(front[j].collapse_at, front[j].split_at)
        if not living:
            return node, arc
        if soonest > deepest or used == stock:
            return 0, 0
        corner, other = front[i], i
        splits = corner.split_at < corner.collapse_at
        if splits:
            # `split_at` is only a lower bound, since the side aimed at may have changed.
            corner.split_at, side = np.inf, i
            for j in range(used):
                time = _hit_time(front, i, j, now)
                if time < corner.split_at:
                    corner.split_at, side = time, j
            if corner.split_at > soonest:
                continue
        now = max(now, soonest)

        ahead = front[corner.after]
        last = ahead.after == i
        at = corner if splits or _better_placed(corner, ahead, last) else ahead
        nodes[node, 0], nodes[node, 1] = _position(at, now)
        nodes[node, 2] = now
        arcs[arc, 0], arcs[arc, 1] = corner.node, node
        arc += 1
        if splits:
            # One new corner goes on along the old one's wall, the other along the side that was hit.
            other, hit = used, front[side]
            used += 1
            new = front[other]
            new.dx, new.dy, new.before, new.after = hit.dx, hit.dy, corner.before, hit.after
            front[new.before].after = front[new.after].before = other
            corner.before, hit.after = side, i
        else:
            arcs[arc, 0], arcs[arc, 1] = ahead.node, node
            arc += 1
            corner.dx, corner.dy, corner.after = ahead.dx, ahead.dy, ahead.after
            front[ahead.after].before = i
            ahead.kind = _GONE
        node += 1
        if last and not splits:
            corner.kind = _GONE
            continue

        for changed in (i, other):
            _launch(front, changed, nodes, node - 1)
        for side in (i, front[i].before, other, front[other].before):
            _time_collapse(front, side, now)
            for j in range(used):
                if front[j].kind == _REFLEX:
                    front[j].split_at = min(front[j].split_at, _hit_time(front, j, side, now))


@njit(nogil=True)
def _position(corner: Any, time: float) -> tuple[float, float]:
    return corner.x + corner.vx * (time - corner.born), corner.y + corner.vy * (time - corner.born)


@njit(nogil=True)
def _better_placed(one: Any, other: Any, last: bool) -> bool:
    """Of two corners that merge, whether the first says better where they do."""
    if last or one.kind == other.kind == _SPIKE:
        return bool(one.node < other.node)
    if one.kind == _SPIKE or other.kind == _SPIKE:
        return bool(other.kind == _SPIKE)
    return bool(abs(one.vx) + abs(one.vy) < abs(other.vx) + abs(other.vy))


@njit(nogil=True)
def _launch(front: Front, i: int, nodes: Floats, node: int) -> None:
    """Start corner `i` from a node, at the velocity that keeps it on both its walls."""
    corner, behind = front[i], front[front[i].before]
    corner.x, corner.y, corner.born, corner.node = nodes[node, 0], nodes[node, 1], nodes[node, 2], node
    sine = behind.dx * corner.dy - behind.dy * corner.dx
    cosine = behind.dx * corner.dx + behind.dy * corner.dy
    corner.kind = _REFLEX if sine < -1e-12 else _CONVEX
    # Two forms of one velocity: each loses its precision where the other is used.
    if cosine > 0:
        corner.vx, corner.vy = -(behind.dy + corner.dy) / (1 + cosine), (behind.dx + corner.dx) / (1 + cosine)
    elif abs(sine) > _PARALLEL:
        corner.vx, corner.vy = (corner.dx - behind.dx) / sine, (corner.dy - behind.dy) / sine
    else:
        corner.vx, corner.vy, corner.kind = 0.0, 0.0, _SPIKE
    corner.split_at = corner.born if corner.kind == _REFLEX else np.inf


@njit(nogil=True)
def _time_collapse(front: Front, i: int, now: float) -> None:
    corner, ahead = front[i], front[front[i].after]
    (x0, y0), (x1, y1) = _position(corner, now), _position(ahead, now)
    length = (x1 - x0) * corner.dx + (y1 - y0) * corner.dy
    shrinking = (corner.vx - ahead.vx) * corner.dx + (corner.vy - ahead.vy) * corner.dy
    if length < _TOUCH or ahead.after == i or corner.kind == _SPIKE or ahead.kind == _SPIKE:
        # A time in the past puts these before all else, the shortest first.
        corner.collapse_at = now - 1 / (1 + abs(length))
    else:
        corner.collapse_at = now + length / shrinking if shrinking > 0 else np.inf


@njit(nogil=True)
def _hit_time(front: Front, i: int, side: int, now: float) -> float:
    """When the reflex corner `i` will run into a side, if nothing else happens first."""
    corner, tail = front[i], front[side]
    closing = 1 + corner.vx * tail.dy - corner.vy * tail.dx
    # A corner's own sides cannot be hit, and the next two only by a collapse.
    near = side == i or side == corner.after or tail.after == i or tail.after == corner.before
    if closing < 1e-9 or near or tail.kind == _GONE:
        return np.inf
    x, y = _position(corner, now)
    distance = (y - tail.y) * tail.dx - (x - tail.x) * tail.dy - (now - tail.born)
    if distance < -_TOUCH:
        return np.inf
    time = now + max(distance, 0.0) / closing
    x, y = _position(corner, time)
    (x0, y0), (x1, y1) = _position(tail, time), _position(front[tail.after], time)
    within = min((x - x0) * tail.dx + (y - y0) * tail.dy, (x1 - x) * tail.dx + (y1 - y) * tail.dy)
    return time if within > -_TOUCH else np.inf
