"""Legends, project files and rules as editors save them, and saved models that are not what they seem."""

import zipfile

import pytest

import landloom
from landloom import InputError

from .layers import each, labels, painted, saved
from .rasters import RULES, typed
from .town import CLASSES, TRUTH

LEGEND = """\
title = "Forêt et ville"

[classes.residential]
colour = "#ffe581"
lbcs = "1100"

[classes.commercial]
title = "Cafés"
means.context = ["shop=*", "B1"]

[classes.forest]
colour = "darkgreen"
"""
PROJECT = """\
# La forêt
version = 1
legend = "data/legend.toml"
known = "data/known.csv"
id = "lot"
method = "paper"

[regions]
path = "data/lots.gpkg"

[context.zoning]
path = "data/zones.gpkg"
column = "land_use"
"""


@pytest.fixture(scope="module", autouse=True)
def data(town):
    (folder := town.folder / "data").mkdir()
    town.lots.to_file(folder / "lots.gpkg")
    town.zones.to_file(folder / "zones.gpkg")
    (folder / "legend.toml").write_text(LEGEND, "utf-8")
    (folder / "known.csv").write_text("lot,use\n101,forest\n")


def legend(town, path):
    found = landloom.load_legend(path)
    return found.names == CLASSES and found == landloom.load_legend(town.folder / "data/legend.toml")


def project(town, path):
    result = landloom.map_land_use(path, town.new("map"), dpi=50)
    return labels(result) == ["forest", *TRUTH[1:]] and result.legend.title == "Forêt et ville"


def rules(town, path):
    return painted(landloom.classify_image(town.image, rules=path, legend="urban")) == 1


# For each, its text, its suffix, and whether a file was read as that text is.
FILES = {
    "legend": (LEGEND, ".toml", legend),
    "project": (PROJECT, ".toml", project),
    "rules": (f"# La forêt\n{RULES}", ".rules", rules),
}


@each(FILES)
def test_a_file_from_notepad_reads_as_the_clean_one(town, entry):
    text, suffix, is_read = entry
    text = text.replace("    ", "\t").replace("\n", " \r\n").rstrip()
    assert is_read(town, typed(town, text, f"Mine{suffix.upper()}", "utf-8-sig"))


@each(FILES)
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_the_way_out(town, entry, encoding):
    text, suffix, is_read = entry
    with pytest.raises(InputError, match=r"mine\..*UTF-8"):
        is_read(town, typed(town, text, f"mine{suffix}", encoding))


@each(FILES)
def test_curly_quotes_are_named_as_the_cause(town, entry):
    text, suffix, is_read = entry
    text = text.replace('= "', "= \u201c").replace('"\n', "\u201d\n")
    with pytest.raises(InputError, match=r"mine\..*line.*(\u201c|curly|straight)"):
        is_read(town, typed(town, text, f"mine{suffix}"))


@each(FILES)
def test_a_no_break_space_from_a_web_page_is_named_as_the_cause(town, entry):
    text, suffix, is_read = entry
    with pytest.raises(InputError, match=r"mine\..*line.*(U\+00A0|no-break)"):
        is_read(town, typed(town, text.replace(" = ", " =\u00a0"), f"mine{suffix}"))


@each(FILES)
def test_an_empty_file_is_refused(town, entry):
    _, suffix, is_read = entry
    with pytest.raises(InputError, match=r"classes|regions|units"):
        is_read(town, typed(town, "", f"mine{suffix}"))


def test_windows_paths_in_single_quotes_are_read(town):
    assert project(town, typed(town, PROJECT.replace("/", "\\").replace('"', "'"), "project.toml"))


@pytest.mark.parametrize("path", [r"data\lots.gpkg", r"C:\Users\me\lots.gpkg", r"data\new\town.gpkg"])
def test_windows_paths_in_double_quotes_are_named_as_the_cause(town, path):
    """In the last, TOML takes the backslashes for a new line and a tab."""
    with pytest.raises(InputError, match="single quotes"):
        project(town, typed(town, PROJECT.replace("data/lots.gpkg", path), "project.toml"))


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('path = "data/lots.gpkg"', "path = 2024"),
        ('path = "data/zones.gpkg"', 'path = ["data/zones.gpkg"]'),
        ('known = "data/known.csv"', "known = 2024"),
        ('known = "data/known.csv"', "known = [2024]"),
        ('legend = "data/legend.toml"', 'legend = ["homes", "shops"]'),
        ("[regions]", "[[regions]]"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(town, line, fault):
    with pytest.raises(InputError):
        project(town, typed(town, PROJECT.replace(line, fault), "project.toml"))


def test_a_crs_may_be_a_bare_code(town):
    path = saved(town, town.lots, "lots.shp")
    path.with_suffix(".prj").unlink()
    text = PROJECT.replace('"data/lots.gpkg"', f'"{path.name}"\ncrs = 32633')
    assert project(town, typed(town, text, "project.toml"))


def test_a_missing_file_of_a_project_is_not_taken_from_the_working_folder(town, tmp_path, monkeypatch):
    (tmp_path / "stray.csv").write_text("lot,use\n101,water\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"stray\.csv"):
        project(town, typed(town, PROJECT.replace("data/known.csv", "stray.csv"), "project.toml"))


@pytest.mark.parametrize("colour", ["#FFE581", " #ffe581", "#ffe581ff"])
def test_colours_as_pickers_give_them(town, colour):
    assert legend(town, typed(town, LEGEND.replace("#ffe581", colour), "legend.toml"))


MODELS = {
    "map": lambda town, path: landloom.map_land_use(town.lots, context=town.zones, model=path),
    "buildings": lambda town, path: landloom.label_buildings(town.houses, model=path),
    "photos": lambda town, path: landloom.label_photos(town.photos, **town.trained | {"model": path}),
    "image": lambda town, path: landloom.classify_image(town.image, model=path),
    "builtup": lambda town, path: landloom.extract_builtup(town.aerial, model=path),
}


@each(MODELS)
@pytest.mark.parametrize("fault", ["missing", "empty", "cut short", "a table", "another archive"])
def test_a_file_that_is_no_model_is_named(town, entry, fault):
    path, whole = town.new("faulty.model"), town.trained["model"].read_bytes()
    if fault == "another archive":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", "weights")
    elif fault != "missing":
        path.write_bytes({"empty": b"", "cut short": whole[: len(whole) // 2], "a table": b"a,b\n"}[fault])
    with pytest.raises(InputError, match=r"faulty\.model"):
        entry(town, path)


@each(MODELS, but=["photos"])
def test_another_commands_model_is_named(town, entry):
    with pytest.raises(InputError, match=r"photos\.model"):
        entry(town, town.trained["model"])
