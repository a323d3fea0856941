"""Uses from aerial images: `python benchmarks/aerial.py [scenes] [somerville]`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from harness import DATA, SHARED, header, python, row
from PIL import Image
from rasterio.windows import from_bounds

from landloom import map_land_use
from landloom.encoders.encoder import Siglip
from landloom.encoders.patches import prepare
from landloom.io.cache import cache_folder
from landloom.sources.aerial import uses

SCENES = DATA / "overhead/ucmerced"
CROPS_TIMED = 60
# The pixel size, and the gain and gamma of each band.
VARIANTS = {
    "0.3 m": (0.3, (1, 1, 1), 1),
    "0.6 m": (0.6, (1, 1, 1), 1),
    "1 m": (1.0, (1, 1, 1), 1),
    "0.3 m, blue and darker": (0.3, (0.85, 1, 1.15), 1.3),
}


def stage(folder, labels, metres, gains, gamma):
    folder.mkdir()
    files = [f"{number}.png" for number in labels.index]
    for file, source in zip(files, labels.file, strict=True):
        image = Image.open(SCENES / source).convert("RGB")
        image = image.resize([round(side * 0.3 / metres) for side in image.size], Image.Resampling.BOX)
        levels = (np.asarray(image) / 255) ** gamma * gains
        Image.fromarray(np.uint8(np.rint(255 * levels.clip(0, 1)))).save(folder / file, compress_level=1)
    labels.assign(file=files).to_csv(folder / "labels.csv")
    tool = [sys.executable, SHARED / "tools/stage_mosaic.py", folder, "--pixel", str(metres), "-o", folder]
    subprocess.run(tool, check=True)


def scenes(scratch):
    """Fit the correction on every other scene, and map the rest, staged."""
    shipped, uses.SHIPPED = uses.SHIPPED, scratch / "half.npz"
    script = Path(__file__).parents[1] / "training/aerial.py"
    subprocess.run([sys.executable, script, "--every", "2", "-o", uses.SHIPPED], check=True)
    header("340 held-out scenes", "right", "unlabelled", "mean confidence", "CPU s")
    for number, (name, variant) in enumerate(VARIANTS.items()):
        stage(folder := scratch / str(number), pd.read_csv(SCENES / "labels.csv")[1::2], *variant)
        started = time.process_time()
        found = map_land_use(folder / "regions.gpkg", aerial=folder / "aerial.tif", workers=1).table
        right = found.label == pd.read_csv(folder / "truth.csv").land_use
        row(
            name,
            right.mean(),
            found.label.isna().mean(),
            found.confidence.mean(),
            time.process_time() - started,
        )
    uses.SHIPPED = shipped


def somerville(scratch):
    """A whole process with no cached tile, against the encoder's time for one crop of each parcel."""
    place = DATA / "places/somerville_ma"
    prepare(Siglip())
    (scratch / "encoders").symlink_to(cache_folder("encoders"))
    files = [os.fspath(place / name) for name in ("parcels.gpkg", "aerial_1m.tif")]
    call = f"import landloom; landloom.map_land_use({files[0]!r}, aerial={files[1]!r}, workers=1)"
    costs = {name: python(call, {"LANDLOOM_CACHE": str(scratch)}) for name in ("first run", "cached")}
    with rasterio.open(files[1]) as image:
        parcels = gpd.read_file(files[0]).to_crs(image.crs)
        windows = [from_bounds(*box, image.transform) for box in parcels.bounds.to_numpy()[:CROPS_TIMED]]
        crops = [image.read(window=window, out_shape=(3, 224, 224), boundless=True).T for window in windows]
    Siglip().encode(crops[0][None])
    started = time.process_time()
    for crop in crops:
        Siglip().encode(crop[None])
    peer = (time.process_time() - started) * len(parcels) / len(crops)
    header("Somerville", "CPU s", "peak MB", "CPU s for one crop each, scaled from a sample", "ratio")
    for name, cost in costs.items():
        row(name, cost.cpu_s, cost.peak_mb, peer, peer / cost.cpu_s)


if __name__ == "__main__":
    parts = {"scenes": scenes, "somerville": somerville}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[part](Path(temporary))
