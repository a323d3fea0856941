"""What a released landloom wrote still opens. `stored` has a folder for each release, on a made-up town."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import pytest
import rasterio

import landloom


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
def truth(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return gpd.read_file("lots.geojson").truth.tolist()


def test_a_project_its_legend_and_its_model_make_the_map_again(truth):
    again = landloom.map_land_use("map/project.toml")
    assert again.table.label.tolist() == truth
    assert (again.legend.colours["shops"], again.legend.classes["wood"].title) == ("#ff0000", "Woodland")
    saved = landloom.map_land_use("lots.geojson", context="zones.geojson", model="map.npz")
    assert saved.table.label.tolist() == truth


def test_a_map_is_drawn_with_its_caption_and_scored_by_its_sample(truth):
    landloom.draw_map("map/landuse.gpkg", "map.svg")
    assert all(
        text in Path("map.svg").read_text("utf-8") for text in ("Three streets", "Woodland", "40 known")
    )
    scores = landloom.assess("map/landuse.gpkg", "sample.csv", "scores.html", column="truth")
    assert "Woodland" in Path("scores.html").read_text("utf-8")
    assert (scores["design"], scores["n"], scores.overall_accuracy) == ("stratified", 12, 1)


def present(name):
    if not Path(name).exists():
        pytest.skip(f"this release's folder has no {name}")
    return name


@pytest.mark.parametrize("name", ["auto.npz", "boosted.npz", "forest.npz", "maxlik.npz", "tree.rules"])
def test_image_models_and_rules_give_the_classes_that_were_written(truth, name):
    stored = {"rules" if name.endswith(".rules") else "model": present(name)}
    result = landloom.classify_image("image.tif", **stored)
    with rasterio.open(result.path) as now, rasterio.open("classes.tif") as then:
        assert now.tags()["CLASS_NAMES"] == then.tags()["CLASS_NAMES"]
        assert (now.read() == then.read()).all()


def test_labels_stay_on_the_blocks_of_an_extract_that_they_were_given_to(truth):
    present("blocks/landuse.gpkg")
    for project in ("blocks/project.toml", "blocks/map/project.toml"):  # the second is written by the first
        table = landloom.map_land_use(project).table
        assert len(table) == 3
        assert table.query("decided_by == 'known'").area_m2.item() == pytest.approx(25_439, abs=1)
    assert len(landloom.make_blocks("town.osm")) > len(table)


def test_labels_by_the_numbers_of_blocks_that_are_gone_land_on_no_other_block(truth):
    Path("blocks/landuse.gpkg").unlink(missing_ok=True)
    result = landloom.map_land_use("blocks/project.toml", dpi=50)
    assert len(result.table) == len(landloom.make_blocks("town.osm"))
    assert "known" not in set(result.table.decided_by)
    assert any("blocks.csv were left out" in note for note in result.summary.notes)


def assert_as_released(name, table, tolerance=0.01):
    then = json.loads(Path("predictions.json").read_text())[name]
    assert table.label.tolist() == then["label"]
    assert table.confidence.tolist() == pytest.approx(then["confidence"], abs=tolerance)


def test_a_building_model_predicts_as_it_did(truth):
    result = landloom.label_buildings("footprints.geojson", model=present("buildings.npz"))
    assert_as_released("buildings.npz", result.table)


@pytest.mark.parametrize("name", ["photos-auto.npz", "photos-paper.npz"])
def test_a_photo_model_predicts_as_it_did(truth, siglip, name):
    # Processors round the encoder's integer products differently.
    assert_as_released(name, landloom.label_photos("photos.csv", model=present(name)).table, 0.05)


def test_a_fusion_model_of_all_four_sources_gives_the_labels_that_it_did(truth, siglip):
    result = landloom.map_land_use(
        "lots.geojson",
        model=present("sources.npz"),
        photos={"path": "photos.csv", "model": "photos-auto.npz"},
        buildings="footprints.geojson",
        image={"path": "image.tif", "model": "auto.npz"},
        aerial="aerial.tif",
    )
    assert (
        result.table.label.tolist()
        == json.loads(Path("predictions.json").read_text())["sources.npz"]["label"]
    )


def test_a_built_up_network_gives_the_mask_that_it_did(truth):
    result = landloom.extract_builtup("aerial.tif", model=present("builtup.onnx"))
    with rasterio.open(result.path) as now, rasterio.open("builtup.tif") as then:
        assert (now.read() == then.read()).mean() > 0.999


def test_an_assessment_is_stated_on_its_map(truth):
    landloom.draw_map("map/landuse.gpkg", "map.svg", assessment=present("assessment.json"))
    assert "100%" in Path("map.svg").read_text("utf-8")
