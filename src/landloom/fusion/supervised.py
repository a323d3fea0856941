"""The map that known labels give, or a model saved from another place's."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Indices, Mask
from landloom.core.errors import listed
from landloom.core.evidence import Study
from landloom.core.summary import Summary
from landloom.fusion.cross_validation import Learner
from landloom.fusion.features import Features, Surroundings, build_features, looked_at
from landloom.fusion.model import Model, read_model, write_model
from landloom.fusion.opinion_pool import Prediction
from landloom.fusion.options import FusionOptions
from landloom.fusion.stacking import FIRST_OPINION, opinion_terms
from landloom.fusion.unsupervised import Outcome, Pooling
from landloom.fusion.validation import Scorer
from landloom.regions.outlines import are_networks

METHOD = (
    "Boosted trees and a small network learned from the known regions: from each source's features, the "
    "region's shape, and the same of its neighbours. They were blended with the pooled evidence and the "
    "known labels close by, with weights and calibration fitted on held-out folds."
)
SAVED = "A model that was learned from another run's known regions was applied."
FEW_LABELS = 100
WITNESSES = 3  # known regions that it takes to establish something


def learn(pooling: Pooling, lessons: Study, options: FusionOptions, summary: Summary) -> Outcome:
    """Learn from the known regions, unless cross-validation shows pooling to be better.

    `lessons` is the pooling's own study, or one with more labels, which is then not scored.
    """
    study, pooled = pooling.study, pooling.prediction
    learner = Learner(lessons, pooling.evidence, pooling.opinions, options.balance)
    useless = learner.useless_sources()
    taught = [item.source for item in learner.taught]
    open_classes = _open_classes(pooling, learner)
    knows_absence = bool((_covered(pooling, taught) & ~pooled.labelled)[learner.rows].sum() >= WITNESSES)
    labelled = _labelled(pooling, taught if knows_absence else [], options)
    scorer = Scorer.of(study, labelled)

    def held_out(left_out: str | None = None) -> Floats:
        silenced = frozenset(filter(None, [left_out]))
        probabilities = np.zeros_like(pooled.probabilities)
        dropped = useless if silenced <= useless else silenced
        probabilities[np.ix_(learner.rows, learner.classes)] = learner.validate(dropped, silenced)
        prediction, others = Prediction(probabilities, pooled.decided_by), pooling.without(left_out)
        return _with_open_classes(prediction, others, open_classes, study.legend.names).probabilities

    validation = None
    if len(scorer.rows) and lessons is study:
        validation = scorer.figures(held_out()) | {"pooled": scorer.headline(pooled.probabilities)}
    model = None
    if validation and not _beats(validation, validation["pooled"]):
        summary.note("Learning from the known labels did no better than pooling, so the evidence was pooled.")
        outcome = pooling.outcome(calibrate=True)
    else:
        if validation:
            validation["without"] = {name: scorer.headline(held_out(name)) for name in pooling.sources}
        if useless:
            summary.note(
                f"No clear help came from the features of {listed(sorted(useless))}, so they were left out."
            )
        if networks := are_networks(study.regions.to_numpy()).sum():
            summary.note(
                f"Regions that are whole networks of streets, and were left to pooling: {networks:,}."
            )
        # The known regions keep their labels, so only the others are predicted.
        rows = np.flatnonzero(labelled & study.known.isna().to_numpy())
        model = learner.finish(useless, rows, open_classes=open_classes, knows_absence=knows_absence)
        terms = learner.terms(useless, np.arange(len(learner.rows)), rows)
        outcome = Outcome(_predict(model, pooling, learner.features, terms, rows), METHOD, validation)
    if options.save_model:
        write_model(options.save_model, model, study.legend, outcome.validation or {})
    return outcome


def apply_saved(pooling: Pooling, options: FusionOptions, summary: Summary) -> Outcome:
    """Apply a saved model. Known labels are kept but not scored, since it may have learned from them."""
    study, (model, _, figures) = pooling.study, read_model(options.model)
    if figures:
        summary.note(
            f"Where it was learned, the model got {figures['overall_accuracy']:.1%} of {figures['n']:,} "
            "regions right in cross-validation. It may do worse here."
        )
    if model is None:
        return pooling.outcome()
    classes = pd.Index(study.legend.names).get_indexer(model.classes)
    evidence = model.conform(pooling.evidence)
    features = build_features(Surroundings.of(study.regions, study.run), evidence)
    rows = np.flatnonzero(
        _labelled(pooling, [item.source for item in evidence if model.knows_absence], options)
    )
    opinions = opinion_terms(pooling.opinions, classes, len(study.regions))[rows]
    terms = np.concatenate([np.zeros((len(rows), len(classes), FIRST_OPINION)), opinions], axis=2)
    return Outcome(_predict(model, pooling, features, terms, rows), SAVED, None)


def _predict(model: Model, pooling: Pooling, features: Features, terms: Floats, rows: Indices) -> Prediction:
    names = pooling.study.legend.names
    looked = {item.source: looked_at(item)[rows] for item in pooling.evidence}
    own, deciders = model.predict(replace(features, values=features.values[rows]), terms, looked)
    probabilities = np.full_like(pooling.prediction.probabilities, np.nan)
    probabilities[rows] = 0
    probabilities[np.ix_(rows, pd.Index(names).get_indexer(model.classes))] = own
    decided_by = np.full(len(probabilities), None, dtype=object)
    decided_by[rows] = deciders
    # A street network is unlike any lot, and the learners would take it for a very large one.
    networks = are_networks(pooling.study.regions.to_numpy())
    prediction = Prediction(probabilities, decided_by).replaced(networks, pooling.prediction)
    return _with_open_classes(prediction, pooling.prediction, model.open_classes, names)


def _covered(pooling: Pooling, sources: list[str]) -> Mask:
    looked = [looked_at(item) for item in pooling.evidence if item.source in sources]
    return np.asarray(np.any([pooling.prediction.labelled, *looked], axis=0))


def _labelled(pooling: Pooling, sources: list[str], options: FusionOptions) -> Mask:
    """The regions to label: those with evidence, and those where one of `sources` looked in vain."""
    shapes = pooling.study.regions
    placed = shapes.notna().to_numpy() & ~are_networks(shapes.to_numpy())
    return np.asarray(placed & (options.fill or not pooling.sources or _covered(pooling, sources)))


def _open_classes(pooling: Pooling, learner: Learner) -> list[str]:
    """The classes that no known region has, and that pooling did not wrongly give to several."""
    names = pooling.study.legend.names
    others = [name for code, name in enumerate(names) if code not in learner.classes]
    given = _pooled_as(pooling.prediction, others, names)[learner.rows]
    wrong = np.bincount(
        pooling.prediction.probabilities[learner.rows][given].argmax(axis=1), minlength=len(names)
    )
    return [name for name in others if wrong[names.index(name)] < WITNESSES]


def _pooled_as(pooled: Prediction, classes: list[str], names: list[str]) -> Mask:
    """Where pooling puts one of `classes` ahead of all the rest."""
    chosen, probabilities = np.isin(names, classes), np.nan_to_num(pooled.probabilities)
    return np.asarray(
        probabilities[:, chosen].max(axis=1, initial=0) > 1.01 * probabilities[:, ~chosen].max(axis=1)
    )


def _with_open_classes(
    prediction: Prediction, pooled: Prediction, classes: list[str], names: list[str]
) -> Prediction:
    """A lake stays a lake, though the known labels are all of houses and shops."""
    return prediction.replaced(_pooled_as(pooled, classes, names), pooled)


def _beats(learned: dict[str, Any], pooled: dict[str, float]) -> bool:
    """Whether learning does better. Among few labels, it must be by more than one lucky region."""
    gain = sum(learned[key] - pooled[key] for key in ("overall_accuracy", "macro_f1"))
    return bool(gain >= (learned["n"] < FEW_LABELS) * 3 * pooled["overall_accuracy"] / learned["n"])
