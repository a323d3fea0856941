"""List every photo of an area from a service that cuts its answers short."""

from dataclasses import dataclass, field
from functools import partial
from statistics import median_low

from landloom.services.area import Area
from landloom.services.client import ServiceError, TooMuch
from landloom.services.photos import Batch, Cell, Photo, PhotoService
from landloom.services.service import at_once

MAX_PHOTOS = 2_000_000
MAX_REFUSALS = 300  # in a row; a service that refuses every size of box is not going to answer


@dataclass
class Listing:
    """A service's photos in an area, each once and in order.

    Attributes
    ----------
    gaps
        The places where some are missing, in words.
    failure
        Why the listing ended early, if it did.
    """

    photos: list[Photo] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    failure: str = ""


def list_photos(service: PhotoService, area: Area) -> Listing:
    """Split full boxes, and then their dates, until each answer is whole."""
    listing, refusals = Listing(), 0
    found: dict[str, Photo] = {}
    waiting = [Cell(box) for box in area.tiles(service.widest_degrees)]
    width = service.client.limits.connections
    while waiting and not listing.failure:
        cells, waiting = waiting[-width:], waiting[:-width]
        for cell, batch in zip(
            cells, at_once(partial(_search, service), cells, width, service.session), strict=True
        ):
            if isinstance(batch, ServiceError):
                listing.failure = str(batch)
                continue
            found |= {photo.id: photo for photo in batch.photos}
            refusals = 0 if batch.photos or batch.complete else refusals + 1
            if batch.complete:
                continue
            if parts := _split(service, cell, batch.photos):
                waiting += [part for part in parts if area.meets(part.box)]
            else:
                listing.gaps.append(_gap(cell, batch))
        if refusals > MAX_REFUSALS:
            listing.failure = f"{service.title} refuses boxes of every size."
        if len(found) > MAX_PHOTOS:
            listing.failure = (
                f"{service.title} has over the limit of {MAX_PHOTOS:,} photos here. Take a smaller area."
            )
    photos = [found[id] for id in sorted(found)]
    spots = [photo.searched_at or (photo.lon, photo.lat) for photo in photos]
    inside = area.holds([spot[0] for spot in spots], [spot[1] for spot in spots])
    for photo, (lon, lat), keep in zip(photos, spots, inside, strict=True):
        if not (abs(lon) <= 180 and abs(lat) <= 90) or lon == lat == 0:
            photo.flaw, keep = photo.flaw or "photos with no position", True
        if keep:
            listing.photos.append(photo)
    listing.gaps = sorted(set(listing.gaps))
    return listing


def _search(service: PhotoService, cell: Cell) -> Batch | ServiceError:
    try:
        return service.search(cell)
    except TooMuch:
        return Batch(complete=False)
    except ServiceError as error:
        return error


def _split(service: PhotoService, cell: Cell, seen: list[Photo]) -> list[Cell]:
    """Smaller cells, or none where splitting cannot help: at the floor, or if the service ignores it."""
    west, south, east, north = cell.box.grown(100)
    strays = sum(
        p.lon < west or p.lon > east or p.lat < south or p.lat > north for p in seen if p.lon or p.lat
    )
    if 2 * strays > len(seen):
        return []
    if halves := cell.box.halves(service.narrowest_m):
        return [cell._replace(box=half) for half in halves]
    stamps = [photo.stamp for photo in seen if photo.stamp is not None]
    middle = int(median_low(stamps)) if stamps else (cell.start + cell.end) // 2
    if (
        not service.by_date
        or cell.end - cell.start <= 1
        or not cell.start <= middle <= cell.end
        or (seen and not stamps)
    ):
        return []
    # The middle second stands alone, since a batch upload may put hundreds in it.
    middle = min(middle, cell.end - 1)
    spans = [(cell.start, middle), (middle, middle + 1), (middle + 1, cell.end)]
    return [Cell(cell.box, start, end) for start, end in spans if start < end]


def _gap(cell: Cell, batch: Batch) -> str:
    lon, lat = cell.box.centre
    return f"{batch.missing or 'some'} near lon {lon:.4f}, lat {lat:.4f}"
