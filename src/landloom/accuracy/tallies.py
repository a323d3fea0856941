"""Count the pixels of class rasters tile by tile, alone or against a reference."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.warp import transform as transform_points
from rasterio.windows import Window

from landloom.errors import InputError
from landloom.files.grids import Grid
from landloom.files.rasters import Raster
from landloom.files.warp import read_onto

Plane = NDArray[np.float32]
NODATA = -(2.0**31)
MAX_CODES = 1000
# Within this, a projection's own pixel size is used, as published area estimates do.
SCALE_TOLERANCE = 0.01


def read_codes(raster: Raster, window: Window) -> Plane:
    """Read the first band, with `NODATA` in place of NaN so that it equals itself."""
    plane = raster.read(window, [0])[0]
    np.fmax(plane, np.float32(NODATA), out=plane)
    return np.asarray(plane)


def pixel_areas(grid: Grid, columns: Any, rows: Any) -> NDArray[np.float64]:
    """The ground area in square metres of the pixels at some positions; NaN on a grid with no CRS."""
    columns, rows = np.broadcast_arrays(columns, rows)
    if not grid.crs or grid.transform.is_identity or not len(rows):
        return np.full(len(rows), np.nan)
    x, y = grid.to_map(np.r_[columns, columns + 1, columns], np.r_[rows + 0.5, rows + 0.5, rows + 0.51])
    lon, lat = transform_points(grid.crs, "EPSG:4326", x, y)
    points = np.transpose(transform_points("EPSG:4979", "EPSG:4978", lon, lat, np.zeros(len(x))))
    start, across, down = np.split(points, 3)
    true = 100 * np.linalg.norm(np.cross(across - start, down - start), axis=1)
    if grid.crs.is_projected:
        nominal = abs(grid.transform.determinant) * grid.crs.linear_units_factor[1] ** 2
        true[np.abs(true / nominal - 1) < SCALE_TOLERANCE] = nominal
    return np.asarray(true)


def row_areas(grid: Grid, window: Window) -> NDArray[np.float64]:
    """The area of a pixel in each row of a window."""
    rows = window.row_off + np.arange(window.height)
    knots = np.linspace(rows[0], rows[-1], 17)
    return np.asarray(np.interp(rows, knots, pixel_areas(grid, window.col_off + window.width / 2, knots)))


def tally(raster: Raster, areas: NDArray[np.float64], **planes: Plane) -> pd.DataFrame:
    """The count and area of each combination of codes, where every plane has data."""
    # Class rasters come in runs, so counting runs takes a fraction of the time of counting pixels.
    starts = np.ones(planes["mapped"].shape, bool)
    starts[:, 1:] = np.logical_or.reduce([plane[:, 1:] != plane[:, :-1] for plane in planes.values()])
    first = np.flatnonzero(starts)
    count = np.diff(first, append=starts.size)
    codes = {name: plane.ravel()[first] for name, plane in planes.items()}
    runs = pd.DataFrame({**codes, "count": count, "area": count * areas[first // len(starts[0])]})
    totals = runs.groupby(list(planes), as_index=False, sort=False).sum(min_count=1)
    totals = totals[(totals[list(planes)] != NODATA).all(axis=1)]
    require_codes(totals["mapped"], raster.name)
    return totals


def require_codes(values: Any, name: str) -> None:
    """Refuse a raster of measurements."""
    distinct = np.unique(values)
    if len(distinct) > MAX_CODES or (distinct % 1).any():
        raise InputError(
            f"{name} is not a class raster: it must hold whole numbers, at most {MAX_CODES:,} different ones."
        )


def tally_tile(raster: Raster, window: Window) -> pd.DataFrame:
    """Count one tile's codes."""
    return tally(raster, row_areas(raster.grid, window), mapped=read_codes(raster, window))


def tally_rasters(
    raster: Raster, truth: Raster, aligned: bool, block: int | None, window: Window
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Count one tile's pairs of codes, by pixel and by block."""
    mapped = read_codes(raster, window)
    placed = truth.read(window, [0]) if aligned else read_onto(truth, raster.grid, window, [0])
    reference = np.fmax(placed[0], np.float32(NODATA))
    pixels = tally(raster, row_areas(raster.grid, window), mapped=mapped, reference=reference)
    require_codes(pixels["reference"], truth.name)
    if block is None:
        return pixels, None
    gaps = (mapped == NODATA) | (reference == NODATA)
    coarse = {
        name: _majorities(np.where(gaps, NODATA, plane), pixels[name].unique(), block)
        for name, plane in (("mapped", mapped), ("reference", reference))
    }
    return pixels, tally(raster, np.full(len(mapped), np.nan), **coarse)


def tally_polygons(raster: Raster, task: tuple[Window, NDArray[Any], NDArray[np.intp]]) -> pd.DataFrame:
    """Count one tile's codes by the line of the polygon, in pixel coordinates, that holds their centres."""
    window, shapes, lines = task
    mapped = read_codes(raster, window)
    shift = raster.grid.transform.translation(window.col_off, window.row_off)
    burnt = rasterize(
        zip(shapes, lines, strict=True), mapped.shape, fill=NODATA, transform=shift, dtype="int32"
    )
    return tally(raster, row_areas(raster.grid, window), mapped=mapped, line=burnt)


def _majorities(plane: Plane, codes: Any, block: int) -> Plane:
    """The commonest code in each block, or `NODATA` where under half of the block has any."""
    height, width = plane.shape
    padded = np.pad(plane, [(0, -height % block), (0, -width % block)], constant_values=NODATA)
    blocks = padded.reshape(-1, block, padded.shape[1] // block, block)
    choices = np.array([NODATA, *np.sort(codes)], np.float32)
    counts = np.array([(blocks == code).sum(axis=1, dtype=np.int16).sum(axis=2) for code in choices])
    counts[0] *= 2 * counts[0] > block**2
    return np.asarray(choices[counts.argmax(axis=0)])
