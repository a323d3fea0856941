"""Lay flags and `--set` over a project's tables."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError, listed
from landloom.core.options import is_url
from landloom.project.schema import ProjectOptions, Tables, to_tables
from landloom.sources import PACKAGES, spec_of


def merge(base: Tables, later: Tables) -> Tables:
    """Lay one set of tables over another, key by key."""
    return {name: base.get(name, {}) | later.get(name, {}) for name in base | later}


def override(tables: Tables, changes: Iterable[str] | Mapping[str, Any]) -> Tables:
    """Apply `--set`: `KEY=VALUE` strings, or a dict by dotted key. No value removes the key or table."""
    tables = merge(tables, {})
    if not isinstance(changes, Mapping):
        changes = dict(map(_assignment, [changes] if isinstance(changes, str) else changes))
    for dotted, value in changes.items():
        names, keys = _address(dotted, value, tables)
        for name in names:
            if keys or value is not None:
                tables[name] = _assign(tables.get(name, {}), keys or ["path"], value)
            else:
                tables.pop(name, None)
    return tables


def _address(dotted: str, value: Any, tables: Tables) -> tuple[list[str], list[str]]:
    """The tables that a dotted key means, and the keys inside them."""
    head, *keys = dotted.split(".")
    if head in ProjectOptions.model_fields:
        return [""], [head, *keys]
    to_tables({head: {}})  # refuses an unknown table
    if head not in PACKAGES or not spec_of(head).repeatable:
        return [head], [key.replace("-", "_") for key in keys[:1]] + keys[1:]
    options = spec_of(head).options.model_fields
    is_named = len(keys) > 1 and f"{head}.{keys[0]}" in tables  # a layer may be called as an option is
    if not keys or (keys[0] in options and not is_named):
        return [name for name in tables if name.startswith(f"{head}.")] or [f"{head}.layer"], keys
    bare = len(keys) == 1 and isinstance(value, str)
    if bare and not (Path(value).suffix or Path(value).exists() or is_url(value)):  # a misspelt option
        raise InputError(f"{dotted}: a {head} layer has {listed(options)}.")
    return [f"{head}.{keys[0]}"], keys[1:]


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set {text} is not KEY=VALUE, as in --set image.dem=dem.tif.")
    if value == '""':  # an empty text, whereas nothing at all removes the option
        return key, ""
    if not value.startswith(("[", "{")):
        return key, value or None
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise InputError(f'--set {text}: write a list as in TOML, such as ["a", "b"].') from None


def _assign(table: Any, keys: list[str], value: Any) -> dict[str, Any]:
    table = dict(table) if isinstance(table, Mapping) else {}
    if len(keys) > 1:
        value = _assign(table.get(keys[0]), keys[1:], value)
    return {key: item for key, item in (table | {keys[0]: value}).items() if item is not None}
