"""The polynomial that carries positions on a map to positions in an image, fitted despite outliers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from landloom.core.arrays import Floats, Mask
from landloom.io.grids import Coordinates

_TRIALS = 600
# In units of the median error. Of normal errors in a plane, 2 in 1,000 lie further out.
_CUTOFF = 3.0


def term_count(order: int) -> int:
    """Give the number of coefficients for each axis, which is also the fewest points that fix them."""
    return (order + 1) * (order + 2) // 2


@dataclass(frozen=True)
class Polynomial:
    """For order 2, x' = a + b x + c y + d x^2 + e x y + f y^2, and the same for y'."""

    order: int
    centre: Floats
    scale: float
    coefficients: Floats

    @classmethod
    def fit(cls, source: Floats, target: Floats, order: int) -> Self:
        """Fit to points of shape (n, 2) by least squares."""
        centre, scale = source.mean(axis=0), float(source.std(axis=0).max()) or 1.0
        design = _design((source - centre) / scale, order)
        return cls(order, centre, scale, np.linalg.lstsq(design, target, rcond=None)[0].astype(np.float64))

    def __call__(self, x: Floats, y: Floats) -> Coordinates:
        """Carry coordinates, whose shapes need only broadcast."""
        u, v = (x - self.centre[0]) / self.scale, (y - self.centre[1]) / self.scale
        first, second = (
            np.asarray(sum(c * u**i * v**j for c, (i, j) in zip(column, _powers(self.order), strict=True)))
            for column in self.coefficients.T
        )
        return first, second

    def errors(self, source: Floats, target: Floats) -> Floats:
        """Give each point's distance from where it is carried."""
        return np.asarray(np.linalg.norm(np.column_stack(self(*source.T)) - target, axis=1))

    def leverage(self, source: Floats) -> Floats:
        """Give each fitted point's pull on its own fit. Its error if left out is its error / (1 - this)."""
        design = _design((source - self.centre) / self.scale, self.order)
        return np.asarray((np.linalg.qr(design)[0] ** 2).sum(axis=1))


def is_determined(source: Floats, order: int) -> bool:
    """Whether points fix a polynomial: there are enough, and they are not on a line or one curve."""
    if len(source) < term_count(order):
        return False
    spread = float(source.std(axis=0).max()) or 1.0
    return bool(np.linalg.cond(_design((source - source.mean(axis=0)) / spread, order)) < 1e4)


def find_inliers(source: Floats, target: Floats, order: int, tolerance: float, seed: int) -> Mask:
    """Tell good points from bad by least median of squares (Rousseeuw 1984), then by refitting.

    Nearly half of the points may be wrong. An error under `tolerance` never rejects one.
    """
    count, needed = len(source), term_count(order)
    if count < needed + 2:
        return np.ones(count, bool)
    design = _design((source - source.mean(axis=0)) / source.std(axis=0).max(), order)
    picks = np.random.default_rng(seed).random((_TRIALS, count)).argsort(axis=1)[:, :needed]
    errors = np.linalg.norm(design @ (np.linalg.pinv(design[picks]) @ target[picks]) - target, axis=2)
    half = (count + needed + 1) // 2
    best = errors[np.partition(errors, half - 1, axis=1)[:, half - 1].argmin()]
    kept = best <= np.sort(best)[half - 1]
    for _ in range(10):
        inverse = np.linalg.pinv(design[kept])
        errors = np.linalg.norm(design @ (inverse @ target[kept]) - target, axis=1)
        # The fit bends towards its own points, and strays far from them: even that out.
        pull = ((design @ inverse) ** 2).sum(axis=1)
        errors /= np.sqrt(np.where(kept, np.maximum(1 - pull, 1e-6), 1 + pull))
        kept = errors <= max(_CUTOFF * np.median(errors[kept]), tolerance)
    return np.asarray(kept)


def _powers(order: int) -> list[tuple[int, int]]:
    return [(degree - j, j) for degree in range(order + 1) for j in range(degree + 1)]


def _design(points: Floats, order: int) -> Floats:
    return np.column_stack([points[:, 0] ** i * points[:, 1] ** j for i, j in _powers(order)])
