"""Run one plain function over many pieces of work, on threads or on a Dask cluster."""

import io
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import shapely

from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
CONNECT_S = 10


def run_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    run: Run,
    *,
    label: str = "",
    total: int | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order.

    Only a few results wait at any time, so memory does not grow with the number of items. With a
    scheduler, the function and the items are pickled, and a task whose worker dies runs again.
    """
    total = len(items) if isinstance(items, Sized) else total
    with progress(label, total) as advance:
        for result in _results(function, items, run):
            advance(1)
            yield result


def _results(function: Callable[[Item], Result], items: Iterable[Item], run: Run) -> Iterator[Result]:
    if run.scheduler is None and run.threads == 1:
        yield from map(function, items)
        return
    pool = _threads(function, run.threads) if run.scheduler is None else _cluster(function, run.scheduler)
    with pool as (submit, room):
        waiting: deque[Any] = deque()
        try:
            for item in items:
                waiting.append(submit(item))
                if len(waiting) >= room:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()


@contextmanager
def _threads(function: Callable[[Any], Any], count: int) -> Iterator[tuple[Callable[[Any], Any], int]]:
    with ThreadPoolExecutor(count) as pool:
        yield lambda item: pool.submit(function, item), 2 * count


@cache
def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install landloom with its `scale` extra.") from None
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
        client.wait_for_workers(1, timeout=6 * CONNECT_S)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler with workers answers at {address}: {error}") from None
    return client


@contextmanager
def _cluster(function: Callable[[Any], Any], address: str) -> Iterator[tuple[Callable[[Any], Any], int]]:
    client = _client(address)
    # The function may hold a model. As a task's result it is sent once, and outlives any one worker.
    shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    room = 3 * max(2, sum(client.nthreads().values()))
    yield lambda item: client.submit(_call, shared, _Packer.pack(item), pure=False), room


def _call(function: Callable[[Any], Result], packed: bytes) -> Result:
    return function(pickle.loads(packed))


class _Packer(pickle.Pickler):
    """Pickles an array of shapes in one step, where Shapely would take one for each shape."""

    @classmethod
    def pack(cls, item: Any) -> bytes:
        file = io.BytesIO()
        cls(file, pickle.HIGHEST_PROTOCOL).dump(item)
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1 and len(value)
        if objects and shapely.is_valid_input(value).all():
            return shapely.from_wkb, (shapely.to_wkb(value).tolist(),)
        return NotImplemented


@contextmanager
def background(run: Run) -> Iterator[Callable[..., "Future[Any]"]]:
    """Give a function that starts a call on a second thread, if the run has one, and returns its future.

    The block ends when the calls have, and raises the first of their errors.
    """
    started: list[Future[Any]] = []

    def start(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> "Future[Any]":
        started.append(pool.submit(function, *arguments, **keywords))
        if run.threads == 1:
            started[-1].result()
        return started[-1]

    with ThreadPoolExecutor(1) as pool:
        yield start
    for future in started:
        future.result()
