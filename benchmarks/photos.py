"""Accuracy and speed of the photo source, beside ResNet-50 with a linear SVM ("the recipe").

python benchmarks/photos.py WORK_FOLDER [places] [scenes] [campus] [streets] [label] [large] [rerun]

Staged campuses and the recipe's results are kept in the work folder. A first full run takes about
an hour of CPU time.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from harness import DATA, SHARED, header, landloom, measure, row
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.svm import LinearSVC

from landloom import label_photos, map_land_use
from landloom.accuracy.scores import calibration_error
from landloom.io.cache import cache_folder

RECIPE = (sys.executable, Path(__file__).with_name("photo_recipe.py"))


def photo_set(name: str) -> pd.DataFrame:
    table = pd.read_csv(DATA / "photos" / name / "labels.csv")
    return table.assign(file=[str(DATA / "photos" / name / file) for file in table.file])


def score(table: pd.DataFrame) -> tuple[float, float]:
    right = table.label == table.land_use
    return 100 * right.mean(), calibration_error(table.confidence.fillna(0), right)


def places(work: Path) -> None:
    """Real street photos with independent labels, of which none is given."""
    header("place", "evidence", "regions", "labelled", "right", "macro-F1", "calibration error")
    classes = ["residential", "commercial", "public"]

    def add(place: str, evidence: str, table: pd.DataFrame, truth: pd.Series, *, of_labelled=False) -> None:
        table = table.loc[truth.index].assign(land_use=truth)
        labelled = table.dropna(subset="label")
        scored = labelled if of_labelled else table.fillna({"label": ""})
        f1 = f1_score(scored.land_use, scored.label, labels=classes, average="macro")
        row(place, evidence, len(table), len(labelled), score(scored)[0] / 100, f1, score(labelled)[1])

    folder = DATA / "places/raleigh_uses"
    regions = gpd.read_file(folder / "regions.gpkg")
    table = map_land_use(regions[["geometry"]], photos=folder / "photos.csv").table
    add("Raleigh", "photos", table, regions.land_use)
    west = regions.centroid.x < regions.centroid.x.median()
    for name, half in {"west": west, "east": ~west}.items():
        add(f"Raleigh, {name}", "photos", table, regions.land_use[half])

    folder = DATA / "places/barcelona_es"
    buildings = gpd.read_parquet(folder / "buildings.parquet")
    truth = buildings.land_use[buildings.near_camera & buildings.land_use.isin(classes)]
    photos, footprints = {"photos": folder / "photos.csv"}, {"buildings": buildings[["levels", "geometry"]]}
    for name, sources in {"photos": photos, "footprints": footprints, "both": photos | footprints}.items():
        table = map_land_use(buildings[["geometry"]], **sources).table
        add("Barcelona", name, table, truth, of_labelled=name == "photos")


def scenes(work: Path) -> None:
    header("photos", "method", "right, %", "calibration error")
    eight, streets = photo_set("miniplaces").query("paper8 == 1"), photo_set("street_shenzhen")
    row("MiniPlaces", "no examples", *score(label_photos(eight, legend="campus").table))
    row("SUN", "no examples", *score(label_photos(photo_set("sun"), legend="campus").table))
    few = eight.groupby("land_use").head(5)
    row("MiniPlaces", "5 examples a class", *score(label_photos(eight.drop(few.index), examples=few).table))
    methods = {"examples": {}, "paper": {"method": "paper"}, "paper, flat": {"method": "paper", "flat": True}}
    for name, table, folds in (
        ("MiniPlaces", eight, StratifiedKFold(5, shuffle=True, random_state=0).split(eight, eight.land_use)),
        ("Shenzhen", streets, GroupKFold(5).split(streets, groups=streets.cell)),
    ):
        folds = list(folds)
        for method, options in methods.items():
            parts = [
                label_photos(table.iloc[test], examples=table.iloc[train], **options) for train, test in folds
            ]
            row(name, method, *score(pd.concat(part.table for part in parts)))
        if not (work / f"{name}.npy").exists():
            table.to_csv(work / f"{name}.csv")
            measure(*RECIPE, "label", work / f"{name}.csv", work / f"{name}.npy")
        labels = cross_val_predict(
            LinearSVC(), np.load(work / f"{name}.npy"), table.land_use.tolist(), cv=folds
        )
        row(name, "the recipe", 100 * (labels == table.land_use).mean(), "")
    fifteen = label_photos(photo_set("scene15").dropna()).table
    row("Fifteen Scenes", "indoor or outdoor", 100 * (fifteen.setting == fifteen.indoor_outdoor).mean(), "")


def stage(folder: Path, seed: int, photos: int = 6000) -> Path:
    if not (folder / "regions.gpkg").exists():
        sets = [DATA / "buildings/pt_porto.osm.pbf", DATA / "photos/miniplaces", DATA / "photos/sun"]
        tool = [sys.executable, SHARED / "tools/stage_campus.py", *sets]
        subprocess.run([*tool, "-o", folder, f"--seed={seed}", f"--photos={photos}"], check=True, stdout=2)
    return folder


def photographed(folder: Path) -> pd.Series:
    """The true class of each region that contains a photo."""
    regions, photos = gpd.read_file(folder / "regions.gpkg"), pd.read_csv(folder / "photos.csv")
    points = gpd.GeoSeries.from_xy(photos.lon, photos.lat, crs=4326).to_crs(regions.crs)
    return pd.read_csv(folder / "truth.csv").land_use[
        np.unique(points.sindex.query(regions.geometry, "contains")[0])
    ]


def campus(work: Path) -> None:
    """The slow methods, which encode every photo in a region at full size, run on the first seed only."""
    header("staged campus, seed", "method", "regions right, %", "calibration error")
    for seed in range(3):
        folder = stage(work / f"c{seed}", seed)
        truth, taught = photographed(folder), {"examples": folder / "examples.csv"}
        methods = {"no examples": {}, "examples": taught}
        if seed == 0:
            methods |= {
                "paper": taught | {"method": "paper"},
                "paper, flat": taught | {"method": "paper", "flat": True},
            }
        for method, options in methods.items():
            photos = {"path": folder / "photos.csv"} | options
            table = map_land_use(folder / "regions.gpkg", photos=photos, legend="campus").table
            row(seed, method, *score(table.loc[truth.index].assign(land_use=truth)))
    if not (work / "recipe.csv").exists():
        measure(*RECIPE, "map", work / "c0", work / "recipe.csv")
    truth, labels = photographed(work / "c0"), pd.read_csv(work / "recipe.csv", index_col="id").label
    row(0, "the recipe", 100 * (labels.reindex(truth.index) == truth).mean(), "")


def cold(*arguments: object):
    """Run a command with the encoder downloaded but no embedding cached."""
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "encoders").symlink_to(cache_folder("encoders"))
        return landloom(*arguments, "--overwrite", "--json", env={"LANDLOOM_CACHE": cache})


def streets(work: Path) -> None:
    """The whole command on real street photos, against nothing but ResNet-50's forward passes over them."""
    header("`map`", "photos", "encoded", "CPU s", "MB", "ResNet-50: CPU s", "ratio")
    for name, regions in {"raleigh_uses": "regions.gpkg", "barcelona_es": "buildings.parquet"}.items():
        regions, photos = DATA / "places" / name / regions, DATA / "places" / name / "photos.csv"
        peer = float(measure(*RECIPE, "forward", photos).stdout)
        sources = {name: []}
        if regions.stem == "buildings":
            gpd.read_parquet(regions, columns=["levels", "geometry"]).to_parquet(work / "footprints.parquet")
            sources["with footprints"] = ["--buildings", work / "footprints.parquet"]
        for title, others in sources.items():
            ours = cold("map", regions, "--photos", photos, *others, "-o", work / "streets")
            found = json.loads(ours.stdout)["sources"]["photos"]
            counts = found["photos"], found["views_encoded"]
            row(title, *counts, ours.cpu_s, ours.peak_mb, peer, peer / ours.cpu_s)


def label(work: Path) -> None:
    header("`photos label`", "CPU s", "MB", "transformers: CPU s", "MB", "ratio")
    pd.concat([photo_set("miniplaces")[:150], photo_set("sun")[:50]]).to_csv(work / "scenes.csv")
    ours = cold("photos", "label", work / "scenes.csv", "-o", work / "labels.csv")
    peer = measure(*RECIPE, "siglip", work / "scenes.csv")
    row("200 scene photos", ours.cpu_s, ours.peak_mb, peer.cpu_s, peer.peak_mb, peer.cpu_s / ours.cpu_s)


def large(work: Path) -> None:
    """The recipe is timed on 400 of its photos, and scaled to all of them."""
    folder = stage(work / "large", 0, 52_000)
    peer = measure(*RECIPE, "map", folder, work / "large.csv", 400)
    inside, undone = map(float, peer.stdout.split())
    header(
        f"`map`, {inside:,.0f} photos in regions",
        "CPU s",
        "MB",
        "encoded",
        "right, %",
        "recipe: CPU s",
        "ratio",
    )
    photos = ["--photos", folder / "photos.csv", "--set", f"photos.examples={folder / 'examples.csv'}"]
    for name, source in {"no examples": photos[:2], "examples": photos}.items():
        ours = cold("map", folder / "regions.gpkg", *source, "--legend", "campus", "-o", work / "map")
        encoded = json.loads(ours.stdout)["sources"]["photos"]["views_encoded"]
        truth, table = photographed(folder), gpd.read_file(work / "map/landuse.gpkg", layer="regions")
        right = 100 * (table.label[truth.index] == truth).mean()
        row(
            name,
            ours.cpu_s,
            ours.peak_mb,
            encoded,
            right,
            peer.cpu_s + undone,
            (peer.cpu_s + undone) / ours.cpu_s,
        )


def rerun(work: Path) -> None:
    header("warm", "wall s", "CPU s")
    place = DATA / "places/raleigh_nc"
    raleigh = [
        "map",
        place / "parcels.gpkg",
        "--photos",
        place / "photos.csv",
        "-o",
        work / "raleigh",
        "--overwrite",
    ]
    for name, arguments in {"Raleigh map": raleigh, "--help": ["--help"]}.items():
        best = min((landloom(*arguments) for _ in range(3)), key=lambda cost: cost.wall_s)
        row(name, best.wall_s, best.cpu_s)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (places, scenes, campus, streets, label, large, rerun)}
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]).resolve())
