"""Labels as people type them, through every place where a label enters."""

import csv
import json
import re

import pandas as pd
import pytest

import landloom

from .layers import each, labels, saved
from .rasters import stored, typed
from .town import CODES, STRIPE, TRUTH

LABELS = {}


def entry(read):
    """`read(town, values)` gives the classes found among the twelve lots' labels."""
    LABELS[read.__name__] = read
    return read


def table(town, **columns):
    return typed(town, pd.DataFrame(columns).to_csv(index=False, float_format="%g"), "labels.csv")


def known(result):
    return set(result.table.label[result.table.decided_by == "known"])


@entry
def known_column(town, values):
    lots = saved(town, town.lots.assign(use=values))
    return known(landloom.map_land_use(lots, context=town.zones, known="use", method="paper"))


@entry
def known_table(town, values):
    path = table(town, lot=town.lots.lot, use=values)
    return known(landloom.map_land_use(town.lots, context=town.zones, known=path, id="lot", method="paper"))


@entry
def known_buildings(town, values):
    return known(landloom.label_buildings(saved(town, town.houses.assign(use=values)), known="use"))


@entry
def photo_examples(town, values):
    examples = table(town, file=town.photos.file, land_use=values)
    return set(landloom.label_photos(town.photos, **town.taught | {"examples": examples}).legend.names)


@entry
def image_examples(town, values):
    examples = saved(town, town.zones.assign(land_use=values))
    return set(landloom.classify_image(town.image, examples=examples, method="maxlik").legend.names)


@entry
def reference(town, values):
    path = table(town, lot=town.lots.lot, reference=values)
    return set(landloom.assess(saved(town, town.lots.assign(label=values)), path, id="lot")["classes"])


@entry
def sampled_map(town, values):
    return set(landloom.sample(saved(town, town.lots.assign(label=values)), size=6).table.stratum)


@entry
def drawn_map(town, values):
    landloom.draw_map(saved(town, town.lots.assign(label=values)), page := town.new("map.html"))
    classes = re.search(r'"classes": ?(\[.*?\])', page.read_text("utf-8"))[1]
    return {found["name"] for found in json.loads(classes)}


def striped(*names):
    return [names[stripe] for stripe in STRIPE]


@each(LABELS)
def test_spellings_are_one_class(town, entry):
    usual = striped("open space", "forêt", "shop")
    others = ["Open_Space", "OPEN\u00a0 SPACE ", "FORÊT", "fore\u0302t", " Shop", "shop\t"]
    assert entry(town, usual[:6] + others) == set(usual)


@each(LABELS)
def test_codes_stay_text_and_stay_apart(town, entry):
    assert entry(town, striped("0101", "101", "1.10")) == {"0101", "101", "1.10"}


@each(LABELS)
def test_numbers_with_a_gap_are_whole_codes_and_0_is_one(town, entry):
    assert entry(town, [*striped(0.0, 300.0, 1100.0)[:11], None]) == {"0", "300", "1100"}


@each(LABELS)
def test_words_that_programs_take_for_nothing_can_be_classes(town, entry):
    assert entry(town, striped("NA", "None", "nan")) == {"NA", "None", "nan"}


@each(LABELS, "known_table", "photo_examples", "reference")
def test_a_failed_lookup_or_a_pasted_null_is_no_class(town, entry):
    assert entry(town, ["#N/A", TRUTH[1], "<Null>", *TRUTH[3:11], " "]) == set(TRUTH)


@each(LABELS)
def test_markup_formulas_and_paths_stay_text(town, entry):
    names = ("</script><b>&amp;", "=1+1", "../$x_$")
    assert entry(town, striped(*names)) == set(names)


def test_a_context_layers_codes_and_spellings_find_their_meanings(town):
    zones = saved(town, town.zones.assign(land_use=striped("0101", "101", "Open_Space ")))
    means = {"residential": ["0101"], "commercial": [101], "forest": ["open space"]}
    assert labels(landloom.map_land_use(town.lots, context={"path": zones, "means": means})) == TRUTH


def test_codes_written_as_decimals_are_the_maps_codes(town):
    codes = pd.Series(striped(11, 12, 30))
    truth = table(town, lot=town.lots.lot, reference=codes.map("{:.1f}".format))
    assert landloom.assess(town.lots.assign(label=codes), truth, id="lot").overall_accuracy == 1


THIN = {
    "known regions": lambda town, use: landloom.map_land_use(
        town.lots.assign(use=use), known="use", context=town.zones
    ),
    "known buildings": lambda town, use: landloom.label_buildings(town.houses.assign(use=use), known="use"),
    "photo examples": lambda town, use: landloom.label_photos(
        town.photos, **town.taught | {"examples": town.photos.assign(land_use=use)}
    ),
    "image examples": lambda town, use: landloom.classify_image(
        town.image, examples=town.points.assign(land_use=use), method="maxlik"
    ),
}


@each(THIN)
def test_a_class_of_one_sample_is_kept_and_reported(town, entry):
    result = entry(town, ["quarry", *TRUTH[1:11], None])
    assert "quarry" in result.legend.names
    assert any(re.search("(?i)thin.*quarry", note) for note in result.summary.notes)


@pytest.mark.parametrize("kind", ["rows", "pixels"])
def test_a_sample_keeps_classes_of_one_side_and_gives_no_interval_of_zero(town, kind):
    drawn = town.map if kind == "rows" else town.classes
    units = landloom.sample(drawn, size=6).table
    result = landloom.assess(drawn, units.assign(reference=units.stratum.replace("forest", "marsh")))
    assert set(result["classes"]) == {*TRUTH, "marsh"}
    assert result["classes"]["marsh"]["precision"] is None and result["classes"]["forest"]["recall"] is None
    assert result.area_weighted_accuracy_ci95 > 0 and (result.table.area_ha_ci95 > 0).all()


FORMULA = '=HYPERLINK("a", "b")'
WRITERS = {
    "sample": lambda town, use, path: landloom.sample(town.lots.assign(label=use, note=use), path, size=6),
    "assess": lambda town, use, path: landloom.assess(
        town.lots.assign(label=use, t=use), None, path, column="t"
    ),
    "buildings": lambda town, use, path: landloom.label_buildings(town.houses.assign(note=use), path),
    "photos": lambda town, use, path: landloom.label_photos(
        town.photos.assign(note=use), path, **town.trained
    ),
    "signatures": lambda town, use, path: landloom.classify_image(
        town.image,
        path.with_suffix(".tif"),
        examples=town.zones.assign(land_use=use),
        method="maxlik",
        signatures=True,
    ),
}


@each(WRITERS)
def test_no_table_that_is_written_holds_a_formula(town, entry, tmp_path):
    entry(town, striped(FORMULA, "../up", "$x_$"), tmp_path / "out" / "result.csv")
    texts = [path.read_text("utf-8-sig") for path in (tmp_path / "out").glob("*.csv")]
    cells = {cell for text in texts for row in csv.reader(text.splitlines()) for cell in row}
    assert f"'{FORMULA}" in cells and not any(cell.startswith("=") for cell in cells)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_markup_in_a_rasters_class_names_stays_text(town):
    names = json.dumps({0: "<img src=x>", 1: "</script>", 2: "b"})
    path = stored(town, {"values": CODES, "tags": {"CLASS_NAMES": names}})
    landloom.draw_map(path, page := town.new("map.html"), title="<img src=y>")
    landloom.assess(path, path, report := town.new("report.html"))
    assert "<img src=x" not in page.read_text("utf-8") + report.read_text("utf-8")
    assert "&lt;img src=x&gt;" in report.read_text("utf-8") and "<img src=y" not in page.read_text("utf-8")
