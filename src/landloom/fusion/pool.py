"""Pool the sources' evidence through the legend, with no labels to learn from.

A source is right about a region with the chance `trust * seen`, and otherwise says nothing. Its
opinion is therefore a mixture of its own classes, put into the legend's terms, and an even spread.
The sources' opinions are multiplied.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from landloom.arrays import Floats, Mask
from landloom.evidence import Evidence
from landloom.legend import Legend

# Images show cover, which is only a hint of use: a leafy suburb looks like a wood.
# The photo source calibrates itself, and is taken at its word.
TRUST = {"photos": 1.0, "buildings": 0.9, "image": 0.75, "aerial": 0.8}
DEFAULT_TRUST = 0.95  # a context layer states what the other sources guess
# A region of which the sources together saw less than this has no evidence.
LEAST_SEEN = 0.3


@dataclass(frozen=True)
class Opinion:
    """One source's probabilities over the legend's classes, and how much they rest on, by region."""

    source: str
    probabilities: Floats
    seen: Floats


@dataclass(frozen=True)
class Verdict:
    """Each region's probabilities, and the evidence that decided it; NaN and None where there was none."""

    probabilities: Floats
    decided_by: NDArray[np.object_]

    @property
    def labelled(self) -> Mask:
        return ~np.isnan(self.probabilities[:, 0])

    def only(self, rows: Mask) -> "Verdict":
        """The same, with every other region unlabelled."""
        return self.replaced(~rows, Verdict(np.array(np.nan), np.array(None)))

    def replaced(self, rows: Mask, other: "Verdict") -> "Verdict":
        """The same, with another verdict's word on some regions."""
        probabilities = np.where(rows[:, None], other.probabilities, self.probabilities)
        return Verdict(probabilities, np.where(rows, other.decided_by, self.decided_by))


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
    seen = np.nan_to_num(evidence.seen) * own[:, table.any(axis=1)].sum(axis=1)
    if trust == 1:
        seen = (seen > 0).astype(float)
    weight = (trust * seen)[:, None]
    return Opinion(evidence.source, weight * normalised(support) + (1 - weight) / len(stated), seen)


def opinions_of(
    evidence: Sequence[Evidence], legend: Legend, trust: Mapping[str, float], *, verbatim: bool = False
) -> list[Opinion]:
    """Every source's opinion. With `verbatim`, a source that stands alone is not tempered."""
    if verbatim and len(evidence) == 1:
        return [opinion_of(evidence[0], legend, 1)]
    chosen = TRUST | dict(trust)
    return [opinion_of(item, legend, chosen.get(item.source, DEFAULT_TRUST)) for item in evidence]


def pool(opinions: Sequence[Opinion], count: int, classes: int) -> Verdict:
    """Multiply the opinions. The source that gave a region's label the most has decided it."""
    product = np.full((count, classes), 1 / classes)
    for opinion in opinions:
        product = normalised(product * opinion.probabilities)
    chosen = np.arange(count), product.argmax(axis=1)
    given = [np.where(opinion.seen > 0, opinion.probabilities[chosen], 0) for opinion in opinions]
    names = np.array([None, *(opinion.source for opinion in opinions)], dtype=object)
    verdict = Verdict(product, names[np.argmax([np.zeros(count), *given], axis=0)])
    # A kiosk alone does not label its park.
    return verdict.only(sum((opinion.seen for opinion in opinions), np.zeros(count)) >= LEAST_SEEN)


def normalised(values: Floats) -> Floats:
    """Scale rows to sum to 1. A row of zeros becomes even."""
    totals = values.sum(axis=1, keepdims=True)
    return np.asarray(
        np.divide(values, totals, out=np.full(values.shape, 1 / values.shape[1]), where=totals > 0)
    )
