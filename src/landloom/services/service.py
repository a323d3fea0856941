"""What every service has: a name, an address, limits, and perhaps a key."""

import os
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from threading import Thread
from typing import ClassVar, TypeVar

import httpx

from landloom.core.errors import InputError
from landloom.services.client import Client, Session
from landloom.services.pace import Limits, Stopped

GRACE_S = 1.5  # for other threads to end by themselves

Item = TypeVar("Item")
Result = TypeVar("Result")


class Service:
    """One outside service. Subclasses state the facts, and speak its protocol through `client`.

    Attributes
    ----------
    name, title
        What options call it, and what people do.
    home, path
        The public instance, and the endpoint's path under any instance.
    key_variables
        The environment variables that may hold its key.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    home: ClassVar[str]
    path: ClassVar[str]
    limits: ClassVar[Limits]
    key_variables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, session: Session, url: str | None = None) -> None:
        self.session = session
        self.url = endpoint(url or self.home, self.path)
        self.public = httpx.URL(self.url).host == httpx.URL(self.home).host
        variable = self.key_variable()
        self.key = os.environ[variable].strip() if variable else ""
        if self.key_variables and not (self.key and self.key.isascii() and self.key.isprintable()):
            raise InputError(
                f"{self.title} needs a key. Put yours in the environment variable {self.key_variables[0]}."
            )
        session.hide(self.key)
        self.client = Client(self.title, self.url, self.instance_limits(), session, variable)

    @classmethod
    def key_variable(cls) -> str:
        """The variable that holds the key, or "" if none is set."""
        return next((name for name in cls.key_variables if os.environ.get(name)), "")

    def instance_limits(self) -> Limits:
        """The limits of the instance in use."""
        return self.limits


def endpoint(url: str, path: str) -> str:
    """Complete an instance's address with as much of `path` as it lacks.

    Examples
    --------
    >>> endpoint("https://example.org/api/", "api/search")
    'https://example.org/api/search'
    """
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.query or "@" in url:
        raise InputError(
            "--service-url takes NAME=URL, with an http or https address and no query or password."
        )
    base, steps = url.rstrip("/"), path.split("/")
    last = parsed.path.rstrip("/").rpartition("/")[2]
    return "/".join([base, *steps[steps.index(last) + 1 if last and last in steps else 0 :]])


def at_once(
    function: Callable[[Item], Result], items: Iterable[Item], count: int, session: Session
) -> list[Result]:
    """Call `function` on `count` threads, and give the results in order. Any exception ends the fetch.

    The threads are daemons, unlike an executor's, so that Ctrl-C need not wait for a slow reply.
    """
    waiting = enumerate(list(items))
    results: dict[int, Result] = {}
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def work() -> None:
        try:
            for place, item in waiting:
                results[place] = function(item)
        except BaseException as error:
            endings.put(error)
        else:
            endings.put(None)

    threads = [Thread(target=work, daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            # A thread that was merely told to stop is not the one with the cause.
            if (error := endings.get()) and not isinstance(error, Stopped):
                raise error
    except BaseException:
        session.stop.set()
        for thread in threads:
            thread.join(GRACE_S / count)
        raise
    if session.stop.is_set():
        raise Stopped
    return [results[place] for place in range(len(results))]
