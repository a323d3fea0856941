"""A table with no shapes as a context layer, joined to the regions by their id."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.core.evidence import Study
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.labels import clean_labels, join_table
from landloom.io.tables import find_column, require_column
from landloom.io.vectors import attribute_columns
from landloom.sources.context.columns import class_column, is_named_as_classes, number_columns, usable_columns
from landloom.sources.context.options import ContextOptions


@dataclass(frozen=True)
class JoinedTable:
    """A row for each region: whether the table `lists` it, its value in `column`, and its numbers."""

    lists: pd.Series
    values: pd.Series
    column: str
    numbers: pd.DataFrame

    @classmethod
    def join(cls, rows: Any, options: ContextOptions, study: Study, name: str, summary: Summary) -> Self:
        """Join a table's rows to the regions, and stop if none matches."""
        where = name_of(options.path, f"The table {name}")
        ours, key = _join_keys(rows, options, study, where, name)
        rows = rows[list(dict.fromkeys([key, *attribute_columns(rows)]))]
        table = join_table(ours, rows, key, where, summary, "values")
        lists = table.pop(key).notna()
        usable = usable_columns(table, table, options, study, where, summary)
        numbers = number_columns(usable)
        if options.column is None:
            found = class_column(usable, numbers, where, name)
            # A lone column of whole numbers is as likely to count floors as to hold codes.
            if found in numbers and not (is_named_as_classes(found) or options.means):
                found = None
        else:
            found = require_column(usable, options.column, where) if options.column else None
        if found is None and numbers.columns.empty and usable.shape == table.shape:
            raise InputError(f"{where} has no column of numbers or classes. It has {listed(rows.columns)}.")
        values = pd.Series(None, table.index, dtype="str") if found is None else clean_labels(usable[found])
        return cls(lists, values, "" if found is None else str(found), numbers)

    def overlay(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `region`, `value` and `share` of each class, and measures, NaN where there is no row."""
        pairs = pd.DataFrame({"region": self.values.index, "value": self.values, "share": 1.0}).dropna()
        return pairs, self.numbers.add_prefix("mean:").assign(covered=np.where(self.lists, 1, np.nan))


def _join_keys(
    rows: Any, options: ContextOptions, study: Study, where: str, name: str
) -> tuple[pd.Series, Any]:
    """The regions' ids, and the table's column of them."""
    id = study.id or options.id or "id"
    ours, key = find_column(study.rows, id), find_column(rows, options.id or id)
    if study.id is None and (ours is None or key is None):
        raise InputError(
            f"{where} has no shapes, nor lon and lat. To join it to the regions, say with --id which column "
            f"names them. Its columns are {listed(rows.columns, 30)}."
        )
    if key is None:
        raise InputError(
            f"{where} has no column {options.id or id!r} by which to join it to the regions. It has "
            f"{listed(rows.columns, 30)}. Name its column of ids with --set context.{name}.id=COLUMN."
        )
    return study.rows[ours], key
