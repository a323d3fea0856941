"""Trees and forests, fitted by scikit-learn and then held as arrays."""

from dataclasses import dataclass, field
from typing import Any, Self

from landloom.core.arrays import Array, Floats, Indices
from landloom.learning.trees import Trees


@dataclass
class Forest:
    """An estimator around scikit-learn's decision tree, random forest or extra trees.

    `trees_` gives the same probabilities as `model` would, faster, and can be saved.
    """

    model: Any
    trees_: Trees = field(init=False, repr=False, compare=False)

    def fit(self, rows: Array, codes: Indices, sample_weight: Array | None = None) -> Self:
        """Learn from (rows, features), which may hold NaN."""
        from sklearn.base import clone

        self.trees_ = Trees.from_sklearn(clone(self.model).fit(rows, codes, sample_weight=sample_weight))
        return self

    def predict_proba(self, rows: Array) -> Floats:
        """Give probabilities, shape (rows, classes)."""
        return self.trees_.predict_proba(rows)
