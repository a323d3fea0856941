import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import InputError, Legend
from landloom.core.crs import to_metric
from landloom.core.evidence import Study
from landloom.core.options import Run
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.source import ImageSource


def study(regions):
    known = pd.Series([None] * len(regions), dtype="str")
    legend = Legend.from_names(["forest", "town", "water"])
    return Study(to_metric(regions.geometry), legend, known, np.zeros(len(regions), int), Run())


def test_evidence_is_weighted_by_coverage(planted, tools):
    wide, sliver = shapely.box(24, 10, 32, 30), shapely.box(59.9, 20.2, 60.3, 20.4)
    regions = tools.layer([wide, sliver, shapely.box(0.5, 0.5, 2, 2), shapely.box(200, 0, 210, 9), None])
    options = ImageOptions(path=planted.image, examples=planted.examples, method="maxlik")
    evidence = ImageSource(options, study(regions)).evidence()
    assert ImageSource.example_labels(options) == list(evidence.likelihoods) == ["forest", "town", "water"]
    np.testing.assert_allclose(evidence.likelihoods[:2], [[0.75, 0.25, 0], [0, 0.25, 0.75]], atol=0.01)
    np.testing.assert_allclose(evidence.likelihoods.sum(axis=1), 1)
    np.testing.assert_allclose(evidence.coverage, [1, 0.4, 0, 0, 0])
    assert evidence.features[:2].notna().all(axis=None)
    assert evidence.features[2:].isna().all(axis=None)


def test_without_examples_the_rules_are_used(planted, tools):
    regions = tools.layer([shapely.box(5, 10, 20, 30), shapely.box(70, 10, 80, 30)])
    evidence = ImageSource(ImageOptions(path=planted.image), study(regions)).evidence()
    assert evidence.likelihoods.idxmax(axis=1).tolist() == ["forest_grass", "water"]
    with pytest.raises(InputError, match="does not overlap the regions"):
        ImageSource(ImageOptions(path=planted.image), study(regions.translate(90_000)))


def test_trees_on_a_small_lot_are_mostly_its_garden(planted, tools):
    regions = tools.layer([shapely.box(10, 10, 10.5, 11), shapely.box(5, 10, 20, 30)])
    for method, built in (("auto", [True, False]), ("paper", [False, False])):
        evidence = ImageSource(ImageOptions(path=planted.image, method=method), study(regions)).evidence()
        assert (evidence.likelihoods.construction > 0.5).tolist() == built
        assert (evidence.features.share_construction < 0.1).all()
