"""What a photo shows, judged from its embedding by words, by examples, or by both."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from landloom.core.arrays import Array, Indices
from landloom.core.errors import InputError
from landloom.core.legend import Legend
from landloom.learning.saving import load_model, save_model
from landloom.learning.softmax import softmax
from landloom.sources.photos.paper import Machines
from landloom.sources.photos.probe import Probe
from landloom.sources.photos.scenes import Scenes

SURE = 0.75  # a first look that gives no class this much is followed by a second
FEW = 20  # examples a class
TINY = 1e-6


class Judgement(NamedTuple):
    """By photo: each class's probability if it shows any, the chance that it does, and that it is indoors."""

    probabilities: Array
    relevance: Array
    indoor: Array


@dataclass(frozen=True)
class Classifier:
    """Judges embeddings made at each of `sizes`, by the look: 0 for the first.

    `heads` has what was learned from examples, one for each look. Its columns are the `taught`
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
    heads: tuple[Probe | Machines, ...] = ()
    setting: Probe | None = None
    flat: bool = False

    @property
    def leans_on_words(self) -> bool:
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
        """Which of the hierarchy's classifiers judges each photo: 1 for indoors."""
        return np.zeros_like(indoor) if self.flat else np.nan_to_num(indoor)

    def by_words(self, photos: Any) -> tuple[Array, Array]:
        """Each class's chance, then that of no class, by words alone; and the chance of being relevant."""
        count = len(self.legend.classes) + 1
        if self.scenes is None:
            return np.full((len(photos), count), 1 / count), np.ones(len(photos))
        chances, members = self.scenes.chances(photos), self.scenes.members
        # A class that has no words might be any scene that no other class has.
        wordless = np.append(members.sum(axis=0) == 0, True)
        spare = np.outer(members.sum(axis=1) == 0, wordless / wordless.sum())
        return chances @ (np.pad(members, ((0, 0), (0, 1))) + spare) + TINY, chances @ self.admitted

    def words(self, chances: Array) -> Array:
        """The log-odds among the taught classes, kept from being so low that no example could lift them."""
        among = chances[:, self.taught]
        return np.asarray(np.log(among / among.sum(axis=1, keepdims=True) + 1e-4))

    def judge(self, photos: Any, look: int) -> Judgement:
        """Judge embeddings. A class that no example taught keeps the share that its words give it."""
        chances, relevance = self.by_words(photos)
        indoor = self.indoor(photos)
        if self.heads:
            learned = softmax(self.heads[look].logits(photos, self.branch(indoor), self.words(chances)))
            if self.scenes is None or isinstance(self.heads[look], Machines):
                chances = np.zeros_like(chances)
            elif len(self.legend.classes) not in self.taught:
                chances[:, -1] = 0
            share = np.maximum(chances[:, self.taught].sum(axis=1, keepdims=True), TINY)
            chances[:, self.taught] = (learned + 1e-12) * share
            relevance = relevance * chances[:, :-1].sum(axis=1) / chances.sum(axis=1)
        shown = chances[:, :-1]
        return Judgement(shown / shown.sum(axis=1, keepdims=True), relevance.clip(0, 1), indoor)

    def save(self, path: Any) -> None:
        """Write it to one file."""
        parts: dict[Any, Any] = {
            "scenes": self.scenes,
            "setting": self.setting,
            **dict(enumerate(self.heads)),
        }
        arrays = {
            f"{name}.{field.name}": getattr(part, field.name)
            for name, part in parts.items()
            if part is not None
            for field in fields(part)
        }
        meta = {
            "legend": self.legend.model_dump(),
            "encoder": self.encoder,
            "sizes": self.sizes,
            "flat": self.flat,
            "heads": ["svm" if isinstance(head, Machines) else "probe" for head in self.heads],
        }
        save_model(path, "photos", meta, arrays | {"admitted": self.admitted, "taught": self.taught})

    @classmethod
    def load(cls, path: Any, encoder: str) -> "Classifier":
        """Read one that was saved with the same encoder."""
        meta, arrays = load_model(path, "photos")
        if meta["encoder"] != encoder:
            raise InputError(
                f"{path} was made with another encoder ({meta['encoder']}). Name it with --encoder."
            )

        def part(name: object, kind: Any) -> Any:
            found = {
                key.partition(".")[2]: value for key, value in arrays.items() if key.startswith(f"{name}.")
            }
            return kind(**found) if found else None

        heads = tuple(
            part(look, Machines if kind == "svm" else Probe) for look, kind in enumerate(meta["heads"])
        )
        return cls(
            Legend.parse(meta["legend"]),
            encoder,
            tuple(meta["sizes"]),
            part("scenes", Scenes),
            arrays["admitted"],
            arrays["taught"],
            heads,
            part("setting", Probe),
            meta["flat"],
        )
