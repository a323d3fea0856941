"""Tables as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.io.output import atomic

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".points")
MAX_BYTES = 1 << 30
# ArcGIS and QGIS have their own words for x and y.
X, Y = ("x", "point_x", "xcoord"), ("y", "point_y", "ycoord")
LONGITUDE = ("lon", "longitude", "lng", "long", "gps_longitude", *X)
LATITUDE = ("lat", "latitude", "gps_latitude", *Y)
OWN_COLUMNS = (
    *("row", "origin", "confidence", "decided_by", "design", "stratum", "weight"),
    *("stratum_size", "stratum_area_m2", "stratum_drawn", "sample_format"),
)
_HEAD, _CHUNK = 200_000, 50_000  # characters in which the header is sought; rows in memory as lists
_FORMULA = r"[=+\-@\t\r]"
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


def read_table(path: str | Path, encoding: str | None = None) -> pd.DataFrame:
    """Read delimited text. Every cell stays text, so that codes keep their zeros; empty cells are NA."""
    from charset_normalizer import from_path

    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GB for a text table. Split it.")
    readings = from_path(path, cp_isolation=["utf_8", "utf_16", encoding or "cp1252"], threshold=1)
    decoded = min(
        readings, key=lambda reading: not reading.encoding.startswith("utf"), default=None
    )  # Unicode first
    if decoded is None:
        raise InputError(f"{path} is not readable text. Save it as CSV in UTF-8.")
    csv.field_size_limit(MAX_BYTES)  # an outline in WKT is one long cell
    try:
        with path.open(encoding=decoded.encoding, newline="") as file:
            return _parse(file, path, unclosed=str(decoded).count('"') % 2 == 1)
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Check its quotation marks.") from None


def _rows(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return (row for row in reader if "".join(row).strip())


def _header_of(sample: list[list[str]]) -> tuple[int, int]:
    """The header's place among the first rows, and how many rows bear it out."""
    if not sample:
        return 0, 0
    widths = Counter(len(row) for row in sample)
    usual = max(widths, key=lambda width: (widths[width], width))
    filled = [sum(bool(cell.strip()) for cell in row) for row in sample]
    # A title fills one cell, even where a spreadsheet has padded it to the table's width.
    least = min(2, usual, max(filled))
    start = next((i for i, row in enumerate(sample) if len(row) >= usual and filled[i] >= least), 0)
    named = not any(re.fullmatch(r"-?\d+\.?\d*", cell) for cell in sample[start][:2])
    return start, (widths[usual] + named) * (usual > 1)


def _parse(file: TextIO, path: Path, *, unclosed: bool) -> pd.DataFrame:
    # Excel may name the delimiter in a first line, and QGIS a CRS.
    head = re.sub(r"\A\ufeff*((sep=.|#CRS:.*)\r?\n)?", "", file.read(_HEAD) + file.readline())
    lines = list(io.StringIO(head, newline=""))
    found = {mark: _header_of(list(islice(_rows(lines, mark), 200))) for mark in "\t;,|"}
    delimiter = max(found, key=lambda mark: found[mark][1])
    start, support = found[delimiter]
    rows = islice(_rows(chain(lines, file), delimiter if support else "\x1f", strict=unclosed), start, None)
    if not (header := [name.strip() for name in next(rows, [])]):
        raise InputError(f"{path} is empty.")
    width = len(header)

    def fitted(number: int, row: list[str]) -> list[str]:
        if "".join(row[width:]).strip():
            raise InputError(
                f"{path}: row {number} has {len(row)} cells under {width} headings. "
                f"Put quotation marks round cells that hold {delimiter!r}."
            )
        return row[:width] + [""] * (width - len(row))

    even = (row if len(row) == width else fitted(number, row) for number, row in enumerate(rows, 1))
    chunks = chain(iter(lambda: list(islice(even, _CHUNK)), []), [[]])
    parts = [pd.DataFrame(chunk, columns=range(width), dtype="str") for chunk in chunks]
    columns = []
    for place, cells in pd.concat(parts, ignore_index=True).items():
        cells = cells.str.strip().str.replace(f"^'({_FORMULA})", r"\1", regex=True)
        if header[place] or (cells != "").any():
            columns.append(cells.mask(cells == "").rename(header[place] or f"column_{place + 1}"))
    table = pd.concat(columns, axis=1)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()].unique()
        raise InputError(f"{path} has more than one column called {listed(twice)}. Rename one.")
    return table


def find_column(table: pd.DataFrame, *names: str) -> Any:
    """The first of `names` that the table has, whatever its case, spacing or unit in brackets; or None."""

    def key(name: object) -> str:
        return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", str(name).casefold())

    columns = {key(column): column for column in reversed(table.columns)}
    for name in names:
        if name in table.columns or key(name) in columns:
            return name if name in table.columns else columns[key(name)]
    return None


def respelt(table: pd.DataFrame) -> pd.DataFrame:
    """A table that landloom handed out, with its own headings as it wrote them, whatever a program did."""
    found = {find_column(table, name): name for name in OWN_COLUMNS if name not in table.columns}
    if find_column(table, "id", "file") and not find_column(table, "origin", "stratum"):
        found.pop(find_column(table, "row"), None)  # in a user's own table, ROW may be a right of way
    return table.rename(columns=found)


def require_column(table: pd.DataFrame, name: str, where: str) -> Any:
    """As `find_column`, but a missing column is an error that lists those there are."""
    if (found := find_column(table, name)) is None:
        raise InputError(f"{where} has no column {name!r}. It has {listed(table.columns, 30)}.")
    return found


def to_numbers(column: pd.Series, where: str) -> pd.Series:
    """Read a column of coordinates or small measures, with a decimal point or comma."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("str").str.strip().str.removesuffix("°").str.replace("\u2212", "-")
    text = text.mask(text.str.lower().isin(_NO_VALUE))
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    bad = numbers.isna() & text.notna()
    # Too large for degrees, and always three digits: the comma may as well mark thousands.
    if text.dropna().str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
        bad |= numbers.abs() > 360
    if bad.any():
        row = int(bad.to_numpy().argmax())
        raise InputError(
            f"{where}: {column.name} in row {row + 1} is {column.iloc[row]!r}. "
            "Write a plain number, such as 1234.5."
        )
    return numbers


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write CSV in which no cell is a formula to a spreadsheet. `read_table` undoes the guard."""

    def guard(cells: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(cells):
            return cells
        text = cells.astype("str")
        risky = text.str.match(_FORMULA) & ~text.str.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
        return text.mask(risky, "'" + text)

    safe = pd.DataFrame({name: guard(table[name]) for name in table.columns})
    safe.columns = guard(pd.Series(table.columns, dtype="str"))
    with atomic(path) as draft:
        safe.to_csv(draft, index=False, sep="\t" if draft.suffix == ".tsv" else ",")
