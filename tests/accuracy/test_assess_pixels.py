import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from PIL import Image
from pyproj import Geod

from landloom import InputError, assess, sample


def points_at(rows, columns, labels, pixel=30):
    xy = shapely.points(500_000 + (columns + 0.5) * pixel, 5_000_000 - (rows + 0.5) * pixel)
    return gpd.GeoDataFrame({"reference": labels}, geometry=xy, crs=32633)


def test_every_figure_of_olofsson_2014(data, raster):
    example = json.loads((data / "olofsson2014.json").read_text())
    names, published = example["classes"], example["published_secondhand"]
    counts = np.array(example["counts_rows_map_cols_reference"])
    codes = np.repeat(np.arange(4, dtype=np.uint8), example["mapped_pixels"])
    path = raster("map.tif", codes.reshape(2500, 4000), names)
    cells = np.concatenate([np.flatnonzero(codes == code)[: row.sum()] for code, row in enumerate(counts)])
    points = points_at(*np.divmod(cells, 4000), np.concatenate([np.repeat(names, row) for row in counts]))
    result = assess(path, points, design="stratified")

    table = result.table.loc[names]
    ours = {
        "overall": result.area_weighted_accuracy,
        "overall_ci95": result.area_weighted_accuracy_ci95,
        **{f"users{end}": table[f"precision{end}"] for end in ("", "_ci95")},
        **{f"producers{end}": table[f"recall{end}"] for end in ("", "_ci95")},
        **{f"area_ha{end}": table[f"area_ha{end}"] for end in ("", "_ci95")},
    }
    for key, value in ours.items():
        by_area = key.startswith("area")
        assert np.round(value, 1 if by_area else 4).tolist() == example["recomputed"][key]
        if key in published:
            assert np.round(value, 0 if by_area else 2).tolist() == published[key]
    plan = published["sample_size"]
    guesses = dict(zip(names, plan["expected_users"], strict=True))
    assert len(sample(path, margin=1.96 * plan["target_se"], class_accuracy=guesses).table) == plan["n"]


def test_a_pixel_sample_goes_through_a_table_and_back(raster, tmp_path, cli):
    codes = np.zeros((1100, 40), np.uint8)
    codes[1000:] = 1
    codes[:, :4] = 255
    path = raster("map.tif", codes, ["land", "water"])
    assert cli("sample", path, "-o", tmp_path / "s.csv", "--size", 200, "--json").json["drawn"]["water"] == 30
    table = gpd.pd.read_csv(tmp_path / "s.csv")
    assert not table.duplicated(["lon", "lat"]).any()
    table.assign(reference=table.stratum).to_csv(tmp_path / "s.csv", sep=";", decimal=",", index=False)
    result = cli("assess", path, tmp_path / "s.csv", "--json").json
    assert (result["n"], result["overall_accuracy"]) == (200, pytest.approx(1))
    assert result["classes"]["water"]["area_ha"] == pytest.approx(100 * 36 * 0.09)
    assert 0 < result["area_weighted_accuracy_ci95"] < 0.03
    assert all(entry["area_ha_ci95"] > 0 for entry in result["classes"].values())


def test_points_give_no_interval_or_area_without_a_design(raster):
    path = raster("map.tif", np.array([[0, 1, 255]], np.uint8), ["land", "water"])
    result = assess(path, points_at(np.zeros(4), np.arange(4), [0, 0, 1, 1]))
    assert (result.n, result.overall_accuracy) == (2, 0.5)
    assert result.area_weighted_accuracy_ci95 is result["classes"]["land"]["area_ha"] is None
    assert result.summary.skipped == {"reference rows off the map or on nodata": ["row 3", "row 4"]}


def test_a_class_with_no_point_is_not_given_an_area(raster):
    path = raster("map.tif", np.array([[0, 0, 0, 1]], np.uint8), ["land", "water"])
    result = assess(path, points_at(np.zeros(2), np.arange(2), ["land", "water"]), design="stratified")
    assert result["classes"]["water"]["area_ha"] is None
    assert any("stands for 75.0% of the map" in note for note in result.summary.notes)


def test_polygons_count_their_pixels_and_a_tiny_one_its_share(raster):
    path = raster("map.tif", np.array([[0, 0, 1, 1]] * 2, np.uint8), ["a", "b"], pixel=10, corner=(5e5, 20))
    shapes = [shapely.box(5e5, 0, 5e5 + 30, 20), shapely.box(5e5 + 31, 0, 5e5 + 33, 10)]
    truth = gpd.GeoDataFrame({"land_use": ["a", "b"]}, geometry=shapes, crs=32633).to_crs(4326)
    result = assess(path, truth)
    assert result.matrix.to_numpy() == pytest.approx(np.array([[4, 2], [0, 0.2]]), abs=1e-3)
    with pytest.raises(InputError, match="needs a sample of points"):
        assess(path, truth, design="random")


def test_a_built_up_mask_by_pixel_and_by_block(raster, tmp_path):
    truth = np.zeros((128, 1100), np.uint8)
    truth[:64, :1024] = 1
    mask = truth.copy()
    mask[:64, :40] = 0  # most of one block, and
    mask[64:, 1030:1040] = 1  # a little of another
    Image.fromarray(truth * 255).save(tmp_path / "truth.png")
    result = assess(raster("mask.tif", mask, ["open", "built_up"], pixel=1), tmp_path / "truth.png")
    overlaps = [((mask == c) & (truth == c)).sum() / ((mask == c) | (truth == c)).sum() for c in (0, 1)]
    assert (result.overall_accuracy, result.mean_iou) == pytest.approx(
        ((mask == truth).mean(), np.mean(overlaps))
    )
    assert result.block_accuracy == pytest.approx(33 / 34)  # the last, narrow column is no block
    assert result.block_mean_iou == pytest.approx((15 / 16 + 18 / 19) / 2)


def test_a_reference_on_another_grid_is_matched_by_name(raster):
    codes = np.random.default_rng(0).integers(0, 2, (20, 30)).astype(np.uint8)
    finer = (1 - codes).astype(np.int16).repeat(3, 0).repeat(3, 1)[:, 30:]
    truth = raster("truth.tif", finer, ["B", "A"], pixel=10, corner=(500_300, 5_000_000))
    result = assess(raster("map.tif", codes, ["a", "b"]), truth)
    assert (result.n, result.overall_accuracy) == (400, 1)


def test_pixels_in_degrees_shrink_towards_the_pole(raster):
    codes = np.repeat(np.array([0, 1], np.uint8), 300)[:, None].repeat(10, 1)
    path = raster("map.tif", codes, pixel=0.1, crs=4326, corner=(179.5, 60))
    area = assess(path, path).table.area_ha
    north = abs(Geod(ellps="WGS84").polygon_area_perimeter([0, 1, 1, 0], [30, 30, 60, 60])[0]) / 1e4
    assert area["0"] == pytest.approx(north, rel=0.002)


def test_a_raster_of_measurements_is_refused(raster):
    path = raster("ndvi.tif", np.linspace(0, 1, 100, dtype=np.float32).reshape(10, 10))
    with pytest.raises(InputError, match="not a class raster"):
        sample(path)
