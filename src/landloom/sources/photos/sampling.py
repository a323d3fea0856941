"""Encode as few photos as it takes to decide every region."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from landloom.core.arrays import Array, Indices, Mask
from landloom.sources.photos.aggregation import Aggregate, aggregate, largest_step
from landloom.sources.photos.classifier import PhotoClassifier
from landloom.sources.photos.embedding import Embedder

ROUNDS = (3, 3, 4, 6, 8, 12, 24)  # further bursts encoded, each time, for a region that is undecided
DECIDED = 5.0  # a lead, in log-odds, that further photos are most unlikely to overturn
MIN_CHANCE = 0.08  # the least chance of showing the region for which a photo is opened
MIN_RELEVANCE = 0.25  # a photo with less, such as one of an empty road, is not worth its full size
MIN_CHANCE_AT_FULL_SIZE = 0.4  # nor is one that spreads itself thinly over many regions
MIN_CHANCE_WITHOUT_EVIDENCE = 0.25  # less will do where the full size may give a region its only label
MAX_REVISITED, FURTHER_VIEWS = 10, 2  # bursts for each region; views for each burst
SAME_PICTURE = 0.97  # the cosine of SigLIP embeddings from which one photo is a saved-again copy of another
CHUNK = 4000


class Sampler:
    """The bursts, and what is known of them so far.

    `views` has `view` and `burst`; the first view of each burst stands for it until more are needed.
    `lines` are the bursts' sight lines. By view, `shown` is the chance that it shows each class, and
    `indoor` that it was taken indoors. `street` has the chances of a facade and of a shop front. All are NaN
    until the view is encoded. `vectors` are embeddings by burst.
    """

    def __init__(
        self, views: pd.DataFrame, lines: pd.DataFrame, classifier: PhotoClassifier, embedder: Embedder
    ) -> None:
        self.views, self.lines, self.classifier, self.embedder = views, lines.copy(), classifier, embedder
        self.burst = views.burst.to_numpy()
        self.shown = np.full((len(views), len(classifier.legend.classes)), np.nan)
        self.indoor = np.full(len(views), np.nan)
        self.street = np.full((len(views), 2), np.nan)
        self.vectors: dict[int, Array] = {}
        self._small_vectors: dict[int, Array] = {}  # copies are compared at one resolution
        self._tried = np.zeros(len(views), bool)

    def encode(self, rows: Indices, resolution: int = 0) -> None:
        """Classify some views, at the smaller of the classifier's sizes (0) or the larger (1)."""
        self._tried[rows] = True
        for part in np.array_split(rows, len(rows) // CHUNK + 1):
            vectors, readable = self.embedder.embed(self.views.view.iloc[part], self.classifier.sizes[0])
            if not len(part := part[readable]):
                continue
            for burst, vector in zip(self.burst[part], vectors.astype(np.float16), strict=True):
                self._small_vectors.setdefault(burst, vector)
            if resolution:
                vectors = self.embedder.embed_full_size(self.views.view.iloc[part], self.classifier.sizes)
            self.vectors |= zip(self.burst[part], vectors.astype(np.float16), strict=True)
            found = self.classifier.predict(vectors, resolution)
            self.shown[part], self.indoor[part] = found.probabilities * found.relevance[:, None], found.indoor
            self.street[part] = np.column_stack([found.facade, found.shop_front])

    @property
    def encoded(self) -> Indices:
        """The bursts that have been encoded, in the order of `vectors`."""
        return np.fromiter(self.vectors, np.intp)

    def by_burst(self, values: Array) -> Array:
        """The mean over each burst's encoded views."""
        return np.asarray(pd.DataFrame(values).groupby(self.burst).mean()).reshape(-1, *values.shape[1:])

    def by_region(self, found: Aggregate, values: Array, regions: Indices) -> Array:
        """The mean of the `encoded` bursts' values, each weighted by its chance of showing the region."""
        shape = len(found.bursts), self.burst.max() + 1
        weights = csr_array((found.after, (self.lines.region, self.lines.camera)), shape)
        weights = weights[regions][:, self.encoded]
        return np.asarray(weights @ values / weights.sum(axis=1)[:, None])

    def decide(self, exposure: Array, wanted: Mask) -> Aggregate:
        """Encode bursts, likeliest first, until each `wanted` region is decided or has none left."""
        region, burst = self.lines.region.to_numpy(), self.lines.camera.to_numpy()

        def encoded() -> Mask:
            return np.isin(burst, self.encoded)

        found = self._aggregate(exposure)
        for count in ROUNDS:
            waiting = ~encoded() & np.isin(burst, self.burst[~self._tried])
            left = np.bincount(region[waiting], np.minimum(4 * found.before[waiting], 1), len(wanted))
            undecided = wanted & (found.lead < np.minimum(DECIDED, largest_step(self.shown.shape[1]) * left))
            if not len(chosen := self._likeliest(waiting & undecided[region], found.before, count)):
                break
            self.encode(self._untried(chosen, 1))
            if self.classifier.scenes is not None:
                self._silence_copies(encoded() & np.isin(region, region[np.isin(burst, chosen)]))
            found = self._aggregate(exposure)
        # A burst that began with a selfie may go on to show the place.
        undecided = wanted & (found.lead < DECIDED)
        bursts = self._likeliest(encoded() & undecided[region], found.before, MAX_REVISITED)
        self.encode(self._untried(bursts[self.by_burst(self.shown)[bursts].sum(axis=1) < 0.5], FURTHER_VIEWS))
        return self._aggregate(exposure)

    def refine(self, found: Aggregate, exposure: Array, wanted: Mask, count: int) -> Aggregate:
        """Encode again, at full size, the `count` likeliest bursts of each `wanted`, undecided region."""
        if len(self.classifier.sizes) == 1:
            return found
        relevant = np.nan_to_num(self.shown.sum(axis=1)) >= MIN_RELEVANCE
        undecided = wanted & (found.lead < DECIDED)
        useful = undecided[self.lines.region] & np.isin(self.lines.camera, self.burst[relevant])
        least = np.where(found.has_evidence, MIN_CHANCE_AT_FULL_SIZE, MIN_CHANCE_WITHOUT_EVIDENCE)
        bursts = self._likeliest(useful & (found.after >= least[self.lines.region]), found.after, count)
        self.encode(np.flatnonzero(np.isin(self.burst, bursts) & relevant), resolution=1)
        return self._aggregate(exposure)

    def _aggregate(self, exposure: Array) -> Aggregate:
        return aggregate(self.lines, self.by_burst(self.shown), self.by_burst(self.indoor), exposure)

    def _silence_copies(self, among: Mask) -> None:
        """Of the sight lines from one picture to one region, leave only the strongest."""
        lines = self.lines[among]
        lines = lines.iloc[np.argsort(-(lines.indoor + lines.outdoor), kind="stable")]
        bursts, copies = lines.camera.to_numpy(), np.zeros(len(lines), bool)
        for rows in lines.groupby("region").indices.values():
            vectors = np.array([self._small_vectors[burst] for burst in bursts[rows]], np.float32)
            copies[rows] = np.triu(vectors @ vectors.T > SAME_PICTURE, 1).any(axis=0)
        self.lines.loc[lines.index[copies], ["indoor", "outdoor"]] = 0.0

    def _likeliest(self, among: Mask, chance: Array, count: int) -> Indices:
        """The `count` bursts most likely to show each region, of the sight lines `among`."""
        lines = self.lines.assign(chance=chance)[among & (chance >= MIN_CHANCE)]
        best = lines.sort_values("chance", ascending=False, kind="stable").groupby("region").head(count)
        return np.unique(best.camera)

    def _untried(self, bursts: Indices, count: int) -> Indices:
        rows = pd.Series(np.flatnonzero(~self._tried & np.isin(self.burst, bursts)))
        return np.asarray(rows.groupby(self.burst[rows]).head(count))
