"""Which of a layer's columns holds its classes, and which hold measures. Names and types decide."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.core.evidence import Study
from landloom.core.summary import Summary
from landloom.io.labels import as_text, clean_labels, titles_as_names
from landloom.io.tables import find_column, require_column, to_numbers
from landloom.io.vectors import attribute_columns
from landloom.sources.context.options import ContextOptions

_ID = re.compile(
    r"(.*[_ ])?(.?|uu|gu|object|global)id(_?\d)?|shape_.*|index|row|column_1|unnamed: 0", re.IGNORECASE
)
_NAME = re.compile(r"(.*[_ ])?(name|nom|nombre|nome|naam|nazwa|address|url|date)", re.IGNORECASE)
_CLASS = re.compile(
    r"zon[aei]|class|klass|clas|categ|kateg|typ|tipo|cod|label|desc|legend|cover|district|overlay|design|usage"
    r"|landuse|nutzung|libell|bestemming|gebruik|funct|funkt"
    r"|(^|[_ ])(use|uso|lu|lc|lulc|kind|dn)($|[_ \d])|^value$",
    re.IGNORECASE,
)


def usable_columns(
    rows: Any, by_region: pd.DataFrame, options: ContextOptions, study: Study, where: str, summary: Summary
) -> Any:
    """The rows without the columns to `ignore`, the regions' ids, and whatever gives away the known labels.

    `by_region` holds those of the columns that have a row for each region.
    """
    ignored = [require_column(rows, column, where) for column in options.ignore]
    rows = rows.drop(columns=[*ignored, find_column(by_region, study.id or "")], errors="ignore")
    if options.hide or not study.representative.any():
        return rows
    chosen = find_column(rows, options.column or "")
    columns = [column for column in attribute_columns(by_region) if column in rows and column != chosen]
    if leaks := [column for column in columns if _leaks(by_region[column], study)]:
        summary.note(
            f"{where}: {listed(leaks, 30)} would flatter the accuracy, and so had no part in the map. "
            "A column is left out if it is the known labels, or says nothing of any region that has none."
        )
    return rows.drop(columns=leaks)


def _leaks(values: pd.Series, study: Study) -> bool:
    """Whether a column could raise the cross-validated accuracy, and yet help no region that is predicted."""
    unlabelled = (study.known.isna() & study.regions.notna()).to_numpy()
    if unlabelled.any():
        return bool(
            values.notna().any() and as_text(values[unlabelled].dropna().drop_duplicates()[:100]).isna().all()
        )
    given = study.representative
    labels = titles_as_names(clean_labels(values[given], study.legend.names), study.legend.titles)
    return bool(labels.equals(study.known[given]))


def number_columns(rows: Any) -> pd.DataFrame:
    """The columns of numbers, ids aside. In a text table they arrive as text; `0101` is a code."""
    numbers = {}
    for column in _attributes(rows):
        values = rows[column]
        if pd.api.types.is_numeric_dtype(values):
            numbers[column] = values.astype(float)
        elif values.dtype in ("str", "string", object):
            with suppress(InputError):
                to_numbers(values[:100], "", whole=True)  # most text fails here, and quickly
                if not (text := values.astype("str")).str.match(r"0\d").any():
                    numbers[column] = _measures(text)
    return pd.DataFrame(numbers, index=rows.index)


def _measures(text: pd.Series) -> pd.Series:
    """Read numbers. `1,200` has a mark between thousands if it stands among the likes of `950`."""
    marked = text[text.str.contains("[.,]")]
    grouped = marked.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}").all()
    with suppress(InputError):
        return to_numbers(text, "", whole=bool(grouped and text.str.fullmatch(r"-?\d{1,3}").any()))
    return to_numbers(text, "", whole=True)


def is_named_as_classes(column: Any) -> bool:
    """Whether a column's name says that it holds classes, as `ZONE_TYPE` or `gridcode` does."""
    return bool(_CLASS.search(str(column)))


def class_column(rows: Any, numbers: pd.DataFrame, where: str, name: str) -> Any:
    """The column of classes, or None. Where several could be it, the user has to choose."""
    texts = [
        column
        for column in _attributes(rows.select_dtypes(["str", "object", "category", "geometry"]))
        if column not in numbers and (is_named_as_classes(column) or not _NAME.fullmatch(str(column)))
    ]
    whole = [column for column, values in numbers.items() if (values.dropna() % 1 == 0).all()]
    candidates = (
        [column for column in texts if is_named_as_classes(column) and not _NAME.fullmatch(str(column))]
        or [*texts, *filter(is_named_as_classes, whole)]
        or (whole if len(whole) == 1 else [])
    )
    if len(candidates) > 1:
        raise InputError(
            f"{where} has several columns that could be its classes: {listed(candidates, 30)}. "
            f"Choose one with --set context.{name}.column={candidates[0]}, "
            'or in the project file, where column = "" means that there is none.'
        )
    return next(iter(candidates), None)


def _attributes(rows: Any) -> list[Any]:
    return [
        name for name in attribute_columns(rows) if not _ID.fullmatch(str(name)) and rows[name].notna().any()
    ]
