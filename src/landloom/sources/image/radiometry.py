"""Relative radiometric normalisation: bring one image's values to another's, by the ground that they share.

The map is linear, and mixes bands: it turns each canonical variate of the new image into its partner in
the old one, as in multivariate alteration detection (Canty & Nielsen 2008). Unlike a regression it keeps
the spread of the values, and unlike a gain for each band it follows a change of season or of sensor. It
is fitted to the half of the pixels that it fits best, so that cloud and real change do not sway it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
from rasterio.windows import Window

from landloom.core.arrays import Array, Floats, Mask
from landloom.sources.image.scene import Scene

_PAIRS_A_BAND = 30
_STEPS = 20
# The typical squared residual, as a share of that of pixels paired at random. Images of different ground
# give about 1.
_MOST_UNEXPLAINED = 0.7
# Settles the directions in which the images are uncorrelated, towards not mixing bands.
_PRIOR = 0.02


@dataclass(frozen=True)
class Normalisation:
    """Old values are ``new @ matrix + offset``. `unchanged` marks the pairs that it was fitted to."""

    matrix: Floats
    offset: Floats
    unchanged: Mask

    def __call__(self, values: Array) -> Floats:
        """Apply it to (pixels, bands)."""
        return np.asarray(values @ self.matrix + self.offset)


def spread_of(values: Array) -> Floats:
    """Give each column's standard deviation, as its 10th and 90th percentiles imply it; never 0."""
    low, high = np.percentile(values, [10, 90], axis=0)
    spread = np.where(high > low, (high - low) / 2.56, values.std(axis=0))
    return np.where(spread > 0, spread, 1.0)


def fit_normalisation(new: Floats, old: Floats) -> Normalisation | None:
    """Fit to the same pixels of two images, each (pixels, bands); None if they are too few, or unrelated."""
    if len(new) < _PAIRS_A_BAND * new.shape[1]:
        return None
    spread = spread_of(old)

    def residuals(found: Array) -> Floats:
        return np.asarray((((found - old) / spread) ** 2).sum(axis=1))

    def refine(found: Floats) -> Normalisation:
        for _ in range(_STEPS):
            errors = residuals(found)
            fit = _match_canonical_variates(new, old, errors <= np.median(errors))
            found = fit(new)
        return fit

    # The first start suits much change in the same light, and the second little change in another light.
    matched = (new - np.median(new, axis=0)) * spread / spread_of(new) + np.median(old, axis=0)
    best = min(map(refine, (new, matched)), key=lambda fit: np.median(residuals(fit(new))))
    by_chance = np.median(residuals(np.random.default_rng(0).permutation(old)))
    return best if np.median(residuals(best(new))) < _MOST_UNEXPLAINED * by_chance else None


def _match_canonical_variates(new: Floats, old: Floats, kept: Mask) -> Normalisation:
    """Whiten the new pixels, rotate them onto the whitened old ones (Procrustes), and undo the whitening."""
    (x, to_x, _), (y, _, from_y) = _whitened(new[kept]), _whitened(old[kept])
    left, _, right = np.linalg.svd(x.T @ y / len(x) + _PRIOR * np.eye(x.shape[1]))
    matrix = to_x @ left @ right @ from_y
    return Normalisation(matrix, old[kept].mean(axis=0) - new[kept].mean(axis=0) @ matrix, kept)


def _whitened(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Give values with no correlation and a variance of 1, the matrix that makes them, and its inverse."""
    centred, scale = values - values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    variances, axes = np.linalg.eigh((centred / scale).T @ (centred / scale) / len(values))
    roots = np.sqrt(variances.clip(1e-6))
    forward = axes / roots @ axes.T / scale[:, None]
    return centred @ forward, forward, axes * roots @ axes.T * scale


@dataclass(frozen=True)
class NormalisedScene(Scene):
    """A scene whose `normalised` bands are read through a normalisation."""

    normalised: Sequence[str] = field(kw_only=True)
    normalisation: Normalisation = field(kw_only=True)

    @classmethod
    def of(cls, scene: Scene, bands: Sequence[str], normalisation: Normalisation) -> Self:
        """Wrap a scene."""
        parts = {part.name: getattr(scene, part.name) for part in fields(scene)}
        return cls(**parts, normalised=bands, normalisation=normalisation)

    def read(self, window: Window, names: Sequence[str], *, stored: bool = False) -> Array:
        """Read as `Scene.read` does. Only the normalised bands can be asked for."""
        values, columns = super().read(window, self.normalised), list(map(self.normalised.index, names))
        matrix, offset = self.normalisation.matrix[:, columns], self.normalisation.offset[columns]
        # Not by BLAS, whose rounding depends on the size of the window.
        mixed = np.einsum("bn,brc->nrc", matrix.astype(np.float32), values)
        return np.asarray(mixed + offset.astype(np.float32)[:, None, None])
