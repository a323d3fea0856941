"""Labels with examples: kernel ridge regression on embeddings, calibrated together with the words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from landloom.core.arrays import Array, Indices, Singles
from landloom.learning.softmax import softmax

MOST_ANCHORS = 1500  # time and memory grow only in proportion to the examples beyond this
WIDTH, RIDGE, SHRINKAGE = 0.35, 0.7, 5.0
FOLDS = 10
# What the regression, the discriminant and the words usually count for. A few examples cannot move this far.
USUAL_TRUST, TRUST_SPREAD = np.array([4.0, 0.15, 0.5]), np.array([2.0, 0.2, 0.2])


@dataclass(frozen=True)
class Probe:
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

    def likeness(self, photos: Any, indoor: Array) -> Array:
        """The kernel between photos and anchors. Embeddings have length 1."""
        close = np.exp(2 * WIDTH * (photos @ self.anchors.T - 1).astype(float) / self.spread)
        alike = np.outer(indoor, self.anchors_indoor) + np.outer(1 - indoor, 1 - self.anchors_indoor)
        return np.asarray(close * (1 + alike))

    def logits(self, photos: Any, indoor: Array, words: Array) -> Array:
        """Log-odds under equal priors. `words` are the log-odds that the classes' words give."""
        scores = [self.likeness(photos[part], indoor[part]) @ self.weights for part in _parts(len(photos))]
        return np.asarray(
            np.stack([np.concatenate(scores), _across(photos, self.plane), words], -1) @ self.trust
        )


def _across(photos: Any, plane: Array) -> Array:
    return np.asarray(photos @ plane[:-1] + plane[-1])


def _discriminant(photos: Any, labels: Indices, classes: int) -> Array:
    """Weights, then biases, for classes that are Gaussian with one heavily shrunk covariance."""
    counts = np.bincount(labels, minlength=classes)[:, None]
    centre = photos.mean(axis=0)
    means = np.eye(classes)[labels].T @ (photos - centre) / np.maximum(counts, 1)
    rest = (photos - centre - means[labels])[:: len(photos) // MOST_ANCHORS + 1]
    # Solved among the examples, since an encoder may give many thousands of features.
    floor = SHRINKAGE * max((rest**2).sum(), 1e-3 * len(rest)) / photos.shape[1]
    inner = np.linalg.solve(rest @ rest.T + floor * np.eye(len(rest)), rest @ means.T)
    weights = (means.T - rest.T @ inner) * len(rest) / floor
    return np.vstack([weights, -((centre + means / 2) * weights.T).sum(axis=1)])


def _parts(count: int) -> list[Indices]:
    return np.array_split(np.arange(count), count // 4000 + 1)


def balance(labels: Indices) -> Array:
    """Weights, of mean 1, under which every class counts the same."""
    weights = 1 / np.bincount(labels)[labels]
    return np.asarray(weights / weights.mean())


def fit_probe(
    photos: Any, indoor: Array, words: Array, labels: Indices, groups: Indices, seed: int
) -> tuple[Probe, Array]:
    """Fit a probe, and give each example's probabilities with its own group left out.

    Examples of one group (a region, a panorama) may be near copies. Those of group -1 are weakly
    labelled, and are learned from but not calibrated on.
    """
    random, weights = np.random.default_rng(seed), balance(labels)
    chosen = np.sort(np.argsort(random.exponential(1 / weights))[:MOST_ANCHORS])
    spread = np.asarray(max(photos.var(axis=0).sum(), 0.01), float)
    kernel = Probe(photos[chosen], indoor[chosen], spread, np.empty(0), np.empty(0), USUAL_TRUST)
    targets = np.eye(words.shape[1])[labels] - 1 / words.shape[1]
    # Groups are dealt out class by class, so that a thin class is in as many folds as it can be.
    order = np.lexsort((random.random(groups.max() + 2)[groups], labels))
    dealt = {group: place % FOLDS for place, group in enumerate(dict.fromkeys(groups[order]))}
    folds = np.array([dealt[group] for group in groups])

    def normal_equations(rows: Indices) -> tuple[Array, Array]:
        left, right = np.zeros((len(chosen),) * 2), np.zeros((len(chosen), words.shape[1]))
        for part in (rows[part] for part in _parts(len(rows))):
            root = np.sqrt(weights[part, None])
            near = root * kernel.likeness(photos[part], indoor[part])
            left, right = left + near.T @ near, right + near.T @ (root * targets[part])
        return left, right

    left, right = normal_equations(np.arange(len(labels)))
    left += RIDGE * kernel.likeness(kernel.anchors, kernel.anchors_indoor) + 1e-4 * np.eye(len(chosen))
    signals = np.stack([0 * targets, 0 * targets, words], axis=-1)
    for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
        own_left, own_right = normal_equations(rows)
        without = np.linalg.solve(left - own_left, right - own_right)
        signals[rows, :, 0] = kernel.likeness(photos[rows], indoor[rows]) @ without
        plane = _discriminant(np.delete(photos, rows, 0), np.delete(labels, rows), words.shape[1])
        signals[rows, :, 1] = _across(photos[rows], plane)
    trust = calibrate(signals[groups >= 0], labels[groups >= 0], USUAL_TRUST, TRUST_SPREAD)
    plane = _discriminant(photos, labels, words.shape[1])
    probe = replace(kernel, weights=np.linalg.solve(left, right), plane=plane, trust=trust)
    return probe, softmax(signals @ trust)


def calibrate(signals: Array, labels: Indices, usual: Array, spread: Array) -> Array:
    """The weights for signals (example, class, signal) that best predict the labels, by Newton's method."""
    trust = usual.copy()
    if not len(labels):
        return trust
    weights, right = balance(labels), signals[np.arange(len(labels)), labels]
    for _ in range(30):
        chances = softmax(signals @ trust)
        expected = np.einsum("nk,nks->ns", chances, signals)
        centred = (signals - expected[:, None]) * np.sqrt(chances * weights[:, None])[..., None]
        slope = weights @ (expected - right) + (trust - usual) / spread**2
        curve = np.einsum("nks,nkt->st", centred, centred) + np.diag(spread**-2)
        trust -= np.clip(np.linalg.solve(curve, slope), -spread / 2, spread / 2)
    return np.maximum(trust, 0)
