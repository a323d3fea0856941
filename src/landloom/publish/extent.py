"""The part of a map that a figure shows, and the wider area that its inset shows."""

from typing import Any

import numpy as np

from landloom.core.crs import Bounds, require_overlap, to_metric
from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.io.vectors import read_vector
from landloom.publish.content import Content
from landloom.publish.options import DrawOptions, box_of
from landloom.publish.outlines import Outlines

MARGIN = 0.03  # around a layer, as a share of its longer side
LEAST_M = 10


def extent_bounds(content: Content, own_crs: Any, options: DrawOptions) -> Bounds:
    """`--extent` in the content's CRS. A box is in degrees or, if it cannot be, in the map's `own_crs`."""
    if box := box_of(options.extent):
        from landloom.publish.pixels import box_outline

        west, south, east, north = box
        degrees = max(abs(west), abs(east)) <= 180 and max(abs(south), abs(north)) <= 90
        east += 360 * (degrees and east < 0 < west)  # across 180 degrees
        if west >= east or south >= north:
            raise InputError(f"--extent {options.extent} is no box. Give it as WEST,SOUTH,EAST,NORTH.")
        shapes = box_outline((west, south, east, north), 4326 if degrees else own_crs)
    else:
        shapes = read_vector(options.extent, crs=options.crs, encoding=options.encoding).geometry
    bounds = to_metric(shapes, content.crs).total_bounds
    if not np.isfinite(bounds).all():
        raise InputError("--extent is nowhere on Earth. Give WEST,SOUTH,EAST,NORTH in degrees, or a layer.")
    require_overlap(shapes, content, "--extent", other="the map")
    if (sides := bounds[2:] - bounds[:2]).min() < LEAST_M:
        raise InputError(f"--extent is under {LEAST_M} m across. Give a larger one.")
    return tuple(bounds + (0 if box else MARGIN * sides.max()) * np.array([-1, -1, 1, 1]))


def locator_outlines(content: Content, options: DrawOptions) -> Outlines:
    """The polygons of `--locator`, in the content's CRS."""
    name = name_of(options.locator, "The locator")
    layer = read_vector(options.locator, crs=options.crs, encoding=options.encoding)
    outlines = Outlines.of_polygons(to_metric(layer.geometry, content.crs).to_numpy())
    if not len(outlines.rows):
        raise InputError(f"{name} holds no polygons. Give --locator a layer such as districts or counties.")
    require_overlap(layer, content, name, other="the map")
    return outlines
