"""Accuracy and speed of the building source.

python benchmarks/buildings.py skeleton speed scale paper
python training/buildings.py --folds build/folds
python benchmarks/buildings.py accuracy context --folds build/folds
"""

import argparse
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from harness import DATA, copies, header, landloom, python, row

from landloom import label_buildings
from landloom.accuracy.scores import calibration_error, confusion_matrix
from landloom.core.crs import to_metric
from landloom.io import osm
from landloom.regions.outlines import centres
from landloom.sources.buildings.measures import straight_skeleton
from landloom.sources.buildings.tags import CLASS_OF, kinds_of_tags

PLACES = sorted((DATA / "buildings").glob("*.parquet"))
LARGEST = DATA / "buildings" / "us_newport_news.parquet"
MOMEPY = """
import geopandas, libpysal, momepy
buildings = geopandas.read_parquet({path!r})
buildings = buildings.to_crs(buildings.estimate_utm_crs())
buildings.geometry = buildings.make_valid()
buildings = buildings[buildings.geom_type == "Polygon"].reset_index(drop=True)
cells = momepy.morphological_tessellation(buildings, clip=momepy.buffered_limit(buildings, 50))
libpysal.graph.Graph.build_contiguity(cells, rook=False)
for name in ["circular_compactness", "square_compactness", "convexity", "rectangularity", "shape_index",
             "corners", "squareness", "equivalent_rectangular_index", "elongation", "orientation"]:
    getattr(momepy, name)(buildings)
"""


def model_without(place: str, folds: Path) -> Path:
    """The model that never saw a place."""
    return folds / f"{place}.npz"


def known_blocks(place: gpd.GeoDataFrame, seed: int) -> pd.Series:
    """The labels in randomly drawn 500 m squares that together hold a fifth of them."""
    cell = pd.factorize(
        centres(to_metric(place.geometry).to_numpy()) // 500 @ [1, 1e6], use_na_sentinel=False
    )[0]
    labels = np.bincount(cell, place["use"].notna())
    order = np.random.default_rng(seed).permutation(len(labels))
    drawn = order[: np.abs(labels[order].cumsum() - labels.sum() / 5).argmin() + 1]
    return place["use"].where(np.isin(cell, drawn))


def scores(shapes: gpd.GeoSeries, truth: pd.Series, **settings: object) -> list[float]:
    """Macro-F1, accuracy, the accuracy of "all residential", and calibration error."""
    table = label_buildings(shapes, workers=1, **settings).table
    scored = truth.notna() & (table["decided_by"] != "known")
    table, truth = table[scored], truth[scored]
    matrix, labelled = confusion_matrix(table["label"], truth), table["label"].notna()
    error = calibration_error(table["confidence"][labelled], (table["label"] == truth)[labelled])
    return [matrix.macro_f1, matrix.overall_accuracy, float((truth == "residential").mean()), error]


def accuracy(arguments: argparse.Namespace) -> None:
    results = {}
    for path in PLACES:
        place, model = gpd.read_parquet(path), model_without(path.stem, arguments.folds)
        shapes, truth = place.geometry, place["use"]
        draws = [known_blocks(place, seed) for seed in range(arguments.draws)]
        results["geometry", path.stem] = scores(shapes, truth, model=model)
        results["20% known", path.stem] = np.mean(
            [scores(shapes, truth, model=model, known=k) for k in draws], 0
        )
    print_scores(results)


def paper(_: argparse.Namespace) -> None:
    results = {}
    for path in PLACES:
        place = gpd.read_parquet(path)
        for name, no_field in (("paper", False), ("paper, no field", True)):
            results[name, path.stem] = scores(place.geometry, place["use"], method="paper", no_field=no_field)
    print_scores(results)


def print_scores(results: dict) -> None:
    for method, table in pd.DataFrame(results).T.groupby(level=0, sort=False):
        header(method, "macro-F1", "accuracy", "all residential", "calibration error")
        for (_, name), values in table.iterrows():
            row(name, *values)
        row("mean", *table.mean())


def context(arguments: argparse.Namespace) -> None:
    """An extract's streets, points and land uses as context, scored against its buildings' own tags."""
    header("extract", "macro-F1, geometry", "with context", "accuracy, geometry", "with context")
    for path in sorted((DATA / "buildings").glob("*.osm.pbf")):
        place, model = osm.read_footprints(path), model_without(path.name.split(".")[0], arguments.folds)
        plain, hinted = (
            scores(place.geometry, kinds_of_tags(place).map(CLASS_OF), model=model, context=c)
            for c in ([], path)
        )
        row(path.name, plain[0], hinted[0], plain[1], hinted[1])


def skeleton(_: argparse.Namespace) -> None:
    from compas_cgal import _straight_skeleton_2 as cgal

    shapes = np.concatenate([to_metric(gpd.read_parquet(path).geometry).to_numpy() for path in PLACES])
    shapes = shapely.get_parts(np.random.default_rng(0).choice(shapes, 21_000, replace=False))
    # CGAL takes only rings that do not touch.
    shapes = shapes[shapely.is_valid(shapes) & shapely.is_simple(shapely.boundary(shapes))][:20_000]
    shapes = shapely.orient_polygons(shapely.remove_repeated_points(shapes))
    theirs, their_s = [], 0.0
    for shape in shapes:
        shell, *holes = (shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(shape))
        shell, *holes = (np.column_stack([ring, np.zeros(len(ring))]) for ring in (shell, *holes))
        started = time.process_time()
        found = cgal.create_interior_straight_skeleton_with_holes(shell, holes)
        their_s += time.process_time() - started
        points, numbers, arcs, kinds = map(np.asarray, found)
        xy = np.zeros((numbers.max() + 1, 2))
        xy[numbers] = points[:, :2]
        theirs.append(shapely.multilinestrings(xy[arcs[kinds.ravel() != 2]]))

    straight_skeleton(shapes[:1])
    started = time.process_time()
    ours = straight_skeleton(shapes)
    our_s = time.process_time() - started
    distance = shapely.hausdorff_distance(ours, theirs)
    header("footprints", "within 25 cm", "within 1 mm", "CPU s", "CGAL's", "ratio")
    row(
        len(shapes),
        int((distance <= 0.25).sum()),
        int((distance <= 0.001).sum()),
        our_s,
        their_s,
        their_s / our_s,
    )


def label(path: Path, folder: str):
    return landloom("buildings", "label", path, "-o", Path(folder, "out.gpkg"), "--overwrite")


def speed(_: argparse.Namespace) -> None:
    header("footprints", "command, CPU s", "wall s", "Python call, CPU s", "momepy, CPU s", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        small = DATA / "buildings" / "small" / "us_boston.parquet"
        label(small, folder)  # compiles the kernels
        for path in (small, LARGEST):
            command = label(path, folder)
            call = python(f"import landloom; landloom.label_buildings({str(path)!r})")
            peer = python(MOMEPY.format(path=str(path)))
            row(path.stem, command.cpu_s, command.wall_s, call.cpu_s, peer.cpu_s, peer.cpu_s / command.cpu_s)


def scale(_: argparse.Namespace) -> None:
    """Copies of the largest place, side by side."""
    header("footprints", "CPU s", "CPU s per 100,000", "peak MB")
    place = to_metric(gpd.read_parquet(LARGEST)[["geometry"]])
    with tempfile.TemporaryDirectory() as folder:
        for count in (100_000, 1_000_000):
            path = Path(folder, "copies.parquet")
            copies(place, count // len(place) + 1, 35_000)[:count].to_crs(4326).to_parquet(path)
            cost = label(path, folder)
            row(f"{count:,}", cost.cpu_s, cost.cpu_s / count * 1e5, cost.peak_mb)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (skeleton, speed, scale, paper, accuracy, context)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["skeleton", "speed"], help=", ".join(parts))
    parser.add_argument("--folds", type=Path, help="the folder that training/buildings.py --folds wrote")
    parser.add_argument("--draws", type=int, default=2, help="draws of known blocks for each place")
    arguments = parser.parse_args()
    if {"accuracy", "context"} & set(arguments.parts) and arguments.folds is None:
        parser.error("accuracy and context need --folds")
    for name in arguments.parts:
        parts[name](arguments)
