"""Messages are written with the command's flags. A caller from Python reads keywords in their place."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from landloom.core.secrets import without_secrets

# A flag, and the value after it: one in quotation marks, one of these words, or one that is no plain word.
_FLAG = re.compile(
    r"(?<![\w/\\.-])(?:--([a-z][a-z-]*[a-z])|-o)(?![\w/\\-]|\.\w)"
    r"(?: ([\"'][^\"']+[\"']|(?:paper|tags|cuda|commons|flickr)\b|[\w.:*-]*[A-Z\d=][\w.:,=*/-]*(?<![.,:])))?"
)
_KEYWORDS = {None: "output", "from": "sources"}
_log = logging.getLogger("landloom")
_log.addHandler(logging.NullHandler())  # the result's notes have it too, so it shows only if logging is on
_from_command = ContextVar("from_command", default=False)


@contextmanager
def called_by_command() -> Iterator[None]:
    """Have messages name flags, as they are written, and not Python's keywords."""
    token = _from_command.set(True)
    try:
        yield
    finally:
        _from_command.reset(token)


def for_caller(message: str) -> str:
    """A message as the caller should see it, with no password."""
    message = without_secrets(message)
    return message if _from_command.get() else in_keywords(message)


def show_now(message: str) -> None:
    """Print a message for the command, and log it as a warning for a caller from Python."""
    if _from_command.get():
        print(for_caller(message), file=sys.stderr)
    else:
        _log.warning(for_caller(message))


def in_keywords(message: str) -> str:
    """Word a message for a caller from Python.

    Examples
    --------
    >>> print(in_keywords("Add --overwrite, or give --save-model with --method paper and --set a.b=C."))
    Add `overwrite=True`, or give `save_model` with `method="paper"` and `set="a.b=C"`.
    """

    def keyword(flag: re.Match[str]) -> str:
        name = _KEYWORDS.get(flag[1]) or flag[1].replace("-", "_")
        if value := (flag[2] or "").strip("\"'"):
            return f"`{name}={value}`" if re.fullmatch(r"\d+\.?\d*", value) else f'`{name}="{value}"`'
        return "`overwrite=True`" if name == "overwrite" else f"`{name}`"

    return _FLAG.sub(keyword, message)
