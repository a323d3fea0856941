"""Read layers and workbooks through GDAL, with every value as the file has it."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataSourceError

from landloom.core.errors import InputError, listed
from landloom.io import tables
from landloom.io.damage import is_cut_short
from landloom.io.headings import header_row, usual_headings
from landloom.io.paths import first_bytes

KEY = "key"  # in a table's `attrs`, the name of the column that holds the layer's primary key
SPARE_KEY = "landloom_fid"  # the key of a GeoPackage whose column `fid` cannot serve as one
_WORKBOOKS = ("XLSX", "ODS", "XLS")
_CAD = ("DXF", "DGN", "DWG", "CAD")
_NULLABLE = {"bool": "boolean", "int16": "Int16", "int32": "Int32", "int64": "Int64"}


def list_layers(address: Any) -> dict[str, bool]:
    """Whether each layer has shapes. There are no layers in a file that GDAL does not know."""
    try:
        return {name: kind is not None for name, kind in pyogrio.list_layers(address)}
    except DataSourceError as error:
        if "not recognized" in str(error) and isinstance(address, Path):
            return {}
        raise


def main_layers(layers: dict[str, bool]) -> list[str]:
    """The layers that have shapes, or else the tables."""
    return [name for name, spatial in layers.items() if spatial] or list(layers)


def check_size(rows: int, name: str, most: int) -> None:
    """Refuse more than `most` rows."""
    if rows > most:
        raise InputError(f"{name} has {rows:,} rows, over the limit of {most:,}. Split it.")


def read_layer(
    address: Path | str, name: str, *, layer: str | None, encoding: str | None, option: str, most: int
) -> Any:
    """One layer of a file or a URL. None if GDAL does not know the file, or takes it for delimited text."""
    path = address if isinstance(address, Path) else None
    # GDAL takes whatever is named so for a table. Microsoft's footprints are lines of GeoJSON, named .csv.
    if path and path.suffix.lower() in (".csv", ".tsv", ".psv"):
        if first_bytes(path, 2) != b'{"':
            return None
        address = f"GeoJSONSeq:{path}"
    if not (layers := list_layers(address)):
        return None
    names = main_layers(layers)
    chosen = layer or names[0]
    if layer is not None and layer not in layers:
        raise InputError(f"{name} has no layer {layer!r}. It has {listed(names, 30)}.")
    info = pyogrio.read_info(address, layer=chosen)
    if info["driver"] in _WORKBOOKS:
        sheets = _tables_in_sheets(address, [layer] if layer else names, name)
        return sheets[_only_layer(list(sheets), name, option)]
    if layer is None and names[0] != "regions":  # in a map of our own, the other layers are its evidence
        _only_layer(names, name, option)
    check_size(info["features"], name, most)
    rows = _read_values(address, chosen, info)
    if path and path.is_dir() and info["driver"] == "ESRI Shapefile":
        path = path / f"{chosen}.shp"
    if path and is_cut_short(path, info["driver"], len(rows), info["features"]):
        raise InputError(f"{name} is cut short or damaged: some of its shapes are missing. Get it again.")
    if info["driver"] in _CAD:
        rows.geometry = _closed_lines_as_polygons(rows.geometry.to_numpy())
    if info["encoding"] == "ISO-8859-1" or (path and _has_default_code_page(path)):
        rows = _decoded(rows, encoding, name)
    return _with_key(rows, info, path)


def _only_layer(names: list[str], name: str, option: str) -> str:
    if len(names) > 1:
        advice = f"Choose with {option}" if option else "Save the one that you mean as a file of its own"
        raise InputError(f"{name} has several layers: {listed(names, 30)}. {advice}.")
    return names[0]


def _tables_in_sheets(address: Any, sheets: list[str], name: str) -> dict[str, pd.DataFrame]:
    """The sheets that hold a table of data, rather than notes on it."""
    found = {}
    for sheet in sheets:
        cells = pyogrio.read_dataframe(address, layer=sheet, HEADERS="DISABLE", FIELD_TYPES="STRING")
        if not cells.columns.str.fullmatch(r"Field\d+").all():  # GDAL heeds HEADERS only on the first sheet
            names = cells.columns.str.replace(r"^Field\d+$", "", regex=True)
            cells = pd.concat(
                [pd.DataFrame([names], columns=cells.columns), cells.astype("str")], ignore_index=True
            )
        if not cells.empty:
            cells = cells.astype("str").fillna("").apply(_plain_cells)
            cells = cells.loc[:, (cells != "").any()]
            found[sheet] = cells.iloc[header_row(cells[: tables.FIRST_ROWS].to_numpy().tolist()) :]
    ranks = {
        sheet: (usual_headings(cells.iloc[0].tolist()) > 0, min(cells.shape) > 1)
        for sheet, cells in found.items()
        if not cells.empty
    }
    if not ranks:
        raise InputError(f"{name} is empty.")
    best = [sheet for sheet, rank in ranks.items() if rank == max(ranks.values())]
    return {sheet: tables.table_from_cells(found[sheet], name) for sheet in best}


def _plain_cells(cells: pd.Series) -> pd.Series:
    """Trim cells, and write out the long numbers that a workbook stores with an exponent."""
    cells = cells.str.strip()
    long = cells.str.fullmatch(r"\d\.\d+[eE]\+?\d\d?")
    return cells.mask(long, cells[long].map(lambda text: f"{Decimal(text):f}"))


def _read_values(address: Any, layer: str, info: dict[str, Any]) -> Any:
    how: dict[str, Any] = {"layer": layer}
    if info["driver"] == "GeoJSON":
        how["DATE_AS_STRING"] = "YES"  # JSON has no dates, and GDAL would rewrite text that looks like one
    kinds = dict(zip(info["fields"], info["dtypes"], strict=True))
    # Not through Arrow, which is faster but fails on curves and stops at damage without a word.
    try:
        rows = pyogrio.read_dataframe(address, fid_as_index=True, on_invalid="fix", **how)
    except ValueError:  # one impossible date, or a text cut in the middle of a character
        rows = _read_by_column(address, kinds, how)
    for column in rows.columns.intersection(list(kinds)):
        kind, values = kinds[column], rows[column]
        if kind == "datetime64[D]" and values.dtype.kind == "M":
            rows[column] = values.dt.date.where(values.notna(), None)
        elif kind == "int64" and values.dtype.kind == "f" and values.abs().max() >= 2**53:
            rows[column] = pd.array(_read_exactly(address, column, how).to_pylist(), "Int64")
        elif kind in _NULLABLE and values.dtype.kind == "f":  # whole numbers with gaps arrive as floats
            rows[column] = values.astype(_NULLABLE[kind])
    return rows


def _read_exactly(address: Any, column: str, how: dict[str, Any]) -> Any:
    return pyogrio.read_arrow(address, columns=[column], read_geometry=False, **how)[1][column]


def _read_by_column(address: Any, kinds: dict[str, str], how: dict[str, Any]) -> Any:
    """Read the dates and texts apart from the rest. A column with a bad value in it is kept as text."""
    risky = [column for column, kind in kinds.items() if kind in ("object", "datetime64[D]")]
    safe = [column for column in kinds if column not in risky]
    rows = pyogrio.read_dataframe(address, columns=safe, fid_as_index=True, on_invalid="fix", **how)
    for column in risky:
        try:
            values = pyogrio.read_dataframe(address, columns=[column], read_geometry=False, **how)[column]
        except UnicodeDecodeError:
            raw = _read_exactly(address, column, how).cast("binary").to_pylist()
            values = pd.Series(raw, dtype=object).str.decode("utf-8", "replace").astype("str")
        except ValueError:
            field, table = (text.replace('"', r"\"") for text in (column, how["layer"]))
            sql = f'SELECT CAST("{field}" AS character(10)) FROM "{table}"'
            dates = pyogrio.read_dataframe(address, sql=sql, sql_dialect="OGRSQL", read_geometry=False)
            values = dates.iloc[:, 0].str.replace("/", "-")
        rows[column] = values.set_axis(rows.index)
    return rows[[*kinds, *rows.columns.difference(list(kinds))]]


def _closed_lines_as_polygons(shapes: Any) -> Any:
    """CAD has no polygons: an outline is a line that ends where it began."""
    shapes = shapes.copy()
    closed = shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)
    points, ring = shapely.get_coordinates(shapes[closed], return_index=True)
    if closed.any():
        shapes[closed] = shapely.polygons(shapely.linearrings(points, indices=ring))
    return shapes


def _has_default_code_page(path: Path) -> bool:
    """Whether a shapefile has no .cpg, and only the mark that programs write whatever the text is in."""
    table = path.with_suffix(".dbf")
    named = any(path.with_suffix(suffix).exists() for suffix in (".cpg", ".CPG"))
    return path.suffix == ".shp" and not named and first_bytes(table, 30)[29:] == b"\x57"


def _decoded(rows: Any, encoding: str | None, name: str) -> Any:
    """Decode a shapefile that names no encoding. It was read as Latin-1, which keeps every byte."""
    texts = [column for column, kind in rows.dtypes.items() if kind == "str"]
    values = (value for column in texts for value in rows[column].dropna().unique())
    raw = {value: value.encode("latin-1") for value in (*rows.columns, *values) if not value.isascii()}
    if not raw:
        return rows
    encoding = tables.encoding_of(b"\n".join(raw.values()), encoding, name)
    decoded = {value: tables.decode(data, encoding, name) for value, data in raw.items()}
    for column in texts:
        rows[column] = rows[column].map(decoded).astype("str").fillna(rows[column])
    return rows.rename(columns=decoded)


def _with_key(rows: Any, info: dict[str, Any], path: Path | None) -> Any:
    """Make a column of the primary key, or of GeoJSON's numeric ids. GDAL keeps them apart from the rest."""
    ids, rows = rows.index.to_numpy(), rows.reset_index(drop=True)
    key = info["fid_column"]
    if not key and info["driver"].startswith("GeoJSON"):
        if (ids != np.arange(len(ids))).any():
            key = "fid" if "id" in rows and not rows["id"].eq(ids).all() else "id"
        elif path and re.search(rb'"id"\s*:\s*0\b', first_bytes(path, 100_000)):
            key = "id"  # from 0, as GDAL also numbers features that have no id
    if key and key != SPARE_KEY and key not in rows:
        rows.insert(0, key, ids)
        rows.attrs[KEY] = key
    return rows
