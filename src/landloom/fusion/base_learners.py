"""Two learners that err differently: boosted trees, and a logistic regression, the better with few labels.

Each gives, for each class, the log of how much likelier the features make it than it was beforehand.
That is 0 for a class of which it has no examples, so such a class is left to the other evidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.learning.boosting import BoostedTrees
from landloom.learning.estimator import Estimator
from landloom.learning.softmax import softmax
from landloom.learning.trees import Trees

ROUNDS = (50, 120)  # one for each 20 examples, within these
BOOSTING = {
    "learning_rate": 0.13,
    "num_leaves": 16,
    "feature_fraction": 0.3,
    "extra_trees": True,
    "max_bin": 31,
    "min_data_in_bin": 1,
    "deterministic": True,
}
RIDGE = 60.0
AREA_POWER = 0.35
FLOOR = 1e-3
# As model files name the arrays. Those of landloom 0.1 and 0.2 also have a hidden layer.
_LAYERS = ("hidden", "output")


@dataclass(frozen=True)
class BaseLearners:
    """Both learners, fitted. A `prior` holds each class's share of the training, 0 if it had no part.

    `trees` may also be the user's own estimator. `layers` are the regression's weights and bias.
    """

    trees: Any
    tree_prior: Floats
    layers: list[tuple[Array, Array]]
    linear_prior: Floats

    @classmethod
    def fit(
        cls, rows: Singles, codes: Indices, areas: Floats, classes: int, seed: int, own: Estimator | None
    ) -> Self:
        """Learn from standardised rows. The user's `own` estimator takes the place of the trees."""
        counts = np.bincount(codes, minlength=classes)
        present, shares = counts > 0, np.sqrt(counts) / np.sqrt(counts).sum()
        weights, bias = np.zeros((rows.shape[1], classes), np.float32), np.zeros(classes, np.float32)
        if present.sum() < 2:
            return cls(None, shares, [(weights, bias)], shares)
        codes = (np.cumsum(present) - 1)[codes]
        kept, weight = _thinned(codes, areas, seed)
        weights[:, present], bias[present] = _fit_linear(np.nan_to_num(rows[kept]), codes[kept], weight)
        if own is not None:
            return cls(_imputing(own).fit(rows, codes), counts / len(codes), [(weights, bias)], shares)
        settings = BOOSTING | {
            "min_data_in_leaf": int(np.clip(len(codes) // 30, 3, 15)),
            "lambda_l2": np.clip(len(codes) / 400, 2, 20),
            "seed": seed % 2**31,
        }
        trees = (
            BoostedTrees(int(np.clip(len(codes) // 20, *ROUNDS)), settings)
            .fit(rows[kept], codes[kept], weight)
            .trees_
        )
        return cls(trees, shares, [(weights, bias)], shares)

    def log_ratios(self, rows: Singles) -> Floats:
        """Log likelihood ratios, shape (rows, classes, 2): the trees', then the regression's."""
        ratios = np.zeros((len(rows), len(self.linear_prior), 2))
        if self.trees is not None and len(rows):
            own = self.tree_prior > 0
            ratios[:, own, 0] = np.log(self.trees.predict_proba(rows) / self.tree_prior[own] + FLOOR)
        values = np.nan_to_num(rows)
        for weights, bias in self.layers[:-1]:
            values = np.maximum(values @ weights + bias, 0)
        (weights, bias), own = self.layers[-1], self.linear_prior > 0
        ratios[:, own, 1] = np.log(
            softmax((values @ weights + bias)[:, own]) / self.linear_prior[own] + FLOOR
        )
        return ratios

    def to_arrays(self) -> dict[str, Array]:
        """Everything as named arrays, for a model file."""
        arrays = {"tree_prior": self.tree_prior, "network_prior": self.linear_prior}
        arrays["output"], arrays["output_bias"] = self.layers[-1]
        return arrays | ({} if self.trees is None else self.trees.to_arrays("trees_"))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The reverse of `to_arrays`."""
        trees = Trees.from_arrays(arrays, "trees_") if "trees_starts" in arrays else None
        layers = [(arrays[name], arrays[f"{name}_bias"]) for name in _LAYERS if name in arrays]
        return cls(trees, arrays["tree_prior"], layers, arrays["network_prior"])


def _thinned(codes: Indices, areas: Floats, seed: int) -> tuple[Indices, Floats]:
    """Rows to learn from, and their weights.

    Most of a city's parcels are like houses, and a sample of them teaches as much. Large ones are kept.
    The weights go half way to equal classes, so that rare ones are learned. Within a class, a large region
    counts for more, since it is more of the map.
    """
    counts = np.bincount(codes)[codes]
    most = np.clip(len(codes) // 5, 1500, 8000)
    chance = np.minimum(most / counts * np.maximum(areas / np.median(areas) / 1.5, 1), 1)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(codes)) < chance)
    size = np.clip(areas / np.median(areas), 1, 100) ** AREA_POWER
    weights = (size * np.sqrt(counts) / np.bincount(codes, size)[codes] / chance)[kept]
    return kept, weights / weights.mean()


def _fit_linear(rows: Singles, codes: Indices, weights: Floats) -> tuple[Array, Array]:
    """scikit-learn's solver, since Newton's method is too slow for thousands of coefficients."""
    fit = LogisticRegression(C=1 / RIDGE, tol=1e-3, max_iter=1000).fit(rows, codes, weights)
    if len(fit.classes_) == 2:
        return fit.coef_.T * [0, 1], fit.intercept_ * [0, 1]
    return fit.coef_.T, fit.intercept_


def _imputing(estimator: Estimator) -> Any:
    """A copy of the estimator that reads a missing feature as its median, since few accept NaN."""
    return make_pipeline(FunctionTransformer(np.nan_to_num), clone(estimator, safe=False))
