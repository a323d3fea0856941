"""Label every photo of a collection."""

from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Array
from landloom.core.evidence import label_columns
from landloom.encoders.encoder import unit
from landloom.learning.softmax import softmax
from landloom.sources.photos.classifier import SURE, Classifier
from landloom.sources.photos.embedding import Embedder

CHUNK = 4000  # photos that are compared with each other, and in memory at once
LOOKALIKES, PHOTOS_PER_LOOKALIKE, LEAST_LIKENESS = 20, 25, 0.2
OWN_SAY, LOOKALIKES_SAY = 0.7, 1.0
SURE_OF_SETTING = 0.55


def label_all(photos: pd.DataFrame, classifier: Classifier, embedder: Embedder) -> pd.DataFrame:
    """The output columns for photos with `path` and `field_of_view`; empty for one that cannot be read."""
    names = classifier.legend.names
    views, owners = embedder.views(photos.path, photos.field_of_view)
    everything = pd.Series(views, index=photos.index[owners], dtype=object)
    # A table may be sorted by place or by class, so each chunk is drawn from all over it.
    count = len(views) // CHUNK + 1
    judged = [_label_views(everything[start::count], classifier, embedder) for start in range(count)]
    by_view = pd.DataFrame(columns=[*range(len(names) + 2)], dtype=float)
    by_view = pd.concat([by_view, *judged])
    # A panorama shows whatever its views show.
    totals = by_view.groupby(level=0).mean().reindex(photos.index).to_numpy()
    shown, indoor = totals[:, : len(names)], totals[:, -1]
    columns = label_columns(pd.DataFrame(shown / shown.sum(axis=1, keepdims=True), photos.index, names))
    columns["setting"] = pd.Series(np.where(indoor > 0.5, "indoor", "outdoor"), photos.index).mask(
        np.isnan(indoor)
    )
    columns["relevance"] = by_view[len(names)].groupby(level=0).max()
    return columns


def _label_views(views: pd.Series, classifier: Classifier, embedder: Embedder) -> pd.DataFrame | None:
    vectors, readable = embedder.embed(views, classifier.sizes[0])
    if not readable.any():
        return None
    views, judgement = views[readable], classifier.judge(vectors, 0)
    doubtful = judgement.probabilities.max(axis=1) < SURE
    doubtful |= np.abs(judgement.indoor - 0.5) < SURE_OF_SETTING - 0.5
    if len(classifier.sizes) > 1 and doubtful.any():
        closer = embedder.look_again(views[doubtful], classifier.sizes)
        for first, second in zip(judgement, classifier.judge(closer, 1), strict=True):
            first[doubtful] = second
        # Likeness should come from what is shown, not from the size at which it was seen.
        vectors[doubtful] = closer - (closer - vectors[doubtful]).mean(axis=0)
    probabilities, relevance, indoor = judgement
    if classifier.leans_on_words:
        probabilities = _with_lookalikes(vectors, probabilities)
    shown = probabilities * np.maximum(relevance, 1e-9)[:, None]
    return pd.DataFrame(np.column_stack([shown, relevance, indoor]), index=views.index)


def _with_lookalikes(vectors: Any, chances: Array) -> Array:
    """Draw each photo towards those like it. Words mislead on single photos more than on clusters."""
    count = min(LOOKALIKES, len(vectors) // PHOTOS_PER_LOOKALIKE)
    if not count:
        return chances
    centred = unit(vectors - vectors.mean(axis=0))
    likeness = centred @ centred.T
    np.fill_diagonal(likeness, -1)
    near = likeness >= np.maximum(np.partition(likeness, -count, axis=1)[:, [-count]], LEAST_LIKENESS)
    # Only where the likeness is mutual: the one shop in a suburb is nobody's look-alike.
    votes = (near & near.T).astype(np.float32) @ chances.astype(np.float32)
    return softmax(OWN_SAY * np.log(chances) + LOOKALIKES_SAY * np.log(votes + chances + 0.3))
