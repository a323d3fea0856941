"""Each class's spectral signature, and how well the bands tell classes apart."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from landloom.core.arrays import Array, Indices
from landloom.sources.image.maxlik import class_moments


@dataclass(frozen=True)
class Signatures:
    """What the examples look like.

    Attributes
    ----------
    table
        A row for each class and band: pixels, minimum, mean, maximum and standard deviation.
    separability
        The Jeffries-Matusita distance between classes, 2 (1 - exp(-B)), where B is Bhattacharyya's.
        It runs from 0, for classes that look the same, to 2; under about 1.7 they will be confused.
    """

    table: pd.DataFrame
    separability: pd.DataFrame
    reflectance: bool

    @classmethod
    def of(
        cls,
        names: list[str],
        bands: list[str],
        values: Array,
        labels: Indices,
        reflectance: bool,
    ) -> Self:
        """Describe examples, given as (pixels, bands) and positions in `names`."""
        rows = [
            (name, band, len(column), column.min(), column.mean(), column.max(), column.std())
            for label, name in enumerate(names)
            for band, column in zip(bands, values[labels == label].T.astype(float), strict=True)
        ]
        table = pd.DataFrame(rows, columns=["class", "band", "pixels", "minimum", "mean", "maximum", "std"])
        means, covariances = class_moments(values, labels)
        sizes = np.linalg.slogdet(covariances)[1]
        distances = np.zeros((len(names), len(names)))
        for a, b in combinations(range(len(names)), 2):
            gap, both = means[a] - means[b], (covariances[a] + covariances[b]) / 2
            shapes = np.linalg.slogdet(both)[1] / 2 - (sizes[a] + sizes[b]) / 4
            distances[a, b] = distances[b, a] = 2 - 2 * np.exp(-gap @ np.linalg.solve(both, gap) / 8 - shapes)
        return cls(table, pd.DataFrame(distances, names, names), reflectance)

    def pairs(self) -> list[dict[str, Any]]:
        """List every pair of classes with its distance, the most alike first."""
        names, distances = self.separability.index, self.separability.to_numpy()
        pairs = sorted(combinations(range(len(names)), 2), key=lambda pair: distances[pair])
        return [
            {"class": names[a], "other": names[b], "jeffries_matusita": round(float(distances[a, b]), 3)}
            for a, b in pairs
        ]
