"""Layers come in any format, whatever their names say, and come back as they were."""

import datetime
import decimal
import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import rasterio
import shapely

from landloom.core.crs import to_metric
from landloom.core.errors import InputError
from landloom.io.kinds import is_raster
from landloom.io.vectors import attribute_columns, read_rows, read_vector, write_vector

pytestmark = pytest.mark.filterwarnings("ignore:.*(crs' was not provided|Normalized|Integer64)")
IDS = [101, 205, 307]
OUTPUTS = [".gpkg", ".geojson", ".fgb", ".parquet", ".csv"]


def lots(count=3, **columns):
    west = 15 + np.arange(count) / 1000
    return gpd.GeoDataFrame(columns, geometry=shapely.box(west, 50, west + 0.0005, 50.001), crs=4326)


def round_trip(rows, path):
    write_vector(rows, path)
    return read_vector(path, crs="EPSG:4326")


def altered(path, sql):
    lots(name=list("abc")).to_file(path, layer="lots", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql)
    return path


def features(*members):
    return [
        {"type": "Feature", "properties": {}, "geometry": lots().geometry[0].__geo_interface__} | one
        for one in members
    ]


@pytest.mark.parametrize("name", ["!GIS/a.gpkg", "GIS/!a.gpkg", "a;b/c;d.geojson", "!GIS/a!.fgb"])
def test_a_path_is_never_cut(tmp_path, name):
    assert len(round_trip(lots(), tmp_path / name)) == 3
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_a_shapefile_with_an_exclamation_mark_finds_its_parts(tmp_path):
    lots(pid=IDS).to_file(tmp_path / "a.shp")
    for part in list(tmp_path.iterdir()):
        part.rename(part.with_stem("new!a"))
    assert read_vector(tmp_path / "new!a.shp").pid.tolist() == IDS


def keyed(folder, kind):
    """A file with IDS where its format keeps ids, and their name."""
    match kind:
        case "fid" | "parcel":
            lots(**{kind: IDS}).to_file(path := folder / "a.gpkg", FID=kind)
        case "OBJECTID":
            lots(OBJECTID=np.int32(IDS)).to_file(path := folder / "a.gdb", driver="OpenFileGDB")
        case "id":
            collection = {"type": "FeatureCollection", "features": features(*({"id": id} for id in IDS))}
            (path := folder / "a.geojson").write_text(json.dumps(collection))
        case "stored":
            lots(stored=IDS).set_index("stored").to_parquet(path := folder / "a.parquet")
        case _:
            return lots(pid=IDS).set_index("pid")
    return path


@pytest.mark.parametrize("key", ["fid", "parcel", "OBJECTID", "id", "stored", "pid"])
def test_ids_in_a_key_or_an_index_are_a_column_and_come_back(tmp_path, key):
    rows = read_vector(keyed(tmp_path, key))
    assert attribute_columns(rows) == []
    for suffix in OUTPUTS:
        assert round_trip(rows, tmp_path / f"out{suffix}")[key].astype(int).tolist() == IDS
    assert round_trip(rows[::-1], tmp_path / "reversed.gpkg")[key].tolist() == IDS[::-1]


def test_geojson_ids_from_zero_are_told_from_no_ids(tmp_path):
    for members, columns in (([{"id": 0}, {"id": 1}], ["id", "geometry"]), ([{}, {}], ["geometry"])):
        collection = {"type": "FeatureCollection", "features": features(*members)}
        (tmp_path / "a.geojson").write_text(json.dumps(collection))
        assert list(read_vector(tmp_path / "a.geojson")) == columns


@pytest.mark.parametrize("suffix", OUTPUTS)
def test_any_column_can_be_written_without_loss(tmp_path, suffix):
    rows = lots(
        2,
        Name=["a", "b"],
        name=["c", "d"],
        cell=np.array([2**63 + 5, 1], "uint64"),
        blob=[b"\x00\xffA", None],
        items=[np.arange(2000), None],
        record=[{"a": {"b": 1}}, {"a": {"b": 2}}],
        mixed=[1, "x"],
        wait=pd.to_timedelta([1, 2], "D"),
        kind=pd.Categorical(["x", None]),
        exact=[decimal.Decimal("12345678901234567890.5"), None],
        day=[datetime.date(2020, 1, 2), None],
    )
    first = round_trip(rows, tmp_path / f"out{suffix}").iloc[0]
    assert (first["Name"], first["name" if suffix in (".parquet", ".csv") else "name_2"]) == ("a", "c")
    assert [str(first[one]) for one in ("cell", "mixed", "kind", "exact")] == [
        *(str(2**63 + 5), "1", "x", "12345678901234567890.5")
    ]
    assert str(first.day)[: 10 if suffix == ".fgb" else None] == "2020-01-02"  # FlatGeobuf adds a time
    assert first.blob == ("00ff41" if suffix in (".geojson", ".csv") else b"\x00\xffA")
    parse = json.loads if suffix in (".gpkg", ".fgb", ".csv") else lambda value: value
    assert (list(parse(first["items"])), parse(first.record)) == (list(range(2000)), {"a": {"b": 1}})


def test_parquet_keeps_its_maps_records_and_long_numbers(tmp_path):
    columns = {
        "tags": pa.array([[("a", "b")], None], pa.map_(pa.string(), pa.string())),
        "names": pa.array([{"primary": "x", "rank": 2**60 + 1}, {"primary": None, "rank": None}]),
        "cell": pa.array([2**60 + 1, None]),
    }
    pq.write_table(pa.table(columns | {"geometry": lots(2).geometry.to_wkb()}), tmp_path / "part-0")
    write_vector(read_vector(tmp_path / "part-0", crs="EPSG:4326"), tmp_path / "out.parquet")
    assert (
        pq.read_table(tmp_path / "out.parquet", columns=list(columns)).to_pydict()
        == pa.table(columns).to_pydict()
    )
    assert gpd.read_parquet(tmp_path / "out.parquet").geometry.equals(lots(2).geometry)


def test_geojson_in_a_crs_with_no_code_is_written_in_degrees(tmp_path):
    back = round_trip(lots().to_crs("+proj=tmerc +lon_0=15.2 +ellps=GRS80"), tmp_path / "a.geojson")
    assert back.total_bounds == pytest.approx(lots().total_bounds)


@pytest.mark.parametrize(
    "claimed", [4326, 'LOCAL_CS["Site",UNIT["metre",1]]'], ids=["degrees", "engineering"]
)
def test_a_crs_that_cannot_be_true_is_supplied(tmp_path, claimed):
    lots().to_crs(32633).set_crs(claimed, allow_override=True).to_file(path := tmp_path / "a.gpkg")
    with pytest.raises(InputError, match="--crs"):
        read_vector(path)
    assert read_vector(path, crs="EPSG:32633").to_crs(4326).total_bounds == pytest.approx(lots().total_bounds)


def test_places_on_two_continents_are_refused_but_a_stray_shape_is_not():
    far = lots().translate(-90)
    with pytest.raises(InputError, match=r"3 of 13 polygons.*limit of 1,500 km"):
        to_metric(pd.concat([lots(10).geometry, far]))
    assert to_metric(pd.concat([lots(10).geometry, far[:1]])).notna().all()


@pytest.mark.parametrize(
    ("name", "driver", "part", "kept"),
    [
        ("a.shp", None, "a.shp", 0.7),
        ("a.shp", None, "a.dbf", 0.7),
        ("a.fgb", None, "a.fgb", 0.995),
        ("a.geojsonl", None, "a.geojsonl", 0.71),
        ("a.geojson", None, "a.geojson", 0.7),
        ("a.gpkg", None, "a.gpkg", 0.999),
        ("a.sqlite", "SQLite", "a.sqlite", 0.999),
        ("a.mif", None, "a.mif", 0.7),
        ("a.gml", None, "a.gml", 0.7),
        ("a.gdb", "OpenFileGDB", "a.gdb/a00000009.gdbtable", 0.7),
        ("a.parquet", "Arrow", "a.parquet", 0.7),
    ],
)
def test_a_layer_that_is_cut_short_is_refused(tmp_path, name, driver, part, kept):
    rows, path = lots(300, pid=[f"x{number}" for number in range(300)]), tmp_path / name
    rows.to_parquet(path) if driver == "Arrow" else rows.to_file(path, driver=driver)
    assert len(read_vector(path)) == 300
    whole = (tmp_path / part).read_bytes()
    (tmp_path / part).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=rf"{name}.*damaged"):
        read_vector(path)


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        (
            "DATE; update lots set bad = iif(fid = 1, '2021-02-30', '2020-01-02')",
            ["2021-02-30", "2020-01-02"],
        ),
        ("TEXT; update lots set bad = iif(fid = 1, cast(x'4dc3' as text), 'ä')", ["M\ufffd", "ä"]),
    ],
)
def test_one_bad_value_stops_nothing(tmp_path, sql, values):
    rows = read_vector(altered(tmp_path / "a.gpkg", f"alter table lots add bad {sql}"))
    assert (rows.bad[:2].tolist(), rows["name"].tolist()) == (values, ["a", "b", "c"])
    assert list(rows) == ["fid", "name", "bad", "geometry"]


@pytest.mark.parametrize(
    ("text", "encoding", "mark"),
    [("Mäkelänkatu", "utf-8", 0), ("Mäkelänkatu", "utf-8", 0x57), ("l\u2019école", "cp1252", 0)],
)
def test_a_shapefile_that_names_no_encoding(tmp_path, text, encoding, mark):
    lots(größe=[text, "a", None]).to_file(path := tmp_path / "a.shp", encoding=encoding)
    path.with_suffix(".cpg").unlink()
    table = path.with_suffix(".dbf").read_bytes()
    path.with_suffix(".dbf").write_bytes(table[:29] + bytes([mark]) + table[30:])
    assert read_vector(path)["größe"].fillna("").tolist() == [text, "a", ""]


def test_a_shapefile_in_another_code_page_asks_for_it(tmp_path):
    lots(use=["жилой", "лес", "парк"]).to_file(path := tmp_path / "a.shp", encoding="cp1251")
    path.with_suffix(".cpg").unlink()
    with pytest.raises(InputError, match="--encoding cp1251"):
        read_vector(path)
    assert read_vector(path, encoding="cp1251").use[0] == "жилой"


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv", "a.gz", "a"])
@pytest.mark.parametrize("maker", ["Microsoft", "Google"])
def test_footprints_as_they_are_published(tmp_path, name, maker):
    centres = shapely.bounds(shapely.centroid(lots().geometry.to_numpy()))
    google = lots(latitude=centres[:, 1], longitude=centres[:, 0]).to_wkt().to_csv(index=False)
    text = google if maker == "Google" else "".join(json.dumps(one) + "\n" for one in features({}, {}, {}))
    data = gzip.compress(text.encode()) if name.endswith("gz") else text.encode()
    (tmp_path / name).write_bytes(data)
    rows = read_vector(tmp_path / name)
    assert (rows.geom_type.tolist(), rows.crs) == (["Polygon"] * 3, 4326)
    (tmp_path / name).write_bytes(data[:-20])
    with pytest.raises(InputError, match="cut short"):
        read_vector(tmp_path / name)


def test_a_zipped_table_is_read_like_any_other(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/plots.csv").write_text("Survey\nlon;lat;code\n15,5;50;01\n")
    assert read_vector(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in")).code.tolist() == ["01"]


def test_closed_lines_from_cad_are_polygons(tmp_path):
    lines = [*lots().exterior.map(shapely.LineString), shapely.LineString([(0, 0), (1, 1)])]
    gpd.GeoDataFrame(geometry=lines).to_file(tmp_path / "a.dxf")
    kinds = read_vector(tmp_path / "a.dxf", crs="EPSG:4326").geom_type
    assert kinds.tolist() == ["Polygon"] * 3 + ["LineString"]


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    notes = pd.DataFrame({"Notes": ["Surveyed in May"]})
    pyogrio.write_dataframe(notes, path := tmp_path / "a.xlsx", layer="Read me")
    cells = pd.DataFrame({"Survey": [None, "pid", "007"], "Field2": [None, "Land use", "park"]})
    pyogrio.write_dataframe(cells, path, layer="Plots", append=True)
    assert read_rows(path).to_dict("list") == {"pid": ["007"], "Land use": ["park"]}
    pyogrio.write_dataframe(pd.DataFrame({"pid": [7], "use": ["shop"]}), path, layer="Later", append=True)
    with pytest.raises(InputError, match="several layers: Plots, Later"):
        read_rows(path)
    assert read_rows(path, layer="Later").to_dict("list") == {"pid": ["7"], "use": ["shop"]}


def test_gdal_says_what_is_a_raster(tmp_path):
    place = {"crs": 32633, "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    for name, driver in {"a.dat": "ENVI", "b.gpkg": "GPKG", "c": "GTiff", "both.gpkg": "GPKG"}.items():
        with rasterio.open(tmp_path / name, "w", driver, 4, 4, 1, dtype="uint8", **place) as raster:
            raster.write(np.ones((1, 4, 4), np.uint8))
        assert is_raster(tmp_path / name)
    lots().to_file(tmp_path / "both.gpkg", layer="lots")
    lots().to_file(tmp_path / "a.geojson")  # ENVI's a.hdr would fit it too
    (tmp_path / "grid.csv").write_text("x,y,class\n0,0,1\n1,0,1\n0,1,2\n1,1,2\n")
    assert not any(is_raster(tmp_path / name) for name in ("both.gpkg", "a.geojson", "grid.csv", "none"))
    assert is_raster(tmp_path / "both.gpkg", layer="both")
