"""Find a table's headings among titles and notes, and a column by its heading."""

import re
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import Any
from unicodedata import normalize

# Headings that nearly every table given to landloom has one of, and that are seldom a cell's value.
USUAL = frozenset(
    ("label", "landuse", "class", "use", "stratum", "geometry", "wkt", "lon", "lat", "longitude", "latitude")
)
MAX_ROWS_ABOVE = 30
_BRACKETS = r"\(.*\)|\[.*\]"


def heading_key(name: object) -> str:
    """A heading without its case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", normalize("NFKC", str(name)).casefold())


def bare_key(name: object) -> str:
    """The same, and without a unit in brackets."""
    return heading_key(re.sub(_BRACKETS, "", str(name)))


def match_heading(columns: Iterable[Any], names: Sequence[str]) -> Any:
    """The column for the first of `names` that fits exactly one, or None.

    Examples
    --------
    >>> years = ["Use (2010)", "Use (2020)"]
    >>> match_heading(years, ["use (2020)"]), match_heading(years, ["use"]), match_heading(["X (m)"], ["x"])
    ('Use (2020)', None, 'X (m)')
    """
    columns = list(columns)
    for key in (heading_key, bare_key):
        keys = [key(column) for column in columns]
        for name in names:
            if name in columns:
                return name
            if (wanted := heading_key(name)) and keys.count(wanted) == 1:
                return columns[keys.index(wanted)]
    return None


def usual_headings(row: Sequence[str]) -> int:
    """How many of a row's cells are usual headings. A row that holds a number is taken for data."""
    if any(re.fullmatch(r"-?\d+[.,]?\d*", cell.strip()) for cell in row):
        return 0
    return len(USUAL.intersection(bare_key(cell[:100]) for cell in row))


def header_row(rows: Sequence[Sequence[str]]) -> int:
    """The position of the headings among a table's first rows.

    It is the row with the most usual headings, or else the first that is as full as the data.
    """
    filled = {
        place: count for place, row in enumerate(rows) if (count := sum(map(bool, map(str.strip, row))))
    }
    # A title fills one cell, even where a spreadsheet has padded it to the table's width.
    wide = {place: count for place, count in filled.items() if count > 1}
    if not wide:
        return next((place for place in filled if usual_headings(rows[place])), next(iter(filled), 0))
    typical = median_low(wide.values())

    def rank(place: int) -> tuple[int, bool]:
        unnamed_index = not rows[place][0].strip()
        return usual_headings(rows[place]), wide[place] + unnamed_index >= typical

    return max(list(wide)[:MAX_ROWS_ABOVE], key=rank)
