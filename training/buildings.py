"""Rebuild the shipped building model from the reference data, in about three minutes.

    python training/buildings.py [--data ../shared/data] [--folds DIR] [--output FILE]

Each place is left out in turn, and the field's strength is fitted to those predictions.
With `--folds`, the models that left a place out are kept, for `benchmarks/buildings.py accuracy`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from landloom.core.options import Run, SourceOptions
from landloom.core.summary import Summary
from landloom.regions.neighbours import find_neighbours
from landloom.sources.buildings.features import describe
from landloom.sources.buildings.footprints import read_footprints
from landloom.sources.buildings.labelling import measure_footprints
from landloom.sources.buildings.learn import Place, fit_field, train_general
from landloom.sources.buildings.model import SHIPPED, Model, field_links
from landloom.sources.buildings.options import CLASSES
from landloom.sources.buildings.paper import MEASURES

# Its source states no licence, so it may be measured on but not learned from.
UNLICENSED = {"us_newport_news"}
RUN = Run(workers=1)


def read_place(path: Path) -> Place:
    footprints = read_footprints(SourceOptions(path=path), Summary())
    shapes, measures = measure_footprints(footprints, RUN, Summary())
    neighbours = find_neighbours(shapes, run=RUN)
    codes = pd.Categorical(footprints.rows["use"], CLASSES).codes.astype(np.intp)
    codes[measures["area_m2"].isna()] = -1
    return Place(describe(measures, neighbours), field_links(measures, neighbours), codes)


def print_centroids(places: list[Place]) -> None:
    """The constants of `buildings/paper.py`. Every place, and every class in it, counts the same."""
    classes = [
        p.features.loc[p.codes >= 0, MEASURES].astype(float).groupby(p.codes[p.codes >= 0]) for p in places
    ]
    print("CENTROIDS", np.mean([group.mean() for group in classes], axis=0).round(2).tolist())
    print("SPREAD", np.mean([group.std() for group in classes], axis=(0, 1)).round(2).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    parser.add_argument("--folds", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    paths = sorted((arguments.data / "buildings").glob("*.parquet"))
    places = {path.stem: read_place(path) for path in paths if path.stem not in UNLICENSED}
    print_centroids(list(places.values()))

    def others(name: str, items: dict) -> list:
        return [item for key, item in items.items() if key != name]

    without = {name: train_general(others(name, places)) for name in places}
    opinions = {name: without[name].opinions(place.features, RUN) for name, place in places.items()}
    general = train_general(list(places.values()))
    general = fit_field(general, list(places.values()), list(opinions.values()))
    print(f"field strength {general.field_strength}")
    Model(general).save(arguments.output)
    if arguments.folds:
        for name, model in without.items():
            fitted = fit_field(model, others(name, places), others(name, opinions))
            Model(fitted).save(arguments.folds / f"{name}.npz")


if __name__ == "__main__":
    main()
