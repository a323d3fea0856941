"""What was learned from known labels: applying it to regions, and keeping it in a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landloom.core.arrays import Array, Floats, Mask, Singles
from landloom.core.errors import InputError, listed
from landloom.core.evidence import Evidence
from landloom.core.legend import Legend
from landloom.fusion.base_learners import Experts
from landloom.fusion.features import SHAPE, Features
from landloom.fusion.stacking import FIRST_OPINION, LEARNERS, REACHES, Blend
from landloom.learning.saving import load_model, save_model

KIND = "map"
_CHUNK = 20_000


@dataclass(frozen=True)
class Model:
    """A learned fusion.

    Attributes
    ----------
    classes
        The classes that had known labels, in the order of every array here.
    open_classes
        The legend's other classes, where the labels did not speak against them: pooling may still give them.
    sources
        The sources whose opinions are blended, in order, each with the features that were taken from it.
    columns, centre, scale
        The features' names, and how they are standardised.
    typical
        Each class's median of each standardised feature.
    knows_absence
        Whether the known regions included some where the sources looked and found nothing.
    """

    classes: list[str]
    open_classes: list[str]
    sources: dict[str, list[str]]
    columns: list[str]
    knows_absence: bool
    centre: Singles
    scale: Singles
    typical: Singles
    experts: Experts
    blend: Blend

    def check(self, sources: Collection[str], legend: Legend) -> None:
        """Refuse a map that lacks a source or a class that the model needs."""
        if missing := [name for name, columns in self.sources.items() if columns and name not in sources]:
            raise InputError(
                f"The model learned from {listed(missing)}, which this map lacks. Add it (a context layer "
                "by that name: --set context.NAME.path=FILE), or save a model without it."
            )
        if missing := [name for name in self.classes if name not in legend.classes]:
            raise InputError(f"The legend lacks the model's classes {listed(missing)}. Leave out --legend.")

    def conform(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        """Another place's evidence, with the features that the model knows."""
        found = {item.source: item for item in evidence}
        conformed = []
        for name, columns in self.sources.items():
            if columns:
                own = found[name].features
                # A value that this place's layer lacks covers none of any region.
                table = own.reindex(columns=columns, fill_value=0).astype(float)
                table[own.isna().all(axis=1)] = np.nan
                conformed.append(replace(found[name], features=table))
        return conformed

    def predict(
        self, features: Features, terms: Floats, looked: dict[str, Mask]
    ) -> tuple[Floats, NDArray[np.object_]]:
        """Probabilities, and which evidence decided.

        `terms` lacks only the learners'. `looked` says where each source did, in the order of its opinions.
        """
        places = {name: place for place, name in enumerate(features.names)}
        if missing := [name for name in self.columns if name not in places]:
            raise InputError(
                f"The model needs {listed(missing, 3)}. Give the same kinds of layer as it learned from."
            )
        columns = [places[name] for name in self.columns]
        owners = np.array([features.needs[place][0] for place in columns])
        deciders = np.array([*looked, SHAPE, "neighbours"], dtype=object)
        unseen = ~np.column_stack([*looked.values(), np.ones((len(terms), 2), dtype=bool)])
        # A source that is new to the model is pooled with what it says.
        learned = dict(zip(self.sources, self.blend.weights[FIRST_OPINION:], strict=True))
        weights = np.append(self.blend.weights[:FIRST_OPINION], [learned.get(name, 1) for name in looked])
        model = replace(self, blend=Blend(weights, self.blend.bias))
        probabilities, decided_by = np.empty(terms.shape[:2]), np.empty(len(terms), dtype=object)
        for start in range(0, len(terms), _CHUNK):
            part = slice(start, start + _CHUNK)
            rows = standardise(features.values[part][:, columns], self.centre, self.scale)
            terms[part, :, LEARNERS] = self.experts.predict(rows)
            probabilities[part] = model.blend.predict(terms[part])
            credit = model._credit(rows, terms[part], probabilities[part], owners, [*looked, SHAPE])
            decided_by[part] = deciders[np.where(unseen[part], -np.inf, credit).argmax(axis=1)]
        return probabilities, decided_by

    def _credit(
        self, rows: Singles, terms: Floats, probabilities: Floats, owners: Array, names: list[str]
    ) -> Floats:
        """How much of the label's lead would go if a source had seen what is typical of the runner-up."""
        label, runner_up = np.argsort(-probabilities, axis=1, kind="stable")[:, :2].T
        each, weights = np.arange(len(rows)), self.blend.weights
        lead = (terms[each, label] - terms[each, runner_up]) * weights
        credit = np.column_stack([lead[:, FIRST_OPINION:], np.zeros(len(rows)), lead[:, REACHES].sum(axis=1)])
        for place, name in enumerate(names):
            if (own := owners == name).any():
                ratios = self.experts.predict(np.where(own, self.typical[runner_up], rows))
                left = (ratios[each, label] - ratios[each, runner_up]) @ weights[LEARNERS]
                credit[:, place] += lead[:, LEARNERS].sum(axis=1) - left
        return credit


def standardise(values: Singles, centre: Singles, scale: Singles) -> Singles:
    """Bring features to one scale, with long tails drawn in."""
    return np.asarray(np.arcsinh((values - centre) / scale), dtype=np.float32)


_LISTS = ("classes", "open_classes", "sources", "columns", "knows_absence")
_ARRAYS = ("centre", "scale", "typical")


def write_model(path: Path, model: Model | None, legend: Legend, figures: dict[str, Any]) -> None:
    """Save a model, or the finding that pooling did better (None), with its legend and its accuracy."""
    meta: dict[str, Any] = {"legend": legend.model_dump(), "figures": figures}
    arrays = {}
    if model is not None:
        meta |= {name: getattr(model, name) for name in _LISTS}
        arrays = {name: getattr(model, name) for name in _ARRAYS} | model.experts.to_arrays()
        arrays |= {"weights": model.blend.weights, "bias": model.blend.bias}
    save_model(path, KIND, meta, arrays)


def read_model(path: Any) -> tuple[Model | None, Legend, dict[str, Any]]:
    """The reverse of `write_model`."""
    meta, arrays = load_model(path, KIND)
    legend = Legend.parse(meta["legend"], where=str(path))
    if not arrays:
        return None, legend, meta["figures"]
    parts: dict[str, Any] = {name: meta[name] for name in _LISTS} | {name: arrays[name] for name in _ARRAYS}
    model = Model(
        **parts, experts=Experts.from_arrays(arrays), blend=Blend(arrays["weights"], arrays["bias"])
    )
    return model, legend, meta["figures"]
