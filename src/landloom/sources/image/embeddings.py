"""Rasters of ready-made embeddings: AlphaEarth Foundations and Tessera.

AlphaEarth's files hold 64 axes, A00 to A63, as signed bytes q with -128 for no data, and the embedding is
sign(q) (q / 127.5)^2. Exports from Earth Engine hold that already. Tessera's GeoTIFFs hold 128 axes as
floats, and declare no nodata value.
"""

import re

from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io.rasters import Raster
from landloom.sources.image.options import SceneOptions
from landloom.sources.image.scene import Band, Scene

_DESCRIPTIONS = {"alphaearth": r"(?i)A(\d\d)", "tessera": r"(?i)tessera_band_(\d+)"}
_NAMES = {"alphaearth": "a{:02}", "tessera": "tessera_band_{}"}
_AXES = {"alphaearth": 64, "tessera": 128}
_CREDITS = {
    "alphaearth": "The AlphaEarth Foundations Satellite Embedding dataset is produced by Google and Google "
    "DeepMind.",
    "tessera": "Tessera embeddings, University of Cambridge",
}
_STEP, _NO_DATA = 127.5, -128


def open_embedding(rasters: list[Raster], name: str, options: SceneOptions, summary: Summary) -> Scene | None:
    """Make a scene of an embedding; None if the rasters are something else."""
    raster = rasters[0]
    if (kind := options.sensor or _kind_of(raster)) not in _AXES:
        return None
    if len(rasters) > 1:
        raise InputError(f"{name} must be one raster of embeddings. Join tiles first, with gdalbuildvrt.")
    if options.bands is not None or options.scale is not None or options.offset is not None:
        raise InputError(f"{name} holds embeddings, which take no --bands, --scale or --offset.")
    quantised = "int" in raster.dtype
    if quantised and (kind == "tessera" or raster.dtype.startswith("u")):
        source = "GeoTessera exports" if kind == "tessera" else "signed bytes or floats, as published"
        raise InputError(f"{name} holds {raster.dtype} numbers that cannot be decoded alone. Give {source}.")
    axes = _axes(raster, kind) or range(raster.count)
    fill = _NO_DATA if options.nodata is None else options.nodata
    bands = {
        _NAMES[kind].format(axis): Band(raster, index, _STEP**-2 if quantised else 1, 0, fill, quantised)
        for index, axis in enumerate(axes)
    }
    summary.credit(_CREDITS[kind])
    return Scene(name, raster.grid, bands, reflectance=False, blanks=(0,), embedding=True)


def _kind_of(raster: Raster) -> str:
    if described := [kind for kind in _AXES if _axes(raster, kind)]:
        return described[0]
    # A mosaic may have lost the bands' names.
    if raster.count == _AXES["alphaearth"] and raster.dtype == "int8":
        return "alphaearth"
    return "tessera" if raster.count == _AXES["tessera"] and "GEOTESSERA_VERSION" in raster.tags else ""


def _axes(raster: Raster, kind: str) -> list[int]:
    """The numbers of the axes that the bands' descriptions name; none unless all do."""
    found = [re.fullmatch(_DESCRIPTIONS[kind], text) for text in raster.descriptions]
    return [int(match[1]) for match in found if match] if all(found) else []
