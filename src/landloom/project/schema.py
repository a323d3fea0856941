"""Project files: everything that decides a map, in TOML.

Options come from a file, from flags or keywords, and from `--set`. All three become *tables*: a dict
from a table's name (`photos`, `context.zoning`, or "" for the top level) to its keys and values.
"""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Self

import tomli_w
from pydantic import Field

from landloom.core.errors import InputError, listed
from landloom.core.legend import read_toml
from landloom.core.options import Settings, SourceOptions, as_path, is_url, name_of
from landloom.fusion.options import FusionOptions, RegionOptions
from landloom.io.osm import is_extract
from landloom.io.output import atomic
from landloom.publish.options import PublishOptions
from landloom.sources.context.options import ContextOptions

VERSION = 2
Tables = dict[str, dict[str, Any]]


class General(Settings):
    """The keys at the top of a project file."""

    legend: Any = None
    """`urban`, `campus`, a TOML file, or the legend itself as a table."""
    known: Any = None
    """A column of the regions, a table that `id` joins to them, or `tags`."""
    id: str | None = None
    """The column that names a region."""
    method: Literal["auto", "paper"] = "auto"
    """`paper` has each source follow its paper, and pools them without learning."""
    seed: int = Field(0, ge=0)


_FIXED: dict[str, type[Settings]] = {
    "": General,
    "regions": RegionOptions,
    "fusion": FusionOptions,
    "publish": PublishOptions,
}


@dataclass(frozen=True)
class Project:
    """Checked options. `sources` is by table: `photos`, `context.zoning` and so on."""

    general: General
    regions: RegionOptions
    fusion: FusionOptions
    publish: PublishOptions
    sources: dict[str, SourceOptions]

    def tables(self) -> dict[str, Settings]:
        """Every table, in the order of a project file."""
        last = {"fusion": self.fusion, "publish": self.publish}
        return {"": self.general, "regions": self.regions, **self.sources, **last}

    def with_defaults(self, **values: Any) -> Self:
        """Give these values to every source that has such an option and has not been given it."""
        sources = {}
        for name, options in self.sources.items():
            unset = type(options).model_fields.keys() - options.model_fields_set
            sources[name] = options.model_copy(update={key: values[key] for key in unset & values.keys()})
        return replace(self, sources=sources)


def is_project(source: object) -> bool:
    """Whether `source` is the path of a project file."""
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml"


def read_project(path: str | Path, kinds: Mapping[str, str]) -> Tables:
    """Read a project file, with its paths resolved. `kinds` names each source's options class."""
    path = Path(path)
    document = read_toml(path)
    if (version := str(document.pop("version", VERSION))) not in ("1", "2"):
        raise InputError(f"{path} has version {version}; this landloom reads up to {VERSION}.")
    tables = {}
    for name, values in to_tables(document, kinds).items():
        options = _parse(name, values, kinds, path.parent, str(path))
        tables[name] = {key: getattr(options, key) for key in options.model_fields_set}
    if version == "1" and is_extract(tables.get("regions", {}).get("path")):
        tables["regions"].setdefault("tidy", False)  # its labels and samples name the blocks as they were
    return tables


def to_tables(document: Mapping[str, Any], kinds: Mapping[str, str]) -> Tables:
    """Sort nested options into tables. A bare input stands for a table with that `path`."""
    tables: Tables = {"": {}}
    for key, value in document.items():
        if value is None:
            continue
        if key == "context":
            tables |= {f"context.{name}": _table(layer) for name, layer in _layers(value).items()}
        elif key in kinds or key in _FIXED:
            tables[key] = _table(value)
        elif key in General.model_fields:
            tables[""][key] = value
        else:
            choices = listed([*General.model_fields, *filter(None, _FIXED), *kinds], 20)
            raise InputError(f"A project has no key or table {key!r}. It has {choices}.")
    return tables


def _table(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {"path": value}


def _layers(context: Any) -> dict[str, Any]:
    """Name context layers, which come as one, as a list, or already by name."""
    if isinstance(context, Mapping) and "path" not in context:
        return dict(context)
    named: dict[str, Any] = {}
    for layer in context if isinstance(context, list | tuple) else [context]:
        table = _table(layer)
        file = re.split(r"[/\\]", name_of(table.get("path"), "layer"))[-1]
        name = stem = table.get("layer") or file.partition(".")[0] or "layer"
        while name in named:
            name = f"{stem}_{len(named) + 1}"
            stem = name
        named[name] = layer
    return named


def merge(base: Tables, later: Tables) -> Tables:
    """Lay one set of tables over another, key by key."""
    return {name: base.get(name, {}) | later.get(name, {}) for name in base | later}


def override(tables: Tables, changes: Iterable[str] | Mapping[str, Any], kinds: Mapping[str, str]) -> Tables:
    """Apply `--set`: `KEY=VALUE` strings, or a dict by dotted key. No value removes the key or table."""
    tables = merge(tables, {})
    if not isinstance(changes, Mapping):
        changes = dict(map(_assignment, [changes] if isinstance(changes, str) else changes))
    for dotted, value in changes.items():
        head, *keys = dotted.split(".")
        keys = [keys[0].replace("-", "_"), *keys[1:]] if keys and head != "context" else keys
        names = [head]
        if head == "context" and keys and keys[0] not in ContextOptions.model_fields:
            if (
                len(keys) == 1
                and isinstance(value, str)
                and not (Path(value).suffix or Path(value).exists() or is_url(value))
            ):
                raise InputError(f"{dotted}: a context layer has {listed(ContextOptions.model_fields)}.")
            names = [f"context.{keys.pop(0)}"]
        elif head == "context":
            names = [name for name in tables if name.startswith("context.")] or ["context.layer"]
        elif head in General.model_fields:
            names, keys = [""], [head, *keys]
        else:
            to_tables({head: {}}, kinds)  # refuses an unknown table
        for name in names:
            if keys or value is not None:
                tables[name] = _assign(tables.get(name, {}), keys or ["path"], value)
            else:
                tables.pop(name, None)
    return tables


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set {text} is not KEY=VALUE, as in --set image.dem=dem.tif.")
    if not value.startswith(("[", "{")):
        return key, value or None
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(f'--set {text}: write a list as in TOML, such as ["a", "b"].') from None


def _assign(table: Any, keys: list[str], value: Any) -> dict[str, Any]:
    table = dict(table) if isinstance(table, Mapping) else {}
    if len(keys) > 1:
        value = _assign(table.get(keys[0]), keys[1:], value)
    return {key: item for key, item in (table | {keys[0]: value}).items() if item is not None}


def check_project(tables: Tables, kinds: Mapping[str, str]) -> Project:
    """Check every table against its own options."""
    required: Tables = {name: {} for name in _FIXED}
    parsed = {name: _parse(name, values, kinds) for name, values in (required | tables).items()}
    general, regions, fusion, publish = (parsed.pop(name) for name in _FIXED)
    if regions.path is None:
        raise InputError('The project names no regions. Add a table [regions] with path = "parcels.gpkg".')
    # In one order however they were given, since the order of features bears on what is learned.
    order = sorted(parsed, key=lambda name: (list(kinds).index(name.partition(".")[0]), name))
    return Project(general, regions, fusion, publish, {name: parsed[name] for name in order})


def _parse(
    name: str, values: dict[str, Any], kinds: Mapping[str, str], folder: Path | None = None, file: str = ""
) -> Any:
    kind: type[Settings] = _FIXED.get(name) or resolve_name(kinds[name.partition(".")[0]])
    if kind is General:
        for key in ("legend", "known"):
            if isinstance(values.get(key), int | float | list):
                raise InputError(f"{key} = {values[key]!r}: give one name or file, in quotation marks.")
        values = values | {key: _name_or_path(values[key], folder) for key in {"legend", "known"} & {*values}}
    return kind.parse(values, where=" ".join(filter(None, [file, name and f"[{name}]"])), folder=folder)


def _name_or_path(value: Any, folder: Path | None) -> Any:
    """A column or a shipped legend keeps its name, and a file becomes a path."""
    if not isinstance(value, str) or not Path(value).suffix:
        return value
    path = as_path(value, folder or Path())
    # A column may have a dot in its name, but hardly one of these endings.
    return path if path.exists() or path.suffix.lower() in (".csv", ".gpkg", ".toml", ".xlsx") else value


def write_project(path: str | Path, document: Mapping[str, Any]) -> None:
    """Write plain nested values as a project file. Paths in it count from the file's own folder."""
    text = tomli_w.dumps({"version": VERSION, **document})
    with atomic(path) as draft:
        draft.write_text(f"# Make this map with: landloom map {draft.name}\n{text}", encoding="utf-8")
