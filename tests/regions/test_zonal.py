import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

from landloom.core.options import Run
from landloom.io.rasters import Raster
from landloom.regions.zonal import class_areas, coverage, zonal_statistics

TRANSFORM = Affine(10, 0, 500_000, 0, -10, 4_000_000)
quarters = st.integers(-12, 44).map(lambda n: n / 4)


@given(st.lists(st.tuples(quarters, quarters), min_size=3, max_size=9))
def test_coverage_equals_the_area_of_intersection(corners):
    shape = shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)
    shapes = np.array([shape, None, shape.difference(shapely.Point(4, 4).buffer(1.3))])
    which, pixel, share = coverage(shapes, Window(1, 2, 6, 5))
    found = np.zeros((3, 30))
    found[which, pixel] = share
    row, col = np.mgrid[2:7, 1:7].reshape(2, -1)
    cells = shapely.box(col, row, col + 1, row + 1)
    expected = np.nan_to_num(shapely.area(shapely.intersection(shapes[:, None], cells)))
    np.testing.assert_allclose(found, expected, atol=1e-8)


def boxes(*corners):
    shapes = gpd.GeoSeries([shapely.box(*box) if box else None for box in corners], crs=32633)
    return shapes.affine_transform(TRANSFORM.to_shapely())


@pytest.mark.parametrize("tile_size", [2, 512])
def test_statistics_are_weighted_by_coverage_and_skip_nodata(tile_size):
    raster = Raster.from_array(np.array([[1, 5, 0], [2, 2, 2]], "uint8"), TRANSFORM, 32633, nodata=0)
    regions = boxes((0.7, 0.1, 1.1, 0.2), (1, 0, 3, 1), None, (9, 9, 10, 10), (-3, 1, 3, 2)).to_crs(4326)
    zonal = zonal_statistics(regions, raster.grid, raster.read, 1, Run(), tile_size=tile_size)
    np.testing.assert_allclose(zonal.mean[:, 0], [2, 5, np.nan, np.nan, 2], atol=1e-5)
    np.testing.assert_allclose(zonal.covered[:, 0], [1, 0.5, 0, 0, 0.5], atol=1e-5)
    assert zonal.std[0, 0] == pytest.approx(3**0.5, abs=1e-5)


def test_class_zero_is_a_class_and_nodata_is_not():
    raster = Raster.from_array(np.array([[0, 0, 0, 1, 255]], "uint8"), TRANSFORM, 32633, nodata=255)
    table = class_areas(boxes((0, 0, 5, 1)), raster, Run())
    np.testing.assert_allclose(table[["code", "share"]], [[0, 0.6], [1, 0.2]])


def test_a_grid_that_runs_past_180_degrees():
    raster = Raster.from_array(np.array([[1.0, 3.0]]), Affine(0.01, 0, 179.99, 0, -0.01, -17), 4326)
    regions = gpd.GeoSeries([shapely.box(179.995, -17.008, 180.005, -17.002)], crs=4326).to_crs(32760)
    assert zonal_statistics(regions, raster.grid, raster.read, 1, Run()).mean[0, 0] == pytest.approx(2)


def test_class_areas_find_long_codes_by_themselves():
    raster = Raster.from_array(np.array([[2**30, 2**30 + 1, 7]], "int32"), TRANSFORM, 32633, nodata=7)
    table = class_areas(boxes(None, (0.5, 0, 3, 1), (9, 9, 10, 10)), raster, Run())
    assert table[["region", "code"]].to_numpy().tolist() == [[1, 2**30], [1, 2**30 + 1]]
    np.testing.assert_allclose(table[["pixels", "share"]], [[0.5, 0.2], [1, 0.4]])
