"""Find the regions whose evidence cannot choose a class, and fill gaps from the neighbours."""

from typing import Any

import numpy as np

from landloom.core.arrays import Floats, Mask
from landloom.fusion.opinion_pool import Prediction, normalised
from landloom.regions.outlines import centres

TIED = 0.99  # two probabilities in this ratio or closer are the same
NEAREST = 8
_EVEN_VOTES = 0.1  # votes shared by all classes, so that far neighbours give a doubtful label


def tied_classes(probabilities: Floats, stated: Mask, *, exact: bool, grouped: bool) -> Mask:
    """For each region, the classes that tie for its label; none where one class wins.

    Only `stated` classes take part. With `grouped`, equal classes count together: a building that is
    probably a school, a clinic or a church is not labelled a home because each of the three is less likely.
    """
    tied = np.zeros(probabilities.shape, bool)
    values = probabilities[:, stated]
    if not values.size:
        return tied
    order, same = np.argsort(-values, axis=1), 1 - 1e-9 if exact else TIED
    ranked = np.take_along_axis(values, order, axis=1)
    group = np.cumsum(np.insert(ranked[:, 1:] < same * ranked[:, :-1], 0, False, axis=1), axis=1)
    # What even the least likely class has is the sources' doubt, and supports no group.
    cell = group + np.arange(0, values.size, values.shape[1])[:, None]
    support = np.bincount(cell.ravel(), (ranked - ranked[:, -1:]).ravel(), values.size).reshape(values.shape)
    leading = group == (support.argmax(axis=1)[:, None] if grouped else 0)
    leading &= leading.sum(axis=1, keepdims=True) > 1
    tied[:, stated] = np.take_along_axis(leading, order.argsort(axis=1), axis=1)
    return tied


def from_neighbours(prediction: Prediction, pooled: Floats, choices: Mask, regions: Any) -> Prediction:
    """Label each region that has `choices` with the one that the nearest labelled regions have most."""
    rows, settled = np.flatnonzero(choices.any(axis=1)), np.flatnonzero(prediction.labelled)
    if not len(rows) or not len(settled):
        return prediction
    from scipy.spatial import KDTree

    widths = np.sqrt(regions.area.to_numpy())
    typical = np.nanmedian(widths)
    # Size counts as a distance too: a wide field of grass is like the fields near it, not like the lawns.
    places = np.column_stack([centres(regions.to_numpy()), 2 * typical * np.log(widths)])
    distance, found = KDTree(places[settled]).query(places[rows], [*range(1, min(NEAREST, len(settled)) + 1)])
    nearness = 1 / (1 + distance / np.maximum(widths[rows], typical)[:, None]) ** 2
    votes = np.einsum("rn,rnc->rc", nearness, prediction.probabilities[settled[found]])

    among = choices[rows]
    shares = normalised(among * (votes + _EVEN_VOTES))
    filled = pooled.copy()
    filled[rows] = np.where(among, shares * (pooled[rows] * among).sum(axis=1, keepdims=True), pooled[rows])
    # The neighbours may have none of the tied classes.
    decided = np.zeros(len(filled), bool)
    decided[rows] = among[np.arange(len(rows)), filled[rows].argmax(axis=1)] & (
        (among * votes >= TIED * (among * votes).max(axis=1, keepdims=True)).sum(axis=1) == 1
    )
    return prediction.replaced(decided, Prediction(filled, np.array("neighbours", dtype=object)))
