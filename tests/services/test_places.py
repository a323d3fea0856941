import threading
import tomllib

import geopandas as gpd
import numpy as np
import pytest
import shapely

from landloom.io import osm
from landloom.services.service import endpoint

from .map_servers import Nominatim, Overpass, as_elements
from .photo_servers import BOX, Flickr, Mapillary, Panoramax, scatter

PLACES = {
    "Springfield, Alsace": shapely.box(*BOX),
    "Springfield Well, Alsace": shapely.Point(7.72, 48.51),
    "France": shapely.box(-5, 42, 8, 51),
}


@pytest.fixture
def village():
    houses = [shapely.box(x, y, x + 2e-4, y + 2e-4) for x, y in scatter(200)[:, :2] - 1e-4]
    street = shapely.LineString([(7.701, 48.501), (7.72, 48.52), (7.739, 48.529)])
    park = shapely.box(7.71, 48.51, 7.73, 48.52).difference(shapely.box(7.715, 48.512, 7.72, 48.515))
    return as_elements(
        [
            gpd.GeoDataFrame({"building": "house", "geometry": houses}),
            gpd.GeoDataFrame({"highway": "primary", "name": 'Rue <d\'Or> & "Co"/>', "geometry": [street]}),
            gpd.GeoDataFrame({"leisure": "park", "geometry": [park]}),
            gpd.GeoDataFrame({"amenity": "cafe", "geometry": [shapely.Point(7.72, 48.505)]}),
        ]
    )


def test_the_match_that_was_taken_is_shown_and_another_can_be_chosen(services, cli):
    services.start(Nominatim(PLACES))
    services.start(Panoramax(scatter(5)))
    shown = cli(*services.command("springfield"))
    assert "place: Springfield, Alsace" in shown.out
    assert "(2) Springfield Well" in shown.err
    assert tomllib.loads((services.folder / "project.toml").read_text())["publish"]["title"] == "Springfield"
    point = services.fetch("springfield", match=2, overwrite=True).summary
    assert point.figures["area_km2"] == pytest.approx(1, rel=0.01)


def test_tiles_and_failures_give_the_same_extract_as_one_query(services, village, tmp_path):
    server = services.start(Overpass(*village))
    services.fetch(folder=tmp_path / "whole")
    server.most, server.failing = 400, 0.2
    project = tomllib.loads(services.fetch().project.read_text())
    path = services.folder / project["regions"]["path"]
    assert len(server.seen) > 5
    assert path.read_bytes() == (tmp_path / "whole" / path.name).read_bytes()
    assert len(osm.read_footprints(path)) == 200
    assert osm.read_lines(path).name.tolist() == ['Rue <d\'Or> & "Co"/>']
    assert len(osm.read_areas(path).geometry[0].interiors) == 1
    assert osm.read_points(path).amenity.tolist() == ["cafe"]
    assert project["publish"]["credit"] == [osm.CREDIT]


def test_overpass_is_left_alone_for_30_seconds_after_a_refusal(services, village):
    server = services.start(Overpass(*village))
    server.intercept = lambda *_: len(server.seen) < 3 and server.throttled
    assert services.fetch().summary.figures["complete"]
    assert np.diff([moment for moment, *_ in server.seen]).min() >= 30
    assert not server.blocked


def test_half_an_extract_is_never_written(services, village):
    services.start(Overpass(*village)).intercept = lambda *_: b'<osm><node id="1" lat="1" lon="1"/>'
    services.start(Panoramax(scatter(2)))
    result = services.fetch()
    assert list(result.summary.figures["failed"]) == ["osm"]
    assert [path.name for path in result.outputs] == ["area.gpkg", "photos.csv", "project.toml"]


@pytest.mark.parametrize(
    ("place", "flags", "message"),
    [
        ("Atlantis", [], "No place called 'Atlantis'"),
        ("France", [], "over the limit of 2,500 km²"),
        ("0,40,3,43", [], "over the limit of 2,500 km²"),
        ("7.74,48.5,7.70,48.53", [], "WEST,SOUTH,EAST,NORTH"),
        ("48.5,7.7", [], "four numbers"),
        ("parcels.gpkg", [], "does not exist"),
        (None, ["--from=instagram"], "knows no service"),
        (None, ["--service-url=osm=localhost"], "http or https"),
        (None, ["--service-url=flickr"], "NAME=VALUE"),
        (None, ["--pool=5"], "--from commons"),
        (None, [], "Check the network"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_output(services, cli, place, flags, message):
    services.start(Nominatim(PLACES))
    outcome = cli(*services.command(place, ["osm", "panoramax"]), *flags)
    assert outcome.status == 2
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert not [path for path in services.folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("kind", "variable"), [(Flickr, "FLICKR_API_KEY"), (Mapillary, "MAPILLARY_ACCESS_TOKEN")]
)
def test_a_missing_or_refused_key_is_named_and_not_tried_again(services, cli, monkeypatch, kind, variable):
    server = services.start(kind(scatter(5)))
    monkeypatch.delenv(variable)
    assert variable in cli(*services.command()).err
    assert not server.seen
    monkeypatch.setenv(variable, "a-revoked-key")
    refused = cli(*services.command())
    assert refused.status == 2
    assert f"refused the key in {variable}" in refused.err
    assert "a-revoked-key" not in refused.err
    assert max(server.tries.values()) == 1


@pytest.mark.parametrize("form", ["osm={}", "{}", "{}/?a=b"])
def test_a_password_in_a_services_address_is_refused_and_not_shown(services, cli, closed, form):
    address = closed.replace("//", f"//me:{'hunter' * 5}@")
    outcome = cli(*services.command(None, ["osm"]), f"--service-url={form.format(address)}")
    assert outcome.status == 2 and "hunter" not in outcome.err
    assert not services.folder.exists()


def test_a_refused_key_does_not_wait_for_a_slow_service(services, cli, monkeypatch, village):
    asked, answer = threading.Event(), threading.Event()
    slow = services.start(Overpass(*village))
    slow.intercept = lambda *_: asked.set() or not answer.wait(60)
    services.start(Flickr(scatter(1))).intercept = lambda *_: not asked.wait(60)
    monkeypatch.setenv("FLICKR_API_KEY", "a-revoked-key")
    assert "refused the key" in cli(*services.command()).err
    assert slow.active == 1
    answer.set()


@pytest.mark.parametrize("url", ["http://h", "http://h/", "http://h/w", "http://h/w/api.php"])
def test_an_instance_is_named_by_any_part_of_its_endpoint(url):
    assert endpoint(url, "w/api.php") == "http://h/w/api.php"
