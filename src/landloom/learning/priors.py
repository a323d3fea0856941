"""Class priors: move probabilities from one mix of classes to another."""

import numpy as np

from landloom.core.arrays import Array, Floats
from landloom.learning.softmax import softmax


def prior_shift(
    scores: Array,
    shares: Array,
    *,
    estimate: bool = False,
    steps: int = 20,
    pseudo_count: float = 0.0,
) -> Floats:
    """What to add to each class's log odds, so that `scores`, shape (rows, classes), suit these rows.

    By default the rows' mix of classes is known to be `shares`, and their probabilities come to average that.

    With `estimate`, `shares` is the mix that the scores assume, and the rows' own is found by
    expectation-maximisation (Saerens et al. 2002). It drifts unless the scores are well calibrated. To
    hold it back, take few `steps`, or add `pseudo_count` rows that have the assumed mix.
    """
    shift, shares = np.zeros(scores.shape[1]), np.maximum(shares, 1e-9)
    for _ in range(steps if len(scores) else 0):
        totals = softmax(scores + shift).sum(axis=0) + pseudo_count * shares
        ratio = np.log(np.maximum(totals / totals.sum(), 1e-9) / shares)
        shift = ratio if estimate else shift - ratio
    return shift


def settle_close_calls(probabilities: Floats, shares: Floats, power: float = 0.5) -> Floats:
    """Give close calls to the rarer class, changing the probabilities as little as that allows.

    Where four regions in five are homes, the most probable class is nearly always residential, and
    most shops and schools are missed. So the label is the class with the greatest probability over
    its share to this `power`. If that is not the most probable class, it is levelled with those
    above it and put a hair ahead, so the row reads as the toss-up that it is. Other rows stay as they are.
    """
    chosen = (probabilities / (shares + 0.005) ** power).argmax(axis=1)
    rows = np.flatnonzero(chosen != probabilities.argmax(axis=1))
    close, own = probabilities[rows], probabilities[rows, chosen[rows]][:, None]
    rivals = np.sort(np.where(close > own, close, 0), axis=1)[:, ::-1]
    level = ((own + rivals.cumsum(axis=1)) / np.arange(2, len(shares) + 2)).max(axis=1)
    close = np.minimum(close, level[:, None])
    close[np.arange(len(rows)), chosen[rows]] = level * 1.001
    settled = probabilities.copy()
    settled[rows] = close / close.sum(axis=1, keepdims=True)
    return settled
