from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

from landloom.learning.mrf import known_lift, metropolis, one_hot, relax


def chain(count, weight=1.0):
    return csr_array(weight * (np.eye(count, k=1) + np.eye(count, k=-1)))


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_labels_that_brute_force_does(seed):
    unary = np.random.default_rng(seed).dirichlet(np.ones(3), 7)
    matrix = np.array([[1, 0, -1], [0, 1, 0.5], [-1, 0.5, 1]])
    labellings = np.array(list(product(range(3), repeat=7)))
    energy = unary[np.arange(7), labellings].sum(1) + 0.2 * matrix[labellings[:, 1:], labellings[:, :-1]].sum(
        1
    )
    found = metropolis(unary, chain(7, 0.2), matrix, np.full(7, -1), sweeps=2000)
    assert found.argmax(axis=1).tolist() == labellings[energy.argmax()].tolist()


def test_known_labels_hold_and_spread_and_a_seed_repeats():
    unary, known = np.tile([0.51, 0.49], (4, 1)), np.array([1, -1, -1, 1])
    found = metropolis(unary, chain(4, 0.3), np.eye(2), known, seed=3)
    assert found[0].tolist() == [0, 1] and (found.argmax(axis=1) == 1).all()
    assert (found == metropolis(unary, chain(4, 0.3), np.eye(2), known, seed=3)).all()


def test_relaxing_tends_to_the_gaussian_fields_mean():
    scores, links = np.random.default_rng(0).normal(size=(6, 3)), chain(6)
    exact = np.linalg.solve(np.diag(1 + links.sum(axis=1)) - links.toarray(), scores)
    assert relax(scores, links, rounds=80) == pytest.approx(exact)


def test_only_the_neighbours_of_a_known_node_are_lifted():
    observed = one_hot(np.array([1, -1, -1]), 2)
    lift = known_lift(chain(3), observed, observed.any(axis=1, keepdims=True) * np.array([0.9, 0.1]))
    assert lift[1, 1] > 0 > lift[1, 0] and not lift[[0, 2]].any()
