"""The interface of a photo service, and the record that all of them give."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, NamedTuple

from landloom.services.area import Box
from landloom.services.client import MALFORMED, Client, Session, printable
from landloom.services.pace import Limits
from landloom.services.service import Service

EARLIEST, LATEST = -(2**31), 2**32
RESERVED = "All Rights Reserved"
IMAGE_BYTES = 20 << 20


@dataclass(slots=True)
class Photo:
    """One listed photo.

    Attributes
    ----------
    heading, field_of_view
        In degrees. A field of 360 marks a panorama, whose heading is that of its centre.
    link, url
        Its page, and its small rendition.
    stamp, searched_at
        The Unix time, and the position if it is another, by which the service's search finds it.
    flaw
        Why it cannot be used, if it cannot.
    """

    service: str
    id: str
    lon: float = math.nan
    lat: float = math.nan
    heading: float | None = None
    owner: str = ""
    taken: str = ""
    accuracy_m: float | None = None
    field_of_view: float | None = None
    licence: str = ""
    link: str = ""
    url: str = ""
    stamp: float | None = None
    searched_at: tuple[float, float] | None = None
    flaw: str = ""

    @property
    def file(self) -> str:
        """Where its image goes. A service's own words never choose a path."""
        plain = re.fullmatch(r"[0-9a-z-]{1,40}", self.id)
        stem = self.id if plain else hashlib.sha256(self.id.encode()).hexdigest()[:24]
        suffix = re.search(r"\.(png|webp)($|\?)", self.url.lower())
        return f"{self.service}-{stem}.{suffix[1] if suffix else 'jpg'}"


class Cell(NamedTuple):
    """A box, and the Unix seconds from `start` up to `end`."""

    box: Box
    start: int = EARLIEST
    end: int = LATEST

    @property
    def dates(self) -> tuple[str, str] | None:
        """The two ends in ISO 8601, or None for all time."""
        if (self.start, self.end) == (EARLIEST, LATEST):
            return None
        return f"{iso_time(self.start)}Z", f"{iso_time(self.end)}Z"


@dataclass
class Batch:
    """What one search gave: whether that is all, and how many more there are if the service says."""

    photos: list[Photo] = field(default_factory=list)
    complete: bool = True
    missing: int | None = None


class PhotoService(Service):
    """A service that lists photos by box. A subclass gives `search`, and the rest if it can.

    Attributes
    ----------
    widest_degrees, narrowest_m
        The bounds on a searched box's sides.
    by_date
        Whether `search` heeds a cell's dates.
    downloads
        How many images may be fetched at once.
    """

    widest_degrees: ClassVar[float] = 1
    narrowest_m: ClassVar[float] = 5
    by_date: ClassVar[bool] = True
    downloads: ClassVar[int] = 16

    def __init__(self, session: Session, url: str | None = None) -> None:
        super().__init__(session, url)
        limits = Limits(connections=self.downloads, calls=200, timeout_s=30, max_bytes=IMAGE_BYTES)
        self.images = Client(self.title, self.url, limits, session)

    def search(self, cell: Cell) -> Batch:
        """List a cell's photos, as far as the service's cap allows."""
        raise NotImplementedError

    def describe(self, photos: list[Photo]) -> None:
        """Fill in what a search leaves out."""

    def by_keyword(self, keyword: str) -> Iterator[Photo]:
        """Yield described photos from anywhere, the best matches first."""
        return iter(())

    def each(self, items: Iterable[Any], read: Callable[[Any], Photo]) -> list[Photo]:
        """Read a reply's records, so that one bad record does not cost the others."""
        photos = []
        for item in items:
            try:
                photos.append(read(item))
            except MALFORMED:
                id = text(item.get("id") or item.get("pageid"))
                photos.append(Photo(self.name, id, flaw="photos whose record cannot be read"))
        return photos


def text(value: Any) -> str:
    """A service's value as one short line."""
    return "" if value is None else printable(value)[:300]


def number(value: Any) -> float | None:
    """A finite number, from one such as 2.5, "2.5" or EXIF's "25/10"; else None."""
    above, _, below = str(value).partition("/")
    with suppress(ValueError, ZeroDivisionError):
        result = float(above) / float(below or 1)
        return result if math.isfinite(result) else None
    return None


def iso_time(stamp: float) -> str:
    """A Unix time in ISO 8601, in UTC, to the second."""
    return (datetime(1970, 1, 1) + timedelta(seconds=stamp)).isoformat(timespec="seconds")


def unix_time(iso: str) -> float:
    """The reverse of `iso_time`, for any zone."""
    moment = datetime.fromisoformat(iso)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
