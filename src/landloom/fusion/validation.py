"""Score predictions of the known regions, for the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from landloom.accuracy.scores import calibration_error, confusion_matrix
from landloom.core.arrays import Floats, Indices, Mask
from landloom.core.evidence import Study

HEADLINE = ("overall_accuracy", "area_weighted_accuracy", "macro_f1")


@dataclass(frozen=True)
class Scorer:
    """The known regions that count: their positions, class numbers and areas."""

    study: Study
    rows: Indices
    truth: Indices
    areas: Floats

    @classmethod
    def of(cls, study: Study, counted: Mask) -> "Scorer":
        """Score those of the `counted` regions that have a known label."""
        rows = np.flatnonzero(counted & (study.folds >= 0))
        truth = pd.Index(study.legend.names).get_indexer(study.known)[rows]
        return cls(study, rows, truth, study.regions.area.to_numpy()[rows])

    def headline(self, probabilities: Floats) -> dict[str, float]:
        """Accuracy by count and by area, and macro-F1. A row of NaN has no label, which is wrong."""
        return self._headline(self._labels(probabilities))

    def figures(self, probabilities: Floats) -> dict[str, Any]:
        """All scores, beside those of giving every region the commonest class."""
        labels, names = self._labels(probabilities), np.array([*self.study.legend.names, None], dtype=object)
        present = names[np.union1d(self.truth, labels[labels >= 0])]
        matrix = confusion_matrix(names[labels], names[self.truth], classes=present)
        confidence = probabilities[self.rows].max(axis=1)
        return {
            **matrix.figures(),
            **self._headline(labels),
            "overall_accuracy_ci95": self._margin(labels == self.truth, np.ones(len(labels))),
            "area_weighted_accuracy_ci95": self._margin(labels == self.truth, self.areas),
            "n": len(self.rows),
            "folds": len(np.unique(self.study.folds[self.rows])),
            "calibration_error": calibration_error(confidence, labels == self.truth),
            "baseline": self._headline(np.full(len(self.rows), np.bincount(self.truth).argmax())),
        }

    def _margin(self, right: Mask, weights: Floats) -> float:
        """Half a 95% interval: Agresti and Coull's, or the one that the folds' spread gives if wider.

        The first takes the regions as independent, and neighbours are not.
        """
        from scipy.special import stdtrit

        shares = weights / weights.sum()
        accuracy, count = shares @ right, 1 / (shares @ shares)
        centre = (accuracy * count + 2) / (count + 4)
        margin = 1.96 * np.sqrt(centre * (1 - centre) / (count + 4))
        folds = np.unique(self.study.folds[self.rows], return_inverse=True)[1]
        if others := folds.max():
            spread = np.bincount(folds, shares * (right - accuracy))
            margin = max(margin, stdtrit(others, 0.975) * np.sqrt(spread @ spread * (others + 1) / others))
        return float(min(margin, 1))

    def _labels(self, probabilities: Floats) -> Indices:
        own = probabilities[self.rows]
        return np.where(np.isnan(own[:, 0]), -1, own.argmax(axis=1))

    def _headline(self, labels: Indices) -> dict[str, float]:
        right = labels == self.truth
        f1 = confusion_matrix(np.where(labels < 0, np.nan, labels), self.truth.astype(float)).macro_f1
        return dict(
            zip(HEADLINE, map(float, (right.mean(), np.average(right, weights=self.areas), f1)), strict=True)
        )
