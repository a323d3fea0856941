"""The encoder's files and caches, from a hub on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from safetensors.numpy import load_file, save

from landloom.encoders.cache import EmbeddingCache, built_file
from landloom.encoders.checkpoints import DEFAULT, Checkpoint, EncoderUnavailable

VISION = {"vision_model.a": np.arange(50_000, dtype="f4"), "vision_model.b": np.eye(3, dtype="f4")}
WHOLE = save({"text_model.a": np.ones(90_000, "f4"), **VISION})


class Hub(BaseHTTPRequestHandler):
    """The hub wants the token, and redirects to a file server. `faults` are met by the long requests."""

    def do_GET(self):
        server = self.server
        server.tokens.add(self.headers["Authorization"])
        if server.files:
            allowed = self.headers["Authorization"] == "Bearer hf_secret"
            return self.reply(302 if allowed else 401, b"", Location=f"{server.files}/file")
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        fault = server.faults.pop(0) if server.faults and last - start > 1000 else None
        if isinstance(fault, int):
            return self.reply(fault, b"", **{"Retry-After": 0})
        return self.reply(206, WHOLE[start : last + 1], cut=fault == "cut")

    def reply(self, status, body, cut=False, **headers):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        body = body[: len(body) // 2] if cut else body
        self.server.sent += len(body)
        self.wfile.write(body)


@pytest.fixture
def servers(cache, tmp_path, monkeypatch):
    hub, files = both = [ThreadingHTTPServer(("127.0.0.1", 0), Hub) for _ in range(2)]
    for server in both:
        server.tokens, server.faults, server.sent, server.files = set(), [], 0, None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    hub.files = f"http://127.0.0.1:{files.server_port}"
    monkeypatch.setattr(Checkpoint, "_url", lambda *_: f"http://127.0.0.1:{hub.server_port}/model")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    yield both
    for server in both:
        server.shutdown()
        server.server_close()


def test_the_token_goes_to_the_hub_alone_and_no_byte_is_sent_twice(servers):
    hub, files = servers
    files.faults = ["cut", 429, "cut", 404]
    with pytest.raises(EncoderUnavailable):
        DEFAULT.vision_weights()
    np.testing.assert_equal(load_file(DEFAULT.vision_weights()), VISION)
    assert (hub.tokens, files.tokens) == ({"Bearer hf_secret"}, {None})
    assert files.sent < 201_000


def test_weights_that_are_cut_short_are_downloaded_again(servers):
    path = DEFAULT.vision_weights()
    path.write_bytes(path.read_bytes()[:9000])
    np.testing.assert_equal(load_file(DEFAULT.vision_weights()), VISION)


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[::-1]])
def test_a_damaged_database_or_graph_is_made_again(cache, damage):
    store, vector = EmbeddingCache("test"), np.arange(768, dtype=np.float16)
    store.put({str(key): vector for key in range(50)})
    store.path.write_bytes(damage(store.path.read_bytes()))
    assert store.get(map(str, range(50))) == {}
    store.put({"new": vector})
    np.testing.assert_equal(store.get(["new"]), {"new": vector})

    builds = []

    def graph():
        return built_file("graph", lambda path: builds.append(path.write_bytes(b"weights")))

    graph().write_bytes(damage(graph().read_bytes()))
    assert (graph().read_bytes(), len(builds)) == (b"weights", 2)
