"""What a map shows, worked out once for the sheet, the page and the report."""

from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Array, Bytes, Floats, Indices
from landloom.core.crs import Bounds, to_metric
from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io.vectors import repair_polygons
from landloom.publish import wording
from landloom.publish.outlines import Outlines
from landloom.publish.schemes import SCHEME_TITLES, MapClass, map_classes
from landloom.publish.streets import Streets
from landloom.publish.styled import Caption

NO_CLASS = 255
MAX_FOOTPRINTS = 30_000  # more would be specks on a sheet, and a burden to the page


@dataclass(frozen=True)
class Rows:
    """A layer in metres. `index` is each row's place among the classes, or `NO_CLASS`."""

    shapes: Array
    outlines: Outlines
    points: bool
    index: Bytes
    areas: Floats


@dataclass(frozen=True)
class Content:
    """A map, in an equal-area CRS in metres with north up.

    `picture` is a layer, or an image that fills `bounds` and holds each pixel's place among the
    classes. `counts` and `areas` have an item for each class, and a last one for what has none.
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
    metric = to_metric(table.geometry, crs)
    # A shape whose coordinates are impossible in its CRS comes back as infinities.
    shapes = np.where(np.isfinite(metric.bounds).all(axis=1), metric.to_numpy(), np.array(None))
    outlines = Outlines.of_polygons(shapes)
    points = not len(outlines.rows)
    if points:
        outlines = Outlines.of_points(shapes)
    if not len(outlines.rows):
        raise InputError("There is nothing to draw: every shape is empty.")
    bounds, strays = outlines.frame()

    found = pd.Index(caption.legend.names).get_indexer(table["label"].astype("str"))
    measured = "area_m2" in table and pd.api.types.is_float_dtype(table["area_m2"])
    areas = table["area_m2"].to_numpy(float, na_value=0) if measured else _areas(shapes)
    areas = np.nan_to_num(areas, posinf=0)
    slots = np.where(found < 0, len(classes), found)
    noun = _noun(table, points)
    size = f"{len(table):,} {noun}{'s' * (len(table) != 1)}"
    if not points:
        size += f" covering {wording.area(areas.sum())}"
    return Content(
        caption=caption,
        classes=classes,
        picture=Rows(shapes, outlines, points, np.where(found < 0, NO_CLASS, found).astype(np.uint8), areas),
        crs=metric.crs,
        bounds=bounds,
        counts=np.bincount(slots, minlength=len(classes) + 1),
        areas=np.bincount(slots, areas, len(classes) + 1).astype(np.float64),
        noun=noun,
        subtitle=f"{size}, of which {strays:,} far outside the frame" if strays else size,
    )


def _areas(shapes: Array) -> Floats:
    return np.asarray(repair_polygons(gpd.GeoSeries(shapes), Summary()).area)


def _noun(table: Any, points: bool) -> str:
    """What a row is, told from the columns that each kind of result has."""
    if points:
        return "photo" if "relevance" in table else "point"
    return "building" if "decided_by" in table and "area_m2" not in table else "region"
