import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from PIL import Image

from landloom import draw_map, load_legend, map_land_use
from landloom.core.errors import InputError
from landloom.core.legend import shipped_legends
from landloom.io import osm, overture
from landloom.io.rasters import Raster
from landloom.publish import schemes, wording
from landloom.publish.language import load_language
from landloom.sources.aerial import uses
from landloom.sources.aerial.builtup import design
from landloom.sources.buildings import model

from .test_sheet import COLOURS, layer, texts, where

X, Y = 500_000, 5_000_000
LANGUAGES = ("de", "fr", "es")
# A quarter of this is water and the rest forest. The homes are outside it.
PART = (X + 750, Y + 250, X + 1750, Y + 750)


@pytest.fixture
def strips():
    left = X + 1000 * np.arange(3)
    return layer(["water", "forest", "residential"], shapely.box(left, Y, left + 1000, Y + 1000))


def shares(content):
    return {entry.name: share for entry, share in zip(content.classes, content.shares, strict=False) if share}


@pytest.mark.parametrize(("size", "inches"), [("160x100mm", (6.299, 3.937)), ("20x30in", (20, 30))])
def test_a_figure_has_its_size_and_a_true_scale_and_key_for_its_extent(strips, tmp_path, size, inches):
    png, svg, dpi = tmp_path / "m.png", tmp_path / "m.svg", round(1000 / inches[0])
    extent = layer([None], [shapely.box(*PART)]).to_crs(4326).total_bounds
    draw_map(strips, [png, svg], size=size, extent=extent, inset=True, dpi=dpi)
    assert Image.open(png).size == pytest.approx(np.multiply(inches, dpi), abs=1)
    found = texts(svg)
    assert {"25%", "75%", "2 regions covering 50.1 ha"} <= set(found)  # UTM's metres are 0.04% long
    assert "Residential" not in found
    ratio = int(next(text for text in found if text.startswith("1:")).split()[0][2:].replace(",", ""))
    metres = [(np.ptp(axis) + 3) * 0.0254 / dpi * ratio for axis in where(png, COLOURS["forest"])]
    assert metres == pytest.approx([500, 750], rel=0.02)


def test_an_extent_counts_points_and_pixels_within_it(strips):
    points = layer(["water", "forest", "forest"], shapely.points(X + np.array([800, 1700, 1800]), Y + 500))
    assert shares(draw_map(points, extent=PART).content) == {"water": 0.5, "forest": 0.5}
    codes = np.repeat([1, 2, 3], 100).astype(np.uint8) * np.ones((1, 100, 1), np.uint8)
    raster = Raster.from_array(codes, Affine(10, 0, X, 0, -10, Y + 1000), 32633)
    assert shares(draw_map(raster, extent=PART).content) == pytest.approx({"1": 0.25, "2": 0.75}, abs=0.002)
    around = shares(draw_map(strips, extent=strips[:1]).content)  # a layer has a margin of 30 m
    assert around == pytest.approx({"water": 100 / 103, "forest": 3 / 103}, abs=0.001)


@pytest.mark.parametrize("locator", [False, True])
def test_the_inset_marks_the_extent_in_the_whole(strips, tmp_path, locator):
    path, part = tmp_path / "m.png", (X, Y, X + 1000, Y + 1000)
    draw_map(strips, path, size="160x100mm", extent=part, inset=True, locator=strips if locator else None)
    rows, columns = where(path, "#c4161c")
    across = np.asarray(Image.open(path))[int(rows.mean()), columns.max() + 4 :]
    to_the_east = (across != 255).all(axis=1).argmin()
    assert to_the_east == pytest.approx(2 * np.ptp(columns), rel=0.1)
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=2)


def test_a_backdrop_shows_around_the_classes_and_through_them(strips):
    image = np.zeros((3, 200, 300), np.uint8) + np.array([200, 20, 200], np.uint8)[:, None, None]
    image[:, 150:] = 20  # dark in the southern half of the map
    backdrop = Raster.from_array(image, Affine(10, 0, X, 0, -10, Y + 2000), 32633)
    drawing = draw_map(strips, backdrop=backdrop, extent=(X, Y, X + 1000, Y + 2000), size="120x120mm")
    pixels = np.asarray(Image.open(io.BytesIO(drawing._repr_png_()))).astype(int)
    around, light, dark = pixels[[100, 250, 340], 80]
    assert min(around[0], around[2]) > around[1] + 80
    assert (light > dark + 15).all()
    assert dark[2] > dark[0] + 40  # still the blue of water


@pytest.mark.parametrize("size", ["80x80mm", "250x55mm", "60x200mm"])
def test_no_lettering_of_a_small_figure_overlaps_or_is_cut(town, monkeypatch, tmp_path, size):
    from landloom.publish.sheet import render

    boxes, draw = [], render._draw

    def measured(*arguments):
        canvas = draw(*arguments)
        found = [artist for artist in canvas.figure.artists if hasattr(artist, "get_text")]
        boxes.extend(shapely.box(*text.get_window_extent().extents).buffer(-0.7) for text in found)
        assert shapely.contains(shapely.box(*canvas.figure.bbox.extents), boxes).all()
        assert min(text.get_size() for text in found) >= 4
        return canvas

    monkeypatch.setattr(render, "_draw", measured)
    options = {"size": size, "language": "fr", "title": "Ville", "locator": town.table}
    draw_map(town.folder / "landuse.gpkg", tmp_path / "m.svg", **options)
    assert shapely.union_all(boxes).area == pytest.approx(shapely.area(boxes).sum())


def test_a_map_stored_by_an_earlier_release_is_drawn_in_german(tmp_path):
    stored = shutil.copy(Path(__file__).parents[1] / "whole/stored/0.2.0/map/landuse.gpkg", tmp_path)
    draw_map(stored, tmp_path / "m.svg", language="de")
    words = " ".join(texts(tmp_path / "m.svg"))
    assert re.search(r"Räumlich kreuzvalidierte Genauigkeit an 40 Referenzen: \d+\s%.* nach Anzahl", words)
    assert re.search(r"\d,\d+°N", words)
    assert "Three streets" in words
    assert not re.search(r"\b(by|of|on|with|regions)\b", words)


@pytest.mark.parametrize("code", LANGUAGES)
def test_all_that_landloom_writes_is_translated(code):
    language, german = load_language(code), load_language("de")
    fields = [[sorted(re.findall(r"{\w+}", text)) for text in pair] for pair in language.words.items()]
    assert list(language.words) == list(german.words)
    assert all(english == translated for english, translated in fields)
    legends = [load_legend(name) for name in shipped_legends()]
    titles = {entry.title for legend in legends for entry in (legend, *legend.classes.values())}
    titles |= {title for scheme in schemes.COLOURED.values() for title, _ in scheme.values()}
    assert titles <= set(language.words)

    scores = {
        "n": 1234,
        "overall_accuracy": 0.703,
        "overall_accuracy_ci95": 0.004,
        "majority_accuracy": 0.001,
    }
    scores |= {"area_weighted_accuracy": 0.98, "area_weighted_accuracy_ci95": 0.04}
    methods = [
        "estimated from a stratified sample of rows",
        "counted over the pixels that have a reference label",
    ]
    statements = [
        wording.accuracy_statement({key: scores}) for key in ("cross_validation", wording.NEAR_LABELS)
    ]
    statements += [wording.assessed_statement({**scores, "method": method}) for method in methods]
    assert all(re.search(r"1[.\s]234.*70,3\s%\s±\s0,4.*94 .+ 100", language.say(text)) for text in statements)
    credits = [osm.CREDIT, overture.CREDIT, uses.CREDIT, design.CREDIT, model.CREDIT]
    for text in [*statements, wording.accuracy_statement({}), *credits]:
        assert not re.search(
            r"\b(the|of|by|to|and|rows|contributors)\b", language.say(text).replace("the Loop", "")
        )


def test_ranges_are_written_in_the_language(strips, tmp_path):
    draw_map(strips.assign(v=[0.1, 0.5, 0.9]), tmp_path / "m.svg", column="v", language="es")
    assert {"Menos de 0,2", "0,4 a 0,6", "0,8 o más"} <= set(texts(tmp_path / "m.svg"))


def test_the_command_takes_a_box_west_of_greenwich(cli, tmp_path):
    layer(["water"], [shapely.box(-71.2, 42.3, -71.1, 42.4)], 4326).to_file(path := tmp_path / "m.gpkg")
    cli("draw", path, "-o", tmp_path / "m.svg", "--extent", "-71.16,42.35,-71.15,42.36", "--size", "16x10cm")
    assert "1 region covering 91.5 ha" in texts(tmp_path / "m.svg")


def test_a_users_own_text_is_left_alone():
    german = load_language("de")
    assert all(german.name(text) == text for text in ("R-1.5", "1,200", "Shops covering 2 floors"))
    assert german.name("0.25 to 1,000") == "0,25 bis 1.000"
    assert german.say("Photos under CC BY 4.0, by the photographers named in the report").count("4.0") == 1


def test_a_language_file_is_used_by_map_and_recorded(strips, tmp_path):
    own = tmp_path / "swiss.toml"
    own.write_text('extends = "de"\ndecimal = "."\nthousands = "\'"\n[words]\nWater = "See"', "utf-8")
    map_land_use(strips[["geometry"]], tmp_path / "out", context=strips, language=own, size="4x3in", dpi=50)
    assert Image.open(tmp_path / "out/map.png").size == (200, 150)
    assert 'language = "../swiss.toml"' in (tmp_path / "out/project.toml").read_text("utf-8")
    draw_map(tmp_path / "out/landuse.gpkg", tmp_path / "m.svg", language=own)
    found = texts(tmp_path / "m.svg")
    assert {"See", "Wald"} <= set(found)
    assert re.search(r"1:\d+'\d00 auf A4", " ".join(found))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "160x100"}, "is no size"),
        ({"size": "10x10mm"}, "must have sides"),
        ({"size": "40x40mm", "credit": "Somebody " * 40}, "do not fit"),
        ({"size": "200x200cm"}, "pixels"),
        ({"extent": "1,2,3"}, "four numbers"),
        ({"extent": (16, 45, 15, 46)}, "is no box"),
        ({"extent": (45.15, 15, 45.16, 15.01)}, "Swapping"),
        ({"language": "klingon"}, "en, de, fr, es"),
        ({"language": '[words]\n"{a} regions" = "{n} alueet"'}, "same {fields}"),
        ({"language": '[words]\n"{a} regoins" = "{a} alueet"'}, "no sheet says"),
        ({"language": 'decimal = ","'}, "for both"),
        ({"language": "de", "output": "m.html"}, "is for a sheet"),
    ],
)
def test_bad_options_get_one_message(strips, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    if "=" in options.get("language", ""):
        Path("own.toml").write_text(options["language"], "utf-8")
        options = {"language": "own.toml"}
    with pytest.raises(InputError, match=message):
        draw_map(strips, **{"output": "m.png", **options})
    assert not list(tmp_path.glob("m.*"))
