"""Read and write Parquet and GeoParquet, with lists, records and long numbers as they are."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from landloom.io.ogr import check_size

SUFFIXES = (".parquet", ".geoparquet")


def is_parquet(path: Path) -> bool:
    """Whether Arrow can open a file, or a folder of files, as Parquet."""
    try:
        return bool(pq.ParquetDataset(path).schema if path.is_dir() else pq.read_schema(path))
    except (pa.ArrowInvalid, OSError):
        return False


def read_parquet(path: Path | str, name: str, most: int, without: Collection[str] = ()) -> Any:
    """A GeoDataFrame if the file says which column holds its shapes, else a DataFrame.

    Columns of lists or records that are named in `without` are not read.
    """
    dataset = pq.ParquetDataset(path)
    check_size(sum(part.metadata.num_rows for part in dataset.fragments), name, most)
    how = {"types_mapper": _nested_type, "integer_object_nulls": True}
    unread = {
        field.name for field in dataset.schema if field.name in without and pa.types.is_nested(field.type)
    }
    columns = [column for column in dataset.schema.names if column not in unread] if unread else None
    if b"geo" in (dataset.schema.metadata or {}):
        rows = gpd.read_parquet(path, columns, to_pandas_kwargs=how)
    else:
        rows = dataset.read(columns).to_pandas(**how)
    for field in dataset.schema:
        if pa.types.is_integer(field.type) and field.name in rows and rows[field.name].dtype == object:
            rows[field.name] = rows[field.name].astype("UInt64" if field.type == pa.uint64() else "Int64")
    if not any(rows.index.names) and not isinstance(rows.index, pd.RangeIndex):
        rows = (
            rows.rename_axis("index") if rows.index.nlevels == 1 else rows
        )  # it was stored, so it may be an id
    return rows


def _nested_type(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Lists, records and maps stay in Arrow's memory, where they are small and keep their types."""
    return pd.ArrowDtype(kind) if pa.types.is_nested(kind) else None


def write_parquet(rows: Any, path: Path) -> None:
    """Write a table or a layer. An index that has a name stays an index."""
    repeats = [name for name in rows.index.names if name in rows.columns]
    rows = rows.drop(columns=repeats)
    rows.attrs = {}
    rows.to_parquet(path)
    if any(isinstance(kind, pd.ArrowDtype) for kind in rows.dtypes):
        # pandas records nested types under names that it cannot read back.
        table = pq.ParquetFile(path).read()
        stored = json.loads(table.schema.metadata[b"pandas"])
        for column in stored["columns"]:
            if ">[" in column["numpy_type"]:
                column["numpy_type"] = "object"
        metadata = table.schema.metadata | {b"pandas": json.dumps(stored)}
        pq.write_table(table.replace_schema_metadata(metadata), path)
