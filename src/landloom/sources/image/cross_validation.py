"""Judge methods on examples that they have not seen, in spatial folds, and blend them by the result."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from landloom.accuracy.scores import confusion_matrix
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Indices, Singles
from landloom.core.options import Run
from landloom.learning.folds import fold_splits, spatial_folds
from landloom.sources.image.classifier import Member
from landloom.sources.image.examples import Examples
from landloom.sources.image.features import Features
from landloom.sources.image.maxlik import AMPLE, Gaussians
from landloom.sources.image.methods import FeatureSets, Method, make_method
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import Term

FOLDS = 4
# This many sites count as scattered, however large each is.
MANY_SITES = 200
_TEMPERATURES = (1, 2, 4, 8, 16, 32)
# The blend starts even, as if this many sites had spoken for each method.
_PRIOR_SITES = 10
_LEAST_WEIGHT = 0.15
_FLOOR = 1e-4


@dataclass
class Trials:
    """Examples with their features and folds, and each method's predictions for the folds it did not see."""

    examples: Examples
    scene: Scene
    run: Run
    _columns: dict[Term, Singles] = field(default_factory=dict)
    _held_out: dict[tuple[str, ...], Floats] = field(default_factory=dict)

    @cached_property
    def splits(self) -> list[tuple[Indices, Indices]]:
        """The training and test pixels of each fold."""
        examples = self.examples
        places = np.column_stack([examples.columns, examples.rows])
        folds = spatial_folds(places, examples.labels, groups=examples.sites, folds=FOLDS, seed=self.run.seed)
        return list(fold_splits(folds))

    @cached_property
    def weights(self) -> Floats:
        """Each pixel's share of its site; none where its class was missing from the other folds."""
        sites, labels = self.examples.sites, self.examples.labels
        weights = np.zeros(len(sites))
        for train, test in self.splits:
            weights[test] = np.isin(labels[test], labels[train]) / np.bincount(sites)[sites[test]]
        return weights

    def remember(self, terms: list[Term], values: Singles) -> None:
        """Keep features, as (pixels, terms), that have been read already."""
        self._columns.update(zip(terms, values.T, strict=True))

    def values(self, method: Method) -> Singles:
        """Give a method's features at the examples, as (pixels, features)."""
        terms = list(method.features.values())
        if new := [term for term in terms if term not in self._columns]:
            self.remember(new, self.examples.values(Features.prepare(self.scene, new, self.run), self.run))
        return np.column_stack([self._columns[term] for term in terms])

    def fit(self, method: Method) -> Member:
        """Fit a method to all the examples."""
        predictor = method.fit(self.values(method), self.examples.labels, self.run.seed)
        return Member(method.name, method.features, predictor)

    def held_out(self, method: Method) -> Floats:
        """Give each example's probabilities, as (pixels, classes), from a fit that did not see its fold."""
        key = (method.name, *method.features)
        if key not in self._held_out:
            values, labels = self.values(method), self.examples.labels
            result = np.zeros((len(labels), len(self.examples.names)))

            def predict(split: tuple[Indices, Indices]) -> None:
                train, test = split
                classes, codes = np.unique(labels[train], return_inverse=True)
                if len(classes) == 1:
                    result[test, classes[0]] = 1
                else:
                    found = method.fit(values[train], codes, self.run.seed).predict_planes(values[test].T)
                    result[np.ix_(test, classes)] = np.nan_to_num(found.T)

            list(run_tasks(predict, self.splits, self.run.local, label=f"Cross-validating {method.name}"))
            self._held_out[key] = result
        return self._held_out[key]

    def scores(self, held_out: Floats) -> dict[str, Any]:
        """Score held-out probabilities by pixel, with the keys of `assess --json`."""
        names = np.array(self.examples.names)
        matrix = confusion_matrix(names[held_out.argmax(axis=1)], names[self.examples.labels])
        return {**matrix.figures(), "n": len(held_out), "folds": len(self.splits)}

    def error(self, held_out: Floats) -> float:
        """Give the number of sites that are wrong, in fractions."""
        return float(self.weights @ (held_out.argmax(axis=1) != self.examples.labels))

    def prefers(self, richer: Method, plainer: Method, mended: float) -> bool:
        """Whether more features mend this share of the errors, and at least one site in a hundred."""
        before, after = (self.error(self.held_out(method)) for method in (plainer, richer))
        return bool(before - after > max(mended * before, 0.01 * self.weights.sum()))

    def of_truth(self, held_out: Floats) -> Floats:
        """Give the probability of each example's own class."""
        return held_out[np.arange(len(held_out)), self.examples.labels] + _FLOOR


def blend_methods(trials: Trials, sets: FeatureSets) -> tuple[list[Member], Floats]:
    """Fit the methods that cross-validation favours, and give their blend's held-out probabilities."""
    examples = trials.examples
    # Scattered points show a class in all its settings. A few polygons show only their own, and
    # whatever is richer than the bands then learns the polygons rather than the class.
    scattered = examples.site_count >= min(MANY_SITES, len(examples) / 2)
    plain = sets if scattered else replace(sets, indices={})
    raised, flat = (make_method("extra_trees", replace(plain, terrain=t)) for t in (sets.terrain, {}))
    # Unless it clearly helps, height only says where the sites are.
    if trials.prefers(raised, flat, mended=0.1):
        methods = [raised]
    else:
        methods, sets = [flat], replace(sets, terrain={})
    held_out = [trials.held_out(methods[0])]

    temperature = 1
    if np.median(np.bincount(examples.labels)) >= AMPLE * len(sets.bands):
        methods.append(make_method("gaussians", sets))
        # Maximum likelihood is far too sure of itself to be averaged with anything as it is.
        softened = {t: _temper(trials.held_out(methods[-1]), t) for t in _TEMPERATURES}
        temperature = max(softened, key=lambda t: trials.weights @ np.log(trials.of_truth(softened[t])))
        held_out.append(softened[temperature])

    # With a few polygons, context must earn its place by mending most of a large error.
    boosted, error = make_method("boosted", sets), trials.error(np.sum(held_out, axis=0))
    if scattered or (
        error > 0.2 * trials.weights.sum() and trials.error(trials.held_out(boosted)) < error / 3
    ):
        methods.append(boosted)
        held_out.append(trials.held_out(boosted))

    shares = _mixture_weights(np.stack([trials.of_truth(found) for found in held_out]), trials.weights)
    members = []
    for method, share in zip(methods, shares, strict=True):
        if share:
            member = replace(trials.fit(method), weight=float(share))
            if isinstance(member.predictor, Gaussians):
                member = replace(member, predictor=member.predictor.tempered(temperature))
            members.append(member)
    return members, np.tensordot(shares, held_out, 1)


def _temper(probabilities: Floats, temperature: float) -> Floats:
    powers = probabilities ** (1 / temperature)
    return np.asarray(powers / np.maximum(powers.sum(axis=1, keepdims=True), _FLOOR))


def _mixture_weights(truth: Floats, weights: Floats) -> Floats:
    """Find the mixture of (methods, pixels) under which the labels are likeliest, by EM."""
    shares = np.full(len(truth), 1 / len(truth))
    for _ in range(200):
        credit = shares * (truth @ (weights / (shares @ truth))) + _PRIOR_SITES
        shares = credit / credit.sum()
    shares[shares < _LEAST_WEIGHT] = 0
    return np.asarray(shares / shares.sum())
