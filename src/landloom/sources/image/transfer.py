"""What a saved model keeps of its training image, and how that fits the model to another image."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from rasterio.crs import CRS
from rasterio.windows import Window

from landloom.core.arrays import Array, Floats, Indices, Singles
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.learning.saving import Stored
from landloom.sources.image.classifier import PixelClassifier
from landloom.sources.image.extent import Extent
from landloom.sources.image.features import read_pixels
from landloom.sources.image.novelty import Envelope
from landloom.sources.image.radiometry import NormalisedScene, fit_normalisation
from landloom.sources.image.scene import Scene

# The sample is 16 x 16 clusters of 8 x 8 pixels, 4 apart, so that a large image is read only in part.
_CLUSTERS, _CLUSTER_SIDE, _STEP = 16, 8, 4
_MEDIAN_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class TrainingSample(Stored):
    """Pixels from all over the training image, a row for each: x and y, bands, and the model's answer."""

    crs: Array
    places: Floats
    values: Singles
    probabilities: Array

    def is_sound(self) -> bool:
        """Whether the arrays have the same rows."""
        return self.places.shape == (len(self.values), 2) == (len(self.probabilities), self.values.ndim)


@dataclass(frozen=True)
class TrainingImage:
    """A sample of the training image, and the envelope of all its values."""

    sample: TrainingSample
    envelope: Envelope

    @classmethod
    def of(cls, classifier: PixelClassifier, extent: Extent, run: Run) -> Self:
        """Describe the part of its image that a classifier maps."""
        read = partial(extent.scene.read, names=classifier.bands)
        rows, columns = _spread_over(extent.window)
        values = read_pixels(read, rows, columns, run)
        if (whole := np.isfinite(values).all(axis=1)).any():
            rows, columns, values = rows[whole], columns[whole], values[whole]
        grid = extent.scene.grid
        sample = TrainingSample(
            np.array(grid.crs.to_wkt()),
            np.column_stack(grid.to_map(columns + 0.5, rows + 0.5)),
            values,
            read_pixels(classifier.probabilities, rows, columns, run).astype(np.float16),
        )
        tiles = replace(extent, outline=None).stream(
            read, np.nan, run, "Describing the image", classifier.tile_size
        )
        return cls(sample, Envelope.around(np.nan_to_num(values), (tile for _, tile in tiles)))

    def adapt(self, classifier: PixelClassifier, run: Run, summary: Summary) -> PixelClassifier:
        """Normalise the classifier's scene where that can be done, and make it abstain where it must."""
        scene, bands, sample = classifier.features.scene, classifier.bands, self.sample
        x, y = scene.grid.to_pixels(sample.places[:, 0], sample.places[:, 1], CRS.from_wkt(str(sample.crs)))
        shared = np.flatnonzero((x >= 0) & (x < scene.grid.width) & (y >= 0) & (y < scene.grid.height))
        rows, columns = y[shared].astype(np.intp), x[shared].astype(np.intp)
        read = partial(scene.read, names=bands)
        new = read_pixels(read, rows, columns, run).reshape(len(shared), len(bands))
        whole = np.isfinite(new + sample.values[shared]).all(axis=1)
        shared, rows, columns, new = shared[whole], rows[whole], columns[whole], new[whole]
        old = sample.values[shared]

        equal = (np.abs(new - old) < 1e-3 * self.envelope.spread).all(axis=1)
        # Embeddings are made to be the same in every year.
        if scene.embedding or equal.sum() > len(equal) / 2:
            return replace(classifier, envelope=self.envelope)
        if (fit := fit_normalisation(new.astype(float), old.astype(float))) is None:
            summary.note(
                f"{scene.name} shares too little unchanged ground with the model's training image to be "
                "normalised to it. The map holds only if the season, the haze and the units are the same."
            )
            values = read_pixels(read, *_spread_over(scene.grid.window), run)
            # The more of an image is unlike the training image, the less the rest can be believed.
            unlike = self.envelope.excludes(values.T).sum() / max(np.isfinite(values).all(axis=1).sum(), 1)
            return replace(classifier, envelope=self.envelope, margin=float(unlike))

        normalised = NormalisedScene.of(scene, bands, fit)
        classifier = PixelClassifier.bind(
            classifier.model, normalised, run, classifier.smooth, classifier.shift
        )
        now = read_pixels(classifier.probabilities, rows, columns, run)
        before = sample.probabilities[shared].astype(np.float32)
        agreement = float(np.mean(now.argmax(axis=1) == before.argmax(axis=1)))
        margin = _margin_error(now[fit.unchanged], before[fit.unchanged])
        summary.figures["normalisation"] = {"pixels": len(new), "same_class": agreement, "margin": margin}
        summary.note(
            f"{scene.name} was normalised to the model's training image. Of the ground that they share, "
            f"{agreement:.0%} has the same likeliest class in both; the rest is change or error."
        )
        return replace(classifier, envelope=self.envelope, margin=margin)


def report_unclassed(scene: Scene, classed: int, unlike: int, close: int, summary: Summary) -> None:
    """Count the pixels that a saved model gave no class, and refuse a map that has no others."""
    summary.figures |= {"unlike_training_pixels": unlike, "close_call_pixels": close}
    if unlike + close and not classed:
        raise InputError(
            f"{scene.name} is too unlike the model's training image for any pixel to get a class. Check its "
            "bands and units, or learn from --examples on it."
        )
    reasons = {
        "unlike anything in the model's training image": unlike,
        "too close to call on this image": close,
    }
    for reason, count in reasons.items():
        if count:
            share = count / (classed + unlike + close)
            summary.note(f"{count:,} pixels ({share:.1%}) are {reason}, and have no class.")


def _margin_error(now: Array, before: Array) -> float:
    """Give the standard error that the change of image puts into the lead of the likeliest class."""
    second, first = np.argsort(now, axis=1)[:, -2:].T
    change, pixels = np.nan_to_num(now - before), np.arange(len(now))
    return float(_MEDIAN_TO_DEVIATION * np.median(np.abs(change[pixels, first] - change[pixels, second])))


def _spread_over(window: Window) -> tuple[Indices, Indices]:
    def along(start: int, size: int) -> Indices:
        steps = np.arange(_CLUSTER_SIDE) * _STEP
        firsts = np.linspace(0, max(size - 1 - steps[-1], min(size, _STEP)), _CLUSTERS, dtype=np.intp)
        return np.asarray(np.unique(start + np.minimum(firsts[:, None] + steps, size - 1)))

    rows, columns = np.meshgrid(along(window.row_off, window.height), along(window.col_off, window.width))
    return rows.ravel(), columns.ravel()
