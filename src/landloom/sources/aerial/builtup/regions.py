"""The built-up network's findings, summed up by region."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from rasterio.windows import Window
from scipy import ndimage

from landloom.core.arrays import Floats, Indices, Shapes, Singles
from landloom.core.options import Run
from landloom.regions.zonal import zonal_statistics
from landloom.sources.aerial.builtup.design import CELL
from landloom.sources.aerial.builtup.detect import TILE, Cells, check_area, detect, window_around
from landloom.sources.aerial.options import DetectOptions
from landloom.sources.aerial.reading import Aerial
from landloom.sources.aerial.tiling import clusters

NEARBY_M = 200


def plan_windows(aerial: Aerial, shapes: Shapes, members: Indices) -> list[tuple[Window, Indices]]:
    """Give a window of the 1 m grid for each group of regions, so that the land between them is not read."""
    plan = [(window_around(shapes[group], aerial.grid), group) for group in clusters(shapes, members, TILE)]
    for window, _ in plan:
        check_area(aerial, window)
    return plan


def measure_builtup(
    aerial: Aerial,
    regions: Any,
    shapes: Shapes,
    plan: list[tuple[Window, Indices]],
    options: DetectOptions,
    run: Run,
) -> tuple[pd.DataFrame, Floats]:
    """Give each region's features, NaN where it was not seen, and the share of it that was."""
    means, spread = np.full((len(regions), 5), np.nan), np.full(len(regions), np.nan)
    for window, group in plan:
        cells = detect(aerial, options, run, window, shapes[group])
        found = zonal_statistics(regions.iloc[group], cells.grid, partial(_layers, cells), 5, run.local)
        means[group], spread[group] = found.mean, found.std[:, 2]
    gray = zonal_statistics(regions, aerial.grid, aerial.read, 1, run)
    share, probability, roofs, nearby_share, nearby_roofs = means.T
    seen = gray.covered[:, 0] * np.isfinite(share)
    brightness = np.maximum(gray.mean[:, 0], 1e-9)
    features = pd.DataFrame(
        {
            "builtup_share": share,
            "roof_cover": roofs,
            "contrast": gray.std[:, 0] / brightness,
            # Relative to the other regions, so that it does not depend on the sensor.
            "brightness": brightness / (np.median(brightness[seen > 0]) if seen.any() else 1),
            "builtup_probability": probability,
            "roof_cover_spread": spread,
            "builtup_share_nearby": nearby_share,
            "roof_cover_nearby": nearby_roofs,
        }
    )
    features.loc[seen == 0] = np.nan
    return features, seen


def _layers(cells: Cells, window: Window) -> Singles:
    """Built-up, probability and roof cover, then the first and the last averaged over the surroundings."""
    reach = NEARBY_M // CELL // 2
    top, left = max(window.row_off - reach, 0), max(window.col_off - reach, 0)
    cut = np.s_[top : window.row_off + window.height + reach, left : window.col_off + window.width + reach]
    valid = cells.valid[cut] > 0
    own = np.array([cells.margin[cut] > 0, cells.probability[cut], cells.roofs[cut], valid], np.float32)
    sums = ndimage.uniform_filter(own[[0, 2, 3]], 2 * reach + 1, mode="constant", axes=(1, 2))
    layers = np.where(valid, [*own[:3], *(sums[:2] / np.maximum(sums[2], 1e-6))], np.nan)
    inner = layers[:, window.row_off - top :, window.col_off - left :]
    return inner[:, : window.height, : window.width].astype(np.float32)
