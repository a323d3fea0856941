"""The sea, which OpenStreetMap draws only as a coastline with the water on its right."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from landloom.io import osm

_OFFSHORE_M = 1.0
_GAP_M = 40.0


def read_sea(extract: str, regions: Any) -> gpd.GeoDataFrame:
    """The sea among the regions, tagged `natural=water`, in degrees."""
    lines = osm.read_lines(extract)
    coast = lines.geometry[lines["natural"] == "coastline"].to_crs(regions.crs).to_numpy()
    faces = np.empty(0, dtype=object)
    if len(coast):
        hull = shapely.multipoints(regions.get_coordinates().to_numpy()).convex_hull
        # An extract cuts a coastline at its last node inside, a little short of the edge.
        ends = shapely.get_parts(shapely.multilinestrings(coast).boundary)
        bridges = shapely.shortest_line(ends, hull.boundary)
        edges = [*coast, *bridges[shapely.length(bridges) < _GAP_M], hull.buffer(-_OFFSHORE_M).boundary]
        faces = shapely.get_parts(shapely.polygonize([shapely.union_all(edges)]))
        points, line = shapely.get_coordinates(coast, return_index=True)
        steps = np.diff(points, axis=0)
        lengths = np.hypot(*steps.T)
        real = (line[1:] == line[:-1]) & (lengths > 0)
        middles = (points[:-1] + steps / 2)[real]
        right = steps[real, ::-1] * [_OFFSHORE_M, -_OFFSHORE_M] / lengths[real, None]
        wet, dry = (
            np.bincount(
                shapely.STRtree(shapely.points(side)).query(faces, "contains")[0], minlength=len(faces)
            )
            for side in (middles + right, middles - right)
        )
        # Where the extract breaks the coastline, one face lies on both its sides, and is left alone.
        faces = faces[wet > 10 * dry]
    return gpd.GeoDataFrame({"natural": ["water"] * len(faces)}, geometry=faces, crs=regions.crs).to_crs(4326)
