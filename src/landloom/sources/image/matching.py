"""Find tie points between two images, by phase correlation of chips (Kuglin & Hines 1975)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from affine import Affine
from rasterio.windows import Window

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Singles
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.io.grids import Grid
from landloom.io.warp import centres, locate, sample
from landloom.sources.image.polynomial import Polynomial, find_inliers, is_determined, term_count
from landloom.sources.image.scene import Scene

# Each pass: a chip's width, the most there are each way, and the order fitted (None: the one asked for).
# Wide chips catch a large offset. Later passes cut their chips through the last fit, so little is left.
_PASSES = ((256, 5, 0), (128, 8, 1), (64, 10, None), (64, 16, None))
_SMALLEST_CHIP = 24
_LEAST_VALID = 0.7
# Above this frequency, in cycles a pixel, phases owe more to noise and resampling than to the ground.
_BANDWIDTH = 0.22
# A peak must stand this many standard deviations above the rest of the correlation surface.
_LEAST_PEAK = 6.0
TOLERANCE = 0.2


@dataclass(frozen=True)
class Gray:
    """The mean of some bands of a scene."""

    scene: Scene
    bands: list[str]

    def __call__(self, window: Window) -> Singles:
        return np.asarray(self.scene.read(window, self.bands).mean(axis=0, keepdims=True))

    def at(self, columns: Floats, rows: Floats) -> Singles:
        """Interpolate at pixel coordinates."""
        return np.asarray(sample(self, self.scene.grid.shape, columns, rows, "cubic")[0])


def find_tie_points(image: Gray, reference: Gray, order: int, run: Run) -> tuple[Floats, Floats]:
    """Give true positions and the positions at which the image shows them, both in the image's pixels."""
    grid, other = image.scene.grid, reference.scene.grid
    outline = other.to_map(*np.meshgrid(np.linspace(0, other.width, 9), np.linspace(0, other.height, 9)))
    corners = np.reshape(grid.to_pixels(*outline, other.crs), (2, -1))
    low, high = (np.clip(edge, 0, (grid.width, grid.height)) for edge in (corners.min(1), corners.max(1)))
    side = int((high - low).min())
    if side < 3 * _SMALLEST_CHIP:
        raise InputError(
            f"{image.scene.name} and {reference.scene.name} share only {side} pixels across, too few to "
            "match. Give your own tie points with --points."
        )
    # Pixels of a finer reference are averaged, rather than picked.
    finer = int(np.clip(round(grid.pixel_metres[0] / other.pixel_metres[0]), 1, 4))
    square = np.array([[0, 0], [0, side], [side, 0]], float)
    warp = Polynomial.fit(square, square, 1)
    for width, across, degree in _PASSES:
        width = min(width, side // 3 if degree is None else side * 2 // 3)
        counts = np.minimum(across, 4 * (high - low - width) // width + 1).astype(int)
        lefts, tops = map(np.linspace, low, high - width, counts)
        chips = [Window(int(left), int(top), width, width) for top in tops for left in lefts]
        found = run_tasks(partial(_match, image, reference, finer, warp), chips, run, label="Matching")
        true, shown = np.reshape([pair for pair in found if pair is not None], (-1, 2, 2)).transpose(1, 0, 2)
        degree = order if degree is None else degree
        if degree == 0 and len(true):
            warp = Polynomial.fit(square, square + np.median(shown - true, axis=0), 1)
        elif len(true) >= 2 * term_count(degree) and is_determined(true, degree):
            kept = find_inliers(true, shown, degree, TOLERANCE, run.seed)
            warp = Polynomial.fit(true[kept], shown[kept], degree)
    return true, shown


def _match(image: Gray, reference: Gray, finer: int, warp: Polynomial, chip: Window) -> Floats | None:
    grid = image.scene.grid
    fine = Grid(grid.crs, grid.transform @ Affine.scale(1 / finer), grid.width * finer, grid.height * finer)
    truth = reference.at(
        *locate(fine, Window(*(finer * part for part in chip.flatten())), reference.scene.grid)
    )
    truth = truth.reshape(chip.height, finer, chip.width, finer).mean(axis=(1, 3))
    if (shift := phase_shift(truth, image.at(*warp(*centres(chip))))) is None:
        return None
    centre = np.array([chip.col_off, chip.row_off]) + chip.width / 2
    return np.array([centre, warp(*(centre + shift))])


def phase_shift(first: Singles, second: Singles) -> Floats | None:
    """Find how far right and down the second square chip shows the first; None if they do not match."""
    valid = np.isfinite(first + second)
    if valid.mean() < _LEAST_VALID:
        return None
    size = len(first)
    taper = np.hanning(size + 2)[1:-1]
    weights = np.outer(taper, taper)
    if not valid.all():
        # A hard edge that both chips share would match itself, at no shift.
        soft = valid
        for _ in range(4):
            soft = (soft + sum(np.roll(soft, step, axis) * 1.0 for step in (-1, 1) for axis in (0, 1))) / 5
        weights *= np.maximum(2 * soft - 1, 0) ** 2
    one, other = (np.fft.fft2(np.where(valid, c - c[valid].mean(), 0) * weights) for c in (first, second))
    frequency = np.fft.fftfreq(size)
    fade = np.exp(-0.5 * (frequency / _BANDWIDTH) ** 2)
    cross = other * one.conj()
    cross *= np.outer(fade, fade) / (np.abs(cross) + 1e-30)
    # In another band the same ground may be dark where it was bright, and the peak a pit.
    surface = np.abs(np.fft.ifft2(cross).real)
    if not surface.max() > _LEAST_PEAK * np.sqrt(np.mean(surface**2)):
        return None
    peak = size * frequency[np.array(np.unravel_index(surface.argmax(), surface.shape))]
    for step in (0.1, 0.01):
        near = peak[:, None] + step * np.arange(-8, 9)
        down, across = np.exp(2j * np.pi * near[:, :, None] * frequency)
        row, column = np.unravel_index(np.abs((down @ cross @ across.T).real).argmax(), (17, 17))
        peak = np.array([near[0, row], near[1, column]])
    return peak[::-1]
