"""The peers of benchmarks/photos.py, each run as its own process.

photo_recipe.py label EXAMPLES.csv OUT.npy     ResNet-50 features of a table's photos
photo_recipe.py map FOLDER OUT.csv [MOST]      the recipe on a staged campus, on at most MOST photos
photo_recipe.py forward PHOTOS.csv             print the CPU time of ResNet-50's forward passes alone
photo_recipe.py siglip PHOTOS.csv              SigLIP 2 in transformers
"""

import sys
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.svm import LinearSVC
from transformers import ResNetModel, SiglipVisionModel, logging

from landloom import load_legend
from landloom.encoders.checkpoints import DEFAULT


def batches(
    table: Path, files: pd.Series, size: int, mean=(0.485, 0.456, 0.406), spread=(0.229, 0.224, 0.225)
):
    for start in range(0, len(files), size):
        pictures = [
            Image.open(table.parent / file).convert("RGB").resize((224, 224)) for file in files[start:][:size]
        ]
        yield torch.tensor((np.stack(pictures) / 255 - mean) / spread).float().permute(0, 3, 1, 2)


@torch.inference_mode()
def forward(table: Path) -> float:
    """The best size of batch depends on the CPU, so each group of photos counts at its quicker one."""
    model, total = ResNetModel.from_pretrained("microsoft/resnet-50"), 0.0

    def cost(pixels: torch.Tensor, size: int) -> float:
        started = time.process_time()
        for part in pixels.split(size):
            model(part)
        return time.process_time() - started

    for pixels in batches(table, pd.read_csv(table).file, 64):
        total += min(cost(pixels, 1), cost(pixels, 4))
    return total


@torch.inference_mode()
def features(table: Path, files: pd.Series, *, siglip: bool = False) -> np.ndarray:
    if siglip:
        model = SiglipVisionModel.from_pretrained(DEFAULT.name, revision=DEFAULT.revision)
        inputs = batches(table, files, 8, 0.5, 0.5)
    else:
        model, inputs = ResNetModel.from_pretrained("microsoft/resnet-50"), batches(table, files, 8)
    return torch.nn.functional.normalize(
        torch.cat([model(x).pooler_output.flatten(1) for x in inputs])
    ).numpy()


def recipe(folder: Path, output: str, most: str | None = None) -> None:
    """Point in polygon, ResNet-50, a linear SVM and a majority vote. Prints the CPU time left undone."""
    regions, photos = gpd.read_file(folder / "regions.gpkg"), pd.read_csv(folder / "photos.csv")
    points = gpd.GeoDataFrame(photos, geometry=gpd.points_from_xy(photos.lon, photos.lat), crs=4326)
    inside = points.to_crs(regions.crs).sjoin(regions)
    examples = pd.read_csv(folder / "examples.csv")
    examples = examples[examples.land_use.isin(load_legend("campus").names)]
    machine = LinearSVC().fit(features(folder / "examples.csv", examples.file), examples.land_use)
    some, started = inside[: most and int(most)], time.process_time()
    votes = some.assign(label=machine.predict(features(folder / "photos.csv", some.file)))
    print(len(inside), (time.process_time() - started) * (len(inside) / len(some) - 1))
    votes.groupby("id").label.agg(lambda labels: labels.mode()[0]).to_csv(output)


if __name__ == "__main__":
    torch.set_num_threads(1)
    logging.set_verbosity_error()
    job, path, *rest = sys.argv[1:]
    if job == "map":
        recipe(Path(path), *rest)
    elif job == "forward":
        print(forward(Path(path)))
    elif job == "label":
        np.save(rest[0], features(Path(path), pd.read_csv(path).file))
    else:
        features(Path(path), pd.read_csv(path).file, siglip=True)
