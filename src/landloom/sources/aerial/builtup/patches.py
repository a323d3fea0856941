"""The built-up patches of a mask, as polygons."""

import math
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.features import shapes


def trace_patches(mask: Path, pixel_metres: tuple[float, float]) -> gpd.GeoDataFrame:
    """Give each patch's outline, which follows the mask's pixels, with `label` and `area_m2`."""
    with rasterio.open(mask) as dataset:
        traced = shapes(rasterio.band(dataset, 1))
        patches = np.array([shapely.geometry.shape(shape) for shape, code in traced if code == 1], object)
        pixels = shapely.area(patches) / abs(dataset.transform.determinant)
        columns = {
            "label": np.full(len(patches), "built_up"),
            "area_m2": (pixels * math.prod(pixel_metres)).round(1),
        }
        return gpd.GeoDataFrame(columns, geometry=gpd.GeoSeries(patches), crs=dataset.crs)
