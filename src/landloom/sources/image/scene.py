"""An image of any kind as named bands on one grid, in reflectance where that is known, without cloud."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from landloom.core.arrays import Mask, Singles
from landloom.core.errors import InputError, listed
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.grids import Grid
from landloom.io.products import Product, read_product
from landloom.io.rasters import Raster, open_raster
from landloom.io.warp import read_onto
from landloom.sources.image.bands import QUALITY, is_cloud, name_bands, quality_kind
from landloom.sources.image.options import SceneOptions


@dataclass(frozen=True)
class Band:
    """Where a band is stored, and how its values become reflectance."""

    raster: Raster
    index: int
    scale: float = 1.0
    offset: float = 0.0
    fill: float | None = None


@dataclass(frozen=True)
class Quality:
    """Bands of a raster that mark cloud, and the convention that they follow."""

    raster: Raster
    bands: tuple[int, ...]
    kind: str


@dataclass(frozen=True)
class Scene:
    """An image, ready to be read by window.

    Attributes
    ----------
    reflectance
        Whether the bands' units are known.
    clouds
        A spatial index of cloud outlines, for products that have no quality raster.
    """

    name: str
    grid: Grid
    bands: dict[str, Band]
    reflectance: bool
    quality: tuple[Quality, ...] = ()
    clouds: Any = None
    dem: Raster | None = None

    def read(self, window: Window, names: Sequence[str], *, stored: bool = False) -> Singles:
        """Read (bands, rows, columns), NaN at cloud, nodata and beyond the edges; unscaled if `stored`."""
        bands = [self.bands[name] for name in names]
        parts = [
            read_onto(raster, self.grid, window, [band.index for band in group])
            for raster, group in groupby(bands, lambda band: band.raster)
        ]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        for plane, band in zip(values, bands, strict=True):
            if band.fill is not None:
                np.copyto(plane, np.nan, where=plane == band.fill)
            if not stored and (band.scale, band.offset) != (1, 0):
                plane *= band.scale
                plane += band.offset
        for quality in self.quality:
            codes = read_onto(quality.raster, self.grid, window, quality.bands)
            np.copyto(values, np.nan, where=is_cloud(quality.kind, codes))
        if self.clouds is not None:
            np.copyto(values, np.nan, where=inside(self.clouds, self.grid.cut(window)))
        return values

    def require_overlap(self, placed: Any, other: str) -> None:
        """Stop, giving both extents, unless the image meets shapes or a grid."""
        if not (isinstance(placed, Grid) and placed == self.grid):  # spares loading pyproj for a stack
            from landloom.core.crs import require_overlap

            require_overlap(self.grid, placed, self.name, other=other)


def inside(index: Any, grid: Grid) -> Mask:
    """Find the pixels whose centres lie in the polygons of an STRtree, in the grid's CRS."""
    import shapely
    from rasterio.features import geometry_mask

    # Cutting a long outline down to the tile first keeps the cost of a tile even.
    around = grid.cut(Window(-1, -1, grid.width + 2, grid.height + 2)).bounds
    near = shapely.clip_by_rect(index.geometries[index.query(shapely.box(*around))], *around)
    if not len(near := near[shapely.area(near) > 0]):
        return np.zeros(grid.shape, bool)
    return np.asarray(geometry_mask(near, grid.shape, grid.transform, invert=True))


def open_scene(
    source: Any, options: SceneOptions, summary: Summary, *, dem: Any = None, located: bool = True
) -> Scene:
    """Open a product, a stack, or a list of rasters that make one."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if (found := read_product(source)) is not None:
        scene = _from_product(found, name_of(source), options, summary)
    else:
        sources = source if isinstance(source, list | tuple) else [source]
        rasters = [open_raster(part, options.crs, located=located) for part in sources]
        if not rasters:
            raise InputError("The list of image files is empty.")
        scene = _from_stack(rasters, options, summary)
    if not scene.bands:
        raise InputError(f"{scene.name} has no bands left to read. Check --bands.")
    if options.keep_clouds:
        scene = replace(scene, quality=(), clouds=None)
    if options.mask is not None:
        mask = open_beside(options.mask, scene, options.crs)
        kind = quality_kind(f"{mask.descriptions[0]} {Path(mask.name).name}") or "mask"
        scene = replace(scene, quality=(*scene.quality, Quality(mask, (0,), kind)))
    return scene if dem is None else replace(scene, dem=open_beside(dem, scene, options.crs))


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
    quality: tuple[Quality, ...] = ()
    if product.quality is not None:
        raster = open_raster(product.quality[0], options.crs)
        quality = (Quality(raster, tuple(range(raster.count)), product.quality[1]),)
    elif product.clouds is None and options.mask is None:
        summary.note(f"{name} has no quality band, so cloud is not masked. Give one with --mask.")
    summary.credit(product.credit)
    return Scene(name, grid, bands, True, quality, product.clouds)


def _from_stack(rasters: list[Raster], options: SceneOptions, summary: Summary) -> Scene:
    name = listed((raster.name for raster in rasters), 2)
    given = None if options.bands is None else [word.strip() for word in options.bands.split(",")]
    if given and len(given) == sum(raster.count for raster in rasters) and "alpha" not in given:
        rasters = [_without_alpha(raster) for raster in rasters]
    places = [(r, index) for r in rasters for index in range(r.count) if r.colours[index] != "alpha"]
    texts = [
        raster.descriptions[index] or (Path(raster.name).stem if len(rasters) > 1 else "")
        for raster, index in places
    ]
    if given is not None:
        texts = [word for word in given if word != "alpha"]
        named = [word.lower() for word in texts if word != "-"]
        if len(texts) != len(places) or len(set(named)) < len(named):
            raise InputError(
                f"{name} has {len(places)} bands, and --bands is {options.bands}. Give each a name of "
                "its own, in order, or a - to leave it out."
            )
    bands, quality = {}, []
    for text, band, (raster, index) in zip(texts, name_bands(texts, options.sensor), places, strict=True):
        if band in QUALITY:
            quality.append(Quality(raster, (index,), band))
        elif text != "-":
            bands[band] = Band(raster, index, raster.scales[index], raster.offsets[index], options.nodata)
    if options.nodata is None and _has_black_corner(list(bands.values())):
        summary.note(f"{name} declares no nodata, but has a corner of zeros: 0 was taken for nodata.")
        bands = {key: replace(band, fill=0) for key, band in bands.items()}
    grid = max((raster.grid for raster in rasters), key=lambda grid: grid.width)
    scene = _with_units(Scene(name, grid, bands, False, tuple(quality)), options, summary)
    for raster in rasters:
        scene.require_overlap(raster.grid, raster.name)
    return scene


def _has_black_corner(bands: list[Band]) -> bool:
    """Whether a multispectral stack has the undeclared fill that surrounds a tilted scene."""
    if len(bands) < 3 or any(band.raster.nodata[band.index] is not None for band in bands):
        return False

    def is_zero(band: Band, right: int, bottom: int) -> bool:
        grid = band.raster.grid
        corner = Window(right * (grid.width - 1), bottom * (grid.height - 1), 1, 1)
        return bool(band.raster.read(corner, [band.index]) == 0)

    return any(all(is_zero(band, *corner) for band in bands) for corner in product((0, 1), repeat=2))


def _without_alpha(raster: Raster) -> Raster:
    """Take for a band what GDAL took for transparency, since the user has named it."""
    if "alpha" not in raster.colours:
        return raster
    return replace(raster, colours=("undefined",) * raster.count, masked=False)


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


def _some_values(band: Band) -> Singles:
    """Read the non-zero values in a few rows of a band."""
    grid = band.raster.grid
    rows = np.unique(np.linspace(0, grid.height - 1, 9).astype(int))
    values = np.hstack(
        [band.raster.read(Window(0, row, grid.width, 1), [band.index]).ravel() for row in rows]
    )
    return np.asarray(values[np.isfinite(values) & (values != 0)])
