import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from landloom.learning.calibration import fit_inverse_temperature, temper
from landloom.learning.priors import prior_shift, settle_close_calls
from landloom.learning.softmax import fit_softmax, softmax


def draw(scores, rng):
    return (softmax(scores).cumsum(axis=1) < rng.random((len(scores), 1))).sum(axis=1)


def test_a_weighted_ridge_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(200, 4)), rng.random(200)
    codes = draw(rows[:, :3], rng)
    ours = fit_softmax(codes, offset=np.zeros((200, 3)), features=rows, penalty=4, sample_weight=weights)
    theirs = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-9).fit(rows, codes, weights)
    assert ours.matrix == pytest.approx(theirs.coef_.T, abs=0.005)


def test_planted_coefficients_are_recovered_and_no_rows_give_the_prior():
    rng = np.random.default_rng(0)
    terms, features = rng.normal(size=(8000, 3, 2)), rng.normal(size=(8000, 2))
    offset, matrix = rng.normal(size=(8000, 3)), np.array([[1, -1, 0], [0, 0.5, -0.5]])
    codes = draw(offset + terms @ [2, -0.5] + features @ matrix, rng)
    found = fit_softmax(codes, offset=offset, terms=terms, features=features)
    assert found.weights == pytest.approx([2, -0.5], abs=0.08)
    assert found.matrix == pytest.approx(matrix, abs=0.08)
    assert fit_softmax(codes[:0], terms=terms[:0], mean=[1, 3]).weights.tolist() == [1, 3]


def test_overconfidence_is_undone():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(8000, 3))
    factor = fit_inverse_temperature(4 * scores, draw(scores, rng))
    assert temper(softmax(4 * scores), factor) == pytest.approx(softmax(scores), abs=0.03)


def test_a_planted_mix_of_classes_is_estimated_or_imposed():
    rng, mix = np.random.default_rng(0), np.array([0.7, 0.2, 0.1])
    # These are the exact log likelihoods of unit normals around 2 * each axis.
    scores = 2 * (2 * np.eye(3)[rng.choice(3, 8000, p=mix)] + rng.normal(size=(8000, 3)))
    estimated = prior_shift(scores, np.full(3, 1 / 3), estimate=True)
    assert softmax(estimated[None])[0] == pytest.approx(mix, abs=0.02)
    assert softmax(scores + prior_shift(scores, mix[::-1], steps=80)).mean(axis=0) == pytest.approx(
        mix[::-1], abs=0.002
    )


def test_only_a_close_call_goes_to_the_rare_class():
    settled = settle_close_calls(np.array([[0.6, 0.4], [0.9, 0.1]]), np.array([0.9, 0.1]))
    assert settled.argmax(axis=1).tolist() == [1, 0]
    assert settled.ravel() == pytest.approx([0.5, 0.5, 0.9, 0.1], abs=0.001)
