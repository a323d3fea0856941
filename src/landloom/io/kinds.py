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
    if is_database(source):
        return False
    from landloom.io.datasets import address_of, open_dataset

    path = os.fspath(source)
    try:
        with open_dataset(address_of(path), name_of(path)) as dataset:
            driver = dataset.driver
    except InputError:
        return False
    if driver in ("GTiff", "JP2OpenJPEG"):  # the commonest, which hold no layers
        return True
    if driver == "XYZ":  # GDAL takes any table of points on a grid for one
        return name_of(source).lower().endswith(".xyz")
    from landloom.io.vectors import layer_names

    try:
        layers = layer_names(path)
    except InputError:
        return True
    return not layers or (layer is not None and layer not in layers)
