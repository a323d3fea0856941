"""Labels as users type them, and tables of labels joined to the rows that they speak of."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.crs import to_metric
from landloom.core.errors import InputError, listed
from landloom.core.legend import label_key
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.tables import find_column, require_column, respelt, to_numbers
from landloom.io.vectors import read_rows

LABEL_COLUMNS = ("land_use", "label", "class", "use")
SAME_PLACE_M = 1.0
THIN = 10  # a class with fewer examples is reported
# What Excel and ArcGIS put in a cell that has no value. `NA` and `None` may be classes.
_NO_LABEL = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "<Null>")


def as_text(values: pd.Series) -> pd.Series:
    """Labels or ids as trimmed text, NA where empty. The number 101.0 is `101`; the text `0101` stays."""

    def text(value: Any) -> str | None:
        whole = isinstance(value, float | np.floating) and float(value).is_integer()
        return " ".join(str(int(value) if whole else value).split()) or None

    codes, distinct = pd.factorize(values)
    found = [None if word in _NO_LABEL else word for word in map(text, distinct)]
    if all(
        re.fullmatch(r"-?\d+[.,](?!000$)0+", word) for word in found if word
    ):  # a column of doubles, saved as text
        found = [word and re.split("[.,]", word)[0] for word in found]
    words = np.array([*found, None], dtype=object)
    return pd.Series(words[codes], index=values.index, name=values.name, dtype="str")


def clean_labels(values: pd.Series, names: Iterable[str] = ()) -> pd.Series:
    """One spelling for labels that differ in case or spaces: that in `names`, else the commonest."""
    labels = as_text(values)
    counts = labels.value_counts()
    spelling = {label_key(name): name for name in names}
    for label in sorted(counts.index, key=lambda label: (-counts[label], label.swapcase())):
        spelling.setdefault(label_key(label), label)
    return labels.map({label: spelling[label_key(label)] for label in counts.index}).astype("str")


def report_thin(labels: pd.Series, summary: Summary, what: str = "examples") -> None:
    """Name the classes that have only a handful of examples."""
    counts = labels.value_counts()
    if thin := [f"{name} ({count})" for name, count in counts[counts < THIN].items()]:
        summary.note(f"Thin classes, with under {THIN} {what}: {listed(thin)}.")


def join_labels(
    rows: pd.DataFrame, table: pd.DataFrame, column: Any, id: str, name: str, summary: Summary
) -> pd.Series:
    """For each of `rows`, the label that `table` gives its id."""
    ours = as_text(rows[require_column(rows, id, "The input")])
    given = pd.DataFrame(
        {"id": as_text(table[require_column(table, id, name)]), "label": clean_labels(table[column])}
    )
    summary.skip_rows(f"labels with no {id}", (given.id.isna() & given.label.notna()).to_numpy())
    given = given.dropna().drop_duplicates()
    if (twice := given.id.duplicated()).any():
        raise InputError(f"{name} gives different labels to one {id}: {listed(given.id[twice].unique())}.")
    matched = given.id.isin(ours)
    if len(given) and not matched.any():
        theirs, own = listed(given.id, 3), listed(ours.dropna(), 3)
        raise InputError(f"No {id} in {name} ({theirs}) matches one in the input ({own}).")
    summary.skip(f"labels whose {id} matches no row", given.id[~matched])
    return ours.map(given.set_index("id").label).astype("str")


def _numbered_alike(rows: pd.DataFrame, table: pd.DataFrame, id: str | None) -> bool:
    """Whether the table's `row`, as map.html writes it, can join it, even where ids are empty or repeat."""
    if "row" not in table.columns or id is None:
        return "row" in table.columns
    ours, theirs = find_column(rows, id), find_column(table, id)
    if ours is None or theirs is None:
        return False
    places = pd.to_numeric(table["row"], errors="coerce") - 1
    found = as_text(rows[ours]).reset_index(drop=True).reindex(places)
    return bool(
        places.notna().all() and found.fillna("").tolist() == as_text(table[theirs]).fillna("").tolist()
    )


def _where_they_were(rows: pd.DataFrame, table: pd.DataFrame, name: str, summary: Summary) -> pd.DataFrame:
    """Renumber a page's corrections by their positions, if the rows have been sorted or made anew since."""
    if not (isinstance(rows, gpd.GeoDataFrame) and rows.crs and {"origin", "lon", "lat"} <= set(table)):
        return table
    shapes = to_metric(rows.geometry).make_valid().reset_index(drop=True)
    lon, lat, number = (to_numbers(table[column], name) for column in ("lon", "lat", "row"))
    spots = gpd.GeoSeries.from_xy(lon, lat, crs=4326).to_crs(shapes.crs).to_numpy()
    own = shapes.reindex(number - 1).to_numpy()
    placed = (lon.abs() + lat.abs() > 0).to_numpy()
    moved = placed & ~shapely.dwithin(own, spots, SAME_PLACE_M)
    if not moved.any():
        return table
    line, row = shapely.STRtree(shapes.to_numpy()).query(spots, "intersects")
    largest_first = np.argsort(-shapely.area(shapes.to_numpy()[row]), kind="stable")
    holder = np.full(len(table), np.nan)
    holder[line[largest_first]] = row[largest_first] + 1
    number = number.mask(moved, holder)
    lost = moved & (number.isna() | number.duplicated(keep=False)).to_numpy()
    summary.note(f"The rows have changed since {name} was made, so its labels were placed by position.")
    summary.skip_rows("labels that now fall in no row, or in one with another", lost)
    return table.assign(row=number)[~lost]


def read_known(
    rows: pd.DataFrame,
    known: Any,
    *,
    id: str | None,
    summary: Summary,
    names: Iterable[str] = (),
    encoding: str | None = None,
) -> pd.Series:
    """The known label of each row, or NA, numbered from 0.

    `known` is None, a column of `rows`, a Series with a label for each row, or a table (or its path)
    that `id` joins to them. With no `id`, the table's column `row` (counted from 1) or `id` does.
    """
    if known is None:
        labels = pd.Series(None, index=rows.index, dtype="str")
    elif isinstance(known, pd.Series):
        labels = known if known.index.equals(rows.index) else known.reindex(rows.index)
    elif isinstance(known, pd.DataFrame) or (known not in rows.columns and Path(known).suffix):
        name, table = name_of(known, "The known labels"), respelt(read_rows(known, encoding=encoding))
        asked = id and find_column(table, id)
        if _numbered_alike(rows, table, id):
            table = _where_they_were(rows, table, name, summary)
            rows, id = pd.DataFrame({"row": np.arange(len(rows)) + 1}), "row"
        id = id or find_column(table, "id")
        if id is None:
            raise InputError(f"Say with --id which column joins {name} to the rows: {listed(table.columns)}.")
        others = [
            column for column in table.columns if column not in (find_column(table, id), asked, "geometry")
        ]
        column = others[0] if len(others) == 1 else find_column(table[others], *LABEL_COLUMNS)
        if column is None:
            raise InputError(f"{name} needs a column called one of {listed(LABEL_COLUMNS)}.")
        labels = join_labels(rows, table, column, id, name, summary)
    else:
        labels = rows[require_column(rows, str(known), "The input")]
    return clean_labels(labels, names).reset_index(drop=True)
