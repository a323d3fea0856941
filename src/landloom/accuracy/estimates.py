"""Accuracies and class areas, with 95% intervals, from a probability sample.

One estimator serves every design: a ratio of weighted totals, with each stratum's
weights scaled to its known size. For pixels stratified by mapped class it reduces to
equations 1 to 11 of Olofsson et al. (2014), Remote Sens. Environ. 148:42-57.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from landloom.accuracy.scores import confusion_matrix, divide, encode_pairs
from landloom.core.arrays import Floats, Indices
from landloom.core.summary import plain

Z95 = 1.96
M2_PER_HA = 10_000
UNSEEN_MISSES = 0.15  # of a class, in each stratum: set so that 95% of simulated intervals cover


@dataclass(frozen=True)
class Expansion:
    """What each sampled unit stands for, by count or by area.

    Attributes
    ----------
    stratum
        Each unit's stratum, numbered from 0 with none left out.
    amount
        How much of the map the unit stands for.
    chance
        Its probability of being in the sample. Zero for pixels and points, of which
        there are so many that drawing them does not use them up.
    beyond
        The share of the map in regions larger than any that was drawn, where the sample was
        drawn with no regard to area. The sample says nothing about them.
    """

    stratum: Indices
    amount: Floats
    chance: Floats
    beyond: float = 0.0

    def share(self, of: ArrayLike, among: ArrayLike = True, unseen: ArrayLike = 0) -> tuple[float, float]:
        """Estimate what share of `among` is also `of`, and its 95% half-width.

        Each unit's stratum is taken to hold `unseen` more units that disagree, since errors that are seldom
        drawn show no variance.
        """
        inside = np.broadcast_to(among, self.amount.shape).astype(float)
        hit = np.asarray(of) * inside
        whole = self.amount @ inside
        if whole == 0:
            return np.nan, np.nan
        share = self.amount @ hit / whole
        if (self.chance == 1).all():
            return share, 0.0
        terms = self._variance_terms(hit - share * inside) / whole**2
        if terms.sum() < 1e-18:
            margin = self._unanimous_margin(inside)
        else:
            margin = self._quantile(terms) * np.sqrt(terms.sum())
        if np.any(unseen):
            totals = np.bincount(self.stratum, self.amount)[self.stratum]
            squares = np.nansum(divide(np.asarray(unseen) * (1 - self.chance) * self.amount**3, totals))
            margin = np.hypot(margin, Z95 * max(share, 1 - share) / (1 + whole / np.sqrt(squares + 1e-300)))
        return share, min(1.0, margin + self.beyond * max(share, 1 - share))

    def total(self, values: Floats) -> tuple[float, float]:
        """Estimate the total of something that each unit has per amount, and its 95% half-width."""
        terms = self._variance_terms(values)
        margin = self._quantile(terms) * np.sqrt(terms.sum()) if terms.any() else 0.0
        return float(self.amount @ values), margin

    def _variance_terms(self, residual: Floats) -> Floats:
        """Each unit's part in the linearised variance of the weighted total of the residuals."""
        totals = np.bincount(self.stratum, self.amount)
        part = np.nan_to_num(divide(self.amount, totals[self.stratum]))
        centred = residual - np.bincount(self.stratum, part * residual)[self.stratum]
        # With equal weights, 1 / (1 - part) is the usual n / (n - 1). A unit alone in its
        # stratum shows no spread, so it gets the most that a proportion can have.
        spread = np.where(part < 1 - 1e-9, divide(centred**2, 1 - part), 0.25)
        return np.asarray((1 - self.chance) * self.amount**2 * spread)

    def _quantile(self, terms: Floats) -> float:
        """1.96 for pixels, as published. For regions, Student's t, as a few may set the variance."""
        if not self.chance.any():
            return Z95
        freedom = 2 * terms.sum() ** 2 / (terms @ terms)  # Satterthwaite
        return float(Z95 + (Z95**3 + Z95) / (4 * freedom))  # Cornish-Fisher

    def _unanimous_margin(self, inside: Floats) -> float:
        """Wilson's bound for a proportion seen as 0 or 1, where the usual formula gives zero."""
        amount = self.amount * inside
        squares = (1 - self.chance) @ amount**2
        effective = amount.sum() ** 2 / squares if squares > 0 else inside.sum()
        return float(Z95**2 / (effective + Z95**2))


def expand(
    stratum: Indices,
    amount: Floats,
    totals: Floats,
    chance: Floats,
    beyond: float = 0.0,
) -> Expansion:
    """Scale each stratum's amounts so that they add up to its known total."""
    scale = np.nan_to_num(divide(totals, np.bincount(stratum, amount)))
    return Expansion(stratum, amount * scale[stratum], chance, beyond)


def estimate(
    mapped: ArrayLike, reference: ArrayLike, by_count: Expansion, by_area: Expansion | None
) -> dict[str, Any]:
    """Return the figures of an assessment from a sample, each ``_ci95`` a half-width.

    `by_area` is in square metres, and None for units that have no area, such as photos.
    """
    figures = confusion_matrix(mapped, reference, weights=by_count.amount).figures()
    names, on_map, on_ground = encode_pairs(mapped, reference)
    right = on_map == on_ground
    figures |= _entry("overall_accuracy", by_count.share(right))
    if by_area is not None:
        figures |= _entry("area_weighted_accuracy", by_area.share(right))
    for code, name in enumerate(names):
        entry = figures["classes"][str(name)]
        entry["support"] = int((on_ground == code).sum())
        for prefix, design in (("", by_count), ("area_", by_area)):
            if design is not None:
                wrong, missed = _unseen_errors(design, on_map == code, right[on_ground == code].all())
                entry |= _entry(f"{prefix}precision", design.share(right, on_map == code, wrong))
                entry |= _entry(f"{prefix}recall", design.share(right, on_ground == code, missed))
        if by_area is not None:
            entry |= _entry("area_ha", by_area.share(on_ground == code), by_area.amount.sum() / M2_PER_HA)
    figures["confusion"] = confusion_matrix(mapped, reference).figures()["confusion"]
    return figures


def _unseen_errors(design: Expansion, mapped: Any, all_found: bool) -> tuple[Any, float]:
    """The errors in each stratum that a class's precision and its recall allow for, beyond those seen."""
    if design.chance.any():  # a class's errors often lie in small regions, which are seldom drawn
        return mapped, UNSEEN_MISSES
    # Pixels keep the published variance, unless no miss was seen: one in a large stratum would weigh a lot.
    return 0, float(all_found)


def _entry(key: str, result: tuple[float, float], scale: float = 1.0) -> dict[str, float | None]:
    return {key: plain(result[0] * scale), f"{key}_ci95": plain(result[1] * scale)}
