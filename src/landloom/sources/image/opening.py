"""Open a product, a stack or a list of band files as a scene, with its mask and its DEM."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError, listed
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.products import Product, product_beside, read_product
from landloom.io.rasters import Raster, open_raster
from landloom.sources.image.bands import name_bands, quality_kind
from landloom.sources.image.options import SceneOptions, TerrainOptions
from landloom.sources.image.scene import Band, Quality, Scene
from landloom.sources.image.stacks import open_stack, quality_band

# The first pattern that matches the name of a unit gives its length in metres.
_METRES = {
    r"(us|survey).*(foot|feet|ft)|(foot|feet|ft).*(us|survey)": 1200 / 3937,
    r"foot|feet|^ft": 0.3048,
    r"^(cm|centimet)": 0.01,
    r"^(dm|decimet)": 0.1,
    r"^(mm|millimet)": 0.001,
    r"^(km|kilomet)": 1000.0,
    r"^m\b|^masl|met(er|re)": 1.0,
}


def open_scene(source: Any, options: SceneOptions, summary: Summary, *, located: bool = True) -> Scene:
    """Open a product, a stack, or a list of rasters that make one."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("The list of image files is empty.")
    if len(sources) == 1 and (product := read_product(sources[0])):
        scene = _from_product(product, name_of(sources[0]), options, summary)
    else:
        rasters = [open_raster(part, options.crs, located=located) for part in sources]
        files = (raster.source for raster in rasters if isinstance(raster.source, str))
        product = next(filter(None, map(product_beside, files)), None)
        scene = open_stack(rasters, product, options, summary)
    if not scene.bands:
        raise InputError(f"{scene.name} has no bands left to read. Check --bands.")
    if product is not None:
        scene = _with_product_clouds(scene, product, options, summary)
    if options.keep_clouds:
        scene = replace(scene, quality=(), clouds=None)
    if options.mask is not None:
        mask = open_beside(options.mask, scene, options.crs)
        kind = quality_kind(f"{mask.descriptions[0]} {Path(mask.name).name}") or "mask"
        scene = replace(scene, quality=(*scene.quality, quality_band(mask, 0, kind)))
    if isinstance(options, TerrainOptions) and options.dem is not None:
        dem = open_beside(options.dem, scene, options.crs)
        if dem.dtype == "uint16" and dem.nodata[0] is None:
            dem = replace(dem, nodata=(65535,))
        metres = _metres_per_unit(dem, options.dem_unit, summary)
        scene = replace(
            scene, dem=replace(dem, scales=(dem.scales[0] * metres,), offsets=(dem.offsets[0] * metres,))
        )
    return scene


def open_beside(source: Any, scene: Scene, crs: str | None) -> Raster:
    """Open a further raster, which must overlap the scene."""
    raster = open_raster(source, crs)
    scene.require_overlap(raster.grid, raster.name)
    return raster


def _from_product(product: Product, name: str, options: SceneOptions, summary: Summary) -> Scene:
    if options.scale is not None or options.offset is not None:
        raise InputError(f"{name} states its own scale and offset. Leave out --scale and --offset.")
    bands = {
        file.name: Band(open_raster(file.path, options.crs), 0, file.scale, file.offset, fill=0)
        for file in product.bands
    }
    grid = max((band.raster.grid for band in bands.values()), key=lambda grid: grid.width)
    if options.bands is not None:
        wanted = name_bands(options.bands.split(","), options.sensor)
        if missing := [band for band in wanted if band not in bands]:
            raise InputError(f"{name} has no band {listed(missing)}. It has {listed(bands)}.")
        bands = {band: bands[band] for band in wanted}
    return Scene(name, grid, bands, reflectance=True)


def _with_product_clouds(scene: Scene, product: Product, options: SceneOptions, summary: Summary) -> Scene:
    summary.credit(product.credit)
    if product.quality is not None:
        raster = open_raster(product.quality[0], options.crs)
        return replace(scene, quality=(Quality(raster, tuple(range(raster.count)), product.quality[1]),))
    if product.clouds is None and options.mask is None and not scene.quality:
        summary.note(f"{scene.name} has no quality band, so cloud is not masked. Give one with --mask.")
    return replace(scene, clouds=product.clouds)


def _metres_per_unit(dem: Raster, given: str | None, summary: Summary) -> float:
    """Take the unit of height from the option, the band or the vertical part of the CRS, in that order."""
    vertical = dem.grid.crs.to_dict()
    for unit in (given, dem.units[0], vertical.get("vunits")):
        for pattern, metres in _METRES.items():
            if re.search(pattern, (unit or "").strip().lower()):
                return metres
    if "vto_meter" in vertical:
        return float(vertical["vto_meter"])
    if dem.grid.crs.is_projected and dem.grid.crs.linear_units_factor[1] != 1:
        summary.note(
            f"{dem.name} has a CRS in {dem.grid.crs.linear_units}, and states no unit for its heights. They "
            "were read as metres. If they are feet, add --dem-unit ft."
        )
    return 1.0
