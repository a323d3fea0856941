"""Squares of an image as the encoder needs them: 8-bit colour, with no nodata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from PIL import Image
from rasterio.windows import Window

from landloom.core.arrays import Bytes, Mask, Shapes, Singles
from landloom.sources.aerial.reading import Aerial
from landloom.sources.aerial.tiling import Square

MIN_SIDE_M = 32  # a scrap of ground is not enlarged beyond this
MAX_READ = 672  # pixels across a tile, beyond which it is read at a coarser step
SAMPLED_TILES = 32
USUAL_MEDIAN = 0.4  # of an orthophoto's levels, from 0 to 1


@dataclass(frozen=True)
class TileImage:
    """The pixels of a square, which of them are real, and how many of the image's own lie across it."""

    square: Square
    pixels: Bytes
    valid: Mask
    resolution: int


@dataclass(frozen=True)
class Stretch:
    """One tone curve for all bands and tiles, so that colours keep their meaning."""

    low: float = 0
    high: float = 255
    gamma: float = 1

    @classmethod
    def of(cls, aerial: Aerial, squares: Sequence[Square]) -> "Stretch":
        """Leave an 8-bit image as it is, and fit any other to some of its tiles."""
        if aerial.raster.dtype == "uint8":
            return cls()
        samples = []
        for square in squares[:: max(1, len(squares) // SAMPLED_TILES)]:
            values = _read(aerial, square)[0][:, ::4, ::4]
            samples.append(values[~np.isnan(values)])
        if not len(levels := np.concatenate(samples)):
            return cls()
        low, median, high = np.quantile(levels, (0.001, 0.5, 0.999)).tolist()
        # Radiance and reflectance are linear, and look too dark without a gamma.
        middle = np.clip((median - low) / max(high - low, 1e-9), 0.1, USUAL_MEDIAN)
        return cls(low, high, math.log(USUAL_MEDIAN) / math.log(middle))

    def apply(self, values: Singles) -> Bytes:
        """Turn stored values into levels from 0 to 255."""
        levels = ((values - self.low) / max(self.high - self.low, 1e-9)).clip(0, 1)
        return np.asarray(np.rint(255 * levels**self.gamma), np.uint8)


def shows_colour(aerial: Aerial, shapes: Shapes) -> bool:
    """Whether the image has three bands that differ. Gray images are often saved with three equal ones."""
    if not aerial.three_bands:
        return False
    spots = shapely.get_coordinates(shapely.point_on_surface(shapes[:: max(1, len(shapes) // SAMPLED_TILES)]))
    some_data = False
    for x, y in spots - MIN_SIDE_M / 2:
        spread = np.ptp(_read(aerial, Square(x, y, MIN_SIDE_M))[0], axis=0)
        if (spread > 0).any():
            return True
        some_data |= bool((spread == 0).any())
    return not some_data


def read_picture(aerial: Aerial, stretch: Stretch, size: int, square: Square) -> TileImage | None:
    """Read a square at `size` pixels a side, or give None if it has no data.

    At the edge of the data it moves inwards, and if the data are narrower than it, it shrinks to them.
    """
    for may_move in (True, False):
        values, corner, metres = _read(aerial, square)
        valid = np.asarray(np.isfinite(values).all(axis=0))
        if not valid.any():
            return None
        rows, columns = (np.flatnonzero(valid.any(axis=axis)) for axis in (1, 0))
        before = np.array([columns[0], rows[0]])
        after = np.subtract(valid.shape[::-1], (columns[-1] + 1, rows[-1] + 1))
        move = metres * (before - after) * (before * after == 0)
        if not (may_move and move.any()):
            break
        square = Square(square.left + move[0], square.top + move[1], square.side)
    cut = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    valid, values = valid[cut], values[:, *cut]
    pixels = stretch.apply(np.nan_to_num(values)).transpose(1, 2, 0)
    if not valid.all():
        pixels[~valid] = pixels[valid].mean(axis=0)

    side = max(MIN_SIDE_M, *(metres * valid.shape[::-1]))
    right, below = (np.rint(side / metres).astype(int) - valid.shape[::-1]).tolist()
    pixels = np.pad(pixels, ((0, below), (0, right), (0, 0)), "symmetric")
    valid = np.pad(valid, ((0, below), (0, right)))
    left, top = corner + metres * before
    return TileImage(
        Square(left, top, side),
        np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC)),
        np.asarray(Image.fromarray(valid).resize((size, size), Image.Resampling.NEAREST)),
        len(valid),
    )


def _read(aerial: Aerial, square: Square) -> tuple[Singles, Singles, Singles]:
    """Give a square's bands, and the corner and the size of their pixels on the 1 m grid."""
    scale = np.array(aerial.scale)
    corner, size = np.rint(np.array([square[:2], [square.side] * 2]) / scale).astype(int)
    step = max(1, int(size.min()) // MAX_READ)
    return aerial.read_bands(Window(*corner.tolist(), *size.tolist()), step), corner * scale, step * scale
