"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from landloom.errors import InputError, LandloomError


def check_outputs(*paths: str | Path | None, overwrite: bool) -> None:
    """Refuse, before the long work, an output that would replace something or cannot be written."""
    for path in (Path(path) for path in paths if path is not None):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file for the output.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Add --overwrite to replace it, or choose another output.")
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write {path}: {nearest} is not a folder that can be written to.")


@contextmanager
def atomic_folder(folder: str | Path) -> Iterator[Path]:
    """Give a hidden folder to write in. If the block succeeds, its files move into `folder`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".landloom-", dir=folder) as draft:
        yield Path(draft)
        for file in sorted(path for path in Path(draft).rglob("*") if path.is_file()):
            final = folder / file.relative_to(draft)
            final.parent.mkdir(parents=True, exist_ok=True)
            file.replace(final)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Give a path of the same name to write to. If the block succeeds, it replaces `path`.

    Files written beside it, such as a shapefile's other parts, move with it.
    """
    path = Path(path)
    try:
        with atomic_folder(path.parent) as draft:
            yield draft / path.name
    except OSError as error:
        raise LandloomError(f"Cannot write {path}: {error.strerror or error}.") from error
