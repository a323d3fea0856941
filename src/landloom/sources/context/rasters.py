"""A raster as a context layer: classes such as a land-cover map, or a measure such as night lights."""

from typing import Any

import numpy as np
import pandas as pd
from rasterio.windows import Window

from landloom.core.crs import require_overlap
from landloom.core.options import Run
from landloom.io.geotiff import read_classes
from landloom.io.rasters import Raster, open_raster
from landloom.regions.zonal import class_shares, zonal_statistics
from landloom.sources.context.options import ContextOptions

MOST_CODES = 100  # a raster with more values than this, and no names for them, is a measure
_PREVIEW_SIDE = 3000


def open_layer(options: ContextOptions, regions: Any) -> Raster:
    """Open the raster, and stop if it misses the regions."""
    raster = open_raster(options.path, options.crs)
    require_overlap(raster.grid, regions, raster.name)
    return raster


def overlay_raster(raster: Raster, regions: Any, run: Run) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `region`, `value` and `share` of each class found, and measures that are NaN off the raster."""
    names = {code: entry.name for code, entry in read_classes(raster).items()} or _codes(raster, regions)
    if not names:
        zonal = zonal_statistics(regions, raster.grid, raster.read, raster.count, run)
        columns = [f"{measure}_{band + 1}" for measure in ("mean", "std") for band in range(raster.count)]
        nothing = pd.DataFrame({"region": np.empty(0, np.intp), "value": [], "share": []})
        return nothing, pd.DataFrame(np.hstack([zonal.mean, zonal.std]), columns=columns)
    zonal = class_shares(regions, raster, list(names), run)
    shares = np.nan_to_num(zonal.mean) * zonal.covered
    region, code = np.nonzero(shares > 1e-4)
    values = np.array(list(names.values()), dtype=object)[code]
    covered = np.where(zonal.covered[:, 0] > 0, zonal.covered[:, 0], np.nan)
    pairs = pd.DataFrame({"region": region, "value": values, "share": shares[region, code]})
    return pairs, pd.DataFrame({"covered": covered})


def _codes(raster: Raster, regions: Any) -> dict[int, str]:
    """The values under the regions, as their own names; nothing if they do not look like classes."""
    west, south, east, north = regions.to_crs(raster.grid.crs.to_wkt()).total_bounds
    columns, rows = raster.grid.to_pixels(np.array([west, west, east, east]), np.array([south, north] * 2))
    spans = [
        (int(np.clip(np.floor(along.min()), 0, size - 1)), int(np.clip(np.ceil(along.max()), 1, size)))
        for along, size in zip((rows, columns), raster.grid.shape, strict=True)
    ]
    window = Window.from_slices(*spans)
    values = np.unique(
        raster.read(window, [0], step=int(max(window.width, window.height)) // _PREVIEW_SIDE + 1)
    )
    values = values[np.isfinite(values)]
    if raster.count > 1 or len(values) > MOST_CODES or (values % 1).any():
        return {}
    return {int(value): str(int(value)) for value in values}
