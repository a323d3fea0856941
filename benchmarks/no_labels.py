"""Maps made with no known labels, scored on real places that the model never saw.

python training/buildings.py --folds build/folds
python benchmarks/no_labels.py towns cambridge barcelona --folds build/folds

A region with no label counts as wrong. The calibration error is over those that have one.
"""

import argparse
from pathlib import Path

import geopandas as gpd
import pandas as pd
from harness import DATA, header, row

from landloom import map_land_use
from landloom.accuracy.scores import calibration_error

COLUMNS = ("regions", "labelled", "macro-F1", "by count", "by area", "calibration error")


def score(name: str, table: pd.DataFrame, truth: pd.Series) -> None:
    """Print one row. Macro-F1 is over the classes of the truth."""
    table, truth = table[truth.notna()], truth.dropna()
    right, labelled, area = table["label"] == truth, table["label"].notna(), table["area_m2"]
    f1 = [
        2 * right[truth == k].sum() / ((truth == k).sum() + (table["label"] == k).sum()) for k in set(truth)
    ]
    error = calibration_error(table["confidence"][labelled], right[labelled])
    row(
        name,
        len(table),
        labelled.mean(),
        sum(f1) / len(f1),
        right.mean(),
        area[right].sum() / area.sum(),
        error,
    )


def towns(arguments: argparse.Namespace) -> None:
    """All towns' zones together, each mapped by the model that left it out."""
    header("towns", *COLUMNS)
    for name, ignore_tags in (("with tags", False), ("--ignore-tags", True)):
        tables = []
        for folder in sorted(path.parent for path in (DATA / "towns").glob("*/zones.parquet")):
            zones = gpd.read_parquet(folder / "zones.parquet")
            buildings = {"path": folder / "town.osm.pbf", "model": arguments.folds / f"{folder.name}.npz"}
            result = map_land_use(
                zones[["geometry"]], buildings=buildings, ignore_tags=ignore_tags, workers=1
            )
            tables.append(result.table.drop(columns="geometry").assign(truth=zones["land_use"]))
        table = pd.concat(tables, ignore_index=True)
        score(name, table, table["truth"])


def cambridge(_: argparse.Namespace) -> None:
    """The parcels that the assessor calls residential, commercial, industrial or institutional."""
    place = DATA / "places" / "cambridge_ma"
    parcels = gpd.read_file(place / "parcels.gpkg")
    uses = parcels["land_use"].replace("institutional", "public")
    truth = uses.where(uses.isin(["residential", "commercial", "industrial", "public"]))
    header("Cambridge", *COLUMNS)
    result = map_land_use(parcels[["geometry"]], buildings=place / "buildings.gpkg", workers=1)
    score("footprints", result.table, truth)


def barcelona(_: argparse.Namespace) -> None:
    """Each footprint as a region. The homes, commerce and public buildings near a camera are scored."""
    rows = gpd.read_parquet(DATA / "places" / "barcelona_es" / "buildings.parquet")
    truth = rows["land_use"].where(rows["near_camera"] & (rows["land_use"] != "industrial"))
    header("Barcelona", *COLUMNS)
    for name, columns in (("footprints", ["geometry"]), ("with floors", ["geometry", "levels"])):
        score(name, map_land_use(rows[["geometry"]], buildings=rows[columns], workers=1).table, truth)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (towns, cambridge, barcelona)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cambridge", "barcelona"], help=", ".join(parts))
    parser.add_argument("--folds", type=Path, help="the folder that training/buildings.py --folds wrote")
    arguments = parser.parse_args()
    if "towns" in arguments.parts and arguments.folds is None:
        parser.error("towns needs --folds")
    for name in arguments.parts:
        parts[name](arguments)
