"""The ways of learning from examples: what each looks at, and how it is fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from landloom.core.arrays import Indices, Singles
from landloom.learning.boosting import boost
from landloom.learning.extra_trees import grow_extra_trees
from landloom.learning.trees import Trees
from landloom.sources.image.maxlik import Gaussians
from landloom.sources.image.terms import Term, Vocabulary

Predictor = Gaussians | Trees

_INDICES = ("ndvi", "ndbi", "mndwi", "ndwi", "ngrdi", "ndti", "(blue - red) / (blue + red)")
_CONTEXT_BANDS = ("blue", "red", "nir", "swir1")
_MOST_CONTEXT_BANDS = 6
_MAJOR_BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
_TREE_LEAVES = 24


@dataclass(frozen=True)
class Method:
    """A name, the features to learn from by their text, and a function of (values, labels, seed)."""

    name: str
    features: dict[str, Term]
    fit: Callable[[Singles, Indices, int], Predictor]


@dataclass(frozen=True)
class FeatureSets:
    """The features that a scene can supply, in the groups from which methods take theirs."""

    bands: dict[str, Term]
    indices: dict[str, Term]
    texture: dict[str, Term]
    terrain: dict[str, Term]
    context: dict[str, Term]

    @classmethod
    def of(cls, vocabulary: Vocabulary, chosen: str | None) -> "FeatureSets":
        """Make the usual groups, or put the user's own choice in the place of them all."""
        if chosen is not None:
            return cls(vocabulary.features(chosen), {}, {}, {}, {})
        bands = vocabulary.available(vocabulary.scene.bands)
        indices = vocabulary.available(_INDICES)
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
            vocabulary.available(f"{name}({gray}, 7)" for name in ("contrast", "homogeneity", "entropy")),
            vocabulary.available(["elevation", "slope"]),
            vocabulary.available(context),
        )


def fit_extra_trees(values: Singles, labels: Indices, seed: int) -> Trees:
    """Fit extremely randomised trees, whose soft boundaries suit a few sites."""
    return grow_extra_trees(values, labels, seed, count=50, leaves=100)


def fit_forest(values: Singles, labels: Indices, seed: int) -> Trees:
    """Fit a random forest."""
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(100, max_leaf_nodes=120, random_state=seed)
    return Trees.from_sklearn(model.fit(values, labels))


def fit_boosted(values: Singles, labels: Indices, seed: int) -> Trees:
    """Fit gradient-boosted trees: small, and with random thresholds, because labels are noisy."""
    settings = {
        "num_class": labels.max() + 1,
        "learning_rate": 0.1,
        "num_leaves": 10,
        "min_data_in_leaf": int(np.clip(len(labels) // 50, 2, 20)),
        "min_data_in_bin": 1,
        "feature_fraction": max(0.3, min(1, 4 / values.shape[1])),
        "extra_trees": True,
        "max_bin": 63,
        "lambda_l2": min(5, len(labels) / 200),
        "feature_pre_filter": False,
        "seed": seed,
    }
    return boost(values, labels, 100, settings)


def fit_tree(values: Singles, labels: Indices, seed: int) -> Trees:
    """Fit one tree that is small enough to read."""
    from sklearn.tree import DecisionTreeClassifier

    leaves = max(_TREE_LEAVES, 2 * int(labels.max()) + 2)
    model = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=leaves, max_depth=40, random_state=seed
    )
    return Trees.from_sklearn(model.fit(values, labels))


def make_method(name: str, sets: FeatureSets, priors: str = "equal") -> Method:
    """Make one of the methods that `--method` names, or one of the two that only `auto` uses."""
    pixel = sets.bands | sets.indices | sets.terrain
    methods: dict[str, tuple[dict[str, Term], Any]] = {
        "maxlik": (sets.bands, lambda x, y, _: Gaussians.fit(x, y, priors=priors)),
        "tree": (pixel | sets.texture, fit_tree),
        "forest": (pixel | sets.texture, fit_forest),
        "boosted": (pixel | sets.context, fit_boosted),
        "gaussians": (sets.bands, lambda x, y, _: Gaussians.fit(x, y, priors="sample", borrow=True)),
        "extra_trees": (pixel, fit_extra_trees),
    }
    return Method(name, *methods[name])
