"""Input as users bring it: each kind of fault, through each place where a file enters.

`layers`, `rasters` and `tables` list those places. Each entry makes a clean input, passes a file to a
public function, and states what must come back. The tests spoil the input in one way at a time.
"""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from .town import Town


class NoPhotos(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"features": []}')

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="package")
def found(tmp_path_factory):
    """Found a town anywhere. Its `service` is a photo service on loopback that has no photos."""
    with HTTPServer(("127.0.0.1", 0), NoPhotos) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANDLOOM_CACHE", str(tmp_path_factory.mktemp("cache")))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def make(*place):
            town = Town(tmp_path_factory.mktemp("town"), *place)
            town.service = f"http://127.0.0.1:{server.server_port}"
            return town

        yield make
        server.shutdown()


@pytest.fixture(scope="package")
def town(found):
    return found()


@pytest.fixture(scope="package")
def fiji(found):
    """180 degrees runs through its third column of lots."""
    return found(32760, 819_640, 8_140_000)


@pytest.fixture(scope="package")
def chile(found):
    return found(32719, 500_000, 6_300_000)
