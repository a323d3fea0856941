"""Coordinate systems: true ground measures, and checks that layers meet."""

from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from landloom.core.errors import InputError

Bounds = tuple[float, float, float, float]
# Within this of its centre, the equal-area projection keeps lengths to 0.7%.
MAX_REACH_M = 1_500_000


def _on_earth(definition: Any) -> CRS | None:
    """A CRS that places x and y on the Earth. GeoPackage's "undefined" ones and GDAL's LOCAL_CS do not."""
    try:
        crs = CRS.from_user_input(definition)
    except CRSError:
        return None
    return crs if (crs.is_geographic or crs.is_projected) and not crs.name.startswith("Undefined") else None


def require_crs(found: Any, given: str | None, name: str) -> CRS:
    """The input's own CRS, else the one that the user gave; never a guess."""
    if found and (own := _on_earth(found)):
        return own
    if given is None:
        raise InputError(f"{name} has no CRS. Say which it is in with --crs, such as --crs EPSG:4326.")
    if (crs := _on_earth(given)) is None:
        raise InputError(f"--crs {given} is not a known CRS of maps. Give a code such as EPSG:32633.")
    return crs


def with_crs(shapes: Any, given: str | None, name: str) -> Any:
    """A GeoSeries or GeoDataFrame with its own CRS, or with `given` if it has none that can be true."""
    crs = require_crs(shapes.crs, given, name)
    if crs.is_geographic:
        corners = shapes.geometry.bounds
        if corners.abs().median().max() > 360:  # GeoJSON with no CRS is said to be in degrees
            crs = require_crs(None, given, name) if given else crs
            if crs.is_geographic:
                raise InputError(
                    f"{name} is said to be in degrees, but its coordinates are too large. "
                    "Give its true CRS with --crs."
                )
        else:
            require_not_swapped(corners.minx, corners.miny, name)
    return shapes.set_crs(crs, allow_override=True)


def require_not_swapped(lon: Any, lat: Any, name: str) -> None:
    """Stop if most of a column of latitudes are impossible, but would do as longitudes."""
    if 90 < lat.abs().median() <= 360 and lon.abs().median() <= 90:
        raise InputError(
            f"{name} has latitudes near {lat.median():.4f} and longitudes near {lon.median():.4f}, "
            "which cannot be. Swapping longitude and latitude would mend it."
        )


def to_degrees(crs: Any) -> Transformer:
    """The transformer from x and y in `crs` to longitude and latitude."""
    return Transformer.from_crs(CRS.from_user_input(crs).to_2d(), 4326, always_xy=True)


def metric_crs(shapes: Any) -> CRS:
    """An equal-area CRS in metres, centred on a GeoSeries or GeoDataFrame, with north up.

    Unlike a UTM zone it keeps areas true at any size, and works across 180 degrees.
    """
    corners = shapes.geometry.bounds.dropna().to_numpy()
    if len(corners) > 20_000:  # thinned in an order of their own, so that the rows' order does not matter
        corners = corners[np.argsort(corners[:, 0] + corners[:, 1])[:: len(corners) // 10_000]]
    lon, lat = to_degrees(shapes.crs).transform(corners[:, ::2].ravel(), corners[:, 1::2].ravel())
    real = np.isfinite(lon) & (np.abs(lat) <= 90)
    if not real.any():
        raise InputError(f"No shape has coordinates that are possible in {shapes.crs.name}. Check the CRS.")
    turn = np.radians(lon[real])
    centre = np.degrees(np.arctan2(np.median(np.sin(turn)), np.median(np.cos(turn))))
    return CRS(f"+proj=laea +lon_0={centre:.2f} +lat_0={np.median(lat[real]):.2f} +datum=WGS84 +units=m")


def utm_crs(shapes: Any) -> CRS:
    """The UTM zone of some shapes' centre, for a layer that we make: any GIS knows it by its EPSG code."""
    lon, lat = to_degrees(metric_crs(shapes)).transform(0, 0)
    return CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) % 360 // 6))


def to_metric(shapes: Any, crs: Any = None) -> Any:
    """A GeoSeries or GeoDataFrame in `crs`, or else in its own `metric_crs`. Impossible shapes become None.

    Without `crs`, polygons that lie too far apart for lengths and directions to be true are refused.
    """
    flat = shapes.set_crs(shapes.crs.to_2d(), allow_override=True) if shapes.crs.is_compound else shapes
    metric = flat.to_crs(metric_crs(flat) if crs is None else crs)
    values = metric.geometry.array
    corners = shapely.bounds(np.asarray(values))
    if (impossible := np.isinf(corners).any(axis=1)).any():
        values = values.copy()
        values[impossible] = None
        metric = metric.set_geometry(values) if metric.ndim == 2 else metric.mask(impossible)
    if crs is None:
        _require_one_place(corners[~impossible & (shapely.get_dimensions(np.asarray(values)) == 2)])
    return metric


def _require_one_place(corners: Any) -> None:
    reach = np.hypot(*(corners[:, :2] + corners[:, 2:]).T / 2)
    # A stray shape or two, such as one at (0, 0), stop nothing.
    if (far := int((reach > MAX_REACH_M).sum())) > max(1, len(reach) // 1000):
        raise InputError(
            f"{far:,} of {len(reach):,} polygons lie up to {np.nanmax(reach) / 1000:,.0f} km from their "
            f"layer's centre, over the limit of {MAX_REACH_M / 1000:,.0f} km within which one projection "
            "keeps lengths and directions. Split the layer, and run each place by itself."
        )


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
