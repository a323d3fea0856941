"""Labels without examples: compare a photo with concrete scenes that are described in words.

    p(scene | photo)  ~  exp(LOGIT_SCALE * (cos(photo, scene) - bias)) * prior
    p(class | photo)  =  sum of p(scene | photo) * members[scene, class]

The bias is GENERALITY times the scene's mean cosine with all scenes. The prior makes a group of a few scenes
nearly as likely as one of dozens. What falls to outdoor scenes of buildings and streets is then shared out
again among the kinds of facade in `facades.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from landloom.core.arrays import Array, Indices, Singles
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.encoders.encoder import Siglip
from landloom.learning.saving import Stored
from landloom.learning.softmax import softmax
from landloom.sources.photos import facades
from landloom.sources.photos.vocabulary import CAPTION, claims, embed_captions, groups, listing

LOGIT_SCALE = 110.0  # from cosines to calibrated log-odds
SETTING_LOGIT_SCALE = 60.0
GENERALITY = 0.15  # a scene that is like all other scenes is like all photos too, and is marked down
UNCLAIMED = 0.5  # photos are expected to show the legend's classes more than other things
OFTEN = 0.1  # the share of a class's examples that makes a group of scenes relevant
SAME_SCENE = 0.93  # the cosine from which a user's words replace a scene of ours
PLAIN, EXTERIOR, PROTOTYPE = range(3)
# How often each group's outdoor photos show a commercial ground floor.
SHOP_FRONT = {"shop": 1.0, "eatery": 1.0, "shops_below_flats": 0.7}


@dataclass(frozen=True)
class Scenes(Stored):
    """Scenes as the encoder sees them, with what each means for a legend.

    `members` is (scene, class), and sums to at most 1 over the classes. `setting` is 1 for indoors, 0 for
    outdoors and NaN for a user's words and for prototypes. `group` numbers the scene's group, or the one that
    it is within. By `role`, an EXTERIOR scene hands its probability on to the PROTOTYPEs of facades.
    """

    vectors: Singles
    bias: Array
    members: Array
    setting: Array
    group: Indices
    role: Indices
    shop_front: Array

    @classmethod
    def for_legend(cls, legend: Legend, encoder: Siglip, run: Run, taught: frozenset[str]) -> Self:
        """A class with no scenes, no group and no examples (`taught`) is looked for by its title."""
        names, taken = list(groups()), claims(legend)
        owners, settings, texts = (list(column) for column in zip(*listing(), strict=True))
        members = taken[[names.index(name) for name in owners]].astype(float)
        indoor, exterior = (np.array(settings) == key for key in ("indoor", "facades"))
        own = []
        for column, (name, entry) in enumerate(legend.classes.items()):
            own += [(words, column) for words in entry.scenes]
            if not (entry.scenes or name in taught or members[:, column].any()):
                own.append((entry.title, column))
        sentences = [CAPTION.format(words) for words in texts + [words for words, _ in own]]
        vectors = embed_captions(encoder, sentences, run)
        ours, theirs = vectors[: len(texts)], vectors[len(texts) :]
        columns = np.array([column for _, column in own], np.intp)
        theirs_members = np.eye(len(legend.classes))[columns]
        if own:
            similarity = ours @ theirs.T
            replaced = similarity.max(axis=1) > SAME_SCENE
            members[replaced] = theirs_members[similarity.argmax(axis=1)[replaced]]
            exterior &= ~replaced
        members = np.vstack([members, theirs_members])
        members /= np.maximum(members.sum(axis=1, keepdims=True), 1)

        kinds = facades.prototypes(taken, encoder, run)
        family = np.array([names.index(group.within or name) for name, group in groups().items()])
        places = np.array([names.index(name) for name in owners])
        shop_front = np.array([SHOP_FRONT.get(name, 0) for name in names])
        return cls(
            np.vstack([vectors, kinds.vectors]),
            np.append(GENERALITY * (vectors @ ours.mean(axis=0)), -kinds.log_prior / facades.LOGIT_SCALE),
            np.vstack([members, kinds.members]),
            np.append(indoor, np.full(len(own) + len(kinds.group), np.nan)),
            np.concatenate([family[places], len(names) + columns, family[kinds.group]]),
            np.append(
                np.where(exterior, EXTERIOR, PLAIN), [PLAIN] * len(own) + [PROTOTYPE] * len(kinds.group)
            ),
            np.concatenate([shop_front[places], np.zeros(len(own)), shop_front[kinds.group]]),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "") -> Self:
        """Read stored scenes. Those of version 0.2 have no prototypes, and know no shop fronts."""
        count = len(arrays[f"{prefix}bias"])
        older = {f"{prefix}role": np.full(count, PLAIN), f"{prefix}shop_front": np.full(count, np.nan)}
        return super().from_arrays(older | dict(arrays), prefix)

    def similarity(self, photos: Any) -> Array:
        """Each photo's cosine with each scene, less the scene's bias."""
        return np.asarray(photos @ self.vectors.T - self.bias)

    def chances(self, photos: Any) -> Array:
        """The chance that each photo shows each scene."""
        similarity, kinds = self.similarity(photos), self.role == PROTOTYPE
        group, claimed = self.group[~kinds], self.members[~kinds].any(axis=1)
        prior = np.bincount(group)[group] ** -0.75 * np.where(claimed, 1, UNCLAIMED)
        chances = np.zeros_like(similarity)
        chances[:, ~kinds] = softmax(LOGIT_SCALE * similarity[:, ~kinds] + np.log(prior))
        if kinds.any():
            exterior = chances[:, self.role == EXTERIOR].sum(axis=1, keepdims=True)
            chances[:, self.role == EXTERIOR] = 0
            chances[:, kinds] = exterior * softmax(facades.LOGIT_SCALE * similarity[:, kinds])
        return chances

    def indoor(self, photos: Any) -> Array:
        """The chance that each photo was taken indoors."""
        ours = ~np.isnan(self.setting)
        inside = self.setting[ours]
        prior = np.where(inside == 1, 1 - inside.mean(), inside.mean())
        return np.asarray(
            softmax(SETTING_LOGIT_SCALE * self.similarity(photos)[:, ours] + np.log(prior)) @ inside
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
