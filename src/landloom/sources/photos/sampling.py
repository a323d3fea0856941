"""Look at as few photos as it takes to judge every region."""

from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Array, Indices, Mask
from landloom.sources.photos.aggregation import OFF_TOPIC, RELEVANT, Verdict, weigh
from landloom.sources.photos.classifier import Classifier
from landloom.sources.photos.embedding import Embedder

ROUNDS = (3, 3, 4, 6, 8, 12, 24)  # further witnesses heard, each time, for a region that is still open
SETTLED = 5.0  # a lead, in log-odds, that further photos are most unlikely to overturn
WORTH_HEARING = 0.08  # the least chance of showing the region for which a photo is opened
CLOSER_LOOKS, OTHERS_OF_BURST = 10, 2


class Inquiry:
    """The witnesses and what has been seen of them.

    `views` has `view` and `burst`; the first view of each burst speaks for it until more are needed.
    `lines` are the bursts' sight lines.
    """

    def __init__(
        self, views: pd.DataFrame, lines: pd.DataFrame, classifier: Classifier, embedder: Embedder
    ) -> None:
        self.views, self.lines, self.classifier, self.embedder = views, lines, classifier, embedder
        self.burst = views.burst.to_numpy()
        # By view: the chance that it shows each class, then that it is indoors.
        self.seen = np.full((len(views), len(classifier.legend.classes) + 1), np.nan)
        self.tried = np.zeros(len(views), bool)

    def look(self, rows: Indices, look: int = 0) -> None:
        """Judge some views."""
        self.tried[rows] = True
        for part in np.array_split(rows, len(rows) // 4000 + 1):
            vectors, readable = self.embedder.embed(self.views.view.iloc[part], self.classifier.sizes[0])
            if readable.any():
                if look:
                    vectors = self.embedder.look_again(
                        self.views.view.iloc[part[readable]], self.classifier.sizes
                    )
                chances, relevance, indoor = self.classifier.judge(vectors, look)
                self.seen[part[readable]] = np.column_stack([chances * relevance[:, None], indoor])

    def by_burst(self) -> tuple[Array, Array]:
        """What each burst shows, and whether indoors: the mean over its views that were seen."""
        means = pd.DataFrame(self.seen).groupby(self.burst).mean().to_numpy()
        return means[:, :-1], means[:, -1]

    def settle(self, ground: Array, wanted: Mask) -> Verdict:
        """Hear witnesses, likeliest first, until each `wanted` region is settled or has none left."""
        region, burst = self.lines.region.to_numpy(), self.lines.camera.to_numpy()
        most_effect = np.log(1 + (1 / OFF_TOPIC - 1) * (self.seen.shape[1] - 1) / RELEVANT)
        verdict = weigh(self.lines, *self.by_burst(), ground)
        for count in ROUNDS:
            unheard = np.isnan(self.by_burst()[0][burst, 0]) & np.isin(burst, self.burst[~self.tried])
            swing = np.bincount(region[unheard], np.minimum(4 * verdict.before[unheard], 1), len(ground))
            undecided = wanted & (verdict.lead < np.minimum(SETTLED, most_effect * swing))
            called = self._likeliest(unheard & undecided[region], verdict.before, count)
            if not len(called):
                break
            self.look(self._untried(called, 1))
            verdict = weigh(self.lines, *self.by_burst(), ground)

        def doubtful(verdict: Verdict) -> Indices:
            heard = ~np.isnan(self.by_burst()[0][burst, 0])
            undecided = wanted & (verdict.lead < SETTLED)
            return self._likeliest(heard & undecided[region], verdict.before, CLOSER_LOOKS)

        if len(self.classifier.sizes) > 1:
            self.look(np.flatnonzero(np.isin(self.burst, doubtful(verdict)) & self.tried), look=1)
            verdict = weigh(self.lines, *self.by_burst(), ground)
        # A burst that began with a selfie may go on to show the place.
        bursts = doubtful(verdict)
        self.look(self._untried(bursts[self.by_burst()[0][bursts].sum(axis=1) < 0.5], OTHERS_OF_BURST))
        return weigh(self.lines, *self.by_burst(), ground)

    def _likeliest(self, among: Any, chance: Array, count: int) -> Indices:
        """The `count` bursts most likely to show each region, of the sight lines `among`."""
        lines = self.lines.assign(chance=chance)[among & (chance >= WORTH_HEARING)]
        best = lines.sort_values("chance", ascending=False, kind="stable").groupby("region").head(count)
        return np.unique(best.camera)

    def _untried(self, bursts: Indices, count: int) -> Indices:
        rows = pd.Series(np.flatnonzero(~self.tried & np.isin(self.burst, bursts)))
        return np.asarray(rows.groupby(self.burst[rows]).head(count))
