"""Read a vector layer or an OpenStreetMap extract as shapes that each have one value."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from landloom.core.arrays import Mask
from landloom.core.crs import require_overlap, to_metric
from landloom.core.evidence import Study
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io import osm, overture
from landloom.io.labels import clean_labels
from landloom.io.tables import require_column
from landloom.io.vectors import as_layer, attribute_columns, has_shapes, read_rows, repair_polygons
from landloom.sources.context.columns import class_column, number_columns, usable_columns
from landloom.sources.context.options import ContextOptions
from landloom.sources.context.sea import read_sea
from landloom.sources.context.tables import JoinedTable

POINT_M2 = 400.0  # the ground that a point of interest stands for: a shop and its yard
LOT_FACTOR = 2.0  # a building stands for its lot
LINE_HALF_WIDTH_M = 8.0
# Where a feature has several tags, the first of these is the most telling.
TAG_KEYS = (*osm.USE_TAGS, "aeroway", "military", "landuse", "natural", "waterway", "building")


@dataclass(frozen=True)
class Layer:
    """A layer in the regions' CRS.

    `areas` has polygons and `spots` has points, each with a `value` and its `row` of `numbers`; a spot also
    has the `m2` that it stands for. `column` held the values, and is None for OpenStreetMap tags.
    `wider` has each value's parent, if the layer's classes nest.
    """

    areas: gpd.GeoDataFrame
    spots: gpd.GeoDataFrame
    column: str | None
    numbers: pd.DataFrame
    wider: dict[str, str]


def read_layer(options: ContextOptions, study: Study, name: str, summary: Summary) -> Layer | JoinedTable:
    """Read a layer, and stop if it misses the regions. `name` is the value of a layer that has no other."""
    where, regions = name_of(options.path, f"The layer {name}"), study.regions
    if osm.is_extract(options.path):
        parts = [read(str(options.path)) for read in (osm.read_areas, osm.read_points, osm.read_footprints)]
        rows = pd.concat([*parts, read_sea(str(options.path), regions)], ignore_index=True)
    else:
        option = f"--set context.{name}.layer=NAME"
        rows = read_rows(
            options.path,
            layer=options.layer,
            encoding=options.encoding,
            option=option,
            without=overture.CONTACTS,
        )
        if not rows.empty and (options.id or not has_shapes(rows)):
            return JoinedTable.join(rows, options, study, name, summary)
        rows = as_layer(rows, name_of(options.path, "The table"), options.crs)
    if not rows.empty:
        require_overlap(rows, regions, where)
    rows = rows.reset_index(drop=True)

    keys = [key for key in TAG_KEYS if key in rows]
    built, numbers = np.zeros(len(rows), dtype=bool), pd.DataFrame(index=rows.index)
    wider: dict[str, str] = {}
    if options.column is None and overture.is_overture(rows):
        plain = overture.plain_columns(rows)
        built, numbers = (
            (plain["type"] == "building").to_numpy(),
            plain[["height", "floors"]].dropna(axis=1, how="all"),
        )
        column, values, wider = _overture_values(plain)
        summary.credit(overture.CREDIT)
    elif options.column is None and (len(keys) > 1 or (keys and "osm_id" in rows)):
        column, values = None, _tags(rows, keys)
        built = rows["building"].notna().to_numpy() if "building" in keys else built
        summary.credit(osm.CREDIT)
    else:
        rows = usable_columns(rows, _own_columns(rows, study), options, study, where, summary)
        numbers = number_columns(rows)
        if options.column is None:
            found = class_column(rows, numbers, where, name)
        else:
            found = require_column(rows, options.column, where) if options.column else None
        column = "" if found is None else str(found)
        values = (
            pd.Series(name, index=rows.index, dtype="str") if found is None else clean_labels(rows[found])
        )

    kept = (values.notna() | numbers.notna().any(axis=1)).to_numpy()
    shapes = to_metric(rows.geometry[kept], regions.crs)
    areas, spots = _areas_and_spots(shapes, values[kept].to_numpy(object), built[kept])
    return Layer(areas, spots, column, numbers[kept].reset_index(drop=True), wider)


def _own_columns(rows: Any, study: Study) -> pd.DataFrame:
    """The columns that the regions have too, cell for cell, as they do if this layer is theirs."""
    own = study.rows.reset_index(drop=True)
    return rows[[name for name in attribute_columns(rows) if name in own and rows[name].equals(own[name])]]


def _overture_values(plain: pd.DataFrame) -> tuple[str | None, pd.Series, dict[str, str]]:
    """The column, the values and their parents. Buildings' classes are OpenStreetMap's."""
    prefix = "building=" if (plain["type"] == "building").all() else ""
    # A street's class, such as residential, is not a use of its land.
    values = prefix + plain["class"].mask(plain["type"] == "segment").fillna(plain["subtype"])
    parents = pd.Series((prefix + plain["subtype"]).to_numpy(), index=values).dropna().sort_values()
    return None if prefix else "class", values, parents[~parents.index.duplicated()].to_dict()


def _tags(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    values = pd.Series(None, index=rows.index, dtype="str")
    for key in keys:
        tag = key + "=" + rows[key].astype("str").str.replace(";.*", "", regex=True)
        values = values.fillna(tag.mask(tag.isin([f"{key}=no", f"{key}=", "building=yes"])))
    return values


def _areas_and_spots(
    shapes: gpd.GeoSeries, values: NDArray[np.object_], built: Mask
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """Lines become strips, and buildings become points that stand for their lots."""
    parts, row = shapely.get_parts(shapes.to_numpy(), return_index=True)
    placed = np.isfinite(shapely.bounds(parts)).all(axis=1)
    parts, row = parts[placed], row[placed]
    dimensions = shapely.get_dimensions(parts)
    lines, spots = dimensions == 1, (dimensions == 0) | built[row]
    parts[lines] = shapely.buffer(parts[lines], LINE_HALF_WIDTH_M, quad_segs=2)
    m2 = np.where(dimensions == 2, LOT_FACTOR * shapely.area(parts), POINT_M2)
    polygons = repair_polygons(gpd.GeoSeries(parts[~spots]), Summary())
    areas = gpd.GeoDataFrame({"value": values[row[~spots]], "row": row[~spots]}, geometry=polygons)
    return (
        areas[polygons.notna()].reset_index(drop=True),
        gpd.GeoDataFrame(
            {"value": values[row[spots]], "row": row[spots], "m2": m2[spots]},
            geometry=shapely.centroid(parts[spots]),
        ),
    )
