"""map.html: one file that works offline, to explore, correct and sample a map."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from numpy.polynomial.polynomial import polyvander2d

from landloom.core.arrays import Array
from landloom.core.crs import Bounds, to_degrees
from landloom.core.errors import InputError
from landloom.core.evidence import Evidence
from landloom.core.options import Run
from landloom.io.labels import as_text
from landloom.publish.content import DOUBTFUL, Content, Rows, class_index, confidence_of, tied_pairs
from landloom.publish.outlines import Outlines
from landloom.publish.page.packing import Pack
from landloom.publish.streets import STYLES
from landloom.publish.templates import data_url, render

if TYPE_CHECKING:
    from landloom.publish.page.backdrop import Backdrop, BackdropView
    from landloom.publish.page.photos import PagePhotos

METRES_PER_UNIT = 0.1
MAX_ROWS = 2_000_000
MAX_VERTICES = 2_000_000  # beyond this, outlines are simplified
MAX_BYTES = 14_000_000  # pictures get what the map leaves of this
TEMPLATE = "publish/page/assets/page.html"


class Page:
    """A page being put together. It holds a map's shapes, and whatever else is added."""

    def __init__(self, content: Content) -> None:
        self.content = content
        self.pack = Pack()
        self.confidence = np.zeros(0)
        self.facts: dict[str, Any] = {
            "noun": content.noun,
            "metresPerUnit": METRES_PER_UNIT,
            "doubtful": 100 * DOUBTFUL,
            "bounds": in_units(content.bounds),
            "projection": _projection(content),
            "classes": [asdict(entry) for entry in content.classes],
        }
        if isinstance(content.picture, Rows):
            self._add_shapes(content.picture)
        if content.streets:
            lines = within_budget(Outlines.of_lines, content.streets.shapes, MAX_VERTICES // 8)
            self.pack.add_outlines("streets", lines, len(content.streets.kinds))
            self.pack.add_bytes("streets.kind", content.streets.kinds)
            self.pack.add_json("streets.name", [str(name or "") for name in content.streets.names])
            self.facts["streetStyles"] = [asdict(style) for style in STYLES]
        if (footprints := content.footprints) is not None:
            rings = within_budget(Outlines.of_polygons, footprints, MAX_VERTICES // 8)
            self.pack.add_outlines("footprints", rings, len(footprints))

    def _add_shapes(self, rows: Rows) -> None:
        if len(rows.shapes) > MAX_ROWS:
            raise InputError(f"A page holds up to {MAX_ROWS:,} rows, not {len(rows.shapes):,}. Draw a part.")
        build = Outlines.of_points if rows.points else Outlines.of_polygons
        outlines = within_budget(build, rows.shapes, MAX_VERTICES, rows.outlines)
        self.pack.add_outlines("shapes", outlines, len(rows.shapes))
        degrees = np.nan_to_num(positions(rows, self.content.crs), posinf=0)
        for name, values in zip(("lon", "lat"), degrees, strict=True):
            self.pack.add_integers(name, np.rint(values * 1e6))
        self.pack.add_integers("area", np.rint(rows.areas).clip(0, 2**31 - 1))
        self.pack.add_bytes("network", rows.networks)
        # A sample that is kept in the browser belongs to these shapes, whatever their labels are.
        self.facts |= {"points": rows.points, "fingerprint": self.pack.digest()}

    def add_labels(self, table: Any = None) -> None:
        """Add the map's classes, and what the map's own columns say of each row."""
        picture = self.content.picture
        if not isinstance(picture, Rows):
            self.pack.add_bytes("pixels", picture)
            self.facts |= {"columns": picture.shape[1], "shares": self.content.shares.tolist()}
            return
        names = self.content.caption.legend.names
        self.confidence = confidence_of(table)
        pack_labels(self.pack, table, names)
        numbers = table.select_dtypes("number")
        if "floor_area_m2" in numbers and _pack_by_class(self.pack, "floorShares", numbers, "share_", names):
            floors = numbers["floor_area_m2"].to_numpy(float, na_value=0)
            self.pack.add_integers("floorArea", np.rint(floors).clip(0, 2**31 - 1))
        self.add_ids(table)

    def add_ids(self, table: Any) -> None:
        """Name the rows by the caption's id column, if there is one."""
        if (name := self.content.caption.id) in table:
            self.facts["idColumn"] = name
            self.pack.add_json("ids", as_text(table[name]).fillna("").tolist())

    def add_evidence(self, evidence: Sequence[Evidence], photos: "PagePhotos") -> None:
        """Add what each source found in each region, and list the photos."""
        from landloom.publish.page.reasons import pack_sources

        self.facts["sources"] = pack_sources(self.pack, evidence, self.content.caption.legend)
        self.pack.add_json("photos", photos.described())

    def add_backdrop(self, backdrop: "Backdrop", details: Sequence["BackdropView"] = ()) -> None:
        """Put an image under the map, with sharper `details` of some parts."""
        pictures = [
            {"image": data_url(picture.jpeg, "jpeg"), "bounds": in_units(picture.bounds)}
            for picture in (backdrop.overview(), *details)
        ]
        self.facts["backdrop"] = {"pictures": pictures, "smooth": not backdrop.is_coarse}

    def add_thumbnails(self, photos: "PagePhotos", run: Run) -> None:
        """Fill what room is left with the photos. Call this last."""
        pictures = self.facts.get("backdrop", {}).get("pictures", [])
        room = MAX_BYTES - len(self.pack.text()) - sum(len(picture["image"]) for picture in pictures)
        images = photos.thumbnails(self.confidence, room, run)
        self.facts["thumbnails"] = {number: data_url(image, "jpeg") for number, image in images.items()}

    def render(self, template: str = TEMPLATE, **values: Any) -> bytes:
        """The page's HTML."""
        index = {"facts": self.facts, "parts": self.pack.parts}
        return render(template, content=self.content, index=index, parts=self.pack.text(), **values)


def pack_labels(pack: Pack, table: Any, names: Sequence[str]) -> None:
    """Pack what changes when a map learns: each row's label, its probabilities, and where it came from."""
    pack.add_bytes("label", class_index(table, names))
    pack.add_integers("pair", tied_pairs(table, names))
    if not np.isnan(confidence := confidence_of(table)).all() or "decided_by" in table:
        # Rounded down, so that the page and the sheet agree on which labels are doubtful.
        pack.add_bytes("confidence", np.floor(np.round(100 * np.nan_to_num(confidence).clip(0, 1), 6)))
    _pack_by_class(pack, "probabilities", table.select_dtypes("number"), "p_", names)
    if "decided_by" in table:
        deciders = table["decided_by"].astype("str")
        pack.add_words("decidedBy", deciders)
        if "origin" in table:
            pack.add_words("origin", table["origin"].astype("str").where(deciders == "known"))


def positions(rows: Rows, crs: Any) -> Array:
    """The longitude and latitude of a point inside each row, shape ``(2, rows)``; 0 where it has no shape."""
    drawn = np.unique(rows.outlines.rows)
    inside = shapely.bounds(shapely.point_on_surface(rows.shapes[drawn]))
    degrees = np.zeros((2, len(rows.shapes)))
    degrees[:, drawn] = to_degrees(crs).transform(inside[:, 0], inside[:, 1])
    return degrees


def in_units(metres: Bounds | Array) -> list[float]:
    """Coordinates in the page's units."""
    return [float(value) / METRES_PER_UNIT for value in metres]


def within_budget(build: Any, shapes: Array, most: int, exact: Outlines | None = None) -> Outlines:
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


def _pack_by_class(pack: Pack, name: str, numbers: pd.DataFrame, prefix: str, names: Sequence[str]) -> bool:
    """Pack the shares in the columns `<prefix><class>`, and say whether there were any."""
    columns = [f"{prefix}{name}" for name in names]
    if found := bool(numbers.columns.isin(columns).any()):
        pack.add_percents(name, numbers.reindex(columns=columns).to_numpy(float, na_value=0).T)
    return found


def _projection(content: Content) -> dict[str, Any] | None:
    """A cubic from degrees to the page's units, fitted around the map, for the page to find positions."""
    west, south, east, north = np.add(content.bounds, [-500, -500, 500, 500])
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(west, east, 9), np.linspace(south, north, 9)))
    lon, lat = to_degrees(content.crs).transform(x, y)
    if not np.isfinite(lon).all():
        return None
    centre = lon[len(lon) // 2], lat[len(lat) // 2]
    offsets = np.array([(lon - centre[0] + 180) % 360 - 180, lat - centre[1]])
    reach = np.abs(offsets).max(axis=1)
    terms = polyvander2d(offsets[0] / reach[0], offsets[1] / reach[1], (3, 3))
    weights = np.linalg.lstsq(terms, np.column_stack([x, y]) / METRES_PER_UNIT)[0]
    return {"centre": centre, "reach": reach.tolist(), "weights": weights.T.tolist()}
