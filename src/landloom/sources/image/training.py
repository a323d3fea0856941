"""Learn a classifier from examples, by any method, and say how well it did."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from landloom.core.arrays import Floats, Singles
from landloom.core.errors import listed
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.learning.trees import Trees
from landloom.sources.image.classifier import Ensemble, FittedMethod, PixelClassifier
from landloom.sources.image.cross_validation import MANY_SITES, MethodValidator, fit_ensemble
from landloom.sources.image.examples import Examples, read_examples
from landloom.sources.image.features import FeatureReader
from landloom.sources.image.maxlik import MaximumLikelihood
from landloom.sources.image.methods import FeatureSets
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.rules import FORMAT, Rules, parse_rules, quoted
from landloom.sources.image.scene import Scene
from landloom.sources.image.signatures import Signatures
from landloom.sources.image.terms import FeatureParser, Term, bands_of

COMPARED = ("maxlik", "tree", "forest", "boosted", "auto")
AUTO_SMOOTH = 5
# Trees gain little from more pixels than this, and take longer to fit.
_TREE_PIXELS = 12_000
_SHIFTS = list(product((0, -1, 1), repeat=2))
_SHIFT_SIGMAS = 3


@dataclass(frozen=True)
class TrainingResult:
    """A learned classifier, the examples' signatures, and the scores of the methods that were compared."""

    classifier: PixelClassifier
    signatures: Signatures
    comparison: dict[str, dict[str, float]]


def learn(
    scene: Scene,
    options: ImageOptions,
    spellings: list[str],
    run: Run,
    summary: Summary,
    *,
    compare: bool = False,
) -> TrainingResult:
    """Learn from `options.examples`, whose labels take the `spellings` of a legend."""
    method = summary.method = "tree" if options.method == "paper" else options.method
    sets = FeatureSets.of(FeatureParser(scene), options.features)
    needed = bands_of(sets.bands.values())
    names = [name for name in scene.bands if name in needed] or list(scene.bands)
    bands = FeatureReader.prepare(scene, (Term("band", value=name) for name in names), run)
    examples, values = read_examples(options, bands, spellings, run, summary)
    signatures = Signatures.of(examples.names, names, values, examples.labels, scene.reflectance)
    summary.figures["separability"] = signatures.pairs()

    shift = (0, 0)
    if method != "maxlik" or compare:
        examples = examples.thinned(_TREE_PIXELS, run.seed)
    if method == "auto" and not options.no_align and examples.site_count >= MANY_SITES:
        shift, examples = _align(examples, bands, run, summary)
    validator = MethodValidator(examples, scene, run)
    if method == "maxlik" and not compare:
        validator.remember(list(bands.terms), values)

    model, held_out = _train(method, validator, options)
    if isinstance(model, Ensemble) and method == "auto":
        summary.figures["blend"] = {member.name: round(member.weight, 2) for member in model.members}
    _report_scores(validator, held_out, summary)
    comparison = {}
    for name in COMPARED if compare else ():
        scores = validator.scores(held_out if name == method else _train(name, validator, options)[1])
        comparison[name] = {key: scores[key] for key in ("overall_accuracy", "kappa", "macro_f1")}
    smooth = options.smooth or (AUTO_SMOOTH if method == "auto" else 1)
    return TrainingResult(PixelClassifier.bind(model, scene, run, smooth, shift), signatures, comparison)


def _train(name: str, validator: MethodValidator, options: ImageOptions) -> tuple[Rules | Ensemble, Floats]:
    scene, names = validator.scene, validator.examples.names
    # A tree is written as rules, and rules on an image of unknown units must be relative to it.
    relative = name == "tree" and not scene.reflectance
    sets = FeatureSets.of(FeatureParser(scene, relative), options.features)
    if name == "auto":
        members, held_out = fit_ensemble(validator, sets)
        return Ensemble(names, members), held_out
    method = validator.method(name, sets, options.priors)
    if name == "tree":
        # Texture and height separate a few polygons as well as colour does, and then fail between them.
        spectral = validator.method(name, replace(sets, texture={}, terrain={}))
        method = method if validator.prefers(method, spectral, error_share=0) else spectral
    member, held_out = validator.fit(method), validator.held_out(method)
    if name == "tree":
        return parse_rules(write_rules(member, names, relative), scene), held_out
    return Ensemble(names, [member]), held_out


def write_rules(member: FittedMethod, names: list[str], relative: bool) -> str:
    """Write one fitted tree as rules, without the tests whose two sides agree."""
    tree, features = member.predictor, list(member.features)
    assert isinstance(tree, Trees)

    def classes(node: int) -> set[int]:
        if tree.feature[node] < 0:
            return {int(tree.values[node].argmax())}
        return {label for child in tree.children[node] for label in classes(child)}

    def lines(node: int) -> list[str]:
        if len(labels := classes(node)) == 1:
            label = labels.pop()
            return [f"{quoted(names[label])}, {max(tree.values[node, label], 0.01):.2f}"]
        # A test on a missing value fails, so the side that takes those goes under `else`.
        right = tree.missing_right[node]
        first, second = (lines(child) for child in tree.children[node][:: 1 if right else -1])
        limit = f"{np.clip(tree.threshold[node], -1e29, 1e29):.5g}"
        test = f"if {features[tree.feature[node]]} {'<=' if right else '>'} {limit}:"
        rest = ["el" + second[0], *second[1:]] if len(second) > 1 else ["else:", "    " + second[0]]
        return [test, *("    " + line for line in first), *rest]

    head = [
        "# A tree learned from examples. Edit it, and run it again with --rules.",
        "# The number after a class is the share of the examples there that had it.",
        f"format = {FORMAT}",
        f'units = "{"relative" if relative else "reflectance"}"',
        f"colours = {dict.fromkeys(names, '')}",
    ]
    return "\n".join([*head, "", *lines(0), ""])


def _align(
    examples: Examples, bands: FeatureReader, run: Run, summary: Summary
) -> tuple[tuple[int, int], Examples]:
    """Find whether the image shows the examples a pixel away from where they were drawn.

    Examples are often drawn on another base map. The offset at which the bands explain the labels
    best is taken only if it beats no offset by several standard errors, counted over sites.
    """
    moved = [examples.moved(*shift) for shift in _SHIFTS]
    parts = (
        np.concatenate([getattr(e, key) for e in moved]) for key in ("rows", "columns", "labels", "sites")
    )
    values = Examples(examples.names, *parts).values(bands, run).reshape(len(_SHIFTS), len(examples), -1)
    whole = np.isfinite(values).all(axis=(0, 2))
    if examples[whole].site_count < MANY_SITES:
        return (0, 0), examples
    labels = np.unique(examples.labels[whole], return_inverse=True)[1]
    sites = np.unique(examples.sites[whole], return_inverse=True)[1]

    def fit_by_site(values: Singles) -> Any:
        found = MaximumLikelihood("sample", borrow=True).fit(values, labels).predict_proba(values).T
        return np.bincount(sites, np.log(found[labels, np.arange(len(labels))] + 0.01)) / np.bincount(sites)

    fits = np.stack([fit_by_site(shifted[whole]) for shifted in values])
    best = int(fits.mean(axis=1).argmax())
    gain = fits[best] - fits[0]
    usable = np.isfinite(values[best]).all(axis=1)
    keeps_classes = len(np.unique(examples.labels[usable])) == len(examples.names)
    if gain.mean() <= _SHIFT_SIGMAS * gain.std() / np.sqrt(len(gain)) or not keeps_classes:
        return (0, 0), examples
    down, right = _SHIFTS[best]
    summary.figures["offset_pixels"] = {"down": down, "right": right}
    summary.note(
        f"The image shows the examples about a pixel away (down {down}, right {right}), so the map was "
        "moved to match the examples. --no-align keeps it where the image is."
    )
    return (down, right), moved[best][usable]


def _report_scores(validator: MethodValidator, held_out: Floats, summary: Summary) -> None:
    examples = validator.examples
    scores = summary.figures["cross_validation"] = validator.scores(held_out)
    summary.figures["cross_validated"] = {key: scores[key] for key in ("overall_accuracy", "kappa")}
    if alone := [
        n for k, n in enumerate(examples.names) if not validator.weights[examples.labels == k].any()
    ]:
        summary.note(
            f"All examples of {listed(alone)} lie in one place, so cross-validation counts them as wrong. "
            "Add some from elsewhere."
        )
