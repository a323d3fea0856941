"""How well `planning` tells Cambridge's single-family homes from its others, by the assessor's use codes.

python benchmarks/dwellings.py
"""

from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd

import landloom

PLACE = Path(__file__).resolve().parents[2] / "shared" / "data" / "places" / "cambridge_ma"
# Massachusetts' codes: one family; then condominiums, two families, three, four to eight, and more.
HOMES = {"101": "single_family"} | dict.fromkeys(("102", "104", "105", "111", "112"), "multi_family")


def report(table: pd.DataFrame, truth: pd.Series, title: str) -> None:
    said = table["label"].fillna(table.get("one_of", "none")).fillna("none")
    said = said.where(said.str.contains("family"), "another, or none")[table["decided_by"] != "known"]
    print(title, pd.crosstab(said, truth).to_string(), "", sep="\n")


def main() -> None:
    parcels = gpd.read_file(PLACE / "parcels.gpkg")
    truth = parcels["use_code"].map(HOMES)
    make = partial(
        landloom.map_land_use, parcels[["geometry"]], buildings=PLACE / "buildings.gpkg", legend="planning"
    )
    first = make().table
    report(first, truth, "No labels")
    picked = truth[first["one_of"].notna()].dropna().sample(50, random_state=0)
    labels = pd.DataFrame({"row": picked.index + 1, "label": picked.to_numpy(), "origin": "corrected"})
    report(make(known=labels).table, truth, "50 of the undecided homes, picked at random as in a review")


if __name__ == "__main__":
    main()
