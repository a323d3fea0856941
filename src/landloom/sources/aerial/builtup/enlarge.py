"""From cells of 8 m back to the image's own pixels."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rasterio.windows import Window

from landloom.core.arrays import Bytes, Singles
from landloom.io.geotiff import CLASS_NODATA
from landloom.sources.aerial.builtup.design import CELL
from landloom.sources.aerial.builtup.detect import Cells
from landloom.sources.aerial.reading import Aerial


def mask_tile(aerial: Aerial, cells: Cells, window: Window) -> Bytes:
    """Give a window of the mask: 1 built-up, 0 open and 255 nodata."""
    codes = (_interpolate(aerial, cells, cells.margin, window) > 0).view(np.uint8)
    codes[aerial.missing(window)] = CLASS_NODATA
    return codes


def probability_tile(aerial: Aerial, cells: Cells, window: Window) -> Singles:
    """Give a window of probabilities, rounded so that they compress, with NaN at nodata."""
    weight = _interpolate(aerial, cells, np.broadcast_to(np.float16(1), cells.valid.shape), window)
    probability = _interpolate(aerial, cells, cells.probability, window) / np.maximum(weight, 1e-6)
    probability[aerial.missing(window)] = np.nan
    return np.round(probability, 2)


def _interpolate(aerial: Aerial, cells: Cells, layer: NDArray[np.float16], window: Window) -> Singles:
    """Interpolate a layer times each cell's valid share, so that nodata has no say."""
    step = np.array(aerial.scale) / CELL
    start = np.array([window.col_off, window.row_off]) * step
    end = start + np.array([window.width, window.height]) * step
    (left, top), (right, bottom) = np.maximum(start.astype(int) - 1, 0), end.astype(int) + 2
    cut = np.s_[top:bottom, left:right]
    values = layer[cut].astype(np.float32) * cells.valid[cut]
    box = (*(start - (left, top)).tolist(), *np.minimum(end - (left, top), values.shape[::-1]).tolist())
    return np.asarray(
        Image.fromarray(values).resize((window.width, window.height), Image.Resampling.BILINEAR, box)
    )
