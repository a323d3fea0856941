"""Servers on loopback that speak each service's protocol, enforce its caps, and fail on request."""

import json
import sys
import threading
import time
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Clock:
    """The real time, plus the long waits that were skipped."""

    skipped = 0.0
    time = staticmethod(time.time)

    def monotonic(self):
        return time.monotonic() + self.skipped


CLOCK = Clock()


class Server(ThreadingHTTPServer):
    """`api(path, query, headers)` answers; `busy` is the service's own error inside a 200."""

    daemon_threads = True
    request_queue_size = 64
    busy = b"<html>Service unavailable</html>"
    throttled = (429, b"", {"Retry-After": "0"})
    cool_down_s = 0

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.failing = self.latency = 0
        self.intercept = lambda path, query: None
        self.served, self.tries, self.seen = Counter(), Counter(), []
        self.active = self.most_active = self.bytes_sent = 0
        self.lock = threading.Lock()
        self.closed_until, self.blocked = 0, False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # a killed client
            super().handle_error(request, address)

    def fault(self, name):
        """Which failure, if any, this try of this request meets; the same in every run."""
        with self.lock:
            self.tries[name] += 1
            draw = zlib.crc32(f"{self.tries[name]} {name}"[::-1].encode() * 3) * 2654435761 % 2**32 / 2**32
        if draw >= self.failing:
            return None
        return ("429", "500", "cut", "inside")[int(4 * draw / self.failing)]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        query = json.loads(sent) if sent.startswith("{") else dict(parse_qsl(sent or address.query, True))
        name = f"{self.path} {sent} {self.headers.get('Range', '')}".strip()
        with server.lock:
            server.seen.append((CLOCK.monotonic(), self.path, dict(self.headers)))
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        time.sleep(server.latency)
        fault = server.fault(name)
        reply = {"429": server.throttled, "500": (500, b"oops"), "inside": server.busy}.get(fault)
        server.blocked |= CLOCK.monotonic() < server.closed_until
        reply = (403, b"blocked") if server.blocked else reply
        reply = (
            reply or server.intercept(address.path, query) or server.api(address.path, query, self.headers)
        )
        status, body, *headers = reply if isinstance(reply, tuple) else (200, reply)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with server.lock:
            server.active -= 1
            if status == 429:
                server.closed_until = CLOCK.monotonic() + server.cool_down_s
            server.served[name] += status < 300 and fault is None
            server.bytes_sent += len(body)
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **next(iter(headers), {})}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)
        self.close_connection = fault == "cut"

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
