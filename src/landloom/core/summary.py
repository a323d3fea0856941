"""What a job did, for the terminal, `--json` and the report."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from landloom.core.errors import listed
from landloom.core.secrets import without_passwords, without_secrets
from landloom.core.wording import show_now


@dataclass(repr=False)
class Summary:
    """A record that readers and methods add to as they go.

    `figures` holds whatever was counted or measured; `skipped` lists records by the reason for which
    they were left out; `credits` are the lines that the data's licences require. `shown` are the
    notes that have been printed already.
    """

    method: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)
    shown: set[str] = field(default_factory=set)

    def skip(self, reason: str, items: Iterable[object]) -> None:
        """List the files or rows that were left out for one reason, if there are any."""
        if names := [without_secrets(str(item)) for item in items]:
            self.skipped.setdefault(reason, []).extend(names)

    def skip_rows(self, reason: str, chosen: Any) -> None:
        """List rows of a table, given as a mask or as positions, by their numbers from 1."""
        places = chosen.nonzero()[0] if chosen.dtype == bool else chosen
        self.skip(reason, (f"row {place + 1}" for place in places))

    def note(self, text: str) -> None:
        """Tell the user something, once."""
        if (text := without_secrets(text)) not in self.notes:
            self.notes.append(text)

    def warn(self, text: str) -> None:
        """Add a note, and show it at once, while the user can still stop the run."""
        self.note(text)
        self.shown.add(without_secrets(text))
        show_now(text)

    def credit(self, text: str) -> None:
        """Add a credit line, once."""
        if (text := without_passwords(text)) not in self.credits:
            self.credits.append(text)

    def remarks(self) -> list[str]:
        """What needs attention, a line each: what was skipped, then the notes."""
        skipped = (f"Skipped {len(items):,} {why}: {listed(items, 3)}" for why, items in self.skipped.items())
        return [*skipped, *self.notes]

    def __repr__(self) -> str:
        figures = (f"{name}: {words}" for name, words in worded_figures(self.figures))
        return "\n".join(filter(None, [self.method, *figures, *self.remarks()]))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, with the figures at the top level."""
        rest = {"skipped": self.skipped, "notes": self.notes, "credits": self.credits}
        return {"method": self.method, **plain(self.figures), **rest}


def plain(value: Any) -> Any:
    """Turn nested values into strict JSON: arrays into lists, NaN into None, paths into text."""
    if isinstance(value, Summary):
        return value.to_dict()
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def worded_figures(figures: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Name and word the single values, and flat groups of them. Anything deeper is for `--json`."""

    def worded(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return f"{value:,}" if type(value) is int else str(value)

    for key, value in plain(figures).items():
        if isinstance(value, str | int | float):
            yield key.replace("_", " "), worded(value)
        elif (
            value and isinstance(value, dict) and not any(isinstance(v, dict | list) for v in value.values())
        ):
            yield key.replace("_", " "), listed((f"{part} {worded(v)}" for part, v in value.items()), 30)
