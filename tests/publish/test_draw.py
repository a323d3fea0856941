import json
import re
import shutil
import sqlite3
import subprocess
import warnings
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
from affine import Affine
from rasterio.crs import CRS

from landloom import InputError, assess, draw_map, load_legend, sample
from landloom.api.results import ClassRaster
from landloom.core.legend import Legend
from landloom.core.summary import Summary
from landloom.io.classes import RasterClass
from landloom.io.geotiff import write_classes
from landloom.io.grids import Grid
from landloom.io.rasters import Raster, open_raster
from landloom.publish.pixels import raster_content
from landloom.publish.schemes import map_classes
from landloom.publish.styled import write_labelled

SYSTEM_PYTHON = Path("/usr/bin/python3")
IN_QGIS = """
import json, sys
from qgis.core import QgsApplication, QgsRenderContext, QgsVectorLayer
app = QgsApplication([], False)
app.initQgis()
layer = QgsVectorLayer(sys.argv[1] + "|layername=regions", "regions", "ogr")
renderer, context = layer.renderer().clone(), QgsRenderContext()
renderer.startRender(context, layer.fields())
def colour(row):
    context.expressionContext().setFeature(row)
    return renderer.symbolForFeature(row, context).color().name()
print(json.dumps([colour(row) for row in layer.getFeatures()]))
renderer.stopRender(context)
"""
RESTYLED = """
from qgis.core import QgsSingleSymbolRenderer, QgsFillSymbol
layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple({"color": "#123456"})))
layer.saveStyleToDatabase("for print", "", True, "")
del layer
"""


def style_of(path):
    with closing(sqlite3.connect(path)) as database:
        (qml,) = database.execute("SELECT styleQML FROM layer_styles WHERE useAsDefault").fetchone()
    root = ElementTree.fromstring(qml)
    colours = [symbol.find(".//Option[@name='color']").get("value") for symbol in root.iter("symbol")]
    return {node.get("value"): colours[int(node.get("symbol"))] for node in root.iter("category")}


def words(path):
    return list(ElementTree.parse(path).getroot().itertext())


def test_the_geopackage_keeps_its_rows_and_has_a_default_style(town):
    path = town.folder / "landuse.gpkg"
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["regions"]
    with warnings.catch_warnings(action="error"):
        table = gpd.read_file(path)
    assert list(table.lot) == list(town.table.lot)
    assert table.geometry.geom_equals_exact(town.table.geometry, 0).all()
    assert list(style_of(path)) == [*town.legend.names, ""]


def colours_in_qgis(path, then=""):
    if not Path("/usr/lib/python3/dist-packages/qgis").is_dir():
        pytest.skip("needs QGIS (Debian's python3-qgis)")
    command = [SYSTEM_PYTHON, "-I", "-c", IN_QGIS + then, path]
    quiet = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(path.parent.parent)}
    output = subprocess.run(command, env=quiet, capture_output=True, text=True, check=False)
    assert "partially supported" not in output.stderr
    return json.loads(output.stdout)


def test_qgis_opens_the_geopackage_in_the_legends_colours(town):
    colours = town.table.label.map(town.legend.colours).fillna("#9aa0a6")
    assert colours_in_qgis(town.folder / "landuse.gpkg") == list(colours)


def test_a_tie_has_a_category_of_its_own(tied_town):
    style = style_of(tied_town.folder / "landuse.gpkg")
    assert list(style) == [*tied_town.legend.names, "commercial or public", ""]
    assert style["commercial or public"] == style["commercial"]


def test_qgis_draws_a_tie_on_the_colour_of_its_first_class(tied_town):
    colours = tied_town.table.label.fillna("commercial").map(tied_town.legend.colours)
    assert colours_in_qgis(tied_town.folder / "landuse.gpkg") == list(colours)


def test_a_style_that_qgis_saves_in_the_geopackage_is_loaded_again_and_guarded(town, tmp_path):
    path = Path(shutil.copytree(town.folder, tmp_path / "copy"), "landuse.gpkg")
    colours_in_qgis(path, then=RESTYLED)
    assert set(colours_in_qgis(path)) == {"#123456"}
    with pytest.raises(InputError, match="the style for print"):
        draw_map(town.folder / "landuse.gpkg", path, overwrite=True)


@pytest.mark.parametrize(
    ("scheme", "code", "colour", "heading"),
    [
        ("hilucs", "3_1_CommercialServices", "150,150,150,255", "3 Tertiary production"),
        ("lbcs", "2000", "255,0,0,255", "2000 Shopping and business"),
    ],
)
def test_a_scheme_gives_codes_and_colours(town, tmp_path, scheme, code, colour, heading):
    draw_map(town.folder / "landuse.gpkg", [tmp_path / "m.gpkg", tmp_path / "m.svg"], scheme=scheme)
    codes = pyogrio.read_dataframe(tmp_path / "m.gpkg", layer="regions")[scheme]
    assert codes[1] == code
    assert list(codes.isna()) == list(town.table.label.isna())
    assert style_of(tmp_path / "m.gpkg")["commercial"] == colour
    assert words(tmp_path / "m.svg").count(heading) == 1


def test_every_shipped_class_has_codes_and_a_finer_code_takes_the_colour_above_it():
    for scheme in ("hilucs", "lbcs"):
        assert all(
            entry.code for name in ("urban", "campus") for entry in map_classes(load_legend(name), scheme)
        )
    legend = Legend(classes={"a": {"hilucs": "1.1.2", "lbcs": 4130}, "b": {"hilucs": "1_3", "lbcs": "12"}})
    assert [entry.colour for entry in map_classes(legend, "hilucs")] == ["#e6e66e", "#b4e66e"]
    with pytest.raises(InputError, match="no valid one for b"):
        map_classes(legend, "lbcs")


def test_any_labelled_layer_carries_its_legend_and_credits_to_draw(town, tmp_path, cli):
    buildings = town.table.drop(columns="area_m2").assign(fid="x")
    write_labelled(buildings, tmp_path / "b.gpkg", town.legend, Summary(credits=["By us"]), layer="buildings")
    assert cli("draw", tmp_path / "b.gpkg", "-o", tmp_path / "b.svg", "--json").json["outputs"]
    assert {"12 buildings covering 12.0 ha", "Credits: By us."} <= set(words(tmp_path / "b.svg"))


def test_a_foreign_layer_is_drawn_by_any_column(town, tmp_path):
    foreign = town.table[["geometry"]].assign(use=["Farm land", "farm  land ", "0101", "101"] * 3)
    draw_map(foreign, tmp_path / "use.svg")
    assert {"Farm land", "50%", "0101", "101"} <= set(words(tmp_path / "use.svg"))
    draw_map(town.table, tmp_path / "sure.svg", column="confidence")
    assert {"Confidence", "0.7 to 0.8"} <= set(words(tmp_path / "sure.svg"))


@pytest.mark.parametrize(
    ("crs", "transform", "hectares"),
    [
        (32633, Affine(10, 0, 500_000, 0, -10, 5_000_000), 24),
        (4326, Affine(1e-4, 0, 179.997, 0, -1e-4, 0), 29.54),
    ],
)
def test_a_class_raster_keeps_its_names_colours_and_areas(tmp_path, crs, transform, hectares):
    codes = np.repeat([0, 7, 7, 255], 20).astype("uint8") * np.ones((40, 1), "uint8")
    grid = Grid(CRS.from_epsg(crs), transform, 80, 40)
    classes = {0: RasterClass("water", "#0000ff"), 7: RasterClass("scrub", "#00ff00")}
    write_classes(tmp_path / "c.tif", grid, [(grid.window, codes)], classes, tags={"CREDITS": '["By us"]'})
    content = raster_content(open_raster(tmp_path / "c.tif"))
    assert [(entry.name, entry.colour) for entry in content.classes] == [
        ("water", "#0000ff"),
        ("scrub", "#00ff00"),
    ]
    assert content.areas / 1e4 == pytest.approx([hectares / 3, 2 * hectares / 3, 0], rel=0.01)
    assert content.picture[80, [40, 160, 280]].tolist() == [0, 1, 255]
    assert content.caption.credits == ("By us",)
    assert (
        ClassRaster(tmp_path / "c.tif", content.caption.legend, Summary())._repr_png_().startswith(b"\x89PNG")
    )


def test_measurements_are_drawn_in_round_ranges():
    values = np.tile(np.linspace(0, 1, 200), (20, 1))
    content = raster_content(Raster.from_array(values, Affine(1, 0, 0, 0, -1, 0), 3857, names=["ndvi"]))
    assert content.caption.legend.names == [
        "under 0.2",
        "0.2 to 0.4",
        "0.4 to 0.6",
        "0.6 to 0.8",
        "0.8 and over",
    ]
    assert content.shares[:5] == pytest.approx([0.2] * 5, abs=0.01)


def test_bad_input_gets_one_message_and_writes_nothing(town, tmp_path, cli):
    layer, out = town.folder / "landuse.gpkg", tmp_path / "out" / "m.png"
    town.table[["lot", "geometry"]].to_file(tmp_path / "bare.gpkg")
    town.table.set_geometry(town.table.boundary.translate(9e4)).to_file(tmp_path / "far.gpkg")
    (tmp_path / "photos.csv").write_text("file,label\na.jpg,park\n")
    faults = {
        "must end in": (layer, "-o", out.with_suffix(".doc")),
        "--overwrite": (layer, "-o", town.folder / "map.png"),
        "one of the inputs": (layer, "-o", layer, "--overwrite"),
        "--column": (tmp_path / "bare.gpkg", "-o", out),
        "no shapes": (tmp_path / "photos.csv", "-o", out),
        "does not exist": (tmp_path / "none.tif", "-o", out),
        "does not overlap": (layer, "-o", out, "--streets", tmp_path / "far.gpkg"),
        "no lines": (layer, "-o", out, "--streets", layer),
        "for a page": (layer, "-o", out, "--sample", layer),
        "'reference'": (layer, "-o", out.with_suffix(".html"), "--sample", layer),
        "needs a code": (layer, "-o", out, "--column", "lot", "--scheme", "lbcs"),
    }
    for message, arguments in faults.items():
        outcome = cli("draw", *arguments)
        assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert not out.parent.exists()


def test_control_characters_do_not_break_the_style_or_the_svg(town, tmp_path):
    legend = Legend(title="Use\x02", classes={"residential": {"title": "Ho\x01mes"}})
    draw_map(town.table, [tmp_path / "m.gpkg", tmp_path / "m.svg"], legend=legend, credit="By\x0b us")
    assert "residential" in style_of(tmp_path / "m.gpkg")
    assert {"Homes", "Use", "Credits: By us."} <= set(words(tmp_path / "m.svg"))


def test_a_later_map_format_is_refused_in_plain_words(town, tmp_path):
    path = shutil.copy(town.folder / "landuse.gpkg", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            """UPDATE gpkg_metadata SET metadata = replace(metadata, '"format": 1', '"format": 2')"""
        )
    with pytest.raises(InputError, match="made by a later landloom"):
        draw_map(path)


def test_a_sheet_states_the_accuracy_that_was_assessed(town, tmp_path):
    table = town.table.assign(truth="residential")
    assess(table, sample(table, size=8), tmp_path / "scores.json", column="truth")
    draw_map(table, tmp_path / "map.svg", assessment=tmp_path / "scores.json")
    assert re.search(
        r"stratified sample of rows \(n = 8\): \d+% ± \d+ by count", (tmp_path / "map.svg").read_text("utf-8")
    )
    with pytest.raises(InputError, match="not from `landloom assess`"):
        draw_map(table, assessment=tmp_path / "map.svg")
    draw_map(table, column="confidence", assessment=tmp_path / "scores.json")


def test_another_maps_assessment_and_sample_are_refused(town, tmp_path):
    drawn = sample(town.table, size=8).table
    other = town.table.assign(label=town.table.label[::-1].to_numpy())
    with pytest.raises(InputError, match="another map"):
        draw_map(other, assessment=assess(town.table, drawn.assign(reference="public")))
    with pytest.raises(InputError, match="another map"):
        draw_map(other, tmp_path / "blind.html", sample=drawn)
