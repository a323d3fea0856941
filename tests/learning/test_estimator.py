import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from landloom.learning.boosting import BoostedTrees
from landloom.learning.estimator import cross_val_proba
from landloom.learning.folds import make_folds
from landloom.learning.forest import Forest

ROWS = np.random.default_rng(0).normal(size=(300, 3))
CODES = np.digitize(ROWS[:, 0], [-0.5, 0.5])


def test_out_of_fold_probabilities_are_scikit_learns():
    folds, weights = make_folds(CODES), np.linspace(0.5, 2, 300)
    ours = cross_val_proba(LogisticRegression(), ROWS, CODES, folds, 3, sample_weight=weights)
    theirs = cross_val_predict(
        LogisticRegression(), ROWS, CODES, cv=PredefinedSplit(folds), method="predict_proba",
        params={"sample_weight": weights},
    )  # fmt: skip
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    "estimator", [BoostedTrees(20, {}), Forest(ExtraTreesClassifier(20, random_state=0))]
)
def test_a_class_in_one_fold_alone_is_never_predicted_there(estimator):
    folds = np.where(CODES == 1, 0, np.arange(300) % 3)
    folds[-1] = -1
    found = cross_val_proba(estimator, ROWS, CODES, folds, 4)
    assert not found[folds == 0][:, [1, 3]].any() and np.isnan(found[-1]).all()
    assert (found.argmax(axis=1) == CODES)[(folds > 0) & (abs(ROWS[:, 0]) > 1)].mean() > 0.9
