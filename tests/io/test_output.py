"""The guard that every write goes through."""

import os
import sqlite3
import threading
from contextlib import closing

import geopandas as gpd
import pytest
import shapely

from landloom import InputError, label_buildings, measure_buildings
from landloom.core.options import Run
from landloom.io.output import atomic, atomic_folder, claim_outputs, guarded_writes, mark_inputs

HOUSES = gpd.GeoDataFrame(geometry=[shapely.box(x, 0, x + 9, 12) for x in range(0, 80, 16)], crs=3857)


def write(path, text="new"):
    with atomic(path) as draft:
        draft.write_text(text)


@pytest.fixture
def earlier(tmp_path):
    label_buildings(HOUSES, tmp_path / "uses.gpkg")
    return tmp_path / "uses.gpkg"


def test_our_own_geopackage_is_replaced(earlier):
    label_buildings(HOUSES[:3], earlier, overwrite=True)
    assert len(gpd.read_file(earlier, layer="buildings")) == 3


def test_a_geopackage_that_is_being_edited_is_refused_until_it_is_closed(earlier):
    with closing(sqlite3.connect(earlier)) as database:
        database.execute("pragma journal_mode=wal")
        database.execute("update layer_styles set description = 'mine'")
        database.commit()
        with pytest.raises(InputError, match="open in another program"):
            measure_buildings(HOUSES, earlier, overwrite=True)
    measure_buildings(HOUSES, earlier, overwrite=True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (None, "the layer streets"),
        ("create table qgis_projects (name text)", "the layer qgis_projects"),
        ("insert into layer_styles (styleName) values ('for print')", "the style for print"),
    ],
)
def test_what_a_user_added_to_a_geopackage_is_never_lost(earlier, change, named):
    if change is None:
        HOUSES.to_file(earlier, layer="streets")
    else:
        with closing(sqlite3.connect(earlier)) as database:
            database.execute(change)
            database.commit()
    before = earlier.read_bytes()
    with pytest.raises(InputError, match=named):
        label_buildings(HOUSES, earlier, overwrite=True)
    assert earlier.read_bytes() == before


@pytest.mark.parametrize("with_layer", [True, False])
def test_a_style_file_that_was_edited_is_never_lost(earlier, with_layer):
    style = earlier.with_suffix(".qml")
    style.write_text(edited := style.read_text().replace("0.06", "0.5"))
    if not with_layer:
        earlier.unlink()
    with pytest.raises(InputError, match="a style of your own"):
        label_buildings(HOUSES, earlier, overwrite=True)
    assert style.read_text() == edited


def test_our_own_style_file_follows_its_geopackage(earlier):
    earlier.unlink()
    label_buildings(HOUSES, earlier)
    assert earlier.with_suffix(".qml").exists()
    measure_buildings(HOUSES, earlier, overwrite=True)
    assert not earlier.with_suffix(".qml").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_replaced_file_keeps_its_permissions_but_not_its_date(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    path.chmod(0o640)
    os.utime(path, (0, 0))
    write(path)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640) and path.stat().st_mtime > 0


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_under_any_name(tmp_path, link):
    (tmp_path / "in.csv").write_text("old")
    link(tmp_path / "in.csv", tmp_path / "other.csv")
    with pytest.raises(InputError, match="one of the inputs"):
        claim_outputs(Run(overwrite=True), [tmp_path / "in.csv"], tmp_path / "other.csv")


def test_a_file_behind_an_input_is_not_replaced(tmp_path):
    (band := tmp_path / "B4.tif").write_text("old")
    with guarded_writes(), pytest.raises(InputError, match="one of the inputs"):
        claim_outputs(Run(overwrite=True), [band], tmp_path)
        mark_inputs([band])
        write(band)
    assert band.read_text() == "old"


def test_a_rasters_side_file_needs_overwrite_too(tmp_path):
    (tmp_path / "a.tif.aux.xml").write_text("mine")
    with pytest.raises(InputError, match=r"aux\.xml exists"):
        claim_outputs(Run(), [tmp_path / "a.tif"])


@pytest.mark.parametrize("name", ["claimed.csv", "unclaimed.csv"])
def test_a_file_that_appears_during_the_work_stops_the_whole_write(tmp_path, name):
    with guarded_writes(), pytest.raises(InputError, match="exists"):
        claim_outputs(Run(), [tmp_path / "a.csv", tmp_path / "claimed.csv"])
        (tmp_path / name).write_text("mine")
        with atomic_folder(tmp_path) as draft:
            (draft / "a.csv").write_text("new")
            (draft / name).write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_two_runs_cannot_claim_one_output(tmp_path):
    refusals = []

    def second():
        try:
            with guarded_writes():
                claim_outputs(Run(overwrite=True), [tmp_path / "new" / ".." / "a.csv"])
        except InputError as error:
            refusals.append(str(error))

    with guarded_writes():
        claim_outputs(Run(), [tmp_path / "a.csv"])
        (thread := threading.Thread(target=second)).start()
        thread.join()
    second()
    assert len(refusals) == 1 and "Another run" in refusals[0]
    assert not list(tmp_path.iterdir())
