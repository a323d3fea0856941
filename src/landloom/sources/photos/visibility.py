"""Which region a photo shows, judged from where it was taken and which way it faced.

A photo taken indoors shows the region that the camera was in. One taken outdoors shows whatever a
ray from the camera runs into: each metre inside a region has some chance of being the subject, and
so, with less chance, has each metre of unmapped ground. A near region thus hides a far one. Both are
averaged over the error of the position, and of the heading or the whole circle.
"""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from landloom.core.arrays import Floats, Indices, Mask

INDOOR_ERROR_M, OUTDOOR_ERROR_M = 15.0, 6.0  # on each axis; the distribution has heavy tails
MOST_ERROR_M = 100.0  # a photo that admits to more cannot be tied to a region
REACH_M = 60.0  # how far a camera is taken to see
DEPTH_IN_REGION_M, DEPTH_OUTSIDE_M = 12.0, 50.0  # mean distance at which a ray finds its subject
HEADING_ERROR = 20.0  # degrees, which also stands for the width of the picture
CELL_M, STEP_M, TILE_M = 1.5, 3.0, 512.0
SPOTS, RAYS = 192, 48
LEAST_SHARE = 0.004


def _scatter(count: int) -> Floats:
    """Points spread evenly, by probability, over a bivariate Student's t with four degrees of freedom."""
    radius = 2 * np.sqrt((1 - (np.arange(count) + 0.5) / count) ** -0.5 - 1)
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def within_reach(xy: Floats, regions: Any, reach_m: float) -> Mask:
    """Which positions are within some distance of a region."""
    near = np.zeros(len(xy), bool)
    points, shapes = shapely.STRtree(shapely.points(xy)), regions.to_numpy()
    for part in np.array_split(shapes, len(shapes) // 1000 + 1):  # all pairs at once could fill the memory
        near[points.query(part, "dwithin", reach_m)[1]] = True
    return near


def first_twins(regions: Any) -> Indices:
    """For each region, the first that has the same shape, and gets its sight lines. Flats share a lot."""
    shapes = pd.factorize(shapely.to_wkb(regions.to_numpy()), use_na_sentinel=False)[0]
    return np.asarray(np.unique(shapes, return_index=True)[1][shapes])


def sight_lines(cameras: pd.DataFrame, regions: Any) -> pd.DataFrame:
    """The chance that each camera (`x`, `y`, `heading`, `accuracy_m`) shows each region.

    Gives a row for each pair that is possible: `camera` and `region` (positions), `indoor` and `outdoor`.
    """
    shapes = regions.to_numpy()
    tree, areas = shapely.STRtree(shapes), shapely.area(shapes)
    values = cameras[["x", "y", "heading", "accuracy_m"]].to_numpy()
    tiles = pd.DataFrame(values[:, :2] // TILE_M).groupby([0, 1]).indices.values()
    pairs = []
    for members in tiles:
        margin = REACH_M + 4 * np.fmax(INDOOR_ERROR_M, values[members, 3]).max()
        low = (values[members, :2].min(axis=0) - margin) // CELL_M * CELL_M
        high = values[members, :2].max(axis=0) + margin
        nearby = tree.query(shapely.box(*low, *high))
        nearby = nearby[np.lexsort((-nearby, -areas[nearby]))]  # a small region is painted over a large one
        grid = _paint(shapes[nearby], low, high)
        for chunk in np.array_split(members, -(-len(members) // 256)):
            shares = _shares(values[chunk], grid, low, len(nearby) + 1)[:, :, 1:]
            camera, local = np.nonzero(shares.max(axis=0) > LEAST_SHARE)
            indoor, outdoor = shares[:, camera, local]
            found = {"camera": chunk[camera], "region": nearby[local], "indoor": indoor, "outdoor": outdoor}
            pairs.append(pd.DataFrame(found))
    return pd.concat(pairs).sort_values(["camera", "region"], ignore_index=True)


def _paint(shapes: Any, low: Floats, high: Floats) -> NDArray[np.int32]:
    """A grid, indexed by (x, y), of each shape's place counted from 1."""
    xs, ys = (np.arange(start, stop, CELL_M) + CELL_M / 2 for start, stop in zip(low, high, strict=True))
    grid = np.zeros((len(xs), len(ys)), np.int32)
    shapely.prepare(shapes)
    for number, (shape, bounds) in enumerate(zip(shapes, shapely.bounds(shapes), strict=True), 1):
        across, up = slice(*xs.searchsorted(bounds[::2])), slice(*ys.searchsorted(bounds[1::2]))
        grid[across, up][shapely.contains_xy(shape, xs[across, None], ys[up])] = number
    return grid


def _shares(cameras: Floats, grid: NDArray[np.int32], low: Any, count: int) -> Any:
    """Shares by (indoor or outdoor, camera, painted number)."""
    xy, heading, stated = cameras[:, None, :2] - low, cameras[:, 2:3], cameras[:, 3, None, None]

    def at(points: Any) -> Any:
        cells = (points / CELL_M).astype(int)
        return grid[cells[..., 0].clip(0, grid.shape[0] - 1), cells[..., 1].clip(0, grid.shape[1] - 1)]

    def tally(numbers: Any, weights: Any) -> Any:
        slots = numbers.reshape(len(xy), -1) + count * np.arange(len(xy))[:, None]
        totals = np.bincount(slots.ravel(), np.broadcast_to(weights, numbers.shape).ravel(), count * len(xy))
        return totals.reshape(len(xy), count)

    indoor = tally(at(xy + np.fmax(INDOOR_ERROR_M, stated) * _scatter(SPOTS)), 1 / SPOTS)
    starts = xy + np.fmax(OUTDOOR_ERROR_M, stated) * _scatter(RAYS)
    spread = (np.arange(RAYS) * np.sqrt(2) + 0.5) % 1
    aimed = heading + HEADING_ERROR * 0.55 * np.log(spread / (1 - spread))  # logistic, of that deviation
    bearing = np.radians(np.where(np.isnan(heading), 360 * spread, aimed))
    ahead = np.stack([np.sin(bearing), np.cos(bearing)], axis=-1)
    crossed = at(starts[:, :, None] + ahead[:, :, None] * np.arange(0, REACH_M, STEP_M)[:, None])
    passes = np.exp(-STEP_M / np.where(crossed > 0, DEPTH_IN_REGION_M, DEPTH_OUTSIDE_M))
    stops = np.cumprod(passes, axis=2) * (1 / passes - 1)
    return np.stack([indoor, tally(crossed, stops / RAYS)])
