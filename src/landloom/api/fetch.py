"""Fetch what there is about a place, and write the project that maps it."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

from landloom.api.inputs import Device, File, LayerInput, Names
from landloom.api.public import public
from landloom.core.errors import InputError, LandloomError
from landloom.core.legend import Legend, choose_legend, shipped_legends
from landloom.core.options import Run, is_url, relative_path, split_settings
from landloom.core.progress import progress
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.io.output import mark_inputs
from landloom.io.tables import write_table
from landloom.io.vectors import write_vector
from landloom.project.files import is_as_written, write_project
from landloom.services import overture
from landloom.services.area import Area, box_area, file_area
from landloom.services.client import NotCovered, ServiceError, Session
from landloom.services.nominatim import Nominatim
from landloom.services.options import FetchOptions
from landloom.services.photo_tables import Collector
from landloom.services.photos import RESERVED, PhotoService
from landloom.services.registry import FROM_STAC, open_services, service_urls
from landloom.services.service import at_once
from landloom.services.store import FetchStore

PROJECT, AREA, PHOTOS, POOL = "project.toml", "area.gpkg", "photos.csv", "pool.csv"
FILES = {"osm": "osm.osm", **{name: f"{name}.tif" for name in FROM_STAC}}
_LAYER_FILE = re.compile(r"\.(gpkg|shp|geojson|json|kml|fgb|zip|parquet|csv|gdb|gml)$", re.IGNORECASE)


@dataclass(frozen=True)
class Fetched:
    """What a fetch got. Give `project` to `map_land_use`."""

    project: Path
    summary: Summary
    outputs: Sequence[Path]


@public(FetchOptions, Run)
def fetch(
    place: LayerInput | Sequence[float] | shapely.Geometry,
    output: File,
    *,
    sources: Names = ("osm", "commons", "panoramax"),
    service_url: Mapping[str, str] | Names = (),
    list_only: bool = False,
    max_photos: int = 2000,
    open_only: bool = False,
    since: date | str | None = None,
    until: date | str | None = None,
    pool: int = 0,
    legend: str | None = None,
    max_cloud: float = 20,
    match: int = 1,
    contact: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> Fetched:
    """Download photos, OpenStreetMap data and imagery for an area, and write a project that maps it.

    A fetch that was interrupted, or that a service failed, goes on where it stopped when it is run again.
    Here `workers` caps the requests that go to one service at once.

    Parameters
    ----------
    place
        A name; west, south, east and north in degrees; or polygons, as a file or in memory.
    output
        The folder to write in.

    Returns
    -------
    Fetched
        The project file, and a summary of what each service gave.

    Examples
    --------
    >>> fetch("Stanford University", "stanford", contact="you@example.org").project  # doctest: +SKIP
    """
    options, run = split_settings(FetchOptions, locals())
    classes, store, summary = choose_legend(options.legend), FetchStore(Path(output)), Summary()
    with Session(store, options.contact, run.workers) as session:
        work = _Job(open_services(options, session), session, options, summary)
        given = _given_area(place, options, summary)
        key = given.outline.wkb_hex if given else f"{str(place).strip()} {options.match}"
        _keep_own_project(store.folder / PROJECT)
        store.claim(work.names, key, list_only=options.list_only, overwrite=run.overwrite)
        area = given or Nominatim(session, service_urls(options).get("nominatim")).find(
            str(place).strip(), options.match, summary
        )
        summary.figures |= {"place": area.name, "area_km2": area.km2, "bounds": area.outline.bounds}
        work.run(area, classes, run.seed)
    write_vector(area.layer, store.draft(AREA))
    write_project(
        store.draft(PROJECT), work.project(title=None if given else area.name.partition(",")[0][:150])
    )
    _keep_own_project(store.folder / PROJECT)  # it may have been edited during the fetch
    for table in (PHOTOS, POOL):
        if copy := store.keep_earlier(table):
            summary.note(f"{table} has changed. The earlier one, with any edits of yours, is now {copy}.")
    outputs = store.publish(work.names, key, complete=not work.failures, list_only=options.list_only)
    return Fetched(store.folder / PROJECT, summary, outputs)


def _keep_own_project(path: Path) -> None:
    if path.is_file() and not is_as_written(path):
        raise InputError(
            f"{path} was written or edited by hand, so not even --overwrite replaces it. "
            "Rename it, or choose another folder."
        )


def _given_area(place: Any, options: FetchOptions, summary: Summary) -> Area | None:
    """The area of a box or of polygons; None for a name."""
    if isinstance(place, shapely.Geometry):
        place = gpd.GeoSeries([place], crs=options.crs or 4326)
    elif not isinstance(place, str | Path | gpd.GeoSeries | gpd.GeoDataFrame):
        place = ",".join(map(str, place))
    if isinstance(place, str) and not is_url(place):
        if not 0 < len(place.strip().encode()) < 250:
            raise InputError("Give a place's name (under 250 bytes), a box or a polygon file.")
        words = re.split(r"[\s,;]+", place.strip(" ()[]"))
        if len(words) > 1 and all(re.fullmatch(r"[+-]?\d+(\.\d*)?(e-\d+)?", word) for word in words):
            if len(words) != 4:
                raise InputError(f"{place} is not a box. Give four numbers: WEST,SOUTH,EAST,NORTH.")
            return box_area([float(word) for word in words])
        if not (_LAYER_FILE.search(place) or Path(place).is_file()):
            return None
    mark_inputs([place] if isinstance(place, str | Path) else [])
    return file_area(place, options, summary)


@dataclass
class _Job:
    """One fetch. Its parts run side by side, and one that fails costs only its own files."""

    services: dict[str, Any]
    session: Session
    options: FetchOptions
    summary: Summary
    failures: dict[str, str] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    all_open: bool = True

    def __post_init__(self) -> None:
        self.photo_services = [one for one in self.services.values() if isinstance(one, PhotoService)]
        if self.options.pool and all(
            type(one).by_keyword is PhotoService.by_keyword for one in self.photo_services
        ):
            raise InputError(
                "--pool needs a service that searches by keyword. Add --from commons or --from flickr."
            )
        self.files = {name: file for name, file in FILES.items() if name in self.services}
        if self.options.list_only and self.files.keys() & FROM_STAC:
            self.summary.note("--list-only fetches no imagery and no DEM.")
            self.files = {name: file for name, file in self.files.items() if name not in FROM_STAC}
        tables = [PHOTOS] * bool(self.photo_services) + [POOL] * bool(self.options.pool)
        layers = list(overture.FILES.values()) * ("overture" in self.services)
        self.names = [AREA, *self.files.values(), *layers, *tables, PROJECT]

    def run(self, area: Area, legend: Legend, seed: int) -> None:
        parts: list[Callable[[], None]] = [partial(self._file, name, area) for name in self.files]
        if "overture" in self.services:
            parts.append(partial(self._overture, area))
        if self.photo_services:
            parts.append(partial(self._photos, area, legend, seed))
        slow = "commons" in self.services and self.services["commons"].public and not self.session.contact
        with progress(f"Fetching {area.name[:60]}" + " (faster with --contact)" * slow) as advance:
            lock = threading.Lock()

            def on_reply() -> None:
                with lock:
                    advance(1)

            self.session.on_reply = on_reply
            at_once(lambda part: part(), parts, len(parts), self.session)
        faults = " ".join(sorted(set(self.failures.values())))
        if faults and not self.written:
            self.session.store.drop_drafts()
            raise LandloomError(f"Nothing was fetched. {faults}")
        self.summary.method = f"Fetched from {', '.join(self.services)}."
        self.summary.figures |= {"complete": not faults, "failed": dict(sorted(self.failures.items()))}
        self.summary.credits.sort()
        if faults:
            self.summary.note(
                f"The fetch is incomplete. {faults} Run the same command again to get the rest."
            )
        if slow:
            self.summary.note(
                "Commons allows twenty times as many requests with --contact or LANDLOOM_CONTACT."
            )

    def _file(self, name: str, area: Area) -> None:
        service, draft = self.services[name], self.session.store.draft(self.files[name])
        try:
            facts = service.write(area, draft) if name == "osm" else service.write(area, self.options, draft)
        except ServiceError as error:
            if isinstance(error, NotCovered) and len(self.services) > 1:
                self.summary.note(str(error))
            else:
                self.failures[name] = str(error)
            draft.unlink(missing_ok=True)
            return
        credit = facts.pop("credit", osm.CREDIT)
        self.summary.figures[name] = facts
        if draft.exists():
            self.written.add(draft.name)
            self.summary.credit(credit)
        else:
            self.summary.note("OpenStreetMap has nothing in the area.")

    def _overture(self, area: Area) -> None:
        try:
            self.summary.figures["overture"], files = self.services["overture"].write(area)
        except ServiceError as error:
            self.failures["overture"] = str(error)
            return
        self.written |= files
        if files:
            self.summary.credit(overture.CREDIT)
        else:
            self.summary.note("Overture has nothing in the area.")

    def _photos(self, area: Area, legend: Legend, seed: int) -> None:
        collector = Collector(self.photo_services, self.session, self.options, self.summary, self.failures)
        tables = {PHOTOS: collector.area_photos(area, seed)}
        if self.options.pool:
            tables[POOL] = collector.pool(legend)
        for name, table in tables.items():
            write_table(table, self.session.store.draft(name))
            if len(table):
                self.written.add(name)
        self.all_open = not tables[PHOTOS].licence.isin(["", RESERVED]).any()
        if tables[PHOTOS].empty and not self.failures:
            self.summary.note(
                "No photo was found in the area. Flickr or Mapillary may have some: see --from."
            )
        if not self.all_open:
            self.summary.note(
                "Some photos have no open licence, so the project keeps thumbnails out of map.html."
            )

    def project(self, title: str | None) -> dict[str, Any]:
        """The project file's tables, naming only what was got."""
        got, legend = self.written, self.options.legend
        project: dict[str, Any] = {}
        if legend in shipped_legends():
            project["legend"] = legend
        elif legend:
            project["legend"] = relative_path(legend, self.session.store.folder)
        project["regions"] = {"path": FILES["osm"], "clip": AREA} if FILES["osm"] in got else {"path": AREA}
        project = overture.with_overture(project, got)
        if project["regions"] == {"path": AREA}:
            self.summary.note(
                f"With no streets, the project's one region is the area. Name your own regions in {PROJECT}."
            )
        if PHOTOS in got and not self.options.list_only:
            project["photos"] = {"path": PHOTOS} | ({"pool": POOL} if POOL in got else {})
        if scenes := [FILES[name] for name in ("sentinel-2", "landsat") if FILES[name] in got]:
            project["image"] = {"path": scenes[0]} | ({"dem": FILES["dem"]} if FILES["dem"] in got else {})
        if FILES["naip"] in got:
            project["aerial"] = {"path": FILES["naip"]}
        publish = {"title": title, "credit": self.summary.credits, "thumbnails": self.all_open}
        return project | {"publish": {key: value for key, value in publish.items() if value is not None}}
