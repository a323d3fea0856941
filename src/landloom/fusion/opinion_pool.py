"""Pool the sources' evidence through the legend, with no labels to learn from.

A source is right about a region with the chance `trust * coverage`, and otherwise says nothing. Its
opinion is therefore a mixture of its own classes, put into the legend's terms, and an even spread.
The sources' opinions are multiplied.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from landloom.core.arrays import Floats, Mask
from landloom.core.evidence import Evidence
from landloom.core.legend import Legend

# A region of which the sources together saw less than this has no evidence.
MIN_COVERAGE = 0.3


@dataclass(frozen=True)
class Opinion:
    """One source's probabilities over the legend's classes, and how much they rest on, by region."""

    source: str
    probabilities: Floats
    coverage: Floats


@dataclass(frozen=True)
class Prediction:
    """Each region's probabilities, and the evidence that decided it; NaN and None where there was none."""

    probabilities: Floats
    decided_by: NDArray[np.object_]

    @property
    def labelled(self) -> Mask:
        return ~np.isnan(self.probabilities[:, 0])

    def only(self, rows: Mask) -> "Prediction":
        """The same, with every other region unlabelled."""
        return self.replaced(~rows, Prediction(np.array(np.nan), np.array(None)))

    def replaced(self, rows: Mask, other: "Prediction") -> "Prediction":
        """The same, with another prediction's word on some regions."""
        probabilities = np.where(rows[:, None], other.probabilities, self.probabilities)
        return Prediction(probabilities, np.where(rows, other.decided_by, self.decided_by))


def translation(legend: Legend, source: str, classes: Sequence[str]) -> Floats:
    """How well each of a source's classes (rows) bears out each of the legend's (columns), 0 to 1.

    Of the legend's classes that claim one of the source's, those that claim least else get most: if
    forest means trees, and park means trees or grass, trees are twice as likely to be forest.
    """
    claims = legend.meanings(source, classes)
    narrowness = claims / np.maximum(claims.sum(axis=0), 1)
    return np.asarray(narrowness / np.maximum(narrowness.max(axis=1, keepdims=True, initial=0), 1e-9))


def opinion_of(evidence: Evidence, legend: Legend, trust: float) -> Opinion:
    """Put a source's evidence into the legend's terms. A trust of 1 leaves it untempered."""
    table = translation(legend, evidence.source, list(evidence.likelihoods.columns))
    own = np.nan_to_num(evidence.likelihoods.to_numpy(float))
    support = own @ table
    # A class whose legend entry is silent on this source is neither helped nor harmed by it.
    stated = np.array([evidence.source in entry.means for entry in legend.classes.values()])
    stated |= table.any(axis=0)
    if stated.any():
        support[:, ~stated] = support[:, stated].mean(axis=1, keepdims=True)
    # What the source saw of classes that the legend lacks counts as unseen.
    coverage = np.nan_to_num(evidence.coverage) * own[:, table.any(axis=1)].sum(axis=1)
    if trust == 1:
        coverage = (coverage > 0).astype(float)
    weight = (trust * coverage)[:, None]
    return Opinion(evidence.source, weight * normalised(support) + (1 - weight) / len(stated), coverage)


def opinions_of(
    evidence: Sequence[Evidence], legend: Legend, trust: Mapping[str, float], *, verbatim: bool = False
) -> list[Opinion]:
    """Every source's opinion. With `verbatim`, a source that stands alone is not tempered."""
    if verbatim and len(evidence) == 1:
        return [opinion_of(evidence[0], legend, 1)]
    return [opinion_of(item, legend, trust.get(item.source, item.trust)) for item in evidence]


def pool(opinions: Sequence[Opinion], count: int, classes: int) -> Prediction:
    """Multiply the opinions. The source that gave a region's label the most has decided it."""
    product = np.full((count, classes), 1 / classes)
    for opinion in opinions:
        product = normalised(product * opinion.probabilities)
    chosen = np.arange(count), product.argmax(axis=1)
    given = [np.where(opinion.coverage > 0, opinion.probabilities[chosen], 0) for opinion in opinions]
    names = np.array([None, *(opinion.source for opinion in opinions)], dtype=object)
    prediction = Prediction(product, names[np.argmax([np.zeros(count), *given], axis=0)])
    # A kiosk alone does not label its park.
    return prediction.only(sum((opinion.coverage for opinion in opinions), np.zeros(count)) >= MIN_COVERAGE)


def normalised(values: Floats) -> Floats:
    """Scale rows to sum to 1. A row of zeros becomes even."""
    totals = values.sum(axis=1, keepdims=True)
    return np.asarray(
        np.divide(values, totals, out=np.full(values.shape, 1 / values.shape[1]), where=totals > 0)
    )
