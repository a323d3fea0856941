import socket
from contextlib import ExitStack

import pytest

from landloom import fetch
from landloom.services import client, pace
from landloom.services.registry import SOURCES

from .loopback import CLOCK
from .photo_servers import BOX, FLICKR_KEY, MAPILLARY_KEY


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", FLICKR_KEY)
    monkeypatch.setenv("MAPILLARY_ACCESS_TOKEN", MAPILLARY_KEY)
    for name in ("MAPILLARY_TOKEN", "LANDLOOM_CONTACT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """Pauses between attempts shrink. A wait of seconds moves the clock that client and servers share."""
    sleep = pace.Pace.sleep

    def skip(self, seconds):
        if seconds > 2:
            CLOCK.skipped += seconds
        sleep(self, 0 if seconds > 2 else seconds)

    monkeypatch.setattr(pace, "time", CLOCK)
    monkeypatch.setattr(pace.Pace, "sleep", skip)
    monkeypatch.setattr(client, "backoff", lambda *arguments: pace.backoff(*arguments) / 200)


@pytest.fixture
def closed():
    """The address of a port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


class Services(ExitStack):
    """Runs fetches in which every service is one of the servers started here, or a closed port."""

    def __init__(self, folder, closed):
        super().__init__()
        self.folder, self.urls, self.sources = folder, dict.fromkeys(["nominatim", *SOURCES], closed), []

    def start(self, server, *names):
        self.callback(server.close)
        names = names or [{"overpass": "osm"}.get(server.name, server.name)]
        self.urls |= dict.fromkeys(names, server.url)
        self.sources += [name for name in names if name != "nominatim"]
        return server

    def fetch(self, place=BOX, folder=None, **settings):
        return fetch(
            place, folder or self.folder, **{"sources": self.sources, "service_url": self.urls, **settings}
        )

    def command(self, place=None, sources=None):
        urls = [f"--service-url={name}={url}" for name, url in self.urls.items()]
        chosen = [f"--from={name}" for name in (self.sources if sources is None else sources)]
        return ["fetch", place or ",".join(map(str, BOX)), "-o", str(self.folder), *chosen, *urls]


@pytest.fixture
def services(tmp_path, closed):
    with Services(tmp_path / "out", closed) as started:
        yield started
