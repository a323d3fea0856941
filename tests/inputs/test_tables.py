"""Tables as spreadsheets, GIS programs and people save them."""

import csv

import pyogrio
import pytest
import shapely

import landloom
from landloom import InputError

from .layers import LAYERS, each, labels
from .rasters import typed
from .tables import TABLES, by_lot, known, ties
from .town import TRUTH

JOINED = ("known_regions", "known_buildings", "corrections", "reference_by_id", "sample", "assessed_table")
PLACED = ("reference_points", "context_points", "image_example_points", "photos")
LONG_NAMES = {"lon": "LNG", "lat": "Latitude", "land_use": "Land use"}


def text(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\r\n", **options})


def german_excel(table):
    empty = ";" * (len(table.columns) - 1) + "\r\n"
    return f"Übersicht 2024{empty}{empty}{text(table, sep=';', decimal=',')}{empty}{empty}"


# For each, a function from a table to its text, then the file's name and encoding.
SAVED = {
    "german excel": (german_excel, "table.CSV", "cp1252"),
    "unicode text": (lambda table: text(table, sep="\t"), "table.txt", "utf-16"),
    "bom and quotes": (lambda table: text(table, quoting=csv.QUOTE_ALL), "table.csv", "utf-8-sig"),
    "typed headings": (
        lambda table: text(table.rename(columns=LONG_NAMES).rename(columns=str.title)),
        "a.csv",
    ),
    "pandas index": (lambda table: text(table, index=True), "table.csv"),
    "a column of notes": (
        lambda table: text(table.assign(notes=["seen; sure"] + [""] * (len(table) - 1))),
        "a.csv",
    ),
}


@each(TABLES)
@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it_gives_the_same_result(town, entry, way):
    write, *file = SAVED[way]
    assert entry.read(town, typed(town, write(entry.clean(town)), *file)) == entry.truth


@each(TABLES)
def test_a_workbook_gives_the_same_result(town, entry):
    pyogrio.write_dataframe(entry.clean(town), path := town.new("table.xlsx"))
    assert entry.read(town, path) == entry.truth


@each(TABLES, *JOINED)
def test_whole_numbers_written_as_decimals_still_join(town, entry):
    """ArcGIS writes a field of doubles so, and pandas any column that has a gap."""
    table = entry.clean(town)
    table = table.astype(dict.fromkeys(table.select_dtypes("integer"), float))
    assert entry.read(town, typed(town, text(table), "table.csv")) == entry.truth


@each(TABLES, *PLACED)
@pytest.mark.parametrize("names", [("X", "Y"), ("POINT_X", "POINT_Y"), ("xcoord", "ycoord")], ids="/".join)
def test_coordinates_as_qgis_and_arcgis_head_them(town, entry, names):
    table = entry.clean(town).rename(columns=dict(zip(("lon", "lat"), names, strict=True)))
    assert entry.read(town, typed(town, text(table), "table.csv")) == entry.truth


@each(TABLES, *PLACED)
def test_swapped_columns_are_named_as_the_cause(town, entry):
    table = entry.clean(town).rename(columns={"lon": "lat", "lat": "lon"})
    with pytest.raises(InputError, match=r"(?i)swap"):
        entry.read(town, typed(town, text(table), "table.csv"))


@each(TABLES, "photos", "photo_examples")
def test_backslashes_in_paths(town, entry):
    assert entry.read(town, typed(town, text(entry.clean(town)).replace("/", "\\"), "a.csv")) == entry.truth


@each(TABLES, but=["tie_points"])
def test_headings_with_no_rows_are_refused_by_name(town, entry):
    with pytest.raises(InputError, match=r"blank\.csv"):
        entry.read(town, typed(town, text(entry.clean(town)[:0]), "blank.csv"))


@each(LAYERS, "regions", "context", "image_examples", "reference", "sampled_map", "training_mask")
def test_shapes_as_wkt_need_a_crs(town, entry):
    table = entry.clean(town).to_wkt().rename(columns={"geometry": "WKT"})
    path = typed(town, text(table, sep=";"), "shapes.csv")
    with pytest.raises(InputError, match=r"shapes\.csv.*`crs`"):
        entry.read(town, path)
    assert entry.read(town, path, crs="EPSG:32633") == entry.truth


def test_an_outline_of_many_corners_fits_in_a_cell(town):
    lots = town.lots.set_geometry(
        [town.lots.geometry[0].segmentize(0.02), *town.lots.geometry[1:]], crs=town.crs
    )
    path = typed(town, text(lots.to_wkt()), "shapes.csv")
    assert LAYERS["regions"].read(town, path, crs="EPSG:32633") == LAYERS["regions"].truth


def test_ids_that_lost_their_zeros_are_reported_and_label_no_other_row(town):
    lots = town.lots.assign(lot=[f"{number:03}" for number in range(94, 106)])
    path = typed(town, text(by_lot(town).assign(lot=range(105, 93, -1))), "known.csv")
    result = landloom.map_land_use(lots, context=town.zones, known=path, id="lot", method="paper")
    assert known(result) == TRUTH[6:]
    assert {"94", "99"} <= {item for items in result.summary.skipped.values() for item in items}


def test_long_ids_in_a_workbook_keep_every_digit(town):
    lots = town.lots.assign(lot=town.lots.lot + 17_031_000_000_000)
    table = by_lot(town).assign(lot=lots.lot.astype(float))
    pyogrio.write_dataframe(table, path := town.new("known.xlsx"))
    assert (
        known(landloom.map_land_use(lots, context=town.zones, known=path, id="lot", method="paper")) == TRUTH
    )


def qgis_points(town):
    table = ties(town)
    x, y = town.place()["transform"] @ (table.column, table.row)
    table = table[["x", "y"]].set_axis(["mapX", "mapY"], axis=1).assign(sourceX=x, sourceY=y, enable=1)
    return f"#CRS: {town.lots.crs.to_wkt()}\r\n{text(table)}"


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.points", "utf-8"), ("a.points", "utf-8-sig"), ("A.POINTS", "utf-8")]
)
def test_tie_points_from_qgis(town, name, encoding):
    entry = TABLES["tie_points"]
    assert entry.read(town, typed(town, qgis_points(town), name, encoding)) == entry.truth


@pytest.mark.parametrize("content", ["", "mapX,mapY\n1,2\n"], ids=["empty", "other columns"])
def test_a_faulty_file_of_qgis_points_is_refused_by_name(town, content):
    with pytest.raises(InputError, match=r"faulty\.points"):
        TABLES["tie_points"].read(town, typed(town, content, "faulty.points"))


def test_tie_points_in_degrees_are_not_taken_for_metres(town):
    table = ties(town)
    degrees = town.layer(shapely.points(table.x, table.y)).to_crs(4326).geometry
    path = typed(town, text(table.assign(x=degrees.x, y=degrees.y)), "ties.csv")
    with pytest.raises(InputError, match="`crs`"):
        TABLES["tie_points"].read(town, path)


def test_a_thousands_comma_is_not_taken_for_a_decimal_one(found):
    """In a table whose other numbers have decimal points."""
    near_the_equator = found(32633, 500_000, 400_000)
    table = ties(near_the_equator)
    table[["x", "y"]] = table[["x", "y"]].map("{:,.0f}".format)
    with pytest.raises(InputError, match="500,025"):
        TABLES["tie_points"].read(near_the_equator, typed(near_the_equator, text(table), "ties.csv"))


def test_ids_that_a_spreadsheet_rounded_to_exponents_are_refused(town):
    table = by_lot(town).assign(lot=by_lot(town).lot.map("{:.1E}".format))
    with pytest.raises(InputError, match=r"1\.[01]E\+02"):
        TABLES["known_regions"].read(town, typed(town, text(table), "known.csv"))


def test_a_context_table_whose_classes_are_all_blank_says_so(town):
    path = typed(town, text(TABLES["context_points"].clean(town).assign(land_use="")), "places.csv")
    result = landloom.map_land_use(town.lots, context={"places": path})
    assert not labels(result) and any("places" in note for note in result.summary.notes)
