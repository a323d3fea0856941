"""Networks that turn pictures, and for SigLIP words too, into vectors."""

import json
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from landloom.compute.networks import require_device, session
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Bytes, Singles
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.encoders.cache import EmbeddingCache, built_file
from landloom.encoders.checkpoints import DEFAULT, WEIGHTS, Checkpoint
from landloom.io.cache import digest

GRAPH_VERSION = 1  # raise it when a change to towers.py or views.py changes the embeddings
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def unit(vectors: Any) -> Singles:
    """Rows scaled to length 1."""
    rows = np.asarray(vectors, np.float32)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))


@dataclass(frozen=True)
class Siglip:
    """A SigLIP or SigLIP 2 checkpoint of fixed resolution. `name` identifies its weights."""

    checkpoint: Checkpoint = DEFAULT
    name: str = "siglip2-base"
    size: int = 224
    patch: int = 16
    heads: int = 12
    text_heads: int = 12
    device: str = "cpu"

    @property
    def sizes(self) -> tuple[int, ...]:
        """The side, in pixels, at low resolution and at full size."""
        return self.size // self.patch // 2 * self.patch, self.size // self.patch * self.patch

    @property
    def precision(self) -> str:
        """Bytes on a CPU, where they are twice as fast; floats on a GPU."""
        return "int8" if self.device == "cpu" else "fp32"

    def _built(self, part: str, build: Callable[[Path], object]) -> Path:
        return built_file(f"{self.name}-{GRAPH_VERSION}-{part}", build)

    def _build_images(self, path: Path) -> None:
        from landloom.encoders.towers import build_image_tower

        build_image_tower(self.checkpoint.vision_weights(), self.heads, path, int8=self.precision == "int8")

    def _build_words(self, path: Path) -> None:
        from landloom.encoders.towers import build_text_tower

        build_text_tower(self.checkpoint.file(WEIGHTS), self.text_heads, path)

    def prepare(self) -> Path:
        """Download the weights and build the image graph, unless that has been done."""
        return self._built(f"{self.precision}.onnx", self._build_images)

    def inputs(self, pixels: Bytes) -> dict[str, Singles]:
        """What the image graph takes for square pictures, given as (picture, row, column, colour)."""
        grid = pixels.shape[1] // self.patch
        patches = pixels.reshape(-1, grid, self.patch, grid, self.patch, 3).transpose(0, 1, 3, 5, 2, 4)
        tokens = patches.reshape(len(pixels), grid * grid, -1).astype(np.float32) / 127.5 - 1
        return {"tokens": tokens, "positions": position_embeddings(self.checkpoint, grid)}

    def encode(self, pixels: Bytes) -> Singles:
        """Embed square pictures, given as (picture, row, column, colour)."""
        return unit(session(self.prepare(), self.device).run(None, self.inputs(pixels))[0])

    def describe(self, texts: Sequence[str], run: Run) -> Singles:
        """Embed sentences. Only those that are not in the cache need the text tower."""
        store = EmbeddingCache(f"{self.name}-{GRAPH_VERSION}-words")
        found = store.get(texts)
        new = [text for text in dict.fromkeys(texts) if text not in found]
        batches = [new[start : start + 8] for start in range(0, len(new), 8)]
        done = run_tasks(
            partial(_encode_words, self), batches, run.local, label="Embedding the classes' words"
        )
        for batch, vectors in zip(batches, done, strict=True):
            made = dict(zip(batch, vectors.astype(np.float16), strict=True))
            store.put(made)
            found |= made
        return unit([found[text] for text in texts])


@cache
def position_embeddings(checkpoint: Checkpoint, grid: int) -> Singles:
    """The position embeddings, resampled to a grid of patches."""
    from safetensors import safe_open

    tensors = safe_open(checkpoint.vision_weights(), "numpy")
    table = tensors.get_tensor("vision_model.embeddings.position_embedding.weight").astype(np.float32)
    side = round(len(table) ** 0.5)
    # Smooth resampling is closer to the full-size embedding than bicubic or plain averaging.
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    shrink = np.asarray(identity.resize((side, grid), Image.Resampling.BILINEAR))
    return np.asarray(np.kron(shrink, shrink) @ table)


@cache
def _tokenizer(checkpoint: Checkpoint) -> tuple[Any, int]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(checkpoint.file("tokenizer.json")))
    padding = json.loads(checkpoint.file("tokenizer_config.json").read_bytes())["pad_token"]
    return tokenizer, tokenizer.token_to_id(padding)


def _encode_words(encoder: Siglip, texts: list[str]) -> Singles:
    from safetensors import safe_open

    network = session(encoder._built("words.onnx", encoder._build_words))
    tokenizer, padding = _tokenizer(encoder.checkpoint)
    tensors = safe_open(encoder.checkpoint.file(WEIGHTS), "numpy")
    table = tensors.get_slice("text_model.embeddings.token_embedding.weight")
    length = tensors.get_slice("text_model.embeddings.position_embedding.weight").get_shape()[0]
    ids = np.full((len(texts), length), padding)
    for row, text in zip(ids, texts, strict=True):
        # SigLIP learned from captions in lower case, without punctuation.
        *words, end = tokenizer.encode(text.lower().translate(str.maketrans("", "", string.punctuation))).ids
        row[: len(words) + 1] = [*words[: length - 1], end]
    tokens = np.array([[table[int(i) : int(i) + 1][0] for i in row] for row in ids], np.float32)
    return unit(network.run(None, {"tokens": tokens})[0])


@dataclass(frozen=True)
class ImageNetwork:
    """Any ONNX network from pictures to features. It knows no words, so it needs examples.

    It is given RGB standardised as for ImageNet, unless its metadata has `mean` and `std` (JSON lists,
    for values from 0 to 1).
    """

    path: Path
    name: str
    sizes: tuple[int, ...]
    device: str = "cpu"
    precision: str = "fp32"

    def prepare(self) -> Path:
        """The graph, which is the user's own file."""
        return self.path

    def encode(self, pixels: Bytes) -> Singles:
        """Embed square pictures, given as (picture, row, column, colour)."""
        network = session(self.path, self.device)
        entry, stated = network.get_inputs()[0], network.get_modelmeta().custom_metadata_map
        mean = json.loads(stated["mean"]) if "mean" in stated else IMAGENET_MEAN
        spread = json.loads(stated["std"]) if "std" in stated else IMAGENET_SPREAD
        values = ((pixels / 255 - mean) / spread).astype(np.float32)
        values = values.transpose(0, 3, 1, 2) if entry.shape[1] == 3 else values
        batches = values[:, None] if entry.shape[0] == 1 else [values]
        features = np.concatenate([network.run(None, {entry.name: batch})[0] for batch in batches])
        if features.ndim == 4:  # a map of features, with its channels where the input has them
            features = features.mean(axis=(2, 3) if entry.shape[1] == 3 else (1, 2))
        return unit(features.reshape(len(pixels), -1))


Encoder = Siglip | ImageNetwork


def open_encoder(given: Any, device: str = "cpu") -> Encoder:
    """The encoder that `--encoder` names. The default is not downloaded until a photo needs it."""
    require_device(device)
    name = DEFAULT.name if given is None else Path(given).as_posix()
    if name == DEFAULT.name:
        return Siglip(device=device)
    if name.lower().endswith(".onnx"):
        entry = session(name, device).get_inputs()[0]
        if (
            len(entry.shape) != 4
            or 3 not in (entry.shape[1], entry.shape[3])
            or entry.type != "tensor(float)"
        ):
            raise InputError(
                f"{name} takes {entry.type} {entry.shape}, which is not a batch of RGB pictures."
            )
        side = entry.shape[2] if isinstance(entry.shape[2], int) else 224
        return ImageNetwork(Path(name).resolve(), f"onnx-{digest(name)}", (side,), device)
    checkpoint = Checkpoint(str(Path(name).resolve()) if Path(name).is_dir() else name)
    config = json.loads(checkpoint.file("config.json").read_bytes())
    if config.get("model_type") != "siglip":
        raise InputError(f"{name} is not a SigLIP checkpoint of fixed resolution, nor an .onnx file.")
    vision, text = config["vision_config"], config["text_config"]
    sizes = vision.get("image_size", 224), vision.get("patch_size", 16)
    heads = vision.get("num_attention_heads", 12), text.get("num_attention_heads", 12)
    return Siglip(checkpoint, f"siglip-{digest(checkpoint.file(WEIGHTS))}", *sizes, *heads, device)
