"""Fusion on Cambridge's parcels: accuracy, calibration, time, a source of noise, and few labels.

python benchmarks/fusion.py [map] [noise] [labels] [scale]
"""

import json
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from harness import DATA, copies, header, landloom, row

from landloom.accuracy.scores import confusion_matrix
from landloom.api.map import SOURCES
from landloom.core.evidence import Evidence, Study
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.fusion.fuse import fuse
from landloom.fusion.options import FusionOptions
from landloom.project.plan import gather_project, make_study, open_sources
from landloom.project.study import folds_for, read_regions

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


@cache
def cambridge() -> tuple[Study, list[Evidence]]:
    """The study and its evidence. Neither source learns from the known labels, so they can be varied."""
    keywords = {"buildings": FOOTPRINTS, "context": ZONING, "known": "land_use", "folds": "fold"}
    project = gather_project(PARCELS, keywords, (), SOURCES, Summary())
    rows, shapes = read_regions(project.regions, Summary())
    study = make_study(project, rows, shapes, Run(), SOURCES, Summary())
    return study, [source.evidence() for source in open_sources(project, study, rows, SOURCES).values()]


def noise() -> None:
    study, evidence = cambridge()
    rng, count, names = np.random.default_rng(0), len(study.regions), study.legend.names
    likelihoods = pd.DataFrame(rng.dirichlet(np.ones(len(names)), count), columns=names)
    random = Evidence(
        "noise", likelihoods, np.ones(count), pd.DataFrame(rng.normal(size=(count, 30))), trust=0.95
    )
    header("sources", "by count", "by area", "macro-F1")
    for name, sources in {"footprints and zoning": evidence, "and pure noise": [*evidence, random]}.items():
        fuse(study, sources, FusionOptions(), summary := Summary())
        row(name, *map(summary.figures["cross_validation"].get, SCORES))


def few_labels() -> None:
    """Score on the labelled parcels that were not given. Pooling is scored on the same ones."""
    study, evidence = cambridge()
    truth = study.known

    def labels(given: pd.Index) -> pd.Series:
        known = truth.where(truth.index.isin(given))
        some = replace(study, known=known, folds=folds_for(None, study.regions, known, None, 0))
        return fuse(some, evidence, FusionOptions(), Summary())["label"]

    pooled, labelled = labels(pd.Index([])), truth.dropna()
    samples = {
        f"{count:,} at random": labelled.sample(count, random_state=0) for count in (10, 50, 300, 2000)
    }
    samples["5 of each class"] = labelled.groupby(labelled).sample(5, random_state=0)
    samples["30 corrections"] = labelled[(pooled != truth) & pooled.notna()].sample(30, random_state=0)
    header("known labels", "accuracy", "macro-F1", "pooling's accuracy", "pooling's macro-F1")
    for name, given in samples.items():
        scores = [
            confusion_matrix(map, truth.mask(truth.index.isin(given.index)))
            for map in (labels(given.index), pooled)
        ]
        row(name, *(figure for matrix in scores for figure in (matrix.overall_accuracy, matrix.macro_f1)))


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
