"""The shipped scenes, in groups, and which groups each class of a legend takes."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from landloom.core.arrays import Floats, Mask, Singles
from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.encoders.checkpoints import DEFAULT
from landloom.encoders.encoder import Siglip, unit
from landloom.learning.saving import load_model

VOCABULARY = Path(__file__).with_name("scenes.toml")
SHIPPED_VECTORS = Path(__file__).with_name("scenes.npz")
CAPTION, STREET_CAPTION = "this is a photo of {}", "a street view photo of {}"


class SceneGroup(NamedTuple):
    """One table of scenes.toml, which explains the keys."""

    indoor: tuple[str, ...] = ()
    outdoor: tuple[str, ...] = ()
    facades: tuple[str, ...] = ()
    nouns: tuple[str, ...] = ()
    within: str | None = None
    shared_by: tuple[str, ...] = ()
    share: float = 0.0


@cache
def groups() -> dict[str, SceneGroup]:
    """The groups by name. The first shows no place."""
    return {name: SceneGroup(**keys) for name, keys in tomllib.loads(VOCABULARY.read_text("utf-8")).items()}


def listing() -> list[tuple[str, str, str]]:
    """Every scene as (group, the key that lists it, words)."""
    return [
        (name, setting, words)
        for name, group in groups().items()
        for setting in ("indoor", "outdoor", "facades")
        for words in getattr(group, setting)
    ]


def captions() -> list[str]:
    """Every sentence whose embedding is shipped."""
    facades = (words for group in groups().values() for words in (*group.facades, *group.nouns))
    return [CAPTION.format(words) for _, _, words in listing()] + list(map(STREET_CAPTION.format, facades))


def embed_captions(encoder: Siglip, texts: list[str], run: Run) -> Singles:
    """The sentences' embeddings. Only those that are not shipped need the text tower."""
    known = {}
    if encoder.checkpoint == DEFAULT:
        meta, arrays = load_model(SHIPPED_VECTORS, "scenes")
        known = dict(zip(meta["captions"], arrays["vectors"], strict=True))
    if new := [text for text in texts if text not in known]:
        known |= zip(new, encoder.describe(new, run), strict=True)
    return unit([known[text] for text in texts])


def claims(legend: Legend) -> Mask:
    """Which groups (rows) show which classes (columns). Of two claims, the narrower wins."""
    names = list(groups())
    direct = legend.meanings("photos", names)
    for name, entry in legend.classes.items():
        if unknown := [group for group in entry.means.get("photos", ()) if group not in names]:
            raise InputError(
                f"Class {name}: means.photos has {listed(unknown)}. Choose from {listed(names, 40)}."
            )
    breadth = np.where(direct, direct.sum(axis=0), np.inf)
    direct &= breadth == breadth.min(axis=1, keepdims=True)
    related = np.array(
        [[name in (group.within, *group.shared_by) for name in names] for group in groups().values()]
    )
    return np.where(direct.any(axis=1, keepdims=True), direct, related @ direct)


def class_shares(taken: Mask) -> Floats:
    """The `share` that each group (row) adds to each class (column) that has taken it."""
    shares = np.array([group.share for group in groups().values()])
    return np.asarray(taken * (shares / np.maximum(taken.sum(axis=1), 1))[:, None])
