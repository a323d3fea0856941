"""Photos that one photographer took together form a burst, which counts as one observation."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd

from landloom.core.arrays import Indices

BURST_M, BURST_S, BURST_DEGREES = 15.0, 1800.0, 45.0
SAME_SPOT_M = 2.0  # with no time of day to go by, only photos from one spot are taken to be a burst


def find_bursts(views: pd.DataFrame) -> Indices:
    """Number the bursts among views with `x`, `y`, `heading`, `owner` and `time`.

    A view joins a burst if it is near the burst's first view, so that a drive along a street does not
    chain into one.
    """
    timed = (views.time != views.time.dt.normalize()) & views.time.notna()
    seconds = (views.time - pd.Timestamp(0)).dt.total_seconds().fillna(0).to_numpy()
    owners = pd.factorize(views.owner)[0]
    reach = np.where(timed, BURST_M, SAME_SPOT_M)
    rows = np.column_stack([owners, seconds, views.x, views.y, views.heading, reach])
    bursts = np.empty(len(views), np.intp)
    open_by_cell: dict[tuple[float, ...], list[tuple[int, list[float]]]] = defaultdict(list)
    count = 0
    for place in np.lexsort((views.y, views.x, seconds)):
        owner, time, x, y, heading, radius = row = rows[place].tolist()
        cells = product(*({(v - radius) // (2 * BURST_M), (v + radius) // (2 * BURST_M)} for v in (x, y)))
        near = (burst for cell in cells for burst in open_by_cell.get((owner, *cell), ()))
        for number, (_, began, first_x, first_y, first_heading, _) in near:
            turned = abs((heading - first_heading + 180) % 360 - 180) > BURST_DEGREES  # False for NaN
            if (
                time - began <= BURST_S
                and (x - first_x) ** 2 + (y - first_y) ** 2 <= radius**2
                and not turned
            ):
                bursts[place] = number
                break
        else:
            here = open_by_cell[owner, x // (2 * BURST_M), y // (2 * BURST_M)]
            here[:] = [*(burst for burst in here if time - burst[1][1] <= BURST_S), (count, row)]
            bursts[place], count = count, count + 1
    return bursts
