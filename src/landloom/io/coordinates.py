"""The shapes in a plain table: columns of coordinates, or of WKT, WKB or GeoJSON."""

import re
from itertools import product
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.crs import require_crs, require_not_swapped
from landloom.core.errors import InputError, listed
from landloom.io.headings import bare_key
from landloom.io.tables import find_column, to_numbers

SHAPE_COLUMNS = (
    *("wkt", "geometry", "geom", "the_geom", "shape", ".geo", "geojson", "wkb"),
    *("wkt_geom", "wkb_geometry", "geo_shape"),
)
MAX_NESTING = 100  # GEOS reads collections by recursion, and crashes on very deep ones
_LONGITUDE, _LATITUDE = ("lon", "longitude", "lng", "long", "longitud"), ("lat", "latitude", "latitud")
# As QGIS, ArcGIS and Collect Earth head them. Not any pair that ends in x and y, which may be sizes.
_BEFORE = ("", "point", "location", "center", "centre", "centroid", "coord", "plot", "utm")
_AFTER = ("", "coord", "coordinate", "utm")
_PLANE = (("x", "y"), ("easting", "northing"), ("east", "north"), ("rechtswert", "hochwert"))
_AS_TEXT = r'(?i)(SRID=\d+;)?\s*(MULTI)?(POINT|LINESTRING|POLYGON)[ZM ]*\(|\{.*"coordinates"'
_SEXAGESIMAL = (
    r"(?i)^(?P<before>[NSEW-])?\s*(?P<degrees>\d{1,3}(?:[.,]\d+)?)\s*(?:°|º|deg)?\s*"
    r"(?:(?P<minutes>\d\d?(?:[.,]\d+)?)\s*['\u2032\u2019]\s*)?"
    r"(?:(?P<seconds>\d\d?(?:[.,]\d+)?)\s*(?:[\"\u2033\u201d]|'')\s*)?(?P<after>[NSEW])?$"
)


def table_shapes(table: pd.DataFrame, name: str, crs: str | None) -> gpd.GeoSeries | None:
    """The shapes that a plain table's columns hold; None if it has no such columns.

    Their CRS is that which the table states or implies. Points otherwise get `crs`, and other shapes none.
    """
    column, pair = shape_column(table), coordinate_columns(table)
    if column is None:
        return None if pair is None else _points(table, *pair, name=name, crs=crs)
    shapes = _parsed(table[column], name)
    if shapes.crs is None and pair and pair[2]:
        # Longitudes and latitudes that lie on the shapes show that those are in degrees too.
        lon, lat = (_angles(table, one, name) for one in pair[:2])
        if (shapely.distance(shapes.to_numpy(), shapely.points(lon, lat)) < 0.01).mean() > 0.5:
            return shapes.set_crs(4326)
    return shapes


def shape_column(table: pd.DataFrame) -> Any:
    """The column of WKT, WKB or GeoJSON, or None. One with an unusual name yields to coordinates."""

    def holds(column: Any, pattern: str) -> bool:
        first = table[column].dropna()[:20].tolist()
        texts = (value[:9].hex() if isinstance(value, bytes) else str(value) for value in first)
        return any(re.match(pattern, text) for text in texts)

    named = (column for one in SHAPE_COLUMNS if (column := find_column(table, one)) is not None)
    any_form = _AS_TEXT + r"|(SRID=\d+;)?GEOMETRYCOLLECTION|(\\x)?0[01][0-9a-f]{16}"
    found = next((column for column in named if holds(column, any_form)), None)
    if found is None and coordinate_columns(table) is None:
        return next((column for column in table.columns if holds(column, _AS_TEXT)), None)
    return found


def coordinate_columns(table: pd.DataFrame) -> tuple[Any, Any, bool] | None:
    """The columns of x and y, and whether they are named as longitude and latitude."""
    keys = {bare_key(column): column for column in reversed(table.columns)}
    x, y = find_column(table, *_LONGITUDE), find_column(table, *_LATITUDE)
    if x is not None and y is not None:
        return x, y, True
    # With one prefix or suffix on both, such as GPSLongitude and GPSLatitude.
    pairs = {
        (keys[key], keys[partner])
        for key, east, north in product(keys, _LONGITUDE, _LATITUDE)
        for partner in (re.sub(f"^{east}", north, key), re.sub(f"{east}$", north, key))
        if partner != key and partner in keys
    }
    plainest = [pair for pair in pairs if bare_key(pair[0]) == "gpslongitude"] or list(pairs)
    if len(plainest) == 1:
        return *plainest[0], True
    for (east, north), before, after in product(_PLANE, _BEFORE, _AFTER):
        if before + east + after in keys and before + north + after in keys:
            x, y = (find_column(table, before + word + after) for word in (east, north))
            return None if x is None or y is None else (x, y, False)
    return None


def _points(table: pd.DataFrame, x: Any, y: Any, named: bool, *, name: str, crs: str | None) -> gpd.GeoSeries:
    east, north = _angles(table, x, name), _angles(table, y, name)
    placed = np.isfinite(east + north)
    small = not max(east.abs().median(), north.abs().median()) > 360
    in_metres = re.search("east|north|wert|utm", bare_key(x))
    own = None if named else _stated_crs(table)
    if own is None and small and (named or not (crs or in_metres)):
        own = "EPSG:4326"
    found = require_crs(own, crs, name)
    if found.is_geographic and small:
        require_not_swapped(east, north, f"{name} ({x}, {y})")
        placed &= (east.abs() <= 360) & (north.abs() <= 90)  # a row of totals, or 999 for "no fix"
    points = np.where(placed, shapely.points(east, north), np.array(None))
    return gpd.GeoSeries(points, index=table.index, crs=found)


def _stated_crs(table: pd.DataFrame) -> str | None:
    column = find_column(table, "location_srs", "srs", "crs", "epsg")
    stated = [] if column is None else table[column].dropna().astype("str").unique()
    code = re.fullmatch(r"(?i)(?:EPSG:)?(\d{4,5})", stated[0]) if len(stated) == 1 else None
    return f"EPSG:{code[1]}" if code else None


def _angles(table: pd.DataFrame, column: Any, name: str) -> pd.Series:
    """A column of coordinates, which may be in degrees, minutes and seconds, with a hemisphere."""
    values = table[column]
    if not pd.api.types.is_numeric_dtype(values):
        values = values.astype("str").copy()
        marked = values.str.contains("(?i)^[NSEW]|[NSEW'\"\u2032\u2033]$")
        values[marked] = [_in_decimals(text) for text in values[marked]]
    numbers = to_numbers(values, name)
    if (side := find_column(table, f"{column}Ref")) is not None:  # ExifTool
        numbers = numbers.mask(table[side].astype("str").str.match("(?i)[SW]"), -numbers.abs())
    return numbers


def _in_decimals(text: str) -> str:
    if not (parts := re.match(_SEXAGESIMAL, text)):
        return text
    units = {"degrees": 1, "minutes": 60, "seconds": 3600}
    size = sum(float((parts[unit] or "0").replace(",", ".")) / per for unit, per in units.items())
    negative = any((parts[side] or "N").upper() in "SW-" for side in ("before", "after"))
    return f"{-size if negative else size:.10f}"


def _parsed(column: pd.Series, name: str) -> gpd.GeoSeries:
    """Read each cell in its own form. One that is no shape becomes None."""
    cells = column.map(lambda cell: cell.hex() if isinstance(cell, bytes) else cell).astype("str").str.strip()
    nested = cells.str.count(r"(?i)collection|010[4-7]00000001000000|\[\[\[\[\[") > MAX_NESTING
    if nested.any():
        raise InputError(
            f"{name}: the shape in row {nested.argmax() + 1} has over {MAX_NESTING} nested collections."
        )
    codes = cells.str.extract(r"(?i)^SRID=(\d+);", expand=False).dropna().astype(int).tolist()
    cells = cells.str.replace(r"(?i)^(SRID=\d+;|\\x)", "", regex=True)
    cells = cells.mask(cells.str.contains("(?i)curve|circular|surface"))  # shapely has no curves
    as_json, as_hex = cells.str.startswith("{").to_numpy(), cells.str.startswith("0").to_numpy()
    texts, shapes = cells.to_numpy(object, na_value=None), np.full(len(cells), None, dtype=object)
    shapes[as_json] = shapely.from_geojson(texts[as_json], on_invalid="ignore")
    shapes[as_hex] = shapely.from_wkb(texts[as_hex], on_invalid="fix")
    shapes[~as_json & ~as_hex] = shapely.from_wkt(texts[~as_json & ~as_hex], on_invalid="fix")
    stated = {*codes, *shapely.get_srid(shapes[as_hex]).tolist()} - {0, -1}
    if len(stated) > 1:
        raise InputError(f"{name} has shapes in several CRSs: EPSG {listed(stated)}. Save it in one.")
    own = f"EPSG:{stated.pop()}" if stated else "EPSG:4326" if as_json.any() else None
    return gpd.GeoSeries(shapes, index=column.index, crs=own)
