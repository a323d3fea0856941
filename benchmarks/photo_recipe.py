"""The peers of benchmarks/photos.py, each run as its own process.

photo_recipe.py label EXAMPLES.csv OUT.npy     ResNet-50 features of a table's photos
photo_recipe.py map FOLDER OUT.csv [MOST]      the recipe on a staged campus, on at most MOST photos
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


def features(table: Path, files: pd.Series, *, siglip: bool = False) -> np.ndarray:
    if siglip:
        model, mean, spread = (
            SiglipVisionModel.from_pretrained(DEFAULT.name, revision=DEFAULT.revision),
            0.5,
            0.5,
        )
    else:
        model = ResNetModel.from_pretrained("microsoft/resnet-50")
        mean, spread = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    found = []
    for start in range(0, len(files), 8):
        pictures = [
            Image.open(table.parent / file).convert("RGB").resize((224, 224)) for file in files[start:][:8]
        ]
        pixels = torch.tensor((np.stack(pictures) / 255 - mean) / spread).float().permute(0, 3, 1, 2)
        with torch.inference_mode():
            found.append(torch.nn.functional.normalize(model(pixels).pooler_output.flatten(1)).numpy())
    return np.concatenate(found)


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
    elif job == "label":
        np.save(rest[0], features(Path(path), pd.read_csv(path).file))
    else:
        features(Path(path), pd.read_csv(path).file, siglip=True)
