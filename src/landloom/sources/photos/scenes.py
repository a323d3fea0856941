"""Labels without examples: compare a photo with concrete scenes that are described in words."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from landloom.core.arrays import Array, Indices, Mask, Singles
from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend, label_key
from landloom.core.options import Run
from landloom.encoders.checkpoints import DEFAULT
from landloom.encoders.encoder import Siglip, unit
from landloom.learning.saving import Stored, load_model
from landloom.learning.softmax import softmax

VOCABULARY = Path(__file__).with_name("scenes.toml")
SHIPPED_VECTORS = Path(__file__).with_name("scenes.npz")
LOGIT_SCALE = 110.0  # from cosines to calibrated log-odds
SETTING_LOGIT_SCALE = 60.0
GENERALITY = 0.15  # a scene that is like all other scenes is like all photos too, and is marked down
UNCLAIMED = 0.5  # photos are expected to show the legend's classes more than other things
OFTEN = 0.1  # the share of a class's examples that makes a group of scenes relevant
SAME_SCENE = 0.93  # the cosine from which a user's words replace a scene of ours


@cache
def vocabulary() -> dict[str, dict[str, list[str]]]:
    """The groups of scenes, each with `names`, `indoor` and `outdoor`. The first shows no place."""
    return tomllib.loads(VOCABULARY.read_text(encoding="utf-8"))


def listing() -> list[tuple[str, str, str]]:
    """Every scene as (group, setting, words)."""
    return [
        (group, setting, words)
        for group, entry in vocabulary().items()
        for setting in ("indoor", "outdoor")
        for words in entry[setting]
    ]


def caption(words: str) -> str:
    """The sentence that the text tower is given."""
    return f"this is a photo of {words}"


def _vectors(encoder: Siglip, texts: list[str], run: Run) -> Singles:
    known = {}
    if encoder.checkpoint == DEFAULT:
        meta, arrays = load_model(SHIPPED_VECTORS, "scenes")
        known = dict(zip(meta["words"], arrays["vectors"], strict=True))
    if new := [text for text in texts if text not in known]:
        known |= zip(new, encoder.describe([caption(text) for text in new], run), strict=True)
    return unit([known[text] for text in texts])


def _claims(legend: Legend) -> Mask:
    """Which groups (rows) show which classes (columns). Of two claims, the narrower wins."""
    groups = vocabulary()
    claims = legend.meanings("photos", list(groups))
    for column, (name, entry) in enumerate(legend.classes.items()):
        if unknown := [group for group in entry.means.get("photos", ()) if group not in groups]:
            raise InputError(
                f"Class {name}: means.photos has {listed(unknown)}. Choose from {listed(groups, 40)}."
            )
        if "photos" not in entry.means:
            claims[:, column] |= [label_key(name) in group["names"] for group in groups.values()]
    breadth = np.where(claims, claims.sum(axis=0), np.inf)
    return np.asarray(claims & (breadth == breadth.min(axis=1, keepdims=True)))


@dataclass(frozen=True)
class Scenes(Stored):
    """Scenes as the encoder sees them, with what each means for a legend.

    `members` is (scene, class), and sums to 1 over the classes that a scene shows. `setting` is 1 for
    indoors, 0 for outdoors and NaN for a user's words. `group` is the place of the scene's group.
    """

    vectors: Singles
    bias: Array
    members: Array
    setting: Array
    group: Indices

    @classmethod
    def for_legend(cls, legend: Legend, encoder: Siglip, run: Run, taught: frozenset[str]) -> "Scenes":
        """A class with no scenes, no group and no examples (`taught`) is looked for by its name."""
        groups, settings, texts = (list(column) for column in zip(*listing(), strict=True))
        places = [list(vocabulary()).index(group) for group in groups]
        members = _claims(legend)[places].astype(float)
        own = []
        for column, (name, entry) in enumerate(legend.classes.items()):
            own += [(words, column) for words in entry.scenes]
            if not (entry.scenes or name in taught or members[:, column].any()):
                own.append((entry.title, column))
        vectors = _vectors(encoder, texts + [words for words, _ in own], run)
        ours, theirs = vectors[: len(texts)], vectors[len(texts) :]
        theirs_members = np.eye(len(legend.classes))[[column for _, column in own]]
        if own:
            likeness = ours @ theirs.T
            replaced = likeness.max(axis=1) > SAME_SCENE
            members[replaced] = theirs_members[likeness.argmax(axis=1)[replaced]]
        members = np.vstack([members, theirs_members])
        members /= np.maximum(members.sum(axis=1, keepdims=True), 1)
        return cls(
            vectors,
            GENERALITY * (vectors @ ours.mean(axis=0)).astype(float),
            members,
            np.array([setting == "indoor" for setting in settings] + [np.nan] * len(own)),
            np.array(places + [len(vocabulary()) + column for _, column in own]),
        )

    def likeness(self, photos: Any) -> Array:
        """Each photo's cosine with each scene, less the scene's bias."""
        return np.asarray(photos @ self.vectors.T - self.bias)

    def chances(self, photos: Any) -> Array:
        """The chance that each photo shows each scene."""
        # A group of a few scenes is nearly as likely as one of dozens, and a class's own words are a group.
        prior = np.bincount(self.group)[self.group] ** -0.75 * np.where(
            self.members.any(axis=1), 1, UNCLAIMED
        )
        return softmax(LOGIT_SCALE * self.likeness(photos) + np.log(prior))

    def indoor(self, photos: Any) -> Array:
        """The chance that each photo was taken indoors."""
        ours = ~np.isnan(self.setting)
        inside = self.setting[ours]
        prior = np.where(inside == 1, 1 - inside.mean(), inside.mean())
        return np.asarray(
            softmax(SETTING_LOGIT_SCALE * self.likeness(photos)[:, ours] + np.log(prior)) @ inside
        )

    def placeless(self, photos: Any) -> Array:
        """The chance that each photo is a selfie, a meal, a document or the like."""
        return np.asarray(self.chances(photos) @ (self.group == 0))

    def admit(self, photos: Any, labels: Indices) -> Array:
        """How far each scene is relevant: fully if a class has it, or examples often show its group."""
        by_group = self.chances(photos) @ np.eye(self.group.max() + 1)[self.group]
        share = np.max([by_group[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)
        share[0] -= 2 * OFTEN  # a few of any class's photos are of nothing
        return np.asarray(np.maximum(self.members.sum(axis=1), (share / OFTEN).clip(0, 1)[self.group]))
