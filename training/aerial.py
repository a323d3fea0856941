"""Rebuild aerial/uses.npz from aerial/uses.toml and the UC Merced scenes: `python training/aerial.py`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

from landloom.core.options import Run
from landloom.encoders.checkpoints import DEFAULT
from landloom.encoders.encoder import Siglip
from landloom.encoders.patches import embed_parts, encode_patches
from landloom.learning.saving import save_model
from landloom.learning.softmax import fit_softmax
from landloom.sources.aerial.uses import CREDIT, LOGIT_SCALE, SHIPPED, UseModel, embed_words, vocabulary

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "overhead" / "ucmerced"
USES = {
    "airfield": "airplane runway",
    "car_park": "parkinglot",
    "fields": "agricultural",
    "forest": "forest",
    "golf": "golfcourse",
    "houses": "denseresidential mediumresidential sparseresidential mobilehomepark",
    "offices": "buildings",
    "pitch": "baseballdiamond tenniscourt",
    "roads": "freeway overpass",
    "water": "river",
    "works": "storagetanks",
}
PARTS, COMPONENTS = 8, 16
RANK = 192  # principal components in which the correction is fitted
PENALTY = 1.0  # less gains little on held-out scenes, and loses on held-out categories


def degraded(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """The scene with pixels of 0.5 to 1.3 m, and another colour balance, tone curve and haze."""
    side = round(image.width * 0.3 / random.uniform(0.5, 1.3))
    image = ImageEnhance.Color(image.resize((side, side), Image.Resampling.BOX)).enhance(
        random.uniform(0.6, 1.5)
    )
    levels = (np.asarray(image) / 255) ** np.exp(random.normal(0, 0.2)) * np.exp(random.normal(0, 0.08, 3))
    haze = max(0, random.uniform(-0.2, 0.2))
    return Image.fromarray(np.uint8(255 * (haze + (1 - haze) * levels).clip(0, 1)))


def embeddings(files: pd.Series) -> np.ndarray:
    """Shape (scene, as it is or degraded, whole then `PARTS` rectangles of a parcel's size, embedding)."""
    encoder, result = Siglip(), []
    for number, file in files.items():
        random, image = np.random.default_rng(number), Image.open(file).convert("RGB")
        for version in (image, degraded(image, random)):
            pixels = np.asarray(version.resize((encoder.size,) * 2, Image.Resampling.BICUBIC))
            shares = np.zeros((1 + PARTS, 14, 14))
            shares[0] = 1
            for part in shares[1:]:
                height, width = random.integers(2, 7, 2)
                top, left = random.integers(0, (15 - height, 15 - width))
                part[top : top + height, left : left + width] = 1
            (patches,), _ = encode_patches(encoder, [pixels])
            result.append(embed_parts(encoder, patches, shares.reshape(len(shares), -1)))
    return np.reshape(result, (len(files), 2, 1 + PARTS, -1))


def principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.eigh(np.cov(rows.T))[1][:, ::-1][:, :count].T


def fit(vectors: np.ndarray, categories: pd.Series, output: Path) -> None:
    """Fit the corrections to `embeddings`, and write the model."""
    uses, words = zip(*((use, text) for use, texts in vocabulary().items() for text in texts), strict=True)
    texts, scenes = embed_words(list(words), Run()), vectors[:, :, 0].reshape(2 * len(vectors), -1)
    components = principal_axes(vectors[:, :, 1:].reshape(-1, texts.shape[1]), COMPONENTS)
    model = UseModel(np.array(uses), texts, 0 * texts, scenes.mean(axis=0), components)

    # Only the uses that the scenes show compete, or the fit would learn that the others never occur.
    code_of = {name: code for code, names in enumerate(USES.values()) for name in names.split()}
    axes = principal_axes(scenes, RANK)
    matrix = fit_softmax(
        categories.map(code_of).to_numpy().repeat(2),
        offset=np.log(model.predict_proba(scenes @ model.projection)[list(USES)].to_numpy()),
        features=LOGIT_SCALE * (scenes - model.mean) @ axes.T,
        penalty=PENALTY * len(scenes),
    ).matrix
    corrections = pd.DataFrame(matrix.T @ axes, list(USES)).reindex(uses, fill_value=0).to_numpy()
    arrays = replace(model, corrections=corrections).to_arrays()
    halves = {name: array.astype(np.float16) for name, array in arrays.items() if name != "uses"}
    meta = {"words": words, "encoder": f"{DEFAULT.name}@{DEFAULT.revision}", "credit": CREDIT}
    save_model(output, "aerial", meta, arrays | halves)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", "-o", type=Path, default=SHIPPED)
    parser.add_argument("--every", type=int, default=1, help="2 holds out every other scene")
    given = parser.parse_args()
    labels = pd.read_csv(DATA / "labels.csv")
    fit(embeddings(DATA / labels.file[:: given.every]), labels.category[:: given.every], given.output)
