"""Districts, such as wards, and how a map's regions are shared among them."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.crs import metric_crs, require_overlap, to_metric
from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.labels import as_text
from landloom.io.tables import find_column, require_column
from landloom.io.vectors import attribute_columns, read_vector, repair_polygons
from landloom.regions.options import DistrictOptions
from landloom.regions.outlines import are_networks

MAX_DISTRICTS = 100_000
M2_PER_HA = 10_000
NO_LABEL = "(no label)"
GRAZE = 1e-6  # of a region's area: a smaller part is a shared boundary, moved by reprojection


def read_districts(options: DistrictOptions, map: Any, summary: Summary) -> gpd.GeoSeries | None:
    """The districts of `--by` that meet a map, by name and in metres. `map` is shapes in metres, or a grid.

    Rows that have one name are one district.
    """
    if options.by is None:
        return None
    name = name_of(options.by, "The layer of districts")
    how = {key: getattr(options, key) for key in ("crs", "encoding")}
    rows = read_vector(options.by, layer=options.by_layer, option="--by-layer", most=MAX_DISTRICTS, **how)
    if not (shapely.get_dimensions(rows.geometry.to_numpy()) == 2).any():
        raise InputError(f"{name} has no polygons. Give --by the outlines of districts.")
    require_overlap(rows, map, name, other="the map")
    of_regions = isinstance(map, gpd.GeoSeries)
    shapes = to_metric(rows.geometry, map.crs if of_regions else metric_crs(rows))
    shapes = repair_polygons(shapes, summary, "districts").set_axis(_names(rows, options, name)).dropna()
    districts = gpd.GeoDataFrame(geometry=shapes).dissolve(level=0, sort=False).geometry
    if of_regions:
        require_shared_ground(
            shapely.STRtree(map.to_numpy()).query(districts.buffer(-0.01), "intersects"), options
        )
    return districts


def require_shared_ground(meetings: Any, options: DistrictOptions) -> None:
    """Stop if the districts and the map meet nowhere, though their extents do."""
    if not meetings.size:
        raise InputError(
            f"No district of {name_of(options.by, 'those given')} overlaps the map. Check --by and its CRS."
        )


def _names(rows: Any, options: DistrictOptions, where: str) -> pd.Index:
    if options.by_column:
        column = require_column(rows, options.by_column, where)
    elif (column := find_column(rows, "name", "district", "ward")) is None:
        columns = sorted(attribute_columns(rows), key=lambda one: rows[one].dtype != "str")
        column = next((one for one in columns if rows[one].dtype.kind != "f" and rows[one].is_unique), None)
    numbers = pd.Series([f"row {number + 1}" for number in range(len(rows))], dtype="str")
    return pd.Index(
        numbers if column is None else as_text(rows[column]).reset_index(drop=True).fillna(numbers)
    )


def split_regions(regions: gpd.GeoSeries, districts: gpd.GeoSeries, summary: Summary) -> pd.DataFrame:
    """Each `row` of the regions and `district` that overlap, with the area in `ha` and as a `part`."""
    shapes, outlines = regions.to_numpy(), districts.to_numpy()
    district, row = shapely.STRtree(shapes).query(outlines, "intersects")
    whole = shapely.area(shapes[row])
    shapely.prepare(outlines)
    area, cut = whole.copy(), ~shapely.contains_properly(outlines[district], shapes[row])
    area[cut] = shapely.area(shapely.intersection(outlines[district[cut]], shapes[row[cut]]))
    pieces = pd.DataFrame(
        {"row": row, "district": districts.index[district], "ha": area / M2_PER_HA, "part": area / whole}
    )[area > GRAZE * whole]
    beyond = regions.area.fillna(0) / M2_PER_HA * (1 - np.bincount(row, area / whole, len(shapes)))
    if (outside := beyond.clip(lower=0).sum()) >= 0.05:
        summary.note(f"{outside:,.1f} ha of the map lie in no district.")
    if (twice := -beyond.clip(upper=0).sum()) >= 0.05:
        summary.note(f"The districts overlap, so {twice:,.1f} ha of the map count more than once.")
    return pieces


def hectares_by_class(
    pieces: pd.DataFrame, classes: list[str], districts: gpd.GeoSeries, summary: Summary
) -> pd.DataFrame:
    """Sum pieces' `ha` by `label`: a row for each district that has any, and a column for each class."""
    sums = pieces.groupby(["district", pieces.label.fillna(NO_LABEL)]).ha.sum().unstack(fill_value=0.0)
    summary.skip("districts that miss the map", districts.index.difference(sums.index, sort=False))
    columns = pd.Index([*classes, *sums.columns], name="class").unique()
    names = districts.index[districts.index.isin(sums.index)].rename("district")
    return sums.reindex(index=names, columns=columns, fill_value=0.0)


def class_areas_by_district(
    regions: gpd.GeoSeries, labels: pd.Series, classes: list[str], districts: gpd.GeoSeries, summary: Summary
) -> pd.DataFrame:
    """A row for each `district` and `class`, with its `area_ha` and its `share` of the district's regions.

    Street networks are left out, as they are from the shares of the sheet and the report.
    """
    pieces = split_regions(regions.mask(are_networks(regions.to_numpy())), districts, summary)
    pieces["label"] = labels.to_numpy(object)[pieces.row]
    areas = hectares_by_class(pieces, classes, districts, summary)
    shares = areas.div(areas.sum(axis=1), axis=0)
    return pd.DataFrame({"area_ha": areas.stack(), "share": shares.stack()}).reset_index()
