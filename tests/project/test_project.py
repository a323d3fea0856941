from pathlib import Path

import pytest

from landloom import InputError
from landloom.core.summary import Summary
from landloom.project.loading import load_project, with_implied


def project(regions="lots.gpkg", changes=(), **keywords):
    return with_implied(load_project(regions, keywords, changes, Summary()))


def test_a_files_paths_count_from_it_and_flags_from_the_working_folder(tmp_path):
    (tmp_path / "fixed.csv").touch()
    (tmp_path / "p.toml").write_text(
        "\ufeffregions = 'data\\lots.gpkg'\nknown = 'fixed.csv'\nlegend = 'campus'\n"
        "[photos]\npath = 'photos.csv'\ncolumn = 'use'\n[[context]]\npath = 'zoning.gpkg'\n",
        encoding="utf-8",
    )
    found = project(tmp_path / "p.toml", ["photos.examples=mine.csv"], buildings="b.gpkg")
    assert found.regions.path == tmp_path / "data" / "lots.gpkg"
    assert (found.general.known, found.general.legend) == (tmp_path / "fixed.csv", "campus")
    photos = found.sources["photos"]
    assert (photos.path, photos.column, photos.examples) == (tmp_path / "photos.csv", "use", Path("mine.csv"))
    assert list(found.sources) == ["photos", "buildings", "context.zoning"]


def test_set_reaches_every_key_and_wins_over_flags():
    changes = [
        "seed=4",
        "photos.grow-to=7",
        "publish.title=A = B",
        "fusion.trust.image=0.5",
        "aerial=",
        "context.column=kind",
        'context.z.means.water=["W*", "7"]',
    ]
    found = project(changes=changes, photos="p", aerial="a.tif", title="Other", context=["z.gpkg", "x/z.shp"])
    assert (found.general.seed, found.publish.title, found.fusion.trust) == (4, "A = B", {"image": 0.5})
    assert list(found.sources) == ["photos", "context.z", "context.z_2"]
    assert found.sources["photos"].grow_to == 7
    assert found.sources["context.z"].means == {"water": ("W*", "7")}
    assert found.sources["context.z_2"].column == "kind"


def test_paper_and_crs_reach_the_sources_that_were_not_told_otherwise():
    buildings = {"path": "b", "method": "auto", "crs": "EPSG:2263"}
    found = project(photos="p", buildings=buildings, aerial="a.tif", method="paper", crs="EPSG:4326").sources
    assert (found["photos"].method, found["buildings"].method) == ("paper", "auto")
    assert (found["aerial"].crs, found["buildings"].crs) == ("EPSG:4326", "EPSG:2263")


def test_an_extract_brings_its_footprints_and_tags_unless_told_otherwise():
    def paths(*arguments, **keywords):
        return {name: str(options.path) for name, options in project(*arguments, **keywords).sources.items()}

    assert paths("t.osm.pbf") == {"buildings": "t.osm.pbf", "context.tags": "t.osm.pbf"}
    assert paths("t.osm", buildings="b.gpkg") == {"buildings": "b.gpkg", "context.tags": "t.osm"}
    assert paths(buildings="t.osm") == {"buildings": "t.osm", "context.tags": "t.osm"}
    assert paths("t.osm", ["regions.footprints=false"]) == {"context.tags": "t.osm"}
    assert paths("t.osm", context="t.osm") == {"buildings": "t.osm", "context.t": "t.osm"}
    assert paths("t.osm", method="paper") == paths("t.osm", ignore_tags=True) == {"buildings": "t.osm"}
    assert project("t.osm", ignore_tags=True).sources["buildings"].ignore_tags


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("photos", "not KEY=VALUE"),
        ("fotos.path=p", "no key or table 'fotos'.*photos"),
        ("photos.exampels=e", r"\[photos\]: exampels: there is no such option.*examples"),
        ("aerial.votes=3", "options for aerial, but no data"),
        ("fusion.balance=2", "balance.*less than or equal to 1"),
        ("publish.credit=[a", "write a list"),
        ("photos=", "no evidence"),
        ("regions.path=", "names no regions"),
    ],
)
def test_a_faulty_setting_is_named(change, message):
    with pytest.raises(InputError, match=message):
        project(changes=[change], photos="p")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 3", "version 3"),
        ("[regions", "not valid TOML"),
        ("[fusion]\nfil = true", r"p.toml \[fusion\]: fil"),
    ],
)
def test_a_faulty_project_file_is_named(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        project(tmp_path / "p.toml")
