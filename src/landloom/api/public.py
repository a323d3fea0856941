"""What every public function has: its options in its signature and its help, and a tuned process."""

import ast
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_calls, _undo, _lock = 0, ExitStack(), Lock()


@contextmanager
def tuned() -> Iterator[None]:
    """Set two things in the process for as long as any call lasts, each worth up to a second.

    The garbage collector would sweep again and again while libraries load. And BLAS's idle threads would spin
    on the cores that ours need.
    """
    global _calls
    with _lock:
        if not _calls:
            _undo.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(1_000_000)
            if "numpy" in sys.modules:
                from threadpoolctl import threadpool_limits

                _undo.enter_context(threadpool_limits(1, "blas"))
        _calls += 1
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                _undo.close()


def job(*kinds: Any) -> Callable[[Function], Function]:
    """Make a public function of one whose ``**settings`` are the fields of these `Settings`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        taken = {"path", *signature.parameters}
        fields = {name: f for kind in kinds for name, f in kind.model_fields.items() if name not in taken}
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for name, field in fields.items()
        ]
        named = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        helps = dict(pair for kind in kinds for base in kind.__mro__[::-1] for pair in _helps(base))
        listing = "".join(f"\n{name}\n    {helps[name]}" for name in fields)
        public: Any = tuned()(function)
        public.__signature__ = signature.replace(parameters=[*named, *keywords])
        public.__doc__ = f"{inspect.getdoc(function)}\n\nOther Parameters\n----------------{listing}"
        return public  # type: ignore[no-any-return]

    return decorate


@cache
def _helps(kind: type) -> list[tuple[str, str]]:
    """The string under each field of a class."""
    if not kind.__module__.startswith("landloom."):
        return []
    module = _parsed(inspect.getfile(kind))
    bodies = {node.name: node.body for node in module.body if isinstance(node, ast.ClassDef)}
    found = []
    for pair in pairwise(bodies[kind.__name__]):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found.append((name, " ".join(text.split())))
    return found


@cache
def _parsed(file: str) -> ast.Module:
    return ast.parse(Path(file).read_bytes())
