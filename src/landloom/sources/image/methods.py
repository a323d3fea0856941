"""The ways of learning from examples: what each looks at, and how it is fitted."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from landloom.core.arrays import Indices, Singles
from landloom.learning.boosting import BoostedTrees
from landloom.learning.forest import Forest
from landloom.sources.image.classifier import FittedMethod
from landloom.sources.image.maxlik import MaximumLikelihood
from landloom.sources.image.terms import FeatureParser, Term

_INDICES = ("ndvi", "ndbi", "mndwi", "ndwi", "ngrdi", "ndti", "(blue - red) / (blue + red)")
_CONTEXT_BANDS = ("blue", "red", "nir", "swir1")
_MOST_CONTEXT_BANDS = 6
_MAJOR_BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
_TREE_LEAVES = 24


@dataclass(frozen=True)
class Method:
    """A name, the features to learn from by their text, and an estimator."""

    name: str
    features: dict[str, Term]
    estimator: MaximumLikelihood | Forest | BoostedTrees

    def fit(self, values: Singles, labels: Indices) -> FittedMethod:
        """Fit a copy of the estimator to (pixels, features)."""
        fitted = deepcopy(self.estimator).fit(values, labels)
        predictor = fitted.gaussians_ if isinstance(fitted, MaximumLikelihood) else fitted.trees_
        return FittedMethod(self.name, self.features, predictor)


@dataclass(frozen=True)
class FeatureSets:
    """The features that a scene can supply, in the groups from which methods take theirs."""

    bands: dict[str, Term]
    indices: dict[str, Term]
    texture: dict[str, Term]
    terrain: dict[str, Term]
    context: dict[str, Term]

    @classmethod
    def of(cls, parser: FeatureParser, chosen: str | None) -> "FeatureSets":
        """Make the usual groups, or put the user's own choice in the place of them all."""
        if chosen is not None:
            return cls(parser.features(chosen), {}, {}, {}, {})
        bands = parser.available(parser.scene.bands)
        terrain = parser.available(["elevation", "slope"])
        if parser.scene.embedding:  # it has no spectrum, and was made to stand for texture and context
            return cls(bands, {}, {}, terrain, {})
        indices = parser.available(_INDICES)
        spaced = list(bands)[:: -(-len(bands) // _MOST_CONTEXT_BANDS)]
        major = [name for name in _MAJOR_BANDS if name in bands] or spaced
        varied = [name for name in ("ndvi", *_CONTEXT_BANDS) if name in bands | indices] or spaced
        gray = "nir" if "nir" in bands else spaced[0]
        # Where reflectance is near zero a ratio can be huge, and would swamp a mean around it.
        tamed = {name: f"max(min({name}, 1), -1)" for name in indices}
        context = [
            f"{measure}({tamed.get(name, name)}, {width})"
            for measure, names in (("smooth", [*major, *indices]), ("roughness", varied))
            for name in names
            for width in (3, 7, 31, 63)
        ]
        return cls(
            bands,
            indices,
            parser.available(f"{name}({gray}, 7)" for name in ("contrast", "homogeneity", "entropy")),
            terrain,
            parser.available(context),
        )


def make_method(name: str, sets: FeatureSets, labels: Indices, seed: int, priors: str = "equal") -> Method:
    """Make one of the methods that `--method` names, or one of the two that only `auto` uses."""
    pixel = sets.bands | sets.indices | sets.terrain
    if name == "maxlik":
        return Method(name, sets.bands, MaximumLikelihood(priors))
    if name == "gaussians":
        return Method(name, sets.bands, MaximumLikelihood("sample", borrow=True))
    if name == "boosted":
        features = pixel | sets.context
        return Method(name, features, BoostedTrees(100, _boosting_settings(len(labels), len(features), seed)))
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    if name == "extra_trees":  # their soft boundaries suit a few sites
        return Method(name, pixel, Forest(ExtraTreesClassifier(50, max_leaf_nodes=100, random_state=seed)))
    if name == "forest":
        model = RandomForestClassifier(100, max_leaf_nodes=120, random_state=seed)
    else:
        leaves = max(_TREE_LEAVES, 2 * int(labels.max()) + 2)  # few enough to read
        model = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=leaves, max_depth=40, random_state=seed
        )
    return Method(name, pixel | sets.texture, Forest(model))


def _boosting_settings(rows: int, features: int, seed: int) -> dict[str, Any]:
    """Small trees with random thresholds, because labels are noisy."""
    return {
        "learning_rate": 0.1,
        "num_leaves": 10,
        "min_data_in_leaf": int(np.clip(rows // 50, 2, 20)),
        "min_data_in_bin": 1,
        "feature_fraction": max(0.3, min(1, 4 / features)),
        "extra_trees": True,
        "max_bin": 63,
        "lambda_l2": min(5, rows / 200),
        "feature_pre_filter": False,
        "seed": seed,
    }
