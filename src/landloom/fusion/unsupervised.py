"""The map that pooling gives, which learning starts from and has to beat."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Mask
from landloom.core.evidence import Evidence, Study, either
from landloom.fusion.opinion_pool import MIN_COVERAGE, Opinion, Prediction, opinions_of, pool
from landloom.fusion.ties import from_neighbours, tied_classes
from landloom.regions.outlines import are_networks

METHOD = "The sources' evidence was pooled through the legend, each by how much of a region it saw."


class Pooling:
    """A study's evidence, as opinions and as their pooled prediction.

    `probabilities` has a row for every region. `prediction` has none for a tie, nor outside `seen`: the
    regions that have enough evidence, and are no street network.
    """

    def __init__(
        self,
        study: Study,
        evidence: Sequence[Evidence],
        trust: Mapping[str, float],
        *,
        verbatim: bool = False,
        fill: bool = False,
    ) -> None:
        self.study, self.evidence, self.trust, self.verbatim, self.fill = (
            study,
            evidence,
            trust,
            verbatim,
            fill,
        )
        self.sources = [item.source for item in evidence]
        self.placed = study.regions.notna().to_numpy() & ~are_networks(study.regions.to_numpy())
        self.opinions = self._opinions(None)
        pooled, self.seen, self.tied = self._pool(self.opinions)
        self.probabilities = pooled.probabilities
        self.prediction = pooled.only(self.seen & ~self.tied.any(axis=1))

    def without(self, source: str | None) -> Prediction:
        """The prediction of the other sources."""
        pooled, seen, tied = self._pool(self._opinions(source))
        return pooled.only(seen & ~tied.any(axis=1))

    def probabilities_without(self, source: str | None) -> Floats:
        """The other sources' `probabilities`."""
        return self._pool(self._opinions(source))[0].probabilities

    def _opinions(self, without: str | None) -> list[Opinion]:
        others = [item for item in self.evidence if item.source != without]
        return opinions_of(others, self.study.legend, self.trust, verbatim=self.verbatim)

    def _pool(self, opinions: Sequence[Opinion]) -> tuple[Prediction, Mask, Mask]:
        """The product of some opinions, the regions that they saw, and those regions' tied classes."""
        count, classes = len(self.placed), len(self.study.legend.names)
        pooled = pool(opinions, count, classes)
        seen = self.placed & (
            sum((opinion.coverage for opinion in opinions), np.zeros(count)) >= MIN_COVERAGE
        )
        stated = np.any([np.zeros(classes, bool), *(opinion.stated for opinion in opinions)], axis=0)
        grouped = any(item.is_prior for item in self.evidence)
        tied = tied_classes(pooled.probabilities, stated, exact=self.verbatim, grouped=grouped)
        return pooled, seen, tied & seen[:, None]

    def tied_pairs(self) -> pd.Series:
        """The names of the two classes that a region's evidence cannot tell apart; NA if it has no such tie.

        Classes that are merely close by chance are not named.
        """
        rows = np.flatnonzero(self.tied.sum(axis=1) == 2)
        pairs = self.tied[rows].nonzero()[1].reshape(-1, 2)
        first, second = self.probabilities[rows[:, None], pairs].T
        equal = np.isclose(first, second, rtol=1e-6)
        names = [either(*pair) for pair in np.array(self.study.legend.names)[pairs[equal]]]
        return pd.Series(names, rows[equal], "str").reindex(range(len(self.tied)))

    def outcome(self) -> tuple[Prediction, str]:
        """The map where nothing is learned, and its method."""
        prediction, method = self.prediction, METHOD
        if self.fill:
            choices = self.tied | (self.placed & ~self.seen)[:, None]
            prediction = from_neighbours(prediction, self.probabilities, choices, self.study.regions)
            if filled := (prediction.labelled & ~self.prediction.labelled).sum():
                method += f" Regions with no label from it that took their neighbours' class: {filled:,}."
        if ties := (self.tied.any(axis=1) & ~prediction.labelled).sum():
            method += f" Regions whose evidence fits several classes equally, and have no label: {ties:,}."
        return prediction, method
