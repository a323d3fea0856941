"""Size, allocate and draw a stratified sample."""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil

import numpy as np

from landloom.accuracy.estimates import Z95
from landloom.core.arrays import Floats, Indices

# A region's chance follows its area plus this much of the mean area, so that the same
# sample also gives a fair accuracy by count.
SMALL_REGION_BOOST = 0.25
# A stratum needs two draws to show its variance.
FEWEST_DRAWS = 2


@dataclass(frozen=True)
class RegionPlan:
    """Each region's stratum and its probability of being drawn.

    The regions that are sure to be drawn form one more stratum, numbered after the classes.
    """

    stratum: Indices
    chance: Floats

    def draw(self, rng: np.random.Generator) -> Indices:
        """Draw systematically from a shuffled list of each stratum, and shuffle the result.

        Whoever then stops labelling half-way still holds a random sample.
        """
        shuffled = rng.permutation(len(self.chance))
        drawn = []
        for stratum in np.unique(self.stratum):
            members = shuffled[self.stratum[shuffled] == stratum]
            ends = np.cumsum(self.chance[members])
            ticks = rng.random() + np.arange(round(ends[-1]))
            drawn.append(members[np.searchsorted(ends[:-1], ticks, side="right")])
        return rng.permutation(np.concatenate(drawn))


def pixel_sample_size(areas: Floats, accuracy: Floats, margin: float) -> int:
    """Return the sample size that gives overall accuracy within `margin` at 95%.

    Equation 13 of Olofsson et al. (2014), from each class's area and expected user's accuracy.

    Examples
    --------
    >>> areas = np.array([0.02, 0.015, 0.32, 0.645])
    >>> pixel_sample_size(areas, np.array([0.7, 0.6, 0.9, 0.95]), margin=0.0196)
    641
    """
    spread = float(np.average(np.sqrt(accuracy * (1 - accuracy)), weights=areas))
    return ceil((Z95 * spread / margin) ** 2)


def allocate(shares: Floats, available: Indices, size: int, per_class: int) -> Indices:
    """Split `size` draws over the strata by their shares, with a floor for rare ones.

    The floors take at most half of the sample, unless that leaves a stratum under two draws.
    """
    floor = max(FEWEST_DRAWS, min(per_class, size // (2 * len(shares))))
    wanted = _fill(shares, np.minimum(floor, available), available, size)
    counts = np.floor(wanted + 1e-9).astype(np.intp)
    largest_remainders = np.argsort(counts - wanted, kind="stable")
    counts[largest_remainders[: round(wanted.sum()) - counts.sum()]] += 1
    return counts


def plan_regions(classes: Indices, area: Floats, size: int, per_class: int) -> RegionPlan:
    """Plan a sample of regions, stratified by class, with chances that follow area.

    Parameters
    ----------
    classes
        Each region's mapped class, numbered from 0 with none left out.
    area
        Each region's area; all ones for units that have none.
    size, per_class
        The number of draws, and the floor for a rare class.
    """
    measure = area + SMALL_REGION_BOOST * area.mean()
    available = np.bincount(classes)
    shares = np.bincount(classes, _chances(measure, size)).astype(float)
    counts = allocate(shares, available, size, per_class)
    chance = np.empty(len(area))
    for code, count in enumerate(counts):
        chance[classes == code] = _chances(measure[classes == code], count)
    return RegionPlan(np.where(chance == 1, len(counts), classes), chance)


def region_sample_size(
    classes: Indices, area: Floats, accuracy: Floats, margin: float, per_class: int
) -> int:
    """Return the smallest size whose plan gives accuracy by area within `margin` at 95%."""

    def suffices(size: int) -> bool:
        return region_margin(plan_regions(classes, area, size, per_class), area, accuracy) <= margin

    return 1 + bisect_left(range(1, len(area)), True, key=suffices)


def region_margin(plan: RegionPlan, area: Floats, accuracy: Floats) -> float:
    """Return the 95% half-width to expect, if each region is right with its own `accuracy`."""
    variance = (1 / plan.chance - 1) * area**2 * accuracy * (1 - accuracy)
    return float(Z95 * np.sqrt(variance.sum()) / area.sum())


def _chances(measure: Floats, count: int) -> Floats:
    """Return probabilities in proportion to `measure`, capped at 1, that add up to `count`."""
    chance = np.ones(len(measure))
    if count >= len(measure):
        return chance
    order = np.argsort(-measure, kind="stable")
    ranked = measure[order]
    from_here_on = np.cumsum(ranked[::-1])[::-1]
    fits = (count - np.arange(count)) * ranked[:count] < from_here_on[:count]
    sure = int(fits.argmax())
    chance[order[sure:]] = (count - sure) * ranked[sure:] / from_here_on[sure]
    return chance


def _fill(shares: Floats, least: Indices, most: Indices, total: int) -> Floats:
    """Scale the shares so that, held between their bounds, they add up to `total`."""
    scales = np.sort(np.concatenate([least / shares, most / shares]))
    reached = np.clip(np.outer(scales, shares), least, most).sum(axis=1)
    return np.asarray(np.clip(np.interp(total, reached, scales) * shares, least, most))
