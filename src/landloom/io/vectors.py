"""Vector layers and tables in any format, and the repair of their polygons."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from landloom.core.crs import require_crs
from landloom.core.errors import InputError, LandloomError, listed
from landloom.core.options import is_url, name_of
from landloom.core.summary import Summary
from landloom.io import tables
from landloom.io.output import atomic

MAX_ROWS = 20_000_000
PARQUET_SUFFIXES = (".parquet", ".geoparquet")
# Not shapefiles, which cut column names to ten letters.
OUTPUT_SUFFIXES = (".gpkg", ".geojson", ".fgb", *PARQUET_SUFFIXES, ".csv", ".tsv")


def read_rows(
    source: Any,
    *,
    layer: str | None = None,
    encoding: str | None = None,
    option: str = "",
    most: int = MAX_ROWS,
) -> Any:
    """A layer or a table, as it is: a GeoDataFrame if it has shapes, else a DataFrame.

    `option` is how the user gives `layer`, if they can. More than `most` rows are refused, unread.
    """
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    if isinstance(source, str | Path) and Path(source).suffix.lower() in tables.TEXT_SUFFIXES:
        rows = tables.read_table(source, encoding)
    elif isinstance(source, str | Path):
        with _reading(source):
            if Path(source).suffix.lower() in PARQUET_SUFFIXES:
                return _read_parquet(source, most)
            rows = _read_layer(source, layer, option, most)
    elif isinstance(source, pd.DataFrame):
        rows = source
    else:
        raise InputError(f"Expected a path or a table, not {type(source).__name__}.")
    check_size(len(rows), source, most)
    return rows


def layer_names(path: str | Path) -> list[str]:
    """The layers of a file that have shapes, or else its tables."""
    with _reading(path):
        found = pyogrio.list_layers(path)
    return [name for name, kind in found if kind] or [name for name, _ in found]


@contextmanager
def _reading(source: str | Path) -> Iterator[None]:
    if not is_url(source) and not Path(source).exists():
        raise InputError(f"{source} does not exist.")
    try:
        yield
    except InputError:
        raise
    except (DataSourceError, DataLayerError, ValueError, OSError) as error:
        reason = str(error).replace(str(source), name_of(source)).partition(";")[0]
        raise InputError(f"Cannot read {name_of(source)} as a layer or a table: {reason}") from None


def check_size(rows: int, source: Any, most: int) -> None:
    """Refuse a source of more than `most` rows."""
    if rows > most:
        name = name_of(source, "The table")
        raise InputError(f"{name} has {rows:,} rows, over the limit of {most:,}. Split it.")


def _read_parquet(path: Any, most: int) -> Any:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    check_size(metadata.num_rows, path, most)
    return gpd.read_parquet(path) if b"geo" in (metadata.metadata or {}) else pd.read_parquet(path)


def _read_layer(path: Any, layer: str | None, option: str, most: int) -> Any:
    if str(path).lower().endswith(".zip") and not is_url(path):
        path = _inside_zip(Path(path))
    names = layer_names(path)
    if layer is None and names[:1] == ["regions"]:  # a map of our own
        layer = "regions"
    if layer is None and len(names) > 1:
        advice = f"Choose with {option}" if option else "Save the one that you mean as a file of its own"
        raise InputError(f"{name_of(path)} has several layers: {listed(names, 30)}. {advice}.")
    if layer is not None and layer not in pyogrio.list_layers(path)[:, 0]:
        raise InputError(f"{name_of(path)} has no layer {layer!r}. It has {listed(names, 30)}.")
    layer = layer or next(iter(names), None)
    # GDAL takes a first row of text for data, if the rows below it are text too.
    how = {"HEADERS": "FORCE"} if str(path).lower().endswith((".xlsx", ".ods")) else {}
    info = pyogrio.read_info(path, layer=layer, **how)
    check_size(info["features"], path, most)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL's remarks on rings and measures, which are repaired later
        # Not through Arrow, which is faster but fails on curves and stops at damage without a word.
        rows = pyogrio.read_dataframe(path, layer=layer, on_invalid="fix", **how)
    # Whole numbers with gaps arrive as floats, and would be written back as such.
    declared = zip(info["fields"], info["dtypes"], strict=True)
    gapped = {name: kind for name, kind in declared if name in rows and rows[name].dtype.kind == "f"}
    for name in (name for name, kind in gapped.items() if kind == "int64"):
        if rows[name].abs().max() >= 2**53:  # long ids, which a float has rounded
            _, exact = pyogrio.read_arrow(path, layer=layer, columns=[name], read_geometry=False, **how)
            rows[name] = pd.array(exact[name].to_pylist(), "Int64")
    nullable = {"bool": "boolean", "int16": "Int16", "int32": "Int32", "int64": "Int64"}
    return rows.astype({name: nullable[kind] for name, kind in gapped.items() if kind in nullable})


def _inside_zip(path: Path) -> str:
    """GDAL looks only at the top of an archive, but people zip the whole folder."""
    from zipfile import ZipFile, is_zipfile

    members = ZipFile(path).namelist() if is_zipfile(path) else []
    found = (
        re.match(r"(?!__MACOSX)(.*\.gdb(?=/)|.*\.(?:gpkg|geojson|fgb)$|.*?(?=[^/]*\.shp$))", name, re.I)
        for name in members
    )
    homes = sorted({match[1].rstrip("/") for match in found if match})
    if len(homes) > 1 and "" not in homes:  # a shapefile at the top comes first
        raise InputError(f"{path} holds data in several places: {listed(homes)}. Unpack it, and name one.")
    folder = homes[0] if homes else ""
    return f"/vsizip/{path.resolve().as_posix()}/{folder}"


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

    A table with coordinates or a WKT column counts as a layer.
    """
    name = name_of(source, "The table")
    rows = read_rows(source, layer=layer, encoding=encoding, option=option, most=most)
    if not isinstance(rows, gpd.GeoDataFrame):
        shapes = table_shapes(rows, name, crs)
        if shapes is None:
            raise InputError(
                f"{name} has no shapes, nor lon and lat. Its columns are {listed(rows.columns)}."
            )
        rows = gpd.GeoDataFrame(rows.drop(columns="geometry", errors="ignore"), geometry=shapes)
    if rows.empty:
        raise InputError(f"{name} has no rows.")
    rows = rows.set_crs(require_crs(rows.crs, crs, name), allow_override=True)
    if rows.crs.is_geographic and np.abs(rows.geometry.bounds.median()).max() > 360:
        raise InputError(
            f"{name} is said to be in degrees, but its coordinates are too large. Check its CRS."
        )
    return rows


def table_shapes(table: pd.DataFrame, name: str, crs: str | None) -> gpd.GeoSeries | None:
    """The shapes that a plain table's WKT or coordinate columns hold; None if it has neither."""
    x, y = tables.find_column(table, *tables.LONGITUDE), tables.find_column(table, *tables.LATITUDE)
    if (wkt := tables.find_column(table, "wkt", "geometry")) is not None:
        text = table[wkt].astype("str").to_numpy(object, na_value=None)
        return gpd.GeoSeries(shapely.from_wkt(text, on_invalid="ignore"), index=table.index)
    if x is None or y is None:
        return None
    east, north = tables.to_numbers(table[x], name), tables.to_numbers(table[y], name)
    points = np.where(np.isfinite(east + north), shapely.points(east, north), np.array(None))
    degrees = not (max(east.abs().median(), north.abs().median()) > 360)
    named = x != tables.find_column(table, *tables.X)
    own = 4326 if degrees and (named or crs is None) else None
    return gpd.GeoSeries(points, index=table.index, crs=require_crs(own, crs, name))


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


def write_layer(rows: Any, path: Path, layer: str, metadata: dict[str, str] | None = None) -> None:
    """Write, or add to a GeoPackage, one layer. For use inside `atomic`."""
    taken = {str(name).casefold() for name in rows.columns}
    options = {}
    if path.suffix.lower() == ".gpkg":
        # A user's column that has the name of the key or the shape must stay an ordinary column.
        reserved = {"FID": "fid", "GEOMETRY_NAME": "geom"}
        options = {key: f"landloom_{name}" for key, name in reserved.items() if name in taken}
    elif path.suffix.lower() == ".fgb":
        options = {"SPATIAL_INDEX": "NO"}  # the index would reorder the rows
    if isinstance(rows, gpd.GeoDataFrame):
        others = [name for name in rows.select_dtypes("geometry") if name != rows.geometry.name]
        rows = rows.assign(**{name: rows[name].to_wkt() for name in others})
    simple = all(kind.kind in "bif" or kind.name in ("str", "string", "geometry") for kind in rows.dtypes)
    # GDAL does not notice when the disk refuses part of a FlatGeobuf.
    memory = io.BytesIO() if path.suffix.lower() == ".fgb" else None
    try:
        pyogrio.write_dataframe(
            rows,
            memory or path,
            driver="FlatGeobuf" if memory else None,
            layer=layer,
            layer_metadata=metadata,
            layer_options=options,
            promote_to_multi=False,
            use_arrow=simple and path.suffix.lower() == ".gpkg",
        )
    except (DataSourceError, DataLayerError) as error:
        raise LandloomError(f"Cannot write {path.name}: {str(error)[-200:]}") from error
    if memory:
        path.write_bytes(memory.getbuffer())


def write_vector(
    rows: Any, path: str | Path, *, layer: str | None = None, metadata: dict[str, str] | None = None
) -> None:
    """Write a layer or a table, whole or not at all, in the format that the name ends in."""
    check_vector_output(path)
    suffix = Path(path).suffix.lower()
    if suffix in tables.TEXT_SUFFIXES:
        spatial = isinstance(rows, gpd.GeoDataFrame)
        tables.write_table(rows.to_wkt(rounding_precision=-1) if spatial else rows, path)
        return
    with atomic(path) as draft:
        if suffix in PARQUET_SUFFIXES:
            rows.to_parquet(draft)
        else:
            write_layer(rows, draft, layer or draft.stem, metadata)
