import numpy as np
import pandas as pd
import pytest
from shapely import box

from landloom import InputError, load_legend
from landloom.core.evidence import Study
from landloom.core.options import Run
from landloom.sources.buildings.options import BuildingOptions
from landloom.sources.buildings.source import BuildingSource


@pytest.fixture
def evidence(layer):
    def gather(regions, footprints, **options):
        known = pd.Series(None, range(len(regions)), "str")
        study = Study(layer(regions).geometry, load_legend("urban"), known, np.full(len(regions), -1), Run())
        return BuildingSource(BuildingOptions(path=footprints, **options), study).evidence()

    return gather


def test_footprints_speak_by_the_area_that_they_have_in_a_region(evidence, layer):
    footprints = layer([box(5, 5, 35, 15), box(40, 5, 60, 15)], use=["residential", "commercial"])
    found = evidence([box(0, 0, 50, 20), box(50, 0, 100, 20), None], footprints, known="use")
    assert found.likelihoods["commercial"].tolist() == pytest.approx([0.25, 1, 0.25])
    assert found.coverage.tolist() == pytest.approx([1, 1, 0])
    assert found.features["built_share"][:2].tolist() == pytest.approx([0.4, 0.1])
    assert found.features["main_share_inside"][:2].tolist() == pytest.approx([1, 0.5])


def test_a_kiosk_says_little_of_a_park_and_a_neighbours_wall_nothing(evidence, layer):
    footprints = layer([box(50, 50, 56, 56), box(100, 0, 120.5, 20)], use=["commercial", "public"])
    regions = [box(0, 0, 100, 100), box(120, 0, 130, 20), box(9000, 0, 9100, 100)]
    found = evidence(regions, footprints, known="use")
    assert 0 < found.coverage[0] < 0.15 and found.coverage[1] == 0
    assert found.features["count"][1] == 0 and found.features.loc[2].isna().all()


@pytest.mark.parametrize("tags", [True, False])
def test_garages_do_not_outvote_the_house(evidence, extract, tags):
    garages = [(box(x, 60, x + 4, 68), {"building": "garage"}) for x in range(0, 40, 4)]
    works = (box(0, 72, 60, 110), {"building": "industrial"})
    path = extract([(box(5, 5, 14, 17), {"building": "house"}), works, *garages])
    known = None if tags else pd.Series({0: "residential", 1: "industrial"})
    found = evidence([box(-5, 0, 50, 70)], path, ignore_tags=not tags, known=known)
    assert found.likelihoods["residential"][0] > 0.7


def test_footprints_of_another_place_are_refused(evidence, layer):
    with pytest.raises(InputError, match="does not overlap"):
        evidence([box(0, 0, 50, 50)], layer([box(90_000, 0, 90_010, 10)]))


def test_an_empty_lot_is_vacant_only_between_footprints(evidence, town):
    among, beyond, between_towns = box(400, 100, 500, 200), box(100, 520, 130, 550), box(3000, 100, 3030, 130)
    footprints = pd.concat([town.geometry, town.translate(5000)], ignore_index=True)
    found = evidence([among, beyond, between_towns], footprints)
    assert found.features.isna().all(axis=1).tolist() == [False, True, True]


def test_regions_that_hold_no_footprint_have_no_evidence(evidence, layer):
    found = evidence([box(20, 0, 80, 10)], layer([box(0, 0, 10, 10), box(90, 0, 100, 10)]))
    assert found.coverage.tolist() == [0] and found.floor_space.ground.tolist() == [0]
