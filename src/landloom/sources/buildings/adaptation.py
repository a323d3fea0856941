"""Adapt the general model to one place's known labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Indices
from landloom.core.options import Run
from landloom.learning.boosting import BoostedTrees
from landloom.learning.priors import prior_shift
from landloom.learning.softmax import fit_softmax, softmax
from landloom.sources.buildings.features import planes_of
from landloom.sources.buildings.model import EnsembleMember, LocalModel, as_terms, mean_scores, with_terms
from landloom.sources.buildings.options import CLASSES

_ROUNDS = 80
_BOOSTING = {
    "learning_rate": 0.08,
    "num_leaves": 12,
    "feature_fraction": 0.1,
    "max_bin": 31,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
}
# Below this many, labels that are no fair sample teach too little.
_FEWEST_TAGS = 200
# Known labels cover a few districts, so the general model keeps the rest of the weight.
_LOCAL_WEIGHT = 0.7


def adapt(
    general: Floats, features: pd.DataFrame, known: Indices, classes: list[str], run: Run, *, sample: bool
) -> tuple[LocalModel, Floats]:
    """Learn a city's own model from its known labels, starting from the `general` log odds.

    Unless the labels are a fair `sample` of the city, they teach what each class looks like but not
    how common it is.

    Returns
    -------
    The model, and its log odds for these footprints.
    """
    terms, labelled = as_terms(general), known >= 0
    matrix = np.array([[ours == theirs for theirs in classes] for ours in (*CLASSES, None)], float)
    standard = classes == list(CLASSES)
    free = [-1] if standard else list(range(len(matrix)))
    own = terms[labelled]
    change = fit_softmax(
        known[labelled], offset=own @ matrix, features=own[:, free], penalty=3 if standard else 1
    )
    # Known labels come in clusters, whose shares stray far from the city's: go half way to them.
    matrix[free] += change.matrix / 2 if standard and sample else change.matrix
    scores, member = terms @ matrix, None
    weight = _LOCAL_WEIGHT if standard else 1.0

    counts = np.bincount(known[labelled], minlength=len(classes))
    added = np.zeros_like(scores)
    if (counts > 0).sum() > 1 and counts.sum() >= (_FEWEST_TAGS if standard and not sample else 10):
        features = with_terms(features, terms)
        names = list(features.columns[features[labelled].notna().any()])
        rows, stands_for = draw_rows(known, [2000] * len(classes), np.random.default_rng(run.seed))
        favour = (counts + 20.0) ** -0.5
        settings = _BOOSTING | {
            "min_data_in_leaf": int(np.clip(len(rows) // 20, 2, 15)),
            "lambda_l2": min(10, len(rows) / 20),
            "seed": run.seed,
        }
        # Weights that favour a class must be in the starting log odds too.
        table, start = planes_of(features, names, rows).T, scores[rows] + np.log(favour)
        trees = BoostedTrees(_ROUNDS, settings).fit(
            table, known[rows], stands_for * favour[known[rows]], start
        )
        member = EnsembleMember(replace(trees.trees_, values=weight * trees.trees_.values), names)
        added = mean_scores([member], features, run)
    matrix[-1] *= weight
    scores = terms @ matrix + added

    measured = features["area_m2"].notna().to_numpy()
    if standard and not sample:
        shift = prior_shift(scores[measured], softmax(general[measured]).mean(axis=0), steps=10)
        scores += shift
        matrix[-1] += shift
    return LocalModel(classes, matrix, member, softmax(scores[measured]).mean(axis=0)), scores


def draw_rows(codes: Indices, most: Sequence[int], rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Draw at most so many rows of each class, with the number of rows that each stands for."""
    rows = np.concatenate([rng.permutation(np.flatnonzero(codes == k))[:n] for k, n in enumerate(most)])
    return rows, np.bincount(codes[codes >= 0])[codes[rows]] / np.bincount(codes[rows])[codes[rows]]
