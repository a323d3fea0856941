"""A map's regions: polygons as they came, the blocks of an extract, or the cells of a grid."""

from typing import Any

from landloom.core.crs import to_metric
from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.io.vectors import read_vector, repair_polygons
from landloom.project.schema import RegionOptions
from landloom.regions.blocks import make_blocks, mapped_ground
from landloom.regions.grid import make_grid

MAX_REGIONS = 2_000_000


def read_regions(options: RegionOptions, summary: Summary) -> tuple[Any, Any]:
    """The regions' rows, and their repaired shapes in metres."""
    name = name_of(options.path, "The table of regions")
    how: dict[str, Any] = {"crs": options.crs, "encoding": options.encoding}
    if osm.is_extract(options.path):
        clip = None if options.clip is None else read_vector(options.clip, **how)
        if options.grid:
            rows = mapped_ground(str(options.path)) if clip is None else clip
        else:
            rows = make_blocks(str(options.path), clip=clip, max_area=options.max_area)
        summary.credit(osm.CREDIT)
    elif options.clip is not None:
        raise InputError(f"clip cuts the blocks of an OpenStreetMap extract, and {name} is not one.")
    else:
        rows = read_vector(options.path, layer=options.layer, option="--layer", most=MAX_REGIONS, **how)
    shapes = repair_polygons(to_metric(rows.geometry), summary, "regions")
    if shapes.isna().all():
        raise InputError(
            f"{name} has no polygons. Give parcels, blocks or zones, or an OpenStreetMap extract."
        )
    if options.grid:
        rows = make_grid(shapes, options.grid)
        shapes = to_metric(rows.geometry)
    return rows, shapes
