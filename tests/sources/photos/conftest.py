"""A world in which a photo's colour is its class, and an encoder that sees only colour."""

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import TensorProto, helper
from PIL import Image
from pyproj import Transformer

COLOURS = {"brick": (200, 60, 40), "lawn": (40, 180, 60), "pond": (40, 80, 210), "other": (230, 220, 40)}
ORIGIN = np.array([500_000, 4_500_000])


@pytest.fixture
def encoder(tmp_path, cache):
    given = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 16, 16])
    made = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    pool = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[8, 8], strides=[8, 8])
    graph = helper.make_graph([pool], "colour", [given], [made])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, tmp_path / "colour.onnx")
    return tmp_path / "colour.onnx"


@pytest.fixture
def shoot(tmp_path):
    """Make photos: `shoot("lawn", 3, at=(x, y), heading=90)` gives their rows. x and y are metres."""
    random = np.random.default_rng(0)
    to_degrees = Transformer.from_crs(32633, 4326, always_xy=True)

    def make(kind, count=1, at=(0, 0), **columns):
        rows = []
        for _ in range(count):
            name = f"{random.integers(1 << 60):x}"
            colour = np.clip(
                COLOURS[kind] + random.normal(0, 12, (24, 32, 3)) + random.normal(0, 12, 3), 0, 255
            )
            Image.fromarray(colour.astype(np.uint8)).save(tmp_path / f"{name}.jpg")
            lon, lat = to_degrees.transform(*(ORIGIN + at))
            row = {
                "file": str(tmp_path / f"{name}.jpg"),
                "land_use": kind,
                "lon": lon,
                "lat": lat,
                "owner": name,
            }
            rows.append(row | columns)
        return pd.DataFrame(rows)

    return make


@pytest.fixture
def examples(shoot):
    return pd.concat([shoot(kind, 8) for kind in ("brick", "lawn", "pond")], ignore_index=True)
