"""Ask GDAL whether an input is a raster or a layer."""

import os

from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.io.postgis import is_database


def is_raster(source: object, layer: str | None = None) -> bool:
    """Whether an input that may be either is a raster, rather than a layer or a table.

    A file that holds both, as a GeoPackage may, is taken for its shapes unless `layer` names something else.
    """
    if not isinstance(source, str | os.PathLike):
        return not hasattr(source, "iloc")
    path = os.fspath(source)
    # Asked first where it is likely, since rasterio is slow to import.
    if is_database(path) or (path.lower().endswith(".gpkg") and _has_layer(path, layer)):
        return False
    from landloom.io.datasets import address_of, open_dataset

    try:
        with open_dataset(address_of(path), name_of(path)) as dataset:
            driver = dataset.driver
    except InputError:
        return False
    if driver in ("GTiff", "JP2OpenJPEG"):  # the commonest, which hold no layers
        return True
    if driver == "XYZ":  # GDAL takes any table of points on a grid for one
        return name_of(source).lower().endswith(".xyz")
    return not _has_layer(path, layer)


def _has_layer(path: str, layer: str | None) -> bool:
    from landloom.io.vectors import layer_names

    try:
        layers = layer_names(path)
    except InputError:
        return False
    return bool(layers) and (layer is None or layer in layers)
