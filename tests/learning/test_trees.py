import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from landloom import InputError
from landloom.learning.boosting import BoostedTrees
from landloom.learning.trees import Trees


def problem(dtype, classes=3):
    """Rows with gaps in columns 0 and 1; the rows to predict have gaps in every column."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(2600, 5)).astype(dtype)
    rows[:, 4] = rows[:, 4].round()
    labels = np.digitize(rows.sum(axis=1) + random.normal(size=2600), [-1, 1]) % classes
    gaps = random.random(rows.shape) < 0.1
    gaps[:1500, 2:] = False
    rows[gaps] = np.nan
    return rows[:1500], labels[:1500], rows[1500:]


def on_thresholds(trees, rows):
    """Put values exactly on the thresholds, where rounding would change the path."""
    splits = np.flatnonzero((trees.feature >= 0) & (np.abs(trees.threshold) < 100))
    splits = splits[np.abs(trees.threshold[splits]) > 1e-9][: len(rows)]
    rows = rows.copy()
    rows[np.arange(len(splits)), trees.feature[splits]] = trees.threshold[splits]
    return rows


@pytest.mark.parametrize(("classes", "leaves", "weighted"), [(3, 8, False), (2, 8, True), (3, 200, True)])
def test_boosting_gives_what_lightgbm_gives_in_python(classes, leaves, weighted):
    train, labels, rows = problem("float32", classes)
    settings = {"num_class": classes, "num_leaves": leaves, "min_data_in_leaf": 2}
    random = np.random.default_rng(0)
    weights = random.permutation(np.linspace(0.5, 1.5, len(train))) if weighted else None
    start = random.normal(size=(len(train), classes)) if weighted else None
    trees = BoostedTrees(12, settings).fit(train, labels, weights, start).trees_
    settings |= {"objective": "multiclass", "verbose": -1, "num_threads": 1, "force_col_wise": True}
    model = lightgbm.train(settings, lightgbm.Dataset(train, labels, weight=weights, init_score=start), 12)
    rows = on_thresholds(trees, rows)
    assert np.array_equal(trees.scores(rows.T).T, model.predict(rows, raw_score=True))
    np.testing.assert_allclose(trees.predict_proba(rows), model.predict(rows), atol=1e-15)


def test_boosting_on_nothing_gives_the_shares_of_the_classes():
    rows, labels = np.zeros((9, 2), "float32"), np.array([0, 0, 0, 0, 1, 1, 1, 2, 2])
    trees = BoostedTrees(5, {}).fit(rows, labels)
    np.testing.assert_allclose(trees.predict_proba(rows[:1]), [[4 / 9, 3 / 9, 2 / 9]])


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(8), ExtraTreesClassifier(5), DecisionTreeClassifier(max_depth=4)],
)
def test_scikit_learn_result_is_reproduced(model):
    train, labels, rows = problem("float64")
    trees = Trees.from_sklearn(model.set_params(random_state=0).fit(train, labels))
    rows = on_thresholds(trees, rows)
    assert np.array_equal(trees.predict_proba(rows), model.predict_proba(rows))


def test_arrays_round_trip_and_damage_is_refused():
    train, labels, rows = problem("float32")
    trees = Trees.from_sklearn(DecisionTreeClassifier(max_depth=3).fit(train, labels))
    arrays = trees.to_arrays("a.")
    assert np.array_equal(Trees.from_arrays(arrays, "a.").predict_proba(rows), trees.predict_proba(rows))
    for name in ("a.children", "a.feature", "a.starts"):
        with pytest.raises(InputError, match="damaged"):
            Trees.from_arrays({**arrays, name: arrays[name] * 50}, "a.")
    with pytest.raises(ValueError, match="5 features"):
        trees.predict_proba(rows[:, :3])
