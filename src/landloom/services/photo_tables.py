"""From the photo services to two tables: the area's photos, and the pool found by keyword."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

import pandas as pd

from landloom.core.errors import listed
from landloom.core.legend import Legend
from landloom.core.summary import Summary
from landloom.services.area import Area
from landloom.services.client import ServiceError, Session
from landloom.services.downloads import download, spread
from landloom.services.listing import list_photos
from landloom.services.options import FetchOptions
from landloom.services.photos import RESERVED, Photo, PhotoService
from landloom.services.service import at_once

POSITION = ("lon", "lat", "heading", "owner", "taken", "accuracy_m", "field_of_view")
ORIGIN = ("licence", "link", "service", "id")
# Where each photo's details cost a request, this many times the budget are looked at.
SHORTLIST = 2


@dataclass
class Collector:
    """Gathers photos from several services, noting in `failures` each one that breaks off."""

    services: Sequence[PhotoService]
    session: Session
    options: FetchOptions
    summary: Summary
    failures: dict[str, str]

    def area_photos(self, area: Area, seed: int) -> pd.DataFrame:
        """List the area's photos, and unless only listing, download those chosen within the budget."""
        listings = at_once(
            lambda service: self._list(service, area, seed), self.services, len(self.services), self.session
        )
        self.summary.figures["listed"] = {}
        photos: list[Photo] = []
        for service, (count, gaps, found) in zip(self.services, listings, strict=True):
            self.summary.figures["listed"][service.name] = count
            photos += self._usable(found)
            if gaps:
                self.summary.figures.setdefault("shortfall", {})[service.name] = gaps
                self.summary.note(
                    f"Photos are missing: {service.title} has more at one spot than it will list: "
                    f"{listed(gaps, 3)}."
                )
        if not self.options.list_only:
            if len(photos) > self.options.max_photos:
                self.summary.note(
                    f"Chose {self.options.max_photos:,} of the photos listed. --max-photos sets how many."
                )
            photos = self._download(spread(photos, self.options.max_photos, seed), "photos")
            size = sum((self.session.store.folder / "photos" / photo.file).stat().st_size for photo in photos)
            self.summary.figures |= {"max_photos": self.options.max_photos, "photos_mb": size / 1e6}
        self.summary.figures["photos"] = len(photos)
        used = {photo.service for photo in photos}
        if titles := [service.title for service in self.services if service.name in used]:
            # The map adds the licences and the photographers, from the table.
            self.summary.credit(f"Photos from {listed(titles)}")
        return self._table(photos, "photos", POSITION)

    def pool(self, legend: Legend) -> pd.DataFrame:
        """Fill each class from its keywords and the services in turn, replacing photos that fail."""
        taken: set[tuple[str, str]] = set()
        by_class: dict[str, list[Photo]] = {}
        for name, entry in legend.classes.items():
            searches = [
                self._search(service, word)
                for word in entry.keywords or [name.replace("_", " ")]
                for service in self.services
            ]
            candidates = _in_turn(searches, taken)
            kept = by_class[name] = []
            while batch := list(islice(candidates, self.options.pool - len(kept))):
                usable = self._usable(batch, dated=False)
                kept += usable if self.options.list_only else self._download(usable, "pool")
        counts = self.summary.figures["pool"] = {name: len(photos) for name, photos in by_class.items()}
        if short := [name for name, count in counts.items() if count < self.options.pool]:
            self.summary.note(f"The keywords gave under {self.options.pool:,} photos for {listed(short)}.")
        table = self._table([photo for photos in by_class.values() for photo in photos], "pool", ("owner",))
        table.insert(1, "land_use", list(Counter(counts).elements()))
        return table

    def _list(self, service: PhotoService, area: Area, seed: int) -> tuple[int, list[str], list[Photo]]:
        listing = list_photos(service, area)
        flawed = [photo for photo in listing.photos if photo.flaw]
        photos = [photo for photo in listing.photos if not photo.flaw]
        count, options = len(photos), self.options
        bare = not any(photo.url for photo in photos)
        if bare and not (options.list_only or options.since or options.until):
            photos = spread(photos, SHORTLIST * options.max_photos, seed)
        try:
            service.describe(photos)
        except ServiceError as error:
            listing.failure = str(error)
        if listing.failure:
            self.failures[service.name] = listing.failure
        return count, listing.gaps, [*photos, *flawed]

    def _search(self, service: PhotoService, keyword: str) -> Iterator[Photo]:
        try:
            for photo in service.by_keyword(keyword):
                if f"{service.name} pool" in self.failures:
                    return
                yield photo
        except ServiceError as error:
            self.failures[f"{service.name} pool"] = str(error)

    def _usable(self, photos: list[Photo], *, dated: bool = True) -> list[Photo]:
        """Leave out, and list with the reason, what is flawed or not wanted."""
        since, until = str(self.options.since or "0"), str(self.options.until or "9999")
        dated = dated and bool(self.options.since or self.options.until)
        reasons = defaultdict(list)
        for photo in photos:
            if photo.flaw:
                pass
            elif not photo.url and not (self.options.list_only and photo.link):
                photo.flaw = "photos whose image is not offered"
            elif self.options.open_only and photo.licence in ("", RESERVED):
                photo.flaw = "photos without an open licence"
            elif dated and not since <= photo.taken[:10] <= until:
                photo.flaw = "photos of another date, or of none"
            if photo.flaw:
                reasons[photo.flaw].append(f"{photo.service} {photo.id}")
        for reason, names in reasons.items():
            self.summary.skip(reason, names)
        return [photo for photo in photos if not photo.flaw]

    def _download(self, photos: list[Photo], folder: str) -> list[Photo]:
        def get(service: PhotoService) -> None:
            own = [photo for photo in photos if photo.service == service.name]
            if fault := download(service, own, self.session.store.folder / folder):
                self.failures[f"{service.name} {folder}"] = fault

        at_once(get, self.services, len(self.services), self.session)
        return self._usable(photos, dated=False)

    def _table(self, photos: list[Photo], folder: str, own: Sequence[str]) -> pd.DataFrame:
        columns = [*own, *ORIGIN, *(["url"] if self.options.list_only else [])]
        table = pd.DataFrame(map(attrgetter(*columns), photos), columns=columns)
        table.insert(0, "file", [f"{folder}/{photo.file}" for photo in photos])
        for name in {"link", "url"} & set(columns):
            table[name] = table[name].where(table[name].astype("str").str.match("https?://"))
        return table


def _in_turn(searches: Iterable[Iterator[Photo]], taken: set[tuple[str, str]]) -> Iterator[Photo]:
    """Yield a photo from each search in turn, but none twice. A search starts only when its turn comes."""
    waiting = deque(searches)
    while waiting:
        search = waiting.popleft()
        if photo := next(search, None):
            waiting.append(search)
            if (photo.service, photo.id) not in taken:
                taken.add((photo.service, photo.id))
                yield photo
