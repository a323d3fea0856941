import pickle
import tomllib
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC

from landloom import InputError, load_legend, map_land_use
from landloom.sources.context.source import ContextSource

FILES = ["landuse.gpkg", "landuse.qml", "map.html", "map.pdf", "map.png", "project.toml", "report.html"]


def regions(folder):
    return gpd.read_file(Path(folder, "landuse.gpkg"), layer="regions")


def test_the_command_writes_a_map_that_its_project_file_makes_again(town, cli, monkeypatch):
    flags = ["--context", "codes.gpkg", "--known", "use", "--folds", "part", "--seed", 3, "--dpi", 50]
    said = cli("map", "lots.gpkg", *flags, "--save-model", "m.model", "-o", "out", "--json").json
    first = regions("out")
    assert sorted(path.name for path in Path("out").iterdir()) == FILES
    assert first.label.tolist() == town.truth.tolist()
    assert first.area_m2.round().isin([900, 901]).all()
    assert_geodataframe_equal(first[town.columns], gpd.read_file("lots.gpkg"), check_dtype=False)
    assert (said["cross_validation"]["folds"], said["cross_validation"]["n"]) == (3, 40)

    monkeypatch.chdir("out")
    assert cli("map", "../out/project.toml").status == 0
    assert_geodataframe_equal(regions("map"), first)
    applied = map_land_use("../lots.gpkg", context="../codes.gpkg", model="../m.model")
    assert applied.table.label.tolist() == town.truth.tolist()


def test_a_map_of_objects_in_memory_can_be_made_again(town):
    zones, known = gpd.read_file("zoning.gpkg"), pd.Series({7: "Water"})
    first = map_land_use(town, "out", context=zones, known=known, legend=load_legend("urban"), dpi=50)
    again = map_land_use("out/project.toml", "again")
    assert first.table.label[7] == "water"
    assert_geodataframe_equal(again.table, first.table, check_dtype=False)
    assert tomllib.loads(Path("out/project.toml").read_text())["regions"] == {
        "path": "inputs/regions.parquet"
    }


def test_every_row_comes_back_in_order(town):
    rows = town.assign(label="mine").set_axis(range(200, 140, -1))
    rows.loc[[200, 199], "geometry"] = [None, shapely.Point(500_010, 5_000_010)]
    table = map_land_use(rows, context="zoning.gpkg").table
    assert table.index.equals(rows.index)
    assert table.label.fillna("").tolist() == ["", "", *town.truth[2:]]
    assert set(table.label_input) == {"mine"}


def test_the_classes_are_those_of_the_known_labels_unless_a_legend_is_given(town):
    known = pd.DataFrame({"lot": ["001", "011"], "land_use": ["Homes", "forest"]})
    own = map_land_use(town, context="zoning.gpkg", known=known, id="lot")
    assert own.legend.names == ["Homes", "forest"]
    given = map_land_use(town, context="zoning.gpkg", known=known, id="lot", legend="urban")
    assert given.legend.names == [*load_legend("urban").names, "Homes"]
    assert given.table.label[[1, 5]].tolist() == ["Homes", "commercial"]


def test_corrections_from_the_page_do_not_shrink_the_legend(town):
    Path("fixed.csv").write_text("row,lon,lat,label,origin\n1,0,0,public,corrected\n9,0,0,water,corrected\n")
    result = map_land_use(town, context="zoning.gpkg", known="fixed.csv")
    assert result.legend.names == load_legend("urban").names
    assert result.table.label[[0, 8]].tolist() == ["public", "water"]
    assert result.table.label.drop([0, 8]).tolist() == town.truth.drop([0, 8]).tolist()


def test_points_are_learned_from(town):
    points = gpd.GeoDataFrame({"kind": town.truth.str[1:4]}, geometry=town.centroid)
    table = map_land_use(town, context={"survey": points}, known="use").table
    assert table.label.tolist() == town.truth.tolist()


def test_known_labels_alone_are_enough(town):
    result = map_land_use(town, known="use")
    assert set(result.table.decided_by) <= {"known", "shape", "neighbours"}
    assert (result.table.label == town.truth).mean() > 0.85


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--context", "far.gpkg"], "does not overlap the regions (longitude 15.0"),
        (["--known", "usage"], "no column 'usage'"),
        (["--known", "tags"], "needs an OpenStreetMap extract"),
        (["--known", "use", "--folds", "one"], "2 to 100 folds"),
        (["--save-model", "m.model"], "needs something to learn"),
        (["--model", "lots.gpkg"], "not a whole landloom model"),
        (["--id", "parcel"], "no column 'parcel'"),
        (["--clip", "zoning.gpkg"], "is not one"),
        (["--set", "fusion.save_model=codes.gpkg"], "--overwrite"),
    ],
)
def test_faults_stop_the_run_before_the_long_work(town, cli, monkeypatch, flags, message):
    town.assign(one=1).to_file("lots.gpkg")
    town[["truth"]].set_geometry(town.translate(90_000)).to_file("far.gpkg")
    monkeypatch.setattr(ContextSource, "evidence", lambda self: pytest.fail("the long work began"))
    outcome = cli("map", "lots.gpkg", "--context", "zoning.gpkg", *flags, "-o", "out")
    assert outcome.status == 2
    assert message in outcome.err
    assert not Path("out").exists()


def test_earlier_results_survive_a_refusal_and_a_failure(town, monkeypatch):
    Path("out").mkdir()
    Path("out/map.html").write_text("earlier")
    with pytest.raises(InputError, match="overwrite=True"):
        map_land_use(town, "out", context="zoning.gpkg")
    monkeypatch.setattr("landloom.publish.folder.publish_map", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        map_land_use(town, "out", context="zoning.gpkg", overwrite=True)
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]


def at(points, table):
    return points.sjoin(table.to_crs(points.crs))


def test_an_extract_alone_becomes_a_map_of_blocks(extract):
    path, truth = extract
    result = map_land_use(path)
    found = at(truth, result.table)
    assert found.label.tolist() == truth.truth.tolist()
    assert set(result.summary.figures["sources"]) == {"buildings", "tags"}
    assert any("OpenStreetMap" in credit for credit in result.summary.credits)


def test_tags_that_are_the_known_labels_do_not_flatter_the_accuracy(extract):
    path, truth = extract
    result = map_land_use(path, known="tags")
    found = at(truth, result.table)
    assert (found.decided_by == "known").sum() == 24
    assert (
        found.label[found.decided_by == "known"].tolist() == found.truth[found.decided_by == "known"].tolist()
    )
    # The blocks are alike and their uses random, so only a tag could tell them apart.
    assert result.summary.figures["cross_validation"]["overall_accuracy"] < 0.75


def test_a_street_network_among_the_lots_is_not_taken_for_one(town):
    lines = [shapely.box(0, at, 900, at + 8) for at in range(0, 901, 100)]
    grid = shapely.union_all([*lines, *shapely.transform(lines, lambda xy: xy[:, ::-1])])
    streets = gpd.GeoDataFrame(geometry=gpd.GeoSeries([grid], crs=town.crs).translate(500_000, 5_000_150))
    table = map_land_use(pd.concat([town, streets]), known="use").table
    assert table.label.isna().tolist() == [False] * 60 + [True]


def test_corrections_follow_their_places_when_the_rows_have_changed(town):
    spots = town.centroid.to_crs(4326)[[0, 8]]
    fixed = {
        "row": [1, 9],
        "lon": spots.x,
        "lat": spots.y,
        "label": ["public", "water"],
        "origin": "corrected",
    }
    result = map_land_use(town[::-1], context="zoning.gpkg", known=pd.DataFrame(fixed))
    assert result.table.query("decided_by == 'known'").label.to_dict() == {0: "public", 8: "water"}


def test_known_labels_that_displace_a_projects_own_are_noted(town):
    map_land_use("lots.gpkg", "out", context="zoning.gpkg", known="use", id="lot", dpi=50)
    Path("mine.csv").write_text("lot,label\n001,public\n")
    result = map_land_use("out/project.toml", known="mine.csv", dpi=50)
    assert any("the project's own (use)" in note for note in result.summary.notes)


def test_a_result_opens_its_tables_and_takes_any_classifier(town):
    rows = town.set_axis(range(200, 140, -1))
    result = map_land_use(rows, context="codes.gpkg", known="use", estimator=RandomForestClassifier(20))
    assert "RandomForestClassifier" in result.summary.method
    assert result.table.label.tolist() == town.truth.tolist()
    assert result.features.index.equals(rows.index)
    assert (
        result.features.filter(like="is:R1").iloc[:, 0].round().tolist()
        == (rows.truth == "residential").tolist()
    )
    assert result.out_of_fold.notna().all(axis=1).equals(rows.use.notna())
    assert pickle.loads(pickle.dumps(result)).table.equals(result.table)
    with pytest.raises(InputError, match="predict_proba"):
        map_land_use(rows, known="use", estimator=LinearSVC())
