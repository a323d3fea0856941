"""Vector layers and tables in any format, and the repair of their polygons."""

import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from landloom.core.crs import with_crs
from landloom.core.errors import InputError, LandloomError, listed
from landloom.core.options import is_url, name_of
from landloom.core.summary import Summary
from landloom.io import ogr, parquet, postgis, tables
from landloom.io.coordinates import coordinate_columns, shape_column
from landloom.io.coordinates import table_shapes as table_shapes
from landloom.io.geopackage import is_own_style, style_file
from landloom.io.output import atomic
from landloom.io.paths import gdal_path, unpacked
from landloom.io.storable import is_nested, storable, with_index_as_columns

MAX_ROWS = 20_000_000
_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".fgb": "FlatGeobuf"}
# Not shapefiles, which cut column names to ten letters.
OUTPUT_SUFFIXES = (*_DRIVERS, *parquet.SUFFIXES, *tables.TEXT_SUFFIXES)


def read_rows(
    source: Any,
    *,
    layer: str | None = None,
    encoding: str | None = None,
    option: str = "",
    most: int = MAX_ROWS,
    without: Collection[str] = (),
) -> Any:
    """A layer or a table, as it is: a GeoDataFrame if it has shapes, else a DataFrame.

    A primary key, or an index that holds ids, is among the columns. `option` is how the user gives
    `layer`, if they can. More than `most` rows are refused, unread where the file states their number.
    `without` names columns of lists or records that need not be read.
    """
    name = name_of(source, "The table")
    if isinstance(source, gpd.GeoSeries):
        rows = gpd.GeoDataFrame(geometry=source)
    elif isinstance(source, pd.DataFrame):
        rows = tables.require_distinct_columns(source, name)
    elif postgis.is_database(source):
        rows = postgis.read_table(source, name, layer=layer, option=option, most=most)
    elif isinstance(source, str | Path):
        with _opened(source) as address:
            if parquet.is_parquet(address) if isinstance(address, Path) else name.endswith(parquet.SUFFIXES):
                rows = parquet.read_parquet(address, name, most, without)
            else:
                rows = ogr.read_layer(address, name, layer=layer, encoding=encoding, option=option, most=most)
            if rows is None and Path(address).is_dir():
                raise InputError(f"{name} is a folder that holds no layer. Name a file.")
            if rows is None:
                rows = tables.read_table(address, encoding, name)
    else:
        raise InputError(f"Expected a path or a table, not {type(source).__name__}.")
    check_size(len(rows), source, most)
    if isinstance(rows, gpd.GeoDataFrame) and rows.active_geometry_name not in rows:
        rows = pd.DataFrame(rows)
    return with_index_as_columns(rows)


def layer_names(path: str | Path) -> list[str]:
    """The layers of a file that have shapes, or else its tables. Parquet and plain text may have none."""
    if postgis.is_database(path):
        return []
    with _opened(path) as address:
        if isinstance(address, Path) and parquet.is_parquet(address):
            return []
        return ogr.main_layers(ogr.list_layers(address))


def layer_info(path: str | Path, layer: str | None = None) -> dict[str, Any]:
    """What GDAL says of a layer, as `pyogrio.read_info` gives it."""
    with _opened(path) as address:
        return dict(pyogrio.read_info(address, layer=layer))


@contextmanager
def _opened(source: str | Path) -> Iterator[Path | str]:
    """Give the URL or the plain file to read, and turn the readers' errors into one that names the source."""
    name, address = name_of(source), source
    if not is_url(source) and not Path(source).exists():
        raise InputError(f"{name} does not exist.")
    try:
        with (
            nullcontext(source) if is_url(source) else unpacked(Path(source), name) as address,
            warnings.catch_warnings(action="ignore"),  # GDAL's remarks on rings, which are repaired later
        ):
            yield address
    except InputError:
        raise
    except (DataSourceError, DataLayerError, ValueError, OSError) as error:
        reason = str(error).replace(str(address), name).partition(";")[0]
        damage = " It may be cut short or damaged." * (not isinstance(error, OSError) and not is_url(source))
        raise InputError(f"Cannot read {name} as a layer or a table: {reason.rstrip('.')}.{damage}") from None


def check_size(rows: int, source: Any, most: int) -> None:
    """Refuse a source of more than `most` rows."""
    ogr.check_size(rows, name_of(source, "The table"), most)


def read_vector(
    source: Any,
    *,
    layer: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    option: str = "",
    most: int = MAX_ROWS,
) -> gpd.GeoDataFrame:
    """A layer with every row, column and shape as it came, and a CRS: its own, else `crs`.

    A table with coordinates, or with a column of shapes, counts as a layer.
    """
    rows = read_rows(source, layer=layer, encoding=encoding, option=option, most=most)
    return as_layer(rows, name_of(source, "The table"), crs)


def has_shapes(rows: Any) -> bool:
    """Whether a table is a layer, or has the coordinates or the column of shapes to make it one."""
    return (
        isinstance(rows, gpd.GeoDataFrame) or shape_column(rows) is not None or bool(coordinate_columns(rows))
    )


def as_layer(rows: Any, name: str, crs: str | None) -> gpd.GeoDataFrame:
    """What `read_rows` gave, as `read_vector` gives it."""
    if rows.empty:
        raise InputError(f"{name} has no rows.")
    if not isinstance(rows, gpd.GeoDataFrame):
        if (shapes := table_shapes(rows, name, crs)) is None:
            raise InputError(
                f"{name} has no shapes, nor lon and lat. Its columns are {listed(rows.columns)}."
            )
        if shape_column(rows) != "geometry":
            rows = rows.rename(columns={"geometry": "geometry_input"})
        rows = gpd.GeoDataFrame(rows.drop(columns="geometry", errors="ignore"), geometry=shapes)
    return with_crs(rows, crs, name)


def attribute_columns(rows: Any) -> list[Any]:
    """The columns that could hold classes: all but shapes, coordinates, the primary key and nested ones."""
    plain = rows.select_dtypes(exclude="geometry")
    keys = (rows.attrs.get(ogr.KEY), *rows.index.names, tables.find_column(plain, "fid", "objectid"))
    others = {*keys, shape_column(plain), *(coordinate_columns(plain) or ())[:2]}
    return [column for column in plain.columns if column not in others and not is_nested(plain[column])]


def repair_polygons(shapes: gpd.GeoSeries, summary: Summary, what: str = "shapes") -> gpd.GeoSeries:
    """Valid flat polygons, numbered from 0, with None where a row has no area. Counts both in `summary`.

    Call it after `to_metric`, since a change of CRS can itself make a polygon invalid.
    """
    values = np.array(shapes.to_numpy(), dtype=object)
    values[~np.isfinite(shapely.bounds(values)).all(axis=1)] = None
    raised = shapely.has_z(values)
    values[raised] = shapely.force_2d(values[raised])
    mixed = shapely.get_type_id(values) == shapely.GeometryType.GEOMETRYCOLLECTION
    broken = (~shapely.is_valid(values) | mixed) & ~shapely.is_missing(values)
    for row in np.flatnonzero(broken):
        parts = shapely.get_parts(shapely.make_valid(values[row], method="structure", keep_collapsed=False))
        values[row] = shapely.union_all(parts[shapely.area(parts) > 0])
    usable = shapely.area(values) > 0
    values[~usable] = None
    if repaired := int((broken & usable).sum()):
        summary.note(f"Invalid {what} repaired for measuring: {repaired:,}.")
    summary.skip_rows(f"{what} that are empty or not polygons", ~usable)
    return gpd.GeoSeries(values, crs=shapes.crs)


def check_vector_output(path: str | Path | None) -> None:
    """Refuse a format that cannot hold a labelled layer."""
    if path is not None and Path(path).suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(f"Cannot write {path}: the name must end in one of {listed(OUTPUT_SUFFIXES)}.")


def write_layer(
    rows: Any, path: Path, layer: str, metadata: dict[str, str] | None = None, *, index: bool = True
) -> None:
    """Write, or add to a GeoPackage, one layer. For use inside `atomic`."""
    suffix = path.suffix.lower()
    # Without an index, which would reorder the rows.
    options = {"SPATIAL_INDEX": "NO"} if suffix == ".fgb" else {}
    if suffix == ".geojson":
        # Lists and records are passed as JSON text. Other text that looks like JSON should stay text.
        options["AUTODETECT_JSON_STRINGS"] = "YES" if any(is_nested(one) for _, one in rows.items()) else "NO"
        if getattr(rows, "crs", None) and rows.crs.to_epsg() is None:
            rows = rows.to_crs(4326)  # GeoJSON can name a CRS only by its code
    rows = storable(rows, suffix)
    if suffix == ".gpkg":
        options = _geopackage_names(rows) | {"SPATIAL_INDEX": "YES" if index else "NO"}
    # GDAL does not notice when the disk refuses part of a FlatGeobuf.
    memory = io.BytesIO() if suffix == ".fgb" else None
    try:
        with gdal_path(path) as address:
            pyogrio.write_dataframe(
                rows,
                memory or address,
                driver=_DRIVERS[suffix],
                layer=layer,
                layer_metadata=metadata,
                layer_options=options,
                # An older QGIS warns that it may not read version 1.4.
                dataset_options={"VERSION": "1.2"} if suffix == ".gpkg" else None,
                promote_to_multi=False,
                use_arrow=True,
            )
    except (DataSourceError, DataLayerError) as error:
        raise LandloomError(f"Cannot write {path.name}: {str(error)[-200:]}") from error
    if memory:
        path.write_bytes(memory.getbuffer())


def _geopackage_names(rows: Any) -> dict[str, str]:
    """Name the key and the shapes. A column `fid` is the key only if that keeps the rows' order."""
    columns = {name.lower(): rows[name] for name in rows.columns}
    options = {"GEOMETRY_NAME": "landloom_geom"} if "geom" in columns else {}
    if (ids := columns.get("fid")) is not None:
        rising = ids.dtype.kind == "i" and not ids.hasnans and ids.is_monotonic_increasing and ids.is_unique
        options["FID"] = ids.name if rising and (ids >= 0).all() else ogr.SPARE_KEY
    return options


def write_vector(
    rows: Any, path: str | Path, *, layer: str | None = None, metadata: dict[str, str] | None = None
) -> None:
    """Write a layer or a table, whole or not at all, in the format that the name ends in."""
    check_vector_output(path)
    suffix = Path(path).suffix.lower()
    if suffix in tables.TEXT_SUFFIXES:
        rows = storable(rows, suffix)
        spatial = isinstance(rows, gpd.GeoDataFrame)
        tables.write_table(rows.to_wkt(rounding_precision=-1) if spatial else rows, path)
        return
    with atomic(path) as draft:
        if suffix in parquet.SUFFIXES:
            parquet.write_parquet(storable(rows, suffix), draft)
        else:
            write_layer(rows, draft, layer or re.sub(r"^\W+", "", draft.stem) or "layer", metadata)
    if suffix == ".gpkg" and is_own_style(style := style_file(Path(path))):
        style.unlink()  # it was that of the labelled layer which this one has replaced
