"""The image under a page's or a sheet's map, in true colour."""

import io
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError

from landloom.core.arrays import Bytes, Floats, Singles
from landloom.core.crs import Bounds, require_overlap
from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io.grids import Grid
from landloom.io.rasters import Raster
from landloom.publish.content import Content
from landloom.publish.pixels import box_outline, warp, window_under
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import SceneOptions
from landloom.sources.image.scene import Band

COLOURS = ("red", "green", "blue")
MAX_SIDE = 4096
MARGIN_M = 100
# Larger pixels are drawn as squares, so that a sampled one can be told from its neighbours.
COARSE_M = 3
NODATA, BACKGROUND = 255, 240


@dataclass(frozen=True)
class BackdropView:
    """A JPEG that fills `bounds` in the map's CRS."""

    jpeg: bytes
    bounds: Bounds


@dataclass(frozen=True)
class Backdrop:
    """An image's red, green and blue bands, or one gray one, to be drawn in the CRS of a map.

    `bounds` is the part of the map that it covers. `limits` holds each band's values for black and for
    white, or is None where the image is ready to be shown.
    """

    bands: list[Band]
    crs: Any
    bounds: Bounds
    credits: list[str]
    limits: Floats | None = None

    @classmethod
    def open(cls, source: Any, content: Content, **reading: Any) -> Self:
        """Open any image or satellite product. `reading` gives fields of `SceneOptions`."""
        summary = Summary()
        scene = open_scene(source, SceneOptions.parse({"keep_clouds": True, **reading}), summary)
        require_overlap(scene.grid, content, scene.name, other="the map")
        covered = box_outline(scene.grid.bounds, scene.grid.crs.to_wkt()).to_crs(content.crs).total_bounds
        wanted = np.add(content.bounds, [-MARGIN_M, -MARGIN_M, MARGIN_M, MARGIN_M])
        bounds = (*np.fmax(covered, wanted)[:2], *np.fmin(covered, wanted)[2:])
        plain = cls(_visible(scene.bands), content.crs, bounds, summary.credits)
        if plain.bands[0].raster.dtype == "uint8" and (len(scene.bands) == 3 or not plain.is_coarse):
            return plain
        samples = [values[~np.isnan(values)] for values, _ in plain._read(bounds, 500)]
        limits = np.array(
            [np.percentile(values, [1, 99]) if len(values) else [0.0, 1.0] for values in samples]
        )
        # Each band's darkest value is its haze. One contrast for all keeps the colours true.
        limits[:, 1] = limits[:, 0] + np.ptp(limits, axis=1).max()
        return replace(plain, limits=limits)

    @classmethod
    def behind(cls, classes: Raster, content: Content) -> Self | None:
        """The image from which a class raster was made, if it is still where it was."""
        try:
            record = _ImageTag.model_validate_json(classes.tags.get("IMAGE", ""))
            paths = [Path(str(classes.source)).parent / path for path in record.paths]
            if not all(path.exists() for path in paths):
                return None
            crs = classes.grid.crs.to_wkt()
            return cls.open(paths, content, crs=crs, bands=record.bands, sensor=record.sensor)
        except (ValidationError, InputError):
            return None

    @property
    def pixel_metres(self) -> float:
        """The side of the image's pixels on the ground."""
        return min(self.bands[0].raster.grid.pixel_metres)

    @property
    def is_coarse(self) -> bool:
        return self.pixel_metres > COARSE_M

    def side_for(self, bounds: Bounds) -> int:
        """How many pixels along the longer side of `bounds` show all of the image's detail."""
        metres = max(bounds[2] - bounds[0], bounds[3] - bounds[1])
        return math.ceil(metres / self.pixel_metres * (6 if self.is_coarse else 1))

    def overview(self) -> BackdropView:
        """All that lies under the map."""
        return self.picture(self.bounds, min(self.side_for(self.bounds), MAX_SIDE))

    def picture(self, bounds: Bounds, side: int) -> BackdropView:
        """Any part, with `side` pixels along its longer side."""
        pixels = self._pixels(bounds, side)
        # A shadow or a glare may reach the nodata value in one band. True nodata has it in all.
        pixels[(pixels == NODATA).all(axis=2)] = BACKGROUND
        file = io.BytesIO()
        Image.fromarray(pixels if len(self.bands) > 1 else pixels[..., 0]).save(file, "jpeg", quality=72)
        return BackdropView(file.getvalue(), bounds)

    def for_print(self, bounds: Bounds, side: int) -> Image.Image:
        """The same in RGBA, clear where there is no image, and no finer than the image is."""
        pixels = self._pixels(bounds, min(side, self.side_for(bounds), MAX_SIDE))
        opacity = (pixels != NODATA).any(axis=2) * np.uint8(255)
        return Image.fromarray(np.dstack([pixels, opacity])).convert("RGBA")

    def _pixels(self, bounds: Bounds, side: int) -> Bytes:
        planes = []
        for number, (values, grid) in enumerate(self._read(bounds, side)):
            if self.limits is not None:
                low, high = self.limits[number]
                values = 254 * ((values - low) / max(high - low, 1e-9)).clip(0, 1) ** 0.7
            bright = np.nan_to_num(values.clip(0, 254), nan=NODATA, copy=False).astype(np.uint8)
            planes.append(warp(bright, grid, self.crs, bounds, side, NODATA, smooth=not self.is_coarse))
        return np.dstack(planes)

    def _read(self, bounds: Bounds, side: int) -> list[tuple[Singles, Grid]]:
        """Each band's values under `bounds`, at no more than twice the detail of `side`, and their grid."""
        found = []
        for raster in dict.fromkeys(band.raster for band in self.bands):
            own = [band for band in self.bands if band.raster is raster]
            window = window_under(raster.grid, bounds, self.crs)
            step = max(max(window.width, window.height) // side, 1)
            values = raster.read(window, [band.index for band in own], step=step)
            if own[0].fill is not None:
                values[:, (values == own[0].fill).all(axis=0)] = np.nan
            if raster.dtype == "uint8" and (nodata := raster.nodata[own[0].index]) in (0, 255):
                np.copyto(values, nodata, where=np.isnan(values) & ~np.isnan(values).all(axis=0))
            found += [(plane, raster.grid.cut(window)) for plane in values]
        return found


class _ImageTag(BaseModel):
    paths: list[str]
    bands: str | None = None
    sensor: str | None = None


def _visible(bands: dict[str, Band]) -> list[Band]:
    """Red, green and blue by name or role, or as a photo orders them. Else gray, not false colour."""
    by_role = {band.raster.colours[band.index]: band for band in bands.values()}
    for named in (bands, by_role):
        if set(COLOURS) <= set(named):
            return [named[colour] for colour in COLOURS]
    if len(bands) in (3, 4) and all(name.startswith("band") for name in bands):
        return list(bands.values())[:3]
    return [bands.get("red") or next(iter(bands.values()))]
