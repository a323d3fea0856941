"""A saved model on an image other than the one that it learned from."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.features import geometry_mask

from landloom import InputError, Raster, classify_image
from landloom.learning.saving import load_model, save_model
from landloom.sources.image import novelty

SNOW = np.array([9000, 9000, 9000, 8000, 500])[:, None, None]


@pytest.fixture(scope="module")
def model(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    classify_image(planted.image, examples=planted.examples, method="maxlik", save_model=path)
    return path


def hazy(values):
    """Another day's light: haze, and a gain for each band."""
    noise = np.random.default_rng(1).normal(0, 10, values.shape)
    return np.where(values > 0, values * np.linspace(0.6, 1.4, 5)[:, None, None] + 900 + noise, np.nan)


def test_another_light_is_undone_and_real_change_is_kept(planted, tools, model):
    values, truth = planted.values.astype(float), planted.truth + 1
    values[:, 10:, :25], truth[10:, :25] = values[:, 10:, 30:55], 2  # most of the forest is built on
    values[:, 40:50, 70:80] = SNOW
    # The bands come in another order, too.
    result = classify_image(tools.raster(hazy(values)[::-1], tools.bands[::-1]), model=model, scale=1e-4)
    codes = tools.read(result)
    assert (codes[40:50, 70:80] == 255).all()
    assert 100 <= result.summary.figures["unlike_training_pixels"] < 150
    assert np.mean(codes == truth) > 0.97
    assert "unlike anything" in " ".join(result.summary.notes)


def test_a_part_of_the_same_image_is_not_stretched_to_look_like_the_whole(planted, tools, model):
    result = classify_image(
        tools.raster(planted.values[:, :, :30], tools.bands, nodata=0), model=model, scale=1e-4
    )
    assert np.array_equal(tools.read(result), tools.read(classify_image(planted.image, model=model))[:, :30])
    assert not result.summary.notes


def test_other_ground_is_classed_only_where_it_is_like_the_training_image(planted, tools, model):
    def elsewhere(values):
        image = Raster.from_array(
            values, tools.transform @ Affine.translation(500, 0), 32633, names=tools.bands
        )
        return classify_image(image, model=model, scale=1e-4)

    result = elsewhere(planted.values[:, 3:, ::-1])
    assert np.mean(tools.read(result) == planted.truth[3:, ::-1] + 1) > 0.99
    assert "too little unchanged ground" in result.summary.notes[0]
    with pytest.raises(InputError, match="too unlike the model's training image"):
        elsewhere(planted.values + SNOW)


def test_a_model_with_no_record_of_its_image_refuses_another_light_until_given_it(
    planted, tools, model, tmp_path
):
    meta, arrays = load_model(model, "image")
    del meta["bands"]
    save_model(old := tmp_path / "old.npz", "image", meta, {k: v for k, v in arrays.items() if "maxlik" in k})
    image = tools.raster(hazy(planted.values), tools.bands)
    with pytest.raises(InputError, match="training_image"):
        classify_image(image, model=old, scale=1e-4)
    result = classify_image(image, model=old, scale=1e-4, training_image=planted.image)
    assert np.mean(tools.read(result) == planted.truth + 1) > 0.98


def test_the_envelope_holds_every_pixel_even_when_its_balls_run_out(monkeypatch):
    monkeypatch.setattr(novelty, "_MOST_BALLS", 30)
    planes = np.random.default_rng(0).standard_t(3, (4, 5000)).astype("float32")
    envelope = novelty.Envelope.around(planes[:, :100].T, [planes])
    assert len(envelope.radii) == 30
    assert not envelope.excludes(planes).any()
    assert envelope.excludes(np.array([[500.0, np.nan]] * 4)).tolist() == [True, False]


def test_chiapas_keeps_its_forest_in_the_dry_season(data, tools, tmp_path):
    folder, model = data / "image/chiapas_landsat7", tmp_path / "model.npz"
    classify_image(folder / "image.tif", examples=folder / "train.gpkg", save_model=model)
    result = classify_image(folder / "image_2002.tif", model=model, mask=folder / "fmask_2002.tif")
    with rasterio.open(folder / "fmask_2002.tif") as mask:
        polygons = gpd.read_file(folder / "test.gpkg").query("`class` == 'forest'").to_crs(mask.crs).geometry
        forest = geometry_mask(polygons, mask.shape, mask.transform, invert=True) & (mask.read(1) == 0)
    codes, code = tools.read(result)[forest], result.legend.names.index("forest") + 1
    assert np.mean(codes == code) >= 0.5
    assert np.mean(np.isin(codes, (code, 255))) >= 0.9
