"""Tell lawns from pasture, both of which OpenStreetMap's mappers tag `landuse=grass`."""

import numpy as np
import pandas as pd
import shapely

from landloom.sources.context.layers import Layer

GRASS, LAWN, PASTURE = "landuse=grass", "leisure=park", "landuse=meadow"
FIELD_M2, FIELD_WIDTH_M = 5000, 15  # anything smaller or narrower is not farmed by itself
GAP_M = 30  # a ditch and a lane
COUNTRYSIDE_M2 = 400_000  # a small farm; more open grass than a town's parks have in one piece
_FARMED = (GRASS, PASTURE, "landuse=farmland")


def kinds_of_grass(layer: Layer) -> pd.Series:
    """`PASTURE` or `LAWN`, by the number of the polygon. A lone field may be either, and is left out."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    farmed = layer.areas[layer.areas["value"].isin(_FARMED)]
    shapes = farmed.geometry.to_numpy()
    area = shapely.area(shapes)
    is_field = (area >= FIELD_M2) & (2 * area >= FIELD_WIDTH_M * shapely.length(shapes))
    field, other = shapely.STRtree(shapes).query(shapes[is_field], "dwithin", distance=GAP_M)
    field = np.flatnonzero(is_field)[field]
    both = is_field[other]
    joined = coo_array((np.ones(both.sum()), (field[both], other[both])), shape=(len(shapes),) * 2)
    group = connected_components(joined, directed=False)[1]
    rural = np.zeros(len(shapes), dtype=bool)
    rural[other[np.bincount(group, area)[group[field]] >= COUNTRYSIDE_M2]] = True
    kinds = pd.Series(np.where(rural, PASTURE, LAWN), index=farmed.index)
    return kinds[(farmed["value"] == GRASS) & (rural | ~is_field)]
