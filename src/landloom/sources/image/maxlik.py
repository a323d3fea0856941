"""Gaussian maximum likelihood (Richards, Remote Sensing Digital Image Analysis).

A pixel x goes to the class with the greatest log prior - log|C| / 2 - (x - m)' inv(C) (x - m) / 2.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from landloom.compute.jit import njit
from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.core.errors import InputError
from landloom.learning.saving import Stored

_BLOCK = 512
# With this many pixels for each feature, a class's own covariance is taken as it is.
AMPLE = 5
_RIDGE = 1e-6


def class_moments(values: Array, labels: Indices, borrow: bool = False) -> tuple[Floats, Floats]:
    """Give each class's mean and a covariance that can be inverted.

    A thin class's covariance is drawn towards the pooled one, as in Friedman's (1989) regularised
    discriminant. With `borrow`, every class's is, by as many pixels as there are features.
    """
    values, size = values.astype(np.float64), values.shape[1]
    counts = np.bincount(labels)
    means = np.stack([values[labels == label].mean(axis=0) for label in range(len(counts))])
    residuals = values - means[labels]
    scatters = np.stack([(r := residuals[labels == label]).T @ r for label in range(len(counts))])
    freedom = (counts - 1)[:, None, None]
    pooled = scatters.sum(axis=0) / max(freedom.sum(), 1)
    lent = size * np.where(borrow, 1, np.clip(1 - counts / (AMPLE * size), 0, 1))[:, None, None]
    spread = values.var(axis=0)
    ridge = _RIDGE * np.diag(np.where(spread > 0, spread, 1))
    return means, (scatters + lent * pooled) / (freedom + lent) + ridge


@dataclass(frozen=True)
class Gaussians(Stored):
    """One normal distribution for each class.

    Attributes
    ----------
    centre
        Taken from every pixel first, so that single precision is enough.
    whitening, shift
        By class: the lower-triangular W and the s for which a score is `constant` - |W x + s|^2.
    """

    centre: Singles
    whitening: Singles
    shift: Singles
    constant: Singles

    def tempered(self, inverse_temperature: float) -> Self:
        """Multiply every score, which changes how sure the probabilities are and keeps their order."""
        root = np.float32(np.sqrt(inverse_temperature))
        return type(self)(self.centre, self.whitening * root, self.shift * root, self.constant * root**2)

    def scores(self, planes: Singles) -> Singles:
        """Give log probabilities up to a constant, from (features, pixels) to (classes, pixels)."""
        result = np.empty((len(self.constant), planes.shape[1]), np.float32)
        padded = np.pad(self.whitening, [(0, 0), (0, 0), (0, -self.feature_count % 3)])
        _score(np.ascontiguousarray(planes), self.centre, padded, self.shift, self.constant, result)
        return result

    def predict_planes(self, planes: Singles) -> Singles:
        """Give probabilities, from (features, pixels) to (classes, pixels)."""
        scores = self.scores(planes)
        # The floor keeps out subnormal numbers, on which arithmetic is slow.
        odds = np.exp(np.maximum(scores - scores.max(axis=0), -60))
        return np.asarray(odds / odds.sum(axis=0))

    def is_sound(self) -> bool:
        """Check the shapes, because the kernel does not."""
        (classes,), (size,) = self.constant.shape, self.centre.shape
        return self.whitening.shape == (classes, size, size) and self.shift.shape == (classes, size)

    @property
    def means(self) -> Floats:
        """Each class's mean, as (classes, features)."""
        return np.asarray(self.centre - np.linalg.solve(self.whitening, self.shift[..., None])[..., 0])

    @property
    def feature_count(self) -> int:
        """How many features a pixel has."""
        return len(self.centre)


@dataclass
class MaximumLikelihood:
    """An estimator whose `priors` are ``equal`` or the ``sample``'s. `borrow` is as for `class_moments`."""

    priors: str = "equal"
    borrow: bool = False
    gaussians_: Gaussians = field(init=False, repr=False, compare=False)

    def fit(self, rows: Array, codes: Indices) -> Self:
        """Learn from (rows, features); rows with a gap are left out."""
        whole = np.isfinite(rows).all(axis=1)
        if len(np.unique(codes[whole])) <= codes.max():
            raise InputError(
                "Maximum likelihood cannot use features with gaps, and one class has only those."
            )
        means, covariances = class_moments(rows[whole], codes[whole], self.borrow)
        centre = means.mean(axis=0).astype(np.float32)
        roots = np.linalg.cholesky(covariances)
        whitening = np.linalg.inv(roots) / np.sqrt(2)
        constant = -np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        if self.priors == "sample":
            constant += np.log(np.bincount(codes))
        shift = np.einsum("kij,kj->ki", whitening, centre - means)
        self.gaussians_ = Gaussians(
            centre, *(part.astype(np.float32) for part in (whitening, shift, constant))
        )
        return self

    def predict_proba(self, rows: Array) -> Singles:
        """Give probabilities, shape (rows, classes)."""
        return self.gaussians_.predict_planes(rows.T).T


@njit(nogil=True)
def _score(
    planes: Singles,
    centre: Singles,
    whitening: Singles,
    shift: Singles,
    constant: Singles,
    result: Singles,
) -> None:
    """Work on a block of pixels and three features at a time, with pixels innermost, which vectorises."""
    x = np.zeros((whitening.shape[2], _BLOCK), np.float32)
    z = np.empty(_BLOCK, np.float32)
    for start in range(0, planes.shape[1], _BLOCK):
        first, count = np.uint64(start), np.uint64(min(_BLOCK, planes.shape[1] - start))
        for i in range(len(centre)):
            middle = centre[i]
            for p in range(count):
                x[i, p] = planes[i, first + p] - middle
        for k in range(len(constant)):
            own = constant[k]
            for p in range(count):
                result[k, first + p] = own
            for i in range(len(centre)):
                base = shift[k, i]
                for p in range(count):
                    z[p] = base
                for j in range(0, i + 1, 3):
                    a, b, c = whitening[k, i, j], whitening[k, i, j + 1], whitening[k, i, j + 2]
                    if j + 3 <= i:
                        for p in range(count):
                            z[p] += a * x[j, p] + b * x[j + 1, p] + c * x[j + 2, p]
                    else:
                        for p in range(count):
                            total = z[p] + a * x[j, p] + b * x[j + 1, p] + c * x[j + 2, p]
                            result[k, first + p] -= total * total
