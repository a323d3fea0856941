"""Texture from the gray-level co-occurrence matrix (Haralick et al. 1973), in a moving window.

The matrix is symmetric and normalised, at a distance of one pixel. Each measure is computed at 0, 45,
90 and 135 degrees, as scikit-image's `graycoprops` defines it, and the four are averaged. Only pairs
of valid pixels count. All running sums are integers, so a result does not depend on where a tile begins.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from landloom.compute.jit import njit
from landloom.core.arrays import Array, Floats, Singles

MEASURES = (
    *("mean", "variance", "homogeneity", "contrast"),
    *("dissimilarity", "entropy", "second_moment", "correlation"),
)
_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
# Fixed-point units. One int64 holds the sum of n log n in its low bits and of n squared above them.
_CLOSENESS_UNIT = 2**20
_ENTROPY_UNIT = 2**24
_SQUARES_SHIFT = 40
# A cell's count starts at a multiple of this, which picks its part of the table of increments.
_TABLE_PART = 1024


def quantise(values: Array, low: float, high: float, levels: int) -> NDArray[np.int32]:
    """Cut `low` to `high` into equal steps from 0 to `levels` - 1. Nodata becomes -1."""
    steps = (values.astype(np.float64) - low) * (levels / (high - low) if high > low else 0)
    np.clip(steps, 0, levels - 1, out=steps)
    steps[np.isnan(steps)] = -1
    return steps.astype(np.int32)


def glcm(gray: NDArray[np.int32], window: int, levels: int) -> Singles:
    """Give `MEASURES` for each whole window of `gray`, so the result is `window` - 1 smaller each way."""
    height, width = gray.shape
    result = np.zeros((len(MEASURES), height - window + 1, width - window + 1), np.float32)
    increments, logs, closeness, empty = _tables(levels)
    for down, across in _DIRECTIONS:
        left, right = gray[:, : width - abs(across)], gray[:, abs(across) :]
        first, second = (left, right) if across >= 0 else (right, left)
        first, second = np.ascontiguousarray(first[: height - down]), np.ascontiguousarray(second[down:])
        _add_direction(first, second, levels, increments, logs, closeness, empty, result)
    radius = window // 2
    np.copyto(result, np.nan, where=gray[radius:-radius, radius:-radius] < 0)
    return result


@cache
def _tables(levels: int) -> tuple[Array, ...]:
    def worth(count: NDArray[np.int64]) -> NDArray[np.int64]:
        information = np.round(count * np.log(np.maximum(count, 1)) * _ENTROPY_UNIT).astype(np.int64)
        return information + (count**2 << _SQUARES_SHIFT)

    pairs = np.arange(_TABLE_PART + 1)
    # A pair of unlike levels adds one to two cells; of like levels, two to one; with nodata, nothing.
    increments = np.concatenate([np.diff(2 * worth(pairs)), np.diff(worth(2 * pairs)), 0 * pairs])
    empty = np.append(np.eye(levels).ravel(), 2).astype(np.uint32) * _TABLE_PART
    closeness = np.round(_CLOSENESS_UNIT / (1 + np.arange(levels) ** 2)).astype(np.int32)
    return increments, np.log(np.maximum(2 * pairs, 1)), closeness, empty


@njit(nogil=True)
def _add_direction(
    first: NDArray[np.int32],
    second: NDArray[np.int32],
    levels: int,
    increments: NDArray[np.int64],
    logs: Floats,
    closeness: NDArray[np.int32],
    empty: NDArray[np.uint32],
    result: Singles,
) -> None:
    height, width = first.shape
    tall, wide = height - result.shape[1] + 1, width - result.shape[2] + 1
    # The last `tall` rows of pairs: their cells of the matrix, their terms, and the terms' column sums.
    cells = np.zeros((width, tall), np.uint32)
    terms = np.zeros((tall, 6, width), np.int32)
    columns = np.zeros((6, width), np.int32)
    sums = np.zeros((6, result.shape[2]), np.int32)
    packed = np.zeros(result.shape[2], np.int64)
    counts = empty.copy()
    for row in range(height):
        _take_row(first[row], second[row], levels, closeness, cells, row % tall, terms[row % tall], columns)
        if row >= tall - 1:
            _sum_across(columns, wide, sums)
            _slide_counts(cells, columns[0], wide, counts, increments, packed)
            _add_measures(sums, packed, logs, result, row - tall + 1)


@njit(nogil=True)
def _take_row(
    first: NDArray[np.int32],
    second: NDArray[np.int32],
    levels: int,
    closeness: NDArray[np.int32],
    cells: NDArray[np.uint32],
    slot: int,
    terms: NDArray[np.int32],
    columns: NDArray[np.int32],
) -> None:
    """Put a new row of pairs in the place of the oldest."""
    for k in range(6):
        for x in range(len(first)):
            columns[k, x] -= terms[k, x]
    # Several short loops vectorise, where one long one does not.
    for x in range(len(first)):
        valid = min(first[x], second[x]) >= 0
        terms[0, x] = valid
        terms[1, x] = (first[x] + second[x]) * valid
    for x in range(len(first)):
        terms[2, x] = (first[x] * first[x] + second[x] * second[x]) * terms[0, x]
    for x in range(len(first)):
        gap = abs(first[x] - second[x]) * terms[0, x]
        terms[3, x] = gap
        terms[4, x] = gap * gap
    for x in range(len(first)):
        low, gap, valid = (terms[1, x] - terms[3, x]) >> 1, terms[3, x], terms[0, x] > 0
        terms[5, x] = closeness[np.uint32(gap)] * valid
        cells[x, slot] = low * (levels + 1) + gap if valid else levels * levels
    for k in range(6):
        for x in range(len(first)):
            columns[k, x] += terms[k, x]


@njit(nogil=True)
def _sum_across(columns: NDArray[np.int32], wide: int, sums: NDArray[np.int32]) -> None:
    for k in range(6):
        for x in range(sums.shape[1]):
            sums[k, x] = columns[k, x]
        for shift in range(1, wide):
            for x in range(sums.shape[1]):
                sums[k, x] += columns[k, np.uint64(x + shift)]


@njit(nogil=True)
def _slide_counts(
    cells: NDArray[np.uint32],
    valid: NDArray[np.int32],
    wide: int,
    counts: NDArray[np.uint32],
    increments: NDArray[np.int64],
    packed: NDArray[np.int64],
) -> None:
    """Move the window along a row, counting the column that enters and uncounting the one that leaves."""
    total, one = 0, np.uint32(1)
    for x in range(len(cells) + wide - 1):
        if x < len(cells) and valid[x]:
            for i in range(cells.shape[1]):
                cell = cells[x, i]
                count = counts[cell]
                counts[cell] = count + one
                total += increments[count]
        if x >= wide - 1:
            leaving = np.uint64(x - wide + 1)
            if x < len(cells):
                packed[leaving] = total
            for i in range(cells.shape[1] if valid[leaving] else 0):
                cell = cells[leaving, i]
                count = counts[cell] - one
                counts[cell] = count
                total -= increments[count]


@njit(nogil=True, error_model="numpy")
def _add_measures(
    sums: NDArray[np.int32],
    packed: NDArray[np.int64],
    logs: Floats,
    result: Singles,
    row: int,
) -> None:
    """Add a quarter of each measure. A window with no pair gives NaN."""
    share = np.empty(len(packed), np.float32)
    for x in range(len(packed)):
        share[x] = np.float32(0.25) / np.float32(sums[0, x])
    for measure, term, factor in ((0, 1, 0.5), (2, 5, 1 / _CLOSENESS_UNIT), (3, 4, 1.0), (4, 3, 1.0)):
        for x in range(len(packed)):
            result[measure, row, x] += share[x] * np.float32(sums[term, x]) * np.float32(factor)
    for x in range(len(packed)):
        entries, total = 2.0 * sums[0, x], float(sums[1, x])
        spread = np.float32(entries * sums[2, x] - total * total)
        result[1, row, x] += share[x] * share[x] * spread
        # Spreads are whole numbers: a flat window divides 0 by 1, and so has a correlation of 1.
        unlike = np.float32(entries * sums[4, x]) / max(spread, np.float32(1))
        result[7, row, x] += share[x] * np.float32(sums[0, x]) * (np.float32(1) - unlike)
    for x in range(len(packed)):
        information = (packed[x] & (2**_SQUARES_SHIFT - 1)) * (0.5 / _ENTROPY_UNIT)
        result[5, row, x] += 0.25 * logs[np.uint32(sums[0, x])] - share[x] * information
        result[6, row, x] += share[x] * share[x] * np.float32(packed[x] >> _SQUARES_SHIFT)
