"""Regions' log-odds from the photos encoded so far, and which of them those photos have made clear."""

from typing import Any, NamedTuple

import numpy as np

from landloom.core.arrays import Array, Floats, Indices
from landloom.learning.softmax import softmax
from landloom.regions.outlines import centres
from landloom.sources.photos import calibration
from landloom.sources.photos.aggregation import Aggregate
from landloom.sources.photos.sampling import Sampler

# Beyond these, the full size gained no labels in street views of Raleigh, Barcelona and Shenzhen.
CLEAR_ALONE, CLEAR_BESIDE_OTHERS, CLEAR_LEAD = 0.45, 0.75, 0.1


class RegionScores(NamedTuple):
    """For the regions that have evidence (`rows`): their centres, the parts of their photos that show a
    facade and a shop front, and each class's log-odds before the photos (`prior`) and with them."""

    rows: Indices
    xy: Array
    facade: Floats
    shop_front: Floats
    prior: Floats
    scores: Floats

    def clear(self, *, alone: bool) -> Indices:
        """The regions whose likeliest class is likely, and well ahead of the next.

        Unless the photos decide `alone`, it must be likely enough to stand against other evidence.
        """
        ranked = np.sort(np.pad(softmax(self.scores), ((0, 0), (1, 0))), axis=1)
        best, lead = ranked[:, -1], ranked[:, -1] - ranked[:, -2]
        return self.rows[(best >= (CLEAR_ALONE if alone else CLEAR_BESIDE_OTHERS)) & (lead >= CLEAR_LEAD)]


def score_regions(sampler: Sampler, found: Aggregate, regions: Any) -> RegionScores:
    """Join what the bursts `found` with the base rates and the facades nearby."""
    rows = np.flatnonzero(found.has_evidence)
    shapes = regions.iloc[rows]
    xy = centres(shapes.to_numpy())
    street = sampler.by_region(found, sampler.by_burst(sampler.street)[sampler.encoded], rows)
    facade = np.nan_to_num(street[:, 0])
    rates = calibration.base_rates(sampler.classifier.legend, shapes.area.to_numpy())
    prior = calibration.log_prior(rates, found.mix, facade)
    ratios = calibration.log_ratios(found.log_likelihood[rows], found.bursts[rows], facade, xy)
    return RegionScores(rows, xy, facade, street[:, 1], prior, prior + ratios)
