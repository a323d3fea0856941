"""A project file loses nothing, leaks nothing, and cannot be used to replace other files."""

import threading
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from landloom import InputError, map_land_use

BY_HAND = """\
# checked in June
known = "use"
[regions]
path = "lots.gpkg"
[context.zoning]
path = "zoning.gpkg"
"""


def test_a_project_that_is_the_input_is_not_replaced(town):
    Path("project.toml").write_text(BY_HAND)
    plain = map_land_use("project.toml", ".", set=["known=", "publish.dpi=50"])
    assert Path("project.toml").read_text() == BY_HAND
    assert Path("project-2.toml") in plain.outputs
    written = Path("project-2.toml").read_text()
    again = map_land_use("project-2.toml", ".", overwrite=True)
    assert again.table.label.equals(plain.table.label)
    assert sorted(map(str, Path().glob("*.toml"))) == ["project-2.toml", "project.toml"]
    assert Path("project-2.toml").read_text() == written


def test_a_recorded_project_is_replaced_only_until_it_is_edited(town):
    run = partial(map_land_use, "lots.gpkg", "out", context="zoning.gpkg", dpi=50, overwrite=True)
    run(title="First")
    run(title="Second")
    edited = (project := Path("out/project.toml")).read_text().replace('"Second"', '"Mine"')
    project.write_text(edited)
    run(title="Third")
    assert '"Mine"' in edited and project.read_text() == edited
    assert '"Third"' in Path("out/project-2.toml").read_text()


@pytest.mark.parametrize("table", ["fusion", "buildings"])
@pytest.mark.parametrize("target", ["../thesis.docx", "../new.model", "thesis.docx", "map/thesis.docx"])
def test_a_project_cannot_name_a_file_of_the_users_to_write(town, table, target):
    Path("theirs/map").mkdir(parents=True)
    for folder in (".", "theirs", "theirs/map"):
        Path(folder, "thesis.docx").write_text("years of work")
    text = BY_HAND.replace('path = "', 'path = "../') + f'[{table}]\nsave_model = "{target}"\n'
    Path("theirs/project.toml").write_text(text)
    with pytest.raises(InputError, match="would write"):
        map_land_use("theirs/project.toml", overwrite=True)


def test_a_project_may_save_its_model_again_in_the_output_folder(town):
    Path("p.toml").write_text(f'{BY_HAND}[fusion]\nsave_model = "map/town.model"\n')
    for _ in range(2):
        assert Path("map/town.model") in map_land_use("p.toml", overwrite=True, dpi=50).outputs


def test_labels_from_a_review_are_used_by_every_map_of_the_project(town):
    Path("p.toml").write_text(BY_HAND.replace('known = "use"\n', ""))
    Path("p.labels.csv").write_text("row,label,origin\n2,water,corrected\n")
    assert map_land_use("p.toml", dpi=50).table.label[1] == "water"
    assert 'known = "../p.labels.csv"' in Path("map/project.toml").read_text()


def test_a_password_reaches_no_file_note_or_traceback(town, monkeypatch):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    town[["truth", "geometry"]].to_file("zones.geojson")
    with ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base = f"http://al:{'secret'.upper()}@127.0.0.1:{server.server_port}"
        result = map_land_use(town, "out", context=f"/vsicurl/{base}/zones.geojson", credit=base, dpi=50)
        with pytest.raises(InputError) as raised:
            map_land_use(town, context=f"{base}/gone.tif?key={'secret'.upper()}")
        server.shutdown()
    assert result.table.label.tolist() == town.truth.tolist()
    texts = [repr(result.summary), *traceback.format_exception(raised.value)]
    texts += [path.read_text("latin-1") for path in Path("out").rglob("*.*")]
    assert not [text for text in texts if "SECRET" in text]


def test_a_rerun_in_place_brings_the_recorded_project_up_to_date(town):
    map_land_use("lots.gpkg", "out", context="zoning.gpkg", dpi=50)
    map_land_use("out/project.toml", "out", known="use", overwrite=True)
    assert [path.name for path in Path("out").glob("*.toml")] == ["project.toml"]
    assert 'known = "use"' in Path("out/project.toml").read_text()
