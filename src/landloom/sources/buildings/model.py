"""The learned models, and their file: the shipped ones, and what known labels add to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array, Floats
from landloom.core.errors import InputError, listed
from landloom.core.options import Run
from landloom.learning.mrf import relax
from landloom.learning.saving import open_model, save_model
from landloom.learning.trees import Trees
from landloom.regions.neighbours import Neighbours
from landloom.regions.outlines import PATCH_SIZE
from landloom.sources.buildings.features import FEWEST_TO_RANK, SHED_AREA, Ranking
from landloom.sources.buildings.network import Perceptron
from landloom.sources.buildings.options import CLASSES

SHIPPED = Path(__file__).with_name("model.npz")
CREDIT = (
    "Building model trained on data from © OpenStreetMap contributors, "
    "Dirección General del Catastro and IGN France"
)


@dataclass(frozen=True)
class EnsembleMember:
    """Trees or a network over named features, followed by the ranks of those in `ranked`."""

    scorer: Trees | Perceptron
    features: list[str]
    ranked: list[str] = field(default_factory=list)


def mean_scores(members: list[EnsembleMember], features: pd.DataFrame, run: Run) -> Floats:
    """The members' mean log odds, shape (rows, classes)."""
    if missing := {name for m in members for name in (*m.features, *m.ranked)} - set(features.columns):
        raise InputError(
            f"The model needs measures that are no longer made ({listed(missing)}). Save it anew."
        )
    task = partial(_score_batch, [(member, Ranking(features, member.ranked)) for member in members])
    batches = [features[start : start + PATCH_SIZE] for start in range(0, len(features), PATCH_SIZE)]
    with threadpool_limits(1):  # the batches already fill the cores
        return np.hstack(list(run_tasks(task, batches, run, label="Classifying"))).T


def _score_batch(members: list[tuple[EnsembleMember, Ranking]], batch: pd.DataFrame) -> Floats:
    scores = [member.scorer.scores(ranking.planes(batch, member.features)) for member, ranking in members]
    return np.asarray(np.mean(scores, axis=0))


@dataclass(frozen=True)
class GeneralModel:
    """The classifier of footprints for any place: the mean of its members, under a Gaussian field."""

    members: list[EnsembleMember]
    shares: Floats
    """Of each of `CLASSES`, in the places that it was trained on."""
    field_strength: float = 0.0

    def log_ratios(self, features: pd.DataFrame, run: Run) -> Floats:
        """The members' mean log odds against the usual shares, shape (footprints, classes)."""
        rankable = (features["area_m2"] > SHED_AREA).sum() >= FEWEST_TO_RANK
        return mean_scores(
            [member for member in self.members if rankable or not member.ranked], features, run
        )

    def scores(self, log_ratios: Floats, links: Any) -> Floats:
        """Log odds, after each footprint is drawn towards its neighbours through `links`."""
        return relax(log_ratios, self.field_strength * links) + np.log(self.shares)


@dataclass(frozen=True)
class LocalModel:
    """What one city's known labels add: a linear map of the general log odds, and more trees."""

    classes: list[str]
    matrix: Floats
    """Shape (general classes + 1, classes). The last row is the intercept."""
    member: EnsembleMember | None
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
    """The features, and the general model's log odds as four more."""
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
class BuildingModel:
    """All that a model file holds. One saved by a user carries the shipped parts that it builds on.

    Attributes
    ----------
    parts
        Further ensembles, which files before version 0.3 lack. `streets` and `floors` add to the general
        log odds, `subclasses` scores a footprint's `SUBCLASSES`, and `regions` is the region model.
    """

    general: GeneralModel
    local: LocalModel | None = None
    parts: Mapping[str, list[EnsembleMember]] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        """The classes that it gives."""
        return list(CLASSES) if self.local is None else self.local.classes

    def save(self, path: str | Path) -> None:
        """Write the model as one file of arrays and JSON."""
        described: dict[str, Any] = {}
        arrays: dict[str, Array] = {}

        def stored(name: str, members: list[EnsembleMember]) -> list[str]:
            keys = [f"{name}{number}/" if name != "local" else "local/" for number in range(len(members))]
            for key, member in zip(keys, members, strict=True):
                described[key] = [member.features, member.ranked]
                arrays.update(member.scorer.to_arrays(key))
            return keys

        if self.local is not None and self.local.member is not None:
            stored("local", [self.local.member])
        meta = {
            "general": vars(self.general) | {"members": stored("general", self.general.members)},
            "local": self.local and vars(self.local) | {"member": None},
            "parts": {name: stored(name, members) for name, members in self.parts.items()},
            "members": described,
        }
        save_model(path, "buildings", meta, arrays)

    @classmethod
    def load(cls, path: str | Path = SHIPPED) -> Self:
        """Read a saved model, or the shipped one."""
        with open_model(path, "buildings") as (meta, arrays):
            members = {
                key: EnsembleMember(
                    (Perceptron if f"{key}hidden" in arrays else Trees).from_arrays(arrays, key), *names
                )
                for key, names in meta["members"].items()
            }
            saved, local = meta["general"], meta["local"]
            saved |= {"members": [members[k] for k in saved["members"]], "shares": np.array(saved["shares"])}
            if local is not None:
                matrix, shares = np.array(local["matrix"]), np.array(local["shares"])
                local = LocalModel(local["classes"], matrix, members.get("local/"), shares)
            parts = {name: [members[key] for key in keys] for name, keys in meta.get("parts", {}).items()}
            return cls(GeneralModel(**saved), local, parts)
