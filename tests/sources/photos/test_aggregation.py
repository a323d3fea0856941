"""The mixture model against Bayes' rule, summed over every case, and the terms of the calibration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from landloom.core.legend import Legend, load_legend
from landloom.learning.softmax import softmax
from landloom.sources.photos import aggregation, calibration
from landloom.sources.photos.aggregation import aggregate


def outdoors(shares, shown):
    """Aggregate outdoor bursts, given their shares by (burst, region)."""
    shares, shown = np.array(shares, float), np.array(shown, float)
    camera, region = np.nonzero(shares)
    lines = pd.DataFrame(
        {"camera": camera, "region": region, "indoor": 0.0, "outdoor": shares[camera, region]}
    )
    return aggregate(lines, shown, np.zeros(len(shown)), np.ones(shares.shape[1]))


def test_one_burst_gives_the_odds_of_the_formula():
    found = outdoors([[0.6]], [[0.9, 0.1]])
    fit, unmapped = 0.5 + 0.5 * 2 / 0.7 * np.array([0.9, 0.1]), 0.4 * 0.4
    odds = 0.6 * fit + unmapped
    assert softmax(found.log_likelihood)[0] == pytest.approx(odds / odds.sum(), abs=1e-3)
    assert found.before == pytest.approx([0.6 / 0.76])
    assert found.bursts == pytest.approx([0.6 * fit.mean() / odds.mean()])


def test_neighbours_that_share_bursts_agree_with_the_sum_over_all_cases(monkeypatch):
    monkeypatch.setattr(aggregation, "MIX_POWER", 0)
    monkeypatch.setattr(aggregation, "PSEUDO_BURSTS", 1e9)  # every region is photographed alike
    shares = np.array([[0.9, 0, 0], [0.8, 0, 0], [0.4, 0.5, 0], [0, 0.3, 0.3], [0, 0, 0.7]])
    shown = np.array([[0.9, 0.1, 0], [0.8, 0, 0.1], [1, 0, 0], [0, 0.5, 0.4], [0, 0, 0.6]])
    fit, unmapped = 0.5 + 0.5 * 3 / 0.7 * shown, 0.4 * (1 - shares.sum(axis=1))
    exact = np.zeros((3, 3))
    for classes in product(range(3), repeat=3):
        exact[range(3), classes] += ((shares * fit[:, classes]).sum(axis=1) + unmapped).prod()
    found = softmax(outdoors(shares, shown).log_likelihood)
    np.testing.assert_allclose(found, exact / exact.sum(axis=1, keepdims=True), atol=0.005)


@pytest.mark.parametrize("shown", [[0, 0], [np.nan, np.nan]])
def test_an_irrelevant_or_unopened_burst_is_no_evidence(shown):
    found = outdoors([[0.9]], [shown])
    assert found.log_likelihood.tolist() == [[0, 0]] and found.bursts.tolist() == [0]


def test_small_lots_are_mostly_homes_and_a_class_of_ones_own_is_not_ruled_out():
    small, large = calibration.base_rates(load_legend("urban"), np.array([300, 20_000]))
    assert 0.8 < small[0] < 0.9 and large[:4] == pytest.approx([0.31, 0.19, 0.13, 0.21], abs=0.02)
    own = Legend.from_names(["residential", "industrial", "xyzzy"])
    assert calibration.base_rates(own, np.array([20_000]))[0] == pytest.approx(np.array([30, 12, 21]) / 63)


def test_facades_of_one_region_add_up_as_a_square_root_and_other_photos_nearly_in_full():
    evidence, far_apart = np.array([[9.0, 0]] * 2), np.array([[0, 0], [1e5, 0]])
    found = calibration.log_ratios(evidence, np.full(2, 9.0), np.array([1.0, 0]), far_apart)
    assert found[:, 0] == pytest.approx([1.4 * 9 / 3, 1.4 * 9 / 1.4])


def test_a_doubtful_facade_leans_to_its_neighbours_but_not_to_what_the_whole_town_shows():
    xy = np.array([[0, 0], [10, 0], [20, 0], [9000, 0], [9010, 0], [9020, 0]])
    split = np.array([[0, 0], [1, -1], [1, -1], [0, 0], [-1, 1], [-1, 1.0]])
    found = calibration.log_ratios(split, np.ones(6), np.ones(6), xy)
    assert found[[0, 3], 0] == pytest.approx(np.array([1, -1]) * 1.4 * 2 / (2 + 2), abs=0.01)
    alike = np.tile([1.0, -1], (6, 1))
    np.testing.assert_allclose(calibration.log_ratios(alike, np.ones(6), np.ones(6), xy), 1.4 * alike)


@pytest.mark.parametrize(("lean", "removed"), [(0.6, 0.6), (4, 0.8)])
def test_a_lean_of_all_the_towns_facades_is_a_base_rate_up_to_a_limit(lean, removed):
    ratios, facade = np.tile([0, lean], (5000, 1)), np.append(np.ones(4999), 0)
    found = calibration.common_lean(ratios, facade)
    assert np.diff(found)[[0, -1], 0] == pytest.approx([removed, 0], abs=0.08)
