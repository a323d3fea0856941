"""From a region's embedding to its use, with no examples.

Each use is described by a few sentences. With `e` the region's embedding and `t` a sentence's, the sentence
scores `LOGIT_SCALE * (e . (t + d) - CENTRING * m . t - m . d) - log(n) / 2`, where `n` is the number of
sentences of its use. `m`, the mean embedding of aerial scenes, marks down sentences that fit any of them, and
`d` is a small correction for each use, fitted on labelled scenes. A use's probability is the sum of its
sentences' softmax.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Singles
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.encoders.encoder import Siglip, unit
from landloom.learning.saving import Stored, load_model
from landloom.learning.softmax import softmax

VOCABULARY = Path(__file__).with_name("uses.toml")
SHIPPED = Path(__file__).with_name("uses.npz")
CREDIT = "Aerial uses by SigLIP 2 (Google), adjusted on the UC Merced Land Use scenes (Yang and Newsam; USGS)"
TEMPLATES = ("an aerial photo of {}", "a satellite image of {}")
LOGIT_SCALE = 100.0
CENTRING = 0.3
SAME_WORDS = 0.95  # the cosine from which a legend's words replace a sentence of ours


@cache
def vocabulary() -> dict[str, list[str]]:
    """The uses, each with its descriptions."""
    return tomllib.loads(VOCABULARY.read_text(encoding="utf-8"))


def embed_words(words: list[str], run: Run) -> Singles:
    """The text tower's embedding of each description, averaged over the templates."""
    vectors = Siglip().describe([template.format(text) for text in words for template in TEMPLATES], run)
    return unit(vectors.reshape(len(words), len(TEMPLATES), -1).sum(axis=1))


@dataclass(frozen=True)
class UseModel(Stored):
    """`uses`, `texts` and `corrections` have a row for each sentence. `components` give features."""

    uses: np.ndarray
    texts: Singles
    corrections: Singles
    mean: Singles
    components: Singles

    @classmethod
    def for_legend(cls, legend: Legend, run: Run) -> "UseModel":
        """The shipped model, with a use for each class of the legend that has `overhead` words."""
        model = cls.from_arrays(load_model(SHIPPED, "aerial")[1])
        own = [(name, words) for name, entry in legend.classes.items() for words in entry.overhead]
        if not own:
            return model
        texts = embed_words([words for _, words in own], run)
        likeness = model.texts @ texts.T
        kept = likeness.max(axis=1) < SAME_WORDS
        # New words share the correction of the nearest sentence, or that sentence would outbid them.
        return cls(
            np.append(model.uses[kept], [name for name, _ in own]),
            np.vstack([model.texts[kept], texts]),
            np.vstack([model.corrections[kept], model.corrections[likeness.argmax(axis=0)]]),
            model.mean,
            model.components,
        )

    @property
    def projection(self) -> Singles:
        """The matrix that takes embeddings to what `predict_proba` and `features` need."""
        return np.vstack([self.texts + self.corrections, self.components]).T.astype(np.float32)

    def predict_proba(self, projected: Singles) -> pd.DataFrame:
        """The probability of each use, from embeddings times `projection`."""
        codes, names = pd.factorize(self.uses)
        usual = (CENTRING * self.texts + self.corrections) @ self.mean.astype(float)
        scores = LOGIT_SCALE * (projected[:, : len(codes)] - usual) - np.log(np.bincount(codes)[codes]) / 2
        probabilities: Floats = softmax(scores) @ np.eye(len(names))[codes]
        return pd.DataFrame(probabilities, columns=names.tolist())

    def features(self, projected: Singles) -> pd.DataFrame:
        """The embeddings' principal components, which mean the same in any place."""
        return pd.DataFrame(projected[:, len(self.uses) :]).add_prefix("embedding_")
