"""A Markov random field over labels, for buildings and for regions.

The energy of a labelling ``k``, which is to be made large (Huang et al. 2013), is::

    sum over nodes i of unary[i, k_i]  +  sum over pairs (i, j) of weight_ij * matrix[k_i, k_j]

Known labels are given as class numbers, with -1 where the label is not known.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Field:
    """The graph: `count` nodes, and pairs of them that each stand once."""

    count: int
    first: Indices
    second: Indices
    weight: Floats | None = None
    """One weight a pair; 1 unless given."""

    def both_ways(self) -> tuple[Indices, Indices, Floats]:
        """Return every pair in both directions: node, neighbour, weight."""
        weight = np.ones(len(self.first)) if self.weight is None else self.weight
        return np.append(self.first, self.second), np.append(self.second, self.first), np.tile(weight, 2)

    def votes(self, probabilities: Floats) -> Floats:
        """Sum, for each node, its neighbours' rows of `probabilities`, by weight. NaN is no vote."""
        node, other, weight = self.both_ways()
        sums = [np.bincount(node, weight * p[other], self.count) for p in np.nan_to_num(probabilities).T]
        return np.column_stack(sums).astype(float)


def softmax(scores: Floats) -> Floats:
    """Turn each row of log odds into probabilities."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def clamp(probabilities: Floats, known: Indices | None) -> Floats:
    """Make the rows whose label is known certain of it."""
    if known is None:
        return probabilities
    return np.where(known[:, None] < 0, probabilities, known[:, None] == np.arange(probabilities.shape[1]))


def mean_field(
    log_unary: Floats, field: Field, matrix: Floats, known: Indices | None = None, rounds: int = 5
) -> Floats:
    """Approximate each node's probabilities, shape (nodes, classes), by mean-field updates.

    ``matrix[a, b]`` is what a neighbour of class ``a`` adds to the log odds of class ``b``. A row
    of NaN in `log_unary` stays NaN, and has no say.
    """
    belief = clamp(softmax(log_unary), known)
    for step in range(rounds):
        update = clamp(softmax(log_unary + field.votes(belief) @ matrix), known)
        # Going half way stops two neighbours from swapping labels for ever.
        belief = update if step == 0 else (belief + update) / 2
    return belief


def fit_matrix(
    log_unary: Floats, votes: Floats, codes: Indices, weights: Floats | None = None, penalty: float = 1.0
) -> Floats:
    """Learn the neighbour matrix by maximum pseudo-likelihood, with a ridge `penalty`.

    The rows are labelled nodes: their log odds before the field, which should be out of sample,
    the `Field.votes` that they get, and their true classes. `votes` may have any number of columns,
    and the matrix has a row for each.
    """
    from scipy.optimize import minimize

    weights = np.ones(len(codes)) if weights is None else weights
    truth = codes[:, None] == np.arange(log_unary.shape[1])
    shape = votes.shape[1], log_unary.shape[1]

    def loss(flat: Floats) -> tuple[float, Floats]:
        p = softmax(log_unary + votes @ flat.reshape(shape))
        gradient = votes.T @ ((p - truth) * weights[:, None])
        surprise = -weights @ np.log(p[truth] + 1e-300)
        return surprise + penalty * flat @ flat / 2, gradient.ravel() + penalty * flat

    return np.reshape(minimize(loss, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B").x, shape)


def metropolis(
    unary: Floats,
    field: Field,
    matrix: Floats,
    known: Indices | None = None,
    seed: int = 0,
    *,
    temperature: float = 0.2,
    sweeps: int = 100,
) -> Floats:
    """Search for the labelling of greatest energy by the Metropolis-Hastings criterion.

    The search starts from each node's best label, and cools from `temperature` to zero. `matrix`
    must be symmetric. The result is each node's probabilities at `temperature`, given its
    neighbours' final labels, so its most probable class is its own final label.
    """
    node, other, weight = field.both_ways()
    order = np.argsort(node, kind="stable")
    starts = np.searchsorted(node[order], np.arange(field.count + 1))
    other, weight = other[order], weight[order].astype(float)
    count, classes = unary.shape
    known = np.full(count, -1) if known is None else known
    seen = ~np.isnan(unary).any(axis=1)
    free = np.flatnonzero(seen & (known < 0))
    labels = np.where(seen & (known < 0), np.nan_to_num(unary).argmax(axis=1), known)
    unary, matrix = np.ascontiguousarray(unary, float), np.ascontiguousarray(matrix, float)
    rng = np.random.default_rng(seed)

    def sweep(proposals: Indices, least_gain: Floats) -> int:
        return _sweep(unary, starts, other, weight, matrix, free, proposals, least_gain, labels)

    for heat in np.linspace(temperature, 0, sweeps):
        # Accepting with probability exp(gain / heat) is accepting a gain above heat * log(u).
        sweep(rng.integers(classes, size=len(free)), -heat * rng.standard_exponential(len(free)))
    while sum(sweep(np.full(len(free), k), np.full(len(free), 1e-9)) for k in range(classes)):
        pass
    votes = field.votes((labels[:, None] == np.arange(classes)).astype(float))
    return clamp(softmax((unary + votes @ matrix) / temperature), known)


@njit(cache=True, nogil=True)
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
            if theirs >= 0:
                gain += weight[pair] * (matrix[theirs, new] - matrix[theirs, old])
        if gain > least_gain[turn]:
            labels[node] = new
            changed += 1
    return changed
