"""Which region a photo shows, judged from where it was taken and which way it faced.

A photo taken indoors shows the region that the camera was in. One taken outdoors shows the point at
which a ray from the camera stops. In a step of `s` metres a ray stops with the chance

    1 - exp(-s / depth)

where `depth` is DEPTH_IN_REGION_M inside a region and DEPTH_OUTSIDE_M on unmapped ground. At a
footprint's wall it always stops. So a near region hides a far one. Both cases are averaged over the
error of the position, and of the heading or the whole circle. With footprints, positions count for
little where they would put an outdoor camera inside a building, or an indoor one outside.
"""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import Geod, Transformer

from landloom.core.arrays import Floats, Indices, Mask, Shapes

INDOOR_ERROR_M, OUTDOOR_ERROR_M = 15.0, 6.0  # on each axis; the distribution has heavy tails
MAX_ERROR_M = 100.0  # a photo that states a larger error cannot be tied to a region
REACH_M = 60.0  # how far a camera is taken to see
DEPTH_IN_REGION_M, DEPTH_OUTSIDE_M = 12.0, 50.0  # mean distance at which a ray finds its subject
HEADING_ERROR = 20.0  # degrees, which also stands for the width of the picture
WRONG_SIDE_OF_WALL = 0.05  # the weight of such a position: above 0, as footprints can be wrong or missing
CELL_M, STEP_M, TILE_M = 1.5, 3.0, 512.0
SPOTS, RAYS = 192, 96
MIN_SHARE = 0.004
MAX_VERTICES = 512


class Pieces:
    """Polygons, cut so that no test against a point costs more than MAX_VERTICES.

    `owner` is the place of the polygon that each of `shapes` came from.
    """

    def __init__(self, polygons: Any) -> None:
        whole = np.asarray(polygons, dtype=object)
        detailed = shapely.get_num_coordinates(whole) > MAX_VERTICES
        cut = [(place, piece) for place in np.flatnonzero(detailed) for piece in _halved(whole[place])]
        self.owner = np.array([*np.flatnonzero(~detailed), *(place for place, _ in cut)], np.intp)
        self.shapes = np.array([*whole[~detailed], *(piece for _, piece in cut)], dtype=object)
        self._areas, self._tree = shapely.area(whole)[self.owner], shapely.STRtree(self.shapes)

    def within(self, xy: Floats, distance_m: float) -> Mask:
        """Which positions are within some distance of a polygon."""
        near, points = np.zeros(len(xy), bool), shapely.STRtree(shapely.points(xy))
        # All pairs at once could fill the memory.
        for part in np.array_split(self.shapes, len(self.shapes) // 1000 + 1):
            near[points.query(part, "dwithin", distance_m)[1]] = True
        return near

    def rasterise(self, low: Floats, high: Floats) -> NDArray[np.int32]:
        """A grid, indexed by (x, y), of the polygon at each cell, or -1. The smaller of two wins."""
        xs, ys = (np.arange(start, stop, CELL_M) + CELL_M / 2 for start, stop in zip(low, high, strict=True))
        grid = np.full((len(xs), len(ys)), -1, np.int32)
        found = self._tree.query(shapely.box(*low, *high))
        found = found[np.lexsort((-self.owner[found], -self._areas[found]))]
        shapes = self.shapes[found]
        shapely.prepare(shapes)
        for owner, shape, bounds in zip(self.owner[found], shapes, shapely.bounds(shapes), strict=True):
            across, up = slice(*xs.searchsorted(bounds[::2])), slice(*ys.searchsorted(bounds[1::2]))
            grid[across, up][shapely.intersects_xy(shape, xs[across, None], ys[up])] = owner
        return grid


def _halved(shape: Any) -> list[Any]:
    west, south, east, north = shape.bounds
    if shapely.get_num_coordinates(shape) <= MAX_VERTICES or max(east - west, north - south) < CELL_M:
        return [shape]
    x, y = (west + east) / 2, (south + north) / 2
    wide = east - west > north - south
    first = (west, south, x, north) if wide else (west, south, east, y)
    second = (x, south, east, north) if wide else (west, y, east, north)
    return [piece for box in (first, second) for piece in _halved(shapely.clip_by_rect(shape, *box))]


def first_of_same_shape(regions: Shapes) -> Indices:
    """For each region, the first that has the same shape. Parcel layers repeat a shape for each flat."""
    shapes = pd.factorize(shapely.to_wkb(regions), use_na_sentinel=False)[0]
    return np.asarray(np.unique(shapes, return_index=True)[1][shapes])


def grid_headings(lon: Any, lat: Any, headings: Any, crs: Any) -> Floats:
    """Turn true headings into headings from the y axis of `crs`, which is north only near its centre."""
    lon, lat, headings = (np.asarray(values, float) for values in (lon, lat, headings))
    project = Transformer.from_crs(4326, crs, always_xy=True).transform
    ahead = Geod(ellps="WGS84").fwd(lon, lat, np.nan_to_num(headings), np.full(len(lon), REACH_M))[:2]
    east, north = np.subtract(project(*ahead), project(lon, lat))
    return np.where(np.isnan(headings), np.nan, np.degrees(np.arctan2(east, north)) % 360)


def sight_lines(cameras: pd.DataFrame, regions: Pieces, footprints: Pieces | None = None) -> pd.DataFrame:
    """The chance that each camera (`x`, `y`, `heading`, `accuracy_m`) shows each region.

    Gives a row for each pair that is possible: `camera` and `region` (positions), `indoor` and `outdoor`.
    """
    values = cameras[["x", "y", "heading", "accuracy_m"]].to_numpy(float)
    pairs = []
    for members in pd.DataFrame(values[:, :2] // TILE_M).groupby([0, 1]).indices.values():
        margin = REACH_M + 4 * np.fmax(INDOOR_ERROR_M, values[members, 3]).max()
        low = (values[members, :2].min(axis=0) - margin) // CELL_M * CELL_M
        high = values[members, :2].max(axis=0) + margin
        grid = regions.rasterise(low, high)
        walls = np.zeros(grid.shape, bool) if footprints is None else footprints.rasterise(low, high) >= 0
        numbers, nearby = pd.factorize(np.append(-1, grid))  # so 0 is unmapped ground
        for chunk in np.array_split(members, -(-len(members) // 128)):
            placed = values[chunk] - [*low, 0, 0]
            shares = _shares(placed, numbers[1:].reshape(grid.shape), walls, len(nearby))[:, :, 1:]
            camera, local = np.nonzero(shares.max(axis=0) > MIN_SHARE)
            indoor, outdoor = shares[:, camera, local]
            found = {"camera": chunk[camera], "region": nearby[1:][local].astype(np.intp)}
            pairs.append(pd.DataFrame(found | {"indoor": indoor, "outdoor": outdoor}))
    return pd.concat(pairs).sort_values(["camera", "region"], ignore_index=True)


def _scatter(count: int) -> Floats:
    """Points spread evenly, by probability, over a bivariate Student's t with four degrees of freedom."""
    radius = 2 * np.sqrt((1 - (np.arange(count) + 0.5) / count) ** -0.5 - 1)
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _shares(cameras: Floats, grid: Indices, walls: Mask, count: int) -> Floats:
    """Shares by (indoor or outdoor, camera, number in the grid). Positions count from the grid's corner."""
    xy, heading, stated = cameras[:, None, :2], cameras[:, 2:3], cameras[:, 3, None, None]

    def cells(points: Floats) -> Indices:
        across, up = np.moveaxis((points / CELL_M).astype(int), -1, 0)
        return np.asarray(np.ravel_multi_index((across, up), grid.shape, mode="clip"))

    def weights(plausible: Mask) -> Floats:
        values = np.where(plausible, 1, WRONG_SIDE_OF_WALL)
        return np.asarray(values / values.sum(axis=1, keepdims=True))

    def tally(places: Indices, amounts: Floats) -> Floats:
        slots = grid.take(places).reshape(len(xy), -1) + count * np.arange(len(xy))[:, None]
        return np.asarray(np.bincount(slots.ravel(), amounts.ravel(), count * len(xy)), float).reshape(
            -1, count
        )

    spots = cells(xy + np.fmax(INDOOR_ERROR_M, stated) * _scatter(SPOTS))
    starts = xy + np.fmax(OUTDOOR_ERROR_M, stated) * _scatter(RAYS)
    spread = (np.arange(RAYS) * np.sqrt(2) + 0.5) % 1
    aimed = heading + HEADING_ERROR * 0.55 * np.log(spread / (1 - spread))  # logistic, of that deviation
    bearing = np.radians(np.where(np.isnan(heading), 360 * spread, aimed))
    ahead = np.stack([np.sin(bearing), np.cos(bearing)], axis=-1)
    steps = cells(starts[:, :, None] + ahead[:, :, None] * np.arange(0, REACH_M, STEP_M)[:, None])
    passing = np.exp(-STEP_M / np.array([DEPTH_OUTSIDE_M, DEPTH_IN_REGION_M]))
    walled = walls.take(steps)
    left = np.cumprod(np.where(walled, 0, np.where(grid.take(steps) > 0, *passing[::-1])), axis=2)
    stops = -np.diff(left, axis=2, prepend=1) * weights(~walled[:, :, 0])[:, :, None]
    return np.stack([tally(spots, weights(walls.take(spots))), tally(steps, stops)])
