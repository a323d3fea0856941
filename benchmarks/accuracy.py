"""Coverage of the 95% intervals on Cambridge's parcels, and the speed of `assess` and `sample`.

Usage: python benchmarks/accuracy.py [coverage|districts|speed]
"""

import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from harness import DATA, header, landloom, measure, python, row
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from landloom import assess, sample
from landloom.accuracy.districts import MIN_UNITS, domain_areas
from landloom.accuracy.estimates import estimate, expand
from landloom.accuracy.options import SampleOptions
from landloom.accuracy.sampling import plan_regions
from landloom.accuracy.scores import confusion_matrix

SAMPLES, SIZE = 1000, 500
BY_HAND = """
import rasterio
from sklearn.metrics import confusion_matrix
confusion_matrix(*(rasterio.open(path).read(1).ravel() for path in {paths}))
"""


def cambridge():
    """The labelled parcels, and three maps of them that err in different ways."""
    parcels = gpd.read_file(DATA / "places/cambridge_ma/parcels.gpkg").dropna(subset="land_use")
    parcels = parcels[parcels.area > 0].reset_index(drop=True)
    truth, rng = parcels.land_use.to_numpy(str), np.random.default_rng(0)
    shape = np.column_stack([parcels.area, parcels.length, parcels.convex_hull.area / parcels.area])
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    return parcels, {
        "forest on parcel shape": cross_val_predict(forest, shape, truth, cv=PredefinedSplit(parcels.fold)),
        "all residential": np.full(len(truth), "residential"),
        "15% random labels": np.where(
            rng.random(len(truth)) < 0.15, rng.choice(np.unique(truth), len(truth)), truth
        ),
    }


def expansion(plan, drawn, amounts):
    used, stratum = np.unique(plan.stratum[drawn], return_inverse=True)
    chance = plan.chance[drawn]
    return expand(stratum, amounts[drawn] / chance, np.bincount(plan.stratum, amounts)[used], chance)


def coverage():
    parcels, maps = cambridge()
    area = parcels.geometry.make_valid().area.to_numpy()
    largest = parcels.area.groupby(parcels.land_use).sum().nlargest(3).index
    header("map", "accuracy by area", "mean half-width", "covered: accuracy", *largest)
    for name, labels in maps.items():
        targets = [
            (labels == parcels.land_use).to_numpy(),
            *((parcels.land_use == c).to_numpy() for c in largest),
        ]
        truths = np.array([np.average(target, weights=area) for target in targets])
        plan = plan_regions(np.unique(labels, return_inverse=True)[1], area, SIZE, SampleOptions().per_class)
        results = []
        for seed in range(SAMPLES):
            drawn = plan.draw(np.random.default_rng(seed))
            design = expansion(plan, drawn, area)
            results.append([design.share(target[drawn]) for target in targets])
        shares, margins = np.transpose(results)

        # The loop skips the reading of shapes. Check that it is otherwise what the two commands do.
        mapped = parcels.assign(label=labels)
        whole = assess(mapped, sample(mapped, size=SIZE, seed=0), column="land_use")
        assert np.allclose(
            [whole.area_weighted_accuracy, whole.area_weighted_accuracy_ci95], results[0][0], atol=1e-3
        )
        row(name, truths[0], margins[0].mean(), *(np.abs(shares.T - truths) <= margins.T).mean(axis=0))


def by_district():
    """How often the intervals of districts' class areas cover the truth, for strips of equal width."""
    parcels, maps = cambridge()
    area, truth = parcels.geometry.make_valid().area.to_numpy(), parcels.land_use.to_numpy(str)
    names, east = np.unique(truth), parcels.centroid.x.to_numpy()
    # Errors that gather in one district are the hard case.
    maps["the east all residential"] = np.where(east > np.quantile(east, 0.8), "residential", truth)
    header("map", "districts", "estimated", "covered: mean", "lowest", "half-width, share of district")
    for (name, labels), count in product(maps.items(), (5, 25)):
        districts = pd.cut(east, count, labels=False)
        plan = plan_regions(np.unique(labels, return_inverse=True)[1], area, SIZE, SampleOptions().per_class)
        mapped, true = (
            pd.crosstab(districts, side, area / 1e4, aggfunc="sum").reindex(columns=names).fillna(0)
            for side in (labels, truth)
        )
        covered, widths = {district: [] for district in true.index}, []
        for seed in range(SAMPLES // 5):
            drawn = plan.draw(np.random.default_rng(seed))
            design = expansion(plan, drawn, area)
            units = pd.DataFrame({"mapped": labels[drawn], "reference": truth[drawn]})
            for district in np.flatnonzero(np.bincount(districts[drawn]) >= MIN_UNITS):
                areas, margins = domain_areas(
                    mapped.loc[district], districts[drawn] == district, units, design
                )
                truths = true.loc[district].to_numpy()
                covered[district].append((np.abs(areas - truths) <= margins + 1e-9)[truths > 0])
                widths.append(margins.mean() / truths.sum())
        rates = np.concatenate([np.mean(hits, axis=0) for hits in covered.values() if len(hits) >= 100])
        estimated = len(widths) / (SAMPLES // 5) / count
        row(name, count, estimated, rates.mean(), rates.min(), np.mean(widths))


def by_class():
    """How often the intervals of precision and recall cover the truth, over all classes and in the worst."""
    parcels, maps = cambridge()
    area, truth = parcels.geometry.make_valid().area.to_numpy(), parcels.land_use.to_numpy(str)
    keys = ("precision", "recall", "area_precision", "area_recall")
    header("map", *(f"{key}: mean, worst class" for key in keys))
    for name, labels in maps.items():
        counted, measured = (confusion_matrix(labels, truth, weights=weights) for weights in (None, area))
        truths = np.array([counted.precision, counted.recall, measured.precision, measured.recall]).T
        plan = plan_regions(np.unique(labels, return_inverse=True)[1], area, SIZE, SampleOptions().per_class)
        covered = np.full((SAMPLES, *truths.shape), np.nan)
        for seed in range(SAMPLES):
            drawn = plan.draw(np.random.default_rng(seed))
            designs = (expansion(plan, drawn, amounts) for amounts in (np.ones(len(area)), area))
            for found, entry in estimate(labels[drawn], truth[drawn], *designs)["classes"].items():
                code = counted.classes.index(found)
                for k, key in enumerate(keys):
                    if entry[key] is not None:
                        covered[seed, code, k] = abs(entry[key] - truths[code, k]) <= entry[f"{key}_ci95"]
        shares = pd.DataFrame(np.ma.masked_invalid(covered).mean(axis=0))
        row(name, *(f"{column.mean():.2f}, {column.min():.2f}" for _, column in shares.items()))


def class_rasters(folder, side):
    """A map and a reference of eight classes in patches, which disagree on a fifth of the pixels."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 8, (side // 20, side // 20), np.uint8).repeat(20, 0).repeat(20, 1)
    noise = rng.integers(0, 36, (side // 4, side // 4), np.uint8).repeat(4, 0).repeat(4, 1)
    paths = [str(folder / f"{name}{side}.tif") for name in ("map", "truth")]
    profile = {"crs": "EPSG:32633", "transform": Affine(10, 0, 5e5, 0, -10, 5e6), "dtype": "uint8"}
    for path, codes in zip(paths, (np.where(noise < 8, noise, truth), truth), strict=True):
        with rasterio.open(
            path, "w", "GTiff", side, side, 1, tiled=True, compress="deflate", **profile
        ) as file:
            file.write(codes, 1)
    return paths


def grass_kappa(folder, paths):
    project = folder / f"grass{Path(paths[0]).stem}"
    measure("grass", "-c", paths[0], "-e", project)
    steps = f"r.external {paths[0]} out=a; r.external {paths[1]} out=b; r.kappa classification=a reference=b"
    return measure("grass", project / "PERMANENT", "--exec", "sh", "-c", steps, env={"GRASS_VERBOSE": "0"})


def speed(folder):
    header("job", "CPU s", "peak MB", "peer", "its CPU s", "its peak MB")
    parcels, maps = cambridge()
    parcels.assign(label=maps["forest on parcel shape"]).to_file(folder / "map.gpkg")
    jobs = {
        "sample, 9,442 parcels": ("sample", folder / "map.gpkg", "-o", folder / "sample.gpkg"),
        "assess that sample": ("assess", folder / "map.gpkg", folder / "sample.gpkg", "--column", "land_use"),
    }
    for name, arguments in jobs.items():
        cost = landloom(*arguments, "--json")
        row(name, cost.cpu_s, cost.peak_mb, "", "", "")
    for side in (2000, 10_000):
        paths, size = class_rasters(folder, side), f"{side**2 // 10**6} Mpixel"
        ours = landloom("assess", *paths, "--json")
        peers = {"rasterio and scikit-learn": python(BY_HAND.format(paths=paths))}
        if shutil.which("grass"):
            peers["GRASS r.kappa"] = grass_kappa(folder, paths)
        for peer, cost in peers.items():
            row(f"assess, two rasters of {size}", ours.cpu_s, ours.peak_mb, peer, cost.cpu_s, cost.peak_mb)
        cost = landloom("sample", paths[0], "-o", folder / f"{side}.gpkg", "--json")
        row(f"sample, {size}", cost.cpu_s, cost.peak_mb, "", "", "")


if __name__ == "__main__":
    asked = sys.argv[1:] or ["coverage", "districts", "speed"]
    if "coverage" in asked:
        coverage()
        by_class()
    if "districts" in asked:
        by_district()
    if "speed" in asked:
        with tempfile.TemporaryDirectory() as scratch:
            speed(Path(scratch))
