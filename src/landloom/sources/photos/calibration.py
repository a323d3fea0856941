"""From a region's log-likelihoods to its probabilities.

    log p(class) = log base rate  +  own evidence  +  f * NEIGHBOURS * (nearby evidence - the town's mean)

`f` is the part of the region's photos that show a facade or a street. Facades need all three terms: one
rarely gives its use away, and those of one building mislead in the same way. A picture of a classroom or a
lake is clear without them. The constants for facades were fitted on street views of Raleigh, Barcelona and
Shenzhen, and the others on a staged campus.
"""

import numpy as np
from scipy.spatial import KDTree

from landloom.core.arrays import Array, Floats
from landloom.core.legend import Legend
from landloom.learning.softmax import softmax
from landloom.sources.photos.vocabulary import claims, class_shares, groups

INVERSE_TEMPERATURE = 1.4  # the mixture model is cautious, and understates how often it is right
CORRELATION = 0.05  # between the errors of one region's photos, where they are not of facades
NEIGHBOURS, NEIGHBOURHOOD_M, MAX_NEIGHBOURS, PSEUDO_NEIGHBOURS = 1.4, 600.0, 30, 2.0
MAX_NEIGHBOUR_LOG_ODDS = 3.0
MAX_LEAN, PSEUDO_REGIONS = 0.8, 20.0  # Barcelona's facades all lean to commerce, by about this much
# 87% of Cambridge's small lots are homes, which is this many times the odds for a large region.
SMALL_LOT_HOMES, SMALL_LOT_M2, LARGE_LOT_M2 = 15.0, 700.0, 4000.0


def base_rates(legend: Legend, areas: Floats) -> Floats:
    """How common each class is among regions of each area. A class of the user's own gets the mean."""
    shares = class_shares(claims(legend))
    homes = shares[[group.within == "home" for group in groups().values()]].sum(axis=0)
    totals = shares.sum(axis=0)
    totals = np.where(totals > 0, totals, totals[totals > 0].mean() if totals.any() else 1)
    small = np.interp(np.log(areas), np.log([SMALL_LOT_M2, LARGE_LOT_M2]), [1, 0])
    return softmax(np.log(totals + np.outer(SMALL_LOT_HOMES**small - 1, homes)))


def log_prior(rates: Floats, mix: Floats, facade: Floats) -> Floats:
    """The base `rates` as far as the photos are of facades, and otherwise the photographed regions' `mix`."""
    return np.asarray(
        facade[:, None] * np.log(rates) + (1 - facade[:, None]) * INVERSE_TEMPERATURE * np.log(mix)
    )


def log_ratios(log_likelihood: Floats, bursts: Floats, facade: Floats, xy: Array) -> Floats:
    """The evidence for each class, with no base rate in it."""
    effective = facade * np.sqrt(np.maximum(bursts, 0.25)) + (1 - facade) * (
        1 + CORRELATION * (bursts - 1).clip(0)
    )
    own = INVERSE_TEMPERATURE * log_likelihood / effective[:, None]
    return np.asarray(own + NEIGHBOURS * facade[:, None] * _nearby(log_likelihood, facade, xy))


def common_lean(ratios: Floats, facade: Floats) -> Floats:
    """The part of `ratios` that the town's facades share, as far as it may be the encoder's bias.

    It counts as a base rate, so it is left out where footprints say how common the classes are.
    """
    mean = facade @ (ratios - ratios.mean(axis=1, keepdims=True)) / (facade @ facade + PSEUDO_REGIONS)
    likely = mean - mean @ softmax(mean[None])[0]
    return np.outer(facade, likely.clip(-MAX_LEAN, MAX_LEAN))


def _nearby(log_likelihood: Floats, weight: Floats, xy: Array) -> Floats:
    """How the other regions near each differ from the town.

    The town's mean is left out, and the result is not fed back: either would multiply the encoder's bias.
    """
    if len(xy) < 2 or not weight.any():
        return np.zeros_like(log_likelihood)
    values = log_likelihood.clip(-MAX_NEIGHBOUR_LOG_ODDS, MAX_NEIGHBOUR_LOG_ODDS)
    values -= np.average(values, axis=0, weights=weight)
    distances, others = KDTree(xy).query(xy, min(MAX_NEIGHBOURS + 1, len(xy)))
    near = (
        np.exp(-((distances / NEIGHBOURHOOD_M) ** 2) / 2)
        * weight[others]
        * (others != np.arange(len(xy))[:, None])
    )
    sums = np.column_stack([(near * column[others]).sum(axis=1) for column in values.T])
    return np.asarray(sums / (near.sum(axis=1, keepdims=True) + PSEUDO_NEIGHBOURS))
