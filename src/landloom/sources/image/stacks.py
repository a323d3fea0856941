"""Make a scene of plain rasters: settle each band's name, fill and units from what the files declare."""

import re
from dataclasses import replace
from itertools import product as pairs
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from landloom.core.arrays import Array
from landloom.core.errors import InputError, listed
from landloom.core.summary import Summary
from landloom.io.embeddings import EMBEDDINGS, named_axes
from landloom.io.products import BandFile, Product
from landloom.io.rasters import Raster
from landloom.sources.image.bands import (
    QUALITY,
    SPECTRUM,
    counts_positions,
    declared_roles,
    is_packed_fmask,
    name_bands,
)
from landloom.sources.image.options import SceneOptions
from landloom.sources.image.scene import Band, Quality, Scene

Place = tuple[Raster, int]


def open_stack(
    rasters: list[Raster], product: Product | None, options: SceneOptions, summary: Summary
) -> Scene:
    """Put rasters' bands on the finest of their grids. `product` is the one that the files belong to."""
    name = listed((raster.name for raster in rasters), 2)
    if (kind := options.sensor or rasters[0].embedding) in EMBEDDINGS:
        return _embedding(rasters, name, str(kind), options, summary)
    given = None if options.bands is None else [word.strip() for word in options.bands.split(",")]
    if given and len(given) == sum(raster.count for raster in rasters):
        words = iter(given)
        rasters = [_with_alpha(raster, [next(words) for _ in range(raster.count)]) for raster in rasters]
    places = [(r, index) for r in rasters for index in range(r.count) if r.colours[index] != "alpha"]
    files = {raster: _product_file(raster, product) for raster in rasters}
    if given is None:
        texts = [_text(place, several=len(rasters) > 1) for place in places]
        plain = name_bands(texts, options.sensor)
        names = _declared_names(places, plain, files, options.sensor)
    else:
        texts = [word for word in given if word != "alpha"]
        named = [word.lower() for word in texts if word != "-"]
        if len(texts) != len(places) or len(set(named)) < len(named):
            raise InputError(
                f"{name} has {len(places)} bands, and --bands is {options.bands}. Give each a name of "
                "its own, in order, or a - to leave it out."
            )
        names = plain = name_bands(texts, options.sensor)
    bands, quality = {}, []
    for text, band, (raster, index) in zip(texts, names, places, strict=True):
        if band in QUALITY:
            quality.append(quality_band(raster, index, band))
        elif (file := files[raster]) and text != "-":
            bands[band] = Band(raster, index, file.scale, file.offset, options.nodata or 0)
        elif text != "-":
            bands[band] = Band(raster, index, raster.scales[index], raster.offsets[index], options.nodata)
    grid = max((raster.grid for raster in rasters), key=lambda grid: grid.width)
    aliases = {old: new for old, new in zip(plain, names, strict=True) if old != new and new in bands}
    scene = Scene(name, grid, bands, False, tuple(quality), aliases=aliases)
    for raster in rasters:
        scene.require_overlap(raster.grid, raster.name)
    return _with_units(scene if options.nodata is not None else _with_fill(scene, summary), options, summary)


def _embedding(rasters: list[Raster], name: str, kind: str, options: SceneOptions, summary: Summary) -> Scene:
    raster = replace(rasters[0], embedding=kind)
    if len(rasters) > 1:
        raise InputError(f"{name} must be one raster of embeddings. Join tiles first, with gdalbuildvrt.")
    if options.bands is not None or options.scale is not None or options.offset is not None:
        raise InputError(f"{name} holds embeddings, which take no --bands, --scale or --offset.")
    if "int" in raster.dtype and not raster.quantised:
        wanted = "a GeoTIFF from GeoTessera" if kind == "tessera" else "its signed bytes, or floats"
        raise InputError(f"{name} holds {raster.dtype} numbers, which cannot be decoded. Give {wanted}.")
    if options.nodata is not None:
        raster = replace(raster, nodata=(options.nodata,) * raster.count)
    axes = named_axes(raster.descriptions, kind) or range(raster.count)
    bands = {EMBEDDINGS[kind].band_name.format(axis): Band(raster, index) for index, axis in enumerate(axes)}
    aliases = dict(zip(name_bands(raster.descriptions, None), bands, strict=True))
    summary.credit(EMBEDDINGS[kind].credit)
    return Scene(name, raster.grid, bands, reflectance=False, blanks=(0,), aliases=aliases, embedding=True)


def quality_band(raster: Raster, index: int, kind: str) -> Quality:
    """Describe a band that marks cloud, whose name is of this `kind`."""
    if kind == "fmask" and is_packed_fmask(raster, index):
        kind = "hls_fmask"
    return Quality(raster, tuple(range(raster.count)) if kind == "msk_classi" else (index,), kind)


def _product_file(raster: Raster, product: Product | None) -> BandFile | None:
    # A Sentinel-2 band comes in several resolutions, which its name ends with.
    def stem(path: str) -> str:
        return re.sub(r"_\d0m$", "", Path(path).stem.lower())

    files = product.bands if product and raster.count == 1 else []
    return next((file for file in files if stem(file.path) == stem(raster.name)), None)


def _text(place: Place, several: bool) -> str:
    raster, index = place
    if several and (
        not raster.descriptions[index] or (raster.count == 1 and counts_positions(raster.descriptions))
    ):
        return Path(raster.name).stem
    return raster.descriptions[index]


def _declared_names(
    places: list[Place], plain: list[str], files: dict[Raster, BandFile | None], sensor: str | None
) -> list[str]:
    """Where a band's description or file name does not say what it shows, use what else does."""
    roles = {raster: [file.name] if file else declared_roles(raster) for raster, file in files.items()}
    found = [roles[raster][index] for raster, index in places]
    for raster in files if sensor else ():
        if raster.count > 1 and counts_positions(raster.descriptions, sensor):
            raise InputError(
                f"The bands of {raster.name} are named by position ({listed(raster.descriptions, 2)}), which "
                f"need not be {sensor}'s band numbers. Name them in order with --bands, such as --bands "
                "blue,green,red,nir, and leave out --sensor."
            )
    return [
        role if role and name not in (*SPECTRUM, *QUALITY) and (found + plain).count(role) == 1 else name
        for name, role in zip(plain, found, strict=True)
    ]


def _with_alpha(raster: Raster, names: list[str]) -> Raster:
    """Where the user names every band, only the one named alpha is transparency."""
    if "alpha" not in (*raster.colours, *names):
        return raster
    colours = tuple("alpha" if name == "alpha" else "undefined" for name in names)
    return replace(raster, colours=colours, masked="alpha" in names)


def _with_fill(scene: Scene, summary: Summary) -> Scene:
    """Find the undeclared fill of a multispectral stack: zeros, or a white collar."""
    bare = {name: b for name, b in scene.bands.items() if b.fill is None and b.raster.nodata[b.index] is None}
    if len(scene.bands) < 2 or not bare:
        return scene
    corners = np.transpose([_corners(band) for band in scene.bands.values()])
    # Around a tilted scene each band's fill begins at another pixel, so a zero in any one is fill.
    if ((corners == 0).any(axis=1) & (np.nan_to_num(corners) == 0).all(axis=1)).any():
        summary.note(f"{scene.name} declares no nodata, but has a corner of zeros: 0 was taken for nodata.")
        return replace(scene, bands=scene.bands | {name: replace(b, fill=0) for name, b in bare.items()})
    white = {"uint8": 255, "uint16": 65535}.get(next(iter(bare.values())).raster.dtype)
    if white and (corners == white).all(axis=1).any():
        summary.note(f"{scene.name} declares no nodata, but has a white corner: white was taken for nodata.")
        return replace(scene, blanks=(0, white))
    return replace(scene, blanks=(0,))


def _corners(band: Band) -> list[float]:
    grid = band.raster.grid
    corners = pairs((0, grid.width - 1), (0, grid.height - 1))
    return [band.raster.read(Window(*corner, 1, 1), [band.index]).item() for corner in corners]


def _with_units(scene: Scene, options: SceneOptions, summary: Summary) -> Scene:
    """Settle a stack's scale and offset, which tools often copy along after they have applied them."""
    bands = scene.bands
    if options.scale is not None or options.offset is not None:
        if options.scale is None:
            raise InputError(
                "--offset needs --scale: reflectance is the value times the scale, plus the offset."
            )
        bands = {n: replace(b, scale=options.scale, offset=options.offset or 0) for n, b in bands.items()}
        return replace(scene, bands=bands, reflectance=True)
    scaled = {name: band for name, band in bands.items() if band.scale < 0.1}
    if not scaled:
        declared = all(band.raster.tags.get("UNITS") == "reflectance" for band in bands.values())
        return replace(scene, reflectance=declared)
    probe = scaled.get("red") or next(iter(scaled.values()))
    sentinel = round(probe.offset / probe.scale) == -1000
    if probe.raster.dtype.startswith("float") or sentinel:
        values = _some_values(probe)
        if len(values) and np.percentile(values, 99) < 2:
            summary.note(f"{scene.name} holds reflectance already, so its scale and offset were not applied.")
            bands = bands | {name: replace(band, scale=1, offset=0) for name, band in scaled.items()}
        elif len(values) and sentinel and np.percentile(values, 5) < 800:
            summary.note(f"{scene.name} has had its offset of -1000 applied already, so only its scale was.")
            bands = bands | {name: replace(band, offset=0) for name, band in scaled.items()}
    return replace(scene, bands=bands, reflectance=True)


def _some_values(band: Band) -> Array:
    """Read the non-zero values in a few rows of a band."""
    grid = band.raster.grid
    rows = np.unique(np.linspace(0, grid.height - 1, 9).astype(int))
    values = np.hstack(
        [band.raster.read(Window(0, row, grid.width, 1), [band.index]).ravel() for row in rows]
    )
    return np.asarray(values[np.isfinite(values) & (values != 0)])
