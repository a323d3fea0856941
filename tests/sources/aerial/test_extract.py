"""Reading, resampling, voting and writing, with a network whose answers are known."""

import json
import pickle

import geopandas as gpd
import numpy as np
import onnx
import pytest
import rasterio
from affine import Affine
from PIL import Image
from rasterio.windows import Window

from landloom import InputError, extract_builtup
from landloom.core.summary import Summary
from landloom.sources.aerial.builtup.design import FORMAT_KEY
from landloom.sources.aerial.builtup.detect import tidy, vote
from landloom.sources.aerial.options import AerialOptions
from landloom.sources.aerial.reading import open_aerial

pytestmark = pytest.mark.filterwarnings("error")


def disc(across=1.0, down=None):
    """400 by 300 m of dark ground with a bright disc of radius 80 m, off centre."""
    x = np.arange(across / 2, 400, across)
    y = np.arange((down or across) / 2, 300, down or across)[:, None]
    return np.where(np.hypot(x - 250, y - 120) < 80, 150, 50).astype(np.uint8)


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1)


@pytest.fixture
def extract(bright_is_built, tmp_path):
    def run(image, **settings):
        return extract_builtup(
            image, tmp_path / "mask.tif", model=bright_is_built, overwrite=True, **settings
        )

    return run


@pytest.mark.parametrize("metres", [0.15, 0.3, 0.98, 1.0, 1.7, 2.5])
def test_mask_lies_on_the_input_grid_at_any_pixel_size(save, extract, metres):
    image = save(disc(metres), metres=metres)
    result = extract(image)
    with rasterio.open(result.path) as mask, rasterio.open(image) as source:
        assert (mask.crs, mask.transform, mask.shape) == (source.crs, source.transform, source.shape)
        assert (mask.nodata, mask.dtypes) == (255, ("uint8",))
        assert json.loads(mask.tags()["CLASS_NAMES"]) == {"0": "open", "1": "built_up"}
        rows, columns = np.nonzero(mask.read(1))
    assert (np.array([columns.mean(), rows.mean()]) + 0.5) * metres == pytest.approx([250, 120], abs=0.5)
    assert result.summary.figures["built_up_ha"] == pytest.approx(np.pi * 0.8**2, rel=0.015)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:2249", Affine(2, 0, 760_000, 0, -2, 2_960_000), (0.6096, 0.6096)),
        ("EPSG:3857", Affine(1.2, 0, 0, 0, -1.2, 8_399_738), (0.6015, 0.6005)),
        ("EPSG:4326", Affine(1e-5, 0, 179.998, 0, -1e-5, -60), (0.558, 1.114)),
        ("EPSG:32633", Affine.translation(5e5, 5e6) @ Affine.rotation(30) @ Affine.scale(0.5), (0.5, 0.5)),
    ],
)
def test_areas_are_ground_measures_in_any_crs(save, extract, tmp_path, crs, transform, metres):
    result = extract(save(disc(*metres), crs=crs, transform=transform), polygons=tmp_path / "patches.gpkg")
    (patch,) = gpd.read_file(tmp_path / "patches.gpkg").itertuples()
    assert patch.area_m2 == pytest.approx(np.pi * 80**2, rel=0.02)
    assert result.summary.figures["built_up_ha"] == pytest.approx(patch.area_m2 / 1e4, rel=1e-4)
    centre = ~transform @ (patch.geometry.centroid.x, patch.geometry.centroid.y)
    assert np.multiply(centre, metres) == pytest.approx([250, 120], abs=1)


def test_tiles_threads_and_pickling_change_nothing(save, extract, monkeypatch):
    image = save(disc(0.7), metres=0.7)
    whole = read(extract(image, workers=1).path)
    monkeypatch.setattr("landloom.sources.aerial.builtup.detect.TILE", 96)
    monkeypatch.setattr("landloom.sources.aerial.reading._READ_SIDE", 200)
    monkeypatch.setattr("landloom.api.builtup._TILE", 100)
    assert (read(extract(image, workers=2).path) != whole).sum() <= 3
    aerial = open_aerial(AerialOptions(path=image), Summary())
    window = Window(160, 30, 50, 50)
    assert np.array_equal(pickle.loads(pickle.dumps(aerial)).read(window), aerial.read(window))


@pytest.mark.parametrize("metres", [0.5, 1.0, 2.0])
@pytest.mark.parametrize(("ground", "fill", "code"), [(105, -9999, 1), (95, 9999, 0), (105, np.nan, 1)])
def test_nodata_stays_nodata_and_does_not_bleed(save, extract, tmp_path, metres, ground, fill, code):
    missing = disc(metres) > 100
    missing[7, 11] = missing[:, :13] = True
    image = save(np.where(missing, fill, ground).astype(np.float32), metres=metres, nodata=fill)
    mask = read(extract(image, probabilities=tmp_path / "p.tif").path)
    assert np.array_equal(mask, np.where(missing, 255, code))
    expected = np.where(missing, np.nan, 1 / (1 + np.exp((100 - ground) / 10)))
    np.testing.assert_allclose(read(tmp_path / "p.tif"), expected, atol=0.011)


def test_alpha_and_an_undeclared_border_are_nodata(save, extract):
    gray = disc()
    gray[:40] = 0
    expected = read(extract(save(gray), nodata=0).path)
    assert np.array_equal(expected == 255, gray == 0)
    rgba = np.array([disc()] * 3 + [(gray > 0) * np.uint8(255)])
    assert np.array_equal(read(extract(save(rgba, photometric="rgb", alpha="yes")).path), expected)


def test_a_shadow_that_is_0_in_one_band_is_not_nodata(save, extract):
    colour = np.array([disc()] * 3)
    colour[2, :10], colour[:, -10:] = 0, 0
    mask = read(extract(save(colour, nodata=0)).path)
    assert (mask[:10] == 0).all() and (mask[-10:] == 255).all()


def test_colour_palette_and_chosen_bands_give_the_same_as_gray(save, extract):
    gray = disc()
    expected = read(extract(save(gray)).path)
    assert np.array_equal(read(extract(save(np.array([gray] * 3))).path), expected)
    stack = save(np.array([200 - gray, 200 - gray, gray, gray, gray]))
    assert np.array_equal(read(extract(stack, bands="3,4").path), expected)
    with rasterio.open(stack, "r+") as dataset:
        dataset.descriptions = ("NIR", "Coastal", "Blue", "Green", "Red")
    assert extract(stack).summary.figures["bands"] == [5, 4, 3]
    indexed = save((gray < 100).astype(np.uint8))
    with rasterio.open(indexed, "r+") as dataset:
        dataset.write_colormap(1, {0: (150, 150, 150, 255), 1: (50, 50, 50, 255)})
    assert np.array_equal(read(extract(indexed).path), expected)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_pictures_and_arrays_take_a_pixel_size(cli, save, extract, bright_is_built, tmp_path):
    gray = disc(0.5)
    expected = read(extract(save(gray, metres=0.5)).path)
    Image.fromarray(gray).save(tmp_path / "plain.png")
    command = (
        "builtup",
        "extract",
        tmp_path / "plain.png",
        "-o",
        tmp_path / "m.tif",
        "--model",
        bright_is_built,
    )
    refused = cli(*command)
    assert refused.status == 2 and "--pixel-size" in refused.err
    assert cli(*command, "--pixel-size", 0.5, "--json").json["area_ha"] == pytest.approx(12)
    assert (read(tmp_path / "m.tif") != expected).mean() < 0.001
    for array in (gray, np.dstack([gray] * 3)):
        assert (read(extract(array, pixel_size=0.5).path) != expected).mean() < 0.001


def test_each_further_vote_moves_the_outline_by_one_mask(save, extract):
    ramp = save(np.tile(np.linspace(50, 150, 400, dtype=np.float32), (64, 1)))
    widths = [read(extract(ramp, votes=votes, min_patch=0).path)[30].sum() for votes in range(1, 9)]
    assert widths == pytest.approx([200 + 24 * (5 - votes) for votes in range(1, 9)], abs=1)


def test_vote_counts_masks():
    logits = np.random.default_rng(0).normal(size=(8, 20, 20)).astype(np.float32)
    for votes in range(1, 9):
        assert np.array_equal(vote(logits, votes) > 0, (logits > 0).sum(axis=0) >= votes)


def test_tidy_fills_only_small_enclosed_holes_and_drops_small_patches():
    built, valid = np.zeros((20, 30), bool), np.ones((20, 30), bool)
    built[:, :20] = True
    built[10:14, 10:14] = built[0, 5] = built[16, 3:5] = valid[16, 4] = False
    built[10:13, 24:27] = True
    expected = built.copy()
    built[3:6, 3:6], built[3:5, 24:26] = False, True
    assert np.array_equal(tidy(built, valid, min_patch=5, min_hole=10), expected)


def test_an_image_smaller_than_a_patch_keeps_its_class(save, extract):
    assert (read(extract(save(np.full((5, 21), 150, np.uint8))).path) == 1).all()


@pytest.mark.parametrize(
    ("profile", "flags", "message"),
    [
        ({"metres": 10}, [], "landloom image classify"),
        ({"metres": 30}, ["--pixel-size", 1], "is georeferenced"),
        ({"metres": 1e-5}, [], "Check its CRS"),
        ({"crs": None}, [], "--crs"),
        ({"nodata": 50}, [], "nothing but nodata"),
        ({}, ["--votes", 9], "8"),
        ({}, ["--bands", "2"], "no band 2"),
        ({}, ["--model", "absent.onnx"], "does not exist"),
        ({}, ["--probabilities", "p.png"], ".tif"),
        ({}, ["--polygons", "p.doc"], ".gpkg"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(cli, save, tmp_path, profile, flags, message):
    image = save(np.full((40, 40), 50, np.uint8), **profile)
    outcome = cli("builtup", "extract", image, "-o", tmp_path / "mask.tif", *flags)
    assert outcome.status == 2 and message in outcome.err
    assert list(tmp_path.iterdir()) == [image]


def test_a_satellite_product_is_sent_to_its_command(tmp_path):
    (tmp_path / "LC08_L2SP").mkdir()
    with pytest.raises(InputError, match="landloom image classify"):
        extract_builtup(tmp_path / "LC08_L2SP", tmp_path / "mask.tif")


def test_an_image_past_the_limit_is_refused_unread(tmp_path):
    size = {"width": 60_000, "height": 60_000, "count": 1, "dtype": "uint8"}
    place = {"crs": "EPSG:32633", "transform": Affine(2, 0, 5e5, 0, -2, 5e6)}
    rasterio.open(tmp_path / "huge.tif", "w", **size, **place, tiled=True, sparse_ok=True).close()
    with pytest.raises(InputError, match="limit of 10,000 km2"):
        extract_builtup(tmp_path / "huge.tif", tmp_path / "mask.tif")


def test_outputs_are_not_replaced_unasked_and_never_the_input(save, tmp_path):
    image, earlier = save(disc()), save(disc(), "p.tif")
    with pytest.raises(InputError, match="overwrite=True"):
        extract_builtup(image, tmp_path / "mask.tif", probabilities=earlier)
    with pytest.raises(InputError, match="one of the inputs"):
        extract_builtup(image, image, overwrite=True)


@pytest.mark.parametrize(("properties", "message"), [({}, "not a built-up"), ({FORMAT_KEY: "9"}, "format 9")])
def test_other_networks_are_refused(save, bright_is_built, tmp_path, properties, message):
    model = onnx.load(bright_is_built)
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(InputError, match=message):
        extract_builtup(save(disc()), tmp_path / "mask.tif", model=tmp_path / "other.onnx")


def test_open_land_gives_an_empty_layer_of_polygons(save, extract, tmp_path):
    extract(save(np.full((64, 64), 50, np.uint8)), polygons=tmp_path / "none.gpkg")
    assert gpd.read_file(tmp_path / "none.gpkg").empty
