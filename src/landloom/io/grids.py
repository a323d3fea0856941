"""Where a raster's pixels lie on the ground."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike
from rasterio.crs import CRS
from rasterio.warp import transform as transform_points
from rasterio.windows import Window

from landloom.core.arrays import Array, Floats

if TYPE_CHECKING:
    from geopandas import GeoSeries

Coordinates = tuple[Floats, Floats]


@dataclass(frozen=True)
class Grid:
    """A raster's CRS, its transform from (column, row) to (x, y), and its size.

    Pixel coordinates count from the outer corner of the first pixel, whose centre is (0.5, 0.5).
    """

    crs: CRS
    transform: Affine
    width: int
    height: int

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.height, self.width

    @property
    def window(self) -> Window:
        """The window that holds every pixel."""
        return Window(0, 0, self.width, self.height)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north, in the grid's CRS."""
        x, y = self.to_map([0, 0, self.width, self.width], [0, self.height, 0, self.height])
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def located(self) -> bool:
        """Whether it says where on Earth its pixels are."""
        return bool(self.crs) and not (self.transform.is_identity or self.transform.is_degenerate)

    @property
    def pixel_metres(self) -> tuple[float, float]:
        """True width and height on the ground of the central pixel, whatever the CRS's units."""
        across, down = self.pixel_sides(np.array([self.width / 2]), np.array([self.height / 2]))
        return float(np.linalg.norm(across)), float(np.linalg.norm(down))

    def row_metres(self, window: Window) -> Coordinates:
        """True width and height of the pixels in each row of a window, which may vary with latitude."""
        knots, across, down = _row_knots(self)
        rows = np.arange(window.height) + window.row_off + 0.5
        return np.interp(rows, knots, across), np.interp(rows, knots, down)

    def pixel_sides(self, columns: Array, rows: Array, step: float = 1) -> Coordinates:
        """The vectors across and down the pixels at some positions, in metres, each of shape (n, 3)."""
        x, y = self.to_map(np.r_[columns, columns + step, columns], np.r_[rows, rows, rows + step])
        lon, lat = transform_points(self.crs, "EPSG:4326", x, y)
        # Earth-centred coordinates have no seam at 180 degrees.
        points = np.transpose(transform_points("EPSG:4979", "EPSG:4978", lon, lat, np.zeros(len(x))))
        start, across, down = np.split(points, 3)
        return (across - start) / step, (down - start) / step

    def lies_on(self, other: "Grid") -> bool:
        """Whether one of two grids has no place on Earth, and both may be the same."""
        transforms = {grid.transform for grid in (self, other) if not grid.transform.is_identity}
        return self.shape == other.shape and not (self.located and other.located) and len(transforms) < 2

    def cut(self, window: Window) -> "Grid":
        """Give the grid of a window, which may reach past this one."""
        shift = Affine.translation(window.col_off, window.row_off)
        return Grid(self.crs, self.transform @ shift, int(window.width), int(window.height))

    def to_map(self, columns: ArrayLike, rows: ArrayLike) -> Coordinates:
        """Turn pixel coordinates into x and y."""
        return _apply(self.transform, columns, rows)

    def to_pixels(self, x: ArrayLike, y: ArrayLike, crs: Any = None) -> Coordinates:
        """Turn x and y, in `crs` or else the grid's own, into columns and rows."""
        if crs is not None and crs != self.crs:
            x, y = _transformer(crs, self.crs).transform(x, y)
        if self.crs.is_geographic:
            # A grid may run past 180 degrees: use the turn of the globe that it lies on.
            centre, _ = self.to_map(self.width / 2, self.height / 2)
            x = np.asarray(x, np.float64)
            x = x + 360 * np.round((centre - x) / 360)
        return _apply(~self.transform, x, y)

    def shapes_in_pixels(self, shapes: "GeoSeries") -> Array:
        """Turn shapes in any CRS into shapes in pixel coordinates; None where they have none."""
        import shapely

        placed = shapes.to_crs(self.crs.to_wkt()).to_numpy()
        placed = np.where(np.isfinite(shapely.bounds(placed)).all(axis=1), placed, np.array(None))
        return np.asarray(shapely.transform(placed, lambda xy: np.column_stack(self.to_pixels(*xy.T))))


def _apply(matrix: Affine, first: ArrayLike, second: ArrayLike) -> Coordinates:
    u, v = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return matrix.a * u + matrix.b * v + matrix.c, matrix.d * u + matrix.e * v + matrix.f


@lru_cache(maxsize=4)
def _row_knots(grid: Grid) -> tuple[Floats, Floats, Floats]:
    rows = np.linspace(0.5, grid.height - 0.5, 257)
    across, down = grid.pixel_sides(np.full(len(rows), grid.width / 2), rows, step=0.25)
    return rows, np.linalg.norm(across, axis=1), np.linalg.norm(down, axis=1)


@lru_cache(maxsize=16)
def _transformer(source: CRS, target: CRS) -> Any:
    from pyproj import Transformer

    return Transformer.from_crs(source.to_wkt(), target.to_wkt(), always_xy=True)
