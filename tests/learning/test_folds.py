import numpy as np
from scipy.spatial import KDTree

from landloom.learning.folds import fold_splits, make_folds


def test_neighbours_share_a_fold_and_classes_are_balanced():
    rng = np.random.default_rng(0)
    xy = rng.random((5000, 2)) * [4000, 2000]
    labels = rng.choice(["common", "rare"], 5000, p=[0.97, 0.03])
    folds = make_folds(labels, xy=xy)
    nearest = KDTree(xy).query(xy, 2)[1][:, 1]
    assert (folds == folds[nearest]).mean() > 0.9
    assert np.bincount(folds).min() > 850
    assert np.bincount(folds[labels == "rare"]).min() >= 0.15 * (labels == "rare").sum()


def test_a_few_polygons_stay_whole_and_every_class_can_be_learned():
    rng = np.random.default_rng(1)
    polygon = np.repeat(np.arange(8), rng.integers(5, 200, 8))
    xy = rng.random((8, 2))[polygon] * 1000 + rng.random((len(polygon), 2))
    labels = polygon // 2
    folds = make_folds(labels, xy=xy, groups=polygon)
    assert set(folds) == set(range(5))
    for train, test in fold_splits(folds):
        assert not set(polygon[train]) & set(polygon[test])
        assert set(labels[train]) == {0, 1, 2, 3}


def test_rows_without_a_position_or_a_second_place():
    folds = make_folds(["a", None, "b"], xy=[[0, 0], [0, 0], [np.nan, 0]])
    assert folds.tolist() == [0, 0, -1]
    assert list(fold_splits(folds)) == []
    assert make_folds([], xy=np.empty((0, 2))).shape == (0,)


def test_without_positions_a_thin_class_is_in_every_fold():
    labels = np.repeat([0, 1], [95, 5])
    folds = make_folds(labels)
    assert np.bincount(folds).tolist() == [20] * 5 and len(set(folds[labels == 1])) == 5
