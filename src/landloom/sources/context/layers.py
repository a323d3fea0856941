"""Read a vector layer or an OpenStreetMap extract as shapes that each have one value."""

import re
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from landloom.core.arrays import Mask
from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError, listed
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.io.labels import clean_labels
from landloom.io.tables import LATITUDE, LONGITUDE, require_column
from landloom.io.vectors import read_vector, repair_polygons
from landloom.sources.context.options import ContextOptions
from landloom.sources.context.sea import read_sea

POINT_M2 = 400.0  # the ground that a point of interest speaks for: a shop and its yard
LOT_FACTOR = 2.0  # a building speaks for its lot
LINE_HALF_WIDTH_M = 8.0
# Where a feature has several tags, the first of these is the most telling.
TAG_KEYS = (*osm.USE_TAGS, "aeroway", "military", "landuse", "natural", "waterway", "building")
_NOT_A_CLASS = re.compile(
    "|".join([r"(.*[_ ])?(id|fid|gid|uid|uuid|objectid|globalid|name|address|url|date)", "wkt", "shape_.*"])
    + "|"
    + "|".join([*LONGITUDE, *LATITUDE]),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layer:
    """A layer in the regions' CRS.

    `areas` has polygons and `spots` has points, each with a `value`; a spot also has the `m2` that it
    speaks for. `column` held the values, and is None for OpenStreetMap tags such as `shop=bakery`.
    """

    areas: gpd.GeoDataFrame
    spots: gpd.GeoDataFrame
    column: str | None


def read_layer(options: ContextOptions, regions: Any, name: str, summary: Summary) -> Layer:
    """Read a layer, and stop if it misses the regions. `name` is the value of a layer that has no other."""
    where = name_of(options.path, f"The layer {name}")
    if osm.is_extract(options.path):
        parts = [read(str(options.path)) for read in (osm.read_areas, osm.read_points, osm.read_footprints)]
        rows = pd.concat([*parts, read_sea(str(options.path), regions)], ignore_index=True)
    else:
        rows = read_vector(
            options.path,
            layer=options.layer,
            crs=options.crs,
            encoding=options.encoding,
            option=f"--set context.{name}.layer=NAME",
        )
    if not rows.empty:
        require_overlap(rows, regions, where)
    rows = rows.reset_index(drop=True)

    keys = [key for key in TAG_KEYS if key in rows]
    built = np.zeros(len(rows), dtype=bool)
    if options.column is None and (len(keys) > 1 or (keys and "osm_id" in rows)):
        column, values = None, _tags(rows, keys)
        built = rows["building"].notna().to_numpy() if "building" in keys else built
        summary.credit(osm.CREDIT)
    elif (
        found := require_column(rows, options.column, where)
        if options.column
        else class_column(rows, where, name)
    ):
        column, values = str(found), clean_labels(rows[found])
    else:
        column, values = "", pd.Series(name, index=rows.index, dtype="str")

    valued = values.notna().to_numpy()
    shapes = to_metric(rows.geometry[valued], regions.crs)
    return Layer(*_areas_and_spots(shapes, values[valued].to_numpy(object), built[valued]), column)


def _tags(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    values = pd.Series(None, index=rows.index, dtype="str")
    for key in keys:
        tag = key + "=" + rows[key].astype("str").str.replace(";.*", "", regex=True)
        values = values.fillna(tag.mask(tag.isin([f"{key}=no", f"{key}=", "building=yes"])))
    return values


def class_column(rows: Any, where: str, name: str) -> Any:
    """The one column that looks like classes, or None. Text is preferred to codes."""
    texts, codes = [], []
    for column, values in rows.select_dtypes(["str", "object", "category", "number"]).items():
        if column == rows.geometry.name or _NOT_A_CLASS.fullmatch(str(column)):
            continue
        if values.dtype == "str" and values.dropna().str.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?").all():
            values = values.astype(float)  # in a text table, numbers are text too
        numeric = pd.api.types.is_numeric_dtype(values)
        present = values.dropna() if numeric else values.dropna().astype("str")
        distinct = present.nunique()
        if distinct == 0 or distinct > max(30, 0.8 * len(present)):
            continue
        if not numeric:
            texts.append((column, distinct))
        elif (present % 1 == 0).all():
            codes.append((column, distinct))
    varied = [[column for column, distinct in kind if distinct > 1] for kind in (texts, codes)]
    candidates = varied[0] or varied[1] or [column for column, _ in texts]
    if len(candidates) > 1:
        raise InputError(
            f"{where} has several columns that could be its classes: {listed(candidates, 30)}. "
            f"Choose one with --set context.{name}.column={candidates[0]}, or in the project file."
        )
    return next(iter(candidates), None)


def _areas_and_spots(
    shapes: gpd.GeoSeries, values: NDArray[np.object_], built: Mask
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """Lines become strips, and buildings become points that speak for their lots."""
    parts, row = shapely.get_parts(shapes.to_numpy(), return_index=True)
    placed = np.isfinite(shapely.bounds(parts)).all(axis=1)
    parts, row = parts[placed], row[placed]
    dimensions = shapely.get_dimensions(parts)
    lines, spots = dimensions == 1, (dimensions == 0) | built[row]
    parts[lines] = shapely.buffer(parts[lines], LINE_HALF_WIDTH_M, quad_segs=2)
    m2 = np.where(dimensions == 2, LOT_FACTOR * shapely.area(parts), POINT_M2)
    polygons = repair_polygons(gpd.GeoSeries(parts[~spots]), Summary())
    areas = gpd.GeoDataFrame({"value": values[row[~spots]]}, geometry=polygons)
    return (
        areas[polygons.notna()].reset_index(drop=True),
        gpd.GeoDataFrame(
            {"value": values[row[spots]], "m2": m2[spots]}, geometry=shapely.centroid(parts[spots])
        ),
    )
