"""Rebuild the shipped building and region models from the reference data, in about three minutes.

    python training/buildings.py [--data ../shared/data] [--folds DIR] [--output FILE]

With `--folds`, five more models are trained, each without a fifth of the places, for the benchmarks.
DIR then has one file for each place, named after it: the model that never saw it.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from members import fit_network, fit_trees
from places import FOLD_OF, ONLY_SCORED, RUN, Place, read_place
from regions import Examples, make_examples, train_regions

from landloom.core.arrays import Floats
from landloom.learning.priors import prior_shift
from landloom.sources.buildings.adaptation import draw_rows
from landloom.sources.buildings.features import Ranking, is_wide
from landloom.sources.buildings.model import SHIPPED, BuildingModel, EnsembleMember, GeneralModel
from landloom.sources.buildings.options import CLASSES, SUBCLASSES
from landloom.sources.buildings.paper import MEASURES
from landloom.sources.buildings.tags import CLASS_OF

MOST_ROWS = (1200, 500, 500, 500)  # of each class, from one place
BALANCE = 0.6  # rare classes are favoured by their share to this power; the log odds are then corrected
TOWN_WEIGHT = 0.5  # a town's footprints are mostly labelled by their zone, which is less sure
# These did best on places left out of training.
SHARES, FIELD_STRENGTH, SHARPENING = np.array([0.79, 0.13, 0.045, 0.035]), 1.0, 1.2
BESIDE = ["area_m2", "effective_width", "party_wall", "convexity", "relative_size_4", "size_4", "coverage_4"]


def train_general(places: Sequence[Place]) -> GeneralModel:
    """Train four members, which err in different ways.

    Two networks: one takes the measures as they are, and one takes the surroundings as ranks within the
    place. Two sets of trees: one is told each place's class shares, so it learns only what sets classes
    apart within a place.
    """
    names = list(places[0].stock.features.columns)
    own, near = names[: names.index("neighbours")], [name for name in names if not is_wide(name)]
    members, rng = [], np.random.default_rng(0)
    for kind, plain, ranked in (
        ("network", names, []),
        ("network", own, near),
        ("trees", names, []),
        ("told", names, []),
    ):
        parts = []
        for place in places:
            features, (rows, weight) = place.stock.features, draw_rows(place.codes, MOST_ROWS, rng)
            shares = _shares(place.codes) + 0.005 if kind == "told" else SHARES
            weight = weight * shares[place.codes[rows]] ** -BALANCE
            weight *= (1 if place.in_buildings else TOWN_WEIGHT) / weight.sum()
            start = np.tile((1 - BALANCE) * np.log(shares), (len(rows), 1))
            parts.append(
                (Ranking(features, ranked).planes(features, plain, rows).T, place.codes[rows], weight, start)
            )
        table, codes, weight, start = map(np.concatenate, zip(*parts, strict=True))
        if kind == "network":
            scorer = fit_network(table, codes, weight, penalty=0.3, seeds=2)
            scorer.output[-1] -= np.log(np.bincount(codes, weight) / weight.sum())
            scorer = replace(scorer, output=SHARPENING * scorer.output)
        else:
            scorer = fit_trees(table, codes, weight, start, 100, extra_trees=kind == "told")
            scorer = replace(scorer, values=SHARPENING * scorer.values)
        members.append(EnsembleMember(scorer, plain, ranked))
    return GeneralModel(members, SHARES, FIELD_STRENGTH)


def train_additions(general: GeneralModel, places: Sequence[Place]) -> dict[str, list[EnsembleMember]]:
    """What streets, and floors, add to the general log odds within a place."""
    places, rng, found = [place for place in places if place.stock.landmarks], np.random.default_rng(0), {}
    scores = [general.scores(general.log_ratios(place.stock.features, RUN), place.links) for place in places]
    for name, rounds in (("streets", 50), ("floors", 30)):
        parts = []
        for place, start in zip(places, scores, strict=True):
            own = place.stock.street_features if name == "streets" else place.stock.floor_features
            known, names = np.where(own.iloc[:, 0].notna(), place.codes, -1), [*own.columns, *BESIDE]
            if (known >= 0).sum() < 50:
                continue
            rows, weight = draw_rows(known, MOST_ROWS, rng)
            # Without this shift, the trees would learn which buildings the mappers chose to tag.
            shares = _shares(known) + 0.002
            start = (
                start[rows] + prior_shift(start[known >= 0], shares / shares.sum()) - BALANCE * np.log(shares)
            )
            weight = weight * shares[known[rows]] ** -BALANCE
            weight *= min(len(rows), 500) / weight.sum()
            parts.append((place.stock.all_features[names].to_numpy()[rows], known[rows], weight, start))
        trees = fit_trees(
            *map(np.concatenate, zip(*parts, strict=True)), rounds, feature_fraction=0.4, num_leaves=8
        )
        found[name] = [EnsembleMember(trees, names)]
    return found


def train_subclasses(places: Sequence[Place]) -> list[EnsembleMember]:
    """Houses against flats, and shops against offices. Only the odds within each pair are used."""
    kinds, rng, parts = [kind for pair in SUBCLASSES.values() for kind in pair], np.random.default_rng(0), []
    for place in places:
        known = place.kinds.map({kind: code for code, kind in enumerate(kinds)}).fillna(-1).to_numpy(np.intp)
        rows, stands_for = draw_rows(np.where(place.codes >= 0, known, -1), [400] * len(kinds), rng)
        table = place.stock.all_features.iloc[rows].drop(columns=place.stock.street_features.columns)
        names = [name for name in table.columns if not is_wide(name)]
        parts.append((table[names].to_numpy(), known[rows], np.sqrt(stands_for)))
    table, codes, weight = map(np.concatenate, zip(*parts, strict=True))
    return [EnsembleMember(fit_trees(table, codes, weight, np.zeros((len(codes), len(kinds))), 60), names)]


def train(places: Sequence[Place], examples: Mapping[str, Examples]) -> BuildingModel:
    """Every part of the model, from these places alone."""
    general = train_general(places)
    regions = train_regions([examples[place.name] for place in places])
    parts = train_additions(general, places) | {"subclasses": train_subclasses(places), "regions": regions}
    return BuildingModel(general, None, parts)


def _shares(codes: np.ndarray) -> Floats:
    return np.bincount(codes[codes >= 0], minlength=len(CLASSES)) / (codes >= 0).sum()


def print_centroids(places: Sequence[Place]) -> None:
    """Values for the constants of `buildings/paper.py`. Labels that came from zones do not count."""
    classes = []
    for place in places:
        own = (place.codes >= 0) & (place.stock.kinds is None or place.kinds.isin(CLASS_OF).to_numpy())
        classes.append(place.stock.features[MEASURES][own].astype(float).groupby(place.codes[own]))
    print("CENTROIDS", np.mean([group.mean() for group in classes], axis=0).round(2).tolist())
    print("SPREAD", np.mean([group.std() for group in classes], axis=(0, 1)).round(2).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    places = [read_place(arguments.data, name) for name in FOLD_OF]
    print_centroids([place for place in places if place.in_buildings])
    examples = {place.name: make_examples(place) for place in places}
    train(places, examples).save(arguments.output)
    for fold in sorted(set(FOLD_OF.values())) if arguments.folds else ():
        model = train([place for place in places if FOLD_OF[place.name] != fold], examples)
        for name in (name for name, own in (FOLD_OF | ONLY_SCORED).items() if own == fold):
            model.save(arguments.folds / f"{name}.npz")


if __name__ == "__main__":
    main()
