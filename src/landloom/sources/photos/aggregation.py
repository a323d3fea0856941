"""From bursts of photos to regions: a mixture model, solved by belief propagation.

Burst b shows one region r, or unmapped ground. Before the photo is seen, the odds of each are

    w[b, r] = sight line's share * rate[r]

where `rate` is how much a square metre of r is photographed. With K classes, the photo is

    fit[b, c] = OFF_TOPIC + (1 - OFF_TOPIC) * K / RELEVANT * p(class c | photo)

times as likely in a region of class c as just anywhere. The burst's message to the region is

    m[b, r, c] = log(w[b, r] * fit[b, c] + sum over other r' of w[b, r'] * E[fit[b, class of r']] + unmapped)

and a region's log-likelihood of c is the sum of its messages. So a school that is photographed often
explains away the classrooms whose positions drifted into the house next door.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from landloom.core.arrays import Array, Mask
from landloom.learning.softmax import softmax

OFF_TOPIC = 0.5  # how often a photo of a region shows, or seems to, something other than its use
RELEVANT = 0.7  # how often a photo from just anywhere shows one of the legend's classes
UNMAPPED_RATE = 0.4  # how much unmapped ground is photographed, against a typical region
PSEUDO_BURSTS = 6.0  # how firmly a region is expected to be photographed like the rest
PSEUDO_REGIONS = 10.0  # how firmly, by class, the classes are expected to be equally common
MIX_POWER = 0.35  # on the mix of classes: at 1, a suburb's houses would outvote the one photo of its shop
FRINGE_M = 5.0  # how far round a region its photographers stand
MIN_BURSTS = 0.15  # with less than this, a region has no evidence
ROUNDS = 12


class Aggregate(NamedTuple):
    """By region: each class's `log_likelihood`, and the expected number of `bursts` that showed a class.
    By sight line: the chance that it is the true one, `before` and `after` the photo was seen.
    `mix` is the classes' mix among the photographed regions, flattened."""

    log_likelihood: Array
    bursts: Array
    before: Array
    after: Array
    mix: Array

    @property
    def has_evidence(self) -> Mask:
        """The regions of which enough was seen to give a label."""
        return self.bursts >= MIN_BURSTS

    @property
    def lead(self) -> Array:
        """By how much, in log-odds, each region's first class leads its second."""
        ranked = np.sort(self.log_likelihood + np.log(self.mix), axis=1)
        return np.asarray(ranked[:, -1] - ranked[:, -min(2, len(self.mix))])


def largest_step(classes: int) -> float:
    """The most that one burst can change a region's log-odds."""
    return float(np.log(1 + (1 / OFF_TOPIC - 1) * classes / RELEVANT))


def exposure_of(regions: Any) -> Array:
    """The ground from which each region can be photographed, in square metres."""
    return np.asarray((regions.area + FRINGE_M * regions.length).fillna(1))


def aggregate(lines: pd.DataFrame, shown: Array, indoor: Array, exposure: Array) -> Aggregate:
    """Pass the bursts' messages along their sight `lines`.

    By burst, `shown` is the chance that it shows each class, and `indoor` that it was taken indoors;
    both are NaN where it has not been encoded.
    """
    burst, region = lines.camera.to_numpy(), lines.region.to_numpy()
    (bursts, classes), regions = shown.shape, len(exposure)
    inside = np.nan_to_num(indoor, nan=0.4)[burst]
    share = inside * lines.indoor.to_numpy() + (1 - inside) * lines.outdoor.to_numpy()
    unmapped = UNMAPPED_RATE * np.maximum(1 - np.bincount(burst, share, bursts), 0.02)
    encoded = ~np.isnan(shown[burst, 0])
    target, seen = region[encoded], shown[burst[encoded]]
    fit = OFF_TOPIC + (1 - OFF_TOPIC) * classes / RELEVANT * seen

    rate, mix = np.ones(regions), np.full(classes, 1 / classes)
    messages, totals = np.zeros_like(fit), np.zeros((regions, classes))
    for _ in range(ROUNDS):
        weight = share * rate[region]
        before = weight / (np.bincount(burst, weight, bursts) + unmapped)[burst]
        explained = weight.copy()
        explained[encoded] *= (softmax(totals[target] - messages + np.log(mix)) * fit).sum(axis=1)
        everything = (np.bincount(burst, explained, bursts) + unmapped)[burst]
        after = explained / everything
        update = np.log(weight[encoded, None] * fit + (everything - explained)[encoded, None])
        messages = (messages + update - update.mean(axis=1, keepdims=True)) / 2
        totals = np.column_stack([np.bincount(target, column, regions) for column in messages.T])
        rate = _rates(np.bincount(region, after, regions), exposure)
        count = np.bincount(target, after[encoded] * seen.sum(axis=1), regions)
        tally = (softmax(totals[count >= 1] + np.log(mix)).sum(axis=0) + PSEUDO_REGIONS) ** MIX_POWER
        mix = tally / tally.sum()
    return Aggregate(totals, count, before, after, mix)


def _rates(counts: Array, exposure: Array) -> Array:
    """How much each square metre of a region is photographed, against the median."""
    if not (reached := counts > 0).any():
        return np.ones(len(counts))
    # A region twice as large draws more photographers, but not twice as many.
    expected = np.sqrt(exposure) * counts.sum() / np.sqrt(exposure[reached]).sum()
    rate = (counts + PSEUDO_BURSTS) / (1 + PSEUDO_BURSTS / expected) / exposure
    return np.asarray(rate / np.median(rate[reached]))
