"""Embeddings of parts of a picture, from one pass of SigLIP's image tower over all of it.

The tower ends by pooling its patches with attention. Multiplying that attention by the share of each patch
that a part covers gives the part's own embedding, which can still be compared with words.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landloom.compute.networks import session
from landloom.core.arrays import Array, Bytes, Singles
from landloom.encoders.cache import EmbeddingCache, built_file
from landloom.encoders.encoder import GRAPH_VERSION, Siglip, unit


def prepare(encoder: Siglip) -> tuple[Path, Path]:
    """Give the graphs before and after the pooling, which are downloaded and built on first use."""

    def build_patches(path: Path) -> None:
        from landloom.encoders.towers import build_patch_tower

        weights = encoder.checkpoint.vision_weights()
        build_patch_tower(weights, encoder.heads, path, int8=encoder.precision == "int8")

    def build_pooled(path: Path) -> None:
        from landloom.encoders.towers import build_head

        build_head(encoder.checkpoint.vision_weights(), encoder.heads, path)

    head = built_file(f"{encoder.name}-{GRAPH_VERSION}-head.onnx", build_pooled)
    return built_file(f"{_name(encoder)}.onnx", build_patches), head


def encode_patches(encoder: Siglip, pictures: Sequence[Bytes]) -> tuple[list[Singles], int]:
    """Encode square pictures of one size, given as (row, column, colour), unless they are in the cache.

    Returns
    -------
    patches, encoded
        Each picture's patches, row by row, for `embed_parts`; and how many pictures were new.
    """
    cache = EmbeddingCache(_name(encoder))
    keys = [hashlib.sha256(picture.tobytes()).hexdigest()[:32] for picture in pictures]
    found = cache.get(keys)
    if new := {key: picture for key, picture in zip(keys, pictures, strict=True) if key not in found}:
        network = session(prepare(encoder)[0], encoder.device)
        result = network.run(None, encoder.inputs(np.stack(list(new.values()))))[0]
        made = dict(zip(new, result.astype(np.float16).reshape(len(new), -1), strict=True))
        cache.put(made)
        found |= made
    count = (encoder.size // encoder.patch) ** 2
    return [found[key].astype(np.float32).reshape(count, -1) for key in keys], len(new)


def embed_parts(encoder: Siglip, patches: Singles, shares: Array) -> Singles:
    """Embed the parts of one picture. `shares` is (part, patch), and every part must cover something."""
    logits, values = patches[:, : encoder.heads], patches[:, encoder.heads :]
    attention = np.exp(logits - logits.max(axis=0)).T[:, None] * shares.astype(np.float32)
    attention /= attention.sum(axis=2, keepdims=True)
    means = attention @ values.reshape(len(patches), encoder.heads, -1).transpose(1, 0, 2)
    tokens = means.transpose(1, 0, 2).reshape(len(shares), -1)
    return unit(session(prepare(encoder)[1]).run(None, {"tokens": tokens})[0])


def _name(encoder: Siglip) -> str:
    return f"{encoder.name}-{GRAPH_VERSION}-patches-{encoder.precision}"
