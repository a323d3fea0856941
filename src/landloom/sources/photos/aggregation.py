"""From witnesses to regions: a mixture model, solved by belief propagation.

Each witness shows one region, or unmapped ground. Which one is weighed by its sight lines, by how
much each region is photographed, and by how well the photo fits each region's class. So a school that
is photographed often explains away the classrooms whose positions drifted into the house next door.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Array
from landloom.learning.softmax import softmax

OFF_TOPIC = 0.5  # how often a photo of a region shows, or seems to, something other than its use
RELEVANT = 0.7  # how often a photo from just anywhere shows one of the legend's classes
UNMAPPED_APPEAL = 0.4  # how much unmapped ground is photographed, against a typical region
PRIOR_WITNESSES = 6.0  # how firmly a region is expected to be photographed like the rest
PRIOR_REGIONS = 10.0  # how firmly, by class, the classes are expected to be equally common
PRIOR_SAY = 0.35  # at full weight, a suburb's houses would outvote the one photo of its shop
CORRELATION = 0.05  # photos of one region tend to mislead in the same way
SHARPNESS = 1.4  # the cautious figures above pick labels well, but understate how often they are right
LEAST_WITNESSES = 0.15  # with less than this, a region has no evidence
FRINGE_M = 5.0  # how far round a region its photographers stand
ROUNDS = 12


@dataclass(frozen=True)
class Posterior:
    """By region: `probabilities` (NaN without evidence), the log-odds `lead` of the first class, and
    the expected number of `witnesses` that showed a class. By sight line: the chance that it is the
    true one, `after` and `before` the photo was seen."""

    probabilities: Array
    lead: Array
    bursts: Array
    after: Array
    before: Array


def largest_step(classes: int) -> float:
    """The most that one burst can change a region's log-odds."""
    return float(np.log(1 + (1 / OFF_TOPIC - 1) * classes / RELEVANT))


def exposure_of(regions: Any) -> Array:
    """The ground from which each region can be photographed, in square metres."""
    return np.asarray((regions.area + FRINGE_M * regions.length).fillna(1))


def aggregate(lines: pd.DataFrame, shown: Array, indoor: Array, ground: Array) -> Posterior:
    """Judge regions from their witnesses.

    `lines` are the sight lines and `ground` the regions' exposure. By witness, `shown` is the chance
    that it shows each class, and `indoor` that it was taken indoors; both NaN where it was not looked at.
    """
    witness, region = lines.camera.to_numpy(), lines.region.to_numpy()
    (witnesses, classes), regions = shown.shape, len(ground)
    inside = np.nan_to_num(indoor, nan=0.4)[witness]
    share = inside * lines.indoor.to_numpy() + (1 - inside) * lines.outdoor.to_numpy()
    unmapped = UNMAPPED_APPEAL * np.maximum(1 - np.bincount(witness, share, witnesses), 0.02)
    heard = ~np.isnan(shown[witness, 0])
    # How much likelier the photo is in a region of each class than just anywhere.
    fit = OFF_TOPIC + (1 - OFF_TOPIC) * classes / RELEVANT * shown[witness[heard]]

    appeal, prior = np.ones(regions), np.full(classes, 1 / classes)
    messages, totals = np.zeros_like(fit), np.zeros((regions, classes))
    for _ in range(ROUNDS):
        weight = share * appeal[region]
        before = weight / (np.bincount(witness, weight, witnesses) + unmapped)[witness]
        explained = weight.copy()
        explained[heard] *= (softmax(totals[region[heard]] - messages + np.log(prior)) * fit).sum(axis=1)
        everything = (np.bincount(witness, explained, witnesses) + unmapped)[witness]
        after = explained / everything
        update = np.log(weight[heard, None] * fit + (everything - explained)[heard, None])
        messages = (messages + update - update.mean(axis=1, keepdims=True)) / 2
        totals = np.column_stack([np.bincount(region[heard], column, regions) for column in messages.T])
        appeal = _appeal(np.bincount(region, after, regions), ground)
        count = np.bincount(region[heard], after[heard] * shown[witness[heard]].sum(axis=1), regions)
        tally = softmax(totals + np.log(prior))[count >= 1].sum(axis=0) + PRIOR_REGIONS
        prior = tally**PRIOR_SAY / (tally**PRIOR_SAY).sum()

    ranked = np.sort(totals + np.log(prior), axis=1)
    tempered = totals / (1 + CORRELATION * np.maximum(count - 1, 0))[:, None]
    probabilities = softmax(SHARPNESS * (tempered + np.log(prior)))
    probabilities[count < LEAST_WITNESSES] = np.nan
    return Posterior(probabilities, ranked[:, -1] - ranked[:, -min(2, classes)], count, after, before)


def _appeal(counts: Array, ground: Array) -> Array:
    """How much each square metre of a region is photographed, against the average."""
    reached = counts > 0
    # A region twice as large draws more photographers, but not twice as many.
    expected = np.sqrt(ground) * counts.sum() / np.sqrt(ground[reached]).sum()
    rate = (counts + PRIOR_WITNESSES) / (1 + PRIOR_WITNESSES / expected) / ground
    return np.asarray(rate / np.median(rate[reached]))
