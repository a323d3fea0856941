"""Rasters as maps: classes as they are, and measurements in ranges."""

import math
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from pydantic import TypeAdapter, ValidationError
from rasterio.warp import Resampling, reproject
from rasterio.windows import Window

from landloom.core.arrays import Bytes, Singles
from landloom.core.crs import Bounds, metric_crs, to_metric
from landloom.core.errors import InputError
from landloom.core.legend import MAX_CLASSES, Legend, label_key
from landloom.io.classes import read_classes
from landloom.io.grids import Grid
from landloom.io.rasters import Raster
from landloom.publish import wording
from landloom.publish.content import NO_CLASS, Content
from landloom.publish.legends import legend_of_ranges
from landloom.publish.schemes import map_classes
from landloom.publish.styled import Caption

SIDE = 2400  # pixels along a map's longer side: 20 cm at 300 dpi
# A change of projection turns the pixels a little. Drawn several times finer, they keep their shape.
MOST_ENLARGEMENT = 4
MOST_UNNAMED_CLASSES = 24


def raster_content(
    raster: Raster,
    *,
    band: int = 1,
    legend: Legend | None = None,
    side: int = SIDE,
    crop: Bounds | None = None,
    **caption: Any,
) -> Content:
    """The map of one band, from at most `side` pixels each way. `caption` gives fields of `Caption`.

    `crop` is a part to read in full detail, in the CRS of the whole map.
    """
    if band > raster.count:
        raise InputError(f"--band {band} is past the last band of {raster.name}, which has {raster.count}.")
    outline = box_outline(raster.grid.bounds, raster.grid.crs.to_wkt())
    outline = to_metric(outline, metric_crs(outline))
    bounds = tuple(outline.total_bounds)
    if not np.isfinite(bounds).all():
        raise InputError(f"{raster.name} reaches off the Earth in its CRS. Check the CRS, or crop it.")
    step = math.ceil(max(raster.grid.shape) / side)
    values = raster.read(bands=[band - 1], step=step)[0]
    if np.isnan(values).all():
        raise InputError(f"There is nothing to draw: band {band} of {raster.name} is all nodata.")
    grid, whole = raster.grid, values[:0]
    if crop:
        window = window_under(grid, crop, outline.crs)
        bounds, grid, whole = crop, grid.cut(window), values[::4, ::4]
        values = raster.read(window, [band - 1], step=math.ceil(max(grid.shape) / side))[0]
    # A part's legend is made with a sample of the whole, so that the two have the same kind of key.
    legend, places = _classify(raster, band, np.append(values, whole), legend)
    places = places[: values.size].reshape(values.shape)
    side = side if crop else min(side, MOST_ENLARGEMENT * max(grid.shape))
    picture = warp(places, grid, outline.crs, bounds, side, NO_CLASS)

    shown = np.append(np.bincount(picture.ravel(), minlength=256)[: len(legend.classes)], 0)
    if crop and not shown.any():
        raise InputError(f"{raster.name} is all nodata within --extent.")
    areas = shown * (bounds[2] - bounds[0]) * (bounds[3] - bounds[1]) / picture.size
    credits = dict.fromkeys([*_credits(raster), *caption.pop("credits", ())])
    caption.setdefault("statement", raster.tags.get("ACCURACY", ""))
    described = Caption(legend=legend, credits=tuple(credits), **caption)
    return Content(
        caption=described,
        classes=map_classes(legend, described.scheme),
        picture=picture,
        crs=outline.crs,
        bounds=bounds,
        counts=shown,
        areas=areas,
        noun="pixel",
        subtitle=f"{wording.area(areas.sum())}, in pixels of {np.mean(raster.grid.pixel_metres):,.3g} m",
    )


def _credits(raster: Raster) -> list[str]:
    """The CREDITS tag: a JSON list in our rasters, and perhaps plain text in others."""
    tag = raster.tags.get("CREDITS", "[]")
    try:
        return TypeAdapter(list[str]).validate_json(tag)
    except ValidationError:
        return [tag]


def _with_titles(legend: Legend, raster: Raster) -> Legend:
    """Give the classes the titles in the CLASS_TITLES tag, where there is one."""
    try:
        titles = TypeAdapter(dict[str, str]).validate_json(raster.tags.get("CLASS_TITLES", "{}"))
    except ValidationError:
        return legend
    classes = {
        name: entry.model_copy(update={"title": titles.get(name, entry.title)})
        for name, entry in legend.classes.items()
    }
    return Legend(title=legend.title, classes=classes)


def box_outline(bounds: Bounds, crs: Any) -> gpd.GeoSeries:
    """Points along the edges of a box, which bend in another CRS."""
    box = shapely.box(*bounds)
    return gpd.GeoSeries(shapely.points(shapely.get_coordinates(box.segmentize(box.length / 80))), crs=crs)


def window_under(grid: Grid, bounds: Bounds, crs: Any) -> Window:
    """The pixels under a box in another CRS, and one more all round."""
    left, top, right, bottom = shapely.total_bounds(grid.shapes_in_pixels(box_outline(bounds, crs)))
    left, top = math.floor(left) - 1, math.floor(top) - 1
    return Window(left, top, math.ceil(right) + 1 - left, math.ceil(bottom) + 1 - top)


def _classify(raster: Raster, band: int, values: Singles, legend: Legend | None) -> tuple[Legend, Bytes]:
    """A legend for a band, and each pixel's place in it."""
    valid = ~np.isnan(values)
    codes = np.unique(values[valid])
    named = read_classes(raster) if band == 1 else {}
    palette = raster.dataset.colormap(band) if raster.colours[band - 1] == "palette" else {}
    most = MAX_CLASSES if named or palette or legend else MOST_UNNAMED_CLASSES
    places = np.full(values.shape, NO_CLASS, dtype=np.uint8)
    if len(codes) > most or (codes != np.rint(codes)).any():
        measured = values[valid] * raster.scales[band - 1] + raster.offsets[band - 1]
        legend, breaks = legend_of_ranges(measured, raster.descriptions[band - 1] or f"Band {band}")
        places[valid] = np.searchsorted(breaks, measured, side="right")
        return legend, places
    # A table may name far more codes than the raster holds, or than a legend can.
    every = sorted({*map(int, codes), *(named if len(named) <= MOST_UNNAMED_CLASSES else ())})
    names = {code: named[code].name if code in named else str(code) for code in every}
    colours = {names[code]: "#" + bytes(palette[code][:3]).hex() for code in every if code in palette}
    colours |= {entry.name: entry.colour for entry in named.values() if entry.colour}
    bare = Legend.model_construct(title=raster.tags.get("TITLE", "Land use"), classes={})
    legend = (
        legend.extended(names.values(), colours)
        if legend
        else _with_titles(bare.extended(names.values(), colours), raster)
    )
    keys = [label_key(name) for name in legend.names]
    table = np.array([keys.index(label_key(names[int(code)])) for code in codes], dtype=np.uint8)
    places[valid] = table[np.searchsorted(codes, values[valid])]
    return legend, places


def warp(
    values: Bytes, grid: Grid, crs: Any, bounds: Bounds, side: int, nodata: int, *, smooth: bool = False
) -> Bytes:
    """Resample values that cover `grid`, perhaps more coarsely, to fill `bounds` in `crs`."""
    across, up = bounds[2] - bounds[0], bounds[3] - bounds[1]
    width, height = (math.ceil(side * (span / max(across, up))) for span in (across, up))
    warped = np.full((*values.shape[:-2], height, width), nodata, dtype=np.uint8)
    coarser = Affine.scale(grid.width / values.shape[-1], grid.height / values.shape[-2])
    coarser @= Affine.translation(1e-3, 0)  # GDAL takes pixels of 1 m from (0, 0) to have no position
    reproject(
        values,
        warped,
        src_transform=grid.transform @ coarser,
        src_crs=grid.crs,
        dst_transform=Affine(across / width, 0, bounds[0], 0, -up / height, bounds[3]),
        dst_crs=crs.to_wkt(),
        src_nodata=nodata,
        dst_nodata=nodata,
        resampling=Resampling.bilinear if smooth else Resampling.nearest,
    )
    return warped
