"""Labels with examples: kernel ridge regression on embeddings, calibrated together with the words.

For an embedding x, taken indoors with the chance i, and an example (a, j):

    k(x, a) = exp(-WIDTH * |x - a|^2 / spread) * (1 + i j + (1 - i)(1 - j))
    log-odds(x) = t1 * sum_a k(x, a) w_a  +  t2 * discriminant(x)  +  t3 * log p(class | words)

`spread` is the examples' total variance. The weights w are a class-balanced ridge regression on one-hot
labels, and t (`trust`) is fitted to held-out predictions.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from landloom.core.arrays import Array, Indices, Singles
from landloom.learning.folds import make_folds, out_of_fold
from landloom.learning.saving import Stored
from landloom.learning.softmax import fit_softmax, softmax

MAX_ANCHORS = 1500  # time and memory grow only in proportion to the examples beyond this
WIDTH, RIDGE, SHRINKAGE = 0.35, 0.7, 5.0
FOLDS = 10
# The prior on the weights of the regression, the discriminant and the words. Few examples cannot move it far.
PRIOR_TRUST, PRIOR_TRUST_SPREAD = np.array([4.0, 0.15, 0.5]), np.array([2.0, 0.2, 0.2])


@dataclass(frozen=True)
class Probe(Stored):
    """Scores for each class, from a photo's likeness to some of the examples, the `anchors`.

    Likeness counts double between photos of one setting. That is the paper's hierarchy, made soft:
    each setting has its own classifier, on top of one that they share. `plane` is a linear
    discriminant, which is the steadier of the two where labels are noisy.
    """

    anchors: Singles
    anchors_indoor: Array
    spread: Array
    weights: Array
    plane: Array
    trust: Array

    def kernel(self, photos: Any, indoor: Array) -> Array:
        """The kernel between photos and anchors. Embeddings have length 1."""
        close = np.exp(2 * WIDTH * (photos @ self.anchors.T - 1).astype(float) / self.spread)
        alike = np.outer(indoor, self.anchors_indoor) + np.outer(1 - indoor, 1 - self.anchors_indoor)
        return np.asarray(close * (1 + alike))

    def logits(self, photos: Any, indoor: Array, words: Array) -> Array:
        """Log-odds under equal priors. `words` are the log-odds that the classes' words give."""
        scores = [self.kernel(photos[part], indoor[part]) @ self.weights for part in _parts(len(photos))]
        return np.asarray(
            np.stack([np.concatenate(scores), _linear(photos, self.plane), words], -1) @ self.trust
        )


def _linear(photos: Any, plane: Array) -> Array:
    return np.asarray(photos @ plane[:-1] + plane[-1])


def _discriminant(photos: Any, labels: Indices, classes: int) -> Array:
    """Weights, then biases, for classes that are Gaussian with one heavily shrunk covariance."""
    counts = np.bincount(labels, minlength=classes)[:, None]
    centre = photos.mean(axis=0)
    means = np.eye(classes)[labels].T @ (photos - centre) / np.maximum(counts, 1)
    rest = (photos - centre - means[labels])[:: len(photos) // MAX_ANCHORS + 1]
    # Solved among the examples, since an encoder may give many thousands of features.
    floor = SHRINKAGE * max((rest**2).sum(), 1e-3 * len(rest)) / photos.shape[1]
    inner = np.linalg.solve(rest @ rest.T + floor * np.eye(len(rest)), rest @ means.T)
    weights = (means.T - rest.T @ inner) * len(rest) / floor
    return np.vstack([weights, -((centre + means / 2) * weights.T).sum(axis=1)])


def _parts(count: int) -> list[Indices]:
    return np.array_split(np.arange(count), count // 4000 + 1)


def balanced_weights(labels: Indices) -> Array:
    """Weights, of mean 1, under which every class counts the same."""
    weights = 1 / np.bincount(labels)[labels]
    return np.asarray(weights * len(weights) / max(weights.sum(), 1))


def fit_probe(
    photos: Any, indoor: Array, words: Array, labels: Indices, groups: Indices, seed: int
) -> tuple[Probe, Array]:
    """Fit a probe, and give each example's probabilities with its own group left out.

    Examples of one group (a region, a panorama) may be near copies. Those of group -1 are weakly
    labelled, and are learned from but not calibrated on.
    """
    random, weights, classes = np.random.default_rng(seed), balanced_weights(labels), words.shape[1]
    chosen = np.sort(np.argsort(random.exponential(1 / weights))[:MAX_ANCHORS])
    spread = np.asarray(max(photos.var(axis=0).sum(), 0.01), float)
    unfitted = Probe(photos[chosen], indoor[chosen], spread, np.empty(0), np.empty(0), PRIOR_TRUST)
    targets = np.eye(classes)[labels] - 1 / classes

    def normal_equations(rows: Indices) -> tuple[Array, Array]:
        left, right = np.zeros((len(chosen),) * 2), np.zeros((len(chosen), classes))
        for part in (rows[part] for part in _parts(len(rows))):
            root = np.sqrt(weights[part, None])
            near = root * unfitted.kernel(photos[part], indoor[part])
            left, right = left + near.T @ near, right + near.T @ (root * targets[part])
        return left, right

    left, right = normal_equations(np.arange(len(labels)))
    left += RIDGE * unfitted.kernel(unfitted.anchors, unfitted.anchors_indoor) + 1e-4 * np.eye(len(chosen))

    def held_out_signals(train: Indices, test: Indices) -> Array:
        own_left, own_right = normal_equations(test)
        ridge = unfitted.kernel(photos[test], indoor[test]) @ np.linalg.solve(
            left - own_left, right - own_right
        )
        plane = _discriminant(photos[train], labels[train], classes)
        return np.stack([ridge, _linear(photos[test], plane), words[test]], axis=-1)

    folds = make_folds(labels, groups=groups, folds=FOLDS, seed=seed)
    signals = np.nan_to_num(out_of_fold(held_out_signals, folds, (classes, 3)))
    sure = groups >= 0
    trust = fit_softmax(
        labels[sure],
        terms=signals[sure],
        mean=PRIOR_TRUST,
        precision=PRIOR_TRUST_SPREAD**-2,
        sample_weight=balanced_weights(labels[sure]),
    ).weights.clip(0)
    plane = _discriminant(photos, labels, classes)
    probe = replace(unfitted, weights=np.linalg.solve(left, right), plane=plane, trust=trust)
    return probe, softmax(signals @ trust)
