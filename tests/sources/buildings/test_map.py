"""Maps from footprints and no labels, through the shipped region model."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from shapely import LineString, Point, box

from landloom import map_land_use


def test_a_suburb_and_an_estate_are_told_apart_as_lots_and_as_districts(town, layer):
    districts = layer([box(-10, -10, 370, 420), box(590, -10, 980, 400), box(400, 0, 560, 400)])
    table = map_land_use(districts, buildings=town[["geometry"]]).table
    assert table.label[0] == "residential" and table.label[1] in {"industrial", "commercial"}
    assert pd.isna(table.label[2])
    lots = map_land_use(town.buffer(4, join_style="mitre"), buildings=town[["geometry"]]).table
    assert set(lots.label[town.kind == "house"]) == {"residential"}
    assert set(lots.label[town.kind == "hall"]) <= {"industrial", "commercial"}
    np.testing.assert_allclose(lots.filter(regex="^p_").sum(axis=1), 1)


@pytest.fixture
def street(extract, layer):
    """Five lots: a house, flats, flats over a shop, a school and a supermarket."""
    tags = [
        {"building": "house", "building:levels": "2"},
        {"building": "apartments", "building:levels": "6"},
        {"building": "apartments", "height": "16"},
        {"building": "school"},
        {"building": "supermarket"},
    ]
    features = [(box(40 * i + 10, 10, 40 * i + 30, 25), own) for i, own in enumerate(tags)]
    features[0] = (box(10, 10, 20, 22), tags[0])
    features += [
        (Point(100, 15), {"shop": "bakery"}),
        (LineString([(0, -5), (200, -5)]), {"highway": "residential"}),
    ]
    return layer([box(40 * i, 0, 40 * i + 40, 40) for i in range(5)]), extract(features)


def test_a_shop_under_flats_is_residential_with_a_floor_of_commerce(street):
    table = map_land_use(street[0], buildings=street[1]).table
    assert table.label.tolist() == ["residential"] * 3 + ["public", "commercial"]
    assert table.floor_area_m2.tolist() == pytest.approx([240, 1800, 1500, 300, 300], rel=0.01)
    assert table.share_commercial.tolist() == pytest.approx([0, 0, 0.2, 0, 1], abs=1e-6)
    np.testing.assert_allclose(table.filter(regex="^share_").sum(axis=1), 1)


def test_the_planning_legend_tells_houses_from_flats_and_from_flats_over_shops(street):
    table = map_land_use(street[0], buildings=street[1], legend="planning").table
    assert table.label.tolist() == ["single_family", "multi_family", "mixed_use", "institutional", "retail"]


def test_tags_choose_among_classes_that_the_model_does_not_have(street):
    legend = {"classes": {"residential": {}, "commercial": {}, "education": {}, "health": {}}}
    assert map_land_use(street[0], buildings=street[1], legend=legend).table.label[3] == "education"


def test_a_school_and_a_shop_keep_their_use_inside_a_residential_district(extract, layer):
    tags = [{"building": "house"}, {"building": "school"}, {"building": "retail"}]
    features = [(box(40 * i + 10, 10, 40 * i + 30, 30), own) for i, own in enumerate(tags)]
    path = extract([*features, (box(-300, -300, 400, 400), {"landuse": "residential"})])
    lots = layer([box(40 * i, 0, 40 * i + 40, 40) for i in range(4)])
    labels = map_land_use(lots, buildings=path).table.label
    assert labels.tolist() == ["residential", "public", "commercial", "residential"]


def test_a_village_inside_a_large_farmland_polygon_is_no_farmland(town, layer):
    fields = layer([box(-2000, -2000, 3000, 3000)], use=["farmland"])
    regions = layer([box(-10, -10, 370, 420), box(-900, 0, -100, 400)])
    table = map_land_use(regions, buildings=town[["geometry"]], context=fields).table
    assert table.label.tolist() == ["residential", "farmland"]


def test_a_tower_block_is_no_house(town, layer):
    footprints = pd.concat([town[["geometry"]].assign(levels=2), layer([box(400, 0, 425, 25)], levels=[15])])
    lots = layer([box(-4, -4, 14, 20), box(390, -10, 435, 35)])
    table = map_land_use(lots, buildings=footprints, legend="planning").table
    assert table.label[0] == "single_family"
    assert table.p_multi_family[1] > 5 * table.p_single_family[1]


def test_a_street_network_has_no_label_and_fill_labels_the_gaps_from_neighbours(town, layer):
    houses = town[town.kind == "house"]
    lots = list(houses.translate(-500_000, -5_800_000).buffer(3, join_style="mitre"))
    grid = [box(x - 5, -10, x - 3.5, 420) for x in range(0, 360, 18)] + [box(-5, -12, 360, -10)]
    regions = layer([*lots, gpd.GeoSeries(grid).union_all()])
    plain = map_land_use(regions, buildings=houses[["geometry"]][1:]).table
    assert plain.label.isna().tolist() == [True] + [False] * (len(lots) - 1) + [True]
    filled = map_land_use(regions, buildings=houses[["geometry"]][1:], set={"fusion.fill": True})
    assert filled.table.loc[0, ["label", "decided_by"]].tolist() == ["residential", "neighbours"]
    assert filled.table.label[1:].equals(plain.label[1:]) and "neighbours" in filled.summary.method


def test_a_city_that_the_model_never_saw_gets_all_four_classes(data):
    place = data / "places" / "cambridge_ma"
    parcels = gpd.read_file(place / "parcels.gpkg")
    table = map_land_use(parcels[["geometry"]], buildings=place / "buildings.gpkg").table
    truth = parcels.land_use.replace("institutional", "public")
    for name in ("commercial", "industrial", "public"):
        assert (truth[table.label == name].dropna() == name).mean() > 3 * (truth.dropna() == name).mean()
