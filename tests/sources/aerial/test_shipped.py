"""The shipped network, on a drawn village and on real images."""

import numpy as np
import pytest
import rasterio
from PIL import Image

from landloom import extract_builtup
from landloom.sources.aerial.builtup.design import SHIPPED_MODEL

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture
def mask_of(tmp_path):
    def run(pixels, pixel_size=1, **settings):
        result = extract_builtup(
            pixels, tmp_path / "mask.tif", pixel_size=pixel_size, overwrite=True, **settings
        )
        with rasterio.open(result.path) as dataset:
            return dataset.read(1)

    return run


@pytest.fixture(scope="module")
def suburb(data):
    folder = data / "builtup" / "massachusetts"
    return np.array(Image.open(folder / "23129155.jpg")), np.array(
        Image.open(folder / "23129155_builtup.png")
    )


def test_weights_are_small():
    assert SHIPPED_MODEL.stat().st_size < 3_000_000


def test_finds_a_drawn_village_and_none_of_its_field(village, mask_of):
    mask = mask_of(village[0])
    assert mask[105:320, 85:295].mean() > 0.98
    mask[75:355, 55:325] = 0
    assert not mask.any()


@pytest.mark.parametrize("noise", [0, 0.5, 30])
def test_calm_or_noisy_water_is_open(mask_of, noise):
    assert not mask_of(np.random.default_rng(0).normal(300, noise, (256, 256)).astype(np.uint16)).any()


def test_nodata_makes_no_buildings_along_its_edge(mask_of):
    rows, columns = np.indices((256, 256))
    missing = (rows > columns + 60) | ((rows // 30 + columns // 30) % 4 == 0)
    field = np.ma.masked_array(np.random.default_rng(0).normal(120, 3, missing.shape), missing)
    assert np.array_equal(mask_of(field, min_patch=0), missing * 255)


def test_a_suburb_matches_its_labels_and_shows_no_seams(suburb, mask_of, monkeypatch):
    gray, truth = suburb
    monkeypatch.setattr("landloom.sources.aerial.builtup.detect.TILE", 2048)
    whole = mask_of(gray)
    assert (whole == truth).mean() > 0.87
    monkeypatch.setattr("landloom.sources.aerial.builtup.detect.TILE", 400)
    assert (mask_of(gray) != whole).mean() < 0.001


def test_exposure_haze_depth_and_pixel_size_change_little(suburb, mask_of):
    gray = suburb[0]
    clean = mask_of(gray)
    for changed in (gray // 2, (gray * 0.6 + 90).astype(np.uint8), gray * np.uint16(8) + 200, gray / 255):
        assert (mask_of(changed) == clean).mean() > 0.97
    fine = np.array(Image.fromarray(gray).resize((2 * gray.shape[1], 2 * gray.shape[0])))
    assert (mask_of(fine, pixel_size=0.5)[::2, ::2] == clean).mean() > 0.97


def test_all_forest_is_open_however_stretched(data, mask_of):
    gray = np.array(Image.open(data / "builtup" / "massachusetts_rural" / "19228735_x0_y0.jpg"))
    stretched = np.interp(gray, np.quantile(gray, (0.02, 0.98)), (0, 65_535)).astype(np.uint16)
    assert mask_of(gray).mean() < 0.01 and mask_of(stretched).mean() < 0.01


def test_all_city_is_built_up(data, mask_of):
    assert mask_of(data / "builtup" / "openaerialmap" / "nairobi1.jpg").mean() > 0.95
