"""All that learning needs and that does not depend on the labels, so that it is computed once."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from landloom.core.arrays import Array, Floats, Indices, Mask, Shapes, Singles
from landloom.core.evidence import Evidence
from landloom.core.options import Run
from landloom.fusion.features import SourceFeatures, Surroundings, build_features, robust_scale, standardise
from landloom.fusion.opinion_pool import Prediction
from landloom.fusion.unsupervised import Pooling
from landloom.learning.calibration import log_odds
from landloom.regions.outlines import are_networks, centres

SAMPLE_SIZE = 20_000  # regions that stand for a larger map
COMPONENTS = 24
_FLOOR = 1e-4


class RegionFeatures:
    """The features of a map's distinct regions.

    Regions are numbered here by position, and stacked copies of one outline count once. So neither the
    order of the map's rows nor their repetition changes what is learned.

    Attributes
    ----------
    first_row, region_of
        Each region's first row in the map, and each row's region (-1 if it has no shape).
    """

    def __init__(self, shapes: Shapes, evidence: Sequence[Evidence], run: Run) -> None:
        self.first_row, self.region_of = _distinct(shapes)
        self.shapes = shapes[self.first_row]
        self.areas, self.xy = shapely.area(self.shapes), centres(self.shapes)
        self.networks = are_networks(self.shapes)
        self.surroundings = Surroundings.of(self.shapes, run)
        self.sources = [SourceFeatures.of(item, self.first_row) for item in evidence]
        self.features = build_features(self.surroundings, self.sources)
        self.centre, self.scale = robust_scale(self.features.values)

    def looked(self, sources: Collection[str] | None = None) -> Mask:
        """Where any source, or any of these, looked, even if it found nothing."""
        masks = [item.looked for item in self.sources if sources is None or item.source in sources]
        return np.asarray(np.any([np.zeros(len(self.xy), bool), *masks], axis=0))

    def standardised(self, regions: Indices) -> Singles:
        """Some regions' features, on one scale."""
        return standardise(self.features.values[regions], self.centre, self.scale)

    def by_row(self, values: Array, otherwise: Any = np.nan) -> Array:
        """Take values from the regions to the map's rows."""
        result = values[self.region_of]
        result[self.region_of < 0] = otherwise
        return result

    @cached_property
    def sample(self) -> Indices:
        """Regions spread evenly over the map, or all of a small one."""
        return np.arange(0, len(self.shapes), len(self.shapes) // SAMPLE_SIZE + 1)

    def embed(self, regions: Indices) -> Singles:
        """Some regions' leading principal components, in which similar regions lie close together."""
        return np.asarray(np.nan_to_num(self.standardised(regions)) @ self._components)

    @cached_property
    def _components(self) -> Singles:
        values = np.nan_to_num(self.standardised(self.sample))
        values -= values.mean(axis=0)
        return np.asarray(np.linalg.eigh(values.T @ values)[1][:, -COMPONENTS:])


class FusionInputs(RegionFeatures):
    """The distinct regions' features, and the sources' opinions of them."""

    def __init__(self, pooling: Pooling) -> None:
        super().__init__(pooling.study.regions.to_numpy(), pooling.evidence, pooling.study.run)
        self.pooling, self.study, self.seen = pooling, pooling.study, pooling.seen[self.first_row]

    def pooled(self, without: str | None = None) -> Prediction:
        """The regions' pooled probabilities, perhaps `without` one source. No source decided a tie."""
        pooling = self.pooling
        probabilities = pooling.probabilities if without is None else pooling.probabilities_without(without)
        prediction = Prediction(probabilities[self.first_row], pooling.prediction.decided_by[self.first_row])
        return prediction.only(self.seen)

    def to_rows(self, prediction: Prediction) -> Prediction:
        """Take a prediction from the regions to the map's rows."""
        return Prediction(self.by_row(prediction.probabilities), self.by_row(prediction.decided_by, None))

    def prior_terms(
        self, start: Prediction, regions: Indices, classes: Indices, without: str | None = None
    ) -> Floats:
        """Log odds that add up to `start`, shape (regions, classes, sources + 1).

        They are each source's opinion, and then whatever else `start` holds, such as a model's knowledge.
        """
        opinions, cells = self.pooling.opinions, np.ix_(self.first_row[regions], classes)
        terms = np.zeros((len(regions), len(classes), len(opinions) + 1))
        for place, opinion in enumerate(opinions):
            if opinion.source != without:
                terms[..., place] = log_odds(opinion.probabilities[cells], _FLOOR)
        whole = log_odds(start.probabilities[np.ix_(regions, classes)], _FLOOR)
        terms[..., -1] = np.nan_to_num(whole - terms.sum(axis=2))
        return np.asarray(terms - terms.mean(axis=1, keepdims=True))


def _distinct(shapes: Shapes) -> tuple[Indices, Indices]:
    placed = np.flatnonzero(~shapely.is_missing(shapes))
    own = shapes[placed]
    keys = np.column_stack([centres(own), shapely.area(own), shapely.length(own)]).round(2)
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    region_of = np.full(len(shapes), -1)
    region_of[placed] = inverse.ravel()
    return placed[first], region_of
