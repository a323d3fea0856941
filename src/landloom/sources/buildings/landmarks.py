"""An extract's streets, points of interest and sports grounds, all as points that can be counted."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from landloom.core.arrays import Floats
from landloom.io import osm
from landloom.sources.buildings.tags import CLASS_OF, kinds_of_tags

STEP_M = 12.0  # a line becomes a point every so many metres
REACH_M = 400.0  # anything further off is given this distance

_HIGHWAYS = {
    "motorway": "motorway motorway_link",
    "main_road": "trunk primary secondary",
    "through_road": "tertiary",
    "street": "residential living_street",
    "other_road": "unclassified road",
    "service_road": "service",
    "footway": "pedestrian footway",
}
STREETS = (*_HIGHWAYS, "parking_aisle", "railway")
GROUNDS = ("parking", "pitch", "playground", "swimming_pool")
PLACES = ("retail", "office", "commercial", "industrial", "school", "worship", "civic")

Landmarks = dict[str, Floats]
"""The coordinates of each kind's points. A kind that was not looked for is absent."""


def read_landmarks(path: str | Path, crs: Any, *, tags: bool) -> Landmarks:
    """Read `STREETS` and, with `tags`, `PLACES` and `GROUNDS`, in the metric `crs`."""
    found = street_points(osm.read_lines(path).to_crs(crs))
    if tags:
        found |= place_points(osm.read_points(path).to_crs(crs), osm.read_areas(path).to_crs(crs))
    return found


def street_points(lines: Any) -> Landmarks:
    """Points along each kind of street. An extract without streets has none to tell of."""
    kinds = lines["highway"].map({tag: kind for kind, tags in _HIGHWAYS.items() for tag in tags.split()})
    kinds = kinds.astype("str").mask(lines["service"] == "parking_aisle", "parking_aisle")
    kinds = kinds.mask(lines["railway"] == "rail", "railway")
    if kinds.isna().all():
        return {}
    return {kind: _along(lines.geometry[kinds == kind].to_numpy()) for kind in STREETS}


def place_points(points: Any, areas: Any) -> Landmarks:
    """The points of interest of each kind, and the middles of car parks and sports grounds."""
    kinds, grounds = kinds_of_tags(points, osm.USE_TAGS), areas["leisure"].fillna(areas["amenity"])
    shapes = {kind: points.geometry[kinds == kind] for kind in PLACES}
    shapes |= {kind: areas.geometry[grounds == kind].centroid for kind in GROUNDS}
    return {kind: _finite(shapely.get_coordinates(found.to_numpy())) for kind, found in shapes.items()}


def with_tagged(landmarks: Landmarks, xy: Floats, kinds: pd.Series) -> Landmarks:
    """Add the tagged footprints, by class, as `tagged_<class>`."""
    uses = kinds.map(CLASS_OF)
    return landmarks | {f"tagged_{use}": _finite(xy[uses == use]) for use in dict.fromkeys(CLASS_OF.values())}


def distances(xy: Floats, landmarks: Landmarks, kinds: Iterable[str], rank: int = 1) -> dict[str, Floats]:
    """The distance from each of `xy` to its `rank`-th nearest point of each kind; NaN where unknown."""
    placed, found = np.isfinite(xy[:, 0]), {}
    for kind in kinds:
        found[kind] = np.full(len(xy), np.nan)
        if kind in landmarks:
            metres = KDTree(landmarks[kind]).query(xy[placed], [rank], distance_upper_bound=REACH_M)[0]
            found[kind][placed] = np.minimum(metres[:, 0], REACH_M)
    return found


def _along(lines: Any) -> Floats:
    """Evenly spaced points, so that their number measures length, however finely a line is drawn."""
    steps = np.ceil(np.nan_to_num(shapely.length(lines), posinf=0) / STEP_M).astype(int)
    line = np.repeat(np.arange(len(lines)), steps)
    share = (np.arange(len(line)) - (np.cumsum(steps) - steps)[line] + 0.5) / steps[line]
    return _finite(
        shapely.get_coordinates(shapely.line_interpolate_point(lines[line], share, normalized=True))
    )


def _finite(xy: Floats) -> Floats:
    return np.asarray(xy[np.isfinite(xy).all(axis=1)])
