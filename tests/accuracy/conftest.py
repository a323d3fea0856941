import json

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

UTM = "EPSG:32633"
CLASSES = np.array(["home", "park", "shop"])


@pytest.fixture
def town():
    """600 parcels of very unequal size in a row of streets, about a fifth of them mapped wrongly."""
    rng = np.random.default_rng(0)
    side = np.minimum(rng.lognormal(2.7, 0.8, 600), 190)
    x, y = 500_000 + np.arange(600) % 25 * 200, 5_000_000 + np.arange(600) // 25 * 200
    truth = rng.choice(CLASSES, 600, p=[0.7, 0.1, 0.2])
    label = np.where(rng.random(600) < 0.3, rng.choice(CLASSES, 600), truth)
    columns = {"code": [f"{i:04}" for i in range(600)], "truth": truth, "label": label, "confidence": 0.8}
    return gpd.GeoDataFrame(columns, geometry=shapely.box(x, y, x + side, y + side), crs=UTM)


@pytest.fixture
def raster(tmp_path):
    def write(name, codes, names=None, *, pixel=30, crs=UTM, corner=(500_000, 5_000_000), nodata=255):
        transform = Affine(pixel, 0, corner[0], 0, -pixel, corner[1])
        height, width = codes.shape
        profile = {"count": 1, "dtype": codes.dtype, "crs": crs, "transform": transform, "nodata": nodata}
        with rasterio.open(tmp_path / name, "w", "GTiff", width, height, **profile) as dataset:
            dataset.write(codes, 1)
            if names:
                dataset.update_tags(CLASS_NAMES=json.dumps(dict(enumerate(names))))
        return tmp_path / name

    return write
