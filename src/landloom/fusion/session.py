"""Label a map a few regions at a time: relearn after each label, and say which regions to label next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landloom.core.arrays import Floats, Mask
from landloom.core.errors import InputError, listed
from landloom.core.evidence import Evidence, Study
from landloom.core.known import ORIGINS, KnownLabels
from landloom.fusion.cross_validation import NONE, FusionTrainer
from landloom.fusion.fuse import Fusion, map_columns
from landloom.fusion.options import FusionOptions
from landloom.fusion.suggestions import Suggester
from landloom.fusion.supervised import LearnedMap
from landloom.learning.folds import region_folds

GROWTH = 0.1  # the folds are fitted again once the examples have changed by this share


class LabellingSession:
    """Holds one map's evidence and features. Its methods are for one thread at a time.

    To be quick, it measures no accuracy and leaves out no source, so the finished map may differ a little.

    Attributes
    ----------
    study
        The first study, with the latest labels. Give it to `Fusion` to make the finished map.
    columns
        The latest map, as `Fusion.run` gives it.
    """

    def __init__(self, study: Study, evidence: Sequence[Evidence], options: FusionOptions) -> None:
        self._fusion = Fusion(study, evidence, options)
        self._validated: tuple[LearnedMap, set[tuple[int, int]]] | None = None
        self.update({})

    def update(self, labels: Mapping[int, tuple[str, str]]) -> pd.DataFrame:
        """Relearn, and give the map's columns.

        `labels` holds every label of the session so far, as ``{row position: (class, origin)}``. They are
        laid over those of the first study.
        """
        fusion, first = self._fusion, self._fusion.study
        given = pd.DataFrame(list(labels.values()), list(labels), ["label", "origin"], dtype="str")
        strange = set(given["label"]) - set(first.legend.names) | set(given["origin"]) - set(ORIGINS)
        if strange := strange | set(labels) - set(range(len(first.known))):
            raise InputError(f"This map has no class, origin or row {listed(strange)}.")
        given = given.reindex(range(len(first.known)))
        known = first.labels.overlaid(KnownLabels(given["label"], given["origin"]))
        folds = region_folds(first.regions.to_numpy(), known.labels, first.run.seed)
        self.study: Study = replace(first, known=known.labels, origin=known.origin, folds=folds)
        with threadpool_limits(1):
            if fusion.learns(self.study):
                prediction = fusion.inputs.to_rows(self._learn().prediction)
            else:
                prediction = fusion.unlearned()[0]
        self.columns = map_columns(self.study, fusion.pooling.evidence, prediction)
        return self.columns

    def suggest(self, size: int, skip: Iterable[int] = ()) -> list[int]:
        """The positions of the rows most worth a label, best first, leaving out those in `skip`."""
        skipped = np.isin(np.arange(len(self.columns)), list(skip))
        probabilities = self.columns[[f"p_{name}" for name in self.study.legend.names]].to_numpy()
        known = self.study.known.notna().to_numpy()
        return list(self._suggester.rank(probabilities, known, skipped, self._tied, size).tolist())

    @cached_property
    def _tied(self) -> Mask:
        return np.asarray(self._fusion.pooling.tied_pairs().notna())

    @cached_property
    def _suggester(self) -> Suggester:
        return Suggester(self._fusion.inputs)

    def _learn(self) -> LearnedMap:
        fusion = self._fusion
        trainer = FusionTrainer(self.study, fusion.inputs, fusion.start, fusion.estimator)
        examples = trainer.examples
        pairs = set(zip(examples.regions.tolist(), examples.codes.tolist(), strict=True))
        if self._validated is not None:
            earlier, then = self._validated
            same_classes = np.array_equal(earlier.trainer.examples.classes, examples.classes)
            if same_classes and len(pairs ^ then) <= GROWTH * len(then):
                trainer.out_of_fold[NONE] = _held_out_by(earlier, trainer)
                return LearnedMap(trainer, NONE, fusion.options)
        self._validated = LearnedMap(trainer, NONE, fusion.options), pairs
        return self._validated[0]


def _held_out_by(earlier: LearnedMap, trainer: FusionTrainer) -> Floats:
    """The examples' held-out terms from an earlier fit, which never saw the new examples."""
    terms = earlier.model.learners.log_ratios(trainer.values[:, earlier.trainer.columns(NONE)])
    _, now, then = np.intersect1d(
        trainer.examples.regions, earlier.trainer.examples.regions, return_indices=True
    )
    terms[now] = earlier.trainer.held_out(NONE)[then]
    return terms
