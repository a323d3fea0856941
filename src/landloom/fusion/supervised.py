"""The map that known labels give, or a model saved from another place's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Mask
from landloom.fusion.cross_validation import FusionTrainer, Sources, StackFit
from landloom.fusion.features import build_features, standardise
from landloom.fusion.inputs import FusionInputs
from landloom.fusion.model import FusionModel, with_open_classes
from landloom.fusion.novelty import Familiarity
from landloom.fusion.opinion_pool import Prediction
from landloom.fusion.options import FusionOptions
from landloom.learning.priors import settle_close_calls

HALF_BALANCE = 20  # with so many labels, close calls favour rare classes half as much as was asked
UNFAMILIAR = 0.9  # regions whose log odds are scaled by less than this are counted
_ADAPTING_SIZE = 3000


class LearnedMap:
    """A model fitted to every example, and its `prediction` of the regions."""

    def __init__(self, trainer: FusionTrainer, dropped: Sources, options: FusionOptions) -> None:
        self.trainer, self.dropped = trainer, dropped
        inputs, examples, start = trainer.inputs, trainer.examples, trainer.start
        found_nothing = inputs.looked() & ~inputs.seen
        knows_absence = bool(found_nothing[examples.regions].any())
        self.labelled = _to_label(inputs, start, inputs.looked() & knows_absence, options.fill)
        fit = trainer.fit_stack(trainer.own_terms(dropped), trainer.everyone)
        self.model = self._finish(fit, knows_absence, options.balance)

        # A known region keeps its label, but others with its outline may have none.
        unknown = np.unique(inputs.region_of[trainer.study.known.isna()])
        regions = np.intersect1d(np.flatnonzero(self.labelled), unknown)
        prediction = self.model.predict(inputs, inputs.features, start, regions, fit.neighbours(regions))
        known = np.eye(len(inputs.study.legend.names))[examples.classes[examples.codes[~examples.assumed]]]
        self.shares = np.nanmean(np.vstack([prediction.probabilities, known]), axis=0)
        self.prediction = _finished(prediction, self.shares, self.model.balance, inputs, start)

    def to_save(self) -> FusionModel:
        """The model, with a description of this place."""
        inputs = self.trainer.inputs
        rows = inputs.standardised(inputs.sample)[:, self.trainer.columns(self.dropped)]
        return replace(self.model, familiarity=Familiarity.fit(rows))

    def held_out(self, without: str | None = None) -> Floats:
        """Each known row's probabilities from the other folds, perhaps `without` one source."""
        trainer, inputs, examples = self.trainer, self.trainer.inputs, self.trainer.examples
        start = trainer.start if without is None else inputs.pooled(without)
        start = Prediction(start.probabilities[examples.regions], start.decided_by[examples.regions])
        dropped = self.dropped if without in {None, *self.dropped} else frozenset([str(without)])
        probabilities = np.zeros_like(start.probabilities)
        probabilities[:, examples.classes] = trainer.validate(dropped, without)
        legend, model = pd.Index(inputs.study.legend.names), self.model
        probabilities = with_open_classes(probabilities, start, legend, model.open_classes, model.open_trust)
        by_region = np.full((len(inputs.xy), len(legend)), np.nan)
        by_region[examples.regions] = settle_close_calls(probabilities, self.shares, model.balance)
        return inputs.by_row(by_region)

    def _finish(self, fit: StackFit, knows_absence: bool, balance: float) -> FusionModel:
        trainer, inputs, examples = self.trainer, self.trainer.inputs, self.trainer.examples
        columns, stack, terms = trainer.columns(self.dropped), fit.stack, fit.terms
        learners = trainer.fit_learners(self.dropped, trainer.everyone)

        others = np.setdiff1d(np.flatnonzero(self.labelled), examples.regions)
        if len(others) and examples.representative.any():
            some = others[:: len(others) // _ADAPTING_SIZE + 1]
            theirs = [
                learners.log_ratios(inputs.standardised(some)[:, columns]),
                fit.neighbours(some),
                inputs.prior_terms(trainer.start, some, examples.classes),
            ]
            strength = examples.representative.mean() * len(others) / (len(others) + len(terms))
            stack = stack.adapted(terms[examples.representative], np.dstack(theirs), strength)

        names, given = np.array(inputs.study.legend.names), (~examples.assumed).sum()
        unseen = np.setdiff1d(np.arange(len(names)), examples.classes)
        used = {name for column in columns for name in inputs.features.needs[column]}
        return FusionModel(
            classes=names[examples.classes].tolist(),
            open_classes=names[unseen].tolist(),
            open_trust=_open_trust(trainer.start.probabilities[examples.regions])[:, unseen],
            sources={s.source: list(s.table.columns) if s.source in used else [] for s in inputs.sources},
            columns=[inputs.features.names[column] for column in columns],
            knows_absence=knows_absence,
            balance=float(balance * given / (given + HALF_BALANCE) * given / len(terms)),
            centre=inputs.centre[columns],
            scale=inputs.scale[columns],
            typical=pd.DataFrame(trainer.values[:, columns]).groupby(examples.codes).median().to_numpy("f4"),
            learners=learners,
            stack=stack,
        )


def apply_saved(model: FusionModel, inputs: FusionInputs, *, fill: bool) -> tuple[Prediction, int]:
    """Apply another place's model. Also count the regions that are unlike that place, and so less sure."""
    sources, start = model.conform(inputs.sources), inputs.pooled()
    looked = inputs.looked([item.source for item in sources]) & model.knows_absence
    regions = np.flatnonzero(_to_label(inputs, start, looked, fill))
    features = build_features(inputs.surroundings, sources)
    prediction, familiar = model.predict(inputs, features, start, regions), np.ones(len(regions))
    shares = np.nansum(prediction.probabilities, axis=0) / max(len(regions), 1)
    if model.familiarity is not None:
        values = features.values[np.ix_(regions, model.places_in(features))]
        familiar = model.familiarity.of(standardise(values, model.centre, model.scale))
    prediction = _finished(prediction, shares, model.balance, inputs, start)
    powers = prediction.probabilities[regions] ** familiar[:, None]
    prediction.probabilities[regions] = powers / powers.sum(axis=1, keepdims=True)
    return prediction, int((familiar < UNFAMILIAR).sum())


def _finished(
    prediction: Prediction, shares: Floats, balance: float, inputs: FusionInputs, start: Prediction
) -> Prediction:
    settled = settle_close_calls(prediction.probabilities, shares, balance)
    # A street network is unlike any lot, and the learners would take it for a very large one.
    return replace(prediction, probabilities=settled).replaced(inputs.networks, start)


def _to_label(inputs: FusionInputs, start: Prediction, also: Mask, fill: bool) -> Mask:
    return np.asarray(~inputs.networks & (inputs.seen | start.labelled | also | fill | (not inputs.sources)))


def _open_trust(start: Floats) -> Floats:
    """For a class that no example has: 2 / (2 + the examples of it that the starting map expected).

    This is the posterior mean of a Poisson rate under a gamma prior. The second row is for regions that
    the starting map gives that class, and the first for the others.
    """
    start = np.nan_to_num(start)
    first = start.argmax(axis=1)[:, None] == np.arange(start.shape[1])
    return np.asarray(2 / (2 + np.stack([(start * ~first).sum(axis=0), (start * first).sum(axis=0)])))
