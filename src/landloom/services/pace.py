"""Keep to a service's rate limit, and to its requests to wait."""

import random
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime


class Stopped(Exception):
    """The fetch is ending, through Ctrl-C or a fault elsewhere."""


@dataclass(frozen=True)
class Limits:
    """What a service allows: `calls` in any `seconds`, on so many `connections`.

    `pause_s` is the first wait after a failure, which then doubles. `cool_down_s` is the wait after a
    reply that says that there were too many requests, and names no time.
    """

    connections: int = 1
    calls: int = 100
    seconds: float = 1
    pause_s: float = 0.1
    cool_down_s: float = 0
    timeout_s: float = 60
    max_bytes: int = 200 << 20


class Pace:
    """The turns of all the threads that talk to one host, and how it has been answering."""

    def __init__(self, limits: Limits, stop: threading.Event) -> None:
        self.answered = False
        self.strikes = 0
        self.last_fault = ""
        self._limits, self._stop = limits, stop
        self._lock = threading.Lock()
        self._starts: deque[float] = deque(maxlen=limits.calls)
        self._closed_until = 0.0

    def wait_turn(self) -> None:
        """Block until one more request may start."""
        while True:
            with self._lock:
                now, ready = time.monotonic(), self._closed_until
                if len(self._starts) == self._limits.calls:
                    # The margin covers requests that reach the server closer together than they left.
                    ready = max(ready, self._starts[0] + 1.05 * self._limits.seconds)
                if now >= ready and not self._stop.is_set():
                    self._starts.append(now)
                    return
            self.sleep(ready - now)

    def close_for(self, seconds: float) -> None:
        """Hold every thread back."""
        with self._lock:
            self._closed_until = max(self._closed_until, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        """Wait, unless the fetch is ending."""
        if self._stop.wait(max(seconds, 0)):
            raise Stopped


def backoff(limits: Limits, attempt: int) -> float:
    """The pause after a failed attempt. Its jitter keeps threads from coming back together."""
    return limits.pause_s * min(1 << (attempt - 1), 100) * random.uniform(0.75, 1.25)


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, given as a number or as a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0.0
