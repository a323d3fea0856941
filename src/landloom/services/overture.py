"""Overture Maps: the area's buildings, places, land use and streets, from the row groups that hold them."""

import io
import json
import re
from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from landloom.io.overture import CREDIT as CREDIT
from landloom.services.area import Area, Box
from landloom.services.pace import Limits
from landloom.services.service import Service, at_once

FILES = {kind: f"overture-{kind}.parquet" for kind in ("building", "place", "land_use", "segment")}
SIDES = ("xmin", "ymin", "xmax", "ymax")
MARGIN_M = 100  # cells along the edge reach this far out of the area
GRID = 100
_GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": []}},
}


class Overture(Service):
    """Its catalogue names the latest release, whose index gives each GeoParquet file's type and extent."""

    name, title = "overture", "Overture"
    home, path = "https://stac.overturemaps.org", "catalog.json"
    limits = Limits(connections=4, timeout_s=60, max_bytes=500 << 20)

    def write(self, area: Area) -> tuple[dict[str, Any], set[str]]:
        """Draft the area's `FILES`, with their columns as published. Give the counts and the names."""
        release = self.client.ask(self.url, _latest)
        index = self.client.ask(f"{self.url.removesuffix(self.path)}{release}/collections.parquet", _index)
        facts: dict[str, Any] = {"release": release}
        tables = {}
        for kind in FILES:
            urls = [url for url, box in index.get(kind, []) if area.meets(box.grown(MARGIN_M))]
            groups = [(url, *group) for url in urls for group in self._row_groups(url, area)]
            parts = at_once(lambda one: self._rows(area, *one), groups, self.limits.connections, self.session)
            facts[f"{kind}s"] = sum(map(len, parts))
            if facts[f"{kind}s"]:
                tables[kind] = pa.concat_tables(parts, promote_options="permissive")
        for kind, table in tables.items():  # all or none, or a project would pass for whole
            table = table.replace_schema_metadata({"geo": json.dumps(_GEO)})
            pq.write_table(table, self.session.store.draft(FILES[kind]), compression="zstd")
        return facts, {FILES[kind] for kind in tables}

    def _part(self, url: str, span: str, parse: Callable[[bytes], Any]) -> Any:
        def checked(body: bytes) -> Any:
            try:
                return parse(body)
            except (OSError, pa.ArrowException) as error:
                raise ValueError("not Parquet") from error

        return self.client.ask(
            url, checked, headers={"Range": f"bytes={span}", "Accept-Encoding": "identity"}
        )

    def _row_groups(self, url: str, area: Area) -> list[tuple[Any, int]]:
        """The file's footer, with the number of each row group whose features' boxes can meet the area."""
        length = self._part(url, "-8", _footer_length)
        footer, boxes = self._part(url, f"-{length + 8}", _footer)
        return [(footer, number) for number, box in boxes.items() if area.meets(box.grown(MARGIN_M))]

    def _rows(self, area: Area, url: str, footer: Any, number: int) -> pa.Table:
        chunks = _chunks(footer.row_group(number))
        starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
        end = max(start + chunk.total_compressed_size for start, chunk in zip(starts, chunks, strict=True))

        def parse(body: bytes) -> pa.Table:
            file = pq.ParquetFile(_Excerpt(body, min(starts)), metadata=footer, pre_buffer=False)
            return file.read_row_group(number, use_threads=False).filter(_near(area))

        return self._part(url, f"{min(starts)}-{end - 1}", parse)


class _Excerpt(io.BytesIO):
    """Some bytes of a file, at the positions that they have in it."""

    def __init__(self, content: bytes, start: int) -> None:
        super().__init__(content)
        self.start = start

    def seek(self, offset: int, whence: int = 0) -> int:
        return super().seek(offset - self.start * (whence == 0), whence) + self.start

    def tell(self) -> int:
        return super().tell() + self.start


def _latest(body: bytes) -> str:
    if not re.fullmatch(r"\d[\w.-]*", release := json.loads(body)["latest"]):
        raise ValueError("not a release")
    return str(release)


def _index(body: bytes) -> dict[str, list[tuple[str, Box]]]:
    """Each type's files, with their extents."""
    files: dict[str, list[tuple[str, Box]]] = {}
    for item in pq.ParquetFile(io.BytesIO(body)).read(["collection", "bbox", "assets"]).to_pylist():
        if item["collection"] in FILES:
            box = Box(*(float(item["bbox"][side]) for side in SIDES))
            files.setdefault(item["collection"], []).append((item["assets"]["aws"]["href"], box))
    if not files:
        raise ValueError("not Overture's index")
    return files


def _footer_length(tail: bytes) -> int:
    if tail[4:] != b"PAR1":
        raise ValueError("not Parquet")
    return int.from_bytes(tail[:4], "little")


def _footer(tail: bytes) -> tuple[Any, dict[int, Box]]:
    footer, boxes = pq.read_metadata(io.BytesIO(b"PAR1" + tail)), {}
    for number in range(footer.num_row_groups):
        if (group := footer.row_group(number)).num_rows:
            ranges = {chunk.path_in_schema: chunk for chunk in _chunks(group)}
            west, south, east, north = (ranges[f"bbox.{side}"].statistics for side in SIDES)
            boxes[number] = Box(float(west.min), float(south.min), float(east.max), float(north.max))
    return footer, boxes


def _chunks(group: Any) -> list[Any]:
    return [group.column(number) for number in range(group.num_columns)]


def _near(area: Area) -> Any:
    west, south, east, north = (pc.field("bbox", side) for side in SIDES)
    near = pc.scalar(False)
    for box in (box.grown(MARGIN_M) for box in area.boxes):
        near |= (west <= box.east) & (east >= box.west) & (south <= box.north) & (north >= box.south)
    return near


def with_overture(project: dict[str, Any], written: Collection[str]) -> dict[str, Any]:
    """A project's tables with the files that were written. Without an extract, its regions are a grid."""
    got = {kind: file for kind, file in FILES.items() if file in written}
    if not got:
        return project
    project = dict(project)
    if "clip" in project["regions"]:  # the extract has the streets and the land use that Overture's come from
        got = {kind: got[kind] for kind in ("building", "place") if kind in got}
    else:
        streets = {"street_lines": got["segment"]} if "segment" in got else {}
        project["regions"] = project["regions"] | {"grid": GRID} | streets
    if "building" in got:
        project["buildings"] = {"path": got["building"]}
    if layers := {name: got[kind] for name, kind in (("places", "place"), ("land_use",) * 2) if kind in got}:
        project["context"] = {name: {"path": file} for name, file in layers.items()}
    return project
