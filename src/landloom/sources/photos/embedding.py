"""Embed views of photos, through the cache."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Indices, Mask, Singles
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.encoders.cache import EmbeddingCache
from landloom.encoders.encoder import GRAPH_VERSION, Encoder, unit
from landloom.io.cache import digest
from landloom.io.photos import UnreadablePhoto
from landloom.sources.photos.views import View, render, views_of

LOW_RESOLUTION_WEIGHT = 0.3
BATCH_PIXELS = {"cpu": 8 * 112**2, "cuda": 64 * 224**2}  # on a CPU, a batch should stay in its cache


def encode_views(encoder: Encoder, size: int, views: list[View]) -> list[NDArray[np.float16] | str]:
    """One task: each view's embedding, or the reason why it has none."""
    results: list[Any] = []
    for view in views:
        try:
            results.append(np.asarray(render(view, size)))
        except UnreadablePhoto as reason:
            results.append(str(reason))
    pictures = [result for result in results if not isinstance(result, str)]
    vectors = iter(encoder.encode(np.stack(pictures)).astype(np.float16) if pictures else ())
    return [result if isinstance(result, str) else next(vectors) for result in results]


class Embedder:
    """An encoder with its cache. Photos that cannot be read are listed, once each, in the summary."""

    def __init__(self, encoder: Encoder, run: Run, summary: Summary) -> None:
        if run.device == "cuda":  # one thread decodes the next batch while another waits on the GPU
            run = run.model_copy(update={"workers": max(run.threads, 2)})
        self.encoder, self.run, self.summary = encoder, run, summary
        self.cache = EmbeddingCache(f"{encoder.name}-{GRAPH_VERSION}-{encoder.precision}")
        self._digests: dict[str, str] = {}
        self._unreadable: set[str] = set()
        summary.figures.setdefault("views_encoded", 0)

    def _skip(self, path: str, reason: str) -> None:
        if path not in self._unreadable:
            self._unreadable.add(path)
            self.summary.skip(reason, [path])

    def nothing_readable(self) -> InputError:
        """The error for a collection of which every photo was skipped."""
        reason, paths = list(self.summary.skipped.items())[-1]
        advice = " Paths count from their table's folder; in a DataFrame, from the working one."
        advice *= "missing" in reason
        return InputError(f"No photo can be read. There are only {reason}, such as {paths[0]}.{advice}")

    def views(self, paths: Sequence[str], fields_of_view: Sequence[float]) -> tuple[list[View], Indices]:
        """The views of some photos, and for each view its photo's place among them."""
        views: list[View] = []
        places: list[int] = []
        for place, (path, field_of_view) in enumerate(zip(paths, fields_of_view, strict=True)):
            try:
                views += views_of(path, field_of_view)
            except UnreadablePhoto as reason:
                self._skip(path, str(reason))
            places += [place] * (len(views) - len(places))
        return views, np.array(places, dtype=np.intp)

    def embed(self, views: Sequence[View], size: int) -> tuple[Singles, Mask]:
        """The embeddings of the views that could be read, and which those are."""
        for path in {view.path for view in views} - self._digests.keys():
            self._digests[path] = digest(path)
        keys = [f"{self._digests[view.path]} {view.name} {size}" for view in views]
        found = self.cache.get(keys)
        new = list({key: view for key, view in zip(keys, views, strict=True) if key not in found}.items())
        if new and self.run.scheduler is None:
            self.encoder.prepare()
        step = max(2, BATCH_PIXELS[self.run.device] // size**2)
        batches = [dict(new[start : start + step]) for start in range(0, len(new), step)]
        work, label = partial(encode_views, self.encoder, size), f"Encoding {len(new):,} photos"
        done = run_tasks(work, [list(batch.values()) for batch in batches], self.run, label=label)
        for batch, results in zip(batches, done, strict=True):
            made = {}
            for (key, view), result in zip(batch.items(), results, strict=True):
                if isinstance(result, str):
                    self._skip(view.path, result)
                else:
                    made[key] = result
            self.cache.put(made)
            self.summary.figures["views_encoded"] += len(made)
            found |= made
        vectors = np.array([found[key] for key in keys if key in found], np.float32)
        return vectors, np.array([key in found for key in keys], dtype=bool)

    def embed_photos(self, paths: Sequence[str], fields_of_view: Sequence[float], size: int) -> Singles:
        """A row for each photo: the mean of its views, of length 1, or NaN if it cannot be read."""
        views, places = self.views(paths, fields_of_view)
        vectors, readable = self.embed(views, size)
        if not readable.any():
            raise self.nothing_readable()
        sums = np.zeros((len(paths), vectors.shape[1]), np.float32)
        np.add.at(sums, places[readable], vectors)
        sums[~sums.any(axis=1)] = np.nan
        return unit(sums)

    def embed_full_size(self, views: Iterable[View], sizes: Sequence[int]) -> Singles:
        """Embed readable views at the larger of two sizes, mixed with a little of the smaller."""
        views = list(views)
        (blend, _), (closer, readable) = (self.embed(views, size) for size in sizes)
        if readable.any():
            blend[readable] = closer + LOW_RESOLUTION_WEIGHT * blend[readable]
        return unit(blend)
