"""An image of any kind as named bands on one grid, in reflectance where that is known, without cloud."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
from rasterio.windows import Window

from landloom.core.arrays import Array, Mask
from landloom.core.errors import InputError, listed
from landloom.io.grids import Grid
from landloom.io.rasters import Raster, chips
from landloom.io.warp import read_onto
from landloom.sources.image.bands import is_cloud


@dataclass(frozen=True)
class Band:
    """Where a band is stored, and how its values become reflectance."""

    raster: Raster
    index: int
    scale: float = 1.0
    offset: float = 0.0
    fill: float | None = None


@dataclass(frozen=True)
class Quality:
    """Bands of a raster that mark cloud, and the convention that they follow."""

    raster: Raster
    bands: tuple[int, ...]
    kind: str

    def hides(self, grid: Grid, window: Window) -> Mask:
        """Mark the pixels of a window of `grid` that are not clear ground."""
        codes = read_onto(self.raster, grid, window, self.bands)
        # The code for fill is often declared as nodata too, and must keep its meaning.
        if self.kind != "mask" and (fill := self.raster.nodata[self.bands[0]]) in (1, 255):
            codes = np.nan_to_num(codes, nan=fill, copy=False)
        return is_cloud(self.kind, codes)


@dataclass(frozen=True)
class Scene:
    """An image, ready to be read by window.

    Attributes
    ----------
    reflectance
        Whether the bands' units are known.
    clouds
        A spatial index of cloud outlines, for products that have no quality raster.
    dem
        Its scale and offset give metres.
    blanks
        Stored values that are undeclared fill where three or more bands all have them.
    aliases
        Other names of bands, such as `band1` for one that the file says is red.
    embedding
        Whether the bands are the axes of a learned embedding, rather than a spectrum.
    """

    name: str
    grid: Grid
    bands: dict[str, Band]
    reflectance: bool
    quality: tuple[Quality, ...] = ()
    clouds: Any = None
    dem: Raster | None = None
    blanks: tuple[float, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    embedding: bool = False

    def read(self, window: Window, names: Sequence[str], *, stored: bool = False) -> Array:
        """Read (bands, rows, columns), NaN at cloud, nodata and beyond the edges; unscaled if `stored`."""
        bands = [self.bands[name] for name in names]
        parts = [
            read_onto(raster, self.grid, window, [band.index for band in group])
            for raster, group in groupby(bands, lambda band: band.raster)
        ]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        values = values if stored else values.astype(np.float32, copy=False)
        for blank in self.blanks if len(values) >= min(len(self.bands), 3) else ():
            if (values[0] == blank).any():
                np.copyto(values, np.nan, where=(values == blank).all(axis=0))
        for plane, band in zip(values, bands, strict=True):
            if band.fill is not None:
                np.copyto(plane, np.nan, where=plane == band.fill)
            if not stored and (band.scale, band.offset) != (1, 0):
                plane *= band.scale
                plane += band.offset
        for quality in self.quality:
            np.copyto(values, np.nan, where=quality.hides(self.grid, window))
        if self.clouds is not None:
            np.copyto(values, np.nan, where=inside(self.clouds, self.grid.cut(window)))
        return values

    def no_data(self, names: Sequence[str], windows: Sequence[Window] = ()) -> InputError:
        """Make the error for a result with no valid pixel, by looking at some windows for the cause."""
        windows, bare = windows or chips(self.grid), replace(self, quality=(), clouds=None)
        valid = np.hstack([np.isfinite(bare.read(w, names)).reshape(len(names), -1) for w in windows])
        ground, cause = valid.all(axis=0), "Check its nodata value, and that of any DEM."
        hidden = [np.hstack([mask.hides(self.grid, w).ravel() for w in windows]) for mask in self.quality]
        if empty := [name for name, plane in zip(names, valid, strict=True) if not plane.any()]:
            cause = f"There is only nodata in {listed(empty, 4)}. Check the file, --nodata and --bands."
        elif hidden and np.any(hidden, axis=0)[ground].all():
            mask = self.quality[int(np.argmax([part[ground].sum() for part in hidden]))]
            cause = f"The {mask.kind} in {mask.raster.name} marks them all as cloud. " + (
                "In a mask of no known kind, anything but 0 is cloud: recode it, or name it after its kind."
                if mask.kind == "mask"
                else "To read them anyway, add --keep-clouds and give no --mask."
            )
        elif self.clouds is not None:
            cause = "If they are all under cloud, --keep-clouds reads them anyway."
        return InputError(f"{self.name} has no pixel with data in every band where it is needed. {cause}")

    def require_overlap(self, placed: Any, other: str) -> None:
        """Stop, giving both extents, unless the image meets shapes or a grid."""
        if not (isinstance(placed, Grid) and placed == self.grid):  # spares loading pyproj for a stack
            from landloom.core.crs import require_overlap

            require_overlap(self.grid, placed, self.name, other=other)


def inside(index: Any, grid: Grid) -> Mask:
    """Find the pixels whose centres lie in the polygons of an STRtree, in the grid's CRS."""
    import shapely
    from rasterio.features import geometry_mask

    # Cutting a long outline down to the tile first keeps the cost of a tile even.
    around = grid.cut(Window(-1, -1, grid.width + 2, grid.height + 2)).bounds
    near = shapely.clip_by_rect(index.geometries[index.query(shapely.box(*around))], *around)
    if not len(near := near[shapely.area(near) > 0]):
        return np.zeros(grid.shape, bool)
    return np.asarray(geometry_mask(near, grid.shape, grid.transform, invert=True))
