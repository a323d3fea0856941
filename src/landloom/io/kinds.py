"""Ask GDAL whether an input is a raster or a layer."""

import os
import warnings
from pathlib import Path

from landloom.core.errors import InputError
from landloom.core.options import is_url, name_of


def is_raster(source: object, layer: str | None = None) -> bool:
    """Whether an input that may be either is a raster, rather than a layer or a table.

    A file that holds both, as a GeoPackage may, is taken for its shapes unless `layer` names something else.
    """
    if not isinstance(source, str | os.PathLike):
        return not hasattr(source, "iloc")
    import rasterio

    path = str(source) if is_url(source) else Path(source)
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path) as dataset:
            driver = dataset.driver
    except rasterio.RasterioIOError:
        return False
    if driver == "GTiff":
        return True
    if driver == "XYZ":  # GDAL takes any table of points on a grid for one
        return name_of(source).lower().endswith(".xyz")
    from landloom.io.vectors import layer_names

    try:
        layers = layer_names(path)
    except InputError:
        return True
    return not layers or (layer is not None and layer not in layers)
