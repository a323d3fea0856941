"""Panoramax: open street-level photos, from any instance or from their common catalogue."""

import json
from typing import Any

from landloom.services.pace import Limits
from landloom.services.photos import Batch, Cell, Photo, PhotoService, iso_time, number, text, unix_time

# The service allows 10,000, but a record is 5 kB and most of a full reply is fetched again.
CAP = 2000


class Panoramax(PhotoService):
    """Needs no key. A search gives the photos nearest the box's centre, with no paging."""

    name, title = "panoramax", "Panoramax"
    home, path = "https://api.panoramax.xyz", "api/search"
    limits = Limits(connections=2, calls=20)

    def search(self, cell: Cell) -> Batch:
        """List a cell."""
        params = {"bbox": str(cell.box), "limit": CAP} | (
            {"datetime": "/".join(cell.dates)} if cell.dates else {}
        )
        photos = self.client.ask(self.url, self.parse, params=params)
        return Batch(photos, len(photos) < CAP)

    def parse(self, body: bytes) -> list[Photo]:
        """Read a collection of STAC items."""
        return self.each(json.loads(body)["features"], self._photo)

    def _photo(self, item: dict[str, Any]) -> Photo:
        facts, assets = item["properties"], item["assets"]
        lon, lat = map(float, item["geometry"]["coordinates"][:2])
        heading, view = number(facts.get("view:azimuth")), number(_camera(facts).get("field_of_view"))
        # A panorama is cut into views, and its thumbnail is only a crop of its middle.
        sizes = ("sd", "hd") if view == 360 else ("thumb", "sd", "hd")
        if view == 360:
            left, right = _extent(facts)
            view = 360 * (right - left)
            if heading is not None:
                heading = (heading + _yaw(facts, heading) + 180 * (left + right - 1)) % 360
        stamp = unix_time(facts["datetime"]) if facts.get("datetime") else None
        producers = [provider.get("name") for provider in item.get("providers") or []]
        links = {link.get("rel"): link.get("href") for link in item.get("links") or []}
        return Photo(
            self.name,
            text(item["id"]),
            lon,
            lat,
            heading=heading,
            owner=text(facts.get("geovisio:producer") or next(iter(producers), None)),
            taken="" if stamp is None else iso_time(stamp),
            accuracy_m=number(facts.get("quality:horizontal_accuracy")),
            field_of_view=view,
            licence=text(facts.get("license")),
            link=text(links.get("self")),
            url=next((str(assets[size]["href"]) for size in sizes if size in assets), ""),
            stamp=stamp,
        )


def _camera(facts: dict[str, Any]) -> dict[str, Any]:
    return facts.get("pers:interior_orientation") or {}


def _xmp(facts: dict[str, Any], name: str) -> float | None:
    return number((facts.get("exif") or {}).get(f"Xmp.GPano.{name}"))


def _yaw(facts: dict[str, Any], heading: float) -> float:
    """How far a panorama's centre is turned from the heading. Some cameras just repeat the heading here."""
    yaw = number(facts.get("pers:yaw", _xmp(facts, "PoseHeadingDegrees"))) or 0
    return 0 if abs(yaw - heading) < 1 else yaw


def _extent(facts: dict[str, Any]) -> tuple[float, float]:
    """Where a panorama starts and ends, from 0 to 1 of the full circle. A cropped one is also called 360."""
    camera = _camera(facts)
    if camera.get("visible_area") and camera.get("sensor_array_dimensions"):
        (left, _, right, _), full = camera["visible_area"], camera["sensor_array_dimensions"][0]
        width = full - left - right
    else:
        full, width = _xmp(facts, "FullPanoWidthPixels"), _xmp(facts, "CroppedAreaImageWidthPixels")
        left = _xmp(facts, "CroppedAreaLeftPixels")
    if not (full and width and 0 < width < full):
        return 0, 1
    left = (full - width) / 2 if left is None else left
    return left / full, (left + width) / full
