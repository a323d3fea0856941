"""Statistics of a raster by region, each pixel weighted by the exact share of it that is covered.

The means equal exactextract's to 1e-8, in about a tenth of its time on a town's parcels
(benchmarks/rasters.py), and layers can be computed tile by tile without being written to a file.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window

from landloom.compute.jit import njit
from landloom.compute.tiles import TILE_SIZE, plan_tiles
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.core.options import Run
from landloom.io.grids import Grid
from landloom.io.rasters import Raster

if TYPE_CHECKING:
    from geopandas import GeoSeries

Reader = Callable[[Window], Array]
# Coverage below this is rounding error in the running sum.
_TRACE = 1e-9


@dataclass(frozen=True)
class Zonal:
    """Statistics as (regions, layers), in the regions' order.

    Attributes
    ----------
    mean, std
        NaN where a region covers no valid pixel.
    pixels
        The valid area in pixels, fractions included.
    covered
        That area as a share of the region's, from 0 to 1.
    """

    mean: Floats
    std: Floats
    pixels: Floats
    covered: Floats


def zonal_statistics(
    regions: "GeoSeries",
    grid: Grid,
    read: Reader,
    layers: int,
    run: Run,
    *,
    tile_size: int = TILE_SIZE,
    label: str = "Summing by region",
) -> Zonal:
    """Summarise layers by region, streaming only the tiles that regions touch.

    Parameters
    ----------
    regions
        Valid polygons in any CRS. They may overlap; missing ones get NaN.
    read
        Gives (layers, rows, columns) for a window of `grid`, NaN where there is no data:
        `Raster.read`, or a picklable function that computes the layers.
    """
    shapes = grid.shapes_in_pixels(regions)
    tasks = shapes_by_tile(shapes, grid, tile_size)
    totals = np.zeros((3, len(shapes), layers))
    items = [(window, shapes[members]) for window, members in tasks]
    results = run_tasks(partial(_sum_tile, read), items, run, label=label)
    for (_, members), sums in zip(tasks, results, strict=True):
        totals[:, members] += sums
    pixels, first, second = totals
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = first / pixels
        std = np.sqrt(np.maximum(second / pixels - mean**2, 0))
        covered = np.nan_to_num(pixels / shapely.area(shapes)[:, None]).clip(0, 1)
    return Zonal(mean, std, pixels, covered)


def class_areas(regions: "GeoSeries", raster: Raster, run: Run) -> pd.DataFrame:
    """List each `region` (a position) and `code` that meet, with their common area in `pixels`.

    `share` is that area as a share of the whole region. There may be any number of codes.
    """
    shapes = raster.grid.shapes_in_pixels(regions)
    items = [(window, shapes[members], members) for window, members in shapes_by_tile(shapes, raster.grid)]
    parts = run_tasks(partial(_codes_in_tile, raster), items, run, label="Summing by region")
    table = _summed(np.hstack([np.empty((3, 0)), *parts])).astype({"region": np.intp})
    return table.assign(share=(table.pixels / shapely.area(shapes)[table.region]).clip(upper=1))


def shapes_by_tile(shapes: Array, grid: Grid, size: int = TILE_SIZE) -> list[tuple[Window, Indices]]:
    """List the tiles that shapes in pixel coordinates touch, with the positions of those shapes."""
    windows = [tile.window for tile in plan_tiles(grid.shape, size)]
    corners = [(w.col_off, w.row_off, w.col_off + w.width, w.row_off + w.height) for w in windows]
    tile, member = shapely.STRtree(shapes).query(shapely.box(*np.transpose(corners)), "intersects")
    touched, starts = np.unique(tile, return_index=True)
    groups = np.split(member, starts)[1:]
    return [(windows[i], np.sort(group)) for i, group in zip(touched, groups, strict=True)]


def coverage(shapes: Array, window: Window) -> tuple[Indices, Indices, Floats]:
    """Find the pixels of a window that polygons in pixel coordinates cover.

    Returns
    -------
    shape, pixel, share
        One entry for each polygon and pixel that meet: the polygon's position, the pixel's
        flat index in the window, and the share of the pixel that is covered.
    """
    parts, part_shape = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, ring_part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points -= (window.col_off, window.row_off)
    edges = np.flatnonzero(ring[:-1] == ring[1:])
    starts = np.searchsorted(part_shape[ring_part[ring[edges]]], np.arange(len(shapes) + 1))

    bounds = np.nan_to_num(shapely.bounds(shapes)).reshape(-1, 2, 2)
    bounds -= (window.col_off, window.row_off)
    size = (int(window.width), int(window.height))
    low = np.floor(bounds[:, 0]).clip(0, size).astype(np.intp)
    high = np.ceil(bounds[:, 1]).clip(0, size).astype(np.intp)
    room = int((high - low).prod(axis=1).sum())
    shape, pixel, share = np.empty(room, np.intp), np.empty(room, np.intp), np.empty(room)
    cells = np.zeros((size[1], size[0] + 1))
    count = _cover(points, edges, starts, low, high, cells, shape, pixel, share)
    return shape[:count], pixel[:count], share[:count]


def _sum_tile(read: Reader, task: tuple[Window, Array]) -> Floats:
    window, shapes = task
    planes = np.ascontiguousarray(read(window), np.float32)
    planes = planes.reshape(-1, int(window.height * window.width))
    sums = np.zeros((3, len(shapes), len(planes)))
    for shape, pixel, share in _coverage_in_batches(shapes, window):
        _accumulate(planes, shape, pixel, share, sums)
    return sums


def _codes_in_tile(raster: Raster, task: tuple[Window, Array, Indices]) -> Floats:
    window, shapes, members = task
    codes = raster.read(window, [0]).ravel()
    parts = (
        _summed(np.stack([members[shape], codes[pixel], share]))
        for shape, pixel, share in _coverage_in_batches(shapes, window)
    )
    return np.hstack([part.to_numpy().T for part in parts])


def _summed(entries: Floats) -> pd.DataFrame:
    table = pd.DataFrame(entries.T, columns=["region", "code", "pixels"])
    return table.groupby(["region", "code"], as_index=False).sum()  # which leaves out NaN, the nodata


def _coverage_in_batches(shapes: Array, window: Window) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Many large shapes on top of one another go in batches, to bound the memory of their pixels."""
    size = window.width * window.height
    batches = np.cumsum(np.minimum(shapely.area(shapely.envelope(shapes)), size)) // (8 * size)
    for batch in np.unique(batches):
        members = np.flatnonzero(batches == batch)
        shape, pixel, share = coverage(shapes[members], window)
        yield members[shape], pixel, share


@njit(nogil=True)
def _accumulate(
    planes: Singles,
    shape: Indices,
    pixel: Indices,
    share: Floats,
    sums: Floats,
) -> None:
    for i in range(len(shape)):
        for layer in range(len(planes)):
            value = planes[layer, pixel[i]]
            if value == value:
                sums[0, shape[i], layer] += share[i]
                sums[1, shape[i], layer] += share[i] * value
                sums[2, shape[i], layer] += share[i] * value * value


@njit(nogil=True)
def _cover(
    points: Floats,
    edges: Indices,
    starts: Indices,
    low: Indices,
    high: Indices,
    cells: Floats,
    shape: Indices,
    pixel: Indices,
    share: Floats,
) -> int:
    """Let each edge note how it changes coverage along a row; a running sum then gives it."""
    count, width = 0, cells.shape[1] - 1
    for s in range(len(low)):
        west, top, east, bottom = low[s, 0], low[s, 1], high[s, 0], high[s, 1]
        for e in range(starts[s], starts[s + 1]):
            x0, y0 = points[edges[e], 0], points[edges[e], 1]
            x1, y1 = points[edges[e] + 1, 0], points[edges[e] + 1, 1]
            if y0 == y1:
                continue
            slope, sign = (x1 - x0) / (y1 - y0), 1.0 if y1 < y0 else -1.0
            upper, lower = max(min(y0, y1), top), min(max(y0, y1), bottom)
            for row in range(int(upper), int(np.ceil(lower)) if lower > upper else 0):
                enter, leave = max(upper, row), min(lower, row + 1)
                xa, xb = x0 + (enter - y0) * slope, x0 + (leave - y0) * slope
                _mark(cells[row], min(xa, xb), max(xa, xb), sign * (leave - enter), west, east)
        for row in range(top, bottom):
            total = 0.0
            for col in range(west, east):
                total += cells[row, col]
                cells[row, col] = 0.0
                if total > _TRACE:
                    shape[count], pixel[count], share[count] = s, row * width + col, total
                    count += 1
            cells[row, east] = 0.0
    return count


@njit(nogil=True)
def _mark(cells: Floats, xa: float, xb: float, height: float, west: int, east: int) -> None:
    """Add a piece of an edge that runs from `xa` to `xb` within one row."""
    if xb <= west:
        cells[west] += height
        return
    if xa < west:
        cells[west] += height * (west - xa) / (xb - xa)
    for col in range(int(max(xa, west)), min(int(xb) + 1, east)):
        left, right = max(xa, col), min(xb, col + 1)
        part = height * (right - left) / (xb - xa) if xb > xa else height
        beyond = (left + right) / 2 - col
        cells[col] += part * (1 - beyond)
        cells[col + 1] += part * beyond
