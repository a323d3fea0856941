"""Make regions of square or hexagonal cells, whose ids name the same ground in every map."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from landloom.core.arrays import Indices, Shapes
from landloom.core.crs import to_degrees, to_metric, utm_crs
from landloom.core.errors import InputError

MAX_CELLS = 2_000_000
GRAZE = 1e-3  # of a cell's side: an area that reaches no farther in has only been moved by reprojection
FIRST_ACROSS = 256
_QUARTERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


def make_grid(area: gpd.GeoSeries, grid: str) -> gpd.GeoDataFrame:
    """The whole cells that meet some valid polygons, named by ``cell``, in the area's UTM zone.

    `grid` is a square's side in metres, or ``h3:`` and a resolution.

    Examples
    --------
    >>> lot = gpd.GeoSeries([shapely.box(500_050, 5_000_000, 500_150, 5_000_100)], crs=32633)
    >>> make_grid(lot, "100")["cell"].tolist()
    ['100m_32633_E500000_N5000000', '100m_32633_E500100_N5000000']
    """
    crs = utm_crs(area)
    polygons = to_metric(area, crs).dropna().to_numpy()
    kind, _, number = grid.rpartition(":")
    names, cells = (_hexagons if kind else _squares)(polygons, int(number), crs)
    if not len(cells):
        raise InputError(f"The area is too small to have a cell of --grid {grid}.")
    return gpd.GeoDataFrame({"cell": names}, geometry=cells, crs=crs)


def _squares(polygons: Shapes, side: int, crs: Any) -> tuple[Any, Shapes]:
    corners = side * _cover(polygons, side, MAX_CELLS)
    code = crs.to_epsg()
    names = [f"{side}m_{code}_E{east}_N{north}" for east, north in corners.tolist()]
    return names, shapely.box(*corners.T, *(corners + side).T)


def _hexagons(polygons: Shapes, resolution: int, crs: Any) -> tuple[Any, Shapes]:
    """H3 fills a polygon by its cells' centres, which misses those along the edge and any small polygon."""
    import h3

    step, degrees = 0.8 * h3.average_hexagon_edge_length(resolution, "m"), to_degrees(crs)
    squares_in_hexagon = h3.average_hexagon_area(resolution, "m^2") / step**2
    lon, lat = degrees.transform(*(step * (_cover(polygons, step, MAX_CELLS * squares_in_hexagon) + 0.5)).T)
    held = {h3.latlng_to_cell(*point, resolution) for point in zip(lat, lon, strict=True)}
    names = np.array(sorted({near for cell in held for near in h3.grid_disk(cell, 1)}))
    rings = [h3.cell_to_boundary(name) for name in names]
    lat, lon = np.reshape([corner for ring in rings for corner in ring], (-1, 2)).T
    cell = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    cells = shapely.polygons(
        shapely.linearrings(*degrees.transform(lon, lat, direction="INVERSE"), indices=cell)
    )
    kept = _meeting(cells, polygons)
    return names[kept], cells[kept]


def _cover(polygons: Shapes, side: float, most: float) -> Indices:
    """The column and row of each square that meets the polygons, row by row from the south-west.

    Over a wide area, larger squares are quartered in turn, so that the sea between islands costs nothing.
    """
    west, south, east, north = shapely.total_bounds(polygons)
    _check_count(min(shapely.area(polygons).sum(), (east - west) * (north - south)) / side**2, most)
    top = int(max(east - west, north - south) / side / FIRST_ACROSS).bit_length()
    left, bottom, right, upper = (int(edge // (side * 2**top)) for edge in (west, south, east, north))
    squares = np.mgrid[left : right + 1, bottom : upper + 1].reshape(2, -1).T
    for level in range(top, -1, -1):
        if level < top:
            squares = (2 * squares[:, None] + _QUARTERS).reshape(-1, 2)
        size = side * 2**level
        boxes = shapely.box(*(size * squares + GRAZE * side).T, *(size * (squares + 1) - GRAZE * side).T)
        squares = squares[_meeting(boxes, polygons)]
        _check_count(len(squares), most)
    return squares[np.lexsort(squares.T)]


def _meeting(cells: Shapes, polygons: Shapes) -> Indices:
    return np.unique(shapely.STRtree(cells).query(polygons, "intersects")[1])


def _check_count(squares: float, most: float) -> None:
    if squares > most:
        raise InputError(
            f"The grid would have {squares / most * MAX_CELLS:,.0f} cells or more, over the limit of "
            f"{MAX_CELLS:,}. Give --grid larger cells, or map a smaller area."
        )
