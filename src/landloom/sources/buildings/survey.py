"""The ground that a layer of footprints covers. Only there does "no footprint" mean "no building"."""

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats, Mask, Shapes

WIDEST_GAP_M = 600.0  # a wider stretch with no footprint may be a missing tile or the next town
_MARGIN_M = 20.0
_CELL_M = 50.0


def surveyed(regions: Shapes, xy: Floats, asked: Mask) -> Mask:
    """Which of the `asked` regions reach ground that lies between footprints, whose centres are `xy`."""
    found = np.zeros(len(regions), bool)
    if asked.any() and np.isfinite(xy).any():
        xy = xy[np.isfinite(xy[:, 0])]
        xy = pd.DataFrame(xy).groupby(list(xy.T // _CELL_M)).mean().to_numpy()
        triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(xy)))
        # The longest side is at most half the perimeter.
        ground = np.append(triangles[shapely.length(triangles) < 2 * WIDEST_GAP_M], shapely.points(xy))
        near = shapely.STRtree(ground).query(regions[asked], "dwithin", distance=_MARGIN_M)[0]
        found[np.flatnonzero(asked)[near]] = True
    return found
