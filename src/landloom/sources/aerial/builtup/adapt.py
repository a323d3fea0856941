"""Adapt a network to one landscape, and measure the gain on labels that it was not shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rasterio.windows import Window

from landloom.accuracy.scores import confusion_matrix
from landloom.core.arrays import Bytes, Mask, Singles
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.core.progress import progress
from landloom.core.summary import Summary
from landloom.io.output import atomic
from landloom.sources.aerial.builtup.augment import example
from landloom.sources.aerial.builtup.design import CELL, SHIPPED_MODEL
from landloom.sources.aerial.builtup.detect import detect
from landloom.sources.aerial.builtup.fit import fit
from landloom.sources.aerial.builtup.truth import Truth
from landloom.sources.aerial.builtup.views import LabelledImage, ViewSampler
from landloom.sources.aerial.builtup.weights import load_network, save_network
from landloom.sources.aerial.options import DetectOptions, TrainOptions
from landloom.sources.aerial.reading import Aerial

RATE = 0.3
MIN_CLASS_HA = 0.5
CHECK_SQUARE_M, CHECK_EVERY = 160, 5


def adapt(
    aerial: Aerial, truth: Truth, output: Path, options: TrainOptions, run: Run, summary: Summary
) -> None:
    """Train on four fifths of the labels, write the network, and score it on the other fifth."""
    if run.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs an NVIDIA GPU, and a build of PyTorch for CUDA.")
    gray = aerial.read(truth.area)
    valid = ~np.isnan(gray)
    labelled = truth.labelled & valid
    held_out = labelled & _check_squares(truth.area)
    training = labelled & ~held_out
    hectares = {
        "built_up": (training & truth.built).sum() / 1e4,
        "open": (training & ~truth.built).sum() / 1e4,
    }
    if min(hectares.values()) < MIN_CLASS_HA:
        raise InputError(
            f"The labels give {hectares['built_up']:,.1f} ha of built-up area and {hectares['open']:,.1f} "
            f"ha of open land to learn from, and training needs {MIN_CLASS_HA} ha of each. Label more of "
            f"{aerial.raster.name}, and check that a mask's nodata value is not 0."
        )
    scene = LabelledImage.from_masks(
        _stretch(gray, valid), truth.built, roofs=truth.roofs, labelled=training, valid=valid
    )
    del gray
    network = load_network(options.model or SHIPPED_MODEL)
    losses = fit(
        network,
        partial(example, ViewSampler([(1, [scene])])),
        steps=options.steps,
        rate=RATE,
        seed=run.seed,
        device=run.device,
    )
    with _threads(run.threads), progress("Training", options.steps) as advance:
        for _ in losses:
            advance(1)
    summary.figures.update(steps=options.steps, training_ha=hectares, held_out_ha=held_out.sum() / 1e4)
    with atomic(output) as draft:
        save_network(network, draft)
        if held_out[CELL // 2 :: CELL, CELL // 2 :: CELL].any():
            before, after = (
                _mean_iou(aerial, truth, held_out, model, run) for model in (options.model, draft)
            )
            summary.figures.update(mean_iou_before=before, mean_iou_after=after)
            if after < before:
                summary.note(
                    "The new network scores lower than the old one. Check that the labels fit the image."
                )


def _check_squares(area: Window) -> Mask:
    rows, columns = (np.arange(side) // CHECK_SQUARE_M for side in (area.height, area.width))
    return np.asarray((2 * rows[:, None] + 3) % CHECK_EVERY == columns % CHECK_EVERY)


def _stretch(gray: Singles, valid: Mask) -> Bytes:
    """Bring any range of values into the 8 bits that augmentation works in."""
    low, middle, high = np.quantile(gray[valid][::7], (0.001, 0.5, 0.999)).tolist()
    levels = 16 + (np.nan_to_num(gray, nan=middle) - low) * (239 / max(high - low, 1e-9))
    return np.asarray(levels.clip(0, 255), np.uint8)


def _mean_iou(aerial: Aerial, truth: Truth, held_out: Mask, model: Path | None, run: Run) -> float:
    cells = detect(aerial, DetectOptions(model=model), Run(workers=run.workers), truth.area)
    rows, columns = np.nonzero(held_out[CELL // 2 :: CELL, CELL // 2 :: CELL])
    reference = truth.built[CELL // 2 :: CELL, CELL // 2 :: CELL][rows, columns]
    return confusion_matrix((cells.margin[rows, columns] > 0).astype(int), reference.astype(int)).mean_iou


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
