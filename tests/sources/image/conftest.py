from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

from landloom.core.summary import Summary
from landloom.io.rasters import Raster
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import TerrainOptions

TRANSFORM = Affine(30, 0, 500_000, 0, -30, 4_000_000)
BANDS = ("blue", "green", "red", "nir", "swir1")
SPECTRA = {
    "forest": (300, 500, 300, 3500, 1500),
    "town": (1400, 1500, 1700, 2200, 2600),
    "water": (500, 400, 250, 150, 80),
}


def write(path, values, names=None, scales=None, offsets=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    profile = {"crs": 32633, "transform": TRANSFORM, "dtype": values.dtype, **profile}
    with rasterio.open(path, "w", "GTiff", width, height, count, **profile) as dataset:
        dataset.write(values)
        dataset.descriptions = names or [""] * count
        dataset.scales, dataset.offsets = scales or [1] * count, offsets or [0] * count
    return path


def layer(shapes, **columns):
    """Shapes given in pixels, on the ground."""
    placed = gpd.GeoSeries(shapes, crs=32633).affine_transform(TRANSFORM.to_shapely())
    return gpd.GeoDataFrame(columns, geometry=placed)


@dataclass
class Planted:
    """Stripes of forest, town and water, 30 pixels wide, with four polygons in each."""

    image: Path
    values: np.ndarray
    truth: np.ndarray
    examples: gpd.GeoDataFrame


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    truth = np.tile(np.arange(90) // 30, (70, 1))
    values = np.array(list(SPECTRA.values()))[truth].transpose(2, 0, 1)
    values = (values * np.random.default_rng(0).normal(1, 0.1, values.shape)).astype("uint16")
    values[:, :3, :3] = 0
    path = write(tmp_path_factory.mktemp("planted") / "image.tif", values, BANDS, [1e-4] * 5, nodata=0)
    boxes = [shapely.box(x, y, x + 6, y + 5) for x in (10, 40, 70) for y in (5, 20, 40, 60)]
    return Planted(path, values, truth, layer(boxes, use=np.repeat(list(SPECTRA), 4)))


def raster(values, names=None, **options):
    return Raster.from_array(np.asarray(values), TRANSFORM, 32633, names=names, **options)


def scene(source, **options):
    return open_scene(source, TerrainOptions(**options), Summary())


def read(result):
    with rasterio.open(getattr(result, "path", result)) as dataset:
        return dataset.read().squeeze()


@pytest.fixture(scope="session")
def tools():
    helpers = {helper.__name__: helper for helper in (write, layer, raster, scene, read)}
    return SimpleNamespace(transform=TRANSFORM, bands=BANDS, **helpers)
