"""The kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Shapes = NDArray[np.object_]


def as_complex(xy: Array) -> NDArray[np.complex128]:
    """Points of shape (n, 2) as x + iy. A matrix product would set BLAS's threads spinning."""
    return np.asarray(xy[:, 0] + 1j * xy[:, 1])
