"""Learn what this town's classes look like, from regions whose class is known or nearly certain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Array, Floats
from landloom.core.evidence import Evidence, Study
from landloom.encoders.encoder import unit
from landloom.learning.folds import make_folds, out_of_fold

MIN_EXAMPLE_CHANCE = 0.5  # how likely a photo must be to show a known region, to be an example of its class
EXAMPLES_PER_REGION, EXAMPLES_PER_CLASS = 12, 1000
PICKED = 0.5  # the weight of a label that was picked from a map, where the photos were most in doubt
CERTAIN = 0.75  # the chance of being right from which another source's label teaches
RIDGE, CORRECTION_WEIGHT = 10.0, 8.0  # from Raleigh's street views, with a part of its regions as teachers


def known_examples(
    views: pd.DataFrame, lines: pd.DataFrame, known: pd.Series, *, every: bool
) -> pd.DataFrame:
    """Views labelled as their known `region`: `every` one, or a few of those that most likely show it."""
    chance = (lines.indoor + lines.outdoor) / 2
    chance /= np.maximum(chance.groupby(lines.camera).transform("sum"), MIN_EXAMPLE_CHANCE)
    chosen = lines.assign(label=known[lines.region].to_numpy(), chance=chance).dropna()
    if not every:
        chosen = chosen[chosen.chance > MIN_EXAMPLE_CHANCE].sort_values(
            "chance", ascending=False, kind="stable"
        )
        chosen = chosen.assign(turn=chosen.groupby("region").cumcount()).sort_values("turn", kind="stable")
        chosen = chosen[chosen.turn < EXAMPLES_PER_REGION].groupby("label").head(EXAMPLES_PER_CLASS)
    first = views.drop_duplicates("burst").set_index("burst").view
    return chosen.assign(
        view=first[chosen.camera].to_numpy(), group=chosen.region.astype("str"), setting=None
    )


def teaching_labels(study: Study, others: Sequence[Evidence]) -> Floats:
    """By (region, class), the weight of a label: a picked one, else one that other sources are certain of."""
    votes = np.zeros((len(study.known), len(study.legend.names)), bool)
    for evidence in others:
        claims = study.legend.meanings(evidence.source, list(evidence.likelihoods.columns))
        alone = claims & (claims.sum(axis=1, keepdims=True) == 1)
        weight = evidence.trust * np.nan_to_num(evidence.coverage)[:, None]
        votes |= weight * (evidence.likelihoods.to_numpy(float) @ alone) >= CERTAIN
    undisputed = votes & (votes.sum(axis=1, keepdims=True) == 1)
    picked = np.column_stack([study.known == name for name in study.legend.names])
    return np.asarray(np.where(picked.any(axis=1, keepdims=True), PICKED * picked, undisputed))


def correction(vectors: Array, probabilities: Floats, labels: Floats, xy: Any, seed: int) -> Floats:
    """What to add to regions' log-odds, given their photos' mean embeddings and `teaching_labels`.

    It is a ridge regression, on the centred embeddings, of what the photos got wrong:

        weight * (one_hot(label) - probabilities)

    It has no intercept, so it learns looks and not how common a class is, and a few labels move it little.
    A labelled region gets the regression that left out its fold, so that its label is not counted twice.
    """
    rows, classes = np.flatnonzero(labels.any(axis=1)), probabilities.shape[1]
    # Footprints are often certain only of homes, and homes alone would teach that everything is one.
    # So no class weighs more than the others together.
    totals = labels.sum(axis=0)
    labels = labels * np.minimum(1, (totals.sum() - totals + 1) / np.maximum(totals, 1e-9))
    features = unit(vectors - vectors.mean(axis=0))
    errors = (labels - labels.sum(axis=1, keepdims=True) * probabilities)[rows]

    def fit(train: Any) -> Array:
        x = features[rows[train]]
        return np.linalg.solve(x.T @ x + RIDGE * np.eye(x.shape[1]), x.T @ errors[train])

    folds = make_folds(labels[rows].argmax(axis=1), xy=xy[rows], seed=seed)
    found = features @ fit(slice(None))
    found[rows] = np.nan_to_num(
        out_of_fold(lambda train, test: features[rows[test]] @ fit(train), folds, (classes,))
    )
    return np.asarray(CORRECTION_WEIGHT * found)
