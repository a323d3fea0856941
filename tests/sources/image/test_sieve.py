import numpy as np
import pytest
from scipy.ndimage import label

from landloom.core.options import Run
from landloom.sources.image.sieve import sieve


def sieved(codes, least, size, tools, folder):
    grid, result = tools.raster(codes).grid, np.zeros_like(codes)
    for window, values in sieve([(grid.window, codes)], grid, least, folder, Run(workers=1), size):
        result[window.toslices()] = values
    return result


@pytest.mark.parametrize("least", [5, 60])
def test_no_small_patch_is_left_and_tiles_do_not_show(tools, tmp_path, least):
    codes = np.random.default_rng(0).integers(0, 4, (60, 70)).astype("uint8")
    codes[30], codes[:5, :5] = 3, 255  # a thin patch that is large only across tiles, and nodata
    whole = sieved(codes, least, 512, tools, tmp_path)
    assert np.array_equal(sieved(codes, least, 16, tools, tmp_path), whole)
    assert np.array_equal(whole == 255, codes == 255)
    assert (whole[30] == 3).all()
    assert all((np.bincount(label(whole == code)[0].ravel())[1:] >= least).all() for code in range(4))


def test_a_patch_joins_the_longest_border_and_an_island_stays(tools, tmp_path):
    codes = np.array([[1, 1, 1, 2, 2, 255, 255], [1, 7, 7, 2, 2, 255, 4], [1, 1, 1, 2, 2, 255, 255]], "uint8")
    assert np.array_equal(sieved(codes, 3, 512, tools, tmp_path), np.where(codes == 7, 1, codes))
