import shutil
import struct
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import shapely
from pyproj import Geod

from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError, LandloomError
from landloom.core.evidence import label_columns, with_columns
from landloom.core.summary import Summary
from landloom.io import vectors
from landloom.io.output import atomic, check_outputs
from landloom.learning import saving as models


def plots(lon=-71.1, lat=42.4):
    shapes = [shapely.box(x, lat, x + 0.001, lat + 0.001) for x in (lon, lon + 0.002)]
    return gpd.GeoDataFrame({"name": ["Café", "Øst"]}, geometry=shapes, crs=4326)


@pytest.mark.parametrize("crs", [4326, 3857, 2249, "EPSG:2249+6360", 32619])
def test_areas_are_true_in_any_crs(crs):
    truth = abs(Geod(ellps="WGS84").geometry_area_perimeter(plots().geometry[0])[0])
    assert to_metric(plots().to_crs(crs)).area[0] == pytest.approx(truth, rel=1e-4)


def test_a_place_across_180_degrees_is_like_any_other():
    shapes = [shapely.box(179.998, -17, 179.999, -16.999), shapely.box(-179.999, -17, -179.998, -16.999)]
    metric = to_metric(gpd.GeoSeries(shapes, crs=4326))
    assert metric[0].distance(metric[1]) == pytest.approx(213, abs=1)
    require_overlap(gpd.GeoSeries([shapely.box(-179.9985, -17, -179.9, -16.9)], crs=4326), metric, "photos")
    with pytest.raises(InputError, match="does not overlap"):
        require_overlap(gpd.GeoSeries([shapely.box(10, -17, 11, -16.9)], crs=4326), metric, "photos")


def test_layers_that_miss_each_other_give_both_extents_and_spot_a_swap():
    with pytest.raises(InputError, match=r"longitude 42\.4.*longitude -71\.1.*Swapping"):
        require_overlap(plots(42.4, -71.1), to_metric(plots()), "photos")


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_a_missing_crs_is_never_guessed(tmp_path, suffix):
    path = tmp_path / f"bare{suffix}"
    plots().set_crs(None, allow_override=True).to_file(path)
    with pytest.raises(InputError, match=r"bare.*--crs"):
        vectors.read_vector(path)
    assert vectors.read_vector(path, crs="EPSG:4326").crs == 4326


@pytest.mark.parametrize("inside", [None, "plots"])
def test_a_zipped_shapefile_that_is_not_utf8(tmp_path, inside):
    (tmp_path / "plots").mkdir()
    plots().to_file(tmp_path / "plots/plots.shp", encoding="cp1252")
    (tmp_path / "plots/plots.cpg").unlink()
    archive = shutil.make_archive(tmp_path / "out", "zip", tmp_path if inside else tmp_path / "plots", inside)
    assert vectors.read_vector(archive).name.tolist() == ["Café", "Øst"]


def test_several_layers_are_listed(tmp_path):
    for layer in ("north", "south"):
        plots().to_file(tmp_path / "two.gpkg", layer=layer)
    with pytest.raises(InputError, match=r"north, south.*--layer"):
        vectors.read_vector(tmp_path / "two.gpkg", option="--layer")
    assert len(vectors.read_vector(tmp_path / "two.gpkg", layer="south")) == 2


def test_a_layer_past_the_limit_is_refused(tmp_path):
    for name in ("plots.gpkg", "plots.parquet"):
        vectors.write_vector(plots(), tmp_path / name)
        with pytest.raises(InputError, match="over the limit"):
            vectors.read_vector(tmp_path / name, most=1)


def test_bad_shapes_are_repaired_or_passed_through_and_counted():
    square, summary = shapely.box(0, 0, 2, 2), Summary()
    shapes = [
        shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)]),
        shapely.force_3d(square, 5),
        shapely.GeometryCollection([square, shapely.Point(9, 9)]),
        shapely.Polygon(),
        shapely.Point(1, 1),
        None,
    ]
    repaired = vectors.repair_polygons(gpd.GeoSeries(shapes, crs=32619), summary, "regions")
    assert repaired.area.fillna(0).tolist() == [2, 4, 4, 0, 0, 0]
    assert repaired[:3].is_valid.all() and not repaired.has_z.any()
    assert summary.skipped == {"regions that are empty or not polygons": ["row 4", "row 5", "row 6"]}


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".fgb", ".geojson"])
def test_awkward_columns_survive_labelling(tmp_path, suffix):
    rows = plots().assign(fid=[5, 5], Label=["a", "b"], floors=pd.array([3, None], dtype="Int64"))
    probabilities = pd.DataFrame({"park": [0.3, np.nan], "shop": [0.7, np.nan]})
    vectors.write_vector(with_columns(rows, label_columns(probabilities)), tmp_path / f"out{suffix}")
    back = vectors.read_vector(tmp_path / f"out{suffix}")
    assert (back.fid.tolist(), back.Label_input.tolist()) == ([5, 5], ["a", "b"])
    assert back.floors.dtype.kind == "i"
    assert back.loc[0, ["label", "confidence", "runner_up"]].tolist() == ["shop", 0.7, "park"]
    assert back.loc[1, ["label", "confidence", "runner_up"]].isna().all()


def test_a_failed_write_leaves_the_earlier_output_alone(tmp_path):
    (tmp_path / "map.txt").write_text("earlier")
    with pytest.raises(LandloomError, match="No space"), atomic(tmp_path / "map.txt") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("map.txt", "earlier")]
    with pytest.raises(InputError, match="--overwrite"):
        check_outputs(tmp_path / "map.txt", overwrite=False)


def test_models_say_what_they_are(tmp_path, monkeypatch):
    path = tmp_path / "my.model"
    models.save_model(path, "photos", {"classes": ["a"]}, {"weights": np.eye(2)})
    meta, arrays = models.load_model(path, "photos")
    assert (meta, arrays["weights"].tolist()) == ({"classes": ["a"]}, [[1, 0], [0, 1]])
    with pytest.raises(InputError, match="for photos"):
        models.load_model(path, "buildings")
    monkeypatch.setattr(models, "FORMAT", 0)
    with pytest.raises(InputError, match="later landloom"):
        models.load_model(path, "photos")
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="not a whole landloom model"):
        models.load_model(path, "photos")


def test_a_geopackage_of_curves_is_read_as_polygons(tmp_path):
    ring = struct.pack("<BII10d", 1, 8, 5, 0, 0, 10, 10, 20, 0, 10, -10, 0, 0)  # a CircularString
    circle = struct.pack("<BII", 1, 10, 1) + ring
    path = tmp_path / "cadastre.gpkg"
    pyogrio.raw.write(path, np.array([circle], object), [], [], geometry_type="Unknown", crs="EPSG:32633")
    assert vectors.read_vector(path).area[0] == pytest.approx(np.pi * 100, rel=0.01)


@pytest.mark.parametrize("files", [["a.shp", "other.geojson"], ["a.fgb"]])
def test_a_zip_is_read_from_its_shapefile_or_its_only_layer(tmp_path, files):
    (folder := tmp_path / "loose").mkdir()
    for count, name in enumerate(files):
        plots()[count:].to_file(folder / name)
    with ZipFile(tmp_path / "plots.zip", "w") as archive:
        for path in folder.iterdir():
            archive.write(path, path.name)
    assert sorted(vectors.read_vector(tmp_path / "plots.zip")["name"]) == ["Café", "Øst"]


def test_long_ids_with_gaps_keep_every_digit(tmp_path):
    rows = plots().assign(cell=pd.array([2**60 + 1, None], "Int64"))
    vectors.write_vector(rows, tmp_path / "cells.gpkg")
    assert vectors.read_vector(tmp_path / "cells.gpkg")["cell"].tolist() == [2**60 + 1, pd.NA]
