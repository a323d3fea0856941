"""Fit any table's columns to an output format, so that no run fails at its last step."""

import json
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from landloom.core.errors import listed
from landloom.core.summary import Summary

# SQLite holds 2,000 columns. The first and the last are kept, since ids come first and results last.
FIRST_COLUMNS, LAST_COLUMNS, FOLDED = 1000, 990, "other_columns"
_HELD_BY_GDAL = (
    *(pa.types.is_null, pa.types.is_boolean, pa.types.is_signed_integer, pa.types.is_floating),
    *(pa.types.is_string, pa.types.is_large_string, pa.types.is_date, pa.types.is_timestamp),
)


def with_index_as_columns(rows: Any) -> Any:
    """The table with a column for each level of an index that holds ids. The index stays too."""
    index = rows.index
    if not any(index.names) and index.dtype.kind in "iu":
        return rows
    levels = [name or ("index" if index.nlevels == 1 else f"level_{n}") for n, name in enumerate(index.names)]
    rows = rows.copy(deep=False)
    for level, name in reversed(list(enumerate(levels))):
        if name not in rows.columns:
            rows.insert(0, name, index.get_level_values(level))
    return rows


def is_nested(column: pd.Series) -> bool:
    """Whether a column holds lists or records."""
    return column.dtype.kind in "OV" and any(map(pd.api.types.is_list_like, column.dropna()[:100].tolist()))


def storable(rows: Any, suffix: str) -> Any:
    """The table with names and types that the format can hold, and no value lost.

    What it has no type for becomes text: JSON for lists and records, hexadecimal for bytes.
    """
    rows = rows.rename(columns=str)
    shapes = rows.geometry.name if isinstance(rows, gpd.GeoDataFrame) else None
    parquet = "parquet" in suffix
    if not parquet:
        rows = with_index_as_columns(rows).reset_index(drop=True)
    for name in rows.columns.drop(shapes, errors="ignore"):
        column = rows[name]
        if column.dtype.kind in "bif" or column.dtype.name in ("str", "string"):
            continue
        if column.dtype.name == "geometry":
            rows[name] = column if parquet else gpd.GeoSeries(column).to_wkt(rounding_precision=-1)
        elif not (_fits_parquet(column) if parquet else _fits_gdal(column, suffix)):
            rows[name] = _converted(column)
    folded, renamed = _changes(rows.columns.drop(shapes, errors="ignore"), suffix)
    if len(folded):
        cells = rows[folded].astype(object).where(rows[folded].notna(), None)
        rows = rows.drop(columns=folded).copy()  # in one block, or pandas warns at the next line
        rows = rows.assign(**{FOLDED: list(map(_as_text, cells.to_dict("records")))})
    return rows.rename(columns=renamed)


def note_changed_columns(rows: Any, suffix: str, summary: Summary) -> None:
    """Say which of a table's columns will not be found under their own names in an output format."""
    columns = with_index_as_columns(rows[:0]).select_dtypes(exclude="geometry").columns
    folded, renamed = _changes(columns.map(str), suffix.lower())
    if len(folded):
        summary.note(
            f"A GeoPackage holds 2,000 columns, so {len(folded):,} ({listed(folded, 3)}) are written as "
            f"JSON, in the column {FOLDED}."
        )
    if renamed:
        changes = listed(f"{old!r} as {new!r}" for old, new in renamed.items())
        summary.note(
            f"In {suffix} files, names of columns must differ by more than case. Written: {changes}."
        )


def _changes(names: pd.Index, suffix: str) -> tuple[pd.Index, dict[str, str]]:
    """The columns for which a format has no room, and the new names of those that it cannot tell apart."""
    folded = names[FIRST_COLUMNS:-LAST_COLUMNS] if suffix == ".gpkg" and len(names) > 1995 else names[:0]
    return folded, _distinct_names(names.drop(folded)) if suffix in (".gpkg", ".geojson", ".fgb") else {}


def _arrow_type(column: pd.Series) -> pa.DataType | None:
    try:
        return pa.array(column, from_pandas=True).type
    except (pa.ArrowException, OverflowError, TypeError):  # values of mixed types
        return None


def _fits_parquet(column: pd.Series) -> bool:
    kind = _arrow_type(column)
    return kind is not None and "struct<>" not in str(kind)


def _fits_gdal(column: pd.Series, suffix: str) -> bool:
    if (kind := _arrow_type(column)) is None:
        return False
    if pa.types.is_binary(kind):
        return suffix in (".gpkg", ".fgb")
    return any(test(kind) for test in _HELD_BY_GDAL)


def _converted(column: pd.Series) -> Any:
    if column.dtype == "category":
        column = column.astype(object)
    if pd.api.types.infer_dtype(column) == "integer" and column.dropna().map(abs).max() < 2**63:
        return column.astype("Int64")
    if isinstance(column.dtype, pd.ArrowDtype):
        values = pa.array(column).to_pylist(maps_as_pydicts="lossy")
    else:
        values = column.astype(object).where(column.notna(), None).tolist()
    if pd.api.types.infer_dtype(values) == "decimal" and all(len(str(value)) <= 16 for value in values):
        return pd.array(values, dtype=object).astype(float)  # a double holds 15 digits exactly
    return pd.array([_as_text(value) for value in values], dtype="str")


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if pd.api.types.is_list_like(value):
        return json.dumps(value, ensure_ascii=False, default=_for_json)
    return str(value)


def _for_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, set | frozenset) else _as_text(value)


def _distinct_names(names: pd.Index) -> dict[str, str]:
    """GDAL takes `Name` and `name` for one column, so the later becomes `name_2`."""
    taken, seen, renamed = {name.lower() for name in names}, set(), {}
    for name in names:
        if name.lower() in seen or not name:
            spare = (f"{name}_{number}" for number in range(2, len(names) + 3))
            renamed[name] = next(one for one in spare if one.lower() not in taken)
            taken.add(renamed[name].lower())
        seen.add(name.lower())
    return renamed
