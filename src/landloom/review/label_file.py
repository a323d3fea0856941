"""The table beside a project in which review keeps its labels."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from landloom.core.errors import InputError
from landloom.core.legend import label_key
from landloom.core.summary import Summary
from landloom.io.cache import temporary_root
from landloom.io.labels import as_text, read_label_sets, titles_as_names
from landloom.io.output import atomic
from landloom.io.tables import read_table, respelt, write_table

Labels = dict[int, tuple[str, str]]  # a class and an origin, by the row's position


def lock_for(path: Path) -> FileLock:
    """Keep other reviews from a label file until the lock is released, or this process ends."""
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    lock = FileLock(temporary_root() / f"review-{name}.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another review is saving labels to {path}. Use its page, or stop it.") from None
    return lock


class LabelFile:
    """A table of known labels with a line for each region, oldest first. For one thread at a time.

    Lines that fit no region or class of this map, and columns that the user added, are kept.

    Parameters
    ----------
    keys
        For each of `rows`, the columns by which it is found again: any id, `row`, `lon` and `lat`.
    """

    def __init__(
        self, path: Path, rows: Any, keys: pd.DataFrame, id: str | None, titles: Mapping[str, str]
    ) -> None:
        self.path, self._rows, self._keys, self._id = path, rows, keys, id
        self._names = {label_key(name): name for name in titles}
        self._titles = titles
        self._lines: dict[int, dict[str, Any]] = {}
        self._others: list[dict[str, Any]] = []
        self._stamp_then: tuple[int, int] | None = None
        self._read()

    @property
    def labels(self) -> Labels:
        return {row: (line["label"], line["origin"]) for row, line in self._lines.items()}

    @property
    def unused(self) -> int:
        """The number of lines that fit no region or class."""
        return len(self._others)

    def save(self, row: int, label: str | None, origin: str = "") -> None:
        """Give a row a label, or none. When this returns, the change is on the disk."""
        if self._stamp() != self._stamp_then:
            self._read()  # someone has edited the file
        lines = dict(self._lines)
        earlier = lines.pop(row, {})
        if label is not None:
            lines[row] = earlier | {"label": label, "origin": origin}
        own = pd.DataFrame(list(lines.values()), list(lines)).drop(
            columns=self._keys.columns, errors="ignore"
        )
        table = pd.concat([pd.DataFrame(self._others), self._keys.loc[list(lines)].join(own)])
        if len(table):
            with atomic(self.path) as draft:
                write_table(table, draft)
                _sync(draft, os.O_RDWR)
        else:
            self.path.unlink(missing_ok=True)  # `map` refuses a table that labels nothing
        if os.name == "posix":
            _sync(self.path.parent, os.O_RDONLY)
        self._lines, self._stamp_then = lines, self._stamp()

    def _read(self) -> None:
        stamp, lines, others = self._stamp(), {}, []
        if stamp is not None:
            table = respelt(read_table(self.path)).drop_duplicates(ignore_index=True)
            if not {"label", "origin"} <= set(table):
                raise InputError(f"{self.path} needs the columns label and origin. Mend it, or move it away.")
            # With each line's number as its label, the usual reader says which row the line is about.
            numbered = table.assign(label=table.index.astype("str").where(as_text(table["label"]).notna()))
            try:
                found = read_label_sets(self._rows, numbered, id=self._id, summary=Summary())
            except InputError as error:
                raise InputError(f"{self.path} cannot be used. {error}") from None
            row_of = {int(line): row for row, line in found.labels.dropna().items()}
            labels = titles_as_names(table["label"], self._titles)
            for number, line in enumerate(table.to_dict("records")):
                name = self._names.get(label_key(str(labels[number])))
                if name and number in row_of:
                    lines[row_of[number]] = line | {"label": name, "origin": found.origin[row_of[number]]}
                else:
                    others.append(line)
        self._lines, self._others, self._stamp_then = lines, others, stamp

    def _stamp(self) -> tuple[int, int] | None:
        return (self.path.stat().st_mtime_ns, self.path.stat().st_size) if self.path.exists() else None


def _sync(path: Path, mode: int) -> None:
    handle = os.open(path, mode)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
