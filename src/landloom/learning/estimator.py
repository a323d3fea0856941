"""The contract that every learner keeps. It is scikit-learn's, so any of its classifiers will do."""

from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from landloom.core.arrays import Array, Floats, Indices
from landloom.core.options import Run
from landloom.learning.folds import out_of_fold


class Estimator(Protocol):
    """The constructor stores settings, `fit` learns, and what was learned has names that end in ``_``."""

    def fit(self, rows: Array, codes: Indices, /) -> Any:
        """Learn from (rows, features) and class numbers, which run from 0 with none missing. Return self."""

    def predict_proba(self, rows: Array, /) -> Array:
        """Give probabilities, shape (rows, classes)."""


def fit_predict(
    estimator: Estimator, rows: Array, codes: Indices, others: Array, classes: int, **by_row: Array
) -> Floats:
    """Fit a copy of `estimator`, and give its probabilities for the rows `others`.

    The result has `classes` columns, with 0 for a class that `codes` lacks. `by_row` is passed to `fit`.
    """
    present, renumbered = np.unique(codes, return_inverse=True)
    result = np.zeros((len(others), classes))
    if len(present) == 1:
        result[:, present] = 1
    elif len(others):
        result[:, present] = deepcopy(estimator).fit(rows, renumbered, **by_row).predict_proba(others)
    return result


def cross_val_proba(
    estimator: Estimator,
    rows: Array,
    codes: Indices,
    folds: Indices,
    classes: int,
    *,
    run: Run | None = None,
    label: str = "",
    **by_row: Array,
) -> Floats:
    """Give each row's probabilities from a fit that did not see its fold. NaN where there is no such fit.

    `by_row` has arguments of `fit` with one value for each row, such as ``sample_weight``.
    """

    def predict(train: Indices, test: Indices) -> Floats:
        own = {name: values[train] for name, values in by_row.items()}
        return fit_predict(estimator, rows[train], codes[train], rows[test], classes, **own)

    return out_of_fold(predict, folds, (classes,), run=run, label=label)
