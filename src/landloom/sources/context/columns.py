"""Which of a layer's columns holds its classes, and which hold measures. Names and types decide."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.io.tables import to_numbers
from landloom.io.vectors import attribute_columns

_ID = re.compile(r"(.*[_ ])?(.?|uu|gu|object|global)id(_?\d)?|shape_.*|index", re.IGNORECASE)
_NAME = re.compile(r"(.*[_ ])?(name|nom|nombre|nome|naam|nazwa|address|url|date)", re.IGNORECASE)
_CLASS = re.compile(
    r"zon[aei]|class|klass|clas|categ|kateg|typ|tipo|cod|label|desc|legend|cover|district|overlay|design|usage"
    r"|landuse|nutzung|libell|bestemming|gebruik|funct|funkt"
    r"|(^|[_ ])(use|uso|lu|lc|lulc|kind|dn|value)($|[_ \d])",
    re.IGNORECASE,
)


def number_columns(rows: Any) -> pd.DataFrame:
    """The columns of numbers, ids aside. In a text table they arrive as text; `0101` is a code."""
    numbers = {}
    for column in _attributes(rows):
        values = rows[column]
        if pd.api.types.is_numeric_dtype(values):
            numbers[column] = values.astype(float)
        elif values.dtype == "str" and not values.str.contains(r"^0\d|[^\W\deE]").any():
            with suppress(InputError):
                numbers[column] = to_numbers(values, "")
    return pd.DataFrame(numbers, index=rows.index)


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
            f"Choose one with --set context.{name}.column={candidates[0]}, or in the project file."
        )
    return next(iter(candidates), None)


def _attributes(rows: Any) -> list[Any]:
    return [
        name for name in attribute_columns(rows) if not _ID.fullmatch(str(name)) and rows[name].notna().any()
    ]
