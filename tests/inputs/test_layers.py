"""Layers in any CRS, place, format and state of repair."""

import zipfile

import pandas as pd
import pytest
import shapely
from pyproj.crs import CRS, CompoundCRS

import landloom
from landloom import InputError

from .layers import LAYERS, each, saved
from .town import TRUTH

ALONE = ("footprints", "sampled_map", "drawn_map", "fetch_area")  # these meet no other layer
NO_LAYER_OPTION = ("building_context", "streets", "sample_to_label", "training_clip", "clip_of_an_extract")
OF_POINTS_OR_LINES = ("photo_points", "streets")
FEET = CRS("+proj=tmerc +lon_0=14 +datum=WGS84 +units=us-ft")
CRSS = {"web mercator": 3857, "feet and heights": CompoundCRS("Local grid", [FEET, CRS(6360)])}


@each(LAYERS)
@pytest.mark.parametrize("crs", CRSS)
def test_any_crs_gives_the_same_result(town, entry, crs):
    assert entry.read(town, saved(town, entry.clean(town).to_crs(CRSS[crs]))) == entry.truth


@each(LAYERS)
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_a_missing_crs_is_asked_for_by_file_and_can_be_given(town, entry):
    path = saved(town, entry.clean(town).set_crs(None, allow_override=True), "nowhere.shp")
    with pytest.raises(InputError, match=r"nowhere\.shp.*`crs`"):
        entry.read(town, path)
    assert entry.read(town, path, crs="EPSG:32633") == entry.truth


@each(LAYERS, but=ALONE)
def test_swapped_coordinates_give_both_extents_and_the_cause(town, entry):
    rows = entry.clean(town).to_crs(4326)
    rows.geometry = rows.geometry.transform(lambda xy: xy[:, ::-1])
    with pytest.raises(InputError, match=r"(?i)swap") as refusal:
        entry.read(town, saved(town, rows))
    assert "longitude 15.0" in str(refusal.value) and "longitude 45.1" in str(refusal.value)


@each(LAYERS)
def test_metres_that_are_said_to_be_degrees_are_refused(town, entry):
    """A GeoJSON file with no `crs` member is in degrees, whatever it holds."""
    path = town.new("metres.geojson")
    path.write_text(entry.clean(town).set_crs(None, allow_override=True).to_json(drop_id=True))
    with pytest.raises(InputError, match="CRS"):
        entry.read(town, path)


def cut_at_180(shape):
    """As RFC 7946 has it."""
    whole = shapely.transform(shape, lambda x, y: (x % 360, y), interleaved=False)
    west, east = (whole & shapely.box(x, -90, x + 180, 90) for x in (0, 180))
    return west | shapely.transform(east, lambda xy: xy - (360, 0))


@each(LAYERS)
@pytest.mark.parametrize("cut", [True, False], ids=["cut", "as reprojected"])
def test_a_place_across_180_degrees_is_like_any_other(fiji, entry, cut):
    rows = entry.clean(fiji).to_crs(4326)
    assert rows.total_bounds[0] < -179 and rows.total_bounds[2] > 179
    if cut:
        rows.geometry = rows.geometry.map(cut_at_180)
    assert entry.read(fiji, saved(fiji, rows)) == entry.truth


@each(LAYERS)
def test_a_place_south_and_west_of_the_origin_is_like_any_other(chile, entry):
    assert entry.read(chile, saved(chile, entry.clean(chile).to_crs(4326), "layer.geojson")) == entry.truth


def spoilt(rows):
    """The same ground, drawn badly, and then rows that have no ground."""
    shapes = rows.geometry.tolist()
    ring = shapely.get_coordinates(shapes[0])
    shapes[0] = shapely.Polygon([ring[0], ring[0] + 1, *ring])  # a spike
    shapes[1] = shapely.GeometryCollection([shapely.MultiPolygon([shapes[1]]), shapes[1].centroid])
    shapes[2] = shapely.MultiPolygon([shapely.force_3d(shapes[2], 80)] * 2)  # a roof and a floor
    nothing = rows.iloc[[0, 0]].set_geometry([None, shapely.Polygon()], crs=rows.crs)
    return pd.concat([rows.set_geometry(shapes, crs=rows.crs), nothing], ignore_index=True)


@each(LAYERS, but=OF_POINTS_OR_LINES)
def test_bad_shapes_change_nothing(town, entry):
    assert entry.read(town, saved(town, spoilt(entry.clean(town)))) == entry.truth


@each(LAYERS, *OF_POINTS_OR_LINES)
def test_heights_and_missing_shapes_among_points_and_lines_change_nothing(town, entry):
    rows = entry.clean(town)
    nothing = rows.iloc[[0, 0]].set_geometry([None, shapely.Point()], crs=rows.crs)
    rows = pd.concat([rows.set_geometry(rows.force_3d(80)), nothing], ignore_index=True)
    assert entry.read(town, saved(town, rows)) == entry.truth


@each(LAYERS, "regions", "footprints", "footprints_of_a_map", "clip", "sampled_map", "fetch_area")
def test_a_point_among_polygons_changes_nothing(town, entry):
    rows = entry.clean(town)
    rows = pd.concat([rows, rows[:1].set_geometry(rows[:1].centroid)], ignore_index=True)
    assert entry.read(town, saved(town, rows)) == entry.truth


@each(LAYERS, "context", "footprints_of_a_map", "photo_points", "image_examples", "clip", "reference")
def test_shapes_drawn_twice_count_once(town, entry):
    assert entry.read(town, saved(town, pd.concat([entry.clean(town)] * 2))) == entry.truth


def test_bad_regions_are_counted_and_come_back_as_they_came(town):
    rows = spoilt(town.lots)
    result = landloom.map_land_use(rows, context=town.zones)
    assert result.table.label.fillna("").tolist() == [*TRUTH, "", ""]
    assert result.table.to_wkt().geometry.equals(rows.to_wkt().geometry)
    assert ["row 13", "row 14"] in result.summary.skipped.values()


def zipped(town, rows, folder, *others):
    shapefile = saved(town, rows, "parcels.shp", encoding="cp1252")
    with zipfile.ZipFile(path := town.new("Données.ZIP"), "w") as archive:
        for suffix in (".shp", ".shx", ".dbf", ".prj", ".cpg"):
            archive.write(shapefile.with_suffix(suffix), f"{folder}parcels{suffix}")
        for name in others:
            archive.writestr(name, "Open data")
    return path


@each(LAYERS)
def test_a_zipped_folder_with_a_shapefile_that_is_not_utf8(town, entry):
    assert entry.read(town, zipped(town, entry.clean(town).assign(name="Forêt"), "data/")) == entry.truth


@pytest.mark.parametrize(
    "layout", [("data/", "Read me.txt"), ("download/shapefile/",), ("", "__MACOSX/._parcels.shp")], ids=str
)
def test_a_shapefile_is_found_wherever_it_lies_in_its_archive(town, layout):
    entry = LAYERS["regions"]
    assert entry.read(town, zipped(town, town.lots, *layout)) == entry.truth


def test_an_old_shapefile_with_no_cpg_keeps_its_accents(town):
    path = saved(town, town.lots.assign(use=["forêt", "café"] * 6), "lots.shp", encoding="cp1252")
    path.with_suffix(".cpg").unlink()
    result = landloom.map_land_use(path, context=town.zones)
    assert set(result.table.use) == {"forêt", "café"}


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
@each(LAYERS)
def test_a_file_geodatabase(town, entry):
    rows = entry.clean(town)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("int64"), "int32"))
    assert entry.read(town, saved(town, rows, "city.gdb", driver="OpenFileGDB")) == entry.truth


@each(LAYERS, but=NO_LAYER_OPTION)
def test_several_layers_are_listed_and_one_can_be_chosen(town, entry):
    path = saved(town, town.points[:1], layer="trees")
    entry.clean(town).to_file(path, layer="Flurstücke 2024")
    with pytest.raises(InputError, match=r"trees.*Flurstücke 2024"):
        entry.read(town, path)
    assert entry.read(town, path, layer="Flurstücke 2024") == entry.truth


def test_the_message_for_several_layers_names_an_option_that_helps(town):
    path = saved(town, town.points[:1], "city.gpkg", layer="trees")
    town.zones.to_file(path, layer="zones")
    with pytest.raises(InputError, match="`reference_layer`"):
        landloom.assess(town.map, path)


def test_the_message_for_a_context_of_several_layers_names_its_key(town):
    path = saved(town, town.points[:1], "city.gpkg", layer="trees")
    town.zones.to_file(path, layer="zones")
    with pytest.raises(InputError, match=r"context\..*layer"):
        landloom.map_land_use(town.lots, context={"city": path})


@each(LAYERS)
@pytest.mark.parametrize("fault", ["cut short", "no rows"])
def test_a_file_that_is_of_no_use_is_named(town, entry, fault):
    path = saved(town, entry.clean(town)[: 0 if fault == "no rows" else None], "useless.gpkg")
    if fault == "cut short":
        path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"useless\.gpkg"):
        entry.read(town, path)
