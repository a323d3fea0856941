"""Tell which pixels are unlike anything in an image, by covering all of that image's values with balls.

Distances are the root mean square over bands, each in the image's own standard deviations. Since every
pixel of the image lies in a ball, none of its own is ever called unlike it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from landloom.compute.jit import njit
from landloom.core.arrays import Array, Mask, Singles
from landloom.learning.saving import Stored
from landloom.sources.image.radiometry import spread_of

# Half a standard deviation leaves out under 2% of the clear ground of another season, once it is normalised.
_LEAST_RADIUS = 0.5
# The time for a pixel that lies in no ball grows with their number.
_MOST_BALLS = 2000
_ROUNDING = 1.001


@dataclass(frozen=True)
class Envelope(Stored):
    """Each band's `spread`, and the balls' `centres` and squared `radii` in units of it."""

    spread: Singles
    centres: Singles
    radii: Singles

    @classmethod
    def around(cls, sample: Array, tiles: Iterable[Array]) -> Self:
        """Cover a `sample` of (pixels, bands), which sets the scale, and then tiles of (bands, ...)."""
        spread = spread_of(sample).astype(np.float32)
        centres, radii = np.zeros((_MOST_BALLS, len(spread)), np.float32), np.zeros(_MOST_BALLS, np.float32)
        shuffled = _scaled(np.random.default_rng(0).permutation(sample).T, spread)
        radius = _LEAST_RADIUS**2 * len(spread)
        # Where the values are very varied the balls are larger, which leaves room for the rare ones.
        while (count := _cover(shuffled, centres, radii, 0, radius)) > _MOST_BALLS // 3:
            radius *= 1.3
        for tile in tiles:
            count = _cover(_scaled(tile, spread), centres, radii, count, radius)
        return cls(spread, centres[:count], radii[:count] * np.float32(_ROUNDING))

    def excludes(self, planes: Array) -> Mask:
        """Mark the pixels of (bands, ...) that have data and lie in no ball."""
        return _outside(_scaled(planes, self.spread), self.centres, self.radii).reshape(planes.shape[1:])

    def is_sound(self) -> bool:
        """Check the shapes, because the kernels do not."""
        return self.centres.shape == (*self.radii.shape, *self.spread.shape) and self.centres.ndim == 2


def _scaled(planes: Array, spread: Singles) -> Singles:
    return np.ascontiguousarray(planes.reshape(len(planes), -1) / spread[:, None], np.float32)


@njit(nogil=True)
def _first_outside(planes: Singles, start: int, centres: Singles, radii: Singles) -> int:
    """Give the first pixel from `start` that lies in no ball, or else the number of pixels."""
    last = 0
    for pixel in range(start, planes.shape[1]):
        # Neighbours are alike, so the ball of the last pixel is tried first.
        for step in range(-min(len(radii), 1), len(radii)):
            ball = last if step < 0 else step
            total = np.float32(0)
            for band in range(len(planes)):
                gap = planes[band, pixel] - centres[ball, band]
                total += gap * gap
            if not total > radii[ball]:  # which also passes a pixel with no data
                last = ball
                break
        else:
            return pixel
    return int(planes.shape[1])


@njit(nogil=True)
def _outside(planes: Singles, centres: Singles, radii: Singles) -> Mask:
    result = np.zeros(planes.shape[1], np.bool_)
    pixel = _first_outside(planes, 0, centres, radii)
    while pixel < len(result):
        result[pixel] = True
        pixel = _first_outside(planes, pixel + 1, centres, radii)
    return result


def _cover(planes: Singles, centres: Singles, radii: Singles, count: int, radius: float) -> int:
    """Add a ball for each pixel that has none, and give their number. With no room, widen the nearest."""
    pixel = -1
    while (pixel := _first_outside(planes, pixel + 1, centres[:count], radii[:count])) < planes.shape[1]:
        if count < len(radii):
            centres[count], radii[count] = planes[:, pixel], radius
            count += 1
        else:
            distances = ((centres - planes[:, pixel]) ** 2).sum(axis=1)
            radii[distances.argmin()] = distances.min()
    return count
