"""Rasters as maps: classes as they are, measurements in ranges, and aerial images as a backdrop."""

import io
import math
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from PIL import Image
from pydantic import TypeAdapter, ValidationError
from rasterio.warp import reproject
from rasterio.windows import Window

from landloom.core.arrays import Bytes, Singles
from landloom.core.crs import Bounds, require_overlap, to_metric
from landloom.core.errors import InputError
from landloom.core.legend import MAX_CLASSES, Legend, label_key
from landloom.io.geotiff import read_classes
from landloom.io.grids import Grid
from landloom.io.rasters import Raster
from landloom.publish import wording
from landloom.publish.content import NO_CLASS, Content
from landloom.publish.legends import legend_of_ranges
from landloom.publish.schemes import map_classes
from landloom.publish.styled import Caption

SIDE = 2400  # pixels along a map's longer side: 20 cm at 300 dpi
BACKDROP_SIDE = 4096
# A change of projection turns the pixels a little. Drawn several times finer, they keep their shape.
MOST_ENLARGEMENT = 4
MOST_UNNAMED_CLASSES = 24


def raster_content(
    raster: Raster, *, band: int = 1, legend: Legend | None = None, side: int = SIDE, **caption: Any
) -> Content:
    """The map of one band, from at most `side` pixels each way. `caption` gives fields of `Caption`."""
    if band > raster.count:
        raise InputError(f"--band {band} is past the last band of {raster.name}, which has {raster.count}.")
    outline = to_metric(_outline(raster.grid.bounds, raster.grid.crs.to_wkt()))
    bounds = tuple(outline.total_bounds)
    if not np.isfinite(bounds).all():
        raise InputError(f"{raster.name} reaches off the Earth in its CRS. Check the CRS, or crop it.")
    step = math.ceil(max(raster.grid.shape) / side)
    values = raster.read(bands=[band - 1], step=step)[0]
    if np.isnan(values).all():
        raise InputError(f"There is nothing to draw: band {band} of {raster.name} is all nodata.")
    legend, places = _classify(raster, band, values, legend)
    side = min(side, MOST_ENLARGEMENT * max(raster.grid.shape))
    picture = _warp(places, raster.grid, outline.crs, bounds, side, NO_CLASS)

    counts = np.append(np.bincount(places.ravel(), minlength=256)[: len(legend.classes)], 0)
    shown = np.append(np.bincount(picture.ravel(), minlength=256)[: len(legend.classes)], 0)
    areas = shown * (bounds[2] - bounds[0]) * (bounds[3] - bounds[1]) / picture.size
    credits = dict.fromkeys([*_credits(raster), *caption.pop("credits", ())])
    caption.setdefault("statement", raster.tags.get("ACCURACY", ""))
    said = Caption(legend=legend, credits=tuple(credits), **caption)
    return Content(
        caption=said,
        classes=map_classes(legend, said.scheme),
        picture=picture,
        crs=outline.crs,
        bounds=bounds,
        counts=counts,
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


def _outline(bounds: Bounds, crs: Any) -> gpd.GeoSeries:
    """Points along the edges of a box, which bend in another CRS."""
    box = shapely.box(*bounds)
    return gpd.GeoSeries(shapely.points(shapely.get_coordinates(box.segmentize(box.length / 80))), crs=crs)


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
    every = sorted({*named, *map(int, codes)})
    names = {code: named[code].name if code in named else str(code) for code in every}
    colours = {names[code]: "#" + bytes(palette[code][:3]).hex() for code in every if code in palette}
    legend = legend or Legend.model_construct(title=raster.tags.get("TITLE", "Land use"), classes={})
    legend = legend.extended(names.values(), colours)
    keys = [label_key(name) for name in legend.names]
    table = np.array([keys.index(label_key(names[int(code)])) for code in codes], dtype=np.uint8)
    places[valid] = table[np.searchsorted(codes, values[valid])]
    return legend, places


def _warp(values: Bytes, grid: Grid, crs: Any, bounds: Bounds, side: int, nodata: int) -> Bytes:
    """Resample values that cover `grid`, perhaps more coarsely, to fill `bounds` in `crs`."""
    across, up = bounds[2] - bounds[0], bounds[3] - bounds[1]
    width, height = (math.ceil(side * (span / max(across, up))) for span in (across, up))
    warped = np.full((*values.shape[:-2], height, width), nodata, dtype=np.uint8)
    coarser = Affine.scale(grid.width / values.shape[-1], grid.height / values.shape[-2])
    reproject(
        values,
        warped,
        src_transform=grid.transform @ coarser,
        src_crs=grid.crs,
        dst_transform=Affine(across / width, 0, bounds[0], 0, -up / height, bounds[3]),
        dst_crs=crs.to_wkt(),
        src_nodata=nodata,
        dst_nodata=nodata,
    )
    return warped


def backdrop(raster: Raster, content: Content) -> tuple[bytes, Bounds]:
    """The part of an image that lies under a map, as a JPEG in the map's CRS, and its bounds."""
    west, south, east, north = content.bounds
    wanted = _outline((west - 100, south - 100, east + 100, north + 100), content.crs)
    require_overlap(raster.grid, content, raster.name, other="the map")
    left, top, right, bottom = shapely.total_bounds(raster.grid.shapes_in_pixels(wanted))
    rows = np.clip([math.floor(top), math.ceil(bottom)], 0, raster.grid.height).tolist()
    columns = np.clip([math.floor(left), math.ceil(right)], 0, raster.grid.width).tolist()
    window = Window(columns[0], rows[0], max(columns[1] - columns[0], 1), max(rows[1] - rows[0], 1))
    grid = raster.grid.cut(window)

    names = [name.lower() for name in raster.descriptions]
    bands = [0, 1, 2] if raster.count >= 3 else [0, 0, 0]
    if {"red", "green", "blue"} <= set(names):
        bands = [names.index(name) for name in ("red", "green", "blue")]
    values = raster.read(window, bands, step=math.ceil(max(grid.shape) / BACKDROP_SIDE))
    if raster.dtype != "uint8" and not np.isnan(values).all():
        low, high = np.nanpercentile(values[:, ::4, ::4], [2, 98])
        values = (values - low) * (255 / max(high - low, 1e-9))
    bright = np.nan_to_num(values.clip(0, 254), nan=255, copy=False).astype(np.uint8)
    bounds = tuple(_outline(grid.bounds, grid.crs.to_wkt()).to_crs(content.crs).total_bounds)
    warped = _warp(bright, grid, content.crs, bounds, min(BACKDROP_SIDE, 2 * max(grid.shape)), 255)
    file = io.BytesIO()
    Image.fromarray(np.moveaxis(warped, 0, -1)).save(file, "jpeg", quality=70)
    return file.getvalue(), bounds
