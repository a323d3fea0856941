"""Rebuild the shipped built-up weights: `python training/builtup.py [--device cuda]`."""

import argparse
import csv
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from builtup_examples import composed_example
from PIL import Image

from landloom.sources.aerial.builtup.design import SHIPPED_MODEL
from landloom.sources.aerial.builtup.fit import fit
from landloom.sources.aerial.builtup.network import Network
from landloom.sources.aerial.builtup.views import BUILT, LabelledImage, ViewSampler
from landloom.sources.aerial.builtup.weights import save_network

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "builtup"
STEPS = 27_000
SHARES = {
    "massachusetts": 0.30,
    "dubai": 0.28,
    "tartu": 0.09,
    "naip": 0.08,
    "ucmerced": 0.14,
    "massachusetts_rural": 0.05,
    "neon": 0.02,
    "openaerialmap": 0.04,
}
COUNTRYSIDE_SHARES = {"ucmerced": 0.7, "massachusetts_rural": 0.2, "neon": 0.1}
MOSAIC_CELL = {"ucmerced": 80, "neon": 40}


def read_scenes(data: Path, without: list[str]) -> dict[str, list[LabelledImage]]:
    """Read the training rows whose licence allows shipping, by source."""
    scenes = defaultdict(list)
    with (data / "index.csv").open(encoding="utf-8") as index:
        rows = [row for row in csv.DictReader(index) if row["split"] == "train"]
    for row in rows:
        if row["source"] in without or "scene not checked" in row["licence"]:
            continue
        gray = np.asarray(Image.open(data / row["image"]).convert("L"))
        built = np.asarray(Image.open(data / row["builtup_mask"])) > 0
        roofs = None if built.any() else built
        if row["building_mask"]:
            roofs = np.asarray(Image.open(data / row["building_mask"])) > 0
        scene = LabelledImage.from_masks(gray, built, roofs=roofs)
        cell = MOSAIC_CELL.get(row["source"], max(gray.shape))
        for top in range(0, gray.shape[0], cell):
            for left in range(0, gray.shape[1], cell):
                cut = np.s_[top : top + cell, left : left + cell]
                scenes[row["source"]].append(LabelledImage(scene.gray[cut], scene.flags[cut]))
    return scenes


def samplers(scenes: dict[str, list[LabelledImage]]) -> tuple[ViewSampler, ViewSampler]:
    """Give all scenes and those of open land, each source at its share."""
    everything = [(SHARES[source], group) for source, group in scenes.items()]
    countryside = [
        (share, [scene for scene in scenes[source] if not (scene.flags & BUILT).any()])
        for source, share in COUNTRYSIDE_SHARES.items()
        if source in scenes
    ]
    return ViewSampler(everything), ViewSampler(countryside)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--output", "-o", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--without", nargs="*", default=[], choices=SHARES, help="sources to leave out")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    torch.manual_seed(given.seed)
    torch.set_flush_denormal(True)
    network = Network()
    draw = partial(composed_example, *samplers(read_scenes(given.data, given.without)))
    steps = fit(network, draw, steps=given.steps, seed=given.seed, device=given.device)
    losses = []
    for step, loss in enumerate(steps, start=1):
        losses.append(loss)
        if step % 300 == 0:
            print(f"step {step:,} of {given.steps:,}: loss {np.mean(losses[-300:]):.3f}", flush=True)
    save_network(network, given.output)


if __name__ == "__main__":
    main()
