"""What a map shows, worked out once for the sheet, the page and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Array, Bytes, Floats, Indices, Mask
from landloom.core.crs import Bounds, metric_crs, to_metric
from landloom.core.errors import InputError
from landloom.core.evidence import ONE_OF, either
from landloom.core.summary import Summary
from landloom.io.vectors import repair_polygons
from landloom.publish import wording
from landloom.publish.outlines import Outlines
from landloom.publish.schemes import SCHEME_TITLES, MapClass, map_classes
from landloom.publish.streets import Streets
from landloom.publish.styled import Caption
from landloom.regions.outlines import are_networks

NO_CLASS = 255
DOUBTFUL = 0.5  # below this confidence, a label is more likely wrong than right
LEAST_TIE = 0.01  # of the area: a smaller tie is not worth a row of the key
MAX_FOOTPRINTS = 30_000  # more would be specks on a sheet, and a burden to the page


@dataclass(frozen=True)
class Rows:
    """A layer in metres. `index` is each row's place among the classes, or `NO_CLASS`.

    `networks` marks the polygons that are whole networks of streets. They are drawn, but count in no share.
    `pair` is 0 or, for an unlabelled row that is one of two classes, 256 times one's place plus the other's.
    """

    shapes: Array
    outlines: Outlines
    points: bool
    index: Bytes
    areas: Floats
    doubtful: Mask
    networks: Mask
    pair: Indices


@dataclass(frozen=True)
class Content:
    """A map, in an equal-area CRS in metres with north up.

    `picture` is a layer, or an image that fills `bounds` and holds each pixel's place among the
    classes. `counts` and `areas` have an item for each class, and a last one for what has none.
    `ties` has the part of that last area which is one of two classes, by their places.
    """

    caption: Caption
    classes: list[MapClass]
    picture: Rows | Bytes
    crs: Any
    bounds: Bounds
    counts: Indices
    areas: Floats
    noun: str
    subtitle: str
    doubtful_share: float = 0  # measured as `shares` is
    ties: Mapping[tuple[int, int], float] = field(default_factory=dict)
    streets: Streets | None = None
    footprints: Array | None = None

    @property
    def title(self) -> str:
        """The title that was given, else the legend's."""
        return self.caption.title or self.caption.legend.title

    @property
    def key_title(self) -> str:
        """The heading of the key."""
        return SCHEME_TITLES.get(self.caption.scheme or "", self.caption.legend.title)

    @property
    def is_points(self) -> bool:
        """Whether the map is drawn as dots."""
        return isinstance(self.picture, Rows) and self.picture.points

    @property
    def shares(self) -> Floats:
        """Each class's share of the area, or of the count where there is no area."""
        amounts = self.areas if self.areas.any() else self.counts
        return np.asarray(amounts / max(amounts.sum(), 1e-9))

    def with_streets(self, lines: Any) -> "Content":
        """The same map under a street overlay, from a GeoDataFrame in any CRS, or None."""
        if lines is None or lines.empty:
            return self
        streets = Streets.near(lines, self.crs, self.bounds)
        return replace(self, streets=streets if len(streets.kinds) else None)

    def with_footprints(self, buildings: Any) -> "Content":
        """The same map with buildings drawn faintly over it, if they are few enough to show."""
        if buildings is None or buildings.empty:
            return self
        shapes = to_metric(buildings.geometry, self.crs).to_numpy()
        shapes = shapes[shapely.STRtree(shapes).query(shapely.box(*self.bounds))]
        shapes = shapes[shapely.area(shapes) > 0]
        return replace(self, footprints=shapes) if 0 < len(shapes) <= MAX_FOOTPRINTS else self


def rows_content(table: Any, caption: Caption, crs: Any = None) -> Content:
    """The map of a GeoDataFrame whose ``label`` holds names of the caption's legend."""
    classes = map_classes(caption.legend, caption.scheme)
    metric = to_metric(table.geometry, crs or metric_crs(table))
    # A shape whose coordinates are impossible in its CRS comes back as infinities.
    shapes = np.where(np.isfinite(metric.bounds).all(axis=1), metric.to_numpy(), np.array(None))
    outlines = Outlines.of_polygons(shapes)
    points = not len(outlines.rows)
    if points:
        outlines = Outlines.of_points(shapes)
    if not len(outlines.rows):
        raise InputError("There is nothing to draw: every shape is empty.")
    networks = are_networks(shapes)
    networks &= not networks[outlines.rows].all()  # a map of nothing else has to show them
    bounds, strays = outlines.take(np.flatnonzero(~networks[outlines.rows])).frame()

    index = class_index(table, caption.legend.names)
    measured = "area_m2" in table and pd.api.types.is_float_dtype(table["area_m2"])
    areas = table["area_m2"].to_numpy(float, na_value=0) if measured else _repaired(shapes).area.to_numpy()
    areas = np.nan_to_num(areas, posinf=0)
    doubtful = (np.round(confidence_of(table), 8) < DOUBTFUL) & (index != NO_CLASS)
    pair = tied_pairs(table, caption.legend.names)
    pair *= np.bincount(pair, areas)[pair] >= LEAST_TIE * areas[~networks].sum()
    rows, noun = Rows(shapes, outlines, points, index, areas, doubtful, networks, pair), _noun(table, points)
    totals = _totals(rows, np.ones(len(shapes)), len(classes), noun, strays)
    return Content(caption, classes, rows, metric.crs, bounds, noun=noun, **totals)


def crop_rows(content: Content, bounds: Bounds) -> Content:
    """The part of a layer's map within `bounds`. A polygon on the edge counts by its area inside."""
    rows = content.picture
    assert isinstance(rows, Rows)
    box, inside = shapely.box(*bounds), np.zeros(len(rows.shapes))
    if rows.points:
        inside[rows.outlines.rows] = shapely.intersects_xy(box, *rows.outlines.xy.T)
    else:
        inside[shapely.contains(box, rows.shapes)] = 1
        cut = np.flatnonzero(shapely.intersects(box, shapely.envelope(rows.shapes)) & (inside == 0))
        whole = _repaired(rows.shapes[cut])
        inside[cut] = (whole.intersection(box).area / whole.area).fillna(0)
    outlines = rows.outlines.take(np.flatnonzero(inside[rows.outlines.rows]))
    if not len(outlines.rows):
        raise InputError(f"None of the map's {content.noun}s lies within --extent.")
    totals = _totals(rows, inside, len(content.classes), content.noun)
    return replace(content, picture=replace(rows, outlines=outlines), bounds=bounds, **totals)


def _totals(rows: Rows, inside: Floats, classes: int, noun: str, strays: int = 0) -> dict[str, Any]:
    """The fields of `Content` that add up its rows. `inside` is the share of each row that counts."""
    counted, networks = (inside > 0) & ~rows.networks, (inside > 0) & rows.networks
    slots, areas = np.minimum(rows.index, classes)[counted], (rows.areas * inside)[counted]
    subtitle = wording.counted(len(slots), noun)
    if not rows.points:
        subtitle += f" covering {wording.area(areas.sum())}"
    if strays:
        subtitle += f", of which {strays:,} far outside the frame"
    if networks.any():
        subtitle += f", besides {wording.counted(networks.sum(), 'street network')}"
    amounts = areas if areas.any() else np.ones(len(areas))
    tied = pd.Series(areas).groupby(rows.pair[counted]).sum().drop(0, errors="ignore")
    return {
        "ties": {divmod(int(pair), 256): area for pair, area in tied.items() if area},
        "counts": np.bincount(slots, minlength=classes + 1),
        "areas": np.bincount(slots, areas, classes + 1).astype(np.float64),
        "subtitle": subtitle,
        "doubtful_share": float(amounts[rows.doubtful[counted]].sum() / max(amounts.sum(), 1e-9)),
    }


def class_index(table: Any, names: Sequence[str]) -> Bytes:
    """The place of each row's ``label`` among `names`, or `NO_CLASS`."""
    found = pd.Index(names).get_indexer(table["label"].astype("str"))
    return np.where(found < 0, NO_CLASS, found).astype(np.uint8)


def tied_pairs(table: Any, names: Sequence[str]) -> Indices:
    """Each row's `Rows.pair`."""
    if ONE_OF not in table:
        return np.zeros(len(table), np.intp)
    codes = {either(names[a], names[b]): 256 * a + b for a, b in permutations(range(len(names)), 2)}
    pairs = table[ONE_OF].astype("str").map(codes).fillna(0) * (class_index(table, names) == NO_CLASS)
    return np.asarray(pairs, np.intp)


def confidence_of(table: Any) -> Floats:
    """Each row's ``confidence``; NaN if the table has no such numbers."""
    if "confidence" in table and pd.api.types.is_numeric_dtype(table["confidence"]):
        return np.asarray(table["confidence"].to_numpy(float, na_value=np.nan))
    return np.full(len(table), np.nan)


def _repaired(shapes: Array) -> Any:
    return repair_polygons(gpd.GeoSeries(shapes), Summary())


def _noun(table: Any, points: bool) -> str:
    """What a row is, told from the columns that each kind of result has."""
    if points:
        return "photo" if "relevance" in table else "point"
    return "building" if "decided_by" in table and "area_m2" not in table else "region"
