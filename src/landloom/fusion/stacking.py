"""Weigh the starting map, the base learners and the known neighbours against one another.

A class's log odds are a weighted sum of *terms*, plus a bias. The weights are fitted to predictions made
without the labels, under a prior that keeps the starting map. So a handful of labels changes little, and
a source that saw no known region keeps its weight.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from landloom.core.arrays import Floats
from landloom.learning.priors import prior_shift
from landloom.learning.saving import Stored
from landloom.learning.softmax import fit_softmax, softmax

# The terms, in order: two learners, the known labels within three reaches, each source's opinion, and
# the rest of the starting map.
LEARNERS, REACHES, OPINIONS, REST = slice(0, 2), slice(2, 5), slice(5, -1), -1
# The mean and the precision of each weight's normal prior, chosen with benchmarks/labelling.py.
LEARNER_PRIOR = (0.5, 20.0)
REACH_PRIOR = (0.3, 10.0)
OPINION_PRIOR = (1.0, 8.0)
REST_PRIOR = (1.0, 10.0)
BIAS_PRECISION = 2.0
EM_STEPS = 6  # more would drift
_FEW = 10  # with so many labels, the mix of classes is shifted half way


@dataclass(frozen=True)
class Stack(Stored):
    """A weight for each term and a bias for each class."""

    weights: Floats
    bias: Floats

    @classmethod
    def fit(cls, terms: Floats, targets: Floats) -> Self:
        """Fit to terms of shape (rows, classes, terms). `targets` weighs each row's classes."""
        priors = np.empty((terms.shape[2], 2))
        priors[LEARNERS], priors[REACHES] = LEARNER_PRIOR, REACH_PRIOR
        priors[OPINIONS], priors[REST] = OPINION_PRIOR, REST_PRIOR
        rows, codes = np.nonzero(targets > 0.01)
        weights, bias = fit_softmax(
            codes,
            terms=terms[rows],
            mean=priors[:, 0],
            precision=priors[:, 1],
            features=np.ones((len(rows), 1)),
            penalty=BIAS_PRECISION,
            sample_weight=targets[rows, codes],
        )
        return cls(weights, bias[0])

    def adapted(self, known: Floats, everywhere: Floats, strength: float) -> Self:
        """Shift the bias from the mix of classes among the `known` regions towards the whole map's.

        A register may hold five of each class, where the map does not. The shift shrinks to nothing where
        chance would explain the difference (the James-Stein rule), as it does for a random sample.
        """
        own, scores = self.predict_proba(known), everywhere @ self.weights + self.bias
        others = softmax(scores)
        gap = own.mean(axis=0) - others.mean(axis=0)
        chi_squared = len(own) * (gap**2 / (others.var(axis=0) + 1e-3)).sum()
        strength *= len(own) / (len(own) + _FEW) * max(0, 1 - 2 * len(gap) / (chi_squared + 1e-9))
        shift = prior_shift(scores, own.mean(axis=0), estimate=True, steps=EM_STEPS)
        return replace(self, bias=self.bias + strength * shift)

    def predict_proba(self, terms: Floats) -> Floats:
        """Probabilities, shape (rows, classes)."""
        return softmax(terms @ self.weights + self.bias)
