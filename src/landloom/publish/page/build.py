"""map.html: one file that works offline, to explore, correct and sample a map."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Array
from landloom.core.crs import Bounds, require_overlap, to_degrees, to_metric
from landloom.core.errors import InputError
from landloom.core.evidence import Evidence
from landloom.core.options import Run
from landloom.io.labels import SAME_PLACE_M, as_text
from landloom.io.tables import require_column
from landloom.publish import wording
from landloom.publish.content import Content, Rows, rows_content
from landloom.publish.outlines import Outlines
from landloom.publish.page.packing import Pack
from landloom.publish.page.thumbnails import describe_photos, make_thumbnails
from landloom.publish.streets import STYLES
from landloom.publish.templates import data_url, render

METRES_PER_UNIT = 0.1
MAX_ROWS = 2_000_000
MAX_VERTICES = 2_000_000  # beyond this, outlines are simplified
MAX_BYTES = 14_000_000  # thumbnails get what the map leaves of this
SOURCE_CLASSES = 3  # how many of a source's likeliest classes the page shows
SCRIPTS = ("data", "view", "layers", "tables", "details", "explore", "sample", "main")


class Page:
    """A page being put together. It holds a map's shapes, and whatever else is added."""

    def __init__(self, content: Content) -> None:
        self.content = content
        self.pack = Pack()
        self.photos: pd.DataFrame | None = None
        self.confidence = np.zeros(0)
        self.facts: dict[str, Any] = {
            "noun": content.noun,
            "metresPerUnit": METRES_PER_UNIT,
            "bounds": _in_units(content.bounds),
            "classes": [asdict(entry) for entry in content.classes],
        }
        if isinstance(content.picture, Rows):
            self._add_shapes(content.picture)
        if content.streets:
            lines = _within_budget(Outlines.of_lines, content.streets.shapes, MAX_VERTICES // 8)
            self.pack.add_outlines("streets", lines, len(content.streets.kinds))
            self.pack.add_bytes("streets.kind", content.streets.kinds)
            self.facts["streetStyles"] = [asdict(style) for style in STYLES]
        if (footprints := content.footprints) is not None:
            rings = _within_budget(Outlines.of_polygons, footprints, MAX_VERTICES // 8)
            self.pack.add_outlines("footprints", rings, len(footprints))

    def _add_shapes(self, rows: Rows) -> None:
        if len(rows.shapes) > MAX_ROWS:
            raise InputError(f"A page holds up to {MAX_ROWS:,} rows, not {len(rows.shapes):,}. Draw a part.")
        build = Outlines.of_points if rows.points else Outlines.of_polygons
        outlines = _within_budget(build, rows.shapes, MAX_VERTICES, rows.outlines)
        self.pack.add_outlines("shapes", outlines, len(rows.shapes))
        drawn = np.unique(outlines.rows)
        inside = shapely.bounds(shapely.point_on_surface(rows.shapes[drawn]))
        degrees = np.zeros((2, len(rows.shapes)))
        degrees[:, drawn] = to_degrees(self.content.crs).transform(inside[:, 0], inside[:, 1])
        for name, values in zip(("lon", "lat"), np.nan_to_num(degrees, posinf=0), strict=True):
            self.pack.add_integers(name, np.rint(values * 1e6))
        self.pack.add_integers("area", np.rint(rows.areas).clip(0, 2**31 - 1))
        self.facts["points"] = rows.points

    def add_labels(self, table: Any = None) -> None:
        """Add the map's classes, and what the columns of its table say of each row."""
        picture = self.content.picture
        self.facts["shares"] = [wording.percent(share) for share in self.content.shares]
        self.facts["counts"] = self.content.counts.tolist()
        if not isinstance(picture, Rows):
            self.pack.add_bytes("pixels", picture)
            self.facts["columns"] = picture.shape[1]
            return
        self.pack.add_bytes("label", picture.index)
        numbers = table.select_dtypes("number")
        self.confidence = np.full(len(table), np.nan)
        if "confidence" in numbers:
            self.confidence = numbers["confidence"].to_numpy(float, na_value=np.nan)
            self.pack.add_percents("confidence", self.confidence)
        columns = [f"p_{entry.name}" for entry in self.content.classes]
        if numbers.columns.isin(columns).any():
            values = numbers.reindex(columns=columns).to_numpy(float, na_value=0)
            self.pack.add_percents("probabilities", values.T)
        if "decided_by" in table:
            codes, deciders = pd.factorize(table["decided_by"].astype("str"))
            self.pack.add_integers("decidedBy", codes)
            self.pack.add_json("deciders", deciders.tolist())
        self.add_ids(table)

    def add_ids(self, table: Any) -> None:
        """Name the rows by the caption's id column, if there is one."""
        if (name := self.content.caption.id) in table:
            self.facts["idColumn"] = name
            self.pack.add_json("ids", as_text(table[name]).fillna("").tolist())

    def add_evidence(self, evidence: Sequence[Evidence]) -> None:
        """Add how much each source saw of each region, its likeliest classes, and the photos."""
        self.facts["sources"] = []
        photos = []
        for number, source in enumerate(evidence):
            values = np.nan_to_num(source.likelihoods.to_numpy(float)) * (source.coverage > 0)[:, None]
            likeliest = np.argsort(-values, axis=1, kind="stable")[:, :SOURCE_CLASSES]
            # Rounded up, so that a glimpse is not shown as nothing.
            self.pack.add_bytes(f"seen.{number}", np.ceil(np.round(100 * np.nan_to_num(source.coverage), 6)))
            add_codes = self.pack.add_bytes if values.shape[1] <= 256 else self.pack.add_integers
            add_codes(f"likeliest.{number}", likeliest.T)
            self.pack.add_percents(f"likelihood.{number}", np.take_along_axis(values, likeliest, 1).T)
            names = [str(name) for name in source.likelihoods.columns]
            self.facts["sources"].append({"name": source.source, "classes": names})
            if source.details is None or source.details.empty:
                continue
            if "file" in source.details:
                photos.append(source.details)
            elif "value" in source.details:
                self._add_values(number, source.details, len(values))
        if photos:
            described, self.photos = describe_photos(pd.concat(photos, ignore_index=True))
            self.pack.add_json("photos", described)

    def _add_values(self, number: int, details: pd.DataFrame, rows: int) -> None:
        """Add a layer's own words for each region, such as its zone or tags: those that cover most."""
        found = details.groupby(["region", "value"], as_index=False)["share"].sum()
        found = (
            found.sort_values("share", ascending=False, kind="stable").groupby("region").head(SOURCE_CLASSES)
        )
        codes, words = pd.factorize(found["value"].astype("str"))
        table = np.full((SOURCE_CLASSES, rows), -1)
        table[found.groupby("region").cumcount(), found["region"]] = codes
        self.pack.add_integers(f"found.{number}", table)
        self.pack.add_json(f"words.{number}", words.tolist())

    def add_backdrop(self, jpeg: bytes, bounds: Bounds) -> None:
        """Put an image under the map."""
        self.facts["backdrop"] = {"image": data_url(jpeg, "jpeg"), "bounds": _in_units(bounds)}

    def render(self, *, thumbnails: bool = False, run: Run | None = None) -> bytes:
        """The page's HTML."""
        parts = self.pack.text()
        # Work kept in the browser belongs to this map, and must not turn up on another.
        fingerprint = hashlib.sha256(f"{self.facts['classes']}{parts}".encode()).hexdigest()[:20]
        facts = {**self.facts, "fingerprint": fingerprint}
        if thumbnails and self.photos is not None:
            images = make_thumbnails(self.photos, self.confidence, MAX_BYTES - len(parts), run or Run())
            facts["thumbnails"] = {number: data_url(image, "jpeg") for number, image in images.items()}
        index = {"facts": facts, "parts": self.pack.parts}
        return render("page.html", content=self.content, index=index, parts=parts, scripts=SCRIPTS)


def blind_page(content: Content, sample: Any, name: str) -> Page:
    """A page on which to label a sample of a map. It holds the map's outlines, but none of its labels."""
    sample = sample.rename(columns={require_column(sample, "reference", name): "reference"})
    require_overlap(sample, content, name, other="the map")
    caption = content.caption.model_copy(update={"statement": ""})
    if isinstance(rows := content.picture, Rows) and not rows.points and "row" in sample:
        sample = _with_outlines(sample, rows.shapes, content.crs)
    units = rows_content(sample[[sample.geometry.name]].assign(label=None), caption, content.crs)
    subtitle = f"A blind sample of {len(sample):,}"
    page = Page(replace(units, bounds=content.bounds, streets=content.streets, subtitle=subtitle))
    page.add_ids(sample)
    cells = pd.DataFrame(sample.drop(columns=sample.geometry.name)).astype("str").fillna("")
    page.pack.add_json("sample", {"columns": list(map(str, cells)), "cells": cells.to_numpy().tolist()})
    if isinstance(rows, Rows) and not rows.points:
        around = _within_budget(Outlines.of_polygons, rows.shapes, MAX_VERTICES, rows.outlines)
        page.pack.add_outlines("around", around, len(rows.shapes))
    return page


def _with_outlines(sample: Any, shapes: Array, crs: Any) -> Any:
    """A text table has only a point in each region that was drawn, but the whole region is to be labelled."""
    own = pd.Series(shapes).reindex(pd.to_numeric(sample["row"], errors="coerce") - 1)
    own, sample = own.to_numpy(na_value=None), to_metric(sample, crs)
    if not shapely.dwithin(own, sample.geometry.to_numpy(), SAME_PLACE_M).all():
        return sample
    return sample.set_geometry(own, crs=crs)


def _in_units(bounds: Bounds) -> list[float]:
    return [float(value) / METRES_PER_UNIT for value in bounds]


def _within_budget(build: Any, shapes: Array, most: int, exact: Outlines | None = None) -> Outlines:
    """Outlines in the page's units, simplified no more than it takes to have `most` vertices."""
    outlines: Outlines = exact or build(shapes)
    most = max(most, 8 * len(outlines.lengths))
    tolerance = METRES_PER_UNIT
    while len(outlines.xy) > most:
        tolerance *= 3
        simpler = shapely.simplify(shapes, tolerance, preserve_topology=False)
        # A shape smaller than the tolerance would vanish, so it becomes its bounding rectangle.
        lost = shapely.is_empty(simpler)
        simpler[lost] = shapely.oriented_envelope(shapes[lost])
        outlines = build(simpler)
    return outlines.on_grid((0, 0), METRES_PER_UNIT)
