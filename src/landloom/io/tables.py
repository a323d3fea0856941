"""Tables as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.io.headings import header_row, match_heading, usual_headings
from landloom.io.output import atomic

TEXT_SUFFIXES = (".csv", ".tsv")  # of outputs
MAX_BYTES = 1 << 30
FIRST_ROWS = 200  # in which the headings are sought
OWN_COLUMNS = (
    *("row", "origin", "confidence", "decided_by", "design", "stratum", "weight"),
    *("stratum_size", "stratum_area_m2", "stratum_drawn", "sample_format"),
)
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_CODE_PAGES = (*(f"cp{page}" for page in (1250, 1251, 1252, 1253, 1254, 1255, 1256, 932, 949)), "gb18030")
# On tables of a few names, Windows-1252 nearly always scores above this share of the best if it is right.
_PLAUSIBLE = 0.55
_FIRST_CHARACTERS = 100_000  # under the csv module's limit for one cell
_FORMULA = r"[=+\-@\t\r]"
_UNIT = r"|-|\(.*\)|\[.*\]|°|%|deg|degrees|m|m2|m²|ha"
_NOTE = r"(?i)[*#]|.*: |(sources?|notes?|total)\b"  # under a table, after an empty row
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "<null>", "none", "-")


def encoding_of(data: bytes, given: str | None, name: str) -> str:
    """Unicode, else the encoding that the user gave, else Windows-1252 if the text reads well in it."""
    from chardet import detect_all

    candidates = _UNICODE + _CODE_PAGES
    found = detect_all(data, True, max_bytes=len(data) + 1, include_encodings=candidates, compat_names=False)
    likely = [one["encoding"] for one in found if one["confidence"] >= _PLAUSIBLE * found[0]["confidence"]]
    if likely[0] in _UNICODE:
        return str(likely[0])
    if given or "cp1252" in likely:
        return given or "cp1252"
    if likely[0] is None:
        raise InputError(f"Cannot read {name}: it is damaged, or is no layer or table of a known format.")
    raise InputError(
        f"The text in {name} is not Unicode, and its encoding is unclear. "
        f"Give it, such as --encoding {likely[0]}, or save the file as UTF-8."
    )


def decode(data: bytes, encoding: str, name: str) -> str:
    """Bytes as text. A bad byte spoils only its own character."""
    try:
        return data.decode(encoding, "replace")
    except LookupError:
        raise InputError(f"Cannot read {name}: --encoding {encoding} is unknown. Try cp1250.") from None


def read_table(path: str | Path, encoding: str | None = None, name: str | None = None) -> pd.DataFrame:
    """Read delimited text. Every cell stays text, so that codes keep their zeros; empty cells are NA."""
    path, name = Path(path), name or str(path)
    if not path.is_file():
        raise InputError(f"{name} does not exist.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_BYTES >> 30} GB for a text table. Split it.")
    data = path.read_bytes()
    text = decode(data, encoding_of(data, encoding, name), name)
    # Excel may name the delimiter in a first line and QGIS a CRS. A table copied from a chat has a fence.
    text = re.sub(r"\A\ufeff*((sep=.|#CRS:.*|```\w*)\r?\n)?", "", text).removesuffix("```\n")
    samples = {mark: _first_rows(text, mark) for mark in "\t;,|"}
    delimiter = max(samples, key=lambda mark: _support(samples[mark]))
    if not any(_support(samples[delimiter])):
        delimiter = "\x1f"  # one column
    rows = _first_rows(text, delimiter)
    if not any(map("".join, rows)):
        raise InputError(f"{name} is empty.")
    start = header_row(rows)
    width = len(rows[start])
    cells = _all_cells(text, delimiter, max(map(len, rows)) + 2, name)
    if (stray := (cells.iloc[start:, width:] != "").any(axis=1)).any():
        row = stray.idxmax()
        raise InputError(
            f"{name}: row {row - start} has {cells.columns[cells.loc[row] != ''][-1] + 1} cells under "
            f"{width} headings. Put quotation marks round cells that hold {delimiter!r}."
        )
    _require_whole_last_row(text, delimiter, rows[start:], name)
    return table_from_cells(cells.iloc[start:, :width], name)


def _first_rows(text: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(text[:_FIRST_CHARACTERS], newline="")
    return list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), FIRST_ROWS))


def _support(rows: list[list[str]]) -> tuple[int, int]:
    """How well a delimiter fits: the usual headings that it reveals, and the rows that it splits alike."""
    widths = Counter(len(row) for row in rows if any(row))
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    header = rows[header_row(rows)] if rows else []
    return (usual_headings(header) if len(header) > 1 else 0), (widths[usual] if usual > 1 else 0)


def _all_cells(text: str, delimiter: str, width: int, name: str) -> pd.DataFrame:
    # A first line of numbers gives pandas the width, which no line of the file can be trusted for.
    numbered = delimiter.join(map(str, range(width))) + "\n" + text
    try:
        cells = pd.read_csv(
            io.BytesIO(numbered.encode()),
            sep=delimiter,
            usecols=range(width),
            index_col=False,
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except pd.errors.ParserError:
        raise InputError(
            f"{name} is not a readable table: it is cut short, or its quotation marks do not pair up."
        ) from None
    return cells.set_axis(range(width), axis=1).apply(lambda column: column.str.strip())


def _require_whole_last_row(text: str, delimiter: str, rows: list[list[str]], name: str) -> None:
    """A download that stopped leaves a last line with no end, and with fewer cells than the others."""
    last = text[max(text.rfind("\n"), text.rfind("\r")) + 1 :]
    whole = min((len(row) for row in rows[:-1] if any(row)), default=0)
    if '"' not in last and 0 < last.count(delimiter) < whole - 1:
        raise InputError(f"{name} is cut short: its last line ends at {last[-30:]!r}. Get it again.")


def table_from_cells(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table in some trimmed text cells that start at its headings, less the rows that hold no data."""
    cells = cells.apply(lambda column: column.str.replace(f"^'({_FORMULA})", r"\1", regex=True))
    header, body = cells.iloc[0].tolist(), cells.iloc[1:]
    filled = (body != "").sum(axis=1)
    data = (filled > 0) & ~(body == header).all(axis=1)  # joined files repeat their headings
    if len(header) > 1 and data.any():
        first, last = data.idxmax(), (filled > 1)[::-1].idxmax()
        data[first] = not body.loc[first].str.fullmatch(_UNIT).all()
        if filled.get(last + 1) == 0:
            data.loc[last + 1 :] &= ~body.loc[last + 1 :].sum(axis=1).str.match(_NOTE)
    body = body[data].reset_index(drop=True)
    columns = [
        column.mask(column == "").rename(header[place] or f"column_{place + 1}")
        for place, (_, column) in enumerate(body.items())
        if header[place] or (column != "").any()
    ]
    if not columns:
        raise InputError(f"{name} is empty.")
    return require_distinct_columns(pd.concat(columns, axis=1), name)


def require_distinct_columns(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table, unless two of its columns have one name."""
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()].unique()
        raise InputError(f"{name} has more than one column called {listed(twice)}. Rename one.")
    return table


def find_column(table: pd.DataFrame, *names: str) -> Any:
    """The first of `names` that the table has, whatever its case, spacing or unit in brackets; or None.

    A name that fits several columns equally well finds none of them.
    """
    return match_heading(table.columns, names)


def respelt(table: pd.DataFrame) -> pd.DataFrame:
    """A table that landloom handed out, with its headings as it wrote them, whatever a program did."""
    found = {find_column(table, name): name for name in OWN_COLUMNS if name not in table.columns}
    if find_column(table, "id", "file") and not find_column(table, "origin", "stratum"):
        found.pop(find_column(table, "row"), None)  # in a user's own table, ROW may be a right of way
    return table.rename(columns=found)


def require_column(table: pd.DataFrame, name: str, where: str) -> Any:
    """As `find_column`, but a missing column is an error that lists those there are."""
    if (found := find_column(table, name)) is None:
        raise InputError(f"{where} has no column {name!r}. It has {listed(table.columns, 30)}.")
    first = next(iter(table[found].dropna()[:1].tolist()), None)
    if pd.api.types.is_list_like(first):
        raise InputError(f"The column {found!r} of {where} holds lists or records. Name one of plain values.")
    return found


def to_numbers(column: pd.Series, where: str, *, whole: bool = False) -> pd.Series:
    """Read a column of numbers, with a decimal point or comma, and any marks between thousands.

    In `whole` numbers, such as counts, a mark before three last digits is one between thousands.
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("str").str.normalize("NFKC").str.strip().str.removesuffix("°")
    text = text.str.replace("\u2212", "-").mask(text.str.lower().isin(_NO_VALUE))
    # A space or an apostrophe can only group digits. So can a mark that repeats, or comes before the other.
    for mark, other in (("[ '\u2019]", "[.,]"), (",", r"\."), (r"\.", ",")):
        grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+({other}\d+)?")
        sure = text[grouped].str.contains(f"{mark}.*(?:{mark}|{other})") | (other == "[.,]")
        if sure.any() or (whole and not text.dropna().str.endswith("000").all()):
            text = text.mask(grouped, text.str.replace(mark, "", regex=True))
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    bad = ~(numbers.abs() < float("inf")) & text.notna()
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


def plain_ids(ids: pd.Series, known: pd.Series) -> pd.Series:
    """Ids as text, with those that a spreadsheet formatted (1,001 or 1.001E+03) written as `known` has them.

    An exponent that has rounded some digits away is left, so that it matches nothing.
    """
    if (found := are_among(ids, known) | ids.isna()).all():
        return ids
    text = ids[~found].str.normalize("NFKC")
    parts = text.str.extract(r"^[1-9]\.(\d{1,14})[eE]\+?(\d+)$")
    formatted = text.str.fullmatch(r"[1-9]\d{0,2}([ ,.']\d{3}){1,4}")
    formatted |= parts[0].str.len() == parts[1].astype(float)
    numbers = to_numbers(text[formatted].str.replace("[ ,']", ".", regex=True), "", whole=True)
    text[formatted] = numbers.map("{:.0f}".format).to_numpy()
    return text[are_among(text, known)].reindex(ids.index).fillna(ids)


def are_among(ids: pd.Series, known: pd.Series) -> pd.Series:
    """As `isin`, which is ten times slower on many texts. A missing id is among none."""
    return pd.Series(pd.Index(known.dropna().unique()).get_indexer(ids) >= 0, ids.index)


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
