import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from landloom.accuracy.estimates import estimate, expand
from landloom.accuracy.scores import calibration_error, confusion_matrix


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_agree_with_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    truth = rng.choice(list("abcd"), 300)
    mapped = np.where(rng.random(300) < 0.6, truth, rng.choice(list("abce"), 300))
    weights = rng.random(300) if weighted else None
    ours = confusion_matrix(mapped, truth, weights=weights)

    def theirs(score, **options):
        return pytest.approx(score(truth, mapped, sample_weight=weights, **options), nan_ok=True)

    assert theirs(metrics.confusion_matrix) == ours.counts.T
    assert ours.overall_accuracy == theirs(metrics.accuracy_score)
    assert ours.kappa == theirs(metrics.cohen_kappa_score)
    assert ours.macro_f1 == theirs(metrics.f1_score, average="macro")
    assert ours.mean_iou == theirs(metrics.jaccard_score, average="macro")
    assert ours.precision == theirs(metrics.precision_score, average=None, zero_division=np.nan)
    assert ours.recall == theirs(metrics.recall_score, average=None, zero_division=np.nan)


@pytest.mark.parametrize("none", [None, np.nan, pd.NA, ""])
def test_no_label_is_wrong_on_the_map_and_left_out_in_the_reference(none):
    scores = confusion_matrix(["a", none, "b", "b"], pd.Series(["a", "a", "b", none]))
    assert scores.classes == ("a", "b")
    assert scores.overall_accuracy == pytest.approx(2 / 3)
    assert scores.precision.tolist() == [1, 1]
    assert scores.recall.tolist() == [0.5, 1]


def test_an_absent_class_is_listed_but_not_averaged():
    figures = confusion_matrix(np.array([1, 2]), np.array([1, 2]), classes=[3]).figures()
    assert figures["macro_f1"] == 1
    assert list(figures["classes"]) == ["3", "1", "2"]
    assert json.loads(json.dumps(figures, allow_nan=False))["classes"]["3"]["f1"] is None


def test_nothing_to_score_is_undefined():
    assert confusion_matrix([], []).figures()["overall_accuracy"] is None


def test_calibration_error_by_hand():
    confidence = [1.0, 1.0, 0.55, 0.55, np.nan]
    assert calibration_error(confidence, [1, 0, 1, 0, 1]) == pytest.approx((1 + 0.1) / 4)


def test_the_recall_of_a_rare_class_of_pixels_allows_for_misses_that_were_not_drawn():
    areas, draws = np.array([0.02, 0.98]), np.array([30, 470])
    mapped, rng = np.repeat([0, 1], draws), np.random.default_rng(0)
    design = expand(mapped, (areas / draws)[mapped], areas, np.zeros(500))
    truth, covered = 0.02 / (0.02 + 0.98 * 0.005), []
    for _ in range(200):
        found = estimate(mapped, np.where(rng.random(500) < 0.005, 0, mapped), design, None)["classes"]["0"]
        covered.append(abs(found["recall"] - truth) <= found["recall_ci95"])
    assert np.mean(covered) >= 0.93
