"""The exceptions that landloom raises on purpose."""

from collections.abc import Iterable


class LandloomError(Exception):
    """A failure whose message says what went wrong and what to do next."""


class InputError(LandloomError, ValueError):
    """A fault in a file, a value or an option that the user gave."""


def listed(items: Iterable[object], most: int = 12) -> str:
    """Join values for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
