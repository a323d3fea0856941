"""Any high-resolution image: its colour bands as they are, and its gray at 1 m."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from PIL import Image
from rasterio.crs import CRS
from rasterio.windows import Window
from scipy import ndimage

from landloom.compute.tiles import Tile, plan_tiles
from landloom.core.arrays import Mask, Singles
from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io.grids import Grid
from landloom.io.rasters import Raster, open_raster
from landloom.sources.aerial.mosaic import open_mosaic, tiles_in
from landloom.sources.aerial.options import ReadingOptions

FINEST_M, TRAINED_M, COARSEST_M = 0.01, 2.5, 4.0
RGB = ("red", "green", "blue")
LUMA = (0.299, 0.587, 0.114)
PRODUCT_SUFFIXES = (".tar", ".gz", ".zip", ".xml", ".txt")
SATELLITE_ADVICE = "For Sentinel-2, Landsat and the like, use `landloom image classify`."
# The side of the largest window read at once, in the image's own pixels.
_READ_SIDE = 2048
COLLAR_M, COLLAR_STEP_M = 200, 4  # no roof is pure white for this far, and no shadow pure black
JPEG_NOISE = 6


@dataclass(frozen=True)
class Aerial:
    """An image, its visible bands, and the width and height of its pixels in metres.

    With `find_collars`, black or white margins that the file does not declare are read as nodata.
    """

    raster: Raster
    bands: tuple[int, ...]
    pixel_metres: tuple[float, float]
    find_collars: bool = False

    @property
    def three_bands(self) -> bool:
        """Whether `read_bands` gives red, green and blue."""
        return len(self.bands) == len(RGB) or self.raster.colours[self.bands[0]] == "palette"

    @property
    def scale(self) -> tuple[float, float]:
        """Pixels of `grid` for each of the image's. Resampling one of nearly 1 m would only blur it."""
        across, down = (1.0 if abs(metres - 1) < 0.03 else metres for metres in self.pixel_metres)
        return across, down

    @property
    def grid(self) -> Grid:
        """The grid of 1 m pixels, with the image's corner, axes and CRS."""
        own, (across, down) = self.raster.grid, self.scale
        transform = own.transform @ Affine.scale(1 / across, 1 / down)
        return Grid(own.crs, transform, math.ceil(own.width * across), math.ceil(own.height * down))

    def read(self, window: Window) -> Singles:
        """Read a window of `grid` as gray, with NaN at nodata and beyond the edges."""
        if self.scale == (1, 1):
            return self._read_gray(window)
        gray = np.empty((window.height, window.width), np.float32)
        for part in plan_tiles((window.height, window.width), int(_READ_SIDE * min(self.scale))):
            placed = part.window
            left, top = window.col_off + placed.col_off, window.row_off + placed.row_off
            gray[placed.toslices()] = self._resample(Window(left, top, placed.width, placed.height))
        return gray

    def missing(self, window: Window) -> Mask:
        """Mark the nodata in a window of the image's own grid."""
        raster = self.raster
        if raster.masked or "float" in raster.dtype or any(value is not None for value in raster.nodata):
            return np.isnan(self._read_gray(window))
        return np.zeros((window.height, window.width), bool)

    def _resample(self, window: Window) -> Singles:
        scale = np.array(self.scale)
        start = np.array([window.col_off, window.row_off]) / scale
        end = start + np.array([window.width, window.height]) / scale
        reach = np.ceil(2 / np.minimum(scale, 1)) + 1
        first, last = np.floor(start - reach), np.ceil(end + reach)
        gray = self._read_gray(Window(*first.astype(int).tolist(), *(last - first).astype(int).tolist()))

        def resized(layer: Singles) -> Singles:
            box = (*(start - first).tolist(), *(end - first).tolist())
            size = (window.width, window.height)
            return np.asarray(Image.fromarray(layer).resize(size, Image.Resampling.BICUBIC, box))

        missing = np.isnan(gray)
        if missing.all():
            return np.full((window.height, window.width), np.nan, np.float32)
        if not missing.any():
            return resized(gray)
        # Averaging over valid pixels only keeps nodata out of its neighbours.
        gray[missing] = 0
        weight = resized((~missing).astype(np.float32))
        return np.asarray(resized(gray) / np.where(weight > 0.5, weight, np.nan), np.float32)

    def _read_gray(self, window: Window) -> Singles:
        values = self.read_bands(window)
        if len(values) == 1:
            return np.asarray(values[0])
        weights = LUMA if len(values) == len(LUMA) else [1 / len(values)] * len(values)
        return np.asarray(np.einsum("b,brc->rc", np.array(weights, np.float32), values))

    def read_bands(self, window: Window, step: int = 1) -> Singles:
        """Read a window of the image's own grid as (bands, rows, columns), with NaN at nodata."""
        values = self._read_stored(window, step)
        if self.find_collars and self._blank(values[:, ::4, ::4]).mean() > 0.002:
            values[:, self._blank(values) & self._near_collar(window, values.shape[1:], step)] = np.nan
        return values

    def _read_stored(self, window: Window, step: int) -> Singles:
        raster = self.raster
        values = raster.read(window, self.bands, step=step).astype(np.float32, copy=False)
        if raster.colours[self.bands[0]] == "palette":
            colours = np.array(
                [*raster.dataset.colormap(self.bands[0] + 1).values(), [np.nan] * 4], np.float32
            )
            return np.asarray(colours.T[:3, np.nan_to_num(values[0], nan=-1).astype(np.intp)])
        if "float" in raster.dtype:
            values[np.abs(values) > 1e15] = np.nan  # undeclared fill values, whose squares overflow
        fills = {raster.nodata[band] for band in self.bands}
        if len(values) > 1 and raster.dtype == "uint8" and fills in ({0}, {255}):
            # A shadow or a glare reaches this value in one band; nodata has it in all.
            gaps = np.isnan(values)
            np.copyto(values, raster.nodata[self.bands[0]] or 0, where=gaps & ~gaps.all(axis=0))
        return values

    def _blank(self, values: Singles) -> Mask:
        """Mark the pixels that are black or white in every band."""
        dtype = np.dtype(self.raster.dtype)
        white, noise = np.iinfo(dtype).max if dtype.kind == "u" else np.inf, JPEG_NOISE * (dtype == np.uint8)
        return np.asarray((np.abs(values) <= noise).all(axis=0) | (values >= white - noise).all(axis=0))

    def _near_collar(self, window: Window, shape: tuple[int, ...], step: int) -> Mask:
        """Mark, roughly, the blank land that goes on to nodata or far beyond the window."""
        coarse = max(step, round(COLLAR_STEP_M / max(self.scale)))
        margin = coarse * math.ceil(COLLAR_M / min(self.scale) / coarse)
        around = self._read_stored(Tile(window, margin).padded, coarse)
        missing = np.isnan(around).all(axis=0)
        collar = ndimage.binary_propagation(missing, mask=missing | self._blank(around), border_value=1)
        rows, columns = ((margin + step * np.arange(side)) // coarse for side in shape)
        return np.asarray(ndimage.binary_dilation(collar, iterations=2)[np.ix_(rows, columns)])


def open_aerial(
    options: ReadingOptions, summary: Summary, *, located: bool = False, coarsest_m: float = COARSEST_M
) -> Aerial:
    """Open `options.path` and check that its pixels suit the network, without reading them."""
    if isinstance(options.path, Path) and options.path.is_dir() and (tiles := tiles_in(options.path)):
        raster = open_mosaic(tiles, str(options.path), options.crs, options.nodata)
    else:
        raster = open_image(options.path, options.crs, located=located)
    if options.nodata is not None:
        raster = replace(raster, nodata=(options.nodata,) * raster.count)
    metres = _pixel_metres(raster, options.pixel_size)
    if max(metres) > coarsest_m:
        raise InputError(
            f"{raster.name} has pixels of {max(metres):,.1f} m, too coarse to show houses: the network "
            f"needs about 0.3 to {TRAINED_M} m. {SATELLITE_ADVICE}"
        )
    if not min(metres) >= FINEST_M:
        raise InputError(
            f"{raster.name} would have pixels of {min(metres):.2g} m, under the limit of {FINEST_M} m. "
            "Check its CRS, or --pixel-size."
        )
    if TRAINED_M * 1.05 < max(metres) <= COARSEST_M:
        summary.note(f"The network was trained on pixels of up to {TRAINED_M} m: expect it to miss houses.")
    bands = _choose_bands(raster, options.bands)
    summary.figures.update(pixel_size_m=math.sqrt(math.prod(metres)), bands=[band + 1 for band in bands])
    return Aerial(raster, bands, metres)


def open_image(source: Any, crs: str | None, *, located: bool = False) -> Raster:
    """Open a raster as `open_raster` does, or a bare array as one without georeferencing."""
    if isinstance(source, np.ndarray) and not located:
        if source.ndim not in (2, 3) or not source.size:
            raise InputError(f"An image has rows and columns, and this array has shape {source.shape}.")
        if source.ndim == 3 and source.shape[2] <= 4:  # as Pillow and Matplotlib give it
            source = source.transpose(2, 0, 1)
        raster = Raster.from_array(source, Affine.identity(), "EPSG:3857")
        return replace(raster, grid=replace(raster.grid, crs=CRS()))
    try:
        return open_raster(source, crs, located=located)
    except InputError as error:
        if (
            isinstance(source, Path)
            and source.exists()
            and (source.is_dir() or source.suffix in PRODUCT_SUFFIXES)
        ):
            raise InputError(f"{source} is not a single image. {SATELLITE_ADVICE}") from error
        raise


def _pixel_metres(raster: Raster, given: float | None) -> tuple[float, float]:
    if not raster.grid.located:
        if given is None:
            other = "" if raster.grid.transform.is_identity else ", or its CRS with --crs"
            raise InputError(
                f"{raster.name} has no CRS and position, so the size of its pixels is unknown. "
                f"Give it in metres with --pixel-size, such as --pixel-size 0.5{other}."
            )
        return given, given
    metres = raster.grid.pixel_metres
    if given is not None and not 0.8 * min(metres) < given < 1.25 * max(metres):
        raise InputError(
            f"{raster.name} is georeferenced, with pixels of {max(metres):,.2f} m and not {given:g} m. "
            "Leave out --pixel-size, or correct the georeferencing."
        )
    return metres


def _choose_bands(raster: Raster, given: tuple[str, ...]) -> tuple[int, ...]:
    if given:
        numbers = {str(band + 1): band for band in range(raster.count)}
        if unknown := [name for name in given if name.strip() not in numbers]:
            raise InputError(
                f"{raster.name} has no band {unknown[0]}. Give --bands from 1 to {raster.count}."
            )
        return tuple(numbers[name.strip()] for name in given)
    for names in ([text.lower() for text in raster.descriptions], list(raster.colours)):
        if set(RGB) <= set(names):
            return tuple(names.index(colour) for colour in RGB)
    return (0, 1, 2) if raster.count >= 3 else (0,)
