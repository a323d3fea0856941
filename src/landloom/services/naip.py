"""NAIP: the United States' orthophotos, joined and cut to the area."""

import json
import math
from collections import defaultdict
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.warp import reproject, transform_bounds
from rasterio.windows import Window, from_bounds

from landloom.compute.tiles import plan_tiles
from landloom.core.arrays import Bytes
from landloom.io.geotiff import create_raster
from landloom.io.grids import Grid
from landloom.services.area import Area, Box
from landloom.services.client import NotCovered, Unusable
from landloom.services.options import FetchOptions
from landloom.services.stac import PLANETARY_COMPUTER, Catalogue, Item, covered, covering, grid_over

BANDS = ("red", "green", "blue", "nir")
FINEST_M = 0.45  # finer pixels add nothing to a map, so they are read from an overview
MAX_PIXELS = 400_000_000
TILE = 1024


class Naip(Catalogue):
    """Four bands at 0.5 to 1 m, from the Planetary Computer."""

    name, title = "naip", "The NAIP catalogue"
    home = PLANETARY_COMPUTER
    credit = "NAIP imagery courtesy of the USDA Farm Service Agency"

    def write(self, area: Area, options: FetchOptions, path: Path) -> dict[str, Any]:
        """Write the latest year's images, with earlier ones where those end, as at a state's border."""
        items = self._latest(area, options)
        with ExitStack() as stack:
            images = [stack.enter_context(self.open(item, item.assets["image"])) for item in items]
            if any(image.dtypes != ("uint8",) * len(BANDS) for image in images):
                raise Unusable(f"{self.title} has an image that is not four bands of 8 bits.")
            factor = 2 ** max(0, math.ceil(math.log2(FINEST_M / images[0].res[0])))
            grid = grid_over(area, images[0].crs, images[0].transform @ Affine.scale(factor), MAX_PIXELS)
            tags = {"CREDITS": json.dumps([self.credit])}
            with create_raster(path, grid, BANDS, "uint8", 0, tags=tags) as dataset:
                for tile in plan_tiles(grid.shape, TILE):
                    part = grid.cut(tile.window)
                    if area.meets(Box(*transform_bounds(part.crs, "EPSG:4326", *part.bounds))):
                        dataset.write(_mosaic(images, part), window=tile.window)
        days = sorted(item.day for item in items)
        facts = {"tiles": len(items), "first_date": days[0], "last_date": days[-1]}
        return facts | {
            "pixel_size_m": grid.transform.a,
            "cover": covered(area, items),
            "credit": self.credit,
        }

    def _latest(self, area: Area, options: FetchOptions) -> list[Item]:
        dates = f"{options.since or date(2003, 1, 1)}T00:00:00Z/{options.until or date.today()}T23:59:59Z"
        newest_first = [{"field": "properties.datetime", "direction": "desc"}]
        years = defaultdict(list)
        for item in self.items("naip", area, datetime=dates, sortby=newest_first):
            if "image" in item.assets:
                years[item.day[:4]].append(item)
        if not years:
            raise NotCovered(f"{self.title} has no image of the area. It covers only the United States.")
        return covering(area, [item for year in sorted(years, reverse=True) for item in years[year]])


def _mosaic(images: list[Any], grid: Grid) -> Bytes:
    """Each pixel from the first image that has it. 0 is kept for nodata."""
    pixels = np.zeros((len(BANDS), *grid.shape), np.uint8)
    for image in images:
        if not (empty := ~pixels.any(axis=0)).any():
            break
        placed = _read_onto(image, grid)
        np.copyto(pixels, np.maximum(placed, 1), where=empty & placed.any(axis=0))
    return pixels


def _read_onto(image: Any, grid: Grid) -> Bytes:
    # A WarpedVRT would read no overview, and would take near infrared for alpha.
    placed = np.zeros((len(BANDS), *grid.shape), np.uint8)
    step = max(1, round(grid.transform.a / image.res[0]))
    wanted = from_bounds(*transform_bounds(grid.crs, image.crs, *grid.bounds), image.transform)
    (top, bottom), (left, right) = np.round(wanted.toranges()).clip(0, np.c_[list(image.shape)]).astype(int)
    shape = (len(BANDS), (bottom - top) // step, (right - left) // step)
    if all(shape):
        window = Window(left, top, shape[2] * step, shape[1] * step)
        reproject(
            image.read(window=window, out_shape=shape),
            placed,
            src_transform=image.transform @ Affine.translation(left, top) @ Affine.scale(step),
            src_crs=image.crs,
            dst_transform=grid.transform,
            dst_crs=grid.crs,
        )
    return placed
