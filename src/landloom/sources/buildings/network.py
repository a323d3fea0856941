"""A neural network of one hidden layer, as arrays. The training scripts fit it with scikit-learn."""

from dataclasses import dataclass

import numpy as np

from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.learning.saving import Stored

_MOST_DEVIATIONS = 4.0


@dataclass(frozen=True)
class Perceptron(Stored):
    """Its inputs are the standardised features, 0 where missing, and whether each of `flagged` is missing."""

    mean: Singles
    scale: Singles
    flagged: Indices
    hidden: Singles
    """Shape (inputs + 1, units). The last row is the bias, as in `output`."""
    output: Singles

    def scores(self, planes: Array) -> Floats:
        """Log odds of shape (classes, rows), from features of shape (features, rows), as `Trees` gives."""
        inputs = network_inputs(planes.T, self.mean, self.scale, self.flagged)
        # In double precision, so that rounding does not depend on which rows are scored together.
        units = np.maximum(inputs.astype(float) @ self.hidden[:-1] + self.hidden[-1], 0)
        return np.asarray((units @ self.output[:-1] + self.output[-1]).astype(np.float32), float).T

    def is_sound(self) -> bool:
        """Whether the layers fit one another."""
        inputs = len(self.mean) + len(self.flagged)
        return self.hidden.shape == (inputs + 1, len(self.output) - 1) and self.scale.shape == self.mean.shape


def compressed(rows: Array) -> Singles:
    """Like a logarithm for large values, so that areas and counts have no long tails."""
    return np.asarray(np.sign(rows) * np.log1p(4 * np.abs(rows)), np.float32)


def network_inputs(rows: Array, mean: Singles, scale: Singles, flagged: Indices) -> Singles:
    """What the first layer takes, from (rows, features)."""
    standard = np.nan_to_num((compressed(rows) - mean) / scale).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return np.hstack([standard, np.isnan(rows[:, flagged])], dtype=np.float32)
