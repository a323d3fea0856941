"""Temperature scaling (Guo et al. 2017): one factor on the log odds, so that no label changes."""

import numpy as np

from landloom.core.arrays import Array, Floats, Indices
from landloom.learning.softmax import fit_softmax, softmax

_LEAST = 0.02  # a factor of zero or less would erase or reverse the order of the classes


def log_odds(probabilities: Array, floor: float = 1e-9) -> Floats:
    """The logs of probabilities, with `floor` added so that a zero is finite."""
    return np.asarray(np.log(probabilities + floor))


def fit_inverse_temperature(
    scores: Array,
    codes: Indices,
    *,
    mean: float = 1.0,
    precision: float = 2.0,
    sample_weight: Array | None = None,
) -> float:
    """The factor on held-out log odds, shape (rows, classes), under which `codes` are likeliest.

    `mean` and `precision` are its prior, which a few rows cannot move far.
    """
    terms = scores[..., None]
    fit = fit_softmax(codes, terms=terms, mean=mean, precision=precision, sample_weight=sample_weight)
    return max(float(fit.weights[0]), _LEAST)


def temper(probabilities: Array, inverse_temperature: float) -> Floats:
    """Make probabilities surer with a factor above 1, or less sure with one below."""
    return softmax(inverse_temperature * log_odds(probabilities))
