"""The labelling loop: suggest, label from the truth, relearn. Random labels are the comparison.

python benchmarks/labelling.py [cambridge] [elsewhere] [transfer] [speed]

Every region that has a true label is scored, the given ones included. Only those are suggested.
"""

import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from harness import DATA, header, row

import landloom
from landloom.accuracy.scores import confusion_matrix
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.fusion.fuse import Fusion
from landloom.fusion.session import LabellingSession
from landloom.learning.folds import region_folds
from landloom.project.loading import load_project
from landloom.project.sources import gather_evidence

CAMBRIDGE = DATA / "places" / "cambridge_ma"
SOURCES = {"buildings": CAMBRIDGE / "buildings.gpkg", "context": CAMBRIDGE / "zoning.gpkg"}
TOWNS = ("mt_malta", "de_lauf", "us_reisterstown")  # those with the most zones
SCORES = ("macro-F1", "by area", "by count")
DRAWS = 3


class Place:
    """A place's evidence, gathered once, on a legend of its true classes' bare names."""

    def __init__(self, regions: gpd.GeoDataFrame, **keywords: object) -> None:
        regions = regions.reset_index(drop=True)
        self.truth, self.shapes = regions["land_use"], regions[["geometry"]]
        legend = {"classes": {name: {} for name in sorted(self.truth.dropna().unique())}}
        project = load_project(self.shapes, {"legend": legend, **keywords}, (), Summary())
        found = gather_evidence(project, Run(workers=1), Summary())
        self.study, self.evidence, self.options = found.study, found.evidence, project.fusion

    def map(self, rows: list[int], origin: str, **options: object) -> pd.DataFrame:
        known = self.truth.where(self.truth.index.isin(rows))
        folds = region_folds(self.study.regions.to_numpy(), known, 0)
        study = replace(self.study, known=known, folds=folds, origin=pd.Series(origin, known.index))
        return Fusion(study, self.evidence, self.options.model_copy(update=options)).run(Summary())

    def score(self, columns: pd.DataFrame, without: Iterable[int] = ()) -> np.ndarray:
        scored = self.truth.notna() & ~self.truth.index.isin(without)
        labels, truth = columns["label"][scored], self.truth[scored]
        by_area = np.average(labels == truth, weights=columns["area_m2"][scored].fillna(0))
        return np.array([confusion_matrix(labels, truth).macro_f1, by_area, (labels == truth).mean()])

    def suggested(self, size: int, rounds: int, **options: object) -> np.ndarray:
        skip, rows = pd.DataFrame({"row": np.flatnonzero(self.truth.isna()) + 1}), []
        for _ in range(rounds):
            table = self.shapes.join(self.map(rows, "suggested", **options))
            chosen = landloom.suggest(table, size=size, skip=skip if len(skip) else None, workers=1)
            rows += (chosen.table["row"] - 1).tolist()
        return self.score(self.map(rows, "suggested", **options))

    def at_random(self, size: int) -> np.ndarray:
        draws = (self.truth.dropna().sample(size, random_state=seed).index for seed in range(DRAWS))
        return np.mean([self.score(self.map(list(rows), "known")) for rows in draws], axis=0)


def cambridge() -> None:
    place = Place(gpd.read_file(CAMBRIDGE / "parcels.gpkg"), **SOURCES)
    header("Cambridge", *SCORES)
    row("no labels", *place.score(place.map([], "known")))
    row("4 rounds of 50 suggested", *place.suggested(50, 4))
    for size in (200, 1000):
        row(f"{size:,} at random", *place.at_random(size))


def elsewhere() -> None:
    header(
        "place", "labels", *(f"{kind}: {name}" for kind in ("suggested", "twice as many") for name in SCORES)
    )
    buildings = gpd.read_parquet(DATA / "places" / "barcelona_es" / "buildings.parquet")
    places = {"barcelona": (buildings, buildings[["geometry", "levels"]], 50)}
    for town in TOWNS:
        folder = DATA / "towns" / town
        places[town] = (gpd.read_parquet(folder / "zones.parquet"), folder / "town.osm.pbf", 10)
    for name, (regions, footprints, size) in places.items():
        place = Place(regions, buildings=footprints)
        row(name, 4 * size, *place.suggested(size, 4), *place.at_random(8 * size))


def transfer() -> None:
    parcels = gpd.read_file(CAMBRIDGE / "parcels.gpkg")
    x = parcels.to_crs(26986).centroid.x
    west, east = (Place(parcels[side], **SOURCES) for side in (x <= x.median(), x > x.median()))
    header("east Cambridge", *SCORES)
    with tempfile.TemporaryDirectory() as folder:
        west.map(list(west.truth.index), "known", save_model=(model := Path(folder, "west.model")))
        row("the west's model", *east.score(east.map([], "known", model=model)))
        row("and 3 rounds of 40 suggested", *east.suggested(40, 3, model=model))
    row("the same loop with no model", *east.suggested(40, 3))


def speed() -> None:
    """What `landloom review` waits for, in CPU seconds on one thread."""
    place = Place(gpd.read_file(CAMBRIDGE / "parcels.gpkg"), **SOURCES)
    session = LabellingSession(place.study, place.evidence, place.options)
    session.suggest(1)
    header("labels so far", "relearn with folds", "relearn after one more", "rank the next 20")
    for size, origin in ((200, "suggested"), (9000, "known")):
        labels = {
            row: (name, origin) for row, name in place.truth.dropna().sample(size, random_state=0).items()
        }
        times = [time.process_time()]
        for given in (dict(list(labels.items())[1:]), labels):
            session.update(given)
            times.append(time.process_time())
        session.suggest(20)
        row(size, *np.diff([*times, time.process_time()]))


PARTS = {"cambridge": cambridge, "elsewhere": elsewhere, "transfer": transfer, "speed": speed}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
