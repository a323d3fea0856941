"""A user's mask or footprints, turned into labels on the image's 1 m grid."""

from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from rasterio import features
from rasterio.windows import Window

from landloom.compute.tiles import plan_tiles
from landloom.core.arrays import Array, Mask
from landloom.core.crs import require_crs, require_overlap, to_metric
from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.kinds import is_raster
from landloom.io.vectors import read_vector, repair_polygons
from landloom.io.warp import read_onto
from landloom.sources.aerial.builtup.design import MIN_HOLE_HA, MIN_PATCH_HA
from landloom.sources.aerial.builtup.detect import check_area, tidy, window_around
from landloom.sources.aerial.options import TrainOptions
from landloom.sources.aerial.reading import Aerial, open_image

MAX_TRAINING_KM2 = 120
GROW_M, SHRINK_M = 25, 15
HULL_MARGIN_M = 100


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
    if options.mask is not None and is_raster(options.mask):
        return _from_raster(aerial, options, clip)
    shapes = _read_shapes(source, options.layer, aerial, options, summary)
    if clip is None and options.mask is not None:
        clip = np.array([_box(aerial.grid.window)])
    elif clip is None:
        # Footprints often end at a city's limit, and the houses beyond it must not be taught as open land.
        clip = np.array([shapely.geometrycollections(shapes).convex_hull.buffer(HULL_MARGIN_M)])
    area = window_around(clip, aerial.grid)
    check_area(aerial, area, MAX_TRAINING_KM2)
    if options.mask is not None:
        return Truth(area, _burn(shapes, area), _burn(clip, area))
    return Truth(area, builtup_from_footprints(shapes, area), _burn(clip, area), _burn(shapes, area))


def builtup_from_footprints(footprints: Array, area: Window) -> Mask:
    """Apply the rule of the shipped network's labels to footprints on the 1 m grid.

    Buildings grow by 25 m and shrink by 15 m; then small holes are filled and small patches dropped.
    """
    near = footprints[shapely.dwithin(footprints, _box(area), GROW_M + SHRINK_M)]
    grown = shapely.get_parts(shapely.union_all(shapely.buffer(near, GROW_M, quad_segs=4)))
    built = _burn(shapely.buffer(grown, -SHRINK_M, quad_segs=4), area)
    return tidy(built, np.ones_like(built), MIN_PATCH_HA * 10_000, MIN_HOLE_HA * 10_000)


def _read_shapes(
    source: Any, layer: str | None, aerial: Aerial, options: TrainOptions, summary: Summary
) -> Array:
    """Read polygons, in the pixel coordinates of the 1 m grid."""
    grid, name = aerial.grid, name_of(source, "The layer")
    if not aerial.raster.grid.located:
        raise InputError(
            f"{aerial.raster.name} has no georeferencing, so the polygons of {name} cannot be placed on it. "
            "Give --mask as an image of the same size."
        )
    rows = read_vector(
        source,
        layer=layer,
        crs=options.crs,
        encoding=options.encoding,
        option="" if source is options.clip else "--layer",
    )
    require_overlap(grid, rows, aerial.raster.name, other=name)
    shapes = grid.shapes_in_pixels(repair_polygons(to_metric(rows.geometry), summary))
    if not shapely.intersects(shapes, _box(grid.window)).any():
        raise InputError(f"{name} has no polygon on {aerial.raster.name}.")
    return np.asarray(shapes[~shapely.is_missing(shapes)])


def _box(area: Window) -> Any:
    return shapely.box(area.col_off, area.row_off, area.col_off + area.width, area.row_off + area.height)


def _burn(shapes: Array, area: Window) -> Mask:
    burnt = np.zeros((area.height, area.width), np.uint8)
    if len(shapes := shapes[shapely.intersects(shapes, _box(area))]):
        features.rasterize(shapes, out=burnt, transform=Affine.translation(area.col_off, area.row_off))
    return burnt.view(bool)


def _from_raster(aerial: Aerial, options: TrainOptions, clip: Array | None) -> Truth:
    mask, image = open_image(options.mask, options.crs), aerial.raster
    if not (mask.grid.located and image.grid.located):
        if not mask.grid.lies_on(image.grid):
            for raster in (mask, image):
                if not raster.grid.transform.is_identity:
                    require_crs(raster.grid.crs, None, raster.name)
            raise InputError(
                f"{mask.name} has {mask.grid.width:,} x {mask.grid.height:,} pixels and {image.name} has "
                f"{image.grid.width:,} x {image.grid.height:,}. Without georeferencing they must be the same."
            )
        mask = replace(mask, grid=image.grid)
    grid = aerial.grid
    area = grid.window if clip is None else window_around(clip, grid)
    if clip is None and mask.grid != image.grid:
        extent = gpd.GeoSeries([shapely.box(*mask.grid.bounds)], crs=mask.grid.crs)
        require_overlap(grid, extent, image.name, other=mask.name)
        area = window_around(grid.shapes_in_pixels(extent), grid)
    check_area(aerial, area, MAX_TRAINING_KM2)
    values = np.empty((area.height, area.width), np.float32)
    for tile in plan_tiles((area.height, area.width)):
        values[tile.window.toslices()] = read_onto(mask, grid.cut(area), tile.window, [0])[0]
    marks = values[values > 0]
    if (values < 0).any() or (marks != marks[:1]).any():
        raise InputError(
            f"{mask.name} holds more than two values. A mask has 0 for open land, one other value for "
            "built-up area, and nodata for what is unknown."
        )
    return Truth(area, values > 0, ~np.isnan(values) & (True if clip is None else _burn(clip, area)))
