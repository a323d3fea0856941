"""Measure and register satellite images."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from rasterio.windows import Window

from landloom.api.inputs import (
    Device,
    File,
    ImageInput,
    LayerInput,
    Names,
    RasterInput,
)
from landloom.api.public import public
from landloom.core.arrays import Array
from landloom.core.errors import InputError, listed
from landloom.core.options import Run, split_settings
from landloom.core.summary import Summary
from landloom.io.classes import read_classes
from landloom.io.companions import replacing
from landloom.io.geotiff import create_raster, geotiff_path, write_raster
from landloom.io.output import claim_outputs
from landloom.sources.image.extent import choose_extent
from landloom.sources.image.features import FeatureReader
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import (
    HeightUnit,
    IndexOptions,
    RegisterOptions,
    SceneOptions,
    Sensor,
    TextureOptions,
)
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import (
    INDICES,
    TEXTURE_PERCENTILES,
    FeatureParser,
    Term,
    number,
    percentile,
    texture,
)
from landloom.sources.image.texture import MEASURES


@dataclass(frozen=True)
class WrittenRaster:
    """A GeoTIFF with named bands, what was done to make it, and every file written."""

    path: Path
    summary: Summary
    outputs: Sequence[Path]


@public(IndexOptions, Run)
def image_indices(
    image: ImageInput,
    output: File | None = None,
    *,
    bands: Names | None = None,
    sensor: Sensor | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | None = None,
    mask: RasterInput | None = None,
    keep_clouds: bool = False,
    clip: LayerInput | None = None,
    indices: Names | None = None,
    dem: RasterInput | None = None,
    dem_unit: HeightUnit | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> WrittenRaster:
    """Write spectral indices, or any other features, as bands of 32-bit floats.

    `image` and `output` are as for `classify_image`.

    Returns
    -------
    WrittenRaster
        The GeoTIFF, with a band for each index.

    Examples
    --------
    >>> image_indices("scene.tar", "indices.tif", indices=["ndvi", "ndbi"])  # doctest: +SKIP
    """
    options, run = split_settings(IndexOptions, locals())
    path, summary = geotiff_path(output), Summary("indices")
    claim_outputs(run, [path], image, options)
    parser = FeatureParser(open_scene(image, options, summary))
    if options.indices is not None:
        terms = parser.features(options.indices)
    else:
        # With none to be had, asking for NDVI names the band that is missing.
        terms = parser.available([*INDICES, "elevation", "slope"]) or parser.features("ndvi")
    if not (parser.scene.reflectance or parser.scene.embedding):
        summary.note(
            f"The units of {parser.scene.name} are unknown, so indices are of its stored values. An "
            "offset would bias them: give any with --scale and --offset."
        )
    features = FeatureReader.prepare(parser.scene, terms.values(), run)
    return _write_features(path, features, list(terms), options, run, summary)


@public(TextureOptions, Run)
def image_texture(
    image: ImageInput,
    output: File | None = None,
    *,
    bands: Names | None = None,
    sensor: Sensor | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | None = None,
    mask: RasterInput | None = None,
    keep_clouds: bool = False,
    clip: LayerInput | None = None,
    band: str | int | None = None,
    window: int = 7,
    levels: int = 32,
    range: tuple[float, float] | None = None,
    measures: Names | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> WrittenRaster:
    """Write one band's GLCM texture measures, as bands of 32-bit floats.

    `image` and `output` are as for `classify_image`.

    Returns
    -------
    WrittenRaster
        The GeoTIFF, with a band for each measure.

    Examples
    --------
    >>> image_texture("scene.tif", "texture.tif", band="nir", window=7)  # doctest: +SKIP
    """
    options, run = split_settings(TextureOptions, locals())
    path, summary = geotiff_path(output), Summary("texture")
    claim_outputs(run, [path], image, options)
    names = list(dict.fromkeys((options.measures or ",".join(MEASURES)).replace(" ", "").lower().split(",")))
    if unknown := [name for name in names if name not in MEASURES]:
        raise InputError(f"There is no texture measure {listed(unknown)}. There are {listed(MEASURES)}.")
    scene = open_scene(image, options, summary)
    name, gray = _choose_band(scene, options.band)
    low, high = options.range or _gray_range(scene, gray, options.levels, run)
    if options.range and not low < high:
        raise InputError(f"--range goes from a lower value to a higher one, not from {low:g} to {high:g}.")
    summary.figures |= {"band": name, "gray_range": {"low": low, "high": high}}
    terms = [texture(gray, m, options.window, options.levels, number(low), number(high)) for m in names]
    tags = {
        "GRAY_RANGE": f"{low!r} {high!r}",
        "GRAY_LEVELS": str(options.levels),
        "WINDOW": str(options.window),
    }
    return _write_features(path, FeatureReader.prepare(scene, terms, run), names, options, run, summary, tags)


@public(RegisterOptions, Run)
def register_image(
    image: ImageInput,
    output: File | None = None,
    *,
    bands: Names | None = None,
    sensor: Sensor | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | None = None,
    mask: RasterInput | None = None,
    keep_clouds: bool = False,
    clip: LayerInput | None = None,
    reference: ImageInput | None = None,
    points: LayerInput | None = None,
    band: str | int | None = None,
    order: int = 2,
    resampling: Literal["nearest", "bilinear", "cubic"] = "cubic",
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> WrittenRaster:
    """Move an image to its true place by a polynomial, and write its tie points to OUT-points.csv.

    `image` and `output` are as for `classify_image`.

    Returns
    -------
    WrittenRaster
        The GeoTIFF, and a summary with the tie points' errors.

    Examples
    --------
    >>> register_image("scene.tif", "placed.tif", reference="base.tif")  # doctest: +SKIP
    """
    from landloom.io.tables import write_table
    from landloom.sources.image.register import register

    options, run = split_settings(RegisterOptions, locals())
    path, summary = geotiff_path(output), Summary()
    points = path.with_name(f"{path.stem}-points.csv")
    claim_outputs(run, [path, points], image, options)
    scene = open_scene(image, options, summary, located=options.points is None)
    plain = SceneOptions(crs=options.crs, keep_clouds=options.keep_clouds)
    reference = None if options.reference is None else open_scene(options.reference, plain, summary)
    registration = register(scene, reference, options, run, summary)
    extent = choose_extent(replace(scene, grid=registration.grid), options, summary)

    dtype, nodata = _storage(scene)
    first = next(iter(scene.bands.values()))
    names = {code: entry.name for code, entry in read_classes(first.raster).items()}
    # Between two class codes lies no class.
    categorical = bool(names) or first.raster.colours[0] == "palette"
    read = partial(registration.read, "nearest" if categorical else options.resampling)
    tiles = extent.stream(partial(_stored, read, dtype, nodata), nodata, run, "Resampling")
    tags = {"UNITS": "reflectance"} if scene.reflectance else {}
    tags |= {"CLASS_NAMES": json.dumps(names)} if names else {}
    with (
        replacing(path, [path, points]),
        create_raster(path, extent.grid, list(scene.bands), dtype, nodata, tags=tags) as dataset,
    ):
        dataset.scales = [band.scale for band in scene.bands.values()]
        dataset.offsets = [band.offset for band in scene.bands.values()]
        dataset.units = [band.raster.units[band.index] for band in scene.bands.values()]
        for window, values in extent.nonempty(tiles, nodata, list(scene.bands)):
            dataset.write(values, window=window)
    write_table(registration.points, points)
    return WrittenRaster(path, summary, [path, points])


def _write_features(
    path: Path,
    features: FeatureReader,
    names: list[str],
    options: SceneOptions,
    run: Run,
    summary: Summary,
    tags: dict[str, str] | None = None,
) -> WrittenRaster:
    extent = choose_extent(features.scene, options, summary)
    tiles = extent.nonempty(extent.stream(features.stack, np.nan, run, "Measuring"), np.nan, features.bands)
    with replacing(path, [path]):
        write_raster(path, extent.grid, tiles, names, tags=tags, cloud_optimised=False)
    summary.figures["bands"] = ", ".join(names)
    return WrittenRaster(path, summary, [path])


def _choose_band(scene: Scene, band: str | None) -> tuple[str, Term]:
    names = list(scene.bands)
    if band is None:
        band = "nir" if "nir" in names else names[0]
    elif band.isdecimal():
        if not 1 <= int(band) <= len(names):
            raise InputError(f"{scene.name} has no band {band}. It has {listed(names)}.")
        band = names[int(band) - 1]
    (name, term), *others = FeatureParser(scene).features(band).items()
    if others:
        raise InputError(f"--band takes one band, not {band}.")
    return name, term


def _gray_range(scene: Scene, gray: Term, levels: int, run: Run) -> tuple[float, float]:
    ranks = [percentile(gray, rank) for rank in TEXTURE_PERCENTILES]
    found = FeatureReader.prepare(scene, ranks, run).percentiles
    low, high = (found[rank] for rank in ranks)
    # Whole numbers that fit the levels are levels already.
    fits = low.is_integer() and high.is_integer() and 0 <= low <= levels / 2 <= high < levels
    return (0.0, float(levels)) if fits else (low, high)


def _storage(scene: Scene) -> tuple[str, float]:
    """Keep the image's integer type if it has a value to spare for nodata."""
    kinds = {
        (band.raster.dtype, band.raster.nodata[band.index] if band.fill is None else band.fill)
        for band in scene.bands.values()
    }
    dtype, nodata = kinds.pop()
    raster = next(iter(scene.bands.values())).raster
    if kinds or nodata is None or "int" not in dtype or raster.quantised:
        return raster.read_dtype.name, np.nan
    return dtype, nodata


def _stored(read: Any, dtype: str, nodata: float, window: Window) -> Array:
    values: Array = read(window)
    if "int" in dtype:
        limits = np.iinfo(dtype)
        # Cubic convolution overshoots, and must not land on nodata.
        values = np.rint(values).clip(limits.min, limits.max)
        values[values == nodata] += 1 if nodata < limits.max else -1
        values[np.isnan(values)] = nodata
    return values.astype(dtype, copy=False)
