"""Let the neighbours choose among classes that a region's own evidence cannot tell apart.

An image shows that a lot is built on, and the photos of the lots beside it show shops.
"""

from typing import Any

import numpy as np

from landloom.fusion.opinion_pool import Prediction, normalised
from landloom.regions.outlines import centres

TIED = 0.95  # of the likeliest class's probability
NEAREST = 8
REACH = 6  # in widths of the region, or of a typical one if that is more


def break_ties(prediction: Prediction, regions: Any) -> Prediction:
    """Share out the tied classes' probability as the nearest undisputed regions have it."""
    probabilities = prediction.probabilities
    tied = probabilities >= TIED * probabilities.max(axis=1, keepdims=True)
    open_rows, settled = np.flatnonzero(tied.sum(axis=1) > 1), np.flatnonzero(tied.sum(axis=1) == 1)
    if not len(open_rows) or not len(settled):
        return prediction
    from scipy.spatial import KDTree

    widths = np.sqrt(regions.area.to_numpy())
    typical = np.nanmedian(widths)
    # Size counts as a distance too: a wide field of grass is like the fields near it, not like the lawns.
    places = np.column_stack([centres(regions.to_numpy()), 2 * typical * np.log(widths)])
    distance, found = KDTree(places[settled]).query(places[open_rows], NEAREST)
    steps = distance / np.maximum(widths[open_rows], typical)[:, None]
    say = (steps <= REACH) / (1 + steps)
    votes = np.einsum("rn,rnc->rc", say, probabilities[settled[found.clip(max=len(settled) - 1)]])
    own, among = probabilities[open_rows], tied[open_rows]
    shares = normalised(own * among * (votes + 0.1))
    result, decided_by = probabilities.copy(), prediction.decided_by.copy()
    result[open_rows] = np.where(among, shares * (own * among).sum(axis=1, keepdims=True), own)
    decided_by[open_rows[result[open_rows].argmax(axis=1) != own.argmax(axis=1)]] = "neighbours"
    return Prediction(result, decided_by)
