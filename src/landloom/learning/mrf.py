"""Markov random fields over labels, for buildings and for regions.

A field's graph is a SciPy CSR array, `links`: ``links[i, j]`` is how much node ``j`` bears on node
``i``. Known labels are given as class numbers, with -1 where the label is not known.
"""

from typing import Any

import numpy as np

from landloom.compute.jit import njit
from landloom.core.arrays import Floats, Indices
from landloom.learning.softmax import softmax


def one_hot(codes: Indices, classes: int) -> Floats:
    """A row for each node with 1 in its class, or all 0 where its number is -1."""
    return np.asarray(codes[:, None] == np.arange(classes), dtype=float)


def clamp(probabilities: Floats, known: Indices) -> Floats:
    """Make the rows whose label is known certain of it."""
    return np.where(known[:, None] < 0, probabilities, one_hot(known, probabilities.shape[1]))


def relax(scores: Floats, links: Any, rounds: int = 3) -> Floats:
    """Draw each node's log odds toward its neighbours', as a Gaussian field does.

    A node's own evidence has weight 1 beside those of its links. A few rounds keep the reach short.
    """
    relaxed, total = scores, 1 + links.sum(axis=1)[:, None]
    for _ in range(rounds):
        relaxed = (scores + links @ relaxed) / total
    return relaxed


def known_lift(links: Any, observed: Floats, expected: Floats) -> Floats:
    """The log of how much commoner each class is among a node's known neighbours than was predicted.

    `observed` has a 1 in each known node's class. Both it and `expected` are 0 in other rows, so a
    node with no known neighbour gets 0.
    """
    return np.asarray(np.log((links @ observed + 0.3) / (links @ expected + 0.3)))


def known_excess(links: Any, observed: Floats, expected: Floats) -> Floats:
    """As `known_lift`, but as a shrunken relative excess, whose mean is 0 however many neighbours are known.

    A weight that is fitted where labels are dense then also holds where they are sparse.
    """
    return np.asarray(links @ (observed - expected) / (links @ expected + 3))


def metropolis(
    unary: Floats,
    links: Any,
    matrix: Floats,
    known: Indices,
    seed: int = 0,
    *,
    temperature: float = 0.2,
    sweeps: int = 100,
) -> Floats:
    """Search by Metropolis-Hastings for the labels ``k`` of greatest energy (Huang et al. 2013)::

        sum over nodes i of unary[i, k_i]  +  sum over pairs (i, j) of links[i, j] * matrix[k_i, k_j]

    `links` and `matrix` must be symmetric. The search starts from each node's best label and cools
    from `temperature` to zero. The result is each node's probabilities at `temperature`, given its
    neighbours' final labels, so its most probable class is its own final label.
    """
    classes, free = unary.shape[1], np.flatnonzero(known < 0)
    labels = np.where(known < 0, unary.argmax(axis=1), known)
    unary, matrix = np.ascontiguousarray(unary, float), np.ascontiguousarray(matrix, float)
    graph = links.indptr.astype(np.intp), links.indices.astype(np.intp), links.data.astype(float)
    rng = np.random.default_rng(seed)

    def sweep(proposals: Indices, least_gain: Floats) -> int:
        return _sweep(unary, *graph, matrix, free, proposals, least_gain, labels)

    for heat in np.linspace(temperature, 0, sweeps):
        # Accepting with probability exp(gain / heat) is accepting a gain above heat * log(u).
        sweep(rng.integers(classes, size=len(free)), -heat * rng.standard_exponential(len(free)))
    while sum(sweep(np.full(len(free), k), np.full(len(free), 1e-9)) for k in range(classes)):
        pass
    return clamp(softmax((unary + links @ one_hot(labels, classes) @ matrix) / temperature), known)


@njit(nogil=True)
def _sweep(
    unary: Floats,
    starts: Indices,
    other: Indices,
    weight: Floats,
    matrix: Floats,
    free: Indices,
    proposals: Indices,
    least_gain: Floats,
    labels: Indices,
) -> int:
    """Offer each free node its proposed label, and count those that take it."""
    changed = 0
    for turn in range(len(free)):
        node, new, old = free[turn], proposals[turn], labels[free[turn]]
        if new == old:
            continue
        gain = unary[node, new] - unary[node, old]
        for pair in range(starts[node], starts[node + 1]):
            theirs = labels[other[pair]]
            gain += weight[pair] * (matrix[theirs, new] - matrix[theirs, old])
        if gain > least_gain[turn]:
            labels[node] = new
            changed += 1
    return changed
