"""Labels as users type them, and tables of labels joined to the rows that they speak of."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.crs import to_metric
from landloom.core.errors import InputError, listed
from landloom.core.known import KNOWN, ORIGINS, KnownLabels
from landloom.core.legend import label_key
from landloom.core.options import is_url, name_of
from landloom.core.summary import Summary
from landloom.io.tables import are_among, find_column, plain_ids, require_column, respelt, to_numbers
from landloom.io.vectors import attribute_columns, read_rows

LABEL_COLUMNS = ("land_use", "label", "class", "use")
SAME_PLACE_M = 1.0
SAME_REGION = 0.15  # how far a region's middle may move, in widths, when the regions are made anew
THIN = 10  # a class with fewer examples is reported
# What Excel and ArcGIS put in a cell that has no value. `NA` and `None` may be classes.
_NO_LABEL = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "<Null>")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")  # the other control characters count as spaces


def as_text(values: pd.Series) -> pd.Series:
    """Labels or ids as trimmed text, NA where empty. The number 101.0 is `101`; the text `0101` stays."""

    def text(value: Any) -> str | None:
        whole = isinstance(value, float | np.floating) and float(value).is_integer()
        word = unicodedata.normalize("NFC", str(int(value) if whole else value))
        return " ".join(_CONTROL.sub("", word).split()) or None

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


def titles_as_names(labels: pd.Series, titles: Mapping[str, str], names: Iterable[str] = ()) -> pd.Series:
    """Read a class's title, as a map's key shows it, as that class. `titles` is by the classes' names.

    A title that two classes share, or that is a class's name or one of `names`, is left as it is.
    """
    keys = pd.Series(list(titles), [label_key(title) for title in titles.values()], dtype="str")
    meant = keys[~keys.index.duplicated(keep=False)].drop(
        list(map(label_key, [*titles, *names])), errors="ignore"
    )
    return labels.map({one: meant.get(label_key(one), one) for one in labels.dropna().unique()}).astype("str")


def report_thin(labels: pd.Series, summary: Summary, what: str = "examples") -> None:
    """Name the classes that have only a handful of examples."""
    counts = labels.value_counts()
    if thin := [f"{name} ({count})" for name, count in counts[counts < THIN].items()]:
        summary.note(f"Thin classes, with under {THIN} {what}: {listed(thin)}.")


def join_labels(
    rows: pd.DataFrame, table: pd.DataFrame, column: Any, id: str, name: str, summary: Summary
) -> pd.Series:
    """For each of `rows`, the label that `table` gives its id."""
    ours = rows[require_column(rows, id, "The input")]
    given = pd.DataFrame({id: table[require_column(table, id, name)], 0: clean_labels(table[column])})
    return join_table(ours, given, id, name, summary, "labels")[0].set_axis(rows.index).rename(ours.name)


def join_table(
    ours: pd.Series, table: pd.DataFrame, id: Any, name: str, summary: Summary, what: str
) -> pd.DataFrame:
    """For each of our ids, numbered from 0, the row of `table` that has it in the column `id`, or NA.

    A row that is repeated counts once. `what` is what messages call the rows.
    """
    ours, given = as_text(ours), table.reset_index(drop=True)
    given[id] = plain_ids(as_text(given[id]), ours)
    filled = given.drop(columns=id).notna().any(axis=1)
    summary.skip_rows(f"{what} with no {id}", (given[id].isna() & filled).to_numpy())
    given = given[given[id].notna() & filled].drop_duplicates()
    if (twice := given[id].duplicated()).any():
        raise InputError(f"{name} gives different {what} to one {id}: {listed(given[id][twice].unique())}.")
    matched = are_among(given[id], ours)
    if len(given) and not matched.any():
        theirs, own = listed(given[id], 3), listed(ours.dropna(), 3)
        raise InputError(f"No {id} in {name} ({theirs}) matches one in the input ({own}).")
    summary.skip(f"{what} whose {id} matches no row", given[id][~matched])
    return given.set_index(id, drop=False).reindex(ours).reset_index(drop=True)


def _numbered_alike(rows: pd.DataFrame, table: pd.DataFrame, id: str | None) -> bool:
    """Whether the table's `row`, as map.html writes it, can join it, even where ids are empty or repeat."""
    if "row" not in table.columns or id is None:
        return "row" in table.columns
    ours, theirs = find_column(rows, id), find_column(table, id)
    if ours is None or theirs is None:
        return theirs is None and {"origin", "lon", "lat"} <= set(table.columns)
    places = pd.to_numeric(table["row"], errors="coerce") - 1
    found = as_text(rows[ours]).reset_index(drop=True).reindex(places)
    return bool(
        places.notna().all() and found.fillna("").tolist() == as_text(table[theirs]).fillna("").tolist()
    )


def _positions(rows: pd.DataFrame, table: pd.DataFrame, name: str) -> tuple[Any, Any] | None:
    """The rows' shapes and the labels' points in metres, if the table came from a map. No point is None."""
    if not (isinstance(rows, gpd.GeoDataFrame) and rows.crs and {"origin", "lon", "lat"} <= set(table)):
        return None
    shapes = to_metric(rows.geometry).make_valid()
    lon, lat = (to_numbers(table[column], name) for column in ("lon", "lat"))
    points = gpd.GeoSeries.from_xy(lon, lat, crs=4326).to_crs(shapes.crs).to_numpy()
    return shapes.to_numpy(), np.where(lon.abs() + lat.abs() > 0, points, np.array(None))


def _another_map(name: str, reason: str) -> InputError:
    return InputError(f"{name} was made for another map: {reason}. Give the regions that it was made from.")


def _renumbered(shapes: Any, points: Any, table: pd.DataFrame, name: str, summary: Summary) -> pd.DataFrame:
    """Renumber a map's labels by their positions, if the rows have been sorted or made anew since."""
    number = to_numbers(table["row"], name, whole=True)
    own = gpd.GeoSeries(shapes).reindex(number - 1).to_numpy()
    moved = ~shapely.is_missing(points) & ~shapely.dwithin(own, points, SAME_PLACE_M)
    if not moved.any():
        return table
    line, row = shapely.STRtree(shapes).query(np.where(moved, points, np.array(None)), "intersects")
    # A map's position for a region is its middle, so the same region has it there again.
    middles = shapely.centroid(shapes[row]), shapely.point_on_surface(shapes[row])
    off_centre = shapely.distance(middles, points[line]).min(axis=0) / np.sqrt(shapely.area(shapes[row]))
    same = len(np.unique(line[off_centre <= SAME_REGION]))
    if 2 * (same + (~moved).sum()) < len(np.unique(line)) + (~moved).sum():
        raise _another_map(name, "its labels were given to regions of other shapes")
    best_last = np.argsort(-off_centre, kind="stable")
    holder = np.full(len(table), np.nan)
    holder[line[best_last]] = row[best_last] + 1
    new = number.mask(moved, holder)
    lost = moved & (new.isna() | (number.groupby(new).transform("nunique") > 1)).to_numpy()
    summary.note(f"The rows have changed since {name} was made, so its labels were placed by position.")
    summary.skip_rows("labels that now fall in no row, or in one with another", lost)
    return table.assign(row=new)[~lost]


def _origins(table: pd.DataFrame, label_column: Any, name: str) -> pd.Series:
    """Each line's place in `ORIGINS`. An `origin` column that holds none of them is about something else."""
    column = find_column(table.drop(columns=label_column), "origin")
    if column is None or not (given := as_text(table[column]).str.lower()).isin(ORIGINS).any():
        return pd.Series(ORIGINS.index(KNOWN), table.index)
    if strange := set(given.dropna()) - set(ORIGINS):
        raise InputError(f"{name} has the origin {listed(sorted(strange))}. Use one of {listed(ORIGINS)}.")
    return given.fillna(KNOWN).map(ORIGINS.index)


def _read_table(
    rows: pd.DataFrame, table: pd.DataFrame, id: str | None, name: str, summary: Summary
) -> KnownLabels:
    asked, positions = id and find_column(table, id), _positions(rows, table, name)
    if positions is not None and not shapely.is_missing(positions[1]).all():
        found = shapely.STRtree(positions[0]).query(positions[1], "dwithin", SAME_PLACE_M)
        if not found.size:
            raise _another_map(name, "none of its positions lies in a region")
    if _numbered_alike(rows, table, id):
        table = table if positions is None else _renumbered(*positions, table, name, summary)
        if (last := pd.to_numeric(table["row"], errors="coerce").max()) > len(rows):
            raise _another_map(name, f"it labels row {last:,.0f}, and there are {len(rows):,}")
        rows, id = pd.DataFrame({"row": np.arange(len(rows)) + 1}), "row"
    id = id or find_column(table, "id")
    if id is None:
        raise InputError(f"Say with --id which column joins {name} to the rows: {listed(table.columns)}.")
    key = require_column(table, id, name)
    others = [column for column in attribute_columns(table) if column not in (key, asked)]
    column = others[0] if len(others) == 1 else find_column(table[others], *LABEL_COLUMNS)
    if column is None:
        raise InputError(f"{name} needs a column called one of {listed(LABEL_COLUMNS)}.")
    labels = join_labels(rows, table, column, id, name, summary)
    given = table[as_text(table[column]).notna()]
    # A label that stands twice has the first of its origins, in the order of ORIGINS.
    ours, ranks = as_text(rows[require_column(rows, id, "The input")]), _origins(given, column, name)
    origin = ours.map(ranks.groupby(plain_ids(as_text(given[key]), ours)).min()).map(dict(enumerate(ORIGINS)))
    return KnownLabels.of(labels.reset_index(drop=True), origin.reset_index(drop=True))


def label_sets(known: Any) -> list[Any]:
    """The sets of labels that a `known` option names: none, one or several."""
    return [] if known is None else list(known) if isinstance(known, list | tuple) else [known]


def read_label_sets(
    rows: pd.DataFrame,
    known: Any,
    *,
    id: str | None,
    summary: Summary,
    names: Iterable[str] = (),
    encoding: str | None = None,
) -> KnownLabels:
    """The known label of each row, and its origin.

    `known` is None, a set of labels, or a list of sets, of which the later win. A set is a column of
    `rows`, a Series with a label for each row, or a table (or its path) that `id` joins to them. With no
    `id`, the table's column `row` (counted from 1) or `id` does. Only a table can give an `origin`.
    """

    def read(given: Any) -> KnownLabels:
        if isinstance(given, KnownLabels):
            return given
        if isinstance(given, pd.Series):
            labels = given if given.index.equals(rows.index) else given.reindex(rows.index)
        elif (
            isinstance(given, pd.DataFrame)
            or is_url(given)
            or (given not in rows.columns and Path(given).suffix)
        ):
            table = respelt(read_rows(given, encoding=encoding)).reset_index(drop=True)
            return _read_table(rows, table, id, name_of(given, "The known labels"), summary)
        else:
            labels = rows[require_column(rows, str(given), "The input")]
        return KnownLabels.of(as_text(labels).reset_index(drop=True))

    result, spellings = KnownLabels.of(pd.Series(None, index=range(len(rows)), dtype="str")), list(names)
    for found in map(read, label_sets(known)):
        labels = clean_labels(found.labels, [*result.labels.dropna().unique(), *spellings])
        result = result.overlaid(KnownLabels(labels, found.origin))
    return result


def read_known(rows: pd.DataFrame, known: Any, **how: Any) -> pd.Series:
    """The labels alone, of `read_label_sets`."""
    return read_label_sets(rows, known, **how).labels
