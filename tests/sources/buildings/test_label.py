import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import LineString, Point, box

from landloom import InputError, label_buildings, measure_buildings
from landloom.sources.buildings import measures, model, paper
from landloom.sources.buildings.options import CLASSES

P = [f"p_{name}" for name in CLASSES]


@pytest.fixture(scope="module")
def plain(town):
    return label_buildings(town).table


def test_houses_are_told_from_halls(town, plain):
    assert set(plain["label"][town["kind"] == "house"]) == {"residential"}
    assert set(plain["label"][town["kind"] == "hall"]) <= {"industrial", "commercial"}
    assert plain[P].sum(axis=1).to_numpy() == pytest.approx(1)
    assert (plain["confidence"] == plain[P].max(axis=1)).all()


@pytest.mark.parametrize("crs", [4326, 3857, "+proj=tmerc +lon_0=9 +units=us-ft"])
def test_the_crs_and_the_order_of_rows_do_not_matter(town, plain, crs):
    table = label_buildings(town.to_crs(crs).sample(frac=1, random_state=0)).table.sort_index()
    assert table.crs == crs and table["effective_width"].to_numpy() == pytest.approx(
        plain["effective_width"], rel=1e-4
    )
    assert np.abs(table[P] - plain[P]).to_numpy().mean() < 0.003


def test_batches_and_threads_change_nothing(town, plain, monkeypatch):
    monkeypatch.setattr(measures, "PATCH_SIZE", 50)
    monkeypatch.setattr(model, "PATCH_SIZE", 50)
    assert label_buildings(town, workers=2).table[P].equals(plain[P])


def test_every_row_comes_out(cli, layer, tmp_path):
    house, bow_tie = box(0, 0, 9, 12), shapely.Polygon([(20, 0), (30, 12), (30, 0), (20, 12)])
    odd = [
        house,
        bow_tie,
        house,
        shapely.force_3d(box(40, 0, 49, 12), 5),
        box(60, 0, 69, 9) | box(80, 0, 89, 9),
    ]
    unusable = [None, shapely.Polygon(), Point(5, 30), box(0, 100, 9000, 9000)]
    rows = layer(odd + unusable, label=list("abcdefghi"))
    rows.to_parquet(tmp_path / "in.parquet")
    summary = cli("buildings", "label", tmp_path / "in.parquet", "-o", tmp_path / "out.gpkg", "--json").json
    out = gpd.read_file(tmp_path / "out.gpkg", layer="buildings")
    assert out["label_input"].tolist() == list("abcdefghi") and out.crs == rows.crs
    assert out["label"].notna().tolist() == [True] * 5 + [False] * 4
    assert out.geometry[1].equals_exact(rows.geometry[1], 0) and out.loc[0, P].equals(out.loc[2, P])
    assert summary["unlabelled"] == sum(map(len, summary["skipped"].values())) == 4
    again = cli("buildings", "label", tmp_path / "in.parquet", "-o", tmp_path / "out.gpkg")
    assert again.status == 2 and "--overwrite" in again.err


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_one_footprint_is_enough(layer, method):
    assert label_buildings(layer([box(0, 0, 9, 12)]), method=method).table["label"].notna().all()


def test_shapes_that_cannot_be_buildings_are_refused(town):
    with pytest.raises(InputError, match="degrees taken for metres"):
        label_buildings(town.to_crs(4326).set_crs(3857, allow_override=True))
    with pytest.raises(InputError, match="metres taken for degrees"):
        label_buildings(gpd.GeoSeries([box(0, 0, 9, 12)], crs=4326))
    with pytest.raises(InputError, match="no polygons"):
        label_buildings(town.centroid)


def test_known_labels_are_kept_and_teach_the_city(town):
    truth = town["kind"].map({"house": " Residential", "hall": "PUBLIC"})
    known = truth.where(np.random.default_rng(0).random(len(town)) < 0.8)
    known[0] = "industrial"
    table = label_buildings(town.assign(use=known), known="use").table
    assert table.loc[0, ["label", "confidence", "decided_by"]].tolist() == ["industrial", 1, "known"]
    assert (table["label"] == truth.str.strip().str.lower())[known.isna()].all()


def test_labels_of_rare_classes_alone_do_not_take_over_the_town(town):
    known = pd.Series("commercial", town.index).where(town["kind"] == "hall")
    assert set(label_buildings(town, known=known).table["label"][known.isna()]) == {"residential"}


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_own_classes_come_from_a_table(town, tmp_path, method):
    rows = town.assign(ref=[f"0{i}" for i in town.index])
    rows[["ref", "kind"]][::3].to_csv(tmp_path / "known.csv", index=False)
    table = label_buildings(rows, known=tmp_path / "known.csv", id="ref", method=method).table
    assert (table["label"] == town["kind"]).all() and "p_residential" not in table


def test_a_saved_model_labels_another_place(town, tmp_path):
    path = tmp_path / "town.model"
    label_buildings(town, known=town["kind"][::2], save_model=path)
    table = label_buildings(town.rotate(40, origin=town.geometry[0].centroid), model=path).table
    assert (table["label"] == town["kind"]).all()
    with pytest.raises(InputError, match="the model lacks: barn"):
        label_buildings(town, model=path, known=pd.Series({0: "barn"}))
    with pytest.raises(InputError, match="Give `known`"):
        label_buildings(town, save_model=tmp_path / "nothing.model")


def test_a_shed_follows_its_main_building(layer):
    rows = layer([box(0, 0, 20, 40), box(24, 0, 28, 5)], use=["public", None])
    assert label_buildings(rows, known="use").table.loc[1, ["label", "decided_by"]].tolist() == [
        "public",
        "main building",
    ]


def test_a_market_square_and_a_main_street_favour_shops_beside_them(town, plain, layer):
    square = layer([box(-60, 0, -10, 40)], type=["Market square"])
    streets = layer(
        [LineString([(0, 408), (350, 408)]), LineString([(0, 200), (350, 200)])],
        highway=["primary", "service"],
    )
    table = label_buildings(town, context=[square, streets]).table
    beside = (town.distance(square.geometry[0]) <= 30) | (town.distance(streets.geometry[0]) <= 20)
    assert ((table["p_commercial"] > 1.3 * plain["p_commercial"]) == beside).all()
    with pytest.raises(InputError, match="Nothing in"):
        label_buildings(town, context=layer([Point(0, 0)], species=["oak"]))
    with pytest.raises(InputError, match="does not overlap"):
        label_buildings(town, context=layer([Point(90_000, 0)], amenity=["school"]))


def test_the_papers_probabilities_fall_with_distance_from_the_centroids():
    point = np.array([11.0, 1.0])
    energy = paper.local_energy(pd.DataFrame([point], columns=paper.MEASURES), np.array([-1]), list(CLASSES))[
        0
    ]
    product = energy * np.linalg.norm((point - paper.CENTROIDS) / paper.SPREAD, axis=1)
    assert energy.sum() == pytest.approx(1) and product == pytest.approx(product[0])


def test_the_papers_field_corrects_an_odd_house(layer):
    houses = [
        box(x, y, x + (11 if x == y == 40 else 8), y + 14)
        for x in range(0, 100, 20)
        for y in range(0, 100, 20)
    ]
    local, whole = (
        label_buildings(layer(houses), method="paper", no_field=f).table["label"] for f in (True, False)
    )
    assert local[12] == "commercial" and set(whole) == {"residential"}


def test_measures_are_true_on_the_ground(cli, layer, tmp_path):
    ell = box(0, 0, 30, 10) | box(0, 0, 10, 30)
    rows = layer([ell, None, ell]).to_crs(3857)
    table = measure_buildings(rows).table
    wanted = {"area_m2": 500, "effective_width": 10, "branching_degree": 1, "corners": 6, "courtyards": 0}
    assert table.loc[2, list(wanted)].to_dict() == pytest.approx(wanted, rel=2e-3)
    rows.to_file(tmp_path / "in.gpkg")
    outcome = cli(
        "buildings",
        "measure",
        tmp_path / "in.gpkg",
        "-o",
        tmp_path / "out.gpkg",
        "--shape",
        "centre-line",
        "--json",
    )
    assert outcome.json["unmeasured"] == 1
    assert gpd.read_file(tmp_path / "out.gpkg").to_crs(32632).length[0] == pytest.approx(50, abs=0.1)


def test_a_place_that_the_model_never_saw_beats_all_residential(data):
    place = gpd.read_parquet(data / "buildings" / "us_newport_news.parquet")[30_000:45_000]
    labels, scored = label_buildings(place.geometry).table["label"], place["use"].notna()
    assert (labels == place["use"])[scored].mean() > (place["use"] == "residential")[scored].mean()
