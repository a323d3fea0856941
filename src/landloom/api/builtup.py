"""Extract built-up area from an image, and adapt the network that does it."""

import math
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from landloom.api.inputs import (
    Device,
    File,
    LayerInput,
    RasterInput,
)
from landloom.api.public import public
from landloom.api.results import ClassRaster
from landloom.compute.tiles import plan_tiles
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.legend import Legend
from landloom.core.options import Run, split_settings
from landloom.core.summary import Summary
from landloom.io.classes import RasterClass
from landloom.io.companions import replacing
from landloom.io.geotiff import geotiff_path, write_classes, write_raster
from landloom.io.output import claim_outputs
from landloom.publish.wording import raster_tags
from landloom.sources.aerial.builtup.design import CREDIT
from landloom.sources.aerial.builtup.detect import METHOD, Cells, detect, open_network
from landloom.sources.aerial.builtup.enlarge import mask_tile, probability_tile
from landloom.sources.aerial.options import CLASSES, ExtractOptions, TrainOptions
from landloom.sources.aerial.reading import Aerial, open_aerial

TITLE = "Built-up area"
COLOURS = {"open": "#e4ebd5", "built_up": "#d85947"}
_TILE = 1024


@public(ExtractOptions, Run)
def extract_builtup(
    image: RasterInput,
    output: File | None = None,
    *,
    pixel_size: float | None = None,
    bands: str | int | Sequence[int] = (),
    nodata: float | None = None,
    model: File | None = None,
    votes: int = 5,
    min_patch: float = 0.25,
    min_hole: float = 1.0,
    probabilities: File | None = None,
    polygons: File | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> ClassRaster:
    """Find the built-up area in a high-resolution image.

    Parameters
    ----------
    image
        Gray or colour, with pixels of about 0.3 to 2.5 m: a path, a URL, an open rasterio dataset, a
        rioxarray DataArray, or a NumPy array of (rows, columns) or (bands, rows, columns) with `pixel_size`.
    output
        A GeoTIFF on the image's grid: 1 for built-up, 0 for open, 255 for nodata. Temporary unless given.

    Returns
    -------
    ClassRaster
        The mask's path, and a summary with the built-up area.

    Examples
    --------
    >>> field = np.full((128, 128), 90, "uint8")
    >>> extract_builtup(field, pixel_size=1).summary.figures["built_up_ha"]
    0.0
    """
    options, run = split_settings(ExtractOptions, locals(), path=image)
    path = geotiff_path(output)
    outputs = _check_extract_outputs(path, options, run)
    summary = Summary(METHOD, credits=[CREDIT])
    aerial = open_aerial(options, summary)
    open_network(options.model, "cpu" if run.scheduler else run.device)
    cells = detect(aerial, options, run)
    summary.figures["votes"] = options.votes

    classes = {code: RasterClass(name, COLOURS[name]) for code, name in enumerate(CLASSES)}
    grid, tags = aerial.raster.grid, raster_tags(TITLE, summary, image=image, output=path)
    with replacing(path, outputs), warnings.catch_warnings():
        # An image without georeferencing rightly gives outputs without it.
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        warnings.filterwarnings("ignore", "'crs' was not provided")
        tiles = _measured(_enlarged(mask_tile, aerial, cells, run), aerial, summary)
        write_classes(path, grid, tiles, classes, tags=tags)
        if options.probabilities is not None:
            write_raster(
                options.probabilities, grid, _enlarged(probability_tile, aerial, cells, run), ["p_built_up"]
            )
        if options.polygons is not None:
            from landloom.io.vectors import write_vector
            from landloom.sources.aerial.builtup.patches import trace_patches

            patches = trace_patches(path, aerial.pixel_metres)
            write_vector(patches, options.polygons, layer="builtup")
            summary.figures["patches"] = len(patches)
    legend = Legend.parse({"title": TITLE, "classes": {n: {"colour": c} for n, c in COLOURS.items()}})
    return ClassRaster(path, legend, summary, outputs)


@public(TrainOptions, Run)
def train_builtup(
    image: RasterInput,
    output: File,
    *,
    pixel_size: float | None = None,
    bands: str | int | Sequence[int] = (),
    nodata: float | None = None,
    model: File | None = None,
    mask: LayerInput | RasterInput | None = None,
    footprints: LayerInput | None = None,
    clip: LayerInput | None = None,
    steps: int = 400,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> Summary:
    """Adapt the built-up network to a landscape. Needs PyTorch.

    Parameters
    ----------
    image
        As for `extract_builtup`.
    output
        The ONNX file to write, which `extract_builtup` takes as `model`. Give either `mask` or `footprints`.

    Returns
    -------
    Summary
        Its figures hold the mean IoU before and after, on a fifth of the labels that was held out.

    Examples
    --------
    >>> train_builtup("ortho.tif", "mine.onnx", footprints="buildings.gpkg")  # doctest: +SKIP
    """
    from landloom.sources.aerial.builtup.truth import read_truth

    options, run = split_settings(TrainOptions, locals(), path=image)
    claim_outputs(run, [output], options.model_copy(update={"model": None}))  # it may be trained further
    if find_spec("torch") is None:
        raise InputError("Training needs PyTorch. Install landloom with its `train` extra.")
    if run.scheduler is not None:
        raise InputError("Training runs on one machine. Leave out --scheduler.")
    summary = Summary(METHOD, credits=[CREDIT])
    aerial = open_aerial(options, summary)
    open_network(options.model)
    truth = read_truth(aerial, options, summary)

    from landloom.sources.aerial.builtup.adapt import adapt

    adapt(aerial, truth, Path(output), options, run, summary)
    return summary


def _check_extract_outputs(path: Path, options: ExtractOptions, run: Run) -> list[Path]:
    if options.probabilities is not None:
        geotiff_path(options.probabilities)
    if options.polygons is not None:
        from landloom.io.vectors import check_vector_output

        check_vector_output(options.polygons)
    return claim_outputs(run, [path], options)


def _enlarged(tile: Any, aerial: Aerial, cells: Cells, run: Run) -> Iterator[tuple[Window, Array]]:
    windows = [part.window for part in plan_tiles(aerial.raster.grid.shape, _TILE)]
    results = run_tasks(partial(tile, aerial, cells), windows, run.local, label="Writing")
    return zip(windows, results, strict=True)


def _measured(
    tiles: Iterator[tuple[Window, Array]], aerial: Aerial, summary: Summary
) -> Iterator[tuple[Window, Array]]:
    """Pass the mask's tiles on, and add their areas to the summary."""
    built = valid = 0
    for window, codes in tiles:
        built += int(np.count_nonzero(codes == 1))
        valid += int(np.count_nonzero(codes <= 1))
        yield window, codes
    hectares = math.prod(aerial.pixel_metres) / 10_000
    summary.figures.update(
        area_ha=valid * hectares, built_up_ha=built * hectares, built_up_share=built / max(valid, 1)
    )
