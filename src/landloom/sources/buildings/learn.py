"""Train the general model on many places, and adapt it to one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Indices, Singles
from landloom.core.options import Run
from landloom.learning.boosting import boost
from landloom.learning.mrf import fit_matrix
from landloom.learning.softmax import softmax
from landloom.learning.trees import Trees
from landloom.sources.buildings.features import Ranking, is_wide, planes_of
from landloom.sources.buildings.model import General, Local, Member, as_terms, mean_scores, with_terms
from landloom.sources.buildings.options import CLASSES

# Small trees on few features at a time: larger ones learn the places, and do worse in a new one.
_BOOSTING = {
    "learning_rate": 0.12,
    "num_leaves": 16,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.2,
    "max_bin": 31,
    "lambda_l2": 20,
}
_MOST_ROWS = (1200, 500, 500, 500)  # of each class, from one place
_ADAPTING = {"learning_rate": 0.08, "num_leaves": 12, "feature_fraction": 0.1, "min_data_in_bin": 1}
# Below this many, labels that are no fair sample teach too little.
_FEWEST_TAGS = 200
_TRUST = 0.7


@dataclass(frozen=True)
class Place:
    """One place's footprints: their features, field links, and class numbers (-1 if unlabelled)."""

    features: pd.DataFrame
    links: Any
    codes: Indices


def train_general(places: Sequence[Place], seed: int = 0) -> General:
    """Train three members, which err in different ways. Every place counts the same.

    The first takes measures as they are. The second is told each place's class shares, so it learns
    only what sets classes apart within a place. The third sees surroundings as ranks within the place.
    """
    names = list(places[0].features.columns)
    own = np.array([_shares(place.codes, len(CLASSES)) for place in places])
    pooled = np.tile(own.mean(axis=0), (len(places), 1))
    near = [name for name in names if not is_wide(name)]
    designs: list[tuple[list[str], list[str], Floats, bool]] = [
        (names, [], pooled, False),
        (names, [], own + 0.005, True),
        (names[: names.index("neighbours")], near, pooled, True),
    ]
    members, rng = [], np.random.default_rng(seed)
    for plain, ranked, priors, extra_trees in designs:
        parts = []
        for place, prior in zip(places, priors, strict=True):
            rows, weight = _sample(place.codes, _MOST_ROWS, rng)
            codes, favour = place.codes[rows], prior**-0.6
            planes = Ranking(place.features, ranked).planes(place.features, plain, rows)
            start = np.tile(np.log(prior * favour), (len(rows), 1))
            parts.append((planes.T, codes, weight / weight.sum() * favour[codes], start))
        table, codes, weight, start = map(np.concatenate, zip(*parts, strict=True))
        trees = _boost(table.T, codes, weight, start, 100, extra_trees=extra_trees, seed=seed)
        members.append(Member(trees, plain, ranked))
    return General(members, pooled[0])


def fit_field(general: General, places: Sequence[Place], opinions: Sequence[Floats]) -> General:
    """Choose the field's strength under which the true labels are most likely.

    Each place's `opinions` must come from a model that was trained without it.
    """

    def surprise(model: General) -> float:
        total = 0.0
        for place, opinion in zip(places, opinions, strict=True):
            rows = np.flatnonzero(place.codes >= 0)
            p = softmax(model.scores(opinion, place.links)[rows])
            total -= np.log(p[np.arange(len(rows)), place.codes[rows]]).mean()
        return total

    return min((replace(general, field_strength=s) for s in (0.0, 1.0, 2.0, 4.0)), key=surprise)


def adapt(
    general: Floats, features: pd.DataFrame, known: Indices, classes: list[str], run: Run, *, sample: bool
) -> tuple[Local, Floats]:
    """Learn a city's own model from its known labels, starting from the `general` log odds.

    Unless the labels are a fair `sample` of the city, they teach what each class looks like but not
    how common it is: mappers tag churches and shops far more often than houses.

    Returns
    -------
    The model, and its log odds for these footprints.
    """
    terms, labelled = as_terms(general), known >= 0
    matrix = np.array([[ours == theirs for theirs in classes] for ours in (*CLASSES, None)], float)
    standard = classes == list(CLASSES)
    free = [-1] if standard else list(range(len(matrix)))
    change = fit_matrix(
        terms[labelled] @ matrix, terms[labelled][:, free], known[labelled], 3 if standard else 1
    )
    # Known labels come in clusters, whose shares stray far from the city's: go half way to them.
    matrix[free] += change / 2 if standard and sample else change
    scores, member = terms @ matrix, None

    counts = np.bincount(known[labelled], minlength=len(classes))
    if (counts > 0).sum() > 1 and counts.sum() >= (_FEWEST_TAGS if standard and not sample else 10):
        features = with_terms(features, terms)
        names = list(features.columns)
        rows, weight = _sample(known, [2000] * len(classes), np.random.default_rng(run.seed))
        favour = (counts + 20.0) ** -0.5
        trees = _boost(
            planes_of(features, names, rows),
            known[rows],
            weight * favour[known[rows]],
            scores[rows] + np.log(favour),
            80,
            **_ADAPTING,
            min_data_in_leaf=int(np.clip(len(rows) // 20, 2, 15)),
            lambda_l2=min(10, len(rows) / 20),
            seed=run.seed,
        )
        member = Member(trees, names, [])
        scores += mean_scores([member], features, run)

    if standard:
        # Known labels cover a few districts, so the general model keeps part of its say.
        matrix[-1] *= _TRUST
        member = member and replace(member, trees=replace(member.trees, values=_TRUST * member.trees.values))
        scores = _TRUST * scores + (1 - _TRUST) * terms[:, :-1]

    measured = features["area_m2"].notna().to_numpy()
    if standard and not sample:
        usual = softmax(general[measured]).mean(axis=0)
        for _ in range(10):
            step = np.log(usual / softmax(scores[measured]).mean(axis=0))
            scores += step
            matrix[-1] += step
    return Local(classes, matrix, member, softmax(scores[measured]).mean(axis=0)), scores


def _shares(codes: Indices, classes: int) -> Floats:
    return np.asarray(np.bincount(codes[codes >= 0], minlength=classes) / (codes >= 0).sum())


def _sample(codes: Indices, most: Sequence[int], rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Draw at most so many rows of each class, with the number of rows that each stands for."""
    rows = np.concatenate([rng.permutation(np.flatnonzero(codes == k))[:n] for k, n in enumerate(most)])
    return rows, np.bincount(codes[codes >= 0])[codes[rows]] / np.bincount(codes[rows])[codes[rows]]


def _boost(planes: Singles, codes: Indices, weight: Floats, start: Floats, rounds: int, **more: Any) -> Trees:
    """Fit trees that add to the log odds `start`. Weights that favour a class must be in `start` too."""
    settings = _BOOSTING | {"num_class": start.shape[1], "feature_pre_filter": False} | more
    return boost(planes.T, codes, rounds, settings, weights=weight, start=start)
