"""The one way to the network: paced, retried, bounded, resumable, and silent about keys."""

import ipaddress
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from ssl import SSLContext
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx

from landloom.core.errors import InputError, LandloomError
from landloom.services.pace import Limits, Pace, backoff, retry_after
from landloom.services.store import FetchStore

T = TypeVar("T")

ATTEMPTS = 10
ATTEMPTS_UNANSWERED = 7  # at a host that has yet to answer, so that the message comes within seconds
DOWN = 12  # strikes since a host's last good reply, after which it is left alone
LONGEST_WAIT_S = 1000  # Wikimedia's media servers ask for 600 s
LONG_S = 30  # a delay that the user is told of
CONNECT_S = 4
REDIRECTS = 5
SHORTEST_SECRET = 8  # anything shorter may be an ordinary word of the reply
# What parsing a reply of the wrong form raises. ElementTree's ParseError is a SyntaxError.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, OverflowError, RecursionError)

LOG = logging.getLogger("landloom")
# These log every address and reply header, and Flickr's addresses hold the key.
_LOGGERS = (logging.getLogger("httpx"), logging.getLogger("httpcore.http11"))


class ServiceError(LandloomError):
    """A request failed for good."""


class Unusable(ServiceError):
    """The service works, but what it has at this address is missing or unfit."""


class NotCovered(ServiceError):
    """The service has nothing for this part of the world, so another try cannot help."""


class TooMuch(ServiceError):
    """The service wants a smaller request."""


class BadItem(ServiceError):
    """One of the items that a request names has failed all of it."""


class Busy(Exception):
    """A failure that may pass."""


class _Fault(NamedTuple):
    """A kind of failure: how often to try, and how much giving up counts against the host."""

    words: str
    attempts: int
    strikes: int
    kind: type[ServiceError] = ServiceError


class Session(ExitStack):
    """What all the clients of one fetch share."""

    def __init__(self, store: FetchStore, contact: str | None = None, workers: int | None = None) -> None:
        super().__init__()
        self.store, self.workers = store, workers
        self.contact = contact or os.environ.get("LANDLOOM_CONTACT", "").strip()
        if not (self.contact.isascii() and self.contact.isprintable()):
            raise InputError("LANDLOOM_CONTACT must be an e-mail or web address in plain ASCII.")
        about = "; ".join(filter(None, ["land-use mapping", self.contact]))
        self.user_agent = f"landloom/{version('landloom')} ({about}) httpx/{httpx.__version__}"
        self.stop = threading.Event()
        self.on_reply: Callable[[], None] = lambda: None
        self._secrets: list[str] = []
        for logger in _LOGGERS:
            logger.addFilter(self._redact_record)
        self.callback(self._release_loggers)

    @cached_property
    def tls(self) -> SSLContext:
        """The trusted certificates, which are slow to load."""
        return httpx.create_ssl_context()

    def hide(self, secret: str) -> None:
        """Keep a key out of every message, log and stored reply from now on."""
        if len(secret) >= SHORTEST_SECRET:
            self._secrets += dict.fromkeys([secret, quote(secret, safe="")])

    def redact(self, text: bytes) -> bytes:
        """Blank the keys."""
        for secret in self._secrets:
            text = text.replace(secret.encode(), b"hidden")
        return text

    def _release_loggers(self) -> None:
        if not self.stop.is_set():  # else a request may still be under way
            for logger in _LOGGERS:
                logger.removeFilter(self._redact_record)

    def _redact_record(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.redact(record.getMessage().encode()).decode(), None
        return True


class Client:
    """Talks to one service, or to the hosts of its files.

    Parameters
    ----------
    home
        The service's own address. Any other that it names must pass `may_follow`.
    key_variable
        The environment variable whose key the requests carry. They then follow no redirect elsewhere.
    """

    def __init__(
        self, title: str, home: str, limits: Limits, session: Session, key_variable: str = ""
    ) -> None:
        self.title, self.home, self.session, self.key_variable = title, httpx.URL(home), session, key_variable
        self.limits = replace(
            limits, connections=min(limits.connections, session.workers or limits.connections)
        )
        self._slots = threading.Semaphore(self.limits.connections)
        self._paces: dict[bytes, Pace] = {}
        http = httpx.Client(
            headers={"User-Agent": session.user_agent},
            timeout=httpx.Timeout(limits.timeout_s, connect=CONNECT_S),
            verify=session.tls,
            trust_env=not _is_loopback(self.home),  # a proxy cannot reach this machine's own servers
        )
        self._http = session.enter_context(http)

    def ask(self, url: str, parse: Callable[[bytes], T], *, keep: bool = True, **content: Any) -> T:
        """Make a request, with httpx's `params`, `headers`, `data` or `json`, and parse the reply.

        `parse` sees failed replies too. It may raise `Busy` to try again, and a reply that it cannot
        read is tried again. With `keep`, a good reply is stored, and not asked for twice.
        """
        method = "POST" if content.keys() & {"data", "json"} else "GET"
        try:
            request = self._http.build_request(method, url, **content)
        except (httpx.InvalidURL, *MALFORMED):
            raise Unusable(f"{self.title} named an address that is not valid.") from None
        if not keep:
            return self._persist(request, parse)[0]
        named = f"{request.url} {request.headers.get('Range')} ".encode() + request.read()
        name = self.session.redact(named).decode()
        if (stored := self.session.store.recall(name)) is not None:
            return parse(stored)
        result, body = self._persist(request, parse)
        self.session.store.remember(name, body)
        return result

    def _persist(self, request: httpx.Request, parse: Callable[[bytes], T]) -> tuple[T, bytes]:
        pace = self._paces.setdefault(request.url.netloc, Pace(self.limits, self.session.stop))
        attempt = 0
        while pace.strikes < DOWN:
            attempt += 1
            try:
                status, body = self._send(request, pace)
                result = self._read(status, body, parse)
            except InputError:
                raise
            except (httpx.RequestError, Busy, *MALFORMED) as error:
                fault = self._diagnose(error, request.url.host, pace.answered)
            else:
                pace.answered, pace.strikes = True, 0
                self.session.on_reply()
                return result, body
            if attempt >= fault.attempts:
                pace.last_fault = f"{self.title} {fault.words}."
                pace.strikes += fault.strikes
                raise fault.kind(pace.last_fault)
            pace.sleep(backoff(self.limits, attempt))
        raise ServiceError(pace.last_fault)

    def _diagnose(self, error: Exception, host: str, answered: bool) -> _Fault:
        attempts = ATTEMPTS if answered else ATTEMPTS_UNANSWERED
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return _Fault(
                f"cannot be reached at {host}. Check the network", attempts if answered else 2, DOWN
            )
        if isinstance(error, httpx.TimeoutException):
            return _Fault("does not answer in time", 3, 3)
        if isinstance(error, httpx.RequestError):
            return _Fault("keeps cutting the connection", attempts, 2)
        if isinstance(error, Busy):
            return _Fault(f"keeps failing ({printable(error)[:200]})", attempts, 2)
        return _Fault("sent something other than was asked for", ATTEMPTS_UNANSWERED, 1, Unusable)

    def _send(self, request: httpx.Request, pace: Pace) -> tuple[int, bytes]:
        origin = request.url
        for _ in range(REDIRECTS):
            if not may_follow(self.home, request.url) or (
                self.key_variable and request.url.netloc != origin.netloc
            ):
                raise Unusable(f"{self.title} named an address that is not safe to follow.")
            with self._slots:
                pace.wait_turn()
                with closing(self._http.send(request, stream=True)) as response:
                    if response.next_request is not None:
                        request = response.next_request
                        continue
                    self._heed(response, pace)
                    if "Range" in request.headers and response.status_code == 200:
                        raise Busy("it does not send parts of files")
                    body = self._body(response)
            return response.status_code, self.session.redact(body) if self.key_variable else body
        raise Unusable(f"{self.title} redirects in a circle.")

    def _heed(self, response: httpx.Response, pace: Pace) -> None:
        wait = retry_after(response.headers.get("Retry-After", ""))
        if response.status_code == 429 and "Retry-After" not in response.headers:
            wait = self.limits.cool_down_s
        asked = f"{self.title} asks us to wait {duration(wait)}."
        if wait > LONGEST_WAIT_S:
            pace.strikes, pace.last_fault = DOWN, asked
            raise ServiceError(asked)
        if wait >= LONG_S:
            LOG.warning(asked)
        pace.close_for(wait)

    def _body(self, response: httpx.Response) -> bytes:
        body, deadline = bytearray(), time.monotonic() + 5 * self.limits.timeout_s
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > self.limits.max_bytes:
                raise Unusable(f"{self.title} sent more than the limit of {self.limits.max_bytes >> 20} MB.")
            if time.monotonic() > deadline or self.session.stop.is_set():
                raise httpx.ReadTimeout("too slow")
        return bytes(body)

    def _read(self, status: int, body: bytes, parse: Callable[[bytes], T]) -> T:
        if status < 300:
            return parse(body)
        if status != 429:
            try:
                parse(body)  # an error's own body may say more than its status
            except MALFORMED as error:
                if isinstance(error, InputError):
                    raise
        if status in (408, 429) or status >= 500:
            raise Busy(f"HTTP {status}")
        if status in (401, 403) and self.key_variable:
            raise self.refusal()
        raise Unusable(f"{self.title} answered HTTP {status}.")

    def refusal(self) -> InputError:
        """The error for a key that the service does not accept."""
        return InputError(f"{self.title} refused the key in {self.key_variable}. Check that it is current.")


def duration(seconds: float) -> str:
    """A length of time, in round words."""
    return f"{seconds:.0f} seconds" if seconds < 100 else f"{seconds / 60:,.0f} minutes"


def printable(text: object) -> str:
    """A service's words on one line, without the control characters that a terminal would obey."""
    words = " ".join(str(text).split())
    return words if words.isprintable() else "".join(filter(str.isprintable, words))


def may_follow(home: httpx.URL, target: httpx.URL) -> bool:
    """Whether to go where a service points. A public one may not send us into the user's own network."""
    if target.scheme not in (home.scheme, "https") or not target.host:
        return False
    return target.host == home.host or _is_public(target) or (_is_loopback(target) and _is_loopback(home))


def _is_loopback(url: httpx.URL) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(url.host).is_loopback
    return url.host == "localhost"


def _is_public(url: httpx.URL) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(url.host).is_global
    name, _, ending = url.host.rstrip(".").rpartition(".")
    return bool(name) and ending[:1].isalpha() and ending not in ("localhost", "local", "internal")
