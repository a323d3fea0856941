"""Weigh the sources' opinions, the learners and the known neighbours against one another.

A class's log odds are a weighted sum of *terms*, plus a bias. The weights start from plain pooling,
and move only as far as the known labels bear out, on predictions made without those labels. So a
handful of labels changes little, and a source that saw no known region keeps its full say.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from landloom.core.arrays import Floats, Indices
from landloom.fusion.opinion_pool import Opinion
from landloom.learning.softmax import softmax

# The terms, in order: two learners, the known labels within three reaches, then each source's opinion.
LEARNERS, REACHES = slice(0, 2), slice(2, 5)
FIRST_OPINION = 5
# Where each kind of weight starts, and how firmly it is held there (the precision of a normal prior).
LEARNER = (0.1, 20.0)
NEIGHBOUR = (0.1, 20.0)
OPINION = (1.0, 30.0)
BIAS = (0.0, 3.0)
SHARPNESS = (1.0, 100.0)
POWER = (1.0, 2.0)
EM_STEPS = 2
FEW = 10  # labels added to each class's count


@dataclass(frozen=True)
class Blend:
    """A weight for each term and a bias for each class."""

    weights: Floats
    bias: Floats

    @classmethod
    def fit(cls, terms: Floats, codes: Indices, balance: float) -> Self:
        """Fit to terms of shape (rows, classes, terms), by maximum posterior."""
        count = terms.shape[2]
        priors = np.array([*[LEARNER] * 2, *[NEIGHBOUR] * 3, *[OPINION] * (count - FIRST_OPINION)])
        weights, bias = _fit(terms, codes, priors, BIAS[1])
        # Lean towards the rare classes, as far as there are labels enough to know which they are.
        bias = bias - balance * np.log(np.bincount(codes, minlength=len(bias)) + FEW)
        # That blurs the confidence, and one factor restores it.
        factor = _fit((terms @ weights + bias)[..., None], codes, np.array([SHARPNESS]), None)[0]
        return cls(weights * factor, bias * factor)

    def adapted(self, known: Floats, others: Floats, known_share: float) -> "Blend":
        """Shift the bias from the known regions' mix of classes towards the whole map's.

        Someone who labels five of each class has not said that the classes are equally common. These are
        the first steps of expectation-maximisation (Saerens et al. 2002); more would drift.
        """
        blend, usual = self, self.predict(known).mean(axis=0)
        for _ in range(EM_STEPS):
            mix = known_share * usual + (1 - known_share) * blend.predict(others).mean(axis=0)
            blend = Blend(self.weights, self.bias + np.log((mix + 0.01) / (usual + 0.01)))
        return blend

    def predict(self, terms: Floats) -> Floats:
        """Probabilities, shape (rows, classes)."""
        return softmax(terms @ self.weights + self.bias)


def sharpened(probabilities: Floats, rows: Indices, codes: Indices) -> Floats:
    """Calibrate by the one power that best fits the classes of some rows. No label changes."""
    logs = np.log(probabilities + 1e-9)
    power = _fit(logs[rows, :, None], codes, np.array([POWER]), None)[0]
    return softmax(logs * max(power[0], 0.2))


def opinion_terms(opinions: Sequence[Opinion], classes: Indices, count: int) -> Floats:
    """The opinions' log odds for some of the legend's classes, shape (regions, classes, sources)."""
    terms = np.zeros((count, len(classes), len(opinions)))
    for place, opinion in enumerate(opinions):
        logs = np.log(opinion.probabilities[:, classes] + 1e-4)
        terms[..., place] = logs - logs.mean(axis=1, keepdims=True)
    return terms


def _fit(terms: Floats, codes: Indices, priors: Floats, bias_hold: float | None) -> tuple[Floats, Floats]:
    """Newton's method for the weights, and for a bias by class unless `bias_hold` is None."""
    rows, classes, count = terms.shape
    start = np.append(priors[:, 0], np.zeros(classes))
    hold = np.append(priors[:, 1], np.full(classes, bias_hold or 1e12))
    flat, truth = terms.reshape(-1, count), (np.arange(rows), codes)

    def evaluate(point: Floats) -> tuple[float, Floats]:
        p = softmax((flat @ point[:count]).reshape(rows, classes) + point[count:])
        return float(hold @ (point - start) ** 2 / 2 - np.log(p[truth] + 1e-300).sum()), p

    point = start
    loss, p = evaluate(point)
    for _ in range(50):
        expected = np.hstack([np.einsum("rc,rct->rt", p, terms), p])
        actual = np.append(terms[truth].sum(axis=0), np.bincount(codes, minlength=classes))
        gradient = expected.sum(axis=0) - actual + hold * (point - start)
        weighted = terms * p[..., None]
        mixed = weighted.sum(axis=0)
        second = np.block([[flat.T @ weighted.reshape(-1, count), mixed.T], [mixed, np.diag(p.sum(axis=0))]])
        step = np.linalg.solve(second - expected.T @ expected + np.diag(hold), gradient)
        if gradient @ step < 1e-3:
            break
        while (trial := evaluate(point - step))[0] > loss + 1e-9:
            step /= 2
        point, (loss, p) = point - step, trial
    return point[:count], point[count:]
