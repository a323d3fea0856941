"""Mapillary's street-level photos, through version 4 of its API."""

import json
from typing import Any

from landloom.services.client import Busy, ServiceError, TooMuch
from landloom.services.pace import Limits
from landloom.services.photos import Batch, Cell, Photo, PhotoService, iso_time, number, text

CAP = 2000
NEARLY_FULL = 1500  # replies of under 1,900 have been seen to be cut short
BAD_TOKEN = 190
TIMED_OUT = 3404014  # on a dense box
FIELDS = (
    "id,geometry,computed_geometry,compass_angle,computed_compass_angle,captured_at,camera_type,creator,"
    "thumb_1024_url,thumb_2048_url"
)


class Mapillary(PhotoService):
    """Needs a token. A search has no paging, and a dense box may be refused outright."""

    name, title = "mapillary", "Mapillary"
    home, path = "https://graph.mapillary.com", "images"
    limits = Limits(connections=4, calls=10_000, seconds=60)
    key_variables = ("MAPILLARY_ACCESS_TOKEN", "MAPILLARY_TOKEN")
    widest_degrees = 0.0099

    def search(self, cell: Cell) -> Batch:
        """List a cell."""
        params = {"bbox": str(cell.box), "limit": CAP, "fields": FIELDS}
        if cell.dates:
            params["start_captured_at"], params["end_captured_at"] = cell.dates
        photos = self.client.ask(
            self.url, self.parse, params=params, headers={"Authorization": f"OAuth {self.key}"}
        )
        return Batch(photos, len(photos) < NEARLY_FULL)

    def parse(self, body: bytes) -> list[Photo]:
        """Read a list of images. Errors come under any status, so their code decides."""
        reply = json.loads(body)
        if "error" not in reply:
            return self.each(reply["data"], self._photo)
        error = reply["error"]
        code, words = error.get("code"), text(error.get("message"))
        if code == BAD_TOKEN:
            raise self.client.refusal()
        if "reduce the amount of data" in words or error.get("error_subcode") == TIMED_OUT:
            raise TooMuch(words)
        raise (
            Busy(words)
            if error.get("is_transient") or code in (1, 2, 4)
            else ServiceError(f"Mapillary answered: {words}")
        )

    def _photo(self, item: dict[str, Any]) -> Photo:
        # What Mapillary computes from overlapping images is better than the camera's own GPS and compass.
        recorded, computed = item.get("geometry"), item.get("computed_geometry")
        lon, lat = map(float, (computed or item["geometry"])["coordinates"][:2])
        heading = number(item.get("computed_compass_angle"))
        panorama = item.get("camera_type") in ("spherical", "equirectangular")
        stamp = None if item.get("captured_at") is None else float(item["captured_at"]) / 1000
        return Photo(
            self.name,
            text(item["id"]),
            lon,
            lat,
            heading=number(item.get("compass_angle")) if heading is None else heading,
            owner=text((item.get("creator") or {}).get("username")),
            taken="" if stamp is None else iso_time(stamp),
            field_of_view=360 if panorama else None,
            licence="CC BY-SA 4.0",
            link=text(f"https://www.mapillary.com/app/?pKey={item['id']}"),
            url=str((panorama and item.get("thumb_2048_url")) or item.get("thumb_1024_url") or ""),
            stamp=stamp,
            searched_at=(float(recorded["coordinates"][0]), float(recorded["coordinates"][1]))
            if recorded
            else None,
        )
