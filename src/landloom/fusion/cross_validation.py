"""Learn a fusion from the known regions, and predict each of them without its own fold."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Indices, Singles
from landloom.core.evidence import Evidence, Study
from landloom.fusion.base_learners import Experts
from landloom.fusion.features import Surroundings, build_features, looked_at
from landloom.fusion.model import Model, standardise
from landloom.fusion.opinion_pool import Opinion
from landloom.fusion.stacking import FIRST_OPINION, LEARNERS, Blend, opinion_terms
from landloom.learning.folds import fold_splits
from landloom.learning.mrf import known_lift
from landloom.learning.softmax import softmax

Sources = frozenset[str]
NONE: Sources = frozenset()
LEAST_LOOKED = 4  # known regions that a source must have looked at for its features to be learned
ENOUGH_TO_JUDGE = 300  # with fewer labels, a useful source cannot be told from a useless one


class Learner:
    """Everything that the fits of one map share. Its rows are the known regions that have a shape."""

    def __init__(
        self, study: Study, evidence: Sequence[Evidence], opinions: Sequence[Opinion], balance: float
    ) -> None:
        self.study, self.balance = study, balance
        self.rows = np.flatnonzero(study.folds >= 0)
        given = pd.Index(study.legend.names).get_indexer(study.known)[self.rows]
        self.classes, self.codes = np.unique(given, return_inverse=True)
        self.splits = list(fold_splits(study.folds[self.rows]))
        self.sizes = study.regions.area.to_numpy()[self.rows]
        self.sources = [opinion.source for opinion in opinions]
        self.taught = [item for item in evidence if looked_at(item)[self.rows].sum() >= LEAST_LOOKED]
        self.opinions = opinion_terms(opinions, self.classes, len(study.regions))

        surroundings = Surroundings.of(study.regions, study.run)
        self.reaches = [reach[:, self.rows] for reach in surroundings.reaches.values()]
        self.features = build_features(surroundings, self.taught)
        self.centre, self.scale = _spread(self.features.values)
        self.values = standardise(self.features.values[self.rows], self.centre, self.scale)
        self.varies = pd.DataFrame(self.values).pipe(lambda table: table.max() > table.min()).to_numpy()
        self._held_out: dict[Sources, Floats] = {}

    def columns(self, dropped: Sources) -> Indices:
        """The features to learn from. The region's area is always one, so that there is never none."""
        columns = self.features.columns_without(dropped)
        return np.asarray(columns[self.varies[columns] | (columns == 0)])

    def fit_experts(self, dropped: Sources, train: Indices) -> Experts:
        """Fit the learners to some of the rows, without the features of some sources."""
        values = self.values[np.ix_(train, self.columns(dropped))]
        return Experts.fit(
            values, self.codes[train], self.sizes[train], len(self.classes), self.study.run.seed
        )

    def hold_out(self, *choices: Sources) -> Floats:
        """The learners' terms for each row from the other folds. Of several choices, gives the first's."""
        taught = {item.source for item in self.taught}
        choices = tuple(dropped & taught for dropped in choices)
        new = [dropped for dropped in dict.fromkeys(choices) if dropped not in self._held_out]
        tasks = [(dropped, *split) for dropped in new for split in self.splits]

        def predict(task: tuple[Sources, Indices, Indices]) -> Floats:
            dropped, train, test = task
            return self.fit_experts(dropped, train).predict(self.values[np.ix_(test, self.columns(dropped))])

        self._held_out |= {dropped: np.zeros((len(self.rows), len(self.classes), 2)) for dropped in new}
        results = run_tasks(predict, tasks, self.study.run.local, label="Learning") if new else []
        for (dropped, _, test), terms in zip(tasks, results, strict=True):
            self._held_out[dropped][test] = terms
        return self._held_out[choices[0]]

    def terms(self, dropped: Sources, teachers: Indices, regions: Indices) -> Floats:
        """The blend's terms for some regions, given the labels of `teachers` alone. The learners' are 0."""
        observed, expected = np.zeros((2, len(self.rows), len(self.classes)))
        observed[teachers, self.codes[teachers]] = 1
        prior = np.log(observed.sum(axis=0) + 0.5)
        expected[teachers] = softmax(self.hold_out(dropped)[teachers].mean(axis=2) + prior)
        neighbours = np.dstack([known_lift(reach[regions], observed, expected) for reach in self.reaches])
        return np.concatenate(
            [np.zeros((len(regions), len(self.classes), 2)), neighbours, self.opinions[regions]], axis=2
        )

    def known_terms(self, dropped: Sources, silenced: Sources, teachers: Indices) -> Floats:
        """All terms of the known rows, with the opinions of `silenced` left out."""
        terms = self.terms(dropped, teachers, self.rows)
        terms[..., LEARNERS] = self.hold_out(dropped)
        terms[..., [FIRST_OPINION + self.sources.index(name) for name in silenced]] = 0
        return terms

    def validate(self, dropped: Sources, silenced: Sources = NONE) -> Floats:
        """Each row's probabilities, with no label of its own fold in the learners, blend or neighbours."""
        probabilities = np.empty((len(self.rows), len(self.classes)))
        for train, test in self.splits:
            terms = self.known_terms(dropped, silenced, train)
            probabilities[test] = Blend.fit(terms[train], self.codes[train], self.balance).predict(
                terms[test]
            )
        return probabilities

    def useless_sources(self) -> Sources:
        """The sources whose features do not clearly help. They would only dilute the others'."""
        names = [item.source for item in self.taught]
        self.hold_out(NONE, *(frozenset([name]) for name in names))
        if len(self.rows) < ENOUGH_TO_JUDGE:
            return NONE
        everyone = np.arange(len(self.rows))

        @cache
        def surprise(dropped: Sources) -> Floats:
            terms = self.known_terms(dropped, NONE, everyone)
            return np.asarray(
                -np.log(Blend.fit(terms, self.codes, 0).predict(terms)[everyone, self.codes] + 1e-9)
            )

        def missed(dropped: Sources) -> bool:
            loss = surprise(dropped) - surprise(NONE)
            return bool(loss.mean() > 1.5 * loss.std() / np.sqrt(len(loss)))

        useless = NONE
        for name in sorted(names, key=lambda name: surprise(frozenset([name])).mean()):
            if not missed(frozenset([name])) and not missed(useless | {name}):
                useless |= {name}
        return useless

    def finish(
        self, dropped: Sources, others: Indices, *, open_classes: list[str], knows_absence: bool
    ) -> Model:
        """The model that learns from every known region, to label the regions `others`."""
        everyone, columns = np.arange(len(self.rows)), self.columns(dropped)
        experts, terms = self.fit_experts(dropped, everyone), self.known_terms(dropped, NONE, everyone)
        blend = Blend.fit(terms, self.codes, self.balance)
        if len(others):
            some = others[:: len(others) // 3000 + 1]
            theirs = self.terms(dropped, everyone, some)
            values = standardise(self.features.values[some], self.centre, self.scale)
            theirs[..., LEARNERS] = experts.predict(values[:, columns])
            blend = blend.adapted(terms, theirs, len(terms) / (len(terms) + len(others)))
        taken = {
            item.source: list(item.features.columns) for item in self.taught if item.source not in dropped
        }
        typical = pd.DataFrame(self.values[:, columns]).groupby(self.codes).median()
        return Model(
            classes=[self.study.legend.names[code] for code in self.classes],
            open_classes=open_classes,
            sources={name: taken.get(name, []) for name in self.sources},
            columns=[self.features.names[column] for column in columns],
            knows_absence=knows_absence,
            centre=self.centre[columns],
            scale=self.scale[columns],
            typical=typical.to_numpy(np.float32),
            experts=experts,
            blend=blend,
        )


def _spread(values: Singles) -> tuple[Singles, Singles]:
    """Each column's median, and a scale that suits both measures and shares that are mostly 0."""
    sample = pd.DataFrame(values[:: max(1, len(values) // 20_000)])
    least, low, median, high, most = sample.quantile([0, 0.1, 0.5, 0.9, 1]).fillna(0).to_numpy(np.float32)
    scale = np.maximum((high - low) / 2, np.minimum(most - least, 1) / 4)
    return median, np.where(scale > 0, scale, np.float32(1))
