import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import InputError, assess


def by_hand(town):
    right = town.label == town.truth
    return pytest.approx((right.mean(), np.average(right, weights=town.area)), abs=1e-4)


def scores(result):
    return result.overall_accuracy, result.area_weighted_accuracy


@pytest.mark.parametrize("form", ["own column", "table", "polygons", "shrunk polygons", "points", "lon lat"])
def test_every_form_of_reference_gives_the_same_scores(town, form):
    truth = town[["code", "truth", "geometry"]].sample(frac=1, random_state=0)
    truth["truth"] = " " + truth.truth.str.upper()
    inside = truth.centroid.to_crs(4326)
    reference = {
        "own column": None,
        "table": pd.DataFrame(truth[["code", "truth"]]),
        "polygons": truth.to_crs(3857),
        "shrunk polygons": truth.set_geometry(truth.scale(0.8, 0.8)),
        "points": truth.set_geometry(inside),
        "lon lat": pd.DataFrame({"truth": truth.truth, "Latitude": inside.y, "LNG": inside.x}),
    }[form]
    result = assess(town, reference, column="truth", id="code" if form == "table" else None)
    assert scores(result) == by_hand(town)
    assert result.n == 600
    assert result.area_weighted_accuracy_ci95 is None


def test_areas_are_true_in_web_mercator(town):
    result = assess(town.to_crs(3857), column="truth", design="census")
    parks = town.area[town.truth == "park"].sum() / 1e4
    assert result["classes"]["park"]["area_ha"] == pytest.approx(parks, rel=0.002)
    assert result["classes"]["park"]["area_ha_ci95"] == 0


def test_known_and_unlabelled_rows_are_left_out_and_counted(town):
    town["decided_by"] = np.where(town.index < 100, "known", "photos")
    town.loc[100:149, "label"] = None
    result = assess(town, column="truth")
    assert scores(result) == by_hand(town[150:])
    assert (result.known_left_out, result.unlabelled_left_out) == (100, 50)
    assert result.accuracy_with_unlabelled_as_wrong == pytest.approx(result.overall_accuracy * 450 / 500)


def test_blocks_against_parcels_count_every_piece_by_area():
    blocks = gpd.GeoDataFrame(
        {"label": ["a", "b"]}, geometry=shapely.box([0, 100], 0, [100, 200], 100), crs=32631
    )
    parcels = gpd.GeoDataFrame(
        {"use": ["a", "b"]}, geometry=shapely.box([0, 70], 0, [70, 101], 100), crs=32631
    )
    result = assess(blocks, parcels, column="use")
    assert result.n == 1  # the second block is only grazed
    assert scores(result) == pytest.approx((1, 0.7), abs=1e-4)


def test_stacked_and_broken_shapes_stop_nothing(town):
    town.loc[1, "geometry"] = town.geometry[0]
    town.loc[2, "geometry"] = None
    town.loc[3, "geometry"] = shapely.Polygon(
        [(5e5, 4e6), (5e5 + 9, 4e6 + 9), (5e5 + 9, 4e6), (5e5, 4e6 + 9)]
    )
    town.loc[:1, "truth"] = town.loc[:1, "label"] = ["home", "park"]
    result = assess(town, town[["truth", "geometry"]], column="truth")
    assert result.overall_accuracy == pytest.approx((town.label == town.truth).drop(2).mean())


def test_photos_join_by_file_or_fall_in_polygons(town, tmp_path, cli):
    inside = town.centroid.to_crs(4326)
    photos = pd.DataFrame({"file": town.code + ".jpg", "lon": inside.x, "lat": inside.y, "label": town.label})
    photos.to_csv(tmp_path / "photos.csv", index=False)
    pd.DataFrame({"file": photos.file, "land_use": town.truth})[::-1].to_csv(tmp_path / "truth.csv", sep=";")
    joined = cli("assess", tmp_path / "photos.csv", tmp_path / "truth.csv", "--json").json
    placed = assess(photos, town, column="truth")
    assert joined["overall_accuracy"] == placed.overall_accuracy == (town.label == town.truth).mean()
    assert joined["area_weighted_accuracy"] is None


def test_regions_against_a_raster(raster):
    truth = raster(
        "truth.tif", np.array([[0, 0, 0, 1]] * 2, np.uint8), ["a", "b"], pixel=10, corner=(5e5, 20)
    )
    shapes = shapely.box([5e5, 5e5 + 15], 0, [5e5 + 15, 5e5 + 40], 20)
    regions = gpd.GeoDataFrame({"label": ["a", "b"]}, geometry=shapes, crs=32633)
    assert scores(assess(regions, truth)) == pytest.approx((0.5, 25 / 40), abs=1e-4)


def test_a_class_on_one_side_only_is_kept_and_explained():
    rows = pd.DataFrame({"label": ["a", "a", "b"], "truth": ["a", "c", "a"]})
    result = assess(rows, column="truth")
    assert result["classes"]["b"]["recall"] is result["classes"]["c"]["precision"] is None
    assert sum("cannot be estimated" in note for note in result.summary.notes) == 2
    assert assess(rows, column="truth", recode={"C": "a"}).overall_accuracy == pytest.approx(2 / 3)


def test_the_command_prints_the_matrix_and_writes_reports(town, tmp_path, cli):
    town.replace("shop", "=<b>shop").to_file(tmp_path / "map.gpkg")
    command = ("assess", tmp_path / "map.gpkg", "--column", "truth", "-o")
    shown = cli(*command, tmp_path / "scores.csv")
    assert "Kappa" in shown.out and f"{((town.label == 'home') & (town.truth == 'home')).sum()}" in shown.out
    assert "\n'=<b>shop," in (tmp_path / "scores.csv").read_text()
    assert cli(*command, tmp_path / "scores.csv").status == 2
    cli(*command, tmp_path / "scores.json")
    assert json.loads((tmp_path / "scores.json").read_text())["n"] == 600
    assert "<b>" not in assess(tmp_path / "map.gpkg", column="truth")._repr_html_()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda town: town[["truth"]], {}, "`id`"),
        (lambda town: town, {"column": "use"}, "no column 'use'"),
        (lambda town: town, {"column": "label"}, "map's own label"),
        (lambda town: town.assign(truth=None), {}, "is empty"),
        (lambda town: town.assign(truth="wood"), {}, "`recode"),
        (lambda town: town.set_geometry(town.translate(90_000)), {}, "does not overlap"),
        (lambda town: town[:9].set_crs(None, allow_override=True), {}, "`crs`"),
        (lambda town: town.assign(code="x" + town.code), {"id": "code"}, "No code"),
    ],
)
def test_bad_input_names_its_cause(town, change, options, message):
    with pytest.raises(InputError, match=message):
        assess(town, change(town), **{"column": "truth", **options})
