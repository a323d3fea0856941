"""Tell what kind of input something is, without loading the library that reads it."""

import os

from landloom.core.options import name_of

RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".vrt", ".jp2", ".img", ".asc", ".nc", ".bil", ".rst", ".sdat"),
    *(".ecw", ".sid", ".grd", ".hdf", ".h5", ".gtiff", ".bsq", ".bip", ".kea"),
    *(".pgm", ".png", ".bmp", ".gif", ".jpg", ".jpeg", ".webp"),
)


def is_raster(source: object) -> bool:
    """Whether an input that may be either is a raster, rather than a layer or a table."""
    if isinstance(source, str | os.PathLike):
        return name_of(source).lower().endswith(RASTER_SUFFIXES)
    return not hasattr(source, "iloc")
