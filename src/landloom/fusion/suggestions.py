"""Rank regions by how much a label for each would improve the map.

A label mends its own region, and teaches the learners about regions like it. So a region is worth its own
expected error, plus a part of the errors of the regions that resemble it. Each label, given or
suggested, lessens what the next one can teach about the same regions, which keeps the list varied.
"""

from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from landloom.core.arrays import Floats, Indices, Mask, Shapes
from landloom.core.evidence import Evidence
from landloom.core.options import Run
from landloom.fusion.inputs import SAMPLE_SIZE, RegionFeatures
from landloom.learning.calibration import log_odds

# These were chosen with benchmarks/labelling.py.
SIMILAR = 12  # each region can learn from the labels of so many that are most like it
TAUGHT = 0.12  # the part of its error that one such label mends
REMAINING = 0.5  # what each such label leaves for the next to teach
UNLABELLED = 0.3  # what a region with no label counts for, against one with a wrong label
TIE_LABELS = 30  # enough to learn how two classes that tie are mixed
_FEW = 10  # regions added to each class's total, so that one that is hardly there does not take every label


class Suggester:
    """Holds which regions resemble which. In a very large map, only a sample and the largest take part."""

    def __init__(self, inputs: RegionFeatures) -> None:
        self.inputs = inputs
        self.regions = np.union1d(inputs.sample, np.argsort(-inputs.areas)[: SAMPLE_SIZE // 4])
        count = len(self.regions)
        self.teaches = sparse.csr_array((count, count))
        if similar := min(SIMILAR, count // 20):
            with threadpool_limits(1):
                search = NearestNeighbors(n_neighbors=similar, algorithm="brute")
                graph = search.fit(inputs.embed(self.regions)).kneighbors_graph()
            self.teaches = sparse.csr_array(graph.T)

    @classmethod
    def of_map(cls, shapes: Shapes, probabilities: pd.DataFrame, more: pd.DataFrame, run: Run) -> Self:
        """Judge likeness from a finished map alone: its shapes, its probabilities and `more` measures."""
        logs = pd.DataFrame(log_odds(probabilities.to_numpy(), 0.01), columns=probabilities.columns)
        features = pd.concat([more, logs], axis=1)
        evidence = Evidence("map", probabilities, np.ones(len(shapes)), features, trust=1)
        return cls(RegionFeatures(shapes, [evidence], run))

    def rank(self, probabilities: Floats, known: Mask, skipped: Mask, tied: Mask, size: int) -> Indices:
        """The best `size` of a map's rows, best first. NaN probabilities mean that a row has no label.

        The `tied` rows are those whose evidence fits two classes equally. Each is worth little by itself, but
        nothing else can teach the difference, so they get their share of the first labels.
        """
        inputs = self.inputs
        known, skipped = (np.isin(np.arange(len(inputs.xy)), inputs.region_of[m]) for m in (known, skipped))
        errors = expected_errors(probabilities[inputs.first_row], inputs.areas * ~inputs.networks)
        errors = (errors * ~known * ~inputs.networks)[self.regions]
        remaining = REMAINING ** (known[self.regions] @ self.teaches)
        free, chosen = ~(skipped | known | inputs.networks)[self.regions], []
        # A region that no source looked at teaches little, and there is nothing to judge it by.
        last = ~inputs.looked()[self.regions]
        tied = tied[inputs.first_row]
        share, of_ties, given = tied.mean(), (tied & known).sum(), known.sum()
        tied = tied[self.regions]
        for count in range(given, given + min(size, free.sum())):
            worth = errors + TAUGHT * (self.teaches @ (errors * remaining)) - 100 * last
            is_due = of_ties + 0.5 < min(share * (count + 1), TIE_LABELS) and (free & tied).any()
            chosen.append(best := int(np.where(free & tied if is_due else free, worth, -np.inf).argmax()))
            of_ties += tied[best]
            free[best], errors[best] = False, 0
            remaining[self.teaches[[best]].indices] *= REMAINING
        return inputs.first_row[self.regions[chosen]]


def expected_errors(probabilities: Floats, areas: Floats) -> Floats:
    """What each region is expected to take from the accuracy by count, that by area, and macro-F1."""
    classes, unlabelled = probabilities.shape[1], np.isnan(probabilities[:, 0])
    totals = np.nansum(probabilities, axis=0) + _FEW
    missed = np.where(unlabelled[:, None], totals / totals.sum(), probabilities)
    labels = missed.argmax(axis=1)
    missed[~unlabelled, labels[~unlabelled]] = 0
    missed[unlabelled] *= UNLABELLED
    wrong = missed.sum(axis=1)
    # A mistake counts against the recall of the true class, and against the precision of the label.
    f1 = (missed @ (1 / totals) + wrong / totals[labels]) / (2 * classes)
    return np.asarray(wrong / len(wrong) + wrong * areas / max(areas.sum(), 1) + f1)
