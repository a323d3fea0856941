"""Two learners that err differently: boosted trees and a small network.

Each gives, for each class, the log of how much likelier the features make it than it was beforehand.
That is 0 for a class of which it has no examples, so such a class is left to the other evidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.learning.boosting import boost
from landloom.learning.softmax import softmax
from landloom.learning.trees import Trees

LEAST_FOR_TREES = 8  # examples of a class
ROUNDS = 120
BOOSTING = {
    "learning_rate": 0.13,
    "num_leaves": 16,
    "feature_fraction": 0.15,
    "extra_trees": True,
    "max_bin": 31,
    "deterministic": True,
}
HIDDEN, STEPS, BATCH = 128, 500, 256
DROPOUT, DECAY, RATE = 0.3, 2.0, 0.01
_LAYERS = ("hidden", "hidden_bias", "output", "output_bias")


@dataclass(frozen=True)
class Experts:
    """Both learners, fitted. A `prior` holds each class's share of the training, 0 if it had no part."""

    trees: Trees | None
    tree_prior: Floats
    network: list[Singles]
    network_prior: Floats

    @classmethod
    def fit(cls, rows: Singles, codes: Indices, sizes: Floats, classes: int, seed: int) -> Self:
        """Learn from standardised rows. `sizes` are the regions' areas."""
        counts = np.bincount(codes, minlength=classes)
        # Half way to equal classes: rare ones are learned, and common ones keep most of their examples' say.
        weights: Floats = 1 / np.sqrt(counts[codes])
        shares = np.sqrt(counts)
        rng = np.random.default_rng(seed)
        network = _fit_network(rows, codes, weights, classes, rng)
        common = counts >= LEAST_FOR_TREES
        trees = None
        if common.sum() >= 2:
            own = common[codes]
            renumbered = (np.cumsum(common) - 1)[codes[own]]
            trees = _fit_trees(rows[own], renumbered, weights[own], sizes[own], rng)
        return cls(trees, shares * common / max(shares @ common, 1), network, shares / shares.sum())

    def predict(self, rows: Singles) -> Floats:
        """Log likelihood ratios, shape (rows, classes, 2): the trees', then the network's."""
        ratios = np.zeros((len(rows), len(self.network_prior), 2))
        if self.trees is not None:
            own = self.tree_prior > 0
            ratios[:, own, 0] = np.log(self.trees.predict(rows) / self.tree_prior[own] + 1e-3)
        own = self.network_prior > 0
        scores = _forward(self.network, np.nan_to_num(rows))[1]
        ratios[:, own, 1] = np.log(softmax(scores[:, own]) / self.network_prior[own] + 1e-3)
        return ratios

    def to_arrays(self) -> dict[str, Array]:
        """Everything as named arrays, for a model file."""
        priors = {"tree_prior": self.tree_prior, "network_prior": self.network_prior}
        trees = {} if self.trees is None else self.trees.to_arrays("trees_")
        return priors | trees | dict(zip(_LAYERS, self.network, strict=True))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The reverse of `to_arrays`."""
        trees = Trees.from_arrays(arrays, "trees_") if "trees_starts" in arrays else None
        return cls(trees, arrays["tree_prior"], [arrays[name] for name in _LAYERS], arrays["network_prior"])


def _fit_trees(
    rows: Singles, codes: Indices, weights: Floats, sizes: Floats, rng: np.random.Generator
) -> Trees:
    # Most of a city's parcels are like houses, and a sample of them teaches as much. Large ones are kept.
    counts = np.bincount(codes)
    most = np.clip(len(codes) // 5, 1500, 8000)
    chance = np.minimum(most / counts[codes] * np.maximum(sizes / np.median(sizes) / 1.5, 1), 1)
    kept = rng.random(len(codes)) < chance
    weights = (weights / chance)[kept]
    settings = BOOSTING | {
        "num_class": len(counts),
        "min_data_in_leaf": int(np.clip(len(codes) // 30, 3, 15)),
        "lambda_l2": np.clip(len(codes) / 400, 2, 20),
        "seed": int(rng.integers(2**31)),
    }
    return boost(rows[kept], codes[kept], ROUNDS, settings, weights=weights)


def _forward(layers: list[Singles], rows: Singles) -> tuple[Singles, Any]:
    hidden = np.maximum(rows @ layers[0] + layers[1], 0)
    return hidden, hidden @ layers[2] + layers[3]


def _fit_network(
    rows: Singles, codes: Indices, weights: Floats, classes: int, rng: np.random.Generator
) -> list[Singles]:
    """One hidden layer, by AdamW with dropout of inputs. Importing a library for it would take longer."""
    rows, width = np.nan_to_num(rows), rows.shape[1]
    steps = int(np.clip(STEPS * np.sqrt(len(rows) / 7500), 30, 3 * STEPS))
    first = rng.normal(size=(width, HIDDEN)) / np.sqrt(width)
    rest = [np.zeros(shape, np.float32) for shape in ((HIDDEN,), (HIDDEN, classes), (classes,))]
    layers = [first.astype(np.float32), *rest]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    masks = ((rng.random((4 * BATCH, width)) > DROPOUT) / (1 - DROPOUT)).astype(np.float32)
    batches = rng.choice(len(rows), (steps, BATCH), p=weights / weights.sum())
    for step, (batch, start) in enumerate(zip(batches, rng.integers(3 * BATCH, size=steps), strict=True)):
        inputs = rows[batch] * masks[start : start + BATCH]
        hidden, scores = _forward(layers, inputs)
        error = softmax(scores)
        error[np.arange(BATCH), codes[batch]] -= 1
        back = error @ layers[2].T * (hidden > 0)
        gradients = inputs.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0)
        rate = RATE * (1 - step / steps)
        for layer, mean, square, gradient in zip(layers, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            layer -= rate * (mean / (np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-6) + DECAY * layer)
    return layers
