"""A model applied to a scene, window by window; and a learned model as a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from landloom.compute.tiles import TILE_SIZE, Tile, trim
from landloom.core.arrays import Array, Bytes, Singles
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.learning.saving import load_model, save_model
from landloom.learning.trees import Trees
from landloom.sources.image.features import Features, Patch, blur
from landloom.sources.image.maxlik import Gaussians
from landloom.sources.image.methods import Predictor
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.rules import Rules, parse_rules, read_rules
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import Term, Vocabulary

DEFAULT_RULES = "five"
# With more planes than this in memory, tiles are smaller.
_MANY_PLANES = 40


@dataclass(frozen=True)
class Member:
    """A fitted method, the features that it reads, and its share of the vote."""

    name: str
    features: dict[str, Term]
    predictor: Predictor
    weight: float = 1.0


@dataclass(frozen=True)
class Blend:
    """A weighted mean of fitted methods; often there is only one."""

    names: list[str]
    members: list[Member]

    @property
    def terms(self) -> list[Term]:
        """Every member's features."""
        return list(dict.fromkeys(term for member in self.members for term in member.features.values()))

    def scores(self, patch: Patch, exact: bool = True) -> Singles:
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
class Classifier:
    """A model bound to a scene.

    Attributes
    ----------
    smooth
        Width in pixels of the binomial window over which probabilities are averaged.
    shift
        Rows and columns, from -1 to 1, from a place on the map to where the image shows it.
    """

    model: Rules | Blend
    features: Features
    smooth: int = 1
    shift: tuple[int, int] = (0, 0)

    @classmethod
    def bind(
        cls, model: Rules | Blend, scene: Scene, run: Run, smooth: int = 1, shift: tuple[int, int] = (0, 0)
    ) -> "Classifier":
        """Prepare a model's features on a scene."""
        return cls(model, Features.prepare(scene, model.terms, run), smooth, shift)

    @property
    def tile_size(self) -> int:
        """A width for tiles that keeps each thread's memory near 100 MB."""
        steps = {part for term in self.features.terms for part in term.walk()}
        return TILE_SIZE if len(steps) + 2 * len(self.model.names) <= _MANY_PLANES else TILE_SIZE // 2

    def probabilities(self, window: Window, exact: bool = True) -> Singles:
        """Give (classes, rows, columns) for a window, as `Blend.scores` does."""
        reach, moved = self.smooth // 2, int(any(self.shift))
        scores = self.model.scores(self.features.at(Tile(window, reach + moved).padded), exact or reach > 0)
        for _ in range(reach):
            scores = trim(np.stack([blur(plane, 1) for plane in scores]), 1)
        if moved:
            shown = trim(np.roll(scores, np.negative(self.shift), (1, 2)), 1)
            scores = trim(scores, 1)
            scores = np.where(np.isnan(shown[0] + scores[0]), scores, shown)
        return scores

    def label(self, codes: Bytes, confidence: bool, window: Window) -> Bytes:
        """Give a window's codes, and perhaps their probability in percent, as (1 or 2, rows, columns).

        `codes` has one for each class, then the one for nodata.
        """
        scores = self.probabilities(window, exact=confidence)
        best = scores.max(axis=0)
        # Several times quicker than argmax along this axis. NaN equals nothing, and so gets rank 0.
        ranks = np.arange(len(scores), 0, -1, dtype=np.uint8)[:, None, None]
        labels: Bytes = codes[::-1].take(((scores == best).view(np.uint8) * ranks).max(axis=0))
        if not confidence:
            return labels[None]
        return np.stack(
            [labels, np.where(labels == codes[-1], codes[-1], np.rint(100 * best)).astype(np.uint8)]
        )

    def save(self, path: Path) -> None:
        """Write the model, with what is needed to check that another scene suits it."""
        scene = self.features.scene
        meta: dict[str, Any] = {
            "names": self.model.names,
            "reflectance": scene.reflectance,
            "smooth": self.smooth,
            "shift": self.shift,
            "grid": list(scene.grid.transform[:6]),
        }
        arrays: dict[str, Array] = {}
        if isinstance(self.model, Rules):
            meta["rules"] = self.model.text
        else:
            meta["members"] = [
                {"name": m.name, "features": list(m.features), "weight": m.weight} for m in self.model.members
            ]
            for member in self.model.members:
                arrays |= member.predictor.to_arrays(f"{member.name}.")
        save_model(path, "image", meta, arrays)

    @classmethod
    def load(cls, path: Path, scene: Scene, run: Run, smooth: int | None) -> "Classifier":
        """Read a model, and bind it to a scene that has its bands and units."""
        meta, arrays = load_model(path, "image")
        try:
            if "rules" in meta:
                model: Rules | Blend = parse_rules(meta["rules"], scene, str(path))
            elif meta["reflectance"] != scene.reflectance:
                known, unknown = (path, scene.name) if meta["reflectance"] else (scene.name, path)
                raise InputError(
                    f"{known} is in reflectance and {unknown} in unknown units, so the model does not "
                    "apply. State the units with --scale and --offset, for learning and for use."
                )
            else:
                model = Blend(meta["names"], [_member(entry, arrays, scene) for entry in meta["members"]])
            # An offset is a fact about one image.
            down, right = meta["shift"] if meta["grid"] == list(scene.grid.transform[:6]) else (0, 0)
            return cls.bind(model, scene, run, smooth or min(meta["smooth"], 15), (down, right))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError):
            raise InputError(f"The model {path} is damaged. Train it again.") from None


def _member(entry: Mapping[str, Any], arrays: Mapping[str, Array], scene: Scene) -> Member:
    prefix = f"{entry['name']}."
    predictor = (Gaussians if prefix + "centre" in arrays else Trees).from_arrays(arrays, prefix)
    features = Vocabulary(scene).features(", ".join(entry["features"]))
    if len(features) != predictor.feature_count:
        raise ValueError("the features disagree")
    return Member(entry["name"], features, predictor, float(entry["weight"]))


def stored_classifier(scene: Scene, options: ImageOptions, run: Run, summary: Summary) -> Classifier | None:
    """Give the classifier that the options name, or None if one is to be learned from examples."""
    if options.examples is not None:
        return None
    if options.model is not None:
        summary.method = "saved model"
        if not scene.reflectance:
            summary.note(
                f"The units of {scene.name} are unknown. The model holds only if they are as it learned."
            )
        return Classifier.load(options.model, scene, run, options.smooth)
    summary.method = "rules"
    if options.rules is None:
        summary.note("With no examples, the shipped rules give a rough map of five classes.")
    return Classifier.bind(read_rules(options.rules or DEFAULT_RULES, scene), scene, run, options.smooth or 1)
