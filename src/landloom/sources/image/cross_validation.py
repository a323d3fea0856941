"""Judge methods on examples that they have not seen, in spatial folds, and blend them by the result."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from landloom.accuracy.scores import confusion_matrix
from landloom.core.arrays import Floats, Indices, Singles
from landloom.core.options import Run
from landloom.learning.calibration import fit_inverse_temperature, log_odds
from landloom.learning.estimator import cross_val_proba
from landloom.learning.folds import make_folds
from landloom.learning.softmax import softmax
from landloom.sources.image.classifier import FittedMethod
from landloom.sources.image.examples import Examples
from landloom.sources.image.features import FeatureReader
from landloom.sources.image.maxlik import AMPLE, Gaussians
from landloom.sources.image.methods import FeatureSets, Method, make_method
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import Term

FOLDS = 4
# This many sites count as scattered, however large each is.
MANY_SITES = 200
# A prior that the methods' weights are equal, which counts as much as this many sites for each.
_PRIOR_SITES = 10
_LEAST_WEIGHT = 0.15
_FLOOR = 1e-4
_LEAST_LIKELIHOOD = 1e-26  # where `Gaussians.predict_planes` stops


@dataclass
class MethodValidator:
    """Examples with their features and folds, and each method's predictions for the folds it did not see."""

    examples: Examples
    scene: Scene
    run: Run
    _columns: dict[Term, Singles] = field(default_factory=dict)
    _held_out: dict[tuple[str, ...], Floats] = field(default_factory=dict)

    @cached_property
    def folds(self) -> Indices:
        """Each pixel's fold."""
        examples = self.examples
        places = np.column_stack([examples.columns, examples.rows])
        return make_folds(examples.labels, xy=places, groups=examples.sites, folds=FOLDS, seed=self.run.seed)

    @cached_property
    def weights(self) -> Floats:
        """Each pixel's share of its site; none where its class is missing from the other folds."""
        sites, labels = self.examples.sites, self.examples.labels
        folds_of_class = np.bincount(np.unique(np.column_stack([labels, self.folds]), axis=0)[:, 0])
        return np.asarray((folds_of_class[labels] > 1) / np.bincount(sites)[sites])

    def method(self, name: str, sets: FeatureSets, priors: str = "equal") -> Method:
        """Make a method whose settings suit these examples."""
        return make_method(name, sets, self.examples.labels, self.run.seed, priors)

    def remember(self, terms: list[Term], values: Singles) -> None:
        """Keep features, as (pixels, terms), that have been read already."""
        self._columns.update(zip(terms, values.T, strict=True))

    def values(self, method: Method) -> Singles:
        """Give a method's features at the examples, as (pixels, features)."""
        terms = list(method.features.values())
        if new := [term for term in terms if term not in self._columns]:
            self.remember(
                new, self.examples.values(FeatureReader.prepare(self.scene, new, self.run), self.run)
            )
        return np.column_stack([self._columns[term] for term in terms])

    def fit(self, method: Method) -> FittedMethod:
        """Fit a method to all the examples."""
        return method.fit(self.values(method), self.examples.labels)

    def held_out(self, method: Method) -> Floats:
        """Give each example's probabilities, as (pixels, classes), from a fit that did not see its fold."""
        key = (method.name, *method.features)
        if key not in self._held_out:
            data = self.values(method), self.examples.labels, self.folds, len(self.examples.names)
            label = f"Cross-validating {method.name}"
            self._held_out[key] = np.nan_to_num(
                cross_val_proba(method.estimator, *data, run=self.run, label=label)
            )
        return self._held_out[key]

    def scores(self, held_out: Floats) -> dict[str, Any]:
        """Score held-out probabilities by pixel, with the keys of `assess --json`."""
        names = np.array(self.examples.names)
        matrix = confusion_matrix(names[held_out.argmax(axis=1)], names[self.examples.labels])
        return {**matrix.figures(), "n": len(held_out), "folds": len(np.unique(self.folds))}

    def error(self, held_out: Floats) -> float:
        """Give the number of sites that are wrong, in fractions."""
        return float(self.weights @ (held_out.argmax(axis=1) != self.examples.labels))

    def prefers(self, richer: Method, plainer: Method, error_share: float) -> bool:
        """Whether more features remove this share of the errors, and at least one site in a hundred."""
        before, after = (self.error(self.held_out(method)) for method in (plainer, richer))
        return bool(before - after > max(error_share * before, 0.01 * self.weights.sum()))

    def of_truth(self, held_out: Floats) -> Floats:
        """Give the probability of each example's own class."""
        return held_out[np.arange(len(held_out)), self.examples.labels] + _FLOOR


def fit_ensemble(validator: MethodValidator, sets: FeatureSets) -> tuple[list[FittedMethod], Floats]:
    """Fit the methods that cross-validation favours, and give their blend's held-out probabilities."""
    examples = validator.examples
    # Scattered points show a class in all its settings. A few polygons show only their own, and
    # whatever is richer than the bands then learns the polygons rather than the class.
    scattered = examples.site_count >= min(MANY_SITES, len(examples) / 2)
    plain = sets if scattered else replace(sets, indices={})
    with_terrain, flat = (
        validator.method("extra_trees", replace(plain, terrain=t)) for t in (sets.terrain, {})
    )
    # Height is used only if it clearly helps, since trees can use it to memorise where the sites are.
    if validator.prefers(with_terrain, flat, error_share=0.1):
        methods = [with_terrain]
    else:
        methods, sets = [flat], replace(sets, terrain={})
    held_out = [validator.held_out(methods[0])]

    factor = 1.0
    if np.median(np.bincount(examples.labels)) >= AMPLE * len(sets.bands):
        methods.append(validator.method("gaussians", sets))
        # Maximum likelihood is far too sure of itself to be averaged with anything as it is.
        scores = log_odds(validator.held_out(methods[-1]), floor=_LEAST_LIKELIHOOD)
        factor = min(fit_inverse_temperature(scores, examples.labels, sample_weight=validator.weights), 1)
        held_out.append(softmax(factor * scores))

    # With a few polygons, context is used only if it removes most of a large error.
    boosted, error = validator.method("boosted", sets), validator.error(np.sum(held_out, axis=0))
    if scattered or (
        error > 0.2 * validator.weights.sum() and validator.error(validator.held_out(boosted)) < error / 3
    ):
        methods.append(boosted)
        held_out.append(validator.held_out(boosted))

    shares = _mixture_weights(np.stack([validator.of_truth(found) for found in held_out]), validator.weights)
    members = []
    for method, share in zip(methods, shares, strict=True):
        if share:
            member = replace(validator.fit(method), weight=float(share))
            if isinstance(member.predictor, Gaussians):
                member = replace(member, predictor=member.predictor.tempered(factor))
            members.append(member)
    return members, np.tensordot(shares, held_out, 1)


def _mixture_weights(truth: Floats, weights: Floats) -> Floats:
    """Find the mixture of (methods, pixels) under which the labels are likeliest, by EM."""
    shares = np.full(len(truth), 1 / len(truth))
    for _ in range(200):
        credit = shares * (truth @ (weights / (shares @ truth))) + _PRIOR_SITES
        shares = credit / credit.sum()
    shares[shares < _LEAST_WEIGHT] = 0
    return np.asarray(shares / shares.sum())
