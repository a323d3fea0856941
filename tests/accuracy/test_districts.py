"""`assess --by`, against the true class areas of districts."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import InputError, assess, sample


def strips(*edges, south=4_990_000):
    """Districts between some distances east of the towns' corner."""
    edges = 500_000 + np.array(edges)
    shapes = shapely.box(edges[:-1], south, edges[1:], 5_010_000)
    return gpd.GeoDataFrame({"code": list("ABC"[: len(shapes)])}, geometry=shapes, crs=32633)


def true_areas(town, districts, column="truth"):
    pieces = gpd.overlay(town[[column, "geometry"]], districts)
    return pieces.area.groupby([pieces.code, pieces[column]]).sum() / 1e4


def test_intervals_cover_the_true_areas_where_one_district_has_most_errors(town):
    districts = strips(0, 2410, 5000)  # the boundary cuts a column of parcels
    town.loc[town.centroid.x > 504_000, "label"] = "home"
    truth, tables = true_areas(town, districts), []
    for seed in range(30):
        result = assess(town, sample(town, size=150, seed=seed), column="truth", by=districts)
        tables.append(table := result.districts.set_index(["district", "class"]).loc[truth.index])
        assert np.allclose(table.area_ha.groupby(level=1).sum(), result.table.area_ha, atol=0.3)
        assert np.allclose(*(table[key].groupby(level=0).sum() for key in ("area_ha", "mapped_ha")))
    areas, margins = (np.array([table[key] for table in tables]) for key in ("area_ha", "area_ha_ci95"))
    assert (np.abs(areas - truth.to_numpy()) <= margins).mean() >= 0.94
    assert np.allclose(areas.mean(axis=0), truth, atol=0.5)
    assert (margins.mean(axis=0) < 4 * areas.std(axis=0)).all()


def test_the_table_the_report_and_the_terminal_say_where_units_are_too_few(town, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    town.assign(decided_by=np.where(town.index < 50, "known", "zoning")).to_file("map.gpkg")
    strips(0, 100, 5000).to_crs(4326).to_file("wards.geojson")
    sample("map.gpkg", "sample.gpkg", size=100)
    command = "assess", "map.gpkg", "sample.gpkg", "--column", "truth", "--by", "wards.geojson", "-o"
    said = cli(*command, "areas.csv", "--json").json
    table = pd.read_csv("areas.csv")
    assert table.columns.tolist() == list(said["districts"][0])
    assert table.area_ha.isna().tolist() == [True] * 3 + [False] * 3
    assert (table.mapped_ha + table.known_ha).sum() == pytest.approx(town.area.sum() / 1e4, rel=0.002)
    shown = cli(*command, "report.html")
    assert "no estimates: A." in shown.err and "District" in shown.out
    assert "Class areas by district" in (tmp_path / "report.html").read_text()
    assert "one of the inputs" in cli(*command[:-2], "areas.csv", "-o", "areas.csv", "--overwrite").err


def test_a_census_gives_exact_areas_and_an_unknown_design_only_mapped_ones(town):
    districts = strips(0, 2410, 5000)
    table = assess(town, column="truth", design="census", by=districts).districts
    assert np.allclose(table.area_ha, true_areas(town, districts), rtol=0.002)
    assert (table.area_ha_ci95 == 0).all()
    table = assess(town, column="truth", by=districts).districts
    assert np.allclose(table.mapped_ha, true_areas(town, districts, "label"), rtol=0.002)
    assert table.area_ha.isna().all()


@pytest.mark.parametrize("design", ["random", "stratified"])
def test_samples_from_elsewhere_serve_too(town, design):
    districts = strips(0, 2410, 5000)
    rows = town.sample(300, random_state=0)
    points = town.sample(400, weights=town.area, replace=True, random_state=0)
    points.geometry = points.sample_points(1, rng=0).centroid
    for reference in (rows, points):
        table = assess(town, reference, column="truth", design=design, by=districts).districts
        assert (np.abs(table.area_ha - true_areas(town, districts).to_numpy()) <= table.area_ha_ci95).all()


def test_a_raster_is_estimated_from_its_sample_of_pixels(raster):
    truth = (np.random.default_rng(0).random((100, 100)) < 0.4).astype("uint8")
    mapped = truth.copy()
    mapped[:30, 50:] = 0
    path = raster("map.tif", mapped, ["field", "wood"])
    units = sample(path, size=600).table
    row, column = (
        ((5_000_000 - units.geometry.y) // 30).astype(int),
        ((units.geometry.x - 500_000) // 30).astype(int),
    )
    units["reference"] = np.array(["field", "wood"])[truth[row, column]]
    woods = assess(path, units, by=strips(0, 1500, 3000)).districts.query("`class` == 'wood'")
    on_map, on_ground = (0.09 * codes.reshape(100, 2, 50).sum(axis=(0, 2)) for codes in (mapped, truth))
    assert np.allclose(woods.mapped_ha, on_map, rtol=0.002)
    assert (np.abs(woods.area_ha - on_ground) <= woods.area_ha_ci95).all()
    assert woods.area_ha_ci95.max() < (on_ground - on_map).max()
    with pytest.raises(InputError, match="does not overlap the map"):
        assess(path, units, by=strips(9000, 9900))


def test_a_map_of_points_has_no_areas_to_share_out(town):
    with pytest.raises(InputError, match="needs a map of polygons or pixels"):
        assess(town.set_geometry(town.centroid), column="truth", by=strips(0, 5000))


def test_a_network_of_streets_is_not_counted_as_unlabelled_land(town):
    avenues = shapely.MultiLineString([[(500_000, y), (505_000, y)] for y in (4_999_900, 5_004_900)]).buffer(
        5
    )
    town.loc[0, "label"] = None
    network = gpd.GeoDataFrame({"truth": ["park"]}, geometry=[avenues], crs=town.crs)
    both = pd.concat([town, network], ignore_index=True)
    plain, result = (
        assess(rows, column="truth", design="census", by=strips(-50, 5050)) for rows in (town, both)
    )
    for key in ("unlabelled_ha", "unlabelled_left_out", "accuracy_with_unlabelled_as_wrong"):
        assert result[key] == pytest.approx(plain[key], rel=1e-3)
    np.testing.assert_allclose(result.districts.mapped_ha, plain.districts.mapped_ha, rtol=1e-3)
