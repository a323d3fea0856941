"""Wikimedia Commons, through MediaWiki's `geosearch`, `imageinfo` and `search`."""

import html
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from landloom.services.area import Box
from landloom.services.client import LOG, LONG_S, BadItem, Busy, ServiceError, duration
from landloom.services.pace import Limits
from landloom.services.photos import Batch, Cell, Photo, PhotoService, number, text

CAP = 500
NEARLY_FULL = 475  # deleted files are dropped from a reply after the cap is applied
DESCRIBED_AT_ONCE = 50
WIDTH = 500  # one of the standard thumbnail widths; others are throttled
LEAST_SIDE_M = 11  # a box must cover from 100 square metres to 400 square kilometres
_LASTING_ERRORS = re.compile("toobig|invalid|bad|unknown_|missingparam|readapidenied")


class Commons(PhotoService):
    """Needs no key. A search gives the 500 files nearest the box's centre, with no paging and no dates."""

    name, title = "commons", "Wikimedia Commons"
    home, path = "https://commons.wikimedia.org", "w/api.php"
    limits = Limits(calls=1000)
    widest_degrees, narrowest_m = 0.17, 0.05
    by_date = False
    downloads = 2

    def instance_limits(self) -> Limits:
        """Wikimedia allows far more to a client that says whom to contact."""
        if not self.public:
            return self.limits
        return replace(self.limits, calls=200 if self.session.contact else 10, seconds=60, pause_s=0.5)

    def search(self, cell: Cell) -> Batch:
        """List a box. One too small to ask for is whole once the nearest files reach well past it."""
        box = cell.box
        photos = self._in_box(box.grown(least_m=LEAST_SIDE_M))
        if len(photos) < NEARLY_FULL or max(box.size_m) >= LEAST_SIDE_M:
            return Batch(photos, len(photos) < NEARLY_FULL)
        (east, north), (lon, lat) = box.metres, box.centre
        reach = max(math.hypot((photo.lon - lon) * east, (photo.lat - lat) * north) for photo in photos)
        return Batch(photos, reach > 0.75 * math.hypot(*box.size_m))

    def describe(self, photos: list[Photo]) -> None:
        """Get each file's author, licence, date, heading and thumbnail."""
        limits = self.client.limits
        seconds = len(photos) / DESCRIBED_AT_ONCE / limits.calls * limits.seconds
        if seconds >= LONG_S:
            advice = "" if self.session.contact else ", or a twentieth of that with LANDLOOM_CONTACT set"
            LOG.warning(
                f"Listing {len(photos):,} files of {self.title} takes about {duration(seconds)}{advice}."
            )
        for start in range(0, len(photos), DESCRIBED_AT_ONCE):
            self._describe(photos[start : start + DESCRIBED_AT_ONCE])

    def by_keyword(self, keyword: str) -> Iterator[Photo]:
        """Search the files' descriptions for a phrase."""
        phrase = re.sub(r'["\\]', " ", keyword)
        offset: int | None = 0
        while offset is not None:
            reply = self._ask(
                list="search",
                srsearch=f'"{phrase}" filetype:bitmap',
                srnamespace=6,
                srprop="",
                srlimit=DESCRIBED_AT_ONCE,
                sroffset=offset,
            )
            photos = self.each(reply.get("query", {}).get("search", []), self._file)
            self.describe([photo for photo in photos if not photo.flaw])
            yield from photos
            offset = reply.get("continue", {}).get("sroffset") if photos else None

    def _in_box(self, box: Box) -> list[Photo]:
        corners = "|".join(f"{side:.7f}" for side in (box.north, box.west, box.south, box.east))
        reply = self._ask(list="geosearch", gsbbox=corners, gsnamespace=6, gslimit=CAP)
        return self.each(reply.get("query", {}).get("geosearch", []), self._file)  # no hit, no `query`

    def _file(self, item: dict[str, Any]) -> Photo:
        id = str(int(item["pageid"]))
        photo = Photo(self.name, id, float(item.get("lon", "nan")), float(item.get("lat", "nan")))
        photo.link = f"{self.url.removesuffix('api.php')}index.php?curid={id}"
        if not re.search(r"\.(jpe?g|png|tiff?|webp)$", item["title"], re.IGNORECASE):
            photo.flaw = "files that are not photos"
        return photo

    def _describe(self, photos: list[Photo]) -> None:
        waiting = {photo.id: photo for photo in photos}
        try:
            # A long reply leaves some files for another request.
            while waiting and (details := self._details(list(waiting))):
                for id, info in details.items():
                    _fill(waiting.pop(id), info)
        except BadItem:
            # A file that cannot be rendered fails its whole batch, so it is found by halving.
            rest = list(waiting.values())
            if len(rest) == 1:
                rest[0].flaw = "photos that the service cannot render"
            else:
                self._describe(rest[: len(rest) // 2])
                self._describe(rest[len(rest) // 2 :])

    def _details(self, ids: list[str]) -> dict[str, Any]:
        reply = self._ask(
            pageids="|".join(ids),
            prop="imageinfo",
            iiprop="url|user|extmetadata|commonmetadata",
            iiurlwidth=WIDTH,
            iiextmetadatafilter="Artist|LicenseShortName|DateTimeOriginal",
        )
        pages = reply.get("query", {}).get("pages", [])
        described = {str(page.get("pageid")): page["imageinfo"][0] for page in pages if page.get("imageinfo")}
        return {id: described[id] for id in ids if id in described}

    def _ask(self, **params: Any) -> Any:
        params |= {"action": "query", "format": "json", "formatversion": 2}
        return self.client.ask(self.url, self._parse, params=params)

    def _parse(self, body: bytes) -> Any:
        reply = json.loads(body)
        if "error" in reply:
            code = text(reply["error"]["code"])
            if code.startswith("urlparam"):
                raise BadItem(code)
            if _LASTING_ERRORS.match(code):
                raise ServiceError(f"{self.title} refused a request ({code}).")
            raise Busy(code)
        if not reply.keys() & {"query", "batchcomplete"}:
            raise ValueError("not a reply to a query")
        return reply


def _fill(photo: Photo, info: dict[str, Any]) -> None:
    # PHP sends an empty mapping as a list.
    stated = {key: _plain(entry.get("value")) for key, entry in (info.get("extmetadata") or {}).items()}
    exif = {entry.get("name"): entry.get("value") for entry in info.get("commonmetadata") or []}
    photo.url = str(info.get("thumburl") or "")
    photo.link = str(info.get("descriptionurl") or photo.link)
    photo.owner = stated.get("Artist") or text(info.get("user"))
    photo.licence = stated.get("LicenseShortName", "")
    photo.heading = number(exif.get("GPSImgDirection"))
    photo.accuracy_m = number(exif.get("GPSHPositioningError"))
    # The date is free text, such as "Taken on 5 May 2019"; EXIF's stands in where it is not plain.
    dates = f"{stated.get('DateTimeOriginal')} {exif.get('DateTimeOriginal')}"
    if found := re.search(r"(\d{4})[-:](\d\d)[-:](\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?", dates):
        photo.taken = "-".join(found.groups()[:3]) + (f"T{found[4]}" if found[4] else "")


def _plain(markup: Any) -> str:
    return text(html.unescape(re.sub(r"<[^<>]*>", " ", str(markup or ""))))
