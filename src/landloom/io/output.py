"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError, LandloomError
from landloom.core.options import Run, Settings

WRITTEN_OPTIONS = ("save_model", "probabilities", "polygons")


def claim_outputs(run: Run, outputs: Iterable[Any], *given: Any) -> list[Path]:
    """List and check the files that a job will write: `outputs`, and those that its options name.

    `given` are its inputs and its options. Not even `--overwrite` lets an output replace an input,
    which may hold other layers, or labels that took days to make.
    """
    files = list(_files_in(given))
    paths = [Path(path) for path in outputs if path is not None] + [path for path, new in files if new]
    taken = {path.resolve(): "is one of the inputs" for path, new in files if not new}
    for path in paths:
        if path.resolve() in taken:
            raise InputError(f"{path} {taken[path.resolve()]}. Choose another output.")
        taken[path.resolve()] = "is named twice among the outputs"
    check_outputs(*paths, overwrite=run.overwrite)
    return paths


def _files_in(value: Any, written: bool = False) -> Iterator[tuple[Path, bool]]:
    if isinstance(value, Settings):
        for name, item in value:
            if not isinstance(item, str):  # options hold their files as paths
                yield from _files_in(item, name in WRITTEN_OPTIONS)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _files_in(item, written)
    elif isinstance(value, str | Path):
        yield Path(value), written


def check_outputs(*paths: Path, overwrite: bool) -> None:
    """Refuse, before the long work, an output that would replace something or cannot be written."""
    for path in paths:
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
