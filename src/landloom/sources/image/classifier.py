"""A model applied to a scene, window by window."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rasterio.windows import Window

from landloom.compute.tiles import TILE_SIZE, Tile, trim
from landloom.core.arrays import Array, Bytes, Singles
from landloom.core.options import Run
from landloom.learning.trees import Trees
from landloom.sources.image.features import FeatureReader, FeatureTile, blur
from landloom.sources.image.maxlik import Gaussians
from landloom.sources.image.novelty import Envelope
from landloom.sources.image.rules import Rules
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import Term

# Why a pixel with data gets no class.
UNLIKE, CLOSE_CALL = 1, 2
# With more planes than this in memory, tiles are smaller.
_MANY_PLANES = 40


@dataclass(frozen=True)
class FittedMethod:
    """A fitted method, the features that it reads, and its share of the vote."""

    name: str
    features: dict[str, Term]
    predictor: Gaussians | Trees
    weight: float = 1.0


@dataclass(frozen=True)
class Ensemble:
    """A weighted mean of fitted methods; often there is only one."""

    names: list[str]
    members: list[FittedMethod]

    @property
    def terms(self) -> list[Term]:
        """Every member's features."""
        return list(dict.fromkeys(term for member in self.members for term in member.features.values()))

    def scores(self, patch: FeatureTile, exact: bool = True) -> Singles:
        """Give probabilities as (classes, rows, columns), NaN where there is no data.

        Unless `exact`, they may be any scores that put the classes in the same order.
        """
        first = self.members[0]
        if len(self.members) == 1 and isinstance(first.predictor, Gaussians):
            planes = patch.stack(list(first.features.values()))
            score = first.predictor.predict_planes if exact else first.predictor.scores
            return score(planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])
        result = np.full((len(self.names), *patch.valid.shape), np.nan, np.float32)
        if patch.valid.any():
            total: Any = 0
            for member in self.members:
                planes = patch.pick(list(member.features.values()), patch.valid)
                found: Array = member.predictor.predict_planes(planes)
                total = total + member.weight * np.nan_to_num(found)
            for plane, values in zip(result, total / total.sum(axis=0), strict=True):
                plane[patch.valid] = values
        return result


@dataclass(frozen=True)
class PixelClassifier:
    """A model bound to a scene.

    Attributes
    ----------
    smooth
        Width in pixels of the binomial window over which probabilities are averaged.
    shift
        Rows and columns, from -1 to 1, from a place on the map to where the image shows it.
    envelope
        For a saved model, the values of its training image. Pixels outside it get no class.
    margin
        Nor do pixels whose likeliest class leads the next by less than this probability.
    """

    model: Rules | Ensemble
    features: FeatureReader
    smooth: int = 1
    shift: tuple[int, int] = (0, 0)
    envelope: Envelope | None = None
    margin: float = 0.0

    @classmethod
    def bind(
        cls, model: Rules | Ensemble, scene: Scene, run: Run, smooth: int = 1, shift: tuple[int, int] = (0, 0)
    ) -> "PixelClassifier":
        """Prepare a model's features on a scene."""
        return cls(model, FeatureReader.prepare(scene, model.terms, run), smooth, shift)

    @property
    def tile_size(self) -> int:
        """A width for tiles that keeps each thread's memory near 100 MB."""
        steps = {part for term in self.features.terms for part in term.walk()}
        return TILE_SIZE if len(steps) + 2 * len(self.model.names) <= _MANY_PLANES else TILE_SIZE // 2

    @cached_property
    def bands(self) -> list[str]:
        """The bands to normalise: those that the model depends on, and for a tree all that it chose from."""
        if isinstance(self.model, Rules):
            return list(self.features.scene.bands)
        keys = " ".join(term.key for term in self.features.terms)
        return [name for name in self.features.scene.bands if f"band:{name}(" in keys] or self.features.bands

    def probabilities(self, window: Window) -> Singles:
        """Give (classes, rows, columns) for a window, NaN where there is no data or it is unlike training."""
        return self.predict(window)[0]

    def predict(self, window: Window, exact: bool = True) -> tuple[Singles, Bytes]:
        """Give scores as `Ensemble.scores` does, and `UNLIKE` or 0 for each pixel."""
        reach, moved = self.smooth // 2, int(any(self.shift))
        tile = Tile(window, reach + moved)
        patch = self.features.at(tile.padded)
        scores = self.model.scores(patch, exact or reach > 0)
        reasons = np.zeros(scores.shape[1:], np.uint8)
        if self.envelope is not None:
            whole = self.bands == self.features.bands
            unlike = self.envelope.excludes(
                patch.bands if whole else self.features.scene.read(tile.padded, self.bands)
            )
            np.copyto(scores, np.nan, where=unlike)
            reasons[unlike] = UNLIKE
        for _ in range(reach):
            scores = trim(np.stack([blur(plane, 1) for plane in scores]), 1)
        if moved:
            shown = trim(np.roll(scores, np.negative(self.shift), (1, 2)), 1)
            scores = trim(scores, 1)
            scores = np.where(np.isnan(shown[0] + scores[0]), scores, shown)
        return scores, tile.crop(reasons)

    def label(self, codes: Bytes, confidence: bool, window: Window) -> Bytes:
        """Give a window's codes, why any have none, and perhaps their probability in percent, as planes.

        `codes` has one for each class, then the one for nodata.
        """
        scores, reasons = self.predict(window, exact=confidence or self.margin > 0)
        best = scores.max(axis=0)
        if self.margin:
            close = (scores > best - self.margin).sum(axis=0) > 1
            best[close], reasons[close] = np.nan, CLOSE_CALL
        # Several times quicker than argmax along this axis. NaN equals nothing, and so gets rank 0.
        ranks = np.arange(len(scores), 0, -1, dtype=np.uint8)[:, None, None]
        labels: Bytes = codes[::-1].take(((scores == best).view(np.uint8) * ranks).max(axis=0))
        if not confidence:
            return np.stack([labels, reasons])
        return np.stack(
            [labels, reasons, np.where(labels == codes[-1], codes[-1], np.rint(100 * best)).astype(np.uint8)]
        )
