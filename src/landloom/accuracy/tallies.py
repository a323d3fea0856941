"""Count the pixels of class rasters tile by tile, alone or against a reference."""

from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rasterio.features import rasterize
from rasterio.windows import Window

from landloom.core.arrays import Array, Floats, Indices, Mask
from landloom.core.errors import InputError
from landloom.io.grids import Grid
from landloom.io.rasters import Raster
from landloom.io.warp import read_onto

MAX_CODES = 1000
# Within this, a projection's own pixel size is used, as published area estimates do.
SCALE_TOLERANCE = 0.01
# Columns `count` and `area`, and one for each plane's code. Arrays, as a DataFrame a tile is slow.
Tally = dict[str, Array]


class Plane(NamedTuple):
    """A tile, as each pixel's position in `codes`. The code of nodata is NaN."""

    position: Array
    codes: Array


def read_plane(raster: Raster, window: Window) -> Plane:
    """Read the first band. Bytes, as most class rasters are, serve as their own positions."""
    if raster.dtype == "uint8" and isinstance(raster.source, str) and not raster.masked:
        codes = np.arange(256.0)
        with raster.reading() as dataset:
            return Plane(dataset.read(1, window=window), np.where(codes == raster.nodata[0], np.nan, codes))
    return _as_plane(raster.read(window, [0])[0], raster.name)


def _as_plane(values: Array, name: str) -> Plane:
    position, codes = pd.factorize(values.ravel(), use_na_sentinel=False)
    if len(codes) > MAX_CODES or (codes % 1 > 0).any():
        raise InputError(
            f"{name} is not a class raster: it must hold whole numbers, at most {MAX_CODES:,} different ones."
        )
    return Plane(position.reshape(values.shape), codes)


@lru_cache(maxsize=4)
def _even_area(grid: Grid) -> float | None:
    """The area of every pixel, where the projection keeps it so; NaN on a grid that has no CRS."""
    if not grid.located:
        return np.nan
    if not grid.crs.is_projected:
        return None
    nominal = float(abs(grid.transform.determinant) * grid.crs.linear_units_factor[1] ** 2)
    columns, rows = np.meshgrid(*(np.linspace(0.1, 0.9, 3) * side for side in (grid.width, grid.height)))
    true = _ground_areas(grid, columns.ravel(), rows.ravel())
    return nominal if np.allclose(true, nominal, rtol=SCALE_TOLERANCE, atol=0) else None


def _ground_areas(grid: Grid, columns: Any, rows: Any) -> Floats:
    sides = grid.pixel_sides(columns, rows, step=0.01)  # so that even a coarse pixel is flat
    return np.asarray(np.linalg.norm(np.cross(*sides), axis=1))


def pixel_areas(grid: Grid, columns: Any, rows: Any) -> Floats:
    """The ground area in square metres of the pixels at some positions."""
    columns, rows = np.broadcast_arrays(columns, rows)
    if (even := _even_area(grid)) is not None or not len(rows):
        return np.full(len(rows), even, float)
    return _ground_areas(grid, columns + 0.5, rows + 0.5)


def _row_areas(grid: Grid, window: Window) -> Floats:
    rows = window.row_off + np.arange(window.height)
    knots = np.linspace(rows[0], rows[-1], 65)
    return np.asarray(np.interp(rows, knots, pixel_areas(grid, window.col_off + window.width / 2, knots)))


def tally(areas: Floats, **planes: Plane) -> Tally:
    """Count each combination of codes where every plane has data. `areas` is that of a pixel in each row."""
    # Class rasters come in runs, so counting runs takes a fraction of the time of counting pixels.
    starts = np.zeros(planes["mapped"].position.shape, bool)
    starts[:, 0] = True
    for position, _ in planes.values():
        starts[:, 1:] |= position[:, 1:] != position[:, :-1]
    first = np.flatnonzero(starts)
    length = np.diff(first, append=starts.size).astype(float)
    sizes = [len(plane.codes) for plane in planes.values()]
    key = np.zeros(len(first), np.intp)
    for position, codes in planes.values():
        key = key * len(codes) + position.take(first)
    key, keys = (key, np.arange(prod(sizes))) if prod(sizes) <= 1 << 16 else pd.factorize(key)
    count = np.bincount(key, length)
    used = np.flatnonzero(count)
    even = not np.ptp(areas) > 0
    area = count * areas[0] if even else np.bincount(key, length * areas[first // len(starts[0])])
    found = zip(planes.items(), np.unravel_index(keys[used], sizes), strict=True)
    columns = {name: plane.codes[where] for (name, plane), where in found}
    valid = ~np.isnan(list(columns.values())).any(axis=0)
    return {
        name: values[valid] for name, values in {**columns, "count": count[used], "area": area[used]}.items()
    }


def as_table(tallies: Any) -> pd.DataFrame:
    """Join the tallies of some tiles, with each one's number in `tile`."""
    columns = {name: np.concatenate([one[name] for one in tallies]) for name in tallies[0]}
    tile = np.repeat(np.arange(len(tallies)), [len(one["count"]) for one in tallies])
    return pd.DataFrame({**columns, "tile": tile})


def tally_tile(raster: Raster, window: Window) -> Tally:
    """Count one tile's codes."""
    counts = tally(_row_areas(raster.grid, window), mapped=read_plane(raster, window))
    return counts | {"count": counts["count"].astype(np.int64)}


def tally_rasters(
    raster: Raster, truth: Raster, aligned: bool, block: int | None, window: Window
) -> list[Tally]:
    """Count one tile's pairs of codes by pixel, and then by block if a size is given."""
    planes = {"mapped": read_plane(raster, window)}
    if aligned:
        planes["reference"] = read_plane(truth, window)
    else:
        planes["reference"] = _as_plane(read_onto(truth, raster.grid, window, [0])[0], truth.name)
    pixels = tally(_row_areas(raster.grid, window), **planes)
    if block is None:
        return [pixels]
    valid = np.logical_and.reduce([_has_data(plane) for plane in planes.values()])
    coarse = {
        name: _majorities(plane, valid, np.unique(pixels[name]), block) for name, plane in planes.items()
    }
    return [pixels, tally(np.array([np.nan]), **coarse)]


def tally_polygons(raster: Raster, task: tuple[Window, Array, Indices]) -> Tally:
    """Count one tile's codes by the line of the polygon, in pixel coordinates, that holds their centres."""
    window, shapes, lines = task
    mapped = read_plane(raster, window)
    shift = raster.grid.transform.translation(window.col_off, window.row_off)
    numbered = zip(shapes, range(1, len(shapes) + 1), strict=True)
    burnt = rasterize(numbered, mapped.position.shape, transform=shift, dtype="int32")
    return tally(_row_areas(raster.grid, window), mapped=mapped, line=Plane(burnt, np.r_[np.nan, lines]))


def pixels_of(plane: Plane, code: float) -> Mask:
    """Which pixels hold a code."""
    return np.asarray(plane.position == int((plane.codes == code).argmax()))


def _has_data(plane: Plane) -> Mask:
    return np.isin(plane.position, np.flatnonzero(np.isnan(plane.codes)), invert=True, kind="sort")


def _majorities(plane: Plane, valid: Mask, codes: Array, block: int) -> Plane:
    """The commonest code in each block, or nodata where under half of the block is valid."""

    def by_block(pixels: Mask) -> Array:
        padded = np.pad(pixels, [(0, -side % block) for side in pixels.shape])
        return np.asarray(padded.reshape(-1, block, padded.shape[1] // block, block).sum(1, np.int16).sum(2))

    too_empty = block**2 * (2 * by_block(valid) < block**2)
    counts = [too_empty, *(by_block(pixels_of(plane, code) & valid) for code in codes)]
    return Plane(np.argmax(counts, axis=0), np.r_[np.nan, codes])
