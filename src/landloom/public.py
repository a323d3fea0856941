"""What every public function has: its options in its signature and its help, and no idle collecting."""

import ast
import gc
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PATIENT = (1_000_000, 20, 20)


@contextmanager
def few_collections() -> Iterator[None]:
    """Sweep for cycles less often. While libraries load, the usual rate costs up to a second."""
    before = gc.get_threshold()
    if before[0] and before < _PATIENT:
        gc.set_threshold(*_PATIENT)
    try:
        yield
    finally:
        if before != _PATIENT:  # else another call, or the command, set it and is to undo it
            gc.set_threshold(*before)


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
        public: Any = few_collections()(function)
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
