"""Label every photo of a collection."""

from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Array
from landloom.core.evidence import label_columns
from landloom.encoders.encoder import unit
from landloom.io.photo_table import content_keys
from landloom.learning.calibration import log_odds
from landloom.learning.priors import prior_shift
from landloom.learning.softmax import softmax
from landloom.sources.photos.classifier import SURE, PhotoClassifier
from landloom.sources.photos.embedding import Embedder
from landloom.sources.photos.probe import Probe

CHUNK = 4000  # photos that are compared with each other, and in memory at once
LOOKALIKES, PHOTOS_PER_LOOKALIKE, MIN_SIMILARITY = 20, 25, 0.2
OWN_WEIGHT, LOOKALIKES_WEIGHT = 0.7, 1.0
SURE_OF_SETTING = 0.55
PSEUDO_PHOTOS = 12  # of each class, which keep the estimate of a small collection's mix near even


def label_all(photos: pd.DataFrame, classifier: PhotoClassifier, embedder: Embedder) -> pd.DataFrame:
    """The output columns for photos with `path` and `field_of_view`; empty for one that cannot be read."""
    names, contents = classifier.legend.names, content_keys(photos.path)
    views, places = embedder.views(photos.path, photos.field_of_view)
    # Copies of one file are labelled once, and the order of the rows does not matter.
    table = pd.DataFrame({"content": contents.to_numpy()[places], "name": [view.name for view in views]})
    table = table.assign(view=pd.Series(views, dtype=object)).drop_duplicates(["content", "name"])
    everything = table.sort_values(["content", "name"]).set_index("content").view
    # Each chunk is drawn from all over the collection.
    count = len(everything) // CHUNK + 1
    parts = [_label_views(everything[start::count], classifier, embedder) for start in range(count)]
    by_view = pd.DataFrame(columns=[*range(len(names) + 2)], dtype=float)
    by_view = pd.concat([by_view, *parts])
    # A panorama shows whatever its views show.
    totals = by_view.groupby(level=0).mean().reindex(contents).to_numpy()
    shown, indoor = totals[:, : len(names)], totals[:, -1]
    columns = label_columns(pd.DataFrame(shown / shown.sum(axis=1, keepdims=True), photos.index, names))
    columns["setting"] = pd.Series(np.where(indoor > 0.5, "indoor", "outdoor"), photos.index).mask(
        np.isnan(indoor)
    )
    columns["relevance"] = by_view[len(names)].groupby(level=0).max().reindex(contents).to_numpy()
    return columns


def _label_views(views: pd.Series, classifier: PhotoClassifier, embedder: Embedder) -> pd.DataFrame | None:
    vectors, readable = embedder.embed(views, classifier.sizes[0])
    if not readable.any():
        return None
    views, prediction = views[readable], classifier.predict(vectors, 0)
    doubtful = prediction.probabilities.max(axis=1) < SURE
    doubtful |= np.abs(prediction.indoor - 0.5) < SURE_OF_SETTING - 0.5
    if len(classifier.sizes) > 1 and doubtful.any():
        closer = embedder.embed_full_size(views[doubtful], classifier.sizes)
        for first, second in zip(prediction, classifier.predict(closer, 1), strict=True):
            first[doubtful] = second
        # Similarity should come from what is shown, not from the size at which it was encoded.
        vectors[doubtful] = closer - (closer - vectors[doubtful]).mean(axis=0)
    probabilities, relevance, indoor = prediction[:3]
    if classifier.relies_on_words:
        probabilities = _with_lookalikes(vectors, probabilities)
    elif isinstance(classifier.heads[0], Probe):
        probabilities = _for_own_mix(probabilities, relevance)
    shown = probabilities * np.maximum(relevance, 1e-9)[:, None]
    return pd.DataFrame(np.column_stack([shown, relevance, indoor]), index=views.index)


def _for_own_mix(chances: Array, relevance: Array) -> Array:
    """Move probabilities from the equal priors under which examples are learned to the collection's own."""
    scores, count = log_odds(chances), chances.shape[1]
    even = np.full(count, 1 / count)
    shift = prior_shift(scores[relevance > 0.5], even, estimate=True, pseudo_count=PSEUDO_PHOTOS * count)
    return softmax(scores + shift)


def _with_lookalikes(vectors: Any, chances: Array) -> Array:
    """Draw each photo towards those like it. Words mislead on single photos more than on clusters."""
    count = min(LOOKALIKES, len(vectors) // PHOTOS_PER_LOOKALIKE)
    if not count:
        return chances
    centred = unit(vectors - vectors.mean(axis=0))
    similarity = centred @ centred.T
    np.fill_diagonal(similarity, -1)
    near = similarity >= np.maximum(np.partition(similarity, -count, axis=1)[:, [-count]], MIN_SIMILARITY)
    # Only mutual neighbours vote, so that a suburb's houses do not outvote its one shop.
    votes = (near & near.T).astype(np.float32) @ chances.astype(np.float32)
    return softmax(OWN_WEIGHT * np.log(chances) + LOOKALIKES_WEIGHT * np.log(votes + chances + 0.3))
