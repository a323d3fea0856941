"""A STAC catalogue: find the items that cover an area, and lay their files onto one grid."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from landloom.compute.tiles import plan_tiles
from landloom.core.arrays import Singles
from landloom.io.grids import Grid
from landloom.services.area import Area, unwrapped
from landloom.services.client import Client, ServiceError, Session, Unusable, printable
from landloom.services.pace import Limits
from landloom.services.remote import open_remote
from landloom.services.service import Service

PAGE, PAGES = 100, 5
MARGIN_PIXELS = 8  # for the windows of texture and slope
MAX_PIXELS = 100_000_000
PLANETARY_COMPUTER = "https://planetarycomputer.microsoft.com/api/stac/v1"


@dataclass(frozen=True)
class Item:
    """One scene or tile."""

    id: str
    collection: str
    footprint: Any
    facts: dict[str, Any]
    assets: dict[str, Any]

    @property
    def day(self) -> str:
        """When it was taken, as YYYY-MM-DD."""
        return printable(self.facts.get("datetime") or "")[:10]

    def asset(self, names: Sequence[str]) -> dict[str, Any] | None:
        """The first of these assets that it has."""
        return next((self.assets[name] for name in names if name in self.assets), None)


class Catalogue(Service):
    """The parts that every product from a STAC API shares."""

    home, path = "https://earth-search.aws.element84.com/v1", "search"
    limits = Limits(calls=10)

    def __init__(self, session: Session, url: str | None = None) -> None:
        super().__init__(session, url)
        self.files = Client(self.title, self.url, Limits(connections=6), session)
        self._tokens: dict[str, str] = {}

    def items(self, collection: str, area: Area, **filters: Any) -> list[Item]:
        """The items that meet the area, from the first pages of a search."""
        found: dict[str, Item] = {}
        for box in area.boxes:
            query = {"collections": [collection], "bbox": list(box), "limit": PAGE, **filters}
            url, content = self.url, {"json": query}
            for _ in range(PAGES):
                items, link = self.client.ask(url, _page, keep=True, **content)
                found |= {item.id: item for item in items}
                if not (items and link):
                    break
                query = (query if link.get("merge") else {}) | (link.get("body") or {})
                url, content = link["href"], {"json": query} if link.get("method") == "POST" else {}
        return [item for item in found.values() if covered(area, [item]) > 0]

    @contextmanager
    def open(self, item: Item, asset: dict[str, Any]) -> Iterator[Any]:
        """Open an asset's GeoTIFF."""
        url = re.sub(r"^s3://([\w.-]+)/", r"https://\1.s3.amazonaws.com/", asset["href"])
        token = "" if "?" in url else self._token(item.collection)
        with open_remote(self.files, f"{url}?{token}" if token else url) as dataset:
            yield dataset

    def read(self, item: Item, asset: dict[str, Any], grid: Grid, smooth: bool = False) -> Singles:
        """An asset's stored values on a grid, NaN where it has none."""
        how = {
            "resampling": Resampling.bilinear if smooth else Resampling.nearest,
            "dtype": "float32",
            "nodata": np.nan,
        }
        where = {"crs": grid.crs, "transform": grid.transform, "width": grid.width, "height": grid.height}
        values = np.empty(grid.shape, np.float32)
        with (
            self.open(item, asset) as dataset,
            WarpedVRT(dataset, src_nodata=dataset.nodata, **where, **how) as placed,
        ):
            for tile in plan_tiles(grid.shape):
                values[tile.window.toslices()] = placed.read(1, window=tile.window)
        return values

    def _token(self, collection: str) -> str:
        """The Planetary Computer's files need a token, which it gives to anyone. Others have none."""
        if collection not in self._tokens:
            self._tokens[collection] = ""
            root, planetary, _ = self.url.partition("/api/stac/v1/")
            with suppress(Unusable):
                if planetary:
                    url = f"{root}/api/sas/v1/token/{collection}"
                    self._tokens[collection] = self.client.ask(
                        url, lambda body: json.loads(body)["token"], keep=False
                    )
            self.session.hide(self._tokens[collection])
        return self._tokens[collection]


def covered(area: Area, items: Sequence[Item]) -> float:
    """The share of the area that the items' footprints cover."""
    shapes = [item.footprint for item in items]
    turned = shapely.transform(shapes, lambda xy: xy + np.array([360, 0]))
    return float(area.outline.intersection(shapely.union_all([*shapes, *turned])).area / area.outline.area)


def covering(area: Area, items: Sequence[Item]) -> list[Item]:
    """The items, in order, that add to what those before them cover."""
    needed: list[Item] = []
    for item in items:
        if not needed or covered(area, [*needed, item]) > covered(area, needed) + 1e-6:
            needed.append(item)
    return needed


def grid_over(area: Area, crs: CRS, lattice: Affine, limit: int = MAX_PIXELS) -> Grid:
    """The smallest window of a lattice of pixels that holds the area, with a margin."""
    west, south, east, north = area.layer.to_crs(crs.to_wkt()).total_bounds
    left, top = np.floor(~lattice @ (west, north)) - MARGIN_PIXELS
    right, bottom = np.ceil(~lattice @ (east, south)) + MARGIN_PIXELS
    if not 0 < (right - left) * (bottom - top) <= limit:
        raise ServiceError(
            f"The area's bounds hold over the limit of {limit:,} pixels. Fetch its parts one by one."
        )
    return Grid(crs, lattice @ Affine.translation(left, top), int(right - left), int(bottom - top))


def _page(body: bytes) -> tuple[list[Item], dict[str, Any] | None]:
    reply = json.loads(body)
    items = []
    for item in reply["features"]:
        footprint = shapely.from_geojson(
            json.dumps(item.get("geometry")), on_invalid="ignore"
        ) or shapely.box(*item["bbox"])
        assets = {name: asset for name, asset in item["assets"].items() if isinstance(asset.get("href"), str)}
        items.append(
            Item(
                str(item["id"]),
                str(item.get("collection")),
                shapely.make_valid(unwrapped(footprint)),
                dict(item["properties"]),
                assets,
            )
        )
    links = [link for link in reply.get("links") or [] if link.get("rel") == "next" and "href" in link]
    return items, next(iter(links), None)
