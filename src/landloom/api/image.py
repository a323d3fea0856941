"""Classify a satellite image."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from rasterio.windows import Window

from landloom.api.inputs import (
    Device,
    File,
    ImageInput,
    LayerInput,
    LegendInput,
    Names,
    RasterInput,
)
from landloom.api.public import public
from landloom.api.results import ClassRaster
from landloom.core.arrays import Bytes
from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend, label_key, load_legend
from landloom.core.options import Run, split_settings
from landloom.core.summary import Summary
from landloom.io.classes import RasterClass
from landloom.io.companions import CONFIDENCE_ENDING, companions_tag, replacing
from landloom.io.geotiff import (
    CLASS_NODATA,
    Tiles,
    create_raster,
    geotiff_path,
    write_classes,
)
from landloom.io.output import atomic, atomic_folder, claim_outputs
from landloom.publish.wording import raster_tags
from landloom.sources.image.classifier import CLOSE_CALL, UNLIKE, PixelClassifier
from landloom.sources.image.extent import Extent, choose_extent
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import ClassifyOptions, HeightUnit, Sensor
from landloom.sources.image.rules import Rules
from landloom.sources.image.saving import save_classifier, stored_classifier
from landloom.sources.image.transfer import report_unclassed

if TYPE_CHECKING:
    from landloom.sources.image.training import TrainingResult

MAX_MMU_PIXELS = 10_000


@public(ClassifyOptions, Run)
def classify_image(
    image: ImageInput,
    output: File | None = None,
    *,
    legend: LegendInput | None = None,
    bands: Names | None = None,
    sensor: Sensor | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | None = None,
    mask: RasterInput | None = None,
    keep_clouds: bool = False,
    clip: LayerInput | None = None,
    examples: LayerInput | RasterInput | None = None,
    column: str | None = None,
    rules: File | None = None,
    dem: RasterInput | None = None,
    dem_unit: HeightUnit | None = None,
    method: Literal["auto", "maxlik", "tree", "forest", "boosted", "paper"] = "auto",
    features: Names | None = None,
    priors: Literal["equal", "sample"] = "equal",
    smooth: int | None = None,
    no_align: bool = False,
    model: File | None = None,
    training_image: RasterInput | None = None,
    save_model: File | None = None,
    mmu: float = 0,
    confidence: bool = False,
    signatures: bool = False,
    compare: bool = False,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> ClassRaster:
    """Give every pixel of an image a class, from examples, rules or a saved model.

    Parameters
    ----------
    image
        A Landsat or Sentinel-2 product, a stack, a list of band files, or a raster in memory.
    output
        The GeoTIFF to write; without one, a temporary file that lasts as long as the process.
    legend
        The classes and their colours. Examples of other classes are left as nodata.

    Returns
    -------
    ClassRaster
        The GeoTIFF's path, its legend, and a summary with each class's area.

    Examples
    --------
    >>> classify_image("scene.tar", "classes.tif", examples="fields.gpkg", column="class")  # doctest: +SKIP
    """
    options, run = split_settings(ClassifyOptions, locals())
    path = geotiff_path(output)
    extras = _extra_paths(path, options)
    outputs = claim_outputs(run, [path, *extras.values()], image, options)
    given = None if legend is None else load_legend(legend)
    summary = Summary()
    scene = open_scene(image, options, summary)
    extent = choose_extent(scene, options, summary)
    # A pixel's true area is not quite its nominal one: 0.9 ha must still be ten Landsat pixels.
    least = math.ceil(options.mmu * 10_000 / math.prod(extent.grid.pixel_metres) * 0.995)
    if least > MAX_MMU_PIXELS:
        raise InputError(
            f"--mmu is in hectares, and {options.mmu:g} is past the limit of {MAX_MMU_PIXELS:,} pixels."
        )

    if options.examples is None:
        trained, classifier = None, stored_classifier(scene, options, run, summary)
    else:
        from landloom.sources.image.training import learn

        trained = learn(scene, options, given.names if given else [], run, summary, compare=options.compare)
        classifier = trained.classifier
    legend = _choose_legend(classifier, given, summary)

    # The small files wait in a draft folder until the long work has succeeded.
    with replacing(path, outputs), atomic_folder(path.parent) as draft:
        if trained is not None:
            _write_training(
                trained, {key: draft / extra.name for key, extra in extras.items()}, legend, summary
            )
        tags = raster_tags(legend.title, summary, legend=legend, image=image, output=output, options=options)
        tags |= companions_tag(draft.iterdir())
        _write_map(path, extras.get("confidence"), classifier, extent, legend, least, run, tags, summary)
    if options.save_model is not None:
        save_classifier(classifier, extent, options.save_model, run)
    return ClassRaster(path, legend, summary, outputs)


def _extra_paths(path: Path, options: ClassifyOptions) -> dict[str, Path]:
    tree = options.method in ("tree", "paper") and options.examples is not None
    endings = {
        "confidence": options.confidence and CONFIDENCE_ENDING,
        "rules": tree and ".rules",
        "tree": tree and "-tree.png",
        "plot": options.signatures and "-signatures.png",
        "signatures": options.signatures and "-signatures.csv",
        "separability": options.signatures and "-separability.csv",
        "methods": options.compare and "-methods.csv",
    }
    return {key: path.with_name(path.stem + ending) for key, ending in endings.items() if ending}


def _choose_legend(classifier: PixelClassifier, given: Legend | None, summary: Summary) -> Legend:
    model = classifier.model
    if given is None:
        if isinstance(model, Rules) and any(model.colours.values()):
            return Legend.parse({"classes": {name: {"colour": c} for name, c in model.colours.items()}})
        return Legend.from_names(model.names)
    keys = set(map(label_key, given.names))
    others = [name for name in model.names if label_key(name) not in keys]
    if len(others) == len(model.names):
        raise InputError(f"None of the classes {listed(others)} is in the legend ({listed(given.names)}).")
    if others:
        summary.note(f"The legend lacks {listed(others)}: pixels that look like those are left as nodata.")
    return given


def _class_codes(names: list[str]) -> list[int]:
    """Number classes from 1, unless their names are codes already."""
    own = {str(code): code for code in range(CLASS_NODATA)}
    return [own[name] for name in names] if own.keys() >= set(names) else list(range(1, len(names) + 1))


def _write_map(
    path: Path,
    confidence: Path | None,
    classifier: PixelClassifier,
    extent: Extent,
    legend: Legend,
    least: int,
    run: Run,
    tags: dict[str, str],
    summary: Summary,
) -> None:
    """Stream the class raster and perhaps the confidence raster, and record each class's area."""
    codes = dict(zip(legend.names, _class_codes(legend.names), strict=True))
    by_key = {label_key(name): code for name, code in codes.items()}
    lookup = [by_key.get(label_key(name), CLASS_NODATA) for name in classifier.model.names]
    label = partial(classifier.label, np.array([*lookup, CLASS_NODATA], np.uint8), confidence is not None)
    hectares, unclassed = dict.fromkeys(codes, 0.0), dict.fromkeys((UNLIKE, CLOSE_CALL), 0)

    def labels(sure: Any) -> Iterator[tuple[Window, Bytes]]:
        for window, planes in extent.stream(label, CLASS_NODATA, run, "Classifying", classifier.tile_size):
            if sure is not None:
                sure.write(planes[2], 1, window=window)
            for reason in unclassed if classifier.envelope else ():
                unclassed[reason] += int(np.count_nonzero(planes[1] == reason))
            yield window, planes[0]

    def counted(tiles: Tiles) -> Iterator[tuple[Window, Bytes]]:
        classed = 0
        for window, values in tiles:
            row_ha = np.multiply(*extent.grid.row_metres(window)) / 10_000
            classed += int(np.count_nonzero(values != CLASS_NODATA))
            for name, code in codes.items():
                hectares[name] += float((values == code).view(np.uint8).sum(axis=1, dtype=np.uint16) @ row_ha)
            yield window, values
        summary.figures |= {"area_ha": hectares, "nodata_pixels": math.prod(extent.grid.shape) - classed}
        if classifier.envelope is not None:
            report_unclassed(extent.scene, classed, unclassed[UNLIKE], unclassed[CLOSE_CALL], summary)
        if not classed:
            raise extent.no_data(classifier.features.bands)

    with ExitStack() as stack:
        sure = confidence and create_raster(confidence, extent.grid, ["confidence"], "uint8", CLASS_NODATA)
        tiles = labels(stack.enter_context(sure) if sure else None)
        if least > 1:
            from landloom.sources.image.sieve import sieve

            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".landloom-", dir=path.parent))
            tiles = sieve(tiles, extent.grid, least, Path(folder), run)
        classes = {code: RasterClass(name, legend.colours[name]) for name, code in codes.items()}
        write_classes(path, extent.grid, counted(tiles), classes, tags=tags)


def _write_training(
    trained: "TrainingResult", paths: dict[str, Path], legend: Legend, summary: Summary
) -> None:
    import pandas as pd

    from landloom.io.tables import write_table

    model = trained.classifier.model
    if isinstance(model, Rules):
        from landloom.publish.rule_tree import draw_rules

        with atomic(paths["rules"]) as draft:
            draft.write_text(model.text, encoding="utf-8")
        draw_rules(model, legend.colours, paths["tree"])
    if "plot" in paths:
        from landloom.publish.signatures import draw_signatures

        draw_signatures(trained.signatures, legend.colours, paths["plot"])
        write_table(trained.signatures.table, paths["signatures"])
        write_table(pd.DataFrame(trained.signatures.pairs()), paths["separability"])
    if "methods" in paths:
        summary.figures.update({f"method_{name}": scores for name, scores in trained.comparison.items()})
        table = pd.DataFrame(trained.comparison).T.astype(float).round(4)
        write_table(table.reset_index(names="method"), paths["methods"])
