"""Gradient-boosted trees, fitted by LightGBM through its C interface.

Its Python package would first load scikit-learn and most of SciPy, which takes longer than a small fit.
"""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from ctypes import CDLL, byref, c_char_p, c_int, c_int64, c_void_p, create_string_buffer
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from landloom.core.arrays import Array, Floats, Indices
from landloom.core.errors import LandloomError
from landloom.learning.trees import Trees

# One thread, since folds run side by side, and the result must not depend on the machine.
_ALWAYS = {"objective": "multiclass", "force_col_wise": True, "num_threads": 1, "verbose": -1}
_SINGLE, _DOUBLE = 0, 1


def boost(
    rows: Array,
    codes: Indices,
    rounds: int,
    settings: Mapping[str, Any],
    *,
    weights: Floats | None = None,
    start: Floats | None = None,
) -> Trees:
    """Fit trees to (rows, features), with LightGBM's `settings`, which include ``num_class``.

    The trees add to the log odds `start`, of shape (rows, classes), if it is given.
    """
    text = " ".join(f"{key}={value}" for key, value in (_ALWAYS | dict(settings)).items()).encode()
    values, data, booster = np.ascontiguousarray(rows, np.float32), c_void_p(), c_void_p()
    fields = {
        b"label": codes.astype(np.float32),
        b"weight": None if weights is None else (weights / weights.mean()).astype(np.float32),
        b"init_score": None if start is None else start.astype(float).ravel("F"),
    }
    with ExitStack() as stack:
        _call("DatasetCreateFromMat", values.ctypes, _SINGLE, *values.shape, 1, text, None, byref(data))
        stack.callback(_call, "DatasetFree", data)
        for name, field in fields.items():
            if field is not None:
                kind = _SINGLE if field.dtype == np.float32 else _DOUBLE
                _call("DatasetSetField", data, name, field.ctypes, len(field), kind)
        _call("BoosterCreate", data, text, byref(booster))
        stack.callback(_call, "BoosterFree", booster)
        for _ in range(rounds):
            _call("BoosterUpdateOneIter", booster, byref(c_int()))
        needed, model = c_int64(1 << 22), create_string_buffer(0)
        while needed.value > len(model):
            model = create_string_buffer(needed.value)
            _call("BoosterSaveModelToString", booster, 0, -1, 0, c_int64(len(model)), byref(needed), model)
    return parse_trees(model.value.decode())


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


def _call(name: str, *arguments: Any) -> None:
    if getattr(_library(), f"LGBM_{name}")(*arguments):
        raise LandloomError(f"LightGBM failed: {_library().LGBM_GetLastError().decode()}")


@cache
def _library() -> CDLL:
    spec = find_spec("lightgbm")
    assert spec is not None and spec.origin is not None
    try:
        library = CDLL(str(next(Path(spec.origin).parent.glob("*/lib_lightgbm.*"))))
    except OSError as error:
        raise LandloomError(
            f"LightGBM cannot be loaded ({error}). It needs OpenMP: install libgomp1 on Debian or Ubuntu, "
            "or libomp with Homebrew."
        ) from None
    library.LGBM_GetLastError.restype = c_char_p
    return library
