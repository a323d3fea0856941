"""Fit the two kinds of `EnsembleMember`."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from landloom.core.arrays import Array, Floats, Indices
from landloom.learning.boosting import BoostedTrees
from landloom.learning.trees import Trees
from landloom.sources.buildings.network import Perceptron, compressed, network_inputs

# Small trees on few features at a time: larger ones learn the places, and do worse in a new one.
_BOOSTING = {
    "learning_rate": 0.12,
    "num_leaves": 16,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.2,
    "max_bin": 31,
    "lambda_l2": 20,
    "extra_trees": True,
}


def fit_trees(rows: Array, codes: Indices, weight: Floats, start: Any, rounds: int, **settings: Any) -> Trees:
    """Fit trees that add to the log odds `start`. Weights that favour a class must be in `start` too."""
    return BoostedTrees(rounds, _BOOSTING | settings).fit(rows, codes, weight, start).trees_


def fit_network(
    rows: Array, codes: Indices, weight: Floats, *, flagged: Any = (), penalty: float, seeds: int
) -> Perceptron:
    """Fit a network from each seed, and join them side by side, which averages their log odds."""
    values, flagged = compressed(rows), np.array(flagged, np.intp)
    mean, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0) + 1e-3
    inputs, weight = network_inputs(rows, mean, scale, flagged), (weight / weight.mean()).astype(np.float32)
    with warnings.catch_warnings(
        action="ignore", category=ConvergenceWarning
    ):  # it is stopped early on purpose
        fits = [
            MLPClassifier(
                (64,), alpha=penalty, max_iter=10, batch_size=256, learning_rate_init=2e-3, random_state=seed
            ).fit(inputs, codes, sample_weight=weight)
            for seed in range(seeds)
        ]
    hidden = np.hstack([np.vstack([fit.coefs_[0], fit.intercepts_[0]]) for fit in fits])
    output = np.vstack([*(fit.coefs_[1] for fit in fits), sum(fit.intercepts_[1] for fit in fits)]) / seeds
    # The penalty leaves many weights so near zero that they would slow every product down.
    hidden, output = (
        np.where(np.abs(layer) < 1e-6, 0, layer).astype(np.float32) for layer in (hidden, output)
    )
    return Perceptron(mean, scale, flagged, hidden, output)
