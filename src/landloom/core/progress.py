"""Progress bars for long work, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

PATIENCE_S = 1.0  # shorter work shows no bar, and does not pay for importing one


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function that moves a bar on by some amount."""
    started, done = time.monotonic(), 0.0
    show: Callable[[float], None] | None = None

    with ExitStack() as stack:

        def advance(amount: float) -> None:
            nonlocal done, show
            done += amount
            if show is None and label and time.monotonic() - started > PATIENCE_S:
                show = stack.enter_context(_bar(label, total))
            if show is not None:
                show(done)

        yield advance


@contextmanager
def _bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    watched = bool(find_spec("ipywidgets")) if console.is_jupyter else console.is_terminal
    with Progress(console=console, transient=True, disable=not watched, refresh_per_second=4) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.update(task, completed=done)
