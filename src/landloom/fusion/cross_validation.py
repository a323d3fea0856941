"""Predict each example without its own fold, and fit a model to those predictions."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Indices
from landloom.core.evidence import Study
from landloom.fusion.base_learners import BaseLearners
from landloom.fusion.inputs import FusionInputs
from landloom.fusion.opinion_pool import Prediction
from landloom.fusion.stacking import REACHES, Stack
from landloom.fusion.training_set import TrainingSet
from landloom.learning.estimator import Estimator
from landloom.learning.folds import out_of_fold
from landloom.learning.mrf import known_excess

Sources = frozenset[str]
NONE: Sources = frozenset()
# The log loss must fall by this much without a source, so that a few labels do not drop it by chance.
MARGIN = 2.0


class StackFit(NamedTuple):
    """A stack, every example's terms, and a function that gives any regions' terms from known neighbours."""

    stack: Stack
    terms: Floats
    neighbours: Callable[[Indices], Floats]


class FusionTrainer:
    """Fits to a study's labels. `dropped` always names the sources whose features are left out."""

    def __init__(
        self, study: Study, inputs: FusionInputs, start: Prediction, estimator: Estimator | None
    ) -> None:
        self.study, self.inputs, self.start, self.estimator = study, inputs, start, estimator
        self.examples = examples = TrainingSet.of(study, inputs, start)
        self.everyone = np.arange(len(examples.regions))
        self.values = inputs.standardised(examples.regions)
        self.varies = pd.DataFrame(self.values).pipe(lambda table: table.max() > table.min()).to_numpy()
        self.reaches = [reach[:, examples.regions] for reach in inputs.surroundings.reaches.values()]
        self.out_of_fold: dict[Sources, Floats] = {}

    def columns(self, dropped: Sources) -> Indices:
        """The features to learn from. The region's area is always one, so that there is never none."""
        columns = self.inputs.features.columns_without(dropped)
        return np.asarray(columns[self.varies[columns] | (columns == 0)])

    def fit_learners(self, dropped: Sources, train: Indices) -> BaseLearners:
        """Fit the base learners to some of the examples."""
        examples, values = self.examples, self.values[np.ix_(train, self.columns(dropped))]
        areas, seed = self.inputs.areas[examples.regions[train]], self.study.run.seed
        return BaseLearners.fit(
            values, examples.codes[train], areas, len(examples.classes), seed, self.estimator
        )

    def held_out(self, dropped: Sources) -> Floats:
        """The base learners' terms for each example, from the other folds."""

        def predict(train: Indices, test: Indices) -> Floats:
            return self.fit_learners(dropped, train).log_ratios(values[test])

        if dropped not in self.out_of_fold:
            values, shape = self.values[:, self.columns(dropped)], (len(self.examples.classes), 2)
            found = out_of_fold(predict, self.examples.folds, shape, run=self.study.run, label="Learning")
            self.out_of_fold[dropped] = np.nan_to_num(found)
        return self.out_of_fold[dropped]

    def own_terms(self, dropped: Sources, without: str | None = None) -> Floats:
        """Every example's terms, perhaps `without` one source's opinion. The neighbours' are 0."""
        inputs, examples = self.inputs, self.examples
        start = self.start if without is None else inputs.pooled(without)
        prior = inputs.prior_terms(start, examples.regions, examples.classes, without)
        return np.dstack([self.held_out(dropped), np.zeros((*prior.shape[:2], len(self.reaches))), prior])

    def fit_stack(self, own_terms: Floats, train: Indices) -> StackFit:
        """Fit to the examples `train`: first alone, then with what their labels add for their neighbours."""
        examples, terms = self.examples, own_terms.copy()
        observed, expected = np.zeros((2, *examples.targets.shape))
        given = train[~examples.assumed[train]]
        observed[given, examples.codes[given]] = 1
        expected[given] = Stack.fit(terms[train], examples.targets[train]).predict_proba(terms[given])

        def neighbours(regions: Indices) -> Floats:
            return np.dstack([known_excess(reach[regions], observed, expected) for reach in self.reaches])

        terms[..., REACHES] = neighbours(examples.regions)
        return StackFit(Stack.fit(terms[train], examples.targets[train]), terms, neighbours)

    def validate(self, dropped: Sources, without: str | None = None) -> Floats:
        """Each example's probabilities, with no label of its fold in the learners, stack or neighbours."""
        own_terms = self.own_terms(dropped, without)

        def predict(train: Indices, test: Indices) -> Floats:
            fit = self.fit_stack(own_terms, train)
            return fit.stack.predict_proba(fit.terms[test])

        return out_of_fold(predict, self.examples.folds, (len(self.examples.classes),), run=self.study.run)

    def useless_sources(self) -> Sources:
        """The sources without whose features the held-out examples are predicted better.

        Picked labels are the hard cases, on which nothing helps much, so only the others judge.
        """
        targets = self.examples.targets * self.examples.representative[:, None]
        if not targets.any():
            return NONE

        @cache
        def log_loss(dropped: Sources) -> float:
            terms = self.own_terms(dropped)
            return float(-(targets * np.log(Stack.fit(terms, targets).predict_proba(terms) + 1e-9)).sum())

        needs = self.inputs.features.needs
        used = {name for column in self.columns(NONE) for name in needs[column]}
        names = [frozenset([item.source]) for item in self.inputs.sources if item.source in used]
        useless = NONE
        for name in sorted(names, key=log_loss):
            if log_loss(name) + MARGIN < log_loss(NONE) and log_loss(useless | name) < log_loss(useless):
                useless |= name
        return useless
