"""Zhu & Newsam's procedure: linear SVMs for indoors and outdoors, point in polygon, a majority vote."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Array, Indices
from landloom.learning.calibration import fit_inverse_temperature
from landloom.learning.folds import make_folds, out_of_fold
from landloom.learning.saving import Stored
from landloom.sources.photos.probe import balanced_weights

COSTS = (0.1, 1.0, 10.0, 100.0)
ABSENT = -1000.0  # the score of a class that a setting has no example of


@dataclass(frozen=True)
class SvmClassifier(Stored):
    """One-against-the-rest SVMs. `weights` is (outdoor or indoor, feature and then bias, class)."""

    weights: Array

    def logits(self, photos: Any, indoor: Array, words: Array) -> Array:
        """Each photo's margins under its own setting's SVM, scaled to be log-odds."""
        both = photos @ self.weights[:, :-1] + self.weights[:, -1:]
        return np.asarray(np.where(indoor[:, None] > 0.5, both[1], both[0]))


def fit_svms(photos: Any, indoor: Array, labels: Indices, classes: int, seed: int) -> SvmClassifier:
    """An SVM for each setting. A setting with fewer than two classes uses all the examples."""
    sides = [indoor <= 0.5, indoor > 0.5]
    sides = [side if len(set(labels[side])) > 1 else np.ones_like(side) for side in sides]
    fitted = {side.tobytes(): side for side in sides}
    weights = {key: _fit(photos[side], labels[side], classes, seed) for key, side in fitted.items()}
    return SvmClassifier(np.stack([weights[side.tobytes()] for side in sides]))


def _fit(photos: Any, labels: Indices, classes: int, seed: int) -> Array:
    """LIBLINEAR, with C chosen by five-fold cross-validation."""
    from sklearn.svm import LinearSVC

    def train(rows: Any, cost: float) -> Array:
        weights = np.zeros((photos.shape[1] + 1, classes))
        weights[-1] = ABSENT
        if len(present := np.unique(labels[rows])) > 1:
            with warnings.catch_warnings(action="ignore"):  # LIBLINEAR's limit on iterations
                machine = LinearSVC(C=cost, class_weight="balanced", random_state=seed)
                machine.fit(photos[rows], labels[rows])
            found = np.vstack([machine.coef_.T, machine.intercept_])
            weights[:, present] = np.hstack([-found, found]) if len(present) == 2 else found
        return weights

    def held_out_margins(learn: Indices, test: Indices) -> Array:
        fitted = (train(learn, cost) for cost in COSTS)
        return np.stack([photos[test] @ weights[:-1] + weights[-1] for weights in fitted], axis=1)

    margins = out_of_fold(held_out_margins, make_folds(labels, seed=seed), (len(COSTS), classes))
    best = (margins.argmax(axis=2) == labels[:, None]).sum(axis=0).argmax()
    scale = fit_inverse_temperature(
        margins[:, best].clip(-3), labels, mean=3, precision=0.25, sample_weight=balanced_weights(labels)
    )
    return np.asarray(train(slice(None), COSTS[best]) * scale)


def containing(xy: Array, regions: Any) -> pd.DataFrame:
    """Sight lines, as `visibility.sight_lines` gives them, to the regions that each camera stands in."""
    region, camera = shapely.STRtree(shapely.points(xy)).query(regions.to_numpy(), "intersects")
    return pd.DataFrame({"camera": camera, "region": region, "indoor": 1.0, "outdoor": 1.0})


def vote(lines: pd.DataFrame, shown: Array, regions: int) -> tuple[Array, Array]:
    """Each region's shares of its photos' votes (NaN with none), and their number.

    The photos' probabilities break a tie.
    """
    chances = shown[lines.camera]
    voting = chances.sum(axis=1) > 0
    ballots = np.eye(shown.shape[1])[chances[voting].argmax(axis=1)] + 1e-6 * chances[voting]
    votes = np.zeros((regions, shown.shape[1]))
    np.add.at(votes, lines.region[voting], ballots)
    count = votes.sum(axis=1)
    return votes / np.where(count > 0, count, np.nan)[:, None], count.round()
