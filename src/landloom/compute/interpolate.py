"""Values between the centres of pixels."""

import numpy as np

from landloom.compute.jit import njit
from landloom.core.arrays import Floats, Singles


@njit(nogil=True)
def interpolate(
    values: Singles,
    columns: Floats,
    rows: Floats,
    cubic: bool,
    result: Singles,
) -> None:
    """Fill `result` (bands, points), bilinearly or by Keys' cubic convolution.

    Points must lie two pixels inside `values` (bands, rows, columns). One on nodata gets NaN, and
    one beside nodata gets the bilinear mean of its valid neighbours, so that gaps do not grow.
    """
    for point in range(len(rows)):
        col, row = int(columns[point] - 0.5), int(rows[point] - 0.5)
        u, v = columns[point] - 0.5 - col, rows[point] - 0.5 - row
        across, down = _cubic_weights(u), _cubic_weights(v)
        for band in range(len(values)):
            value = np.nan
            if cubic:
                value = 0.0
                for i in range(4):
                    for j in range(4):
                        value += down[i] * across[j] * values[band, row - 1 + i, col - 1 + j]
            if np.isnan(value) and not np.isnan(values[band, int(rows[point]), int(columns[point])]):
                total = weights = 0.0
                for i in range(2):
                    for j in range(2):
                        near = values[band, row + i, col + j]
                        if not np.isnan(near):
                            weight = (v if i else 1 - v) * (u if j else 1 - u)
                            total, weights = total + weight * near, weights + weight
                value = total / weights
            result[band, point] = value


@njit(nogil=True)
def _cubic_weights(t: float) -> tuple[float, float, float, float]:
    s = 1 - t
    return -0.5 * t * s * s, 1 + t * t * (1.5 * t - 2.5), 1 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t
