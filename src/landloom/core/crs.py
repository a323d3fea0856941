"""Coordinate systems: true ground measures, and checks that layers meet."""

from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from landloom.core.errors import InputError

Bounds = tuple[float, float, float, float]


def require_crs(found: Any, given: str | None, name: str) -> CRS:
    """The input's own CRS, else the one that the user gave; never a guess."""
    if found:
        own = CRS.from_user_input(found)
        # GeoPackage's "undefined" systems and GDAL's LOCAL_CS say nothing about where on Earth.
        if not own.is_engineering and not own.name.startswith("Undefined"):
            return own
    if given is None:
        raise InputError(f"{name} has no CRS. Say which it is in with --crs, such as --crs EPSG:4326.")
    try:
        return CRS.from_user_input(given)
    except CRSError:
        raise InputError(f"--crs {given} is not a known CRS. Give a code such as EPSG:32633.") from None


def to_degrees(crs: Any) -> Transformer:
    """The transformer from x and y in `crs` to longitude and latitude."""
    return Transformer.from_crs(CRS.from_user_input(crs).to_2d(), 4326, always_xy=True)


def metric_crs(shapes: Any) -> CRS:
    """An equal-area CRS in metres, centred on a GeoSeries or GeoDataFrame, with north up.

    Unlike a UTM zone it keeps areas true at any size, and works across 180 degrees.
    """
    corners = shapes.geometry.bounds.dropna().to_numpy()
    corners = corners[:: max(1, len(corners) // 10_000)]
    lon, lat = to_degrees(shapes.crs).transform(corners[:, ::2].ravel(), corners[:, 1::2].ravel())
    real = np.isfinite(lon) & (np.abs(lat) <= 90)
    if not real.any():
        raise InputError(f"No shape has coordinates that are possible in {shapes.crs.name}. Check the CRS.")
    turn = np.radians(lon[real])
    centre = np.degrees(np.arctan2(np.median(np.sin(turn)), np.median(np.cos(turn))))
    return CRS(f"+proj=laea +lon_0={centre:.2f} +lat_0={np.median(lat[real]):.2f} +datum=WGS84 +units=m")


def to_metric(shapes: Any, crs: Any = None) -> Any:
    """A GeoSeries or GeoDataFrame in `crs`, or else in its own `metric_crs`."""
    flat = shapes.set_crs(shapes.crs.to_2d(), allow_override=True) if shapes.crs.is_compound else shapes
    return flat.to_crs(metric_crs(flat) if crs is None else crs)


def lonlat_bounds(bounds: Any, crs: Any) -> Bounds:
    """West, south, east and north in degrees. West exceeds east across 180 degrees."""
    return to_degrees(crs).transform_bounds(*bounds)


def _meet(one: Bounds, other: Bounds, margin: float) -> bool:
    def width(box: Bounds) -> float:
        return box[2] - box[0] + (360 if box[2] < box[0] else 0)

    along = any((b[0] - a[0]) % 360 <= width(a) + margin for a, b in ((one, other), (other, one)))
    return along and one[1] - margin <= other[3] and other[1] - margin <= one[3]


def _bounds_of(placed: Any) -> Any:
    return placed.total_bounds if hasattr(placed, "total_bounds") else placed.bounds


def require_overlap(
    placed: Any, regions: Any, name: str, *, other: str = "the regions", margin_m: float = 0
) -> None:
    """Stop, giving both extents, unless two things meet: layers, or whatever has `bounds` and a `crs`."""
    bounds, crs = _bounds_of(placed), placed.crs
    theirs, ours = lonlat_bounds(bounds, crs), lonlat_bounds(_bounds_of(regions), regions.crs)
    margin = margin_m / 111_000
    if _meet(theirs, ours, margin):
        return
    swapped = lonlat_bounds([bounds[1], bounds[0], bounds[3], bounds[2]], crs)
    mends = _meet(swapped, ours, margin) or _meet(theirs, (ours[1], ours[0], ours[3], ours[2]), margin)
    spans = ["longitude {0:.4f} to {2:.4f}, latitude {1:.4f} to {3:.4f}".format(*b) for b in (theirs, ours)]
    advice = "Swapping longitude and latitude would mend it." if mends else "Check the files and their CRSs."
    raise InputError(f"{name} ({spans[0]}) does not overlap {other} ({spans[1]}). {advice}")
