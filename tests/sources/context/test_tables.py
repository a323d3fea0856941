"""Numbers as evidence: in a table that an id joins to the regions, and in the regions' own layer."""

import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from landloom import InputError, load_legend, map_land_use
from landloom.core.evidence import Study
from landloom.core.options import Run
from landloom.sources.context.options import ContextOptions
from landloom.sources.context.source import ContextSource

USES = np.array(["residential", "commercial", "industrial"])
COLUMNS = [f"measure_{letter}" for letter in "abcdefgh"]


def lots(count):
    x, y = 500_000 + 30 * (np.arange(count) % 30), 5_000_000 + 30 * (np.arange(count) // 30)
    return gpd.GeoDataFrame(geometry=shapely.box(x, y, x + 30, y + 30), crs=32633)


@pytest.fixture(scope="module")
def town():
    """Like lots with uses at random, so that only the eight columns, each a weak sign, can tell them."""
    random = np.random.default_rng(0)
    codes = random.integers(3, size=600)
    truth = pd.Series(USES[codes])
    regions = lots(600).assign(parcel=[f"{n:03}" for n in range(600)], use=truth.where(truth.index % 2 == 0))
    means = (np.arange(8) % 3 == codes[:, None]) * 1.6
    table = pd.DataFrame((means + random.normal(size=means.shape)).round(4), columns=COLUMNS)
    return regions, table.assign(parcel=regions["parcel"]).sample(frac=1, random_state=0), truth


def accuracy(labels, truth):
    return (labels == truth)[1::2].mean()


def test_eight_predictive_columns_lift_the_map(town):
    regions, table, truth = town
    assert accuracy(map_land_use(regions, known="use").table["label"], truth) < 0.45
    joined = map_land_use(regions, context=table, known="use", id="parcel")
    assert accuracy(joined.table["label"], truth) > 0.88
    assert joined.summary.figures["sources"]["layer"]["numeric_columns"] == COLUMNS


def test_the_regions_own_columns_are_learned_from_but_not_their_labels(town):
    regions, table, truth = town
    own = regions.merge(table, on="parcel")
    result = map_land_use(own, context=own, known="use", id="parcel")
    assert (right := accuracy(result.table["label"], truth)) > 0.88
    assert result.summary.figures["cross_validation"]["overall_accuracy"] == pytest.approx(right, abs=0.05)


def test_the_command_and_the_recorded_project_give_the_map_that_python_does(town, tmp_path):
    regions, table, _ = town
    first = map_land_use(regions, tmp_path / "a", context=table.set_index("parcel"), known="use", id="parcel")
    again = map_land_use(tmp_path / "a/project.toml", tmp_path / "b")
    pd.testing.assert_series_equal(again.table["confidence"], first.table["confidence"])
    regions.to_file(tmp_path / "lots.gpkg")
    table.rename(columns={"parcel": "APN"}).to_csv(tmp_path / "tax.csv", sep=";", decimal=",", index=False)
    flags = "map lots.gpkg --context tax.csv --id parcel --set context.tax.id=APN --known use -o c"
    subprocess.run([sys.executable, "-m", "landloom", *flags.split()], cwd=tmp_path, check=True)
    written = gpd.read_file(tmp_path / "c/landuse.gpkg", layer="regions")
    np.testing.assert_allclose(written["confidence"], first.table["confidence"])


def evidence(table, ids=("007", "7", "12", None), known=None, key="parcel", **options):
    rows, labels = lots(4).assign(parcel=list(ids)), pd.Series(known, index=range(4), dtype="str")
    study = Study(rows.geometry, load_legend("urban"), labels, np.zeros(4, np.intp), Run(), rows=rows, id=key)
    return ContextSource(ContextOptions(path=table, **options), study, "tax").evidence()


def typed(folder, text):
    (folder / "tax.csv").write_text(text)
    return folder / "tax.csv"


@pytest.mark.parametrize(
    "text",
    [
        "parcel,jobs\n12,1200\n007,950\n7,\n",
        'Parcel,jobs\n12,"1,200"\n007,950\n7,NA\n',
        "Tax roll\n\nparcel;jobs\n12;1.200,0\n007;950,0\n007;950,0\n99;5\n;6\n",
    ],
)
def test_a_table_as_it_is_saved_gives_the_same_numbers(tmp_path, text):
    found = evidence(typed(tmp_path, text))
    np.testing.assert_array_equal(found.features["mean:jobs"], [950, np.nan, 1200, np.nan])
    assert not found.coverage.any()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".gpkg"])
def test_ids_that_were_saved_as_decimals_match_in_any_format(tmp_path, suffix):
    table, path = pd.DataFrame({"parcel": [12.0, 7.0, 99.0], "jobs": [1.5, 2, 3]}), tmp_path / f"tax{suffix}"
    writers = {".csv": lambda: table.to_csv(path, index=False), ".parquet": lambda: table.to_parquet(path)}
    writers.get(suffix, lambda: pyogrio.write_dataframe(table, path))()
    found = evidence(path, ids=(7, 7, 12, 13))
    np.testing.assert_array_equal(found.features["mean:jobs"], [2, 2, 1.5, np.nan])
    assert found.summary.skipped == {"values whose parcel matches no row": ["99"]}


def test_a_tables_classes_are_read_as_a_layers_are(tmp_path):
    text = "parcel,use,land_value,building_value\n7,Warehouse,1,2\n12,Church,3,4\n"
    found = evidence(typed(tmp_path, text))
    assert found.likelihoods.idxmax(axis=1)[1:3].tolist() == ["industrial", "public"]
    np.testing.assert_array_equal(found.coverage, [0, 1, 1, 0])
    found = evidence(typed(tmp_path, text), ignore=["use"])
    assert not found.coverage.any()
    assert found.summary.figures["numeric_columns"] == ["land_value", "building_value"]


def test_an_empty_column_means_that_none_holds_classes():
    regions, table = lots(2).assign(id=[1, 2]), pd.DataFrame({"id": [1], "a": "farm", "b": "shop", "n": 0.5})
    with pytest.raises(InputError, match="could be its classes"):
        map_land_use(regions, context=table)
    assert map_land_use(regions, context=table, set=['context.layer.column=""']).table["label"].isna().all()


def test_a_table_with_coordinates_is_joined_if_its_id_is_named(tmp_path):
    found = evidence(typed(tmp_path, "apn,lon,lat,jobs\n7,0,0,5\n"), id="apn")
    assert found.features.loc[1].dropna().to_dict() == {"mean:jobs": 5, "covered": 1}


@pytest.mark.parametrize(
    ("known", "text"),
    [
        (["a", "b", None, None], "parcel,label,code,jobs\n007,a,1,5\n7,b,2,6\n12,,,7\n"),
        (
            ["public", "water", "water", "public"],
            "parcel,label,jobs\n007,Public,5\n7,water,6\n12,water,7\n1,public,8",
        ),
    ],
)
def test_a_column_that_gives_away_the_labels_is_left_out(tmp_path, known, text):
    found = evidence(typed(tmp_path, text), ids=("007", "7", "12", "1"), known=known)
    assert list(found.features) == ["mean:jobs", "covered"]
    assert "label" in found.summary.notes[0]


def test_a_column_that_agrees_with_the_labels_and_goes_beyond_them_is_kept(tmp_path):
    path = typed(tmp_path, "parcel,label\n007,public\n7,water\n12,water\n")
    assert evidence(path, known=["public", "water", None, None]).coverage[2] == 1


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("parcel,jobs\n7,1\n7,2\n", "parcel", "different values to one parcel: 7"),
        ("parcel,jobs\nA1,1\n", "parcel", r"No parcel in .* \(A1\) matches"),
        ("apn,jobs\n7,1\n", "parcel", "context.tax.id=COLUMN"),
        ("parcel,jobs\n7,1\n", None, "say with --id"),
        ("parcel,name\n7,Smith\n", "parcel", "no column of numbers or classes"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(tmp_path, text, key, message):
    with pytest.raises(InputError, match=message):
        evidence(typed(tmp_path, text), key=key)
