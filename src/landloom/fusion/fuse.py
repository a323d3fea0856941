"""From every source's evidence to the columns of the map, and what can be said of its accuracy."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landloom.core.arrays import Floats, Mask
from landloom.core.errors import InputError, listed
from landloom.core.evidence import ONE_OF, Evidence, Study, label_columns
from landloom.core.known import CONFIRMED, CORRECTED
from landloom.core.percentages import percent
from landloom.core.summary import Summary
from landloom.fusion.floor_space import floor_columns
from landloom.fusion.opinion_pool import Prediction
from landloom.fusion.options import FusionOptions
from landloom.fusion.unsupervised import Pooling
from landloom.fusion.validation import Scorer, state_accuracy
from landloom.io.labels import report_thin
from landloom.learning.estimator import Estimator

if TYPE_CHECKING:  # it loads numba and SciPy, which a map without labels does not need
    from landloom.fusion.inputs import FusionInputs

LEARNED = (
    "{} and a logistic regression learned from the known regions: from each source's features, the region's "
    "shape, and the same of its neighbours. They correct {}, together with the known labels close by, with "
    "weights and calibration fitted on held-out folds."
)
SAVED = "A model that was learned from another run's known regions was applied."


def check_fusion(study: Study, sources: Collection[str], options: FusionOptions, *, paper: bool) -> None:
    """Refuse, before the long work, options that do not suit the sources or the known labels."""
    if strangers := options.trust.keys() - sources:
        raise InputError(f"fusion.trust names {listed(strangers)}, but the sources are {listed(sources)}.")
    if paper and options.model:
        raise InputError("--method paper learns nothing, so it cannot use --model. Leave out one of them.")
    if options.model:
        from landloom.fusion.model import read_model

        if model := read_model(options.model)[0]:
            model.check(sources, study.legend)
    if options.save_model and (paper or options.model or study.known[study.folds >= 0].nunique() < 2):
        raise InputError(
            "--save-model needs something to learn: --known labels of two or more classes, "
            "and neither --model nor --method paper. One source's model takes --set SOURCE.save_model=FILE."
        )


class Fusion:
    """One map's evidence, and the three steps from it: pool, apply any saved model, learn from any labels.

    Attributes
    ----------
    out_of_fold
        After `run` has learned, each known row's probabilities from the other folds; NaN in other rows.
    unfamiliar
        After `run`, the number of regions that are unlike those where a saved model was learned.
    """

    def __init__(
        self,
        study: Study,
        evidence: Sequence[Evidence],
        options: FusionOptions,
        *,
        paper: bool = False,
        estimator: Estimator | None = None,
    ) -> None:
        if estimator is not None and options.save_model:
            raise InputError("A model file cannot hold your own estimator. Leave out --save-model.")
        self.study, self.options, self.paper, self.estimator = study, options, paper, estimator
        self.pooling = Pooling(study, evidence, options.trust, verbatim=paper, fill=options.fill)
        self.out_of_fold: pd.DataFrame | None = None
        self.unfamiliar = 0

    @cached_property
    def inputs(self) -> "FusionInputs":
        """The features of the distinct regions."""
        from landloom.fusion.inputs import FusionInputs

        return FusionInputs(self.pooling)

    @property
    def features(self) -> pd.DataFrame:
        """What is learned from, a row for each of the map's."""
        table = self.inputs.features
        return pd.DataFrame(self.inputs.by_row(table.values), columns=table.names)

    @cached_property
    def saved(self) -> tuple[Any, dict[str, Any]]:
        """The model that the options name, if any, and its scores where it was learned."""
        if not self.options.model:
            return None, {}
        from landloom.fusion.model import read_model

        return read_model(self.options.model)[::2]

    @cached_property
    def start(self) -> Prediction:
        """The distinct regions' prediction before this map's labels: the saved model's, or the pooled one."""
        from landloom.fusion.supervised import apply_saved

        if (model := self.saved[0]) is None:
            return self.inputs.pooled()
        prediction, self.unfamiliar = apply_saved(model, self.inputs, fill=self.options.fill)
        return prediction

    def learns(self, study: Study) -> bool:
        """Whether there are examples of two classes. A correction brings some of the map's own labels."""
        classes = 0 if self.paper else study.known[study.folds >= 0].nunique()
        if classes == 1 and study.labels.origin.isin([CORRECTED, CONFIRMED]).any():
            from landloom.fusion.training_set import TrainingSet

            classes = len(TrainingSet.of(study, self.inputs, self.start).classes)
        return classes > 1

    def unlearned(self) -> tuple[Prediction, str]:
        """The rows' prediction where nothing is learned, and its method."""
        if self.saved[0] is not None:
            return self.inputs.to_rows(self.start), SAVED
        return self.pooling.outcome()

    def run(self, summary: Summary) -> pd.DataFrame:
        """Give the map's columns, and describe the map in `summary`."""
        if self.learns(self.study):
            prediction, scores = self._learn(summary)
        else:
            prediction, summary.method = self.unlearned()
            scores = self._score(
                prediction,
                prediction.labelled,
                lambda source: (self.pooling.without(source) if source else prediction).probabilities,
            )
        if figures := self.saved[1]:
            summary.note(
                f"Where it was learned, the model got {percent(figures['overall_accuracy'])} of "
                f"{figures['n']:,} regions right in cross-validation. It may do worse here."
            )
        if self.unfamiliar:
            summary.figures["unlike_the_models_place"] = self.unfamiliar
            summary.note(
                "Regions that are unlike those where the model was learned, so that its confidence was "
                f"lowered: {self.unfamiliar:,}. `landloom suggest` chooses labels that would correct it."
            )
        columns = map_columns(self.study, self.pooling.evidence, prediction)
        if (pairs := self.pooling.tied_pairs().where(columns["label"].isna())).count():
            columns[ONE_OF] = pairs
        _describe(columns, self.study, summary)
        state_accuracy(scores, self.study, summary)
        _gather(self.pooling.evidence, summary)
        return columns

    def _learn(self, summary: Summary) -> tuple[Prediction, dict[str, Any] | None]:
        from landloom.fusion.cross_validation import FusionTrainer
        from landloom.fusion.model import write_model
        from landloom.fusion.supervised import LearnedMap

        study, inputs, options = self.study, self.inputs, self.options
        # Folds run side by side, and the result must not depend on how BLAS would split its sums.
        with threadpool_limits(1):
            trainer = FusionTrainer(study, inputs, self.start, self.estimator)
            learned = LearnedMap(trainer, trainer.useless_sources(), options)
            prediction, held_out = inputs.to_rows(learned.prediction), learned.held_out()
            counted = inputs.by_row(learned.labelled, False) & ~np.isnan(held_out[:, 0])
            scores = self._score(
                prediction, counted, lambda source: learned.held_out(source) if source else held_out
            )
        self.out_of_fold = pd.DataFrame(held_out, columns=study.legend.names).where(
            study.known.notna(), axis=0
        )

        summary.method = LEARNED.format(
            "Boosted trees" if self.estimator is None else type(self.estimator).__name__,
            "a saved model" if options.model else "the map that the sources give by themselves",
        )
        if learned.dropped:
            summary.note(
                f"The features of {listed(sorted(learned.dropped))} did not help, and were left out."
            )
        if networks := inputs.networks.sum():
            summary.note(f"Regions that are whole networks of streets, and were not predicted: {networks:,}.")
        if scores:
            scores["pooled"] = Scorer.of(study, counted).headline(self.pooling.prediction.probabilities)
        if options.save_model:
            write_model(options.save_model, learned.to_save(), study.legend, scores or {})
        return prediction, scores

    def _score(
        self, prediction: Prediction, counted: Mask, without: Callable[[str | None], Floats]
    ) -> dict[str, Any] | None:
        """Score the probabilities that `without` gives with no source left out, and with each."""
        scorer = Scorer.of(self.study, counted)
        # A saved model may have learned from these very labels, so they cannot score it.
        if self.options.model or not len(scorer.rows):
            return None
        return scorer.figures(without(None)) | {
            "without": {name: scorer.headline(without(name)) for name in self.pooling.sources},
            "share_far_from_labels": scorer.share_beyond(
                prediction.labelled & self.study.known.isna().to_numpy()
            ),
        }


def map_columns(study: Study, evidence: Sequence[Evidence], prediction: Prediction) -> pd.DataFrame:
    """The map's columns, with the known labels laid over a prediction of the rows."""
    names = study.legend.names
    codes = pd.Index(names).get_indexer(study.known)
    certain = (codes[:, None] == np.arange(len(names))).astype(float)
    prediction = prediction.replaced(codes >= 0, Prediction(certain, np.array("known", dtype=object)))
    columns = label_columns(pd.DataFrame(prediction.probabilities, columns=names))
    columns = columns.assign(
        area_m2=study.regions.area, decided_by=pd.array(prediction.decided_by, dtype="str")
    )
    if (codes >= 0).any():
        columns["origin"] = study.labels.origin
    return columns.join(floor_columns(evidence, study.legend, columns))


def _describe(columns: pd.DataFrame, study: Study, summary: Summary) -> None:
    counts = columns["label"].value_counts()
    summary.figures |= {
        "regions": len(columns),
        "labelled": counts.sum(),
        "known": study.known.count(),
        "classes": {name: counts.get(name, 0) for name in study.legend.names},
        "decided_by": columns["decided_by"].value_counts().to_dict(),
    }
    if ONE_OF in columns:
        pairs = listed(f"{pair} ({count:,})" for pair, count in columns[ONE_OF].value_counts().items())
        summary.note(
            f"Regions with no label, since the evidence fits two classes equally: {pairs}. "
            "Label them with --known or in `landloom review`. Given a few dozen, it predicts the rest."
        )
    elif not counts.sum():
        summary.note("No source saw enough of any region to label it.")
    report_thin(study.known, summary, "known regions")


def _gather(evidence: Sequence[Evidence], summary: Summary) -> None:
    """Bring each source's own record into the map's."""
    summary.figures["sources"] = {}
    for item in evidence:
        own = item.summary
        seen = int((item.coverage > 0).sum())
        summary.figures["sources"][item.source] = {"method": own.method, "regions_seen": seen, **own.figures}
        for reason, items in own.skipped.items():
            summary.skip(reason, items)
        for note in own.notes:
            summary.note(note)
        for credit in own.credits:
            summary.credit(credit)
