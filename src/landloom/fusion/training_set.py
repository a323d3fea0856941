"""The examples to learn from, each used as its origin allows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from landloom.core.arrays import Floats, Indices, Mask
from landloom.core.evidence import Study
from landloom.core.known import CONFIRMED, CORRECTED
from landloom.fusion.inputs import FusionInputs
from landloom.fusion.opinion_pool import Prediction
from landloom.learning.folds import make_folds

# Whoever corrects a map also looks at regions that are right, and records nothing. These are judgements.
UNCHANGED_PER_CORRECTION = 3
UNCHANGED_PER_CLASS = 15
IMPORTANCE_POWER = 0.5  # below 1, so that no one label stands for a whole suburb
_NEAREST_LABELS = 3


@dataclass(frozen=True)
class TrainingSet:
    """One example for each label that a distinct region has.

    Attributes
    ----------
    regions, codes, folds
        Each example's region, the place of its class in `classes`, and its fold.
    classes
        The classes that have examples, by their places in the legend.
    representative
        Whether it stands for the place, and so may score the map.
    assumed
        Whether it is no label, but a region that a reviewer is assumed to have left unchanged.
    targets
        Shape (examples, classes): how much each example counts for each class, when the stack is fitted.
    """

    regions: Indices
    codes: Indices
    folds: Indices
    classes: Indices
    representative: Mask
    assumed: Mask
    targets: Floats

    @classmethod
    def of(cls, study: Study, inputs: FusionInputs, start: Prediction) -> Self:
        """Gather the study's labels. `start` is the map that they are to improve."""
        labels = study.labels
        table = pd.DataFrame(
            {
                "region": inputs.region_of,
                "code": pd.Index(study.legend.names).get_indexer(labels.labels),
                "picked": ~labels.representative,
                "reviewed": labels.origin.isin([CORRECTED, CONFIRMED]).to_numpy(),
                "fold": study.folds,
                "assumed": False,
            }
        )[study.folds >= 0]
        table = table.sort_values(list(table.columns)).drop_duplicates(["region", "code"])
        table["weight"] = 1.0
        table.loc[table["picked"], "weight"] = _importance(
            inputs, table["region"][table["picked"]].to_numpy()
        )
        table = pd.concat([table, _left_unchanged(table, inputs, start)], ignore_index=True)

        classes, codes = np.unique(table["code"].to_numpy(np.intp), return_inverse=True)
        regions, assumed = table["region"].to_numpy(np.intp), table["assumed"].to_numpy(bool)
        targets = np.eye(len(classes))[codes] * table[["weight"]].to_numpy(float)
        # As certain labels, these would make the map surer than it was.
        targets[assumed] = start.probabilities[np.ix_(regions[assumed], classes)]
        folds, picked = table["fold"].to_numpy(np.intp), table["picked"].to_numpy(bool)
        return cls(regions, codes, folds, classes, ~picked, assumed, targets)


def _importance(inputs: FusionInputs, picked: Indices) -> Floats:
    """Weights of mean 1 for labels that were picked, by how many of the map's regions each resembles.

    Doubtful regions are picked far more often than plain ones, and would otherwise set the mix of classes.
    """
    if len(picked) <= _NEAREST_LABELS:
        return np.ones(len(picked))
    search = NearestNeighbors(n_neighbors=_NEAREST_LABELS).fit(inputs.embed(picked))
    nearest = search.kneighbors(inputs.embed(inputs.sample), return_distance=False)
    weights = (np.bincount(nearest.ravel(), minlength=len(picked)) + 1) ** IMPORTANCE_POWER
    return np.asarray(weights / weights.mean())


def _left_unchanged(table: pd.DataFrame, inputs: FusionInputs, start: Prediction) -> pd.DataFrame:
    """Examples with the starting map's own labels, to go with corrections.

    Alone, corrections would teach that the map is always wrong. A confirmation, or a label of another
    origin, shows how often it is right, so each takes the place of one of these.
    """
    mapped = np.where(pd.notna(start.decided_by), np.nan_to_num(start.probabilities).argmax(axis=1), -1)
    reviewed = table[table["reviewed"]]
    before = mapped[reviewed["region"]]
    others = mapped[table["region"][~table["reviewed"]]]
    chosen = [np.empty(0, np.intp)]
    for code in np.unique(mapped[mapped >= 0]) if len(reviewed) else ():
        confirmed = reviewed["code"][before == code] == code
        wanted = UNCHANGED_PER_CLASS + max(UNCHANGED_PER_CORRECTION * (~confirmed).sum() - confirmed.sum(), 0)
        wanted = wanted * len(reviewed) / len(table) - (others == code).sum()
        free = np.setdiff1d(np.flatnonzero(mapped == code), table["region"])
        shuffled = np.random.default_rng(inputs.study.run.seed).permutation(free)
        chosen.append(shuffled[: int(np.clip(wanted, 0, len(free) // 2))])
    regions = np.concatenate(chosen)
    folds = make_folds(mapped[regions], xy=inputs.xy[regions], seed=inputs.study.run.seed)
    columns = {"region": regions, "code": mapped[regions], "fold": folds}
    return pd.DataFrame(columns).assign(picked=True, reviewed=False, assumed=True, weight=1.0)
