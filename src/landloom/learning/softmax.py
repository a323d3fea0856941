"""Softmax, and the one solver for regressions that end in it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from landloom.core.arrays import Array, Floats, Indices

_MOST_STEPS = 50
_TOLERANCE = 1e-4  # of the loss, in nats


def softmax(scores: Array) -> Floats:
    """Turn each row of log odds into probabilities."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


class Coefficients(NamedTuple):
    """A weight for each term, and a matrix of shape (features, classes)."""

    weights: Floats
    matrix: Floats


def fit_softmax(
    codes: Indices,
    *,
    offset: Array | None = None,
    terms: Array | None = None,
    mean: ArrayLike = 0.0,
    precision: ArrayLike = 1.0,
    features: Array | None = None,
    penalty: ArrayLike = 1.0,
    sample_weight: Array | None = None,
) -> Coefficients:
    """Fit ``softmax(offset + terms @ weights + features @ matrix)`` to `codes`, by Newton's method.

    The result is the maximum of the posterior under normal priors, so with no rows it is their means.
    Give `offset` or `terms`, since their shape tells the number of classes.

    Parameters
    ----------
    offset
        Fixed log odds, shape (rows, classes).
    terms
        Shape (rows, classes, terms): scores for each class, whose weight all classes share.
    mean, precision
        The prior of the terms' weights: one number, or one for each term. Precision is 1 / variance.
    features
        Shape (rows, features): values with a coefficient for each class. Ones give an intercept.
    penalty
        The precision with which the matrix is held at zero: one number, or one for each feature.
    """
    if terms is None:
        assert offset is not None
        terms = np.zeros((*offset.shape, 0))
    rows, classes, count = terms.shape
    by_class, flat = terms, terms.reshape(rows * classes, count)
    x = np.zeros((rows, 0)) if features is None else features
    weight = np.ones(rows) if sample_weight is None else sample_weight
    shape, truth = (x.shape[1], classes), (np.arange(rows), codes)
    start = np.append(np.full(count, mean, float), np.zeros(shape))
    hold = np.append(np.full(count, precision, float), np.repeat(np.full(x.shape[1], penalty), classes))

    def evaluate(point: Floats) -> tuple[float, Floats]:
        scores = (flat @ point[:count]).reshape(rows, classes) + x @ point[count:].reshape(shape)
        p = softmax(scores if offset is None else scores + offset)
        return float(hold @ (point - start) ** 2 / 2 - weight @ np.log(p[truth] + 1e-300)), p

    point = start
    loss, p = evaluate(point)
    for _ in range(_MOST_STEPS):
        error = p * weight[:, None]
        error[truth] -= weight
        gradient = np.append(error.ravel() @ flat, x.T @ error) + hold * (point - start)
        step = np.linalg.solve(_hessian(by_class, x, p, weight) + np.diag(hold), gradient)
        if not gradient @ step > _TOLERANCE:
            break
        while (trial := evaluate(point - step))[0] > loss + 1e-9:
            step /= 2
        point, (loss, p) = point - step, trial
    return Coefficients(point[:count], point[count:].reshape(shape))


def _hessian(terms: Array, features: Array, p: Floats, weight: Array) -> Floats:
    """The covariance, under `p`, of what multiplies each coefficient, summed over the rows."""
    rows, classes, count = terms.shape
    size, mass = features.shape[1] * classes, p * weight[:, None]
    weighted = terms * mass[..., None]
    second = np.zeros((count + size, count + size))
    second[:count, :count] = np.tensordot(terms, weighted, ((0, 1), (0, 1)))
    second[count:, :count] = np.tensordot(features, weighted, (0, 0)).reshape(size, count)
    second[:count, count:] = second[count:, :count].T
    for k in range(classes):
        second[count + k :: classes, count + k :: classes] = (features * mass[:, [k]]).T @ features
    spread = (features[..., None] * p[:, None]).reshape(rows, size)
    means = np.hstack([np.einsum("rc,rct->rt", p, terms), spread])
    return np.asarray(second - (means * weight[:, None]).T @ means)
