"""Known labels, and their origins. The origin is told, never inferred, and decides what a label is good for.

``known``, ``tags``
    From a register, a survey or an extract. They stand for the place: they teach what the classes look
    like and how common they are, and they can score the map.
``corrected``, ``confirmed``, ``suggested``
    Picked by looking at a map. They teach only what the classes look like.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from landloom.core.arrays import Mask

ORIGINS = ("known", "tags", "corrected", "confirmed", "suggested")
KNOWN, TAGS, CORRECTED, CONFIRMED, SUGGESTED = ORIGINS
REPRESENTATIVE = (KNOWN, TAGS)


@dataclass(frozen=True)
class KnownLabels:
    """A class name and an origin for each row, numbered from 0. Both are NA where there is no label."""

    labels: pd.Series
    origin: pd.Series

    @classmethod
    def of(cls, labels: pd.Series, origin: str | pd.Series = KNOWN) -> Self:
        """Give labels one origin, or one each. Where it is NA, it is `known`."""
        origins = pd.Series(origin, index=labels.index, dtype="str").fillna(KNOWN)
        return cls(labels, origins.where(labels.notna()))

    @property
    def representative(self) -> Mask:
        """The rows whose labels stand for the place."""
        return np.array(self.origin.isin(REPRESENTATIVE))

    def overlaid(self, later: "KnownLabels") -> "KnownLabels":
        """Lay later labels over these. One that only repeats a label leaves its origin as it was."""
        new = later.labels.notna() & (later.labels != self.labels)
        return KnownLabels(self.labels.mask(new, later.labels), self.origin.mask(new, later.origin))
