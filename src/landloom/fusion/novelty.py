"""How unlike the place where a model was learned a region is, by its Mahalanobis distance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from landloom.core.arrays import Array, Floats, Singles
from landloom.learning.saving import Stored

RIDGE = 0.2  # added to each variance, since some features hardly vary in one place
USUAL = 0.95  # the share of a place's own regions that count as familiar
_MOST_COMPONENTS = 64


@dataclass(frozen=True)
class Familiarity(Stored):
    """A place's standardised features, as their `mean` and scaled principal `axes`.

    `usual` is the distance within which most of the place's own regions lie.
    """

    mean: Array
    axes: Array
    usual: Array

    @classmethod
    def fit(cls, rows: Singles) -> Self:
        """Describe a place from a sample of its regions."""
        values = np.nan_to_num(rows)
        mean = values.mean(axis=0)
        variances, axes = np.linalg.eigh((values - mean).T @ (values - mean) / len(values))
        axes = (axes * np.sqrt(variances.clip(0) / (variances + RIDGE)))[:, -_MOST_COMPONENTS:]
        fitted = cls(mean, axes, np.ones(()))
        return replace(fitted, usual=np.asarray(max(np.quantile(fitted._distance(rows), USUAL), 1)))

    def of(self, rows: Singles) -> Floats:
        """1 for a familiar region, and the usual distance over its own for one that lies further out."""
        return np.asarray(self.usual / np.maximum(self._distance(rows), self.usual))

    def _distance(self, rows: Singles) -> Floats:
        # By Woodbury's identity, with the ridge as the variance along all other axes.
        offsets = np.nan_to_num(rows) - self.mean
        squares = (offsets**2).sum(axis=1) - ((offsets @ self.axes) ** 2).sum(axis=1)
        return np.asarray(np.sqrt(squares.clip(0) / RIDGE))
