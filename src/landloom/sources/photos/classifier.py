"""What a photo shows, predicted from its embedding by words, by examples, or by both."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from landloom.core.arrays import Array, Indices
from landloom.core.errors import InputError
from landloom.core.legend import Legend
from landloom.learning.saving import open_model, save_model
from landloom.learning.softmax import softmax
from landloom.sources.photos.paper import SvmClassifier
from landloom.sources.photos.probe import Probe
from landloom.sources.photos.scenes import PROTOTYPE, Scenes

SURE = 0.75  # a photo that gives no class this much at low resolution is encoded again at full size
FEW = 20  # examples a class
TINY = 1e-6


class PhotoPrediction(NamedTuple):
    """By photo: each class's probability if it shows any, and the chance that it does.

    Then the chances that it was taken indoors, that it shows a facade or a street, and that it shows a
    commercial ground floor. Each is NaN where the encoder cannot tell.
    """

    probabilities: Array
    relevance: Array
    indoor: Array
    facade: Array
    shop_front: Array


@dataclass(frozen=True)
class PhotoClassifier:
    """Classifies embeddings made at each of `sizes`. A `resolution` is a place among them.

    `heads` has what was learned from examples, one for each resolution. Its columns are the `taught`
    classes, by their place in the legend; one past the end stands for examples of no class.
    `admitted` is how far each scene counts as relevant. An encoder that knows no words has no
    `scenes`, and tells indoors from outdoors only if the examples taught it a `setting`.
    """

    legend: Legend
    encoder: str
    sizes: tuple[int, ...]
    scenes: Scenes | None
    admitted: Array
    taught: Indices
    heads: tuple[Probe | SvmClassifier, ...] = ()
    setting: Probe | None = None
    flat: bool = False

    @property
    def relies_on_words(self) -> bool:
        """Whether it had no examples, or too few to have learned much from them."""
        few = FEW * len(self.taught)
        return self.scenes is not None and all(
            isinstance(h, Probe) and len(h.anchors) < few for h in self.heads
        )

    def indoor(self, photos: Any) -> Array:
        """The chance that each photo was taken indoors; NaN if there is no telling."""
        if self.scenes is not None:
            return self.scenes.indoor(photos)
        if self.setting is None:
            return np.full(len(photos), np.nan)
        return softmax(self.setting.logits(photos, np.zeros(len(photos)), np.zeros((1, 2))))[:, 1]

    def branch(self, indoor: Array) -> Array:
        """Which of the hierarchy's classifiers gets each photo: 1 for indoors."""
        return np.zeros_like(indoor) if self.flat else np.nan_to_num(indoor)

    def by_words(self, photos: Any) -> tuple[Array, Array]:
        """By words alone: each class's chance, then that of no class; and those of being relevant, of
        showing a facade and of showing a shop front."""
        count = len(self.legend.classes) + 1
        if self.scenes is None:
            return np.full((len(photos), count), 1 / count), np.tile([1, np.nan, np.nan], (len(photos), 1))
        chances, members = self.scenes.chances(photos), self.scenes.members
        # A class that has no words might be any scene that no other class has.
        wordless = np.append(members.sum(axis=0) == 0, True)
        spare = np.outer((1 - members.sum(axis=1)).clip(0), wordless / wordless.sum())
        traits = np.column_stack([self.admitted, self.scenes.role == PROTOTYPE, self.scenes.shop_front])
        return chances @ (np.pad(members, ((0, 0), (0, 1))) + spare) + TINY, chances @ traits

    def words(self, chances: Array) -> Array:
        """The log-odds among the taught classes, kept from being so low that no example could lift them."""
        among = chances[:, self.taught]
        return np.asarray(np.log(among / among.sum(axis=1, keepdims=True) + 1e-4))

    def predict(self, photos: Any, resolution: int) -> PhotoPrediction:
        """Classify embeddings. A class that no example taught keeps the share that its words give it."""
        chances, traits = self.by_words(photos)
        (relevance, facade, shop_front), indoor = traits.T, self.indoor(photos)
        if self.heads:
            learned = softmax(self.heads[resolution].logits(photos, self.branch(indoor), self.words(chances)))
            if self.scenes is None or isinstance(self.heads[resolution], SvmClassifier):
                chances = np.zeros_like(chances)
            elif len(self.legend.classes) not in self.taught:
                chances[:, -1] = 0
            share = np.maximum(chances[:, self.taught].sum(axis=1, keepdims=True), TINY)
            chances[:, self.taught] = (learned + 1e-12) * share
            relevance = relevance * chances[:, :-1].sum(axis=1) / chances.sum(axis=1)
        shown = chances[:, :-1]
        return PhotoPrediction(
            shown / shown.sum(axis=1, keepdims=True), relevance.clip(0, 1), indoor, facade, shop_front
        )

    def save(self, path: Any) -> None:
        """Write it to one file."""
        parts: dict[Any, Any] = {
            "scenes": self.scenes,
            "setting": self.setting,
            **dict(enumerate(self.heads)),
        }
        arrays = {"admitted": self.admitted, "taught": self.taught}
        for name, part in parts.items():
            arrays |= {} if part is None else part.to_arrays(f"{name}.")
        meta = {
            "legend": self.legend.model_dump(),
            "encoder": self.encoder,
            "sizes": self.sizes,
            "flat": self.flat,
            "heads": ["svm" if isinstance(head, SvmClassifier) else "probe" for head in self.heads],
        }
        save_model(path, "photos", meta, arrays)

    @classmethod
    def load(cls, path: Any, encoder: str) -> Self:
        """Read one that was saved with the same encoder."""
        with open_model(path, "photos") as (meta, arrays):
            if meta["encoder"] != encoder:
                raise InputError(
                    f"{path} was made with another encoder ({meta['encoder']}). Name it with --encoder."
                )
            kinds: list[Any] = [SvmClassifier if kind == "svm" else Probe for kind in meta["heads"]]
            return cls(
                Legend.parse(meta["legend"]),
                encoder,
                tuple(meta["sizes"]),
                Scenes.from_arrays(arrays, "scenes.") if "scenes.vectors" in arrays else None,
                arrays["admitted"],
                arrays["taught"],
                tuple(kind.from_arrays(arrays, f"{place}.") for place, kind in enumerate(kinds)),
                Probe.from_arrays(arrays, "setting.") if "setting.weights" in arrays else None,
                meta["flat"],
            )
