"""Fusion on Cambridge's parcels: accuracy, calibration, time, a source of noise, and few labels.

python benchmarks/fusion.py [map] [noise] [labels] [scale]
"""

import json
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from harness import DATA, copies, header, landloom, row
from labelling import SCORES as LOOP_SCORES
from labelling import Place

from landloom.core.evidence import Evidence
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.fusion.fuse import Fusion
from landloom.fusion.options import FusionOptions
from landloom.project.loading import load_project
from landloom.project.sources import gather_evidence

PLACE = DATA / "places" / "cambridge_ma"
PARCELS, FOOTPRINTS, ZONING = (PLACE / f"{name}.gpkg" for name in ("parcels", "buildings", "zoning"))
SCORES = ("overall_accuracy", "area_weighted_accuracy", "macro_f1")


def whole_command() -> None:
    header(
        "Cambridge, by its folds",
        "by count",
        "by area",
        "macro-F1",
        "calibration error",
        "CPU s",
        "wall s",
        "MB",
    )
    known = ["--buildings", FOOTPRINTS, "--context", ZONING, "--known", "land_use", "--folds", "fold"]
    runs = {"footprints and zoning": [], "with the aerial corner": ["--aerial", PLACE / "aerial_1m.tif"]}
    for name, more in runs.items():
        with tempfile.TemporaryDirectory() as folder:
            cost = landloom("map", PARCELS, *known, *more, "-o", folder, "--json")
        scores = json.loads(cost.stdout)["cross_validation"]
        row(name, *map(scores.get, (*SCORES, "calibration_error")), cost.cpu_s, cost.wall_s, cost.peak_mb)
        for source, without in scores["without"].items():
            row(f"... without {source}", *map(without.get, SCORES), *[""] * 4)
    row("all residential", *map(scores["baseline"].get, SCORES), *[""] * 4)


def noise() -> None:
    keywords = {"buildings": FOOTPRINTS, "context": ZONING, "known": "land_use", "folds": "fold"}
    found = gather_evidence(load_project(PARCELS, keywords, (), Summary()), Run(), Summary())
    study, evidence = found.study, found.evidence
    rng, count, names = np.random.default_rng(0), len(study.regions), study.legend.names
    likelihoods = pd.DataFrame(rng.dirichlet(np.ones(len(names)), count), columns=names)
    random = Evidence(
        "noise", likelihoods, np.ones(count), pd.DataFrame(rng.normal(size=(count, 30))), trust=0.95
    )
    header("sources", "by count", "by area", "macro-F1")
    for name, sources in {"footprints and zoning": evidence, "and pure noise": [*evidence, random]}.items():
        Fusion(study, sources, FusionOptions()).run(summary := Summary())
        row(name, *map(summary.figures["cross_validation"].get, SCORES))


def few_labels() -> None:
    """Score on the labelled parcels that were not given. So is the map with no labels."""
    place = Place(gpd.read_file(PARCELS), buildings=FOOTPRINTS, context=ZONING)
    start, labelled = place.map([], "known"), place.truth.dropna()
    samples = {f"{n:,} at random": labelled.sample(n, random_state=0) for n in (3, 10, 50, 300, 2000)}
    samples["5 of each class"] = labelled.groupby(labelled).sample(5, random_state=0)
    wrong = (start["label"] != place.truth) & start["label"].notna()
    samples["30 corrections"] = labelled[wrong].sample(30, random_state=0)
    header("labels", *LOOP_SCORES, *(f"{name} with none" for name in LOOP_SCORES))
    for name, given in samples.items():
        learned = place.map(list(given.index), "corrected" if "corrections" in name else "known")
        row(name, *place.score(learned, given.index), *place.score(start, given.index))


def scale() -> None:
    """Copies of Cambridge side by side: a staged input, good for time and memory only."""
    header("regions", "known", "CPU s", "wall s", "MB")
    for count in (1, 5):
        with tempfile.TemporaryDirectory() as folder:
            for file in (PARCELS, FOOTPRINTS, ZONING):
                copies(gpd.read_file(file).to_crs(26986), count, 8000).to_file(Path(folder, file.name))
            parcels, footprints, zoning = (Path(folder, file.name) for file in (PARCELS, FOOTPRINTS, ZONING))
            flags = ["--buildings", footprints, "--context", zoning, "--known", "land_use", "--json"]
            cost = landloom("map", parcels, *flags, "-o", folder)
        said = json.loads(cost.stdout)
        row(said["regions"], said["known"], cost.cpu_s, cost.wall_s, cost.peak_mb)


PARTS = {"map": whole_command, "noise": noise, "labels": few_labels, "scale": scale}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
