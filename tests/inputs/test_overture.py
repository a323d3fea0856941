"""Overture's GeoParquet, with the column types of its published schema, through every command."""

import json

import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import landloom
from landloom.io.overture import is_overture, plain_columns
from landloom.io.vectors import read_vector, write_vector

from .town import TRUTH

TEXT = pa.string()
NAMES = pa.struct(
    {"primary": TEXT, "common": pa.map_(TEXT, TEXT), "rules": pa.list_(pa.struct({"value": TEXT}))}
)
TAXONOMY = pa.struct({"primary": TEXT, "hierarchy": pa.list_(TEXT), "alternates": pa.list_(TEXT)})
BUILDING = {"subtype": "residential", "class": "house", "height": 6.5, "num_floors": 2, "has_parts": False}
PLACE = {
    "categories": {"primary": "bakery", "alternate": ["cafe"]},
    "taxonomy": {"primary": "bakery", "hierarchy": ["food_and_drink", "bakery"], "alternates": None},
    "confidence": 0.9,
    "websites": ["a"],
}


def published(town, rows, kind, properties, **plain):
    """A file in its folders. The last row has none of the optional properties."""
    shapes, count = rows.geometry.to_crs(4326), len(rows)
    properties = {"names": {"primary": "Élan", "common": [("de", "Schwung")], "rules": None}, **properties}
    types = {"names": NAMES, "taxonomy": TAXONOMY, "num_floors": pa.int32()}
    columns = {
        "id": [f"08b{number}" for number in range(count)],
        "geometry": shapes.to_wkb().tolist(),
        "bbox": shapes.bounds.set_axis(["xmin", "ymin", "xmax", "ymax"], axis=1).to_dict("records"),
        "version": pa.array([1] * count, pa.int32()),
        "sources": [[{"property": "", "dataset": "OpenStreetMap", "confidence": 0.5}]] * count,
        **{key: pa.array([one] * (count - 1) + [None], types.get(key)) for key, one in properties.items()},
        **plain,
    }
    covering = {"bbox": {side: ["bbox", side] for side in ("xmin", "ymin", "xmax", "ymax")}}
    geometry = {"encoding": "WKB", "geometry_types": [], "covering": covering}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    (folder := town.new("release") / "theme=any" / f"type={kind}").mkdir(parents=True)
    pq.write_table(
        pa.table(columns, metadata={"geo": json.dumps(geo)}), path := folder / "part-0.zstd.parquet"
    )
    return path


@pytest.mark.parametrize("suffix", [None, ".parquet", ".geojson", ".gpkg", ".csv"])
def test_nested_columns_are_made_plain_from_any_format(town, suffix):
    expected = {
        "building": (town.houses, BUILDING, ["residential", "house", 6.5, 2, 0]),
        "place": (town.points, PLACE, ["food_and_drink", "bakery", 0, 0, 0.9]),
    }
    for kind, (shapes, properties, values) in expected.items():
        rows = read_vector(published(town, shapes, kind, properties))
        if suffix:
            write_vector(rows, path := town.new(f"copy{suffix}"))
            rows = read_vector(path, crs="EPSG:4326")
        plain = plain_columns(rows)
        assert is_overture(rows) and not is_overture(town.zones)
        assert plain.fillna({"height": 0, "floors": 0, "confidence": 0}).iloc[0].tolist() == [
            kind,
            "Élan",
            *values,
        ]
        assert plain.iloc[-1, 1:].isna().all()


def test_a_folder_of_parts_and_a_part_that_names_its_type_are_read(town):
    path = published(town, town.houses, "building", BUILDING, type=["building"] * 12)
    assert len(read_vector(path)) == len(read_vector(path.parent)) == 12


def test_buildings_come_back_with_their_records(town):
    source = published(town, town.houses, "building", BUILDING)
    landloom.label_buildings(source, output := town.new("labelled.parquet"))
    kept = ["id", "names", "sources", "num_floors"]
    assert pq.ParquetFile(output).read(kept).to_pylist() == pq.ParquetFile(source).read(kept).to_pylist()
    assert len(gpd.read_parquet(output)) == 12


def test_buildings_classes_and_floors_are_read(town):
    source = published(town, town.houses, "building", BUILDING)
    result = landloom.label_buildings(source)
    assert result.table["decided_by"].eq("known").tolist() == [True] * 11 + [False]
    assert result.summary.figures["footprints_with_floors"] == 11


def test_a_map_of_its_land_use_is_made_sampled_and_drawn(town):
    source = published(town, town.lots, "land_use", {"subtype": "developed"}, **{"class": TRUTH})
    buildings = published(town, town.houses, "building", BUILDING)
    context = [town.zones, published(town, town.points, "place", PLACE)]
    folder = town.new("map")
    landloom.map_land_use(source, folder, context=context, buildings=buildings, id="id", dpi=50)
    table = read_vector(map := folder / "landuse.gpkg")
    assert json.loads(table.names[0]) == {"primary": "Élan", "common": {"de": "Schwung"}, "rules": None}
    units = landloom.sample(table, town.new("sample.csv"), size=12).table
    assert (
        landloom.assess(map, units, column="class").n == landloom.assess(map, source, column="class").n == 12
    )
    landloom.draw_map(source, [town.new("a.html"), drawn := town.new("a.gpkg")], column="class")
    assert read_vector(drawn).label.tolist() == TRUTH
