"""A user's mask or footprints, turned into labels on the image's 1 m grid."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features, warp
from rasterio.windows import Window

from landloom.builtup.aerial import Aerial, is_located, open_image
from landloom.builtup.design import MIN_HOLE_HA, MIN_PATCH_HA
from landloom.builtup.detect import check_area, tidy, window_around
from landloom.builtup.options import TrainOptions
from landloom.crs import require_overlap, to_metric
from landloom.errors import InputError
from landloom.files.grids import Grid
from landloom.files.vectors import read_vector, repair_polygons
from landloom.settings import name_of
from landloom.summary import Summary

MAX_TRAINING_KM2 = 120
GROW_M, SHRINK_M = 25, 15
HULL_MARGIN_M = 100
VECTOR_SUFFIXES = (".gpkg", ".shp", ".zip", ".geojson", ".json", ".fgb", ".kml", ".gml", "parquet", ".csv")

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Truth:
    """Labels for a window of the 1 m grid. `roofs` is known only from footprints."""

    area: Window
    built: Mask
    labelled: Mask
    roofs: Mask | None = None


def read_truth(aerial: Aerial, options: TrainOptions, summary: Summary) -> Truth:
    """Read whichever of `mask` and `footprints` was given."""
    if (options.mask is None) == (options.footprints is None):
        raise InputError("Give the labels to learn from with either --mask or --footprints.")
    source = options.footprints if options.mask is None else options.mask
    clip = None if options.clip is None else _read_shapes(options.clip, None, aerial, options, summary)
    polygons = isinstance(source, pd.DataFrame | pd.Series) or name_of(source).lower().endswith(
        VECTOR_SUFFIXES
    )
    if options.mask is not None and not polygons:
        return _from_raster(aerial, options, clip)
    shapes = _read_shapes(source, options.layer, aerial, options, summary)
    if clip is None:
        # Footprints often end at a city's limit, and the houses beyond it must not be taught as open land.
        clip = np.array([shapely.geometrycollections(shapes).convex_hull.buffer(HULL_MARGIN_M)])
    area = window_around(clip, aerial.grid)
    check_area(aerial, area, MAX_TRAINING_KM2)
    if options.mask is not None:
        return Truth(area, _burn(shapes, area), _burn(clip, area))
    return Truth(area, builtup_from_footprints(shapes, area), _burn(clip, area), _burn(shapes, area))


def builtup_from_footprints(footprints: NDArray[Any], area: Window) -> Mask:
    """Apply the rule of the shipped network's labels to footprints on the 1 m grid.

    Buildings grow by 25 m and shrink by 15 m; then small holes are filled and small patches dropped.
    """
    box = shapely.box(area.col_off, area.row_off, area.col_off + area.width, area.row_off + area.height)
    near = footprints[shapely.dwithin(footprints, box, GROW_M + SHRINK_M)]
    grown = shapely.get_parts(shapely.union_all(shapely.buffer(near, GROW_M, quad_segs=4)))
    built = _burn(shapely.buffer(grown, -SHRINK_M, quad_segs=4), area)
    return tidy(built, np.ones_like(built), MIN_PATCH_HA * 10_000, MIN_HOLE_HA * 10_000)


def _read_shapes(
    source: Any, layer: str | None, aerial: Aerial, options: TrainOptions, summary: Summary
) -> NDArray[Any]:
    """Read polygons, in the pixel coordinates of the 1 m grid."""
    grid, name = aerial.grid, name_of(source, "The layer")
    if not is_located(aerial.raster.grid):
        raise InputError(
            f"{aerial.raster.name} has no georeferencing, so the polygons of {name} cannot be placed on it. "
            "Give --mask as an image of the same size."
        )
    rows = read_vector(source, layer=layer, crs=options.crs)
    require_overlap(grid.bounds, grid.crs, rows, aerial.raster.name, other=name)
    shapes = grid.shapes_in_pixels(repair_polygons(to_metric(rows.geometry), summary))
    if not shapely.intersects(shapes, shapely.box(0, 0, grid.width, grid.height)).any():
        raise InputError(f"{name} has no polygon on {aerial.raster.name}.")
    return shapes[~shapely.is_missing(shapes)]


def _burn(shapes: NDArray[Any], area: Window) -> Mask:
    burnt = np.zeros((area.height, area.width), np.uint8)
    if len(shapes := shapes[~shapely.is_empty(shapes)]):
        features.rasterize(shapes, out=burnt, transform=Affine.translation(area.col_off, area.row_off))
    return burnt.view(bool)


def _from_raster(aerial: Aerial, options: TrainOptions, clip: NDArray[Any] | None) -> Truth:
    mask, image = open_image(options.mask, options.crs), aerial.raster
    own, grid = mask.grid, aerial.grid
    if not (is_located(own) and is_located(image.grid)):
        if own.shape != image.grid.shape:
            raise InputError(
                f"{mask.name} has {own.width:,} x {own.height:,} pixels and {image.name} has "
                f"{image.grid.width:,} x {image.grid.height:,}. Without georeferencing they must be the same."
            )
        # Any one CRS will do to pair their pixels.
        own = Grid("EPSG:3857", Affine.scale(*aerial.scale) @ Affine.scale(1, -1), own.width, own.height)
        grid = Grid(own.crs, Affine.scale(1, -1), grid.width, grid.height)
    area = window_around(_outline(own, grid) if clip is None else clip, grid)
    window = window_around(_outline(grid.cut(area), own), own)
    if not (area.width and area.height and window.width and window.height):
        raise InputError(f"{mask.name} does not overlap {image.name}. Check the files and their CRSs.")
    check_area(aerial, area, MAX_TRAINING_KM2)
    step = max(1, int(math.sqrt(window.width * window.height / (area.width * area.height))))
    values = mask.read(window, [0], step=step)[0]
    marks = values[values > 0]
    if (values < 0).any() or (marks != marks[:1]).any():
        raise InputError(
            f"{mask.name} holds more than two values. A mask has 0 for open land, one other value for "
            "built-up area, and nodata for what is unknown."
        )
    shrunk = Affine.scale(window.width / values.shape[1], window.height / values.shape[0])
    placed = np.full((area.height, area.width), np.nan, np.float32)
    warp.reproject(
        values,
        placed,
        src_transform=own.cut(window).transform @ shrunk,
        src_crs=own.crs,
        dst_transform=grid.cut(area).transform,
        dst_crs=grid.crs,
        dst_nodata=np.nan,
    )
    labelled = ~np.isnan(placed)
    return Truth(area, placed > 0, labelled if clip is None else labelled & _burn(clip, area))


def _outline(grid: Grid, on: Grid) -> NDArray[Any]:
    """Give the extent of one grid in the pixel coordinates of another."""
    from geopandas import GeoSeries

    return on.shapes_in_pixels(GeoSeries([shapely.box(*grid.bounds)], crs=grid.crs))
