import io
import itertools
import logging
import subprocess
import sys
import threading
import time
import tomllib
from email.utils import formatdate

import httpx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from landloom import InputError
from landloom.services.client import may_follow
from landloom.services.downloads import spread
from landloom.services.pace import Limits, Pace, retry_after
from landloom.services.photos import Photo

from .photo_servers import (
    FLICKR_KEY,
    MAPILLARY_KEY,
    PHOTO_SERVERS,
    Commons,
    Flickr,
    Mapillary,
    Panoramax,
    picture,
    scatter,
)


def contents(folder, but=("area.gpkg",)):
    return {
        str(p.relative_to(folder)): p.read_bytes()
        for p in folder.rglob("*")
        if p.is_file() and p.name not in but
    }


def test_failures_and_a_kill_give_the_result_of_a_clean_run(services, tmp_path):
    servers = [
        services.start(kind(scatter(600 if kind is Commons else 60, seed=i)))
        for i, kind in enumerate(PHOTO_SERVERS)
    ]
    services.fetch(folder=tmp_path / "clean", max_photos=120)
    for server in servers:
        server.served.clear()
        server.failing = 0.2

    # Images after the 60th are held back, so that none is in flight at the kill.
    go_on, asked = threading.Event(), itertools.count()

    def hold(path, query):
        return "img" in path and next(asked) >= 60 and not go_on.is_set() and go_on.wait() and (503, b"")

    def settled():
        sent = sum(sum(server.downloads.values()) for server in servers)
        return sent == len(list(services.folder.glob("photos/*"))) > 40

    for server in servers:
        server.intercept = hold
    process = subprocess.Popen([sys.executable, "-m", "landloom", *services.command(), "--max-photos=120"])
    try:
        calm = 0
        while calm < 5:
            assert process.poll() is None
            time.sleep(0.1)
            calm = (calm + 1) * settled()
    finally:
        process.kill()
        process.wait()
        go_on.set()
    clean, kept = contents(tmp_path / "clean"), contents(services.folder / "photos")
    assert 0 < len(kept) < 120
    assert all(clean[f"photos/{name}"] == image for name, image in kept.items())
    assert not (services.folder / "photos.csv").exists()

    services.fetch(max_photos=120)
    assert contents(services.folder) == clean
    assert max(count for server in servers for count in server.served.values()) == 1


def test_a_service_that_is_down_costs_only_its_own_photos_and_a_rerun_gets_them(services):
    up, down = services.start(Panoramax(scatter(20))), services.start(Commons(scatter(10)))
    down.intercept = lambda *_: (503, b"")
    summary = services.fetch().summary
    assert (summary.figures["photos"], list(summary.figures["failed"])) == (20, ["commons"])
    assert any("Run the same command again" in note for note in summary.notes)
    assert len(down.seen) < 10
    down.intercept = lambda *_: None
    assert services.fetch().summary.figures["photos"] == 30
    assert max(up.served.values()) == 1
    with pytest.raises(InputError, match="overwrite=True"):
        services.fetch()


def test_a_listing_can_be_followed_by_the_download_but_an_edited_file_is_kept(services):
    server = services.start(Panoramax(scatter(5)))
    services.fetch(list_only=True)
    project = services.folder / "project.toml"
    written = project.read_bytes()
    project.write_text("# mine")
    with pytest.raises(InputError, match="edited by hand"):
        services.fetch(overwrite=True)
    project.write_bytes(written)
    assert services.fetch().summary.figures["photos"] == 5
    assert max(server.served.values()) == 1


def test_overwrite_keeps_a_copy_of_each_edited_table_of_photos(services):
    services.start(Panoramax(scatter(5)))
    services.fetch(list_only=True)
    services.fetch()
    services.fetch(overwrite=True)
    table = services.folder / "photos.csv"
    fetched = table.read_bytes()
    assert not list(services.folder.glob("*earlier*"))
    edits = [fetched + b"photos/mine.jpg,7.7,48.5\n", fetched.splitlines()[0]]
    for number, edited in enumerate(edits, 1):
        table.write_bytes(edited)
        assert f"photos-earlier-{number}.csv" in " ".join(services.fetch(overwrite=True).summary.notes)
    assert [path.read_bytes() for path in sorted(services.folder.glob("*earlier*"))] == edits
    assert table.read_bytes() == fetched


def test_two_fetches_cannot_share_a_folder_and_the_area_file_is_never_replaced(services):
    server, refusals = services.start(Panoramax(scatter(3))), []

    def second_fetch(path, query):
        server.intercept = lambda *_: None
        with pytest.raises(InputError, match="Another run") as refusal:
            services.fetch(overwrite=True)
        refusals.append(refusal)

    server.intercept = second_fetch
    assert services.fetch().summary.figures["photos"] == 3 and refusals
    with pytest.raises(InputError, match="one of the inputs"):
        services.fetch(services.folder / "area.gpkg", overwrite=True)


def test_the_budget_is_spread_over_places_and_photographers():
    rng = np.random.default_rng(0)
    landmark = [
        Photo("s", f"a{i}", 7.7001, 48.5001, owner="keen" if i >= 10 else f"guest{i}") for i in range(3000)
    ]
    elsewhere = [
        Photo("s", f"b{i}", *rng.uniform((7.71, 48.51), (7.74, 48.54)), owner="walker") for i in range(90)
    ]
    chosen = spread(landmark + elsewhere, 100, seed=0)
    assert sum(photo.owner == "walker" for photo in chosen) >= 88
    assert sum(photo.owner == "keen" for photo in chosen) <= 2
    assert len({photo.id for photo in chosen}) == 100


@pytest.mark.parametrize(("kind", "most"), [(Commons, 2), (Panoramax, 16)])
def test_downloads_run_at_once_as_far_as_the_service_allows(services, kind, most):
    server = services.start(kind(scatter(2 * most)))
    together = threading.Barrier(most, timeout=20)
    server.intercept = lambda path, _: "img" in path and together.wait() < 0
    services.fetch(contact="me@example.org")
    assert server.most_active == most
    assert all(
        headers["User-Agent"].startswith("landloom/") and "me@example.org" in headers["User-Agent"]
        for *_, headers in server.seen
    )


def test_retry_after_is_obeyed_and_a_long_one_ends_the_service(services):
    server = services.start(Panoramax(scatter(0)))
    server.intercept = lambda *_: len(server.seen) == 1 and (429, b"", {"Retry-After": "1"})
    services.fetch()
    assert server.seen[1][0] - server.seen[0][0] >= 1
    assert retry_after(formatdate(time.time() + 60, usegmt=True)) == pytest.approx(60, abs=2)
    server.intercept = lambda *_: (429, b"", {"Retry-After": "3600"})
    with pytest.raises(Exception, match="wait 60 minutes"):
        services.fetch(overwrite=True)


def test_a_ten_minute_wait_of_the_media_servers_is_sat_out(services):
    server = services.start(Commons(scatter(60)))
    asked = itertools.count()
    server.intercept = lambda path, _: (
        "img" in path and next(asked) == 20 and (429, b"", {"Retry-After": 600})
    )
    summary = services.fetch(workers=1).summary
    assert (summary.figures["photos"], summary.figures["complete"]) == (60, True)
    assert np.diff([moment for moment, *_ in server.seen]).max() >= 600


def test_no_window_holds_more_calls_than_the_limit():
    pace, starts = Pace(Limits(calls=3, seconds=0.1), threading.Event()), [time.monotonic()]
    for _ in range(7):
        pace.wait_turn()
        starts.append(time.monotonic())
    assert starts[4] - starts[0] >= 0.1
    assert starts[7] - starts[0] >= 0.2


def test_names_and_images_from_a_service_are_not_trusted(services, tmp_path):
    server = services.start(Panoramax(scatter(7)))
    items = [server.item(id) for id in range(7)]
    items[0] |= {"id": "../../escaped", "links": [{"rel": "self", "href": "javascript:alert(1)"}]}
    items[0]["properties"]["geovisio:producer"] = "=HYPERLINK(1)\x1b[2J"
    (tmp_path / "local.jpg").write_bytes(picture(0))
    items[1]["assets"]["thumb"]["href"] = (tmp_path / "local.jpg").as_uri()
    huge = io.BytesIO()
    Image.new("1", (9000, 9000)).save(huge, "PNG")
    bad = {2: b"<html>", 3: picture(3)[:700], 4: huge.getvalue(), 5: bytes(21 << 20)}
    server.picture = lambda id: bad.get(id, picture(id))
    server.intercept = lambda path, _: "search" in path and {"features": items}
    summary = services.fetch().summary
    table = pd.read_csv(services.folder / "photos.csv")
    assert table.id.tolist() == ["../../escaped", "6"]
    assert (table.owner[0], pd.isna(table.link[0])) == ("'=HYPERLINK(1)[2J", True)
    assert set(tmp_path.rglob("*.jpg")) == {
        tmp_path / "local.jpg",
        *(services.folder / table.file),
    }
    assert sum(map(len, summary.skipped.values())) == 5


def test_a_public_service_may_not_point_into_this_machine(closed):
    home, local = httpx.URL("https://service.example"), httpx.URL(closed)
    assert not may_follow(home, local.copy_with(scheme="https"))
    assert not may_follow(home, home.copy_with(scheme="http"))
    assert may_follow(home, home.copy_with(host="images.service.example"))


@pytest.mark.parametrize(("kind", "key"), [(Flickr, FLICKR_KEY), (Mapillary, MAPILLARY_KEY)])
def test_a_key_reaches_no_log_no_file_and_no_other_host(services, cli, caplog, kind, key):
    caplog.set_level(logging.DEBUG)
    other = Panoramax(scatter(0))
    services.callback(other.close)
    server = services.start(kind(scatter(4)))
    facts = server.facts
    server.facts = lambda id: (*facts(id)[:4], f"{other.url}/img/{id}.jpg?echo={key}")
    runs = [cli(*services.command(), "--list-only", "--json")]
    stored = str(contents(services.folder))
    runs.append(cli(*services.command(), "--json"))
    assert runs[1].json["photos"] == 4
    server.intercept = lambda *_: (302, b"", {"Location": f"{other.url}/?key={key}"})
    runs.append(cli(*services.command(), "--overwrite"))
    assert runs[2].status == 2
    everything = f"{runs} {caplog.text} {other.seen} {stored} {contents(services.folder)}"
    assert key[-6:] not in everything


def test_photos_with_all_rights_reserved_stay_out_of_the_page_or_the_fetch(services):
    services.start(Flickr(scatter(3))).licence = 0
    project = tomllib.loads(services.fetch().project.read_text())
    assert project["publish"]["thumbnails"] is False
    assert "Flickr" in project["publish"]["credit"][0]
    assert services.fetch(open_only=True, overwrite=True).summary.figures["photos"] == 0


def test_the_pool_is_filled_by_keyword_up_to_its_count(services, tmp_path):
    legend = tmp_path / "legend.toml"
    legend.write_text('[classes.park]\nkeywords = ["lawn", "city \\" park"]\n[classes.car_park]\n')
    commons, flickr = services.start(Commons(scatter(2))), services.start(Flickr(scatter(0)))
    commons.hits, flickr.hits = 60, 5
    commons.intercept = lambda path, _: "img" in path and path.endswith("7.jpg") and (404, b"")
    result = services.fetch(pool=70, legend=str(legend))
    pool = pd.read_csv(services.folder / "pool.csv")
    assert pool.land_use.value_counts().to_dict() == {"park": 70, "car_park": 59}
    assert pool.file.is_unique and all((services.folder / file).is_file() for file in pool.file)
    assert pool[["owner", "licence", "link"]].notna().all(axis=None)
    project = tomllib.loads(result.project.read_text())
    assert (project["legend"], project["photos"]["pool"]) == ("../legend.toml", "pool.csv")
    assert any("car_park" in note for note in result.summary.notes)
