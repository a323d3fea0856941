"""Gradient-boosted trees, fitted by LightGBM and then held as arrays."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from landloom.core.arrays import Array, Floats, Indices
from landloom.core.errors import LandloomError
from landloom.learning.trees import Trees

# One thread, since folds run side by side, and the result must not depend on the machine.
_ALWAYS = {"objective": "multiclass", "force_col_wise": True, "num_threads": 1, "verbose": -1}


@dataclass
class BoostedTrees:
    """An estimator of so many `rounds`, with LightGBM's `settings`. `trees_` can be saved."""

    rounds: int
    settings: Mapping[str, Any]
    trees_: Trees = field(init=False, repr=False, compare=False)

    def fit(
        self, rows: Array, codes: Indices, sample_weight: Array | None = None, start: Array | None = None
    ) -> Self:
        """Learn from (rows, features), which may hold NaN.

        With `start`, log odds of shape (rows, classes), the trees learn what to add to those. Add
        ``trees_.scores`` to the same log odds of other rows to predict them.
        """
        try:
            import lightgbm
        except OSError as error:
            raise LandloomError(
                f"LightGBM cannot be loaded ({error}). It needs OpenMP: install libgomp1 on Debian or "
                "Ubuntu, or libomp with Homebrew."
            ) from None
        classes = int(codes.max()) + 1 if start is None else start.shape[1]
        settings = _ALWAYS | {"num_class": classes} | dict(self.settings)
        weight = None if sample_weight is None else sample_weight / sample_weight.mean()
        data = lightgbm.Dataset(np.asarray(rows, np.float32), codes, weight=weight, init_score=start)
        booster = lightgbm.train(settings, data, self.rounds, keep_training_booster=True)
        self.trees_ = parse_trees(booster.model_to_string())
        return self

    def predict_proba(self, rows: Array) -> Floats:
        """Give probabilities, shape (rows, classes)."""
        return self.trees_.predict_proba(rows)


def parse_trees(text: str) -> Trees:
    """Convert a multiclass model of numerical features from LightGBM's text format."""

    def numbers(key: str, kind: type = int) -> Array:
        return np.array(" ".join(re.findall(f"\n{key}=(.*)", text)).split(), kind)

    # Each tree is laid out as its splits, then its leaves.
    splits = numbers("num_leaves") - 1
    starts = np.cumsum([0, *(2 * splits + 1)])
    tree = np.repeat(np.arange(len(splits)), 2 * splits + 1)
    is_split = np.arange(starts[-1]) - starts[tree] < splits[tree]

    def by_node(values: Array, where: Array = is_split, otherwise: int = 0) -> Array:
        nodes = np.full((len(tree), *values.shape[1:]), otherwise, values.dtype)
        nodes[where] = values
        return nodes

    kind, threshold = numbers("decision_type"), numbers("threshold", float)
    # Where training saw no missing value, LightGBM reads NaN as zero.
    missing_right = np.where(kind >> 2 == 2, kind & 2 == 0, threshold < 0)
    children = by_node(np.column_stack([numbers("left_child"), numbers("right_child")]))
    children = starts[tree, None] + np.where(children < 0, splits[tree, None] + ~children, children)
    return Trees(
        starts=starts.astype(np.int32),
        feature=by_node(numbers("split_feature", np.int32), otherwise=-1),
        threshold=by_node(threshold),
        missing_right=by_node(missing_right),
        children=children.astype(np.int32),
        values=by_node(numbers("leaf_value", float)[:, None], ~is_split),
        column=(np.arange(len(splits)) % numbers("num_class")).astype(np.int32),
        link="softmax",
        feature_count=int(numbers("max_feature_idx")[0]) + 1,
    )
