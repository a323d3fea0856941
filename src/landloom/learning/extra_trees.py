"""Extremely randomised trees (Geurts et al. 2006). Loading scikit-learn takes as long as ten fits."""

import numpy as np
from numba import njit

from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.learning.trees import Trees


def grow_extra_trees(rows: Singles, codes: Indices, seed: int, *, count: int, leaves: int) -> Trees:
    """Grow `count` trees on (rows, features), each up to so many `leaves`, the best split first.

    A node tries one random threshold on each of the square root of the features, and keeps the one that
    most lowers Gini's impurity. Missing values go to a random side.
    """
    random, planes = np.random.default_rng(seed), np.ascontiguousarray(rows.T, np.float32)
    size, tries = 2 * leaves - 1, max(1, int(np.sqrt(len(planes))))
    trees = []
    for _ in range(count):
        offers, lots = random.random((size, len(planes))).argsort(), random.random((size, len(planes), 2))
        splits, children = np.zeros((size, 4)), np.zeros((size, 2), np.intp)
        counts, spans = np.zeros((size, codes.max() + 1)), np.zeros((size, 2), np.intp)
        counts[0], spans[0] = np.bincount(codes), (0, len(codes))
        used = _grow(
            planes, codes, np.arange(len(codes)), offers, lots, tries, splits, children, counts, spans
        )
        _, feature, threshold, missing_right = splits[:used].T
        shares = counts[:used] / counts[:used].sum(axis=1, keepdims=True)
        feature = np.where(children[:used, 0] > 0, feature, -1)
        trees.append((feature, threshold, missing_right > 0, children[:used], shares))
    return Trees.of_forest(trees, len(planes))


@njit(cache=True, nogil=True)
def _grow(
    planes: Singles,
    codes: Indices,
    order: Indices,
    offers: Indices,
    lots: Floats,
    tries: int,
    splits: Floats,
    children: Indices,
    counts: Floats,
    spans: Indices,
) -> int:
    """Fill in one tree, and give its number of nodes. A node holds the rows of its span of `order`."""
    used, judged = 1, 0
    while used < len(splits):
        for node in range(judged, used):
            members = order[spans[node, 0] : spans[node, 1]]
            _choose(planes, codes, members, offers[node], lots[node], tries, counts[node], splits[node])
        judged, best = used, 0
        for node in range(used):
            if splits[node, 0] > splits[best, 0]:
                best = node
        if splits[best, 0] <= 0:
            break
        splits[best, 0], plane, middle = 0, planes[int(splits[best, 1])], spans[best, 0]
        for i in range(spans[best, 0], spans[best, 1]):
            row = order[i]
            right = _goes_right(plane[row], splits[best, 2], splits[best, 3] > 0)
            counts[used + right, codes[row]] += 1
            if not right:
                order[i], order[middle], middle = order[middle], row, middle + 1
        children[best, 0], spans[used, 0], spans[used, 1] = used, spans[best, 0], middle
        children[best, 1], spans[used + 1, 0], spans[used + 1, 1] = used + 1, middle, spans[best, 1]
        used += 2
    return used


@njit(cache=True, nogil=True)
def _choose(
    planes: Singles,
    codes: Indices,
    members: Indices,
    offers: Indices,
    lots: Floats,
    tries: int,
    counts: Floats,
    split: Array,
) -> None:
    """Put into `split` the best try: its gain, feature, threshold, and whether missing values go right."""
    right = counts.copy()
    for feature in offers:
        plane, low, high = planes[feature], np.inf, -np.inf
        for row in members:
            low, high = (plane[row] if plane[row] < low else low), (plane[row] if plane[row] > high else high)
        if not low < high:
            continue  # a constant feature does not use up a try
        threshold, missing_right = low + lots[feature, 0] * (high - low), lots[feature, 1] < 0.5
        for k in range(len(right)):
            right[k] = 0
        moved = 0
        for row in members:
            goes = _goes_right(plane[row], threshold, missing_right)
            right[codes[row]] += goes
            moved += goes
        gain, stayed = -1e-9, len(members) - moved
        for k in range(len(right) if moved and stayed else 0):
            gain += (
                right[k] ** 2 / moved + (counts[k] - right[k]) ** 2 / stayed - counts[k] ** 2 / len(members)
            )
        if gain > split[0]:
            split[0], split[1], split[2], split[3] = gain, feature, threshold, missing_right
        tries -= 1
        if not tries:
            return


@njit(cache=True, nogil=True)
def _goes_right(value: float, threshold: float, missing_right: bool) -> int:
    return int((value > threshold) | ((value != value) & missing_right))
