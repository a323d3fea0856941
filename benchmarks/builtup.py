"""Built-up area: `python benchmarks/builtup.py [accuracy] [stability] [speed] [--model FILE]`."""

import argparse
import csv
import io
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from harness import DATA, header, landloom, python, row
from PIL import Image

from landloom import extract_builtup
from landloom.accuracy.scores import confusion_matrix
from landloom.compute.networks import session

FOLDER = DATA / "builtup"
MOSAIC_CELL = {"ucmerced": 80, "neon": 40}
PAPER_SIDE, PEER_SIDE = 10_240, 1024


def index(**wanted):
    with (FOLDER / "index.csv").open(encoding="utf-8") as file:
        return [entry for entry in csv.DictReader(file) if wanted.items() <= entry.items()]


def pixels(name):
    return np.asarray(Image.open(FOLDER / name))


def mask_of(gray, scratch, pixel_size=1, **settings):
    result = extract_builtup(gray, scratch / "mask.tif", pixel_size=pixel_size, overwrite=True, **settings)
    with rasterio.open(result.path) as dataset:
        return dataset.read(1)


def accuracy(scratch, **settings):
    """Score the validation rows, and the OpenAerialMap scenes that the shipped weights never saw."""
    counts = defaultdict(lambda: np.zeros(4))
    unseen = [entry for entry in index(split="train") if "scene not checked" in entry["licence"]]
    for entry in index(split="val") + unseen:
        gray, truth = pixels(entry["image"]), pixels(entry["builtup_mask"])
        groups = [f"{entry['label_kind']}: {name}" for name in ("all", entry["source"])]
        if entry in unseen:
            groups = ["unseen: openaerialmap"]
        cell = MOSAIC_CELL.get(entry["source"], max(gray.shape))
        for top in range(0, gray.shape[0], cell):
            for left in range(0, gray.shape[1], cell):
                cut = np.s_[top : top + cell, left : left + cell]
                pairs = 2 * truth[cut] + mask_of(gray[cut], scratch, **settings)
                for group in groups:
                    counts[group] += np.bincount(pairs.ravel(), minlength=4)
    header("labels: source", "km2", "mean IoU", "accuracy", "open marked built-up", "built-up missed")
    for group, count in sorted(counts.items()):
        scores = confusion_matrix([0, 1, 0, 1], [0, 0, 1, 1], weights=count)
        wrong = [f"{bad / (bad + good):.1%}" if bad + good else "" for bad, good in count[[[1, 0], [2, 3]]]]
        mean_iou = scores.mean_iou if all(wrong) else ""
        row(group, count.sum() / 1e6, mean_iou, scores.overall_accuracy, *wrong)


def resampled(gray, metres):
    size = [round(side / metres) for side in gray.shape[::-1]]
    return np.asarray(Image.fromarray(gray).resize(size, Image.Resampling.BILINEAR)), metres


CHANGES = {
    "darker (x 0.4)": lambda gray: ((gray * 0.4).astype(np.uint8), 1),
    "darker (gamma 1.5)": lambda gray: ((255 * (gray / 255) ** 1.5).astype(np.uint8), 1),
    "hazier (x 0.5 + 110)": lambda gray: ((gray * 0.5 + 110).astype(np.uint8), 1),
    "16 bits (x 8 + 300)": lambda gray: (gray * np.uint16(8) + 300, 1),
    "at 0.5 m": lambda gray: resampled(gray, 0.5),
    "at 2 m": lambda gray: resampled(gray, 2),
}


def stability(scratch, **settings):
    """Count the pixels that keep their class when a validation image is changed."""
    same, sizes = defaultdict(list), []
    for entry in index(split="val", label_kind="pixel"):
        gray = pixels(entry["image"])
        clean = mask_of(gray, scratch, **settings)
        sizes.append(clean.size)
        for name, change in CHANGES.items():
            changed, metres = change(gray)
            mask = Image.fromarray(mask_of(changed, scratch, metres, **settings))
            same[name].append(
                (np.asarray(mask.resize(clean.shape[::-1], Image.Resampling.NEAREST)) == clean).mean()
            )
    header("change", "pixels unchanged", "in the worst image")
    for name, shares in same.items():
        row(name, f"{np.average(shares, weights=sizes):.1%}", f"{min(shares):.1%}")


def unet():
    """A ResNet-18 U-Net with the usual decoder widths. Its weights do not affect its time."""
    import torch
    from torch import nn
    from torch.nn import functional

    def layer(inputs, outputs, size=3, stride=1):
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
        )

    class Pair(nn.Module):
        def __init__(self, inputs, outputs, stride=1, residual=True):
            super().__init__()
            self.body = nn.Sequential(layer(inputs, outputs, 3, stride), nn.ReLU(), layer(outputs, outputs))
            self.skip = layer(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
            self.residual = residual

        def forward(self, x):
            return (self.body(x) + self.skip(x) if self.residual else self.body(x)).relu()

    class UNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.down = nn.ModuleList(
                [
                    nn.Sequential(layer(1, 64, 7, 2), nn.ReLU()),
                    nn.Sequential(nn.MaxPool2d(3, 2, 1), Pair(64, 64), Pair(64, 64)),
                    *(nn.Sequential(Pair(n // 2, n, 2), Pair(n, n)) for n in (128, 256, 512)),
                ]
            )
            widths = [(768, 256), (384, 128), (192, 64), (128, 32), (32, 16)]
            self.up = nn.ModuleList(Pair(inputs, outputs, residual=False) for inputs, outputs in widths)
            self.head = nn.Conv2d(16, 1, 3, padding=1)

        def forward(self, x):
            skips = [x := stage(x) for stage in self.down][:-1]
            for stage in self.up:
                x = functional.interpolate(x, scale_factor=2)
                x = stage(torch.cat([x, skips.pop()], 1) if skips else x)
            return self.head(x)

    return UNet().eval()


def unet_seconds(scratch):
    """CPU seconds of a forward pass on one tile, by runtime, on one thread."""
    import torch

    torch.set_num_threads(1)
    network, tile, stream = unet(), torch.rand(1, 1, PEER_SIDE, PEER_SIDE), io.BytesIO()
    axes = {"tile": {2: "rows", 3: "columns"}}
    torch.onnx.export(
        network, (tile[..., :64, :64],), stream, dynamo=False, input_names=["tile"], dynamic_axes=axes
    )
    (scratch / "unet.onnx").write_bytes(stream.getvalue())
    passes = {
        "PyTorch": lambda: network(tile),
        "ONNX Runtime": lambda: session(scratch / "unet.onnx").run(None, {"tile": tile.numpy()}),
    }
    seconds = {}
    for name, forward in passes.items():
        for _ in range(2):  # the first pass warms up
            started = time.process_time()
            with torch.inference_mode():
                forward()
            seconds[name] = time.process_time() - started
    return seconds


def scene(path, side):
    """Write a real image, repeated to the given side, as a compressed GeoTIFF."""
    gray = pixels("dubai/tile8.jpg")[:side, :side]
    gray = np.pad(gray, [(0, side - have) for have in gray.shape], mode="symmetric")
    place = {"crs": "EPSG:32640", "transform": Affine(1, 0, 320_000, 0, -1, 2_780_000)}
    layout = {"width": side, "height": side, "count": 1, "dtype": "uint8", "tiled": True}
    with rasterio.open(path, "w", **place, **layout, compress="deflate", zlevel=1) as dataset:
        dataset.write(gray, 1)
    return path


def speed(scratch, **_):
    """Time the whole command against the U-Net's forward pass, which is scaled by area from one tile."""
    costs = {}
    for side, workers in ((PEER_SIDE, 1), (PAPER_SIDE, 1), (PAPER_SIDE, 2)):
        image, output = scratch / f"{side}.tif", scratch / f"mask-{side}-{workers}.tif"
        if not image.exists():
            scene(image, side)
        costs[side, f"command, {workers} thread(s)"] = landloom(
            "builtup", "extract", image, "-o", output, "--workers", workers
        )
        if workers == 1:
            call = f"extract_builtup({str(image)!r}, {str(output)!r}, workers=1, overwrite=True)"
            costs[side, "Python, 1 thread"] = python(f"from landloom import extract_builtup; {call}")
    # Last, since a child process would inherit the peer's peak memory.
    peers = unet_seconds(scratch)
    header("U-Net in", "CPU s per tile", "Mpixel per CPU s")
    for name, seconds in peers.items():
        row(name, seconds, PEER_SIDE**2 / 1e6 / seconds)
    header("side", "how", "CPU s", "wall s", "peak MB", "faster U-Net's CPU s, by area", "ratio")
    for (side, how), cost in costs.items():
        peer = min(peers.values()) * (side / PEER_SIDE) ** 2
        row(side, how, cost.cpu_s, cost.wall_s, cost.peak_mb, peer, peer / cost.cpu_s)


def main():
    parts = {"speed": speed, "accuracy": accuracy, "stability": stability}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--votes", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.parts:
            parts[name](Path(scratch), model=given.model, votes=given.votes)


if __name__ == "__main__":
    main()
