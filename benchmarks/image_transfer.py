"""A saved image model on other images: other dates, another sensor, and staged changes.

    python benchmarks/image_transfer.py [seasons] [sensors] [staged]

Each row scores the test labels' pixels that are clear in the new image.
"""

import json
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from affine import Affine
from harness import DATA, header, row
from rasterio.features import rasterize

from landloom import InputError, Raster, classify_image

SCENES = DATA / "image"
COLUMNS = ("right, %", "wrong", "no class", "scene: unlike", "close calls")


def names_of(result) -> np.ndarray:
    with rasterio.open(result.path) as written:
        names = json.loads(written.tags()["CLASS_NAMES"])
        return np.array([names.get(str(code), "") for code in range(256)])[written.read(1)]


def labels_of(folder: Path) -> np.ndarray:
    with rasterio.open(folder / "image.tif") as like:
        shapes = gpd.read_file(folder / "test.gpkg").to_crs(like.crs)
        numbered = zip(shapes.geometry, range(len(shapes)), strict=True)
        which = rasterize(numbered, like.shape, transform=like.transform, fill=-1, dtype="int32")
        return np.where(like.read_masks().all(axis=0), np.array([*shapes["class"], ""])[which], "")


def score(title: str, image, model: Path, truth: np.ndarray, **options) -> None:
    try:
        result = classify_image(image, model=model, workers=1, **options)
    except InputError as error:
        row(title, f"refused: {error}")
        return
    found, figures = names_of(result), result.summary.figures
    right, unclassed = (np.mean((found == value)[truth != ""]) for value in (truth, ""))
    counts = (figures.get(f"{key}_pixels", 0) / truth.size for key in ("unlike_training", "close_call"))
    row(title, *(f"{100 * share:.1f}" for share in (right, 1 - right - unclassed, unclassed, *counts)))


def changed(path: Path, change, move: float = 0) -> Raster:
    with rasterio.open(path) as image:
        values = image.read(masked=True).astype("float32").filled(np.nan) * image.scales[0]
        transform = image.transform @ Affine.translation(move * image.width, 0)
        return Raster.from_array(change(values), transform, image.crs, names=image.descriptions)


def seasons(model: Path) -> None:
    folder = SCENES / "chiapas_landsat7"
    wet, dry, mask = folder / "image.tif", folder / "image_2002.tif", folder / "fmask_2002.tif"
    with rasterio.open(mask) as cloud:
        truth = np.where(cloud.read(1) == 0, labels_of(folder), "")
    forest = np.where(truth == "forest", truth, "")
    header("Chiapas", *COLUMNS)
    for method in ("maxlik", "tree", "forest", "boosted", "auto"):
        learning = {"examples": folder / "train.gpkg", "method": method, "overwrite": True, "workers": 1}
        classify_image(wet, save_model=model, **learning)
        score(f"`{method}` of 1999 on 2002, forest", dry, model, forest, mask=mask)
        score("the same, all classes", dry, model, truth, mask=mask)
    score("on 1999 itself, all classes", wet, model, truth)
    score("on 2002 with cloud not masked, forest", dry, model, forest)
    score(
        "on 2002 moved off the training image, all classes",
        changed(dry, lambda v: v, 2),
        model,
        truth,
        scale=1,
    )


def sensors(model: Path) -> None:
    """There are no labels, so the shipped rules' map of 2001 stands in for them."""
    old, new = (next(SCENES.glob(f"products/{sensor}_L1TP_195025*")) for sensor in ("LE07", "LC08"))
    first = classify_image(
        old, examples=classify_image(old).path, save_model=model, overwrite=True, workers=1
    )
    header("against the map of 2001", *COLUMNS)
    score("Landsat 7 of 2001 on Landsat 8 of 2013", new, model, names_of(first))


def staged(model: Path) -> None:
    def haze(values):
        depth = np.nanstd(values) * 0.7 ** np.arange(len(values))[:, None, None]
        return values + depth * np.linspace(0.5, 1, values.shape[2])

    def swapped(values):
        return np.concatenate(
            [values[:, : -values.shape[1] // 3], values[:, : -(-values.shape[1] // 3)]], axis=1
        )

    changes = {
        "gain and offset": lambda v: v * np.linspace(0.6, 1.5, len(v))[:, None, None] + np.nanmean(v) / 4,
        "gamma 0.6": lambda v: v**0.6,
        "haze that thickens across the image": haze,
        "moved by a pixel, with gain": lambda v: np.roll(v, 1, axis=2) * 1.3,
    }
    for name in ("nc_landsat7", "para_landsat5"):
        folder = SCENES / name
        image, truth = folder / "image.tif", labels_of(folder)
        classify_image(image, examples=folder / "train.gpkg", save_model=model, overwrite=True, workers=1)
        header(f"{name}, staged", *COLUMNS)
        score("the same image", image, model, truth)
        for title, change in changes.items():
            score(title, changed(image, change), model, truth)
        score(
            "a third is other ground, with gain",
            changed(image, lambda v: swapped(v) * 1.3),
            model,
            swapped(truth[None])[0],
        )
        score(
            "upside down, so that no ground is shared",
            changed(image, lambda v: v[:, ::-1]),
            model,
            truth[::-1],
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or ("seasons", "sensors", "staged"):
            globals()[chosen](Path(scratch, "model.npz"))
