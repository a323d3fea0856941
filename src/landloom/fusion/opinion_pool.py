"""Pool the sources' evidence through the legend, with no labels to learn from.

A source is right about a region with the chance `trust * coverage`, and otherwise says nothing. Its
opinion is therefore a mixture of its own classes, put into the legend's terms, and an even spread.
The sources' opinions are multiplied.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from landloom.core.arrays import Floats, Mask
from landloom.core.evidence import Evidence
from landloom.core.legend import Legend

# A region of which the sources together saw less than this has no evidence: a kiosk does not label its park.
MIN_COVERAGE = 0.3
_NO_SUPPORT = 1e-3  # in a refinement: less than one point of interest has in a large block


@dataclass(frozen=True)
class Opinion:
    """One source's probabilities over the legend's classes, and how much they rest on, by region."""

    source: str
    probabilities: Floats
    coverage: Floats
    stated: Mask
    """The classes that the source can speak for or against."""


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
        """The same, with another prediction's values for some regions."""
        probabilities = np.where(rows[:, None], other.probabilities, self.probabilities)
        return Prediction(probabilities, np.where(rows, other.decided_by, self.decided_by))


def translate(
    evidence: Evidence, amounts: pd.DataFrame, legend: Legend, refinement: Floats | None = None
) -> tuple[Floats, Floats, Mask]:
    """Put `amounts` of a source's classes, a row for each region, into the legend's classes.

    Of the legend's classes that claim one of the source's, those that claim least else get most: if
    forest means trees, and park means trees or grass, trees are twice as likely to be forest.

    Returns
    -------
    The support for each class; how much of each row some class claims; and the classes that claim any.
    """
    parts, rows = [], []
    for name, amount in amounts.items():
        values, claims = (
            np.nan_to_num(amount.to_numpy(float))[:, None],
            legend.meanings(evidence.source, [name]),
        )
        if (shares := evidence.subclasses.get(name)) is not None:
            finer = legend.meanings(evidence.source, list(shares.columns))
            if finer.any():
                values = values * shares.to_numpy()
                claims = np.where(finer.any(axis=1, keepdims=True), finer, claims)
        parts.append(values)
        rows.append(claims)
    own, claims = np.hstack(parts), np.vstack(rows)
    table = claims / np.maximum(claims.sum(axis=0), 1)
    table /= np.maximum(table.max(axis=1, keepdims=True), 1e-9)
    if evidence.is_prior:
        # Probabilities are shared out among the classes that claim them, where likelihoods are repeated.
        favour = np.ones((1, len(legend.names))) if refinement is None else refinement + _NO_SUPPORT
        support = favour * (own / np.maximum(favour @ table.T, 1e-12) @ table)
    else:
        support = own @ table
    return support, own[:, claims.any(axis=1)].sum(axis=1), np.asarray(claims.any(axis=0))


def opinion_of(evidence: Evidence, legend: Legend, trust: float, refinement: Floats | None = None) -> Opinion:
    """Put a source's evidence into the legend's terms. A trust of 1 leaves it untempered."""
    support, claimed, claiming = translate(evidence, evidence.likelihoods, legend, refinement)
    # A class whose legend entry is silent on this source is neither helped nor harmed by it.
    stated = claiming | np.array([evidence.source in entry.means for entry in legend.classes.values()])
    if stated.any():
        support[:, ~stated] = support[:, stated].mean(axis=1, keepdims=True)
    # What the source saw of classes that the legend lacks counts as unseen.
    coverage = np.nan_to_num(evidence.coverage) * claimed
    if trust == 1:
        coverage = (coverage > 0).astype(float)
    weight = (trust * coverage)[:, None]
    return Opinion(
        evidence.source, weight * normalised(support) + (1 - weight) / len(stated), coverage, stated
    )


def opinions_of(
    evidence: Sequence[Evidence], legend: Legend, trust: Mapping[str, float], *, verbatim: bool = False
) -> list[Opinion]:
    """Every source's opinion, ready to be multiplied. With `verbatim`, a lone source is not tempered."""
    if verbatim and len(evidence) == 1:
        return [opinion_of(evidence[0], legend, 1)]
    refinement = refinement_of(evidence, legend)
    opinions = [opinion_of(item, legend, trust.get(item.source, item.trust), refinement) for item in evidence]

    # `counted` is how far the opinions so far hold base rates. A further set is divided out to that extent.
    priors = [opinion.coverage for opinion, item in zip(opinions, evidence, strict=True) if item.is_prior]
    counted = np.max(priors, axis=0) if priors else np.zeros(1)
    for place, (opinion, item) in enumerate(zip(opinions, evidence, strict=True)):
        if item.base_rates is not None:
            rates = replace(item, likelihoods=item.base_rates, coverage=np.ones(1), subclasses={})
            usual = opinion_of(rates, legend, 1).probabilities + 1e-6
            ratios = opinion.probabilities / usual ** (counted * opinion.coverage)[:, None]
            opinions[place] = replace(opinion, probabilities=normalised(ratios))
            counted = np.maximum(counted, opinion.coverage)
    return level_homes(opinions, evidence, legend)


def level_homes(opinions: list[Opinion], evidence: Sequence[Evidence], legend: Legend) -> list[Opinion]:
    """Where houses may be divided, an image of a house is as good evidence of flats as of one dwelling.

    A source that speaks in the legend's own classes, as a layer does, can still tell the two apart.
    """
    rows = next((item.divisible for item in evidence if item.divisible is not None), None)
    houses, flats = (np.isin(legend.names, legend.classes_of_uses([use])) for use in ("house", "flats"))
    if rows is None or houses.sum() != 1 or flats.sum() != 1 or (houses == flats).all():
        return opinions
    levelled = []
    for opinion, item in zip(opinions, evidence, strict=True):
        values = opinion.probabilities.copy()
        if not (item.is_prior or legend.names[houses.argmax()] in item.likelihoods):
            values[rows, flats] = values[rows][:, houses | flats].max(axis=1)
        levelled.append(replace(opinion, probabilities=normalised(values)))
    return levelled


def refinement_of(evidence: Sequence[Evidence], legend: Legend) -> Floats | None:
    """The sum of the sources' refinements, by the legend's classes."""
    tables = [
        item.refinement.reindex(columns=legend.names) for item in evidence if item.refinement is not None
    ]
    return np.nansum(tables, axis=0) if tables else None


def pool(opinions: Sequence[Opinion], count: int, classes: int) -> Prediction:
    """Multiply the opinions. The source that gave a region's likeliest class the most has decided it."""
    product = np.full((count, classes), 1 / classes)
    for opinion in opinions:
        product = normalised(product * opinion.probabilities)
    chosen = np.arange(count), product.argmax(axis=1)
    given = [np.where(opinion.coverage > 0, opinion.probabilities[chosen], 0) for opinion in opinions]
    names = np.array([None, *(opinion.source for opinion in opinions)], dtype=object)
    return Prediction(product, names[np.argmax([np.zeros(count), *given], axis=0)])


def normalised(values: Floats) -> Floats:
    """Scale rows to sum to 1. A row of zeros becomes even."""
    totals = values.sum(axis=1, keepdims=True)
    return np.asarray(
        np.divide(values, totals, out=np.full(values.shape, 1 / values.shape[1]), where=totals > 0)
    )
