import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import LandloomError
from landloom.services import commons, flickr, mapillary, panoramax
from landloom.services.area import Box
from landloom.services.client import Busy, Session
from landloom.services.photos import Cell, Photo
from landloom.services.store import FetchStore

from .photo_servers import BOX, PHOTO_SERVERS, Commons, Flickr, Mapillary, Panoramax, iso, scatter


def listed(services, place=BOX, **settings):
    result = services.fetch(place, list_only=True, **settings)
    return pd.read_csv(services.folder / "photos.csv").sort_values("id"), result.summary


@pytest.mark.parametrize("kind", PHOTO_SERVERS)
def test_every_photo_behind_the_cap_is_listed_once(services, kind):
    photos = scatter(9000, pile=400)
    server = services.start(kind(photos))
    table, summary = listed(services)
    assert table.id.tolist() == list(range(9000))
    assert table[["lon", "lat"]].to_numpy() == pytest.approx(photos[:, :2], abs=1e-9)
    assert table.taken.tolist() == [iso(stamp)[:19] for stamp in photos[:, 2]]
    assert table.owner.tolist() == [f"user{owner:.0f}" for owner in photos[:, 3]]
    assert table[["licence", "link"]].notna().all(axis=None)
    assert "shortfall" not in summary.figures
    assert not server.downloads


@pytest.mark.parametrize(("kind", "count"), [(Panoramax, 2100), (Flickr, 4300), (Mapillary, 6100)])
def test_a_pile_past_the_cap_is_split_by_date(services, kind, count):
    photos = scatter(count, pile=count)
    photos[:700, 2] = 1_500_000_000
    services.start(kind(photos))
    table, summary = listed(services, shapely.Point(photos[0, :2]).buffer(1e-4).bounds)
    assert table.id.tolist() == list(range(count))
    assert "shortfall" not in summary.figures


def test_a_pile_that_commons_cuts_short_is_reported_and_hides_no_neighbour(services):
    photos = scatter(800, pile=800)
    photos[700:, :2] += np.random.default_rng(0).uniform(1e-6, 3e-5, (100, 2)) * [1, -1]
    services.start(Commons(photos))
    table, summary = listed(services)
    assert table.id.tolist() == [*range(500), *range(700, 800)]
    assert any("Photos are missing" in note and f"{photos[0, 0]:.3f}"[:4] in note for note in summary.notes)


def test_a_file_that_commons_cannot_render_costs_only_itself(services):
    server = services.start(Commons(scatter(600)))
    server.unrenderable = {55, 56, 599}
    table, summary = listed(services)
    assert table.id.tolist() == sorted(set(range(600)) - server.unrenderable)
    assert table.url.notna().all() and summary.figures["complete"]
    assert len(summary.skipped["photos that the service cannot render"]) == 3


def test_a_slow_listing_of_commons_is_announced_before_it_starts(services, tmp_path, monkeypatch, caplog):
    server, told = services.start(Commons(scatter(1500))), []
    server.intercept = lambda *_: told.append(caplog.text)
    monkeypatch.setattr(commons.Commons, "home", server.url)  # so that the public instance's limits hold
    with Session(FetchStore(tmp_path)) as session:
        commons.Commons(session).describe([Photo("commons", str(id)) for id in range(1500)])
    assert "about 3 minutes" in told[0] and "LANDLOOM_CONTACT" in told[0]
    moments = np.array([moment for moment, *_ in server.seen])
    assert (moments[10:] - moments[:-10]).min() >= 60


def test_photos_that_flickr_counts_and_never_shows_cause_no_split(services):
    server = services.start(Flickr(scatter(3000)))
    server.never_shown = set(range(0, 3000, 20))
    table, summary = listed(services)
    assert (len(table), len(server.seen)) == (2850, 12)
    assert "shortfall" not in summary.figures


@pytest.mark.parametrize(
    ("exif", "camera", "heading", "width"),
    [
        ({"PoseHeadingDegrees": "0"}, {}, 100, 360),
        ({"PoseHeadingDegrees": "270"}, {}, 10, 360),
        ({"PoseHeadingDegrees": "100.2"}, {}, 100, 360),
        ({"FullPanoWidthPixels": "6000", "CroppedAreaImageWidthPixels": "2000"}, {}, 100, 120),
        ({}, {"sensor_array_dimensions": [6000, 3000], "visible_area": [3000, 900, 1000, 900]}, 160, 120),
    ],
)
def test_a_panoramas_heading_and_width_follow_its_pose_and_crop(services, exif, camera, heading, width):
    server = services.start(Panoramax(scatter(1)))
    item = server.item(0)
    item["assets"]["sd"] = item["assets"]["thumb"]
    item["properties"] |= {
        "view:azimuth": 100,
        "exif": {f"Xmp.GPano.{name}": value for name, value in exif.items()},
        "pers:interior_orientation": {"field_of_view": 360, **camera},
    }
    server.intercept = lambda *_: {"features": [item]}
    table, _ = listed(services)
    assert (table.heading[0], table.field_of_view[0]) == pytest.approx((heading, width))


def test_flickr_says_how_many_of_one_second_are_out_of_reach(services):
    photos = scatter(4100, pile=4100)
    photos[:, 2] = 1_500_000_000
    services.start(Flickr(photos))
    table, summary = listed(services, shapely.Point(photos[0, :2]).buffer(1e-4).bounds)
    assert len(table) == 4000
    assert summary.figures["shortfall"]["flickr"][0].startswith("100 near")


def test_a_service_that_ignores_boxes_or_refuses_them_all_ends_the_search(services):
    deaf = services.start(Commons(scatter(600)))
    deaf.intercept = lambda path, query: query.update(gsbbox="48.53|7.70|48.50|7.74")
    assert listed(services)[1].figures["shortfall"]["commons"]
    assert len(deaf.seen) < 60
    services.start(Mapillary(scatter(1))).intercept = lambda *_: (
        500,
        {"error": {"message": "reduce the amount of data"}},
    )
    with pytest.raises(LandloomError, match="every size"):
        listed(services, sources="mapillary", overwrite=True)


def test_only_photos_inside_a_polygon_file_are_kept(services, tmp_path):
    photos = scatter(500)
    services.start(Panoramax(photos))
    triangle = shapely.Polygon([BOX[:2], (BOX[2], BOX[1]), BOX[2:]])
    gpd.GeoSeries([triangle], crs=4326).to_crs(2154).to_file(tmp_path / "area.shp")
    table, _ = listed(services, tmp_path / "area.shp")
    assert table.id.tolist() == np.flatnonzero(shapely.contains_xy(triangle, *photos.T[:2])).tolist()


def test_a_box_across_180_degrees_and_south_of_the_equator(services, cli):
    photos = scatter(300, box=(179.99, -16.81, 180.01, -16.79))
    photos[:, 0] = (photos[:, 0] + 180) % 360 - 180
    services.start(Commons(photos))
    assert (
        cli(*services.command("179.99,-16.81,-179.99,-16.79"), "--list-only", "--json").json["photos"] == 300
    )
    west = cli(*services.command("-180,-16.81,-179.99,-16.79"), "--list-only", "--json", "--overwrite").json
    assert west["photos"] == (photos[:, 0] < 0).sum()


def test_dates_choose_among_the_listed(services):
    photos = scatter(300)
    services.start(Commons(photos))
    table, _ = listed(services, since="2015-01-01", until="2015-12-31")
    assert table.id.tolist() == [i for i, stamp in enumerate(photos[:, 2]) if iso(stamp).startswith("2015")]


@pytest.mark.parametrize("kind", PHOTO_SERVERS)
def test_an_empty_area_is_no_error(services, kind):
    services.start(kind(scatter(0)))
    table, summary = listed(services)
    assert table.empty
    assert any("No photo was found" in note for note in summary.notes)


def test_one_bad_record_costs_only_itself(services):
    server = services.start(Panoramax(scatter(3)))
    items = [server.item(id) for id in range(3)]
    items[1]["geometry"] = None
    server.intercept = lambda *_: {"features": items}
    table, summary = listed(services)
    assert table.id.tolist() == [0, 2]
    assert summary.skipped == {"photos whose record cannot be read": ["panoramax 1"]}


def test_the_recorded_replies(services, data, tmp_path, closed):
    def recorded(name):
        return (data / "services" / name).read_bytes()

    with Session(FetchStore(tmp_path)) as session:
        (street,) = panoramax.Panoramax(session, closed).parse(recorded("panoramax_search.json"))
        assert (street.lon, street.lat, street.heading, street.field_of_view) == (7.731916, 48.50179, 3, 360)
        assert (street.taken, street.licence) == ("2022-05-30T17:23:19", "etalab-2.0")
        assert street.url.endswith("/sd.jpg")

        service = mapillary.Mapillary(session, closed)
        images = [json.loads(recorded(f"mapillary_image_{i}.json")) for i in (1, 2)]
        first, second = service.parse(json.dumps({"data": images}).encode())
        assert (first.heading, second.heading) == pytest.approx((1.2866, 359.1808), abs=1e-4)
        assert (first.taken, first.url) == ("2019-07-21T14:57:52", "thumb_1024_filler_url")
        with pytest.raises(Busy):
            service.parse(recorded("mapillary_error_rate_limit.json"))
        with pytest.raises(LandloomError, match="refused the key"):
            service.parse(recorded("mapillary_error_bad_token.json"))

        service = flickr.Flickr(session, closed)
        photos, total, _ = service.parse(recorded("flickr_photos_search.xml"))
        assert (len(photos), total, photos[0].owner, photos[0].lat) == (10, 2180369, "notadj25", 43.714076)
        assert sum(photo.accuracy_m is None for photo in photos) == 1
        assert sum((photo.accuracy_m or 0) > 20 for photo in photos) == 4
        with pytest.raises(Busy):
            service.parse(recorded("flickr_error_201.xml"))
        licences = pd.read_xml(data / "services/flickr_licenses.xml", xpath=".//license", parser="etree")
        assert dict(zip(licences.id.astype(str), licences.name, strict=True)) == flickr.LICENCES

        server = services.start(Commons(scatter(0)))
        server.intercept = lambda *_: recorded("commons_geosearch.json")
        batch = commons.Commons(session, server.url).search(Cell(Box(-3.9, 40.7, -3.8, 40.8)))
        assert (len(batch.photos), batch.complete, batch.photos[0].lon) == (6, True, -3.897057)
