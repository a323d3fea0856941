import numpy as np
import pytest
from affine import Affine
from pyproj import Transformer
from rasterio.windows import Window

from landloom.io import warp
from landloom.io.rasters import Raster

TARGET = Raster.from_array(np.zeros((40, 50)), Affine(30, 0, 500_000, 0, -30, 4_000_000), 32633).grid


def plane(lon, lat):
    return 4000 * (lon - 15) + 9000 * (lat - 36.1)


def source():
    lon, lat = np.meshgrid(14.99 + (np.arange(200) + 0.5) * 2e-4, 36.15 - (np.arange(150) + 0.5) * 2e-4)
    return Raster.from_array(plane(lon, lat), Affine(2e-4, 0, 14.99, 0, -2e-4, 36.15), 4326)


@pytest.mark.parametrize(("resampling", "error"), [("nearest", 1.31), ("bilinear", 2e-3), ("cubic", 2e-3)])
def test_a_plane_in_degrees_is_recovered_on_a_projected_grid(resampling, error, monkeypatch):
    x, y = TARGET.to_map(*warp.centres(TARGET.window))
    expected = plane(*Transformer.from_crs(32633, 4326, always_xy=True).transform(x, y))
    whole = warp.read_onto(source(), TARGET, resampling=resampling)
    np.testing.assert_allclose(whole[0], expected, atol=error)
    monkeypatch.setattr(warp, "_MOST_PIXELS", 400)
    part = warp.read_onto(source(), TARGET, Window(7, 19, 30, 11), resampling=resampling)
    assert np.array_equal(part, whole[:, 19:30, 7:37])


def test_gaps_neither_grow_nor_fill():
    values = np.ones((20, 25))
    values[5, 5] = np.nan
    coarse = Raster.from_array(values, TARGET.transform @ Affine.scale(2), 32633)
    fine = warp.read_onto(coarse, TARGET, Window(0, 0, 52, 40), resampling="cubic")[0]
    np.testing.assert_allclose(fine[:, :50], np.kron(values, np.ones((2, 2))), atol=1e-6)
    assert np.isnan(fine[:, 50:]).all()
