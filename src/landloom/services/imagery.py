"""Sentinel-2 and Landsat scenes and a DEM, cut to the area."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from landloom.core.arrays import Mask, Singles
from landloom.io.geotiff import create_raster
from landloom.io.grids import Grid
from landloom.services.area import Area
from landloom.services.client import ServiceError
from landloom.services.options import FetchOptions
from landloom.services.photos import number, text
from landloom.services.stac import PLANETARY_COMPUTER, Catalogue, Item, covered, covering, grid_over

# Each band's asset goes by one of these names, depending on the catalogue.
BANDS = {
    "blue": ("blue", "B02"),
    "green": ("green", "B03"),
    "red": ("red", "B04"),
    "nir": ("nir", "B08", "nir08"),
    "swir1": ("swir16", "B11"),
    "swir2": ("swir22", "B12"),
}
SCALE = 1e-4
RECENT = timedelta(days=730)
CANDIDATES = 12  # Landsat states no snow, so a whole winter may have to be passed over
CLEAR_ENOUGH = 0.98
OFFSET_APPLIED = "earthsearch:boa_offset_applied"
MOST_NEGATIVE = 0.02  # the share of pixels, in deep shadow, that the atmospheric correction may overshoot


class SceneCatalogue(Catalogue):
    """Surface reflectance from one day's pass, chosen by the cloud and snow over the area itself."""

    collections: ClassVar[tuple[str, ...]]
    quality: ClassVar[tuple[str, ...]]
    credit: ClassVar[str]

    def hidden(self, quality: NDArray[np.int32]) -> Mask:
        """Which values of the quality band mean cloud, its shadow, or snow."""
        raise NotImplementedError

    def scaling(self, item: Item, stated: dict[str, Any]) -> tuple[float, float]:
        """The scale and offset that give reflectance, from what the asset states or else the product's."""
        raise NotImplementedError

    def corrected(self, item: Item, grid: Grid, clear: Mask) -> Item:
        """The item, with any fact that the catalogue is known to misstate put right."""
        return item

    def write(self, area: Area, options: FetchOptions, path: Path) -> dict[str, Any]:
        """Write six bands, with cloud and snow as nodata, and give the scene's facts."""
        best: tuple[float, list[Item], Grid] | None = None
        for items in self._passes(area, options)[:CANDIDATES]:
            with self.open(items[0], items[0].asset(BANDS["red"]) or {}) as red:
                grid = grid_over(area, red.crs, red.transform)
            clear = float(np.any(self._masks(items, grid), axis=0).mean())
            if best is None or clear > best[0]:
                best = clear, items, grid
            if clear >= CLEAR_ENOUGH:
                break
        if best is None or best[0] == 0:
            raise ServiceError(
                f"{self.title} has no snow-free scene of the area with under {options.max_cloud:g}% cloud. "
                "Raise --max-cloud, or widen --since and --until."
            )
        clear, items, grid = best
        day = items[0].day
        facts = {"scene": ", ".join(text(item.id) for item in items), "date": day, "clear": clear}
        credit = self.credit.format(year=day[:4])
        tags = {"CREDITS": json.dumps([credit]), "SCENE": str(facts["scene"])}
        masks = self._masks(items, grid)
        items = [self.corrected(item, grid, mask) for item, mask in zip(items, masks, strict=True)]
        with create_raster(path, grid, list(BANDS), "uint16", 0, tags=tags) as dataset:
            dataset.scales = [SCALE] * len(BANDS)
            for band, names in enumerate(BANDS.values(), 1):
                stored = np.zeros(grid.shape, np.uint16)
                for item, mask in zip(items, masks, strict=True):
                    values = self._reflectance(item, item.asset(names) or {}, grid)
                    fresh = mask & (stored == 0) & np.isfinite(values)
                    stored[fresh] = np.clip(np.rint(values[fresh] / SCALE), 1, 65535)
                dataset.write(stored, band)
        return facts | {"credit": credit}

    def _passes(self, area: Area, options: FetchOptions) -> list[list[Item]]:
        """Each day's items: the days that cover most of the area first, then those with least cloud."""
        until = options.until or date.today()
        filters = {
            "query": {"eo:cloud_cover": {"lte": options.max_cloud}},
            "sortby": [{"field": "properties.eo:cloud_cover", "direction": "asc"}],
        }
        days: dict[str, list[Item]] = defaultdict(list)
        for since in [options.since] if options.since else [until - RECENT, date(1982, 1, 1)]:
            for collection in self.collections:
                for item in self.items(
                    collection, area, datetime=f"{since}T00:00:00Z/{until}T23:59:59Z", **filters
                ):
                    # Landsat 7's scenes have been striped with gaps since 2003.
                    striped = item.facts.get("platform") == "landsat-7" and item.day > "2003-05-30"
                    if (
                        _cloud(item) <= options.max_cloud
                        and all(map(item.asset, BANDS.values()))
                        and not striped
                    ):
                        days[item.day].append(item)
                if days:
                    return _ranked(area, [days[day] for day in sorted(days, reverse=True)])
        return []

    def _masks(self, items: list[Item], grid: Grid) -> list[Mask]:
        """Where each item has a clear view."""
        masks = []
        for item in items:
            quality = item.asset(self.quality)
            values = self.read(item, quality or item.asset(BANDS["red"]) or {}, grid)
            seen = np.isfinite(values)
            masks.append(seen & ~self.hidden(np.nan_to_num(values).astype(np.int32)) if quality else seen)
        return masks

    def _reflectance(self, item: Item, asset: dict[str, Any], grid: Grid) -> Singles:
        stated = {key.removeprefix("raster:"): value for key, value in asset.items()}
        scale, offset = self.scaling(item, stated | (asset.get("raster:bands") or [{}])[0])
        values = self.read(item, asset, grid)
        return np.where(values == 0, np.float32(np.nan), values * np.float32(scale) + np.float32(offset))


class Sentinel2(SceneCatalogue):
    """Level 2A at 10 m, from Earth Search."""

    name, title = "sentinel-2", "The Sentinel-2 catalogue"
    # The older collection is the fallback, as some of its items misstate their offset.
    collections = ("sentinel-2-c1-l2a", "sentinel-2-l2a")
    quality = ("scl", "SCL")
    credit = "Contains modified Copernicus Sentinel data {year}"

    def hidden(self, quality: NDArray[np.int32]) -> Mask:
        """No data, defective, shadow, cloud, cirrus and snow."""
        return np.isin(quality, (0, 1, 3, 8, 9, 10, 11))

    def scaling(self, item: Item, stated: dict[str, Any]) -> tuple[float, float]:
        """Since baseline 4 the values are raised by 1000, unless the catalogue has undone that."""
        raised = (number(item.facts.get("s2:processing_baseline")) or 0) >= 4
        offset = number(stated.get("offset", -0.1 * raised)) or 0
        return number(stated.get("scale")) or 1e-4, 0 if item.facts.get(OFFSET_APPLIED) else offset

    def corrected(self, item: Item, grid: Grid, clear: Mask) -> Item:
        """An offset that would make the ground reflect less than no blue light has been applied already."""
        if item.collection == self.collections[0]:
            return item
        blue = self._reflectance(item, item.asset(BANDS["blue"]) or {}, grid)[clear]
        if (blue < -0.005).sum() <= MOST_NEGATIVE * len(blue):
            return item
        return replace(item, facts=item.facts | {OFFSET_APPLIED: True})


class Landsat(SceneCatalogue):
    """Collection 2 Level 2 at 30 m, from the Planetary Computer, where it is free to read."""

    name, title = "landsat", "The Landsat catalogue"
    home = PLANETARY_COMPUTER
    collections = ("landsat-c2-l2",)
    quality = ("qa_pixel",)
    credit = "Landsat image courtesy of the U.S. Geological Survey"

    def hidden(self, quality: NDArray[np.int32]) -> Mask:
        """The bits for fill, dilated cloud, cirrus, cloud, shadow and snow."""
        return quality & 0b111111 > 0

    def scaling(self, item: Item, stated: dict[str, Any]) -> tuple[float, float]:
        """One scaling holds for the whole collection."""
        return number(stated.get("scale")) or 2.75e-5, number(stated.get("offset", -0.2)) or 0


class Elevation(Catalogue):
    """The Copernicus DEM at 30 m, from Earth Search."""

    name, title = "dem", "The DEM catalogue"
    credit = (
        "Copernicus WorldDEM-30 © DLR e.V. 2010-2014 and © Airbus Defence and Space GmbH 2014-2018, "
        "provided under COPERNICUS by the European Union and ESA"
    )

    def write(self, area: Area, options: FetchOptions, path: Path) -> dict[str, Any]:
        """Write heights in metres, in the area's UTM zone."""
        items = [item for item in self.items("cop-dem-glo-30", area) if "data" in item.assets]
        if not items:
            raise ServiceError(f"{self.title} has no tile of the area.")
        centre = area.outline.centroid
        zone = CRS.from_epsg((32601 if centre.y >= 0 else 32701) + int((centre.x + 180) // 6 % 60))
        grid = grid_over(area, zone, Affine.scale(30, -30))
        heights = np.full(grid.shape, np.nan, np.float32)
        for item in items:
            heights = np.where(
                np.isnan(heights), self.read(item, item.assets["data"], grid, smooth=True), heights
            )
        with create_raster(
            path, grid, ["elevation"], "float32", np.nan, tags={"CREDITS": json.dumps([self.credit])}
        ) as dataset:
            dataset.write(heights, 1)
        return {"tiles": len(items), "credit": self.credit}


def _ranked(area: Area, days: list[list[Item]]) -> list[list[Item]]:
    """Order the days, keeping of each only the items that add to its cover."""

    def rank(items: list[Item]) -> tuple[float, float]:
        snow = (number(item.facts.get("s2:snow_ice_percentage")) or 0 for item in items)
        return -round(covered(area, items), 2), max(map(_cloud, items)) + max(snow)

    passes = [covering(area, sorted(items, key=lambda item: (rank([item]), item.id))) for items in days]
    return sorted(passes, key=rank)


def _cloud(item: Item) -> float:
    return number(item.facts.get("eo:cloud_cover")) or 0
