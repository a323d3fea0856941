"""SigLIP's image and text towers as ONNX graphs, built straight from a checkpoint's tensors.

Both take `tokens` of shape (batch, length, features) and give `embedding`. The image tower also takes
the position embeddings, so that one graph serves every resolution.
"""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from landloom.core.arrays import Singles

GELU_DIP, GELU_LEVELS = 0.17, 16  # how far GELU goes below 0, and the byte levels kept for that
WEIGHT_LEVELS = 64  # without VNNI, the sum of two byte products must fit in 16 bits


class _Tower:
    """Adds ONNX nodes one by one. Values are their names; activations are (batch * length, width)."""

    def __init__(self, weights: Path, prefix: str, heads: int, *, int8: bool) -> None:
        self.tensors, self.prefix = safe_open(weights, "numpy"), prefix
        self.heads, self.int8 = heads, int8
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, TensorProto] = {}
        self.numbers = count()

    def tensor(self, name: str) -> Singles:
        return np.asarray(self.tensors.get_tensor(f"{self.prefix}.{name}"), np.float32)

    def dense(self, name: str) -> tuple[Singles, Singles]:
        weight = self.tensor(f"{name}.weight")
        return weight.reshape(len(weight), -1).T, self.tensor(f"{name}.bias")

    def value(self, given: Any) -> str:
        if isinstance(given, str):
            return given
        array = np.asarray(given)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        # Equal small constants share a name, so that ONNX Runtime merges the steps that repeat.
        name = f"{array.dtype}{array.tolist()}" if array.size < 4 else f"c{next(self.numbers)}"
        self.constants[name] = numpy_helper.from_array(array, name)
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        output = f"v{next(self.numbers)}"
        self.nodes.append(helper.make_node(kind, [self.value(v) for v in inputs], [output], **attributes))
        return output

    def exact(self, x: str, weight: Any, bias: Any) -> str:
        return self.op("Gemm", x, weight, bias)

    def linear(self, x: str, weight: Any, bias: Any, *, after_gelu: bool = False) -> str:
        """`x @ weight + bias`, in bytes if asked.

        Each token gets its own scale. That contains the few tokens with huge values, which ruin
        ordinary dynamic quantisation, and keeps a photo's embedding independent of its batch.
        """
        if not self.int8:
            return self.exact(x, weight, bias)
        steps = np.maximum(np.abs(weight).max(axis=0), 1e-12) / WEIGHT_LEVELS
        whole = np.round(weight / steps).astype(np.int8)
        if after_gelu:
            # Most of these values are nearly 0, so 0 must fall exactly on a level, or all err one way.
            zero = np.uint8(GELU_LEVELS)
            scale = self.op("Div", self.op("ReduceMax", x, [1]), 255.0 - GELU_LEVELS)
            scale = self.op("Max", scale, GELU_DIP / GELU_LEVELS)
        else:
            zero = np.uint8(128)
            scale = self.op("Div", self.op("Max", self.op("ReduceMax", self.op("Abs", x), [1]), 1e-6), 127.0)
        per_token = self.op("Reshape", scale, [-1])
        zeros = self.op("Expand", zero, self.op("Shape", per_token))
        small = self.op("QuantizeLinear", x, per_token, zeros, axis=0)
        product = self.op("MatMulIntegerToFloat", small, whole, 1.0, steps, zero, domain="com.microsoft")
        return self.op("Add", self.op("Mul", product, scale), bias)

    def norm(self, x: str, name: str) -> str:
        gain, shift = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.op("LayerNormalization", x, gain, shift, epsilon=1e-6)

    def by_photo(self, x: str, *tail: int) -> str:
        leading = self.op("Shape", "tokens", end=2)
        return self.op("Reshape", x, self.op("Concat", leading, list(tail), axis=0))

    def layers(self, x: str) -> str:
        names = self.tensors.keys()
        for depth in count():
            layer = f"encoder.layers.{depth}"
            if f"{self.prefix}.{layer}.mlp.fc1.bias" not in names:
                break
            x = self.op("Add", x, self.attention(self.norm(x, f"{layer}.layer_norm1"), f"{layer}.self_attn"))
            wide = self.linear(self.norm(x, f"{layer}.layer_norm2"), *self.dense(f"{layer}.mlp.fc1"))
            wide = self.op("Gelu", wide, approximate="tanh")
            x = self.op("Add", x, self.linear(wide, *self.dense(f"{layer}.mlp.fc2"), after_gelu=True))
        return x

    def patches(self) -> str:
        """The image tower up to its head. A token is a patch, flattened as (colour, row, column)."""
        weight, bias = self.dense("embeddings.patch_embedding")
        x = self.op("Add", self.op("Add", self.op("MatMul", "tokens", weight), bias), "positions")
        return self.norm(self.layers(self.op("Reshape", x, [-1, len(bias)])), "post_layernorm")

    def attention(self, x: str, name: str) -> str:
        parts = [self.linear(x, *self.dense(f"{name}.{part}_proj")) for part in "qkv"]
        weight, bias = self.dense(f"{name}.out_proj")
        parts = [self.by_photo(part, len(bias)) for part in parts]
        mixed = self.op("MultiHeadAttention", *parts, num_heads=self.heads, domain="com.microsoft")
        return self.linear(self.op("Reshape", mixed, [-1, len(bias)]), weight, bias)

    def head_weights(self) -> tuple[Singles, Singles, Singles]:
        """What turns a token into its attention logits, and the weights and bias of its values, by head."""
        probe = self.tensor("head.probe").ravel()
        width = len(probe)
        queries, keys, values = self.tensor("head.attention.in_proj_weight").reshape(3, self.heads, -1, width)
        query_bias, _, value_bias = self.tensor("head.attention.in_proj_bias").reshape(3, self.heads, -1)
        asked = np.einsum("hd,hdw->wh", queries @ probe + query_bias, keys) / np.sqrt(width / self.heads)
        return asked, values, value_bias

    def pooled(self, x: str) -> str:
        """The image tower's head. Its one query is fixed, so the keys and values need not be formed."""
        asked, values, value_bias = self.head_weights()
        width = len(asked)
        x = self.by_photo(x, width)
        shares = self.op("Softmax", self.op("Transpose", self.op("MatMul", x, asked), perm=[0, 2, 1]))
        means = self.op("Transpose", self.op("MatMul", shares, x), perm=[1, 0, 2])
        mixed = self.op("Transpose", self.op("MatMul", means, values.transpose(0, 2, 1)), perm=[1, 0, 2])
        return self.projected(self.op("Add", self.op("Reshape", mixed, [-1, width]), value_bias.ravel()))

    def projected(self, mixed: str) -> str:
        """The rest of the head, from the attention's weighted mean of values to the embedding."""
        y = self.exact(mixed, *self.dense("head.attention.out_proj"))
        wide = self.exact(self.norm(y, "head.layernorm"), *self.dense("head.mlp.fc1"))
        return self.op(
            "Add", y, self.exact(self.op("Gelu", wide, approximate="tanh"), *self.dense("head.mlp.fc2"))
        )

    def save(self, result: str, inputs: list[str], path: Path) -> None:
        self.nodes.append(helper.make_node("Identity", [result], ["embedding"]))
        *given, made = [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in (*inputs, "embedding")
        ]
        graph = helper.make_graph(self.nodes, self.prefix, given, [made], list(self.constants.values()))
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def build_image_tower(weights: Path, heads: int, path: Path, *, int8: bool) -> None:
    """Write the graph from a picture's patches to its embedding."""
    tower = _Tower(weights, "vision_model", heads, int8=int8)
    tower.save(tower.pooled(tower.patches()), ["tokens", "positions"], path)


def build_patch_tower(weights: Path, heads: int, path: Path, *, int8: bool) -> None:
    """Write the image tower up to its pooling. It gives each patch's attention logits, then its values."""
    tower = _Tower(weights, "vision_model", heads, int8=int8)
    asked, values, value_bias = tower.head_weights()
    weight, bias = (
        np.hstack([asked, values.reshape(len(asked), -1).T]),
        np.pad(value_bias.ravel(), (heads, 0)),
    )
    tower.save(tower.exact(tower.patches(), weight, bias), ["tokens", "positions"], path)


def build_head(weights: Path, heads: int, path: Path) -> None:
    """Write the image tower after its pooling. A token is a weighted mean of patches' values."""
    tower = _Tower(weights, "vision_model", heads, int8=False)
    tower.save(tower.projected("tokens"), ["tokens"], path)


def build_text_tower(weights: Path, heads: int, path: Path) -> None:
    """Write the graph whose tokens are rows of the word-embedding table."""
    tower = _Tower(weights, "text_model", heads, int8=False)
    positions = tower.tensor("embeddings.position_embedding.weight")
    x = tower.layers(tower.op("Reshape", tower.op("Add", "tokens", positions), [-1, positions.shape[1]]))
    last = tower.op("Gather", tower.by_photo(x, positions.shape[1]), -1, axis=1)
    tower.save(tower.exact(tower.norm(last, "final_layer_norm"), *tower.dense("head")), ["tokens"], path)
