"""Measures of a footprint's own shape.

The public functions take one valid polygon or an array of them in metres, as Shapely's do, or a GeoSeries
in any CRS. A missing shape gives NaN or None.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Shapes, as_complex
from landloom.core.crs import to_metric
from landloom.core.options import Run
from landloom.regions.outlines import PATCH_SIZE, Walls, walls_of
from landloom.sources.buildings.centreline import CentreLines, branching_of, centre_lines_of
from landloom.sources.buildings.skeleton import as_lines, skeletons_of

Polygons: TypeAlias = (
    shapely.Geometry | Sequence[shapely.Geometry | None] | Shapes | gpd.GeoSeries | gpd.GeoDataFrame
)
_CORNER = np.radians(20)
_STRAIGHT = np.radians(3)


def straight_skeleton(footprints: Polygons) -> Any:
    """The straight skeleton (Aichholzer et al. 1995), as a MultiLineString of its arcs.

    Returns
    -------
    A MultiLineString for each footprint, in the form and the CRS that the footprints came in.

    Examples
    --------
    >>> len(straight_skeleton(shapely.box(0, 0, 30, 10)).geoms)
    5
    """

    def lines(shapes: Shapes) -> Shapes:
        xy, _, owner, arcs = skeletons_of(shapes)
        return as_lines(xy[arcs], owner[arcs[:, 0]], len(shapes))

    return _like(footprints, lines)


def centre_line(footprints: Polygons) -> Any:
    """The straight skeleton without its corner arcs, and with its ends carried on to the walls.

    Returns
    -------
    A MultiLineString for each footprint, in the form and the CRS that the footprints came in.

    Examples
    --------
    >>> centre_line(shapely.box(0, 0, 30, 10)).bounds
    (0.0, 5.0, 30.0, 5.0)
    """

    def lines(shapes: Shapes) -> Shapes:
        walls = walls_of(shapes)
        found = _centre_lines(shapes, walls, _grain(walls, len(shapes)))
        return as_lines(found.ends, found.owner, len(shapes))

    return _like(footprints, lines)


def effective_width(footprints: Polygons) -> Any:
    """Area over the length of the centre line: the mean width along it (Huang et al. 2013).

    A GeoSeries gives metres on the ground, whatever its CRS. Bare shapes must be in metres.

    Returns
    -------
    Metres: one number, an array or a Series, as the footprints came.

    Examples
    --------
    >>> float(effective_width(shapely.box(0, 0, 30, 10)))
    10.0
    """
    return _like(footprints, lambda shapes: measure_shapes(shapes)["effective_width"].to_numpy())


def branching_degree(footprints: Polygons) -> Any:
    """The length of the centre line's branches over that of its trunk, its longest straight part.

    It is 0 for a bar, 1 for an L of equal arms and 3 for a square court. Huang et al. (2013)
    describe this measure but give no formula.

    Returns
    -------
    A ratio: one number, an array or a Series, as the footprints came.

    Examples
    --------
    >>> float(branching_degree(shapely.box(0, 0, 30, 10) | shapely.box(10, 0, 20, 25)))
    0.5
    """
    return _like(footprints, lambda shapes: measure_shapes(shapes)["branching_degree"].to_numpy())


def _like(footprints: Any, measure: Callable[[Shapes], Any]) -> Any:
    """Apply a measure, and give the result the input's form: a value, an array or a Series."""
    crs = getattr(footprints, "crs", None)
    footprints = getattr(footprints, "geometry", footprints)
    metric = to_metric(footprints) if crs and footprints.count_coordinates().any() else footprints
    given = np.asarray(metric, dtype=object)
    shapes = given.ravel()
    usable = shapely.is_valid(shapes) & (shapely.area(shapes) > 0)
    values = measure(np.where(usable, shapes, np.array(None)))
    if not isinstance(footprints, pd.Series):
        return values.reshape(given.shape)[()]
    if values.dtype == object and hasattr(footprints, "crs"):
        lines = type(footprints)(values, index=footprints.index, crs=metric.crs)
        return lines.to_crs(crs) if crs else lines
    return pd.Series(values, index=footprints.index)


def measure_shapes(shapes: Shapes, run: Run | None = None) -> pd.DataFrame:
    """Measure valid polygons in metres. The row of one that is None, or has no skeleton, is NaN."""
    batches = np.array_split(shapes, len(shapes) // PATCH_SIZE + 1)
    return pd.concat(run_tasks(_measure_batch, batches, run or Run(), label="Shapes"), ignore_index=True)


def _grain(walls: Walls, count: int) -> Any:
    """The sum of wall lengths times ``exp(4i * angle)``, in which walls at right angles agree."""
    turned = walls.length * as_complex(walls.direction) ** 4
    return np.bincount(walls.owner, turned.real, count) + 1j * np.bincount(walls.owner, turned.imag, count)


def _centre_lines(shapes: Shapes, walls: Walls, grain: Any) -> CentreLines:
    angle = np.angle(grain) / 4
    return centre_lines_of(skeletons_of(shapes, walls), np.column_stack([np.cos(angle), np.sin(angle)]))


def _measure_batch(shapes: Shapes) -> pd.DataFrame:
    count, walls = len(shapes), walls_of(shapes)

    def total(values: Any) -> Floats:
        return np.bincount(walls.owner, values, count).astype(float)

    def most(values: Floats, owner: Any = walls.owner) -> Floats:
        found = np.full(count, np.nan)
        np.fmax.at(found, owner, values)
        return found

    grain = _grain(walls, count)
    lines = _centre_lines(shapes, walls, grain)
    area, perimeter = shapely.area(shapes), shapely.length(shapes)
    heading = as_complex(walls.direction)
    turn = np.angle(heading[walls.following] / heading)
    aligned = as_complex(walls.start) * np.exp(-1j * np.angle(grain) / 4)[walls.owner]
    east, north = (most(part) + most(-part) for part in (aligned.real, aligned.imag))
    hull = shapely.convex_hull(shapes)
    table = pd.DataFrame(
        {
            "area_m2": area,
            "perimeter": perimeter,
            "effective_width": area / lines.length,
            "branching_degree": branching_of(lines),
            "centre_length": lines.length,
            "depth": most(lines.depth.max(axis=1), lines.owner),
            "box_length": np.maximum(east, north),
            "box_width": np.minimum(east, north),
            "compactness": 4 * np.pi * area / perimeter**2,
            "convexity": area / shapely.area(hull),
            "winding": perimeter / shapely.length(hull),
            "rectangularity": area / (east * north),
            "squareness": np.abs(grain) / perimeter,
            "corners": total(np.abs(turn) > _CORNER),
            "curvature": total(np.abs(turn) * ((np.abs(turn) > _STRAIGHT) & (np.abs(turn) <= _CORNER))),
            "longest_wall": most(walls.length),
            "typical_wall": total(walls.length**2) / perimeter,
            # An outer ring turns once to the left, and a courtyard once to the right.
            "courtyards": shapely.get_num_geometries(shapes) - np.round(total(turn) / (2 * np.pi)),
            "orientation": (np.degrees(np.angle(grain)) / 4 + 90 * (north > east)) % 180,
        }
    )
    return table.where(table["centre_length"].notna(), axis=0)
