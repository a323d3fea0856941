"""A Delaunay triangulation by incremental insertion and edge flips (Lawson 1977).

It is about ten times as fast as Qhull because it asks more of its input: no three points on
a line and no two alike, which the caller ensures by jitter.

Triangle ``t`` has the half-edges ``3t``, ``3t + 1`` and ``3t + 2``, anticlockwise. Half-edge
``h`` starts at point ``origin[h]``, and ``twin[h]`` runs the other way in the next triangle.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from landloom.compute.jit import njit
from landloom.core.arrays import Floats, Indices

Links = NDArray[np.int32]


def triangulate(points: Floats, margin: float) -> tuple[Floats, Links, Links]:
    """Triangulate points, which should come in an order that keeps close ones together.

    Returns
    -------
    points
        The points, centred, then three more that enclose them by more than `margin`.
    origin, twin
        The half-edges. ``twin`` is -1 on the enclosing triangle.
    """
    count = len(points)
    points = points - points.mean(axis=0)
    radius = 4 * (np.abs(points).max() + margin)
    points = np.vstack([points, radius * np.array([[-2.0, -1.0], [2.0, -1.0], [0.0, 2.0]])])
    origin = np.zeros(6 * count + 3, np.int32)
    origin[:3] = count + np.arange(3)
    twin = np.full(len(origin), -1, np.int32)
    # Coarse to fine: points added in a row along a wall would each cost many flips.
    position = np.arange(count)
    fineness = sum((position % stride != 0).astype(np.int8) for stride in (7, 49, 343))
    _insert_all(points, np.argsort(fineness, kind="stable"), origin, twin, np.empty_like(twin))
    return points, origin, twin


@njit(nogil=True)
def after(edge: Any) -> Any:
    """Return the next half-edge of the same triangle."""
    return edge - 2 if edge % 3 == 2 else edge + 1


@njit(nogil=True)
def _insert_all(xy: Floats, order: Indices, origin: Links, twin: Links, stack: Links) -> None:
    used, home = 3, 0
    for point in order:
        x, y = xy[point, 0], xy[point, 1]
        edge, sides_passed = home, 0
        while sides_passed < 3:
            ax, ay = xy[origin[edge], 0] - x, xy[origin[edge], 1] - y
            end = origin[after(edge)]
            if ax * (xy[end, 1] - y) < ay * (xy[end, 0] - x):
                edge, sides_passed = after(np.int64(twin[edge])), 1
            else:
                edge, sides_passed = after(edge), sides_passed + 1

        # Three triangles replace the one found. The first half-edge of each faces the point.
        home = edge - edge % 3
        stack[0], stack[1], stack[2] = home, used, used + 3
        corners = origin[home], origin[home + 1], origin[home + 2]
        outside = twin[home], twin[home + 1], twin[home + 2]
        for k in range(3):
            new, beside = stack[k], stack[(k + 1) % 3]
            origin[new], origin[new + 1], origin[new + 2] = corners[k], corners[(k + 1) % 3], point
            twin[new], twin[new + 1], twin[beside + 2] = outside[k], beside + 2, new + 1
            if outside[k] >= 0:
                twin[outside[k]] = new
        used += 6

        waiting = 3
        while waiting:
            waiting -= 1
            near = stack[waiting]
            across = np.int64(twin[near])
            if across < 0:
                continue
            a, b, far = origin[near], origin[near + 1], origin[after(after(across))]
            ax, ay, bx, by = xy[a, 0] - x, xy[a, 1] - y, xy[b, 0] - x, xy[b, 1] - y
            fx, fy = xy[far, 0] - x, xy[far, 1] - y
            outside_circle = (
                (ax * ax + ay * ay) * (bx * fy - by * fx)
                - (bx * bx + by * by) * (ax * fy - ay * fx)
                + (fx * fx + fy * fy) * (ax * by - ay * bx)
            )
            if outside_circle >= 0:
                continue
            # Flip: (a, b, point) and (b, a, far) become (a, far, point) and (far, b, point).
            other = across - across % 3
            a_far, far_b, b_point = twin[after(across)], twin[after(after(across))], twin[near + 1]
            origin[near + 1], origin[other], origin[other + 1], origin[other + 2] = far, far, b, point
            twin[near], twin[other], twin[other + 1] = a_far, far_b, b_point
            twin[near + 1], twin[other + 2], twin[b_point] = other + 2, near + 1, other + 1
            if a_far >= 0:
                twin[a_far] = near
            if far_b >= 0:
                twin[far_b] = other
            stack[waiting], stack[waiting + 1] = near, other
            waiting += 2
