"""What was learned from known labels: applying it to regions, and keeping it in a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend
from landloom.fusion.base_learners import BaseLearners
from landloom.fusion.features import SHAPE, FeatureTable, SourceFeatures, standardise
from landloom.fusion.inputs import FusionInputs
from landloom.fusion.novelty import Familiarity
from landloom.fusion.opinion_pool import Prediction
from landloom.fusion.stacking import LEARNERS, OPINIONS, REACHES, REST, Stack
from landloom.learning.saving import open_model, save_model

KIND = "map"
_CHUNK = 20_000


@dataclass(frozen=True)
class FusionModel:
    """A learned fusion.

    Attributes
    ----------
    classes
        The classes that had known labels, in the order of every array here.
    open_classes, open_trust
        The legend's other classes, and how much of their probability in the starting map they keep:
        where they are not its label (first row), and where they are (second).
    sources
        The sources whose opinions are stacked, in order, each with the features that were taken from it.
    columns, centre, scale
        The features' names, and how they are standardised.
    typical
        Each class's median of each standardised feature.
    knows_absence
        Whether the known regions included some where the sources looked and found nothing.
    balance
        How far a close call favours the rarer class.
    familiarity
        What the place looked like where it was learned. Models of landloom 0.1 and 0.2 lack it.
    """

    classes: list[str]
    open_classes: list[str]
    open_trust: Floats
    sources: dict[str, list[str]]
    columns: list[str]
    knows_absence: bool
    balance: float
    centre: Singles
    scale: Singles
    typical: Singles
    learners: BaseLearners
    stack: Stack
    familiarity: Familiarity | None = None

    def check(self, sources: Collection[str], legend: Legend) -> None:
        """Refuse a map that lacks a source or a class that the model needs."""
        if missing := [name for name, columns in self.sources.items() if columns and name not in sources]:
            raise InputError(
                f"The model learned from {listed(missing)}, which this map lacks. Add it (a context layer "
                "by that name: --set context.NAME.path=FILE), or save a model without it."
            )
        if missing := [name for name in self.classes if name not in legend.classes]:
            raise InputError(f"The legend lacks the model's classes {listed(missing)}. Leave out --legend.")

    def conform(self, sources: Sequence[SourceFeatures]) -> list[SourceFeatures]:
        """Another place's sources, with the features that the model knows."""
        found = {item.source: item for item in sources}
        conformed = []
        for name, columns in self.sources.items():
            if columns:
                own = found[name].table
                # A value that this place's layer lacks covers none of any region.
                table = own.reindex(columns=columns, fill_value=0).astype(float)
                table[own.isna().all(axis=1)] = np.nan
                conformed.append(replace(found[name], table=table))
        return conformed

    def predict(
        self,
        inputs: FusionInputs,
        features: FeatureTable,
        start: Prediction,
        regions: Indices,
        neighbours: Floats | None = None,
    ) -> Prediction:
        """Label some regions; the others get NaN. `neighbours` are their terms from known labels nearby."""
        legend, sources = pd.Index(inputs.study.legend.names), [item.source for item in inputs.sources]
        classes, columns = legend.get_indexer(self.classes), self.places_in(features)
        owners = np.array([features.needs[place][0] for place in columns])
        deciders = np.array([*sources, SHAPE, "neighbours"], dtype=object)
        looked = np.column_stack([*(item.looked for item in inputs.sources), np.ones((len(inputs.xy), 2))])
        model = replace(self, stack=self._stack_for(sources))
        probabilities = np.full((len(inputs.xy), len(legend)), np.nan)
        decided_by = np.full(len(probabilities), None, dtype=object)
        for first in range(0, len(regions), _CHUNK):
            part = regions[chunk := slice(first, first + _CHUNK)]
            rows = standardise(features.values[np.ix_(part, columns)], self.centre, self.scale)
            near = np.zeros((len(part), len(classes), 3)) if neighbours is None else neighbours[chunk]
            terms = np.dstack(
                [self.learners.log_ratios(rows), near, inputs.prior_terms(start, part, classes)]
            )
            probabilities[part] = 0
            probabilities[np.ix_(part, classes)] = own = model.stack.predict_proba(terms)
            credit = model._credit(rows, terms, own, owners, deciders, start.decided_by[part])
            decided_by[part] = deciders[np.where(looked[part], credit, -np.inf).argmax(axis=1)]
        probabilities = with_open_classes(probabilities, start, legend, self.open_classes, self.open_trust)
        reopened = ~np.isin(probabilities.argmax(axis=1), classes) & ~np.isnan(probabilities[:, 0])
        decided_by = np.where(reopened, start.decided_by, decided_by)
        # A tie among classes that had no labels is still a tie.
        return Prediction(probabilities, decided_by).only(pd.notna(decided_by))

    def places_in(self, features: FeatureTable) -> Indices:
        """Where the model's columns are among a map's features."""
        places = {name: place for place, name in enumerate(features.names)}
        if missing := [name for name in self.columns if name not in places]:
            raise InputError(
                f"The model needs {listed(missing, 3)}. Give the same kinds of layer as it learned from."
            )
        return np.array([places[name] for name in self.columns], np.intp)

    def _stack_for(self, sources: list[str]) -> Stack:
        """The stack for a map's sources. One that is new to the model is pooled with what the model says."""
        weights = self.stack.weights
        learned = dict(zip(self.sources, weights[OPINIONS], strict=True))
        opinions = [learned.get(name, 1) for name in sources]
        return replace(self.stack, weights=np.r_[weights[: OPINIONS.start], opinions, weights[REST]])

    def _credit(
        self, rows: Singles, terms: Floats, probabilities: Floats, owners: Array, names: Array, began: Array
    ) -> Floats:
        """How much of the label's lead would go if a source had seen what is typical of the runner-up.

        The rest of the starting map is credited to the source that decided it, in `began`.
        """
        label, runner_up = np.argsort(-probabilities, axis=1, kind="stable")[:, :2].T
        each, weights = np.arange(len(rows)), self.stack.weights
        lead = (terms[each, label] - terms[each, runner_up]) * weights
        credit = np.column_stack([lead[:, OPINIONS], np.zeros(len(rows)), lead[:, REACHES].sum(axis=1)])
        credit += lead[:, [REST]] * (began[:, None] == names)
        for place, name in enumerate(names):
            if (own := owners == name).any():
                ratios = self.learners.log_ratios(np.where(own, self.typical[runner_up], rows))
                left = (ratios[each, label] - ratios[each, runner_up]) @ weights[LEARNERS]
                credit[:, place] += lead[:, LEARNERS].sum(axis=1) - left
        return credit


def with_open_classes(
    probabilities: Floats, start: Prediction, legend: pd.Index, classes: list[str], trust: Floats
) -> Floats:
    """Make room for classes that had no labels: a lake stays a lake, though the labels are all of houses."""
    by_class = pd.DataFrame(trust, columns=classes).reindex(columns=legend, fill_value=0).to_numpy(float)
    before = np.nan_to_num(start.probabilities)
    kept = before * np.where(
        before.argmax(axis=1)[:, None] == np.arange(len(legend)), by_class[1], by_class[0]
    )
    return np.asarray(kept + probabilities * (1 - kept.sum(axis=1, keepdims=True)))


_META = ("classes", "open_classes", "sources", "columns", "knows_absence", "balance")
_ARRAYS = ("centre", "scale", "typical", "open_trust")


def write_model(path: Path, model: FusionModel, legend: Legend, figures: dict[str, Any]) -> None:
    """Save a model with its legend and its accuracy."""
    meta = {"legend": legend.model_dump(), "figures": figures} | {
        name: getattr(model, name) for name in _META
    }
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    if model.familiarity is not None:
        arrays |= model.familiarity.to_arrays("place_")
    save_model(path, KIND, meta, arrays | model.learners.to_arrays() | model.stack.to_arrays())


def read_model(path: Any) -> tuple[FusionModel | None, Legend, dict[str, Any]]:
    """The reverse of `write_model`. Earlier versions saved no model (None) where pooling did better."""
    with open_model(path, KIND) as (meta, arrays):
        legend, figures = Legend.parse(meta["legend"], where=str(path)), dict(meta["figures"])
        if not arrays and "classes" not in meta:
            return None, legend, figures
        if "balance" not in meta:  # saved by landloom 0.1 or 0.2, whose bias holds the balance
            meta["balance"] = 0.0
            arrays["weights"] = np.append(arrays["weights"], 0)
            arrays["open_trust"] = np.outer([0, 1], np.ones(len(meta["open_classes"])))
        parts: dict[str, Any] = {name: meta[name] for name in _META} | {
            name: arrays[name] for name in _ARRAYS
        }
        model = FusionModel(
            **parts, learners=BaseLearners.from_arrays(arrays), stack=Stack.from_arrays(arrays)
        )
        if "place_mean" in arrays:
            model = replace(model, familiarity=Familiarity.from_arrays(arrays, "place_"))
        _try_out(model)
        return model, legend, figures


def _try_out(model: FusionModel) -> None:
    """Raise ValueError unless the parts of a model fit one another."""
    rows = standardise(model.typical, model.centre, model.scale)
    if model.familiarity is not None:
        model.familiarity.of(rows)
    others = np.zeros((len(rows), len(model.classes), REACHES.stop - REACHES.start + len(model.sources) + 1))
    found = model.stack.predict_proba(np.dstack([model.learners.log_ratios(rows), others]))
    shapes = model.typical.shape, model.open_trust.shape
    if np.isnan(found).any() or shapes != ((len(found.T), len(model.columns)), (2, len(model.open_classes))):
        raise ValueError("the parts of the model disagree")
