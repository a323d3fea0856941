"""Overpass: streets, footprints, land use and points of interest, as one OpenStreetMap file."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from xml.parsers import expat

from landloom.io.osm import CREDIT, LAND_TAGS, LINE_TAGS, USE_TAGS
from landloom.services.area import Area, Box
from landloom.services.client import Busy, TooMuch
from landloom.services.pace import Limits
from landloom.services.service import Service

TILE_DEGREES = 0.06
SMALLEST_TILE_M = 200
MARGIN_M = 50  # so that the streets along the edge close their blocks
KINDS = (b"node", b"way", b"relation")
_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6" generator="landloom">\n'
_ELEMENT = re.compile(rb"<(node|way|relation)\b[^>]*?\sid=[\"'](-?\d+)[\"'][^>]*?(?:/>|>.*?</\1>)", re.DOTALL)

Element = tuple[int, int, bytes]


class Overpass(Service):
    """OpenStreetMap's query service, asked for one tile at a time."""

    name, title = "osm", "Overpass"
    home, path = "https://overpass-api.de", "api/interpreter"
    # It sends no Retry-After, and blocks a client that comes back within 30 s of a refusal.
    limits = Limits(cool_down_s=31, timeout_s=200, max_bytes=500 << 20)

    def instance_limits(self) -> Limits:
        """The public instance is often overloaded, so it gets longer pauses after any failure."""
        return replace(self.limits, pause_s=1) if self.public else self.limits

    def write(self, area: Area, path: Path) -> dict[str, int]:
        """Write the area's elements, each once and in order, and count them. No element, no file."""
        # A city does not fit in memory; an unnamed database spills to disk.
        with closing(sqlite3.connect("")) as merged:
            merged.execute("CREATE TABLE element (kind, id, xml, PRIMARY KEY (kind, id)) WITHOUT ROWID")
            for tile in area.tiles(TILE_DEGREES):
                merged.executemany("INSERT OR IGNORE INTO element VALUES (?, ?, ?)", self._elements(tile))
            counts = dict(merged.execute("SELECT kind, count(*) FROM element GROUP BY kind"))
            if counts:
                with path.open("wb") as file:
                    file.write(_head(area))
                    file.writelines(
                        row[0] + b"\n" for row in merged.execute("SELECT xml FROM element ORDER BY kind, id")
                    )
                    file.write(b"</osm>\n")
        return {f"{kind.decode()}s": counts.get(number, 0) for number, kind in enumerate(KINDS)}

    def _elements(self, tile: Box) -> Iterator[Element]:
        halves = tile.halves(SMALLEST_TILE_M)
        try:
            yield from self.client.ask(
                self.url, lambda body: _parse(body, bool(halves)), data={"data": _query(tile)}
            )
        except TooMuch:
            for half in halves:
                yield from self._elements(half)


def _query(tile: Box) -> str:
    box = tile.grown(MARGIN_M)
    within = f"({box.south:.7f},{box.west:.7f},{box.north:.7f},{box.east:.7f})"
    areas = ("building", *USE_TAGS, *LAND_TAGS)
    wanted = [
        *(f'node["{key}"]' for key in ("place", *USE_TAGS)),
        *(f'way["{key}"]' for key in dict.fromkeys([*areas, *LINE_TAGS])),
        # Seas and islands are relations too, and would bring their whole coastline.
        *(f'relation["type"="multipolygon"]["{key}"]' for key in areas if key != "place"),
    ]
    return f"[out:xml][timeout:180];({''.join(f'{part}{within};' for part in wanted)});(._;>;);out body;"


def _parse(body: bytes, can_split: bool) -> Iterator[Element]:
    # A query that fails half-way still comes as a success, with a remark at its end.
    if remark := re.search(rb"<remark>\s*(runtime error[^<]*)", body):
        words = remark[1].decode(errors="replace")
        raise (TooMuch if can_split and re.search("Query timed out|out of memory", words) else Busy)(words)
    if b"<osm" not in body[:500] or b"<!DOCTYPE" in body:
        raise ValueError("not OpenStreetMap XML")
    try:
        expat.ParserCreate().Parse(body, True)
    except expat.ExpatError as error:
        raise ValueError("cut short") from error
    return ((KINDS.index(found[1]), int(found[2]), found[0]) for found in _ELEMENT.finditer(body))


def _head(area: Area) -> bytes:
    west, south, east, north = area.outline.bounds
    bounds = f'<bounds minlat="{south}" minlon="{west}" maxlat="{north}" maxlon="{east}"/>\n' * (east <= 180)
    return f"{_OPENING}<note>{CREDIT}</note>\n{bounds}".encode()
