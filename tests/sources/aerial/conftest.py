import numpy as np
import pytest
import rasterio
from affine import Affine
from onnx import TensorProto, helper, numpy_helper

from landloom.sources.aerial.builtup.design import CELL, FORMAT_KEY, FORMAT_VERSION, LENIENCE

WEST, NORTH = 500_000, 5_000_000


@pytest.fixture
def save(tmp_path):
    """Write an array as a GeoTIFF in UTM zone 33, with pixels of `metres`."""

    def write(values, name="image.tif", metres=1.0, **profile):
        values = values.reshape(-1, *values.shape[-2:])
        count, height, width = values.shape
        place = {"crs": "EPSG:32633", "transform": Affine(metres, 0, WEST, 0, -metres, NORTH)}
        size = {"count": count, "height": height, "width": width, "dtype": values.dtype}
        with rasterio.open(tmp_path / name, "w", driver="GTiff", **size, **place | profile) as dataset:
            dataset.write(values)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def village():
    """A drawn scene at 1 m: rows of gabled houses with shadows in a field, and their boxes."""
    random = np.random.default_rng(0)
    gray = random.normal(110, 2, (480, 560))
    gray[:, 420:] += 25
    houses = []
    for top in range(100, 320, 26):
        gray[top + 18 : top + 23, 76:300] = 160
        for left in range(80, 290, 19):
            tone, width, height = random.uniform(120, 230), random.integers(9, 15), random.integers(9, 14)
            gray[top + 3 : top + height + 3, left + 3 : left + width + 3] = 30
            gray[top : top + height, left : left + width] = tone
            gray[top + height // 2 : top + height, left : left + width] *= 0.7
            houses.append((left, top, left + width, top + height))
    return (gray + random.normal(0, 2, gray.shape)).astype(np.uint8), houses


@pytest.fixture(scope="session")
def bright_is_built(tmp_path_factory):
    """A network whose right answer is known: a cell is built-up if its valid pixels average over 100."""
    pool = {"kernel_shape": [CELL, CELL], "strides": [CELL, CELL]}
    offsets = np.array([*LENIENCE, 0], np.float32).reshape(1, -1, 1, 1)
    constants = {
        "level": np.float32(100),
        "tiny": np.float32(1e-6),
        "spread": np.float32(10),
        "offsets": offsets,
    }
    nodes = [
        helper.make_node("AveragePool", ["gray"], ["total"], **pool),
        helper.make_node("AveragePool", ["valid"], ["count"], **pool),
        helper.make_node("Max", ["count", "tiny"], ["divisor"]),
        helper.make_node("Div", ["total", "divisor"], ["mean"]),
        helper.make_node("Sub", ["mean", "level"], ["excess"]),
        helper.make_node("Div", ["excess", "spread"], ["logit"]),
        helper.make_node("Add", ["logit", "offsets"], ["logits"]),
    ]
    gray, valid, logits = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4)
        for name in ("gray", "valid", "logits")
    )
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "bright", [gray, valid], [logits], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {FORMAT_KEY: FORMAT_VERSION})
    path = tmp_path_factory.mktemp("models") / "bright.onnx"
    path.write_bytes(model.SerializeToString())
    return path
