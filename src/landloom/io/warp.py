"""Read a raster onto another grid. A pixel's value does not depend on the window that it is read in.

That is why this is not a WarpedVRT, whose values move with the window unless it projects every pixel, which
takes four times as long as this (benchmarks/rasters.py). `sample` also serves registration's polynomials.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np
from rasterio.windows import Window

from landloom.core.arrays import Array, Floats
from landloom.io.grids import Coordinates, Grid
from landloom.io.rasters import Raster

Resampling = Literal["nearest", "bilinear", "cubic"]
Reader = Callable[[Window], Array]

# Between CRSs, every 16th pixel is projected and the rest are interpolated.
_LATTICE = 16
_MOST_PIXELS = 2**22
_MARGIN = 3


def read_onto(
    raster: Raster,
    grid: Grid,
    window: Window | None = None,
    bands: Sequence[int] | None = None,
    resampling: Resampling = "nearest",
) -> Array:
    """Read `raster` at the pixel centres of a window of `grid`, as `Raster.read` gives values."""
    window, source = window or grid.window, raster.grid
    if source.crs == grid.crs:
        matrix = ~source.transform @ grid.transform
        right, down = round(matrix.c), round(matrix.f)
        if np.allclose(matrix[:6], (1, 0, right, 0, 1, down), rtol=0, atol=1e-7):
            moved = Window(window.col_off + right, window.row_off + down, window.width, window.height)
            return raster.read(moved, bands)
    read = partial(raster.read, bands=bands)
    return sample(read, source.shape, *locate(grid, window, source), resampling)


def centres(window: Window) -> Coordinates:
    """Give the pixel centres of a window, as a row of columns and a column of rows."""
    columns = np.arange(window.width) + (window.col_off + 0.5)
    return columns[None], np.arange(window.height)[:, None] + (window.row_off + 0.5)


def locate(grid: Grid, window: Window, other: Grid) -> Coordinates:
    """Find the centres of a window of `grid` as columns and rows of `other`."""
    columns, rows = centres(window)
    if grid.crs == other.crs:
        return other.to_pixels(*grid.to_map(columns, rows))
    (col, u), (row, v) = np.divmod(columns[0] / _LATTICE, 1), np.divmod(rows[:, 0] / _LATTICE, 1)
    knots = np.meshgrid(np.arange(col[0], col[-1] + 2), np.arange(row[0], row[-1] + 2))
    col, row = (col - col[0]).astype(int), (row - row[0]).astype(int)

    def spread(values: Floats) -> Floats:
        values = values[:, col] * (1 - u) + values[:, col + 1] * u
        return np.asarray(values[row] * (1 - v[:, None]) + values[row + 1] * v[:, None])

    with np.errstate(invalid="ignore"):
        x, y = other.to_pixels(*grid.to_map(knots[0] * _LATTICE, knots[1] * _LATTICE), grid.crs)
        return spread(x), spread(y)


def sample(
    read: Reader,
    shape: tuple[int, int],
    columns: Floats,
    rows: Floats,
    resampling: Resampling,
) -> Array:
    """Sample a raster of `shape` at a 2-D array of pixel coordinates, reading only what they span."""
    inside = (columns >= 0) & (columns < shape[1]) & (rows >= 0) & (rows < shape[0])
    if not inside.any():
        return np.tile(read(Window(-1, -1, 1, 1)), (1, *rows.shape))
    x, y = columns[inside], rows[inside]
    left, top = int(x.min()) - _MARGIN, int(y.min()) - _MARGIN
    window = Window(left, top, int(x.max()) + _MARGIN - left, int(y.max()) + _MARGIN - top)
    if window.width * window.height > _MOST_PIXELS:
        axis = int(np.argmax(rows.shape))
        halves = zip(np.array_split(columns, 2, axis), np.array_split(rows, 2, axis), strict=True)
        return np.concatenate([sample(read, shape, *half, resampling) for half in halves], axis + 1)
    values = read(window)
    if resampling == "nearest":
        flat = (y.astype(np.intp) - top) * window.width + (x.astype(np.intp) - left)
        found = values.reshape(len(values), -1).take(flat, axis=1)
    else:
        from landloom.compute.interpolate import interpolate

        found = np.empty((len(values), len(x)), values.dtype)
        interpolate(values, x - left, y - top, resampling == "cubic", found)
    if inside.all():
        return np.asarray(found).reshape(-1, *rows.shape)
    result = np.full((len(values), *rows.shape), np.nan, values.dtype)
    result[:, inside] = found
    return result
