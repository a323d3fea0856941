"""Project files, in TOML."""

import hashlib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.core.toml import read_toml
from landloom.io.output import atomic
from landloom.project.migrations import migrate
from landloom.project.schema import Tables, parse_table, to_tables

VERSION = 2
_HEADER = re.compile(r"# Make this map with: .*\n(?:# Checksum (\w+).*\n)?")


def is_project(source: object) -> bool:
    """Whether `source` is the path of a project file."""
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml"


def labels_path(project: str | Path) -> Path:
    """Where `landloom review` keeps the labels of a project, which every map of it then uses."""
    return Path(project).with_suffix(".labels.csv")


def read_project(path: str | Path, summary: Summary) -> Tables:
    """Read a project file of any version, with its paths resolved."""
    path = Path(path)
    document = read_toml(path)
    if (version := str(document.pop("version", VERSION))) not in ("1", "2"):
        raise InputError(
            f"{path} has version {version}: it was made by a later landloom. Upgrade to open it."
        )
    written, tables = to_tables(document), {}
    tidy = written.get("regions", {}).pop("tidy", version != "1")
    for name, values in written.items():
        options = parse_table(name, values, path.parent, str(path))
        tables[name] = {key: getattr(options, key) for key in options.model_fields_set}
    return tables if str(tidy).lower() == "true" else migrate(tables, path, summary)


def write_project(path: str | Path, document: Mapping[str, Any]) -> None:
    """Write plain nested values as a project file. Paths in it count from the file's own folder."""
    text = tomli_w.dumps({"version": VERSION, **document})
    with atomic(path) as draft:
        draft.write_text(
            f"# Make this map with: landloom map {draft.name}\n"
            f"# Checksum {_checksum(text)}. Once you edit this file, landloom never replaces it.\n{text}",
            encoding="utf-8",
        )


def is_as_written(path: Path) -> bool:
    """Whether landloom wrote this project file, and nobody has edited it since."""
    try:
        text = path.read_text(encoding="utf-8")
        if not (header := _HEADER.match(text)):
            return False
        body = text[header.end() :]
        return header[1] == _checksum(body) if header[1] else body == tomli_w.dumps(tomllib.loads(body))
    except (OSError, ValueError):
        return False


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
