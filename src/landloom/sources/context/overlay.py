"""What lies on each region: a table of `region`, `value` and the `share` of the region."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats, Indices, Shapes
from landloom.sources.context.layers import Layer

SNAP_M = 10.0  # an address point often lies on the pavement
_MOST_VERTICES = 128


def overlay_areas(regions: Shapes, layer: Layer) -> pd.DataFrame:
    """Each polygon's share of each region that it meets, with its number (`zone`) and `size` in m2."""
    shapes = layer.areas.geometry.to_numpy()
    pieces, whole = _subdivided(shapes, shapely.total_bounds(regions))
    piece, region = shapely.STRtree(regions).query(pieces, "intersects")
    shapely.prepare(pieces)
    share = np.ones(len(piece))
    cut = ~shapely.contains_properly(pieces[piece], regions[region])
    common = shapely.intersection(pieces[piece[cut]], regions[region[cut]])
    share[cut] = shapely.area(common) / shapely.area(regions)[region[cut]]
    pairs = pd.DataFrame({"region": region, "zone": whole[piece], "share": share})
    pairs = pairs.groupby(["region", "zone"], as_index=False).sum().query("share > 1e-4")
    zones = pairs["zone"].to_numpy()
    own = {name: layer.areas[name].to_numpy()[zones] for name in ("value", "row")}
    return pairs.assign(**own, size=shapely.area(shapes)[zones])


def overlay_spots(regions: Shapes, layer: Layer) -> pd.DataFrame:
    """The share that each point has of the smallest region that holds it, or of one close by."""
    points, tree, area = layer.spots.geometry.to_numpy(), shapely.STRtree(regions), shapely.area(regions)
    region, spot = shapely.STRtree(points).query(regions, "intersects")
    outside = np.setdiff1d(np.arange(len(points)), spot)
    near, nearest = tree.query_nearest(points[outside], max_distance=SNAP_M, all_matches=False)
    spot, region = np.append(spot, outside[near]), np.append(region, nearest)
    share = layer.spots["m2"].to_numpy()[spot] / area[region]
    own = {name: layer.spots[name].to_numpy()[spot] for name in ("value", "row")}
    pairs = pd.DataFrame({"region": region, "share": share, **own})
    return pairs[pairs["share"] == pairs["share"].groupby(spot).transform("max")]


def topmost(areas: pd.DataFrame, matched: pd.DataFrame) -> pd.DataFrame:
    """The areas whose values have a meaning, with shares cut to a sum of 1 a region.

    Smaller polygons lie on top, so a school in a suburb is a school. Vaguer values lie below, so grass
    in a park is a park.
    """
    areas = areas.assign(meanings=areas["value"].map(matched.sum(axis=1))).dropna(subset="meanings")
    areas = areas.sort_values(["meanings", "size", "value"], kind="stable")
    taken = areas.groupby("region")["share"].cumsum() - areas["share"]
    return areas.assign(share=np.minimum(areas["share"], (1 - taken).clip(lower=0)))


def by_region(pairs: pd.DataFrame, weights: pd.DataFrame, count: int) -> Floats:
    """Sum each region's shares times the rows of `weights`, which is indexed by value."""
    rows = weights.index.get_indexer(pairs["value"])
    region, share, rows = (
        pairs["region"].to_numpy(np.intp)[rows >= 0],
        pairs["share"].to_numpy(float)[rows >= 0],
        rows[rows >= 0],
    )
    sums = [np.bincount(region, share * column[rows], count) for column in weights.to_numpy(float).T]
    return np.array(sums, dtype=float).reshape(-1, count).T


def _subdivided(shapes: Shapes, bounds: Any) -> tuple[Shapes, Indices]:
    """Halve intricate polygons, so that meeting one region does not cost a whole coastline."""
    whole = np.flatnonzero(shapely.intersects(shapely.envelope(shapes), shapely.box(*bounds)))
    pieces = shapes[whole]
    for _ in range(16):
        large = shapely.get_num_coordinates(pieces) > _MOST_VERTICES
        if not large.any():
            break
        low, high = np.split(shapely.bounds(pieces[large]), 2, axis=1)
        size = high - low
        half = size / 2 * (np.arange(2) == size.argmax(axis=1)[:, None])
        boxes = shapely.box(*np.block([[low, high - half], [low + half, high]]).T)
        parts, source = shapely.get_parts(
            shapely.intersection(np.tile(pieces[large], 2), boxes), return_index=True
        )
        kept = (shapely.area(parts) > 0) & shapely.intersects(shapely.envelope(parts), shapely.box(*bounds))
        pieces = np.append(pieces[~large], parts[kept])
        whole = np.append(whole[~large], np.tile(whole[large], 2)[source[kept]])
    return pieces, whole
