"""Tell buildings apart from the street.

The nearest single scene is a poor guide to a facade: it matches the brick, the trees or the parked cars. So
once the scenes have found that a photo shows a building or a street, its kind g is chosen by prototypes,
each the mean embedding of a group's facades:

    p(g | photo)  ~  exp(LOGIT_SCALE * cos(photo, prototype_g)) * sum_c p(g | c)

`p(g | c)` is how often a building of class c looks like kind g. That is mostly its own groups, by their
shares. But a building that is no home often passes for one of the NONDESCRIPT kinds, so flats, or shops below
flats, say little about the class. A house says a great deal.
"""

from typing import NamedTuple

import numpy as np

from landloom.core.arrays import Array, Floats, Mask, Singles
from landloom.core.options import Run
from landloom.encoders.encoder import Siglip, unit
from landloom.sources.photos.vocabulary import STREET_CAPTION, class_shares, embed_captions, groups

# From the confusion of kinds in street views of Raleigh, Barcelona and Shenzhen.
LOGIT_SCALE = 130.0
NONDESCRIPT = {
    "flats": 0.14,
    "industry": 0.15,
    "shops_below_flats": 0.06,
    "house": 0.04,
    "office": 0.04,
    "school": 0.04,
}
UNCLAIMED = 0.3  # the prior of a kind that no class has, against 1 for a class


class Prototypes(NamedTuple):
    """By kind: its embedding, its log prior, each class's chance given the kind, and its group's place."""

    vectors: Singles
    log_prior: Floats
    members: Floats
    group: Array


def prototypes(taken: Mask, encoder: Siglip, run: Run) -> Prototypes:
    """The kinds of facade, for classes that have `taken` these groups."""
    kinds = {name: group for name, group in groups().items() if group.facades}
    places = np.flatnonzero([bool(group.facades) for group in groups().values()])
    words = [[*group.facades, *group.nouns] for group in kinds.values()]
    each = embed_captions(encoder, [STREET_CAPTION.format(text) for texts in words for text in texts], run)
    vectors = unit(np.add.reduceat(each, np.cumsum([0, *map(len, words)])[:-1]))

    not_home = np.array([group.within != "home" for group in kinds.values()])
    looks = np.outer(not_home, [NONDESCRIPT.get(name, 0) for name in kinds])  # (use, kind)
    looks += np.diag(1 - looks.sum(axis=1))
    shares = class_shares(taken)
    by_class = looks.T @ (shares[places] / np.maximum(shares.sum(axis=0), 1e-9))
    total = by_class.sum(axis=1) + UNCLAIMED * ~taken[places].any(axis=1) + 1e-9
    return Prototypes(vectors, np.log(total), by_class / total[:, None], places)
