"""The confusion matrix and the scores that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from landloom.core.arrays import Floats, Indices
from landloom.core.summary import plain


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix. A score that is undefined is NaN.

    Attributes
    ----------
    classes
        The classes, in the order of the rows, the columns and every per-class score.
    counts
        Counts or summed weights: a row per mapped class, a column per reference class.
    unlabelled
        By reference class, what the map left without a label. It counts as wrong.
    """

    classes: tuple[Any, ...]
    counts: Floats
    unlabelled: Floats

    @property
    def mapped(self) -> Floats:
        """Total of each class on the map."""
        return np.asarray(self.counts.sum(axis=1))

    @property
    def support(self) -> Floats:
        """Total of each class in the reference."""
        return np.asarray(self.counts.sum(axis=0) + self.unlabelled)

    @property
    def total(self) -> float:
        """Total of everything scored."""
        return float(self.support.sum())

    @property
    def overall_accuracy(self) -> float:
        """Share that the map has right."""
        return float(divide(self.counts.trace(), self.total))

    @property
    def majority_accuracy(self) -> float:
        """Accuracy of a map that shows the commonest reference class everywhere."""
        return float(divide(self.support.max(initial=0), self.total))

    @property
    def kappa(self) -> float:
        """Cohen's kappa: (accuracy - chance) / (1 - chance)."""
        chance = divide(self.mapped @ self.support, self.total**2)
        return float(divide(self.overall_accuracy - chance, 1 - chance))

    @property
    def precision(self) -> Floats:
        """User's accuracy: the share of each mapped class that is right."""
        return divide(self.counts.diagonal(), self.mapped)

    @property
    def recall(self) -> Floats:
        """Producer's accuracy: the share of each reference class that was found."""
        return divide(self.counts.diagonal(), self.support)

    @property
    def f1(self) -> Floats:
        """Harmonic mean of precision and recall; 0 for a class on one side only."""
        return divide(2 * self.counts.diagonal(), self.mapped + self.support)

    @property
    def iou(self) -> Floats:
        """Intersection over union of each class."""
        right = self.counts.diagonal()
        return divide(right, self.mapped + self.support - right)

    @property
    def macro_f1(self) -> float:
        """Mean F1 over the classes that are on the map or in the reference."""
        return _mean_of_defined(self.f1)

    @property
    def mean_iou(self) -> float:
        """Mean IoU over the classes that are on the map or in the reference."""
        return _mean_of_defined(self.iou)

    def figures(self) -> dict[str, Any]:
        """Return the scores and the matrix as plain data for JSON, with None for NaN."""
        names = [str(name) for name in self.classes]
        overall = ("overall_accuracy", "kappa", "macro_f1", "mean_iou", "majority_accuracy")
        by_class = {key: getattr(self, key) for key in ("precision", "recall", "f1", "iou")}
        by_class["support"] = self.support
        return {
            **{key: plain(getattr(self, key)) for key in overall},
            "classes": {
                name: {key: plain(values[i]) for key, values in by_class.items()}
                for i, name in enumerate(names)
            },
            "confusion": {
                "classes": names,
                "rows": "reference",
                "counts": self.counts.T.tolist(),
                "unlabelled": self.unlabelled.tolist(),
            },
        }


def confusion_matrix(
    mapped: ArrayLike,
    reference: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    classes: Iterable[Any] = (),
) -> Confusion:
    """Cross-tabulate mapped labels against reference labels.

    Parameters
    ----------
    mapped, reference
        Names or numbers, of one shape. None, NaN and "" mean no label: such a row is
        left out if it is the reference's, and is wrong if it is the map's.
    weights
        What each row counts for, such as its area.
    classes
        Classes to list first, present or not. Any others follow, sorted.

    Examples
    --------
    >>> confusion_matrix(["a", "a", "b", None], ["a", "b", "b", "b"]).overall_accuracy
    0.5
    """
    names, rows, columns = encode_pairs(mapped, reference, classes)
    side = len(names) + 1
    amounts = None if weights is None else np.ravel(np.asarray(weights, dtype=float))
    cells = np.bincount(rows * side + columns, amounts, minlength=side**2)
    table = cells.reshape(side, side).astype(float)
    return Confusion(names, table[:-1, :-1], table[-1, :-1])


def encode_pairs(
    mapped: ArrayLike, reference: ArrayLike, classes: Iterable[Any] = ()
) -> tuple[tuple[Any, ...], Indices, Indices]:
    """Return the classes, and each side's positions in them; no label is one past the last."""
    sides = [_distinct(mapped), _distinct(reference)]
    found = {value for values, _ in sides for value in values if _is_label(value)}
    ordered = sorted(found, key=lambda value: (isinstance(value, str), value))
    position = {name: i for i, name in enumerate(dict.fromkeys([*classes, *ordered]))}
    rows, columns = (
        np.array([position.get(value, len(position)) for value in values], dtype=np.intp)[inverse]
        for values, inverse in sides
    )
    return tuple(position), rows, columns


def calibration_error(confidence: ArrayLike, right: ArrayLike, *, bins: int = 10) -> float:
    """Return the expected calibration error, over confidence bins of equal width.

    It is the mean, by rows, of the gap between a bin's confidence and its accuracy.
    Rows whose confidence is NaN are left out.
    """
    stated = np.asarray(confidence, dtype=float)
    given = np.isfinite(stated)
    gaps = (stated - np.asarray(right, dtype=float))[given]
    which = np.clip((stated[given] * bins).astype(int), 0, bins - 1)
    return float(divide(np.abs(np.bincount(which, gaps)).sum(), given.sum()))


def divide(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, with NaN wherever the denominator is zero."""
    below = np.asarray(denominator, dtype=float)
    return np.asarray(np.asarray(numerator) / np.where(below == 0, np.nan, below))


def _distinct(labels: ArrayLike) -> tuple[list[Any], Indices]:
    values = np.ravel(labels if hasattr(labels, "dtype") else np.array(labels, dtype=object))
    if values.dtype != object:
        unique, inverse = np.unique(values, return_inverse=True)
        return unique.tolist(), inverse
    # Names mixed with None cannot be sorted, so np.unique will not do.
    seen: dict[Any, int] = {}
    inverse = np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.intp)
    return list(seen), inverse


def _is_label(value: Any) -> bool:
    if isinstance(value, str):
        return value != ""
    return isinstance(value, int | float | np.number | np.bool_) and not np.isnan(value)


def _mean_of_defined(values: Floats) -> float:
    return float(divide(np.nansum(values), np.isfinite(values).sum()))
