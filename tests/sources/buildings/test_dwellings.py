"""Houses that may hold one dwelling or several."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from shapely import box

from landloom import draw_map, load_legend, map_land_use
from landloom.core.evidence import Evidence
from landloom.fusion.opinion_pool import opinions_of, pool

EITHER = "single_family or multi_family"


def streets(width, depth, gap):
    """Ten rows of twenty like houses, with `gap` metres between them, and their lots."""
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(20) * (width + gap), np.arange(10) * (depth + 10)))
    houses = [box(a, b, a + width, b + depth) for a, b in zip(x, y, strict=True)]
    return houses, [house.buffer(gap / 2, join_style="mitre").envelope for house in houses]


def planned(layer, houses, lots, output=None, floors=None, **more):
    footprints = layer(houses) if floors is None else layer(houses, floors=[floors] * len(houses))
    return map_land_use(layer(lots), output, buildings=footprints, legend="planning", **more)


def test_large_houses_that_stand_close_are_drawn_and_counted_as_either_kind_of_home(layer, tmp_path):
    result = planned(layer, *streets(8, 15, 4), tmp_path, by=layer([box(-99, -99, 999, 999)]), dpi=50)
    tied = result.table[result.table.one_of == EITHER]
    assert len(tied) > 150 and tied.label.isna().all()
    np.testing.assert_allclose(tied.share_single_family, tied.share_multi_family)
    areas = result.districts.set_index("class").area_ha
    assert areas[EITHER] == pytest.approx(tied.area_m2.sum() / 1e4)
    assert "ha are Single-family homes or Multi-family homes" in (tmp_path / "report.html").read_text("utf-8")
    draw_map(tmp_path / "landuse.gpkg", tmp_path / "map.svg", language="de")
    assert "häuser oder" in (tmp_path / "map.svg").read_text("utf-8")


@pytest.mark.parametrize(("size", "floors"), [((6, 10, 2), None), ((10, 12, 24), None), ((8, 15, 4), 1)])
def test_houses_that_are_small_or_far_apart_or_of_one_floor_are_single_family(layer, size, floors):
    table = planned(layer, *streets(*size), floors=floors).table
    assert (table.label == "single_family").mean() > 0.9


def test_a_layer_or_known_labels_settle_the_tie(layer):
    houses, lots = streets(8, 15, 4)
    truth = np.repeat(["single_family", "multi_family"], 100)
    zones = layer(lots, zone=np.repeat(["Single-family residential", "Apartments"], 100))
    known = pd.DataFrame({"row": np.arange(1, 201), "label": truth})[::7]
    for more in ({"context": zones}, {"known": known}):
        assert (planned(layer, houses, lots, **more).table.label == truth).mean() > 0.8


def test_an_image_of_a_house_does_not_settle_it_but_one_of_flats_does():
    legend, none = load_legend("planning"), pd.DataFrame(index=range(3))
    homes = {"residential": pd.DataFrame({"house": [0.5] * 3, "apartments": 0.5})}
    prior = Evidence("buildings", none.assign(residential=1.0), np.ones(3), none, trust=0.99)
    prior = replace(prior, is_prior=True, subclasses=homes, divisible=np.array([True, True, False]))
    seen = pd.DataFrame({"houses": [0.9, 0.1, 0.9], "apartments": [0.1, 0.9, 0.1]})
    aerial = Evidence("aerial", seen, np.ones(3), none, trust=0.8)
    single, multi = pool(opinions_of([prior, aerial], legend, {}), 3, len(legend.names)).probabilities.T[:2]
    assert single[0] == pytest.approx(multi[0]) and multi[1] > 3 * single[1] and single[2] > 3 * multi[2]


def test_most_homes_that_a_city_of_divided_houses_gets_as_single_family_are_so(data):
    place = data / "places" / "cambridge_ma"
    parcels = gpd.read_file(place / "parcels.gpkg")
    table = map_land_use(parcels[["geometry"]], buildings=place / "buildings.gpkg", legend="planning").table
    codes = parcels.use_code[(table.label == "single_family") & (parcels.land_use == "residential")]
    assert len(codes) > 1000 and (codes == "101").mean() > 0.5
    # `sample` knows these columns for the map's answers by their range, and hides them.
    assert table.filter(regex="^share_").min().min() >= 0
