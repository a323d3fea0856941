"""From footprints to probabilities: the steps that `buildings label` and `map --buildings` share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats, Indices, Mask, Shapes
from landloom.core.errors import InputError, listed
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.learning.mrf import clamp, known_lift, one_hot
from landloom.learning.priors import settle_close_calls
from landloom.learning.softmax import fit_softmax, softmax
from landloom.regions.neighbours import Neighbours, find_neighbours
from landloom.regions.outlines import centres
from landloom.sources.buildings import paper
from landloom.sources.buildings.adaptation import adapt
from landloom.sources.buildings.features import SHED_AREA, describe
from landloom.sources.buildings.floors import read_floors
from landloom.sources.buildings.footprints import Footprints, drop, read_footprints, read_labels
from landloom.sources.buildings.hints import read_hints, weigh_hints
from landloom.sources.buildings.landmarks import Landmarks, read_landmarks
from landloom.sources.buildings.measures import measure_shapes
from landloom.sources.buildings.model import CREDIT, SHIPPED, BuildingModel, field_links, mean_scores
from landloom.sources.buildings.options import CLASSES, BuildingOptions
from landloom.sources.buildings.stock import Stock

_OUTBUILDING_REACH = 25.0  # metres
_OUTBUILDING_WEIGHT = 0.1


@dataclass(frozen=True)
class Labelling:
    """A row for each footprint. A repeated one has those of its original."""

    probabilities: pd.DataFrame
    """NaN where a footprint could not be measured and its label is not known."""
    decided_by: pd.Series
    measures: pd.DataFrame
    outbuildings: Mask
    stock: Stock
    general: Floats | None
    """The general model's probabilities, which neither tags nor known labels have touched."""
    hints: Floats

    @property
    def weights(self) -> Floats:
        """How much a square metre of each footprint says of the land's use."""
        return np.where(self.outbuildings, _OUTBUILDING_WEIGHT, 1)


def measure_footprints(footprints: Footprints, run: Run, summary: Summary) -> tuple[Shapes, pd.DataFrame]:
    """Measure the shapes, and return them without those that cannot be measured."""
    shapes = footprints.shapes.to_numpy().copy()
    measures = measure_shapes(shapes, run)
    failed = measures["area_m2"].isna().to_numpy() & ~shapely.is_missing(shapes)
    drop(shapes, failed, "footprints too thin or too intricate to measure", summary)
    return shapes, measures


class Labeller:
    """Reads and checks every input when it is made; `label` does the long work."""

    def __init__(self, options: BuildingOptions, run: Run, summary: Summary, regions: Any = None) -> None:
        if options.method == "paper" and (options.model or options.save_model):
            raise InputError("--method paper has no model to read or save. Leave out one or the other.")
        self.options, self.run, self.summary = options, run, summary
        self.model = BuildingModel.load(options.model or SHIPPED)
        self.footprints = read_footprints(options, summary, regions)
        self.known = read_labels(self.footprints, options, self.model.classes, summary)
        self.classes = self._choose_classes()
        self.hints = [read_hints(c, self.footprints.shapes, options, summary) for c in options.context]
        self.floors = read_floors(self.footprints.rows, options, summary)
        if options.save_model and not self._learns():
            raise InputError("--save-model saves what known labels teach. Give --known, and no --model.")

    def _choose_classes(self) -> list[str]:
        given = set(self.known.labels.dropna())
        if not (new := given - set(self.model.classes)):
            return self.model.classes
        if self.model.local is not None:
            raise InputError(
                f"The known labels have classes that the model lacks: {listed(new)}. "
                "Leave out --model to learn them."
            )
        if len(given) < 2:
            raise InputError(
                f"The only known label is {listed(given)}. Label a second class, or use {listed(CLASSES)}."
            )
        return sorted(given)

    def _learns(self) -> bool:
        return self.model.local is None and bool(self.known.labels.notna().any())

    def label(self) -> Labelling:
        """Measure, classify, and apply the known labels and the main buildings' uses."""
        shapes, measures = measure_footprints(self.footprints, self.run, self.summary)
        measured, original = ~shapely.is_missing(shapes), self.footprints.original
        neighbours = find_neighbours(shapes, max_gap=self.options.max_gap, run=self.run)
        given = pd.Categorical(self.known.labels, self.classes).codes.astype(np.intp)
        known = np.full(len(shapes), -1)
        known[original[given >= 0]] = given[given >= 0]
        known[~measured] = -1
        hints = weigh_hints(self.hints, shapes)
        xy = centres(shapes)
        features = describe(measures, neighbours, xy)
        stock = Stock(shapes, xy, features, self.floors, self.known.kinds, self._landmarks())

        if self.options.method == "paper":
            general, probabilities = None, self._by_paper(measures, neighbours, known, hints)
        else:
            links = field_links(measures, neighbours) * (0 if self.options.no_field else 1)
            scores = general_scores(self.model, stock, links, self.run)
            general, probabilities = softmax(scores), self._adapted(scores + hints, stock, links, known)
        probabilities = clamp(probabilities, known)
        probabilities[~measured] = np.nan
        decided_by = np.full(len(shapes), "geometry", dtype=object)
        hinted = _in_classes(hints, self.classes)[np.arange(len(shapes)), probabilities.argmax(axis=1)]
        decided_by[hinted > 0] = "geometry and context"

        area = measures["area_m2"].to_numpy()
        tagged = (
            np.zeros(len(area), bool) if stock.kinds is None else (stock.kinds == "outbuilding").to_numpy()
        )
        outbuildings = (tagged | (area < SHED_AREA)) & (known < 0)
        if self.options.method != "paper":
            minor, main = _main_buildings(outbuildings, tagged, area, neighbours)
            probabilities[minor] = _follow(probabilities[minor], probabilities[main])
            decided_by[minor] = "main building"
        decided_by[known >= 0] = "known"
        decided_by[~measured] = None
        return Labelling(
            pd.DataFrame(clamp(probabilities[original], given), columns=self.classes),
            pd.Series(np.where(given >= 0, "known", decided_by[original]), dtype="str"),
            measures.iloc[original].reset_index(drop=True),
            outbuildings[original],
            stock,
            general,
            hints,
        )

    def _landmarks(self) -> Landmarks:
        """The streets of the footprints' extract, else of one among the context, and the former's places."""
        extract = next(filter(osm.is_extract, (self.options.path, *self.options.context)), None)
        if extract is None or self.options.method == "paper":
            return {}
        tags = self.known.kinds is not None and extract is self.options.path
        return read_landmarks(str(extract), self.footprints.shapes.crs, tags=tags)

    def _by_paper(
        self, measures: pd.DataFrame, neighbours: Neighbours, known: Indices, hints: Floats
    ) -> Floats:
        self.summary.method = "Effective width and branching degree (Huang, Kieler & Sester 2013)"
        energy = paper.local_energy(measures, known, self.classes)
        energy = softmax(np.log(energy) + _in_classes(hints, self.classes))
        if self.options.no_field:
            return energy
        self.summary.method += ", in a Markov random field"
        return paper.search(energy, neighbours, known, self.classes, self.run.seed)

    def _adapted(self, scores: Floats, stock: Stock, links: Any, known: Indices) -> Floats:
        """Probabilities from the general log odds, and what known labels or a saved model add to them."""
        self.summary.method = "Trees and networks on each footprint's shape, neighbours, streets and floors"
        self.summary.credit(CREDIT)
        features, local = stock.all_features, self.model.local
        # Labels that leave out the commonest class would teach that it does not occur.
        commonest = CLASSES[softmax(scores).sum(axis=0).argmax()]
        complete = self.classes != list(CLASSES) or commonest in set(self.known.labels)
        sample = self.known.representative and complete
        if self._learns() and (known >= 0).any():
            local, scores = adapt(scores, features, known, self.classes, self.run, sample=sample)
            self.summary.method += f", adapted to {(known >= 0).sum():,} known labels"
            if self.options.save_model:
                replace(self.model, local=local).save(self.options.save_model)
        elif local is not None:
            scores = local.scores(scores, features, self.run)
        if not self.options.no_field and (known >= 0).any():
            scores = _with_known_neighbours(scores, links, known, sample=sample)
        return settle_close_calls(softmax(scores), (local or self.model.general).shares)


def general_scores(model: BuildingModel, stock: Stock, links: Any, run: Run) -> Floats:
    """Each footprint's log odds of `CLASSES`: by geometry, and by streets and floors where it has them."""
    scores = model.general.scores(model.general.log_ratios(stock.features, run), links)
    for name, features in (("streets", stock.street_features), ("floors", stock.floor_features)):
        rows = features.iloc[:, 0].notna().to_numpy()
        if name in model.parts and rows.any():
            scores[rows] += mean_scores(model.parts[name], stock.all_features[rows], run)
    return scores


def _in_classes(hints: Floats, classes: list[str]) -> Floats:
    return np.asarray(hints @ np.array([[ours == theirs for theirs in classes] for ours in CLASSES]))


def _with_known_neighbours(scores: Floats, links: Any, known: Indices, *, sample: bool) -> Floats:
    """Let known neighbours bear on each footprint, by a matrix learned from how they bear on each other."""
    labelled = known >= 0
    lift = known_lift(links, one_hot(known, scores.shape[1]), softmax(scores) * labelled[:, None])
    # Unless the labels are a fair sample, an intercept takes up their bias, so that the matrix does not.
    terms = np.column_stack([lift[labelled], np.full(labelled.sum(), 0 if sample else 3)])
    matrix = fit_softmax(known[labelled], offset=(scores + lift)[labelled], features=terms, penalty=5).matrix
    return np.asarray(scores + lift + lift @ matrix[:-1])


def _main_buildings(
    outbuildings: Mask, tagged: Mask, area: Floats, neighbours: Neighbours
) -> tuple[Indices, Indices]:
    """Pair outbuildings with the nearest main building, which unless they are tagged must be much larger."""
    row, other, pair = neighbours.both_ways()
    gap = neighbours.gap[pair]
    fit = outbuildings[row] & ~outbuildings[other] & (gap < _OUTBUILDING_REACH)
    fit &= tagged[row] | (area[other] > 2 * area[row])
    order = np.flatnonzero(fit)[np.argsort((gap[fit] + 1) / np.sqrt(area[other[fit]]), kind="stable")]
    minor, first = np.unique(row[order], return_index=True)
    return minor, other[order[first]]


def _follow(own: Floats, main: Floats) -> Floats:
    """An outbuilding takes its main building's use, but never for certain: it may be the neighbour's."""
    return 0.85 * main + 0.15 * np.where(main.max(axis=1, keepdims=True) < 1, main, own)
