import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.windows import Window
from scipy.ndimage import correlate
from skimage.feature import graycomatrix, graycoprops

from landloom import InputError
from landloom.api.image_tools import image_indices, image_texture
from landloom.core.options import Run
from landloom.io.rasters import Raster
from landloom.sources.image.features import FeatureReader
from landloom.sources.image.terms import FeatureParser
from landloom.sources.image.texture import MEASURES


@pytest.mark.parametrize(("window", "levels"), [(7, 32), (3, 4), (31, 256)])
def test_texture_equals_scikit_image(tools, window, levels):
    gray = np.random.default_rng(0).integers(0, levels, (44, 50)).astype("uint16")
    gray[:33, :33], gray[36, 40] = 2, levels  # a flat patch, and a pixel of nodata
    image = tools.raster(gray, nodata=levels)
    found = tools.read(image_texture(image, window=window, levels=levels, range=(0, levels)))
    radius = window // 2
    for row, col in [(16, 16), (28, 33), (0, 0), (43, 20), (35, 41), (40, 48)]:
        chip = gray[max(row - radius, 0) : row + radius + 1, max(col - radius, 0) : col + radius + 1]
        matrix = graycomatrix(chip, [1], np.arange(4) * np.pi / 4, levels + 1, symmetric=True)[:-1, :-1]
        expected = [graycoprops(matrix, name.replace("second_moment", "ASM")).mean() for name in MEASURES]
        np.testing.assert_allclose(found[:, row, col], expected, rtol=1e-5, atol=2e-6)
    assert np.isnan(found[:, 36, 40]).all()


def test_texture_command_names_its_bands(cli, planted, tmp_path):
    arguments = ("image", "texture", planted.image, "-o", tmp_path / "t.tif", "--measures", "entropy,mean")
    assert cli(*arguments, "--band", "3", "--json").json["band"] == "red"
    with rasterio.open(tmp_path / "t.tif") as result:
        assert result.descriptions == ("entropy", "mean")
    assert "--overwrite" in cli(*arguments).err
    assert "odd" in cli(*arguments, "--window", 4).err


def test_indices_follow_their_formulas(planted, tools):
    blue, _, red, nir, swir1 = np.where(planted.values, planted.values / 1e4, np.nan)
    expected = [(nir - red) / (nir + red), (swir1 - nir) / (swir1 + nir)]
    expected += [2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)]
    found = tools.read(image_indices(planted.image, indices="NDVI, ndbi, evi"))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_what_a_feature_lacks_is_named(planted, tools):
    with pytest.raises(InputError, match="no band swir2, which nbr needs"):
        image_indices(planted.image, indices=["ndvi", "nbr"])
    with pytest.raises(InputError, match="slope needs a DEM"):
        image_indices(planted.image, indices="slope")
    with pytest.raises(InputError, match="savi needs reflectance"):
        image_indices(tools.raster(planted.values, tools.bands), indices="savi")


def test_slope_is_in_true_degrees_on_a_grid_in_feet(tools):
    feet = Affine(100, 0, 1e6, 0, -100, 2e5)
    image = Raster.from_array(np.ones((9, 9)), feet, 2263)
    heights = np.tile(np.arange(30) * 15.24 * np.tan(np.radians(20)), (30, 1))
    dem = Raster.from_array(heights, feet @ Affine.translation(-3, -3) @ Affine.scale(0.5), 2263)
    np.testing.assert_allclose(tools.read(image_indices(image, indices="slope", dem=dem)), 20, atol=0.01)


def test_smooth_is_a_triangular_mean(tools):
    values = np.random.default_rng(0).random((20, 20))
    taps = np.array([1, 2, 3, 4, 3, 2, 1]) / 16
    found = tools.read(image_indices(tools.raster(values), indices="smooth(band1, 7)"))
    np.testing.assert_allclose(
        found[3:-3, 3:-3], correlate(values, np.outer(taps, taps))[3:-3, 3:-3], atol=1e-6
    )


def test_a_window_equals_the_same_part_of_the_whole(planted, tools):
    dem = Raster.from_array(
        np.random.default_rng(0).random((60, 70)), tools.transform @ Affine.scale(1.3), 32633
    )
    scene = tools.scene(planted.image, dem=dem)
    text = (
        "smooth(ndvi, 63), spread(red, 7), roughness(nir, 15), entropy(smooth(nir, 3), 5), smooth(slope, 3)"
    )
    features = FeatureReader.prepare(
        scene, FeatureParser(scene, relative=True).features(text).values(), Run()
    )
    whole = features.stack(scene.grid.window)
    for window in (Window(0, 0, 11, 13), Window(41, 37, 49, 9), Window(45, 35, 1, 1)):
        assert np.array_equal(features.stack(window), whole[:, *window.toslices()], equal_nan=True)
