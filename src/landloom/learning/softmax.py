"""From log odds to probabilities. Apart from the field, so that photos need not import numba."""

import numpy as np

from landloom.core.arrays import Array, Floats


def softmax(scores: Array) -> Floats:
    """Turn each row of log odds into probabilities."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
