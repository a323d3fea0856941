"""The learned model: the shipped classifier, and what known labels add to it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats
from landloom.core.errors import InputError, listed
from landloom.core.options import Run
from landloom.learning.mrf import relax
from landloom.learning.saving import load_model, save_model
from landloom.learning.trees import Trees
from landloom.regions.neighbours import Neighbours
from landloom.regions.outlines import PATCH_SIZE
from landloom.sources.buildings.features import SHED_AREA, Ranking
from landloom.sources.buildings.options import CLASSES

SHIPPED = Path(__file__).with_name("model.npz")
CREDIT = (
    "Building model trained on data from © OpenStreetMap contributors, "
    "Dirección General del Catastro and IGN France"
)
# With fewer main buildings, ranks describe a street or an estate, and not a place.
_FEWEST_TO_RANK = 500


@dataclass(frozen=True)
class Member:
    """Boosted trees over named features, followed by the ranks of those in `ranked`."""

    trees: Trees
    features: list[str]
    ranked: list[str]


def mean_scores(members: list[Member], features: pd.DataFrame, run: Run) -> Floats:
    """What the members' trees add to each footprint's log odds, on average."""
    task = partial(_score_batch, [(member, Ranking(features, member.ranked)) for member in members])
    batches = [features[start : start + PATCH_SIZE] for start in range(0, len(features), PATCH_SIZE)]
    return np.hstack(list(run_tasks(task, batches, run, label="Classifying"))).T


def _score_batch(members: list[tuple[Member, Ranking]], batch: pd.DataFrame) -> Floats:
    scores = [member.trees.scores(ranking.planes(batch, member.features)) for member, ranking in members]
    return np.asarray(np.mean(scores, axis=0))


@dataclass(frozen=True)
class General:
    """The classifier for any place: the mean of its members, under a Gaussian field."""

    members: list[Member]
    shares: Floats
    """Of each of `CLASSES`, in the places that it was trained on."""
    field_strength: float = 0.0

    def opinions(self, features: pd.DataFrame, run: Run) -> Floats:
        """The members' mean log odds against the usual shares, shape (footprints, classes)."""
        rankable = (features["area_m2"] > SHED_AREA).sum() >= _FEWEST_TO_RANK
        members = [member for member in self.members if rankable or not member.ranked]
        return mean_scores(members, features, run)

    def scores(self, opinions: Floats, links: Any) -> Floats:
        """Log odds, after neighbours have had their say through `links`."""
        return relax(opinions, self.field_strength * links) + np.log(self.shares)


@dataclass(frozen=True)
class Local:
    """What one city's known labels add: a linear map of the general log odds, and more trees."""

    classes: list[str]
    matrix: Floats
    """Shape (general classes + 1, classes). The last row is the intercept."""
    member: Member | None
    shares: Floats
    """Of each class, as predicted over that city."""

    def scores(self, general: Floats, features: pd.DataFrame, run: Run) -> Floats:
        """Log odds of `classes`."""
        terms = as_terms(general)
        scores = terms @ self.matrix
        if self.member is not None:
            scores += mean_scores([self.member], with_terms(features, terms), run)
        return scores


def as_terms(general: Floats) -> Floats:
    """The general log odds, centred, and a column of ones."""
    return np.column_stack([general - general.mean(axis=1, keepdims=True), np.ones(len(general))])


def with_terms(features: pd.DataFrame, terms: Floats) -> pd.DataFrame:
    """The features, and the general model's opinion as four more."""
    return pd.concat([features, pd.DataFrame(terms[:, :-1], columns=CLASSES).add_prefix("general_")], axis=1)


def field_links(measures: pd.DataFrame, neighbours: Neighbours) -> Any:
    """How much each neighbour bears on a footprint: by the wall it faces, its nearness and its size.

    Size is in it so that a shed follows the house, and not the house its sheds.
    """
    row, other, pair = neighbours.both_ways()
    area, perimeter = measures["area_m2"].to_numpy() + 1, measures["perimeter"].to_numpy()
    faced = (neighbours.facing[pair] + 0.5) / (perimeter[row] + 1)
    return neighbours.links(faced * np.exp(-neighbours.gap[pair] / 10) * np.sqrt(area[other] / area[row]))


@dataclass(frozen=True)
class Model:
    """All that a model file holds. One saved by a user carries the general model that it builds on."""

    general: General
    local: Local | None = None

    @property
    def classes(self) -> list[str]:
        """The classes that it gives."""
        return list(CLASSES) if self.local is None else self.local.classes

    def save(self, path: str | Path) -> None:
        """Write the model as one file of arrays and JSON."""
        members = {f"general{i}/": member for i, member in enumerate(self.general.members)}
        meta: dict[str, Any] = {"general": vars(self.general) | {"members": list(members)}, "local": None}
        if self.local is not None:
            meta["local"] = vars(self.local) | {"member": None}
            members |= {"local/": self.local.member} if self.local.member else {}
        meta["members"] = {key: [member.features, member.ranked] for key, member in members.items()}
        arrays = {k: v for key, member in members.items() for k, v in member.trees.to_arrays(key).items()}
        save_model(path, "buildings", meta, arrays)

    @classmethod
    def load(cls, path: str | Path = SHIPPED) -> Self:
        """Read a saved model, or the shipped one."""
        meta, arrays = load_model(path, "buildings")
        members = {
            key: Member(Trees.from_arrays(arrays, key), *names) for key, names in meta["members"].items()
        }
        saved, local = meta["general"], meta["local"]
        saved |= {"members": [members[key] for key in saved["members"]], "shares": np.array(saved["shares"])}
        if local is not None:
            matrix, shares = np.array(local["matrix"]), np.array(local["shares"])
            local = Local(local["classes"], matrix, members.get("local/"), shares)
        return cls(General(**saved), local)

    def require_features(self, features: pd.DataFrame) -> None:
        """Refuse a model from a version of landloom that measured other things."""
        wanted = {name for member in self.general.members for name in (*member.features, *member.ranked)}
        if missing := wanted - set(features.columns):
            raise InputError(
                f"The model needs measures that are no longer made ({listed(missing)}). Save it anew."
            )


def settle_close_calls(probabilities: Floats, shares: Floats) -> Floats:
    """Give close calls to the rarer class, changing the probabilities as little as that allows.

    Where four buildings in five are homes, the most probable class is nearly always residential, and
    most shops and schools are missed. So the label is the class with the greatest probability over
    the square root of its share. If that is not the most probable class, it is levelled with those
    above it and put a hair ahead, so the row reads as the toss-up that it is. Other rows stay as they are.
    """
    chosen = (probabilities / np.sqrt(shares + 0.005)).argmax(axis=1)
    rows = np.flatnonzero(chosen != probabilities.argmax(axis=1))
    close, own = probabilities[rows], probabilities[rows, chosen[rows]][:, None]
    rivals = np.sort(np.where(close > own, close, 0), axis=1)[:, ::-1]
    level = ((own + rivals.cumsum(axis=1)) / np.arange(2, len(shares) + 2)).max(axis=1)
    close = np.minimum(close, level[:, None])
    close[np.arange(len(rows)), chosen[rows]] = level * 1.001
    settled = probabilities.copy()
    settled[rows] = close / close.sum(axis=1, keepdims=True)
    return settled
