"""Read the TOML files that users write: legends and projects."""

import re
import tomllib
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError

MAX_BYTES = 10_000_000
MAX_DEPTH = 16
# The parser's memory grows with the square of a dotted key's length, so long ones are found beforehand.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
# What word processors and Windows put into a file.
_HINTS = {
    "\u201c\u201d\u2018": "Use straight quotation marks, not curly ones.",
    "\xa0": "Replace its no-break spaces with plain ones.",
    "\\": "Write paths with / or in 'single quotes'.",
}


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file. Any fault in it is an `InputError` that names the cause."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 10 MB for a legend or a project.")
    try:
        tables = None if _LONG_KEY.search(text) else tomllib.loads(text)
    except RecursionError:
        tables = None
    except ValueError as error:
        hint = next((hint for marks, hint in _HINTS.items() if set(marks) & set(text)), "")
        raise InputError(f"{path} is not valid TOML: {error}. {hint}".strip()) from None
    if tables is None or _deeper_than(tables, MAX_DEPTH):
        raise InputError(f"{path} nests its tables or lists deeper than the limit of {MAX_DEPTH}.")
    return tables


def _deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(item, depth - 1) for item in items)
