import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

from landloom import InputError
from landloom.compute.trees import Trees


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


@pytest.mark.parametrize(
    ("dtype", "classes", "leaves"), [("float32", 3, 8), ("float64", 2, 8), ("float32", 3, 200)]
)
def test_lightgbm_result_is_reproduced(dtype, classes, leaves):
    train, labels, rows = problem(dtype, classes)
    model = lightgbm.LGBMClassifier(
        n_estimators=12, num_leaves=leaves, min_child_samples=2, verbose=-1, n_jobs=1
    ).fit(train, labels)
    trees = Trees.from_lightgbm(model)
    rows = on_thresholds(trees, rows)
    raw = model.booster_.predict(rows, raw_score=True)
    assert np.array_equal(trees.scores(rows.T).T.squeeze(), raw)
    np.testing.assert_allclose(trees.predict(rows), model.predict_proba(rows), atol=1e-15)


def test_lightgbm_trees_that_are_one_leaf():
    rows, labels = np.zeros((9, 2), "float32"), np.array([0, 0, 0, 0, 1, 1, 1, 2, 2])
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(rows, labels)
    np.testing.assert_allclose(Trees.from_lightgbm(model).predict(rows), model.predict_proba(rows))


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(8), ExtraTreesClassifier(5), DecisionTreeClassifier(max_depth=4)],
)
def test_scikit_learn_result_is_reproduced(model):
    train, labels, rows = problem("float64")
    trees = Trees.from_sklearn(model.set_params(random_state=0).fit(train, labels))
    rows = on_thresholds(trees, rows)
    assert np.array_equal(trees.predict(rows), model.predict_proba(rows))


def test_regression_gives_one_column():
    train, labels, rows = problem("float32")
    model = RandomForestRegressor(3, random_state=0).fit(train, labels)
    assert np.array_equal(Trees.from_sklearn(model).predict(rows)[:, 0], model.predict(rows))


def test_arrays_round_trip_and_damage_is_refused():
    train, labels, rows = problem("float32")
    trees = Trees.from_sklearn(DecisionTreeClassifier(max_depth=3).fit(train, labels))
    arrays = trees.to_arrays("a.")
    assert np.array_equal(Trees.from_arrays(arrays, "a.").predict(rows), trees.predict(rows))
    for name in ("a.children", "a.feature", "a.starts"):
        with pytest.raises(InputError, match="damaged"):
            Trees.from_arrays({**arrays, name: arrays[name] * 50}, "a.")
    with pytest.raises(ValueError, match="5 features"):
        trees.predict(rows[:, :3])
