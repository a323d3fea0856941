"""Rank regions by how much a label for each would improve the map.

A label mends its own region, and teaches the learners about regions like it. So a region is worth its own
expected error, plus a part of the errors of the regions that resemble it. Each label, given or
suggested, lessens what the next one can teach about the same regions, which keeps the list varied.
"""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from landloom.core.arrays import Floats, Indices, Mask
from landloom.fusion.inputs import SAMPLE_SIZE, FusionInputs

# These were chosen with benchmarks/labelling.py.
SIMILAR = 50  # each region can learn from the labels of so many that are most like it
TAUGHT = 0.2  # the part of its error that one such label mends
REMAINING = 0.5  # what each such label leaves for the next to teach
_FEW = 10  # regions added to each class's total, so that one that is hardly there does not take every label


class Suggester:
    """Holds which regions resemble which. In a very large map, only a sample and the largest take part."""

    def __init__(self, inputs: FusionInputs) -> None:
        self.inputs = inputs
        self.regions = np.union1d(inputs.sample, np.argsort(-inputs.areas)[: SAMPLE_SIZE // 4])
        count = len(self.regions)
        self.teaches = sparse.csr_array((count, count))
        if similar := min(SIMILAR, count // 20):
            search = NearestNeighbors(n_neighbors=similar, algorithm="brute").fit(inputs.embed(self.regions))
            self.teaches = sparse.csr_array(search.kneighbors_graph().T)

    def rank(self, probabilities: Floats, known: Mask, wanted: Mask, size: int) -> Indices:
        """The best `size` of the `wanted` regions, best first. NaN probabilities mean no label yet."""
        areas = np.where(self.inputs.networks, 0, self.inputs.areas)
        errors = (expected_errors(probabilities, areas) * ~known * ~self.inputs.networks)[self.regions]
        remaining = REMAINING ** (known[self.regions] @ self.teaches)
        free, chosen = (wanted & ~known)[self.regions], []
        for _ in range(min(size, free.sum())):
            worth = errors + TAUGHT * (self.teaches @ (errors * remaining))
            chosen.append(best := int(np.where(free, worth, -1).argmax()))
            free[best], errors[best] = False, 0
            remaining[self.teaches[[best]].indices] *= REMAINING
        return self.regions[chosen]


def expected_errors(probabilities: Floats, areas: Floats) -> Floats:
    """What each region is expected to take from the accuracy by count, that by area, and macro-F1."""
    classes, unlabelled = probabilities.shape[1], np.isnan(probabilities[:, 0])
    totals = np.nansum(probabilities, axis=0) + _FEW
    missed = np.where(unlabelled[:, None], totals / totals.sum(), probabilities)
    labels = missed.argmax(axis=1)
    missed[~unlabelled, labels[~unlabelled]] = 0
    wrong = missed.sum(axis=1)
    # A mistake counts against the recall of the true class, and against the precision of the label.
    f1 = (missed @ (1 / totals) + wrong / totals[labels]) / (2 * classes)
    return np.asarray(wrong / len(wrong) + wrong * areas / max(areas.sum(), 1) + f1)
