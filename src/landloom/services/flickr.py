"""Flickr, through `flickr.photos.search`."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from landloom.services.client import Busy, ServiceError
from landloom.services.pace import Limits
from landloom.services.photos import LATEST, RESERVED, Batch, Cell, Photo, PhotoService, number, text

CAP = 4000  # later pages repeat earlier ones
PAGE = 250
STREET_LEVEL, STREET_LEVEL_M = 16, 20  # each level below it is a map zoom, so twice as coarse
BAD_KEY = ("98", "100")
PASSING = ("0", "10", "105", "106", "201")
_CC = {
    "BY": (4, 11),
    "BY-SA": (5, 12),
    "BY-ND": (6, 13),
    "BY-NC": (2, 14),
    "BY-NC-SA": (1, 15),
    "BY-NC-ND": (3, 16),
}
LICENCES = {
    "0": RESERVED,
    "7": "No known copyright restrictions",
    "8": "United States Government Work",
    "9": "Public Domain Dedication (CC0)",
    "10": "Public Domain Mark",
    **{
        str(id): f"CC {terms} {edition}"
        for terms, ids in _CC.items()
        for id, edition in zip(ids, ("2.0", "4.0"), strict=True)
    },
}


class Flickr(PhotoService):
    """Needs a key. A search says how many photos match, and pages through the first 4,000."""

    name, title = "flickr", "Flickr"
    home, path = "https://api.flickr.com", "services/rest/"
    limits = Limits(connections=2, calls=3600, seconds=3600)
    key_variables = ("FLICKR_API_KEY",)
    narrowest_m = 50

    def search(self, cell: Cell) -> Batch:
        """List a cell by upload date, which unlike the date taken is never missing or absurd."""
        # Without a date, a search by box gives only the last twelve hours.
        query = {
            "bbox": str(cell.box),
            "accuracy": 1,
            "sort": "date-posted-asc",
            "min_upload_date": max(cell.start, 1),
        }
        if cell.end < LATEST:
            query["max_upload_date"] = cell.end - 1
        photos, total, pages = self._page(query, 1)
        if total > CAP and (cell.box.halves(self.narrowest_m) or cell.end - cell.start > 1):
            return Batch(photos, complete=False)
        for page in range(2, min(pages, CAP // PAGE) + 1):
            photos += self._page(query, page)[0]
        # The total counts photos that are never shown. Only pages that overlap can have left gaps.
        missing = len(photos) - len({photo.id for photo in photos}) + max(total - CAP, 0)
        return Batch(photos, missing == 0, missing)

    def by_keyword(self, keyword: str) -> Iterator[Photo]:
        """Search titles, descriptions and tags."""
        for page in range(1, CAP // PAGE + 1):
            photos, _, pages = self._page({"text": keyword, "sort": "relevance", "content_type": 1}, page)
            yield from photos
            if page >= pages:
                return

    def _page(self, query: dict[str, Any], page: int) -> tuple[list[Photo], int, int]:
        extras = "geo,date_taken,date_upload,owner_name,license,url_m,url_n,url_s"
        params = {"method": "flickr.photos.search", "media": "photos", "extras": extras, "per_page": PAGE}
        return self.client.ask(
            self.url, self.parse, params={**params, **query, "page": page, "api_key": self.key}
        )

    def parse(self, body: bytes) -> tuple[list[Photo], int, int]:
        """Read a page's photos, and the numbers of matches and of pages."""
        reply = ElementTree.fromstring(body)
        if (error := reply.find("err")) is not None:
            words = f"error {text(error.get('code'))}: {text(error.get('msg'))}"
            if error.get("code") in BAD_KEY:
                raise self.client.refusal()
            raise Busy(words) if error.get("code") in PASSING else ServiceError(f"Flickr answered {words}")
        (page,) = reply.findall("photos")
        return (
            self.each((item.attrib for item in page), self._photo),
            int(page.attrib["total"] or 0),
            int(page.attrib["pages"]),
        )

    def _photo(self, item: dict[str, str]) -> Photo:
        level = int(item.get("accuracy") or 0)
        taken = "" if item.get("datetakenunknown") == "1" else text(item.get("datetaken")).replace(" ", "T")
        return Photo(
            self.name,
            text(item["id"]),
            float(item.get("longitude") or "nan"),
            float(item.get("latitude") or "nan"),
            owner=text(item.get("ownername") or item["owner"]),
            taken=taken,
            accuracy_m=STREET_LEVEL_M * 2.0 ** (STREET_LEVEL - level) if level else None,
            licence=LICENCES.get(item.get("license", ""), ""),
            link=text(f"https://www.flickr.com/photos/{item['owner']}/{item['id']}"),
            url=item.get("url_m") or item.get("url_n") or item.get("url_s") or "",
            stamp=number(item.get("dateupload")),
        )
