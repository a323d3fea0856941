"""Tree ensembles as plain arrays, and the kernels that evaluate them.

A model trained by LightGBM or scikit-learn is converted once. It can then be saved without
pickle, and run without importing the library, with that library's result, missing values included.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from landloom.compute.jit import njit
from landloom.core.arrays import Array, Floats, Mask, Singles
from landloom.core.errors import InputError

# Rows evaluated together: their features stay in the processor's cache while the trees pass by.
_BLOCK = 512
# Up to this many nodes, testing every split on all rows at once beats following each row's path.
_SWEEP_NODES = 250
# Levels that rows descend before those that have reached a leaf are set aside.
_LEVELS = 4


@dataclass(frozen=True)
class Trees:
    """An ensemble of binary decision trees.

    Nodes of all trees are stored end to end, each parent before its children.

    Attributes
    ----------
    starts
        First node of each tree, then the number of nodes.
    feature, threshold
        A row goes to the left child where its feature is at most the threshold. A leaf's
        feature is -1.
    missing_right
        Whether NaN goes to the right child.
    children
        Shape (nodes, 2): the left and the right child.
    values
        Shape (nodes, width): what a leaf adds to the scores.
    column
        For each tree, the first of the `width` scores that it adds to.
    link
        How scores become results: ``softmax`` or ``mean``.
    feature_count
        How many features a row has.
    """

    starts: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: Floats
    missing_right: Mask
    children: NDArray[np.int32]
    values: Floats
    column: NDArray[np.int32]
    link: str
    feature_count: int

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """Convert a fitted decision tree, random forest or extra-trees ensemble."""
        trees = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
        nodes = [
            (
                np.maximum(tree.feature, -1),
                tree.threshold,
                tree.missing_go_to_left == 0,
                np.column_stack([tree.children_left, tree.children_right]),
                tree.value[:, 0],
            )
            for tree in trees
        ]
        feature, threshold, missing_right, children, values = map(np.concatenate, zip(*nodes, strict=True))
        sizes = [tree.node_count for tree in trees]
        starts = np.cumsum([0, *sizes])
        children = children + np.repeat(starts[:-1], sizes)[:, None]
        return cls(
            starts.astype(np.int32),
            feature.astype(np.int32),
            threshold,
            missing_right,
            children.astype(np.int32),
            values,
            np.zeros(len(trees), np.int32),
            "mean",
            int(model.n_features_in_),
        )

    def to_arrays(self, prefix: str = "") -> dict[str, Array]:
        """Give the ensemble as named numeric arrays, for `saving.save_model`."""
        arrays = {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}
        arrays["link"] = np.array([_LINKS[self.link]])
        return {prefix + name: np.atleast_1d(array) for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "") -> Self:
        """Rebuild an ensemble from `to_arrays`, and refuse one that is damaged."""
        try:
            parts: dict[str, Any] = {f.name: arrays[prefix + f.name] for f in fields(cls)}
            parts["link"] = {code: link for link, code in _LINKS.items()}[parts["link"].item()]
            parts["feature_count"] = int(parts["feature_count"].item())
            trees = cls(**parts)
            sound = trees._is_sound()
        except (KeyError, IndexError, TypeError, ValueError):
            sound = False
        if not sound:
            raise InputError("The trees in the model file are damaged. Train the model again.")
        return trees

    def predict_proba(self, rows: ArrayLike) -> Floats:
        """Give class probabilities for (rows, features)."""
        return self.predict_planes(np.asarray(rows).T).T

    def predict_planes(self, planes: Array) -> Floats:
        """Do as `predict_proba`, from (features, rows) to (classes, rows), which saves two copies."""
        scores = self.scores(planes)
        if self.link == "mean":
            scores /= len(self.column)
        else:
            scores -= scores.max(axis=0)
            np.exp(scores, out=scores)
            scores /= scores.sum(axis=0)
        return scores

    def scores(self, planes: Array) -> Floats:
        """Sum the leaves that each row reaches, from (features, rows) to (scores, rows)."""
        if planes.ndim != 2 or len(planes) != self.feature_count:
            raise ValueError(f"expected {self.feature_count} features, got shape {planes.shape}")
        # scikit-learn rounds its input to single precision; LightGBM takes it as it comes.
        single = self.link == "mean" or planes.dtype == np.float32
        planes = np.ascontiguousarray(planes, np.float32 if single else np.float64)
        threshold = round_down(self.threshold) if single else self.threshold
        scores = np.zeros((self.column.max() + self.values.shape[1], planes.shape[1]))
        kernel = _sweep if np.diff(self.starts).mean() <= _SWEEP_NODES else _walk
        splits = (self.feature.clip(0), threshold, self.missing_right, self._steps)
        kernel(planes, self.starts, *splits, self.values, self.column, scores)
        return scores

    @cached_property
    def _steps(self) -> NDArray[np.int32]:
        """The children, with each leaf as its own, so that a row stays once it is there."""
        nodes = np.arange(len(self.feature), dtype=np.int32)
        return np.where(self.feature[:, None] < 0, nodes[:, None], self.children)

    def _is_sound(self) -> bool:
        """Check every index, because the kernels do not."""
        count, sizes = len(self.feature), np.diff(self.starts)
        splits = np.flatnonzero(self.feature >= 0)
        ends = np.repeat(self.starts[1:], sizes)
        indices = (self.starts, self.feature, self.children, self.column)
        return bool(
            all(array.dtype == np.int32 for array in indices)
            and self.starts[0] == 0
            and sizes.min() > 0
            and self.feature.shape == self.threshold.shape == self.missing_right.shape == ends.shape
            and self.children.shape == (count, 2)
            and self.values.ndim == 2
            and len(self.values) == count
            and self.column.shape == sizes.shape
            and 0 <= self.column.min() <= self.column.max() < len(sizes)
            and self.feature.max() < self.feature_count
            and (self.children[splits] > splits[:, None]).all()
            and (self.children[splits] < ends[splits, None]).all()
        )


_LINKS = {"softmax": 0, "mean": 2}  # as model files store them


def round_down(thresholds: Floats) -> Singles:
    """Round to single precision so that ``x <= threshold`` holds for the same float32 values."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@njit(nogil=True)
def _sweep(
    planes: Array,
    starts: NDArray[np.int32],
    feature: NDArray[np.int32],
    threshold: Array,
    missing_right: Mask,
    children: NDArray[np.int32],
    values: Floats,
    column: NDArray[np.int32],
    scores: Floats,
) -> None:
    """Apply each split to a whole block of rows: loops without branches, which vectorise."""
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, planes.shape[1], _BLOCK):
        # Unsigned indices spare the check for negative ones.
        first, count = np.uint64(start), np.uint64(min(_BLOCK, planes.shape[1] - start))
        for tree in range(len(column)):
            at[:] = starts[tree]
            for node in range(starts[tree], starts[tree + 1]):
                if children[node, 0] == node:
                    continue
                f, limit, here = np.uint32(feature[node]), threshold[node], np.uint32(node)
                left, right = np.uint32(children[node, 0] - node), np.uint32(children[node, 1] - node)
                # A product, since an `if` compiles to a masked store, which is slow on some processors.
                if missing_right[node]:
                    for i in range(count):
                        at[i] += np.uint32(at[i] == here) * (left if planes[f, first + i] <= limit else right)
                else:
                    for i in range(count):
                        at[i] += np.uint32(at[i] == here) * (right if planes[f, first + i] > limit else left)
            for k in range(values.shape[1]):
                score = np.uint32(column[tree] + k)
                for i in range(count):
                    scores[score, first + i] += values[at[i], k]


@njit(nogil=True)
def _walk(
    planes: Array,
    starts: NDArray[np.int32],
    feature: NDArray[np.int32],
    threshold: Array,
    missing_right: Mask,
    children: NDArray[np.int32],
    values: Floats,
    column: NDArray[np.int32],
    scores: Floats,
) -> None:
    """Move a block of rows down each tree one level at a time, so that their loads overlap."""
    at, rows, nodes = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(0, planes.shape[1], _BLOCK):
        first, count = np.uint64(start), np.uint64(min(_BLOCK, planes.shape[1] - start))
        for tree in range(len(column)):
            for i in range(count):
                rows[i], nodes[i] = i, starts[tree]
            moving = count
            while moving:
                for _ in range(_LEVELS):
                    for j in range(moving):
                        node = nodes[j]
                        x = planes[np.uint32(feature[node]), first + rows[j]]
                        right = (x > threshold[node]) | ((x != x) & missing_right[node])
                        nodes[j] = children[node, np.uint32(right)]
                kept = np.uint64(0)
                for j in range(moving):
                    row, node = rows[j], nodes[j]
                    at[row], rows[kept], nodes[kept] = node, row, node
                    kept += np.uint64(children[node, 0] != node)
                moving = kept
            for k in range(values.shape[1]):
                score = np.uint32(column[tree] + k)
                for i in range(count):
                    scores[score, first + i] += values[at[i], k]
