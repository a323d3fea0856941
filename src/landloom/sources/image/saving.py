"""A learned classifier as a file, and the classifier that the options name."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from landloom.core.arrays import Array
from landloom.core.errors import InputError, listed
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io.rasters import chips
from landloom.learning.saving import open_model, save_model
from landloom.learning.trees import Trees
from landloom.sources.image.classifier import Ensemble, FittedMethod, PixelClassifier
from landloom.sources.image.extent import Extent
from landloom.sources.image.maxlik import Gaussians
from landloom.sources.image.novelty import Envelope
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.rules import Rules, parse_rules, read_rules
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import FeatureParser
from landloom.sources.image.transfer import TrainingImage, TrainingSample

DEFAULT_RULES = "five"


def save_classifier(classifier: PixelClassifier, extent: Extent, path: Path, run: Run) -> None:
    """Write a model, with what is needed to fit it to another image."""
    scene, model = extent.scene, classifier.model
    meta: dict[str, Any] = {
        "names": model.names,
        "reflectance": scene.reflectance,
        "smooth": classifier.smooth,
        "shift": classifier.shift,
        "grid": list(scene.grid.transform[:6]),
        "bands": classifier.bands,
    }
    image = TrainingImage.of(classifier, extent, run)
    arrays = image.sample.to_arrays("sample.") | image.envelope.to_arrays("envelope.")
    if isinstance(model, Rules):
        meta["rules"] = model.text
    else:
        meta["members"] = [
            {"name": m.name, "features": list(m.features), "weight": m.weight} for m in model.members
        ]
        for member in model.members:
            arrays |= member.predictor.to_arrays(f"{member.name}.")
    save_model(path, "image", meta, arrays)


def stored_classifier(scene: Scene, options: ImageOptions, run: Run, summary: Summary) -> PixelClassifier:
    """Give the classifier of `options.model`, or else of the rules."""
    if options.model is not None:
        summary.method = "saved model"
        return _load(scene, options, run, summary)
    if scene.embedding and options.rules is None:
        raise InputError(f"{scene.name} holds embeddings, which need --examples or a --model to classify.")
    summary.method = "rules"
    if options.rules is None:
        summary.note("With no examples, the shipped rules give a rough map of five classes.")
    rules = read_rules(options.rules or DEFAULT_RULES, scene)
    return PixelClassifier.bind(rules, scene, run, options.smooth or 1)


def _load(scene: Scene, options: ImageOptions, run: Run, summary: Summary) -> PixelClassifier:
    path: Any = options.model
    with open_model(path, "image") as (meta, arrays):
        bind = partial(_bind, meta, arrays, options=options, run=run)
        if "bands" in meta:
            bands, sample = meta["bands"], TrainingSample.from_arrays(arrays, "sample.")
            image = TrainingImage(sample, Envelope.from_arrays(arrays, "envelope."))
        elif options.training_image is None:
            classifier = bind(_as_before(scene, meta))
            _check_without_statistics(classifier, path, summary)
            return classifier
        else:
            unmasked = options.model_copy(update={"mask": None})
            first = bind(_as_before(open_scene(options.training_image, unmasked, Summary()), meta))
            whole = Extent(first.features.scene, first.features.scene.grid.window)
            scene, bands, image = _as_before(scene, meta), first.bands, TrainingImage.of(first, whole, run)
        bands = [scene.aliases.get(name, name) for name in bands]
        if missing := [name for name in bands if name not in scene.bands]:
            raise InputError(
                f"{path} needs {listed(missing)}, and {scene.name} has {listed(scene.bands)}. "
                "Name its bands with --bands or --sensor."
            )
        classifier = bind(replace(scene, bands={name: scene.bands[name] for name in bands}))
        if not len(classifier.bands) == image.sample.values.shape[1] == len(image.envelope.spread):
            raise ValueError("the bands disagree")
    return image.adapt(classifier, run, summary)


def _bind(
    meta: Mapping[str, Any], arrays: Mapping[str, Array], scene: Scene, options: ImageOptions, run: Run
) -> PixelClassifier:
    if "rules" in meta:
        model: Rules | Ensemble = parse_rules(meta["rules"], scene, str(options.model))
    elif meta["reflectance"] != scene.reflectance:
        known, unknown = (options.model, scene.name) if meta["reflectance"] else (scene.name, options.model)
        raise InputError(
            f"{known} is in reflectance and {unknown} in unknown units, so the model does not "
            "apply. State the units with --scale and --offset, for learning and for use."
        )
    else:
        model = Ensemble(meta["names"], [_fitted_method(entry, arrays, scene) for entry in meta["members"]])
    # The examples' offset holds only on the grid that it was found on.
    down, right = meta["shift"] if meta["grid"] == list(scene.grid.transform[:6]) else (0, 0)
    return PixelClassifier.bind(model, scene, run, options.smooth or min(meta["smooth"], 15), (down, right))


def _fitted_method(entry: Mapping[str, Any], arrays: Mapping[str, Array], scene: Scene) -> FittedMethod:
    prefix = f"{entry['name']}."
    predictor = (Gaussians if prefix + "centre" in arrays else Trees).from_arrays(arrays, prefix)
    features = FeatureParser(scene).features(", ".join(entry["features"]))
    if len(features) != predictor.feature_count:
        raise ValueError("the features disagree")
    return FittedMethod(entry["name"], features, predictor, float(entry["weight"]))


def _as_before(scene: Scene, meta: Mapping[str, Any]) -> Scene:
    """Before 0.3, a product's loose band files and AlphaEarth's bands were learned from as stored."""
    if meta["reflectance"] or not (scene.reflectance or scene.embedding):
        return scene
    rasters = {band.raster: replace(band.raster, embedding=None) for band in scene.bands.values()}
    bands = {n: replace(b, raster=rasters[b.raster], scale=1, offset=0) for n, b in scene.bands.items()}
    return replace(scene, bands=bands, reflectance=False)


def _check_without_statistics(classifier: PixelClassifier, path: Path, summary: Summary) -> None:
    """Refuse an image that lacks the values on which a model from before 0.3 turns.

    The examples were pixels of the training image, so the middle of their values lies within its range.
    """
    scene, advice = classifier.features.scene, "give that image as --training-image, or train the model again"
    for band, learned in _learned_values(classifier.model):
        values = np.hstack([scene.read(chip, [band]).ravel() for chip in chips(scene.grid)])
        values = values[np.isfinite(values)]
        if len(learned) and len(values) and not values.min() <= np.median(learned) <= values.max():
            raise InputError(
                f"{scene.name} is unlike the image that {path} was trained on: its {band} runs from "
                f"{values.min():.3g} to {values.max():.3g}, and the model's is about "
                f"{np.median(learned):.3g}. To normalise it, {advice}."
            )
    summary.note(f"{path} keeps no record of its training image. Unless that is {scene.name}, {advice}.")


def _learned_values(model: Rules | Ensemble) -> Iterator[tuple[str, Array]]:
    """Yield bands with the class means or the thresholds that a model has for them."""
    if isinstance(model, Rules):
        tests = [test.args for test in model.terms if [arg.op for arg in test.args] == ["band", "number"]]
        for band in dict.fromkeys(subject for subject, _ in tests):
            yield band.value, np.array([limit.value for subject, limit in tests if subject == band])
        return
    for member in model.members:
        for column, term in enumerate(member.features.values()):
            if term.op == "band" and isinstance(member.predictor, Gaussians):
                yield term.value, member.predictor.means[:, column]
            elif term.op == "band" and isinstance(member.predictor, Trees):
                yield term.value, member.predictor.threshold[member.predictor.feature == column]
