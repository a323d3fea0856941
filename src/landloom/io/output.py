"""The guard that every write goes through: outputs are claimed first, and appear whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError, LandloomError
from landloom.core.options import WRITTEN, Run, Settings, is_url
from landloom.io.cache import cache_root, temporary_root
from landloom.io.geopackage import require_replaceable, require_replaceable_style

DRAFT_PREFIX = ".landloom-"


@dataclass
class _Claims:
    """What one call of a public function reads, and may replace."""

    locks: ExitStack = field(default_factory=ExitStack)
    inputs: list[Path] = field(default_factory=list)
    replaceable: dict[Path, bool] = field(default_factory=dict)
    overwrite: bool = False


_current: ContextVar[_Claims | None] = ContextVar("claims", default=None)


@contextmanager
def guarded_writes() -> Iterator[None]:
    """Hold the outputs that are claimed in this block until it ends. Every public function runs in one."""
    if _current.get() is not None:
        yield
        return
    claims = _Claims()
    token = _current.set(claims)
    try:
        with claims.locks:
            yield
    finally:
        _current.reset(token)


def claim_outputs(run: Run, outputs: Iterable[Any], *given: Any) -> list[Path]:
    """Check, before the long work, the files that a job will write, and keep other runs from them.

    The files are `outputs`, and those that the `WRITTEN` options name. `given` are its inputs and options.
    Not even `--overwrite` lets an output replace an input, which may hold labels that took days to make.
    """
    claims, files = _current.get() or _Claims(), list(_files_in(given))
    claims.overwrite = run.overwrite
    claims.inputs += [path for path, written in files if not written]
    paths = [Path(path) for path in outputs if path is not None] + [
        path for path, written in files if written
    ]
    for number, path in enumerate(paths):
        if path.resolve() in {earlier.resolve() for earlier in paths[:number]}:
            raise InputError(f"{path} is named twice among the outputs. Choose another output.")
    _claim(claims, paths, run.overwrite)
    return paths


def check_outputs(*paths: Path, overwrite: bool) -> None:
    """Claim further files, for a job that decides file by file whether one may be replaced."""
    _claim(_current.get() or _Claims(), paths, overwrite)


def mark_inputs(paths: Iterable[str | Path]) -> None:
    """Protect files that a reader found behind an input, such as a product's bands or a VRT's tiles."""
    if claims := _current.get():
        claims.inputs += map(Path, paths)


def side_files(path: Path) -> list[Path]:
    """The files in which GDAL and ArcGIS keep a GeoTIFF's class names, overviews and mask."""
    endings = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf", ".vat.cpg")
    return [Path(f"{path}{ending}") for ending in endings if path.suffix.lower() in (".tif", ".tiff")]


def is_input(path: Path) -> bool:
    """Whether the running job reads this file."""
    return _is_among(path, (_current.get() or _Claims()).inputs)


def _is_among(path: Path, files: list[Path]) -> bool:
    # Not by name: links, and file systems that ignore case, give one file several names.
    there = filter(os.path.exists, files)  # unlike Path's, it allows for an address that is too long
    return path.exists() and any(map(path.samefile, there))


def _files_in(value: Any, written: bool = False) -> Iterator[tuple[Path, bool]]:
    if isinstance(value, Settings):
        for name, item in value:
            if not isinstance(item, str):  # options hold their files as paths
                yield from _files_in(item, name in WRITTEN)
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(item, written)
    elif isinstance(value, str | os.PathLike):
        yield Path(value), written
    elif value is not None and not hasattr(value, "iloc"):  # an earlier result, or an open raster
        path = getattr(value, "path", None) or getattr(value, "name", None)
        yield from _files_in(path) if isinstance(path, str | Path) else ()


def _claim(claims: _Claims, paths: Iterable[Path], overwrite: bool) -> None:
    for output in paths:
        if is_url(str(output)) or output.parts[:1] in (("http:",), ("https:",), ("s3:",), ("gs:",)):
            raise InputError(f"Cannot write {output}: an output is a file on this computer.")
        if output.resolve() not in claims.replaceable and claims is _current.get():
            claims.locks.enter_context(_lock(output))
        for path in (output, *side_files(output)):
            claims.replaceable[path.resolve()] = overwrite
            _check(claims, path)
        nearest = next(folder for folder in output.absolute().parents if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write {output}: {nearest} is not a folder that can be written to.")


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """The system frees the lock of a run that is killed. Its file is kept out of the user's folder."""
    from filelock import FileLock, Timeout

    name = hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).hexdigest()[:32]
    try:
        held = FileLock(temporary_root() / f"{name}.lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another run is writing {path}. Wait for it, or choose another output.") from None
    with held:
        yield


def _check(claims: _Claims, path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the output.")
    if _is_among(path, claims.inputs):
        raise InputError(f"{path} is one of the inputs. Choose another output.")
    if path.suffix == ".qml":  # it goes with its GeoPackage, which is checked as any output is
        require_replaceable_style(path)
    elif os.path.lexists(path) and not claims.replaceable.get(path.resolve(), claims.overwrite):
        raise InputError(f"{path} exists. Add --overwrite to replace it, or choose another output.")
    if path.suffix.lower() == ".gpkg":
        require_replaceable(path)


@contextmanager
def atomic_folder(folder: str | Path) -> Iterator[Path]:
    """Give a hidden folder to write in. If the block succeeds, its files move into `folder`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder) as draft:
        yield Path(draft)
        files = sorted(path for path in Path(draft).rglob("*") if path.is_file())
        move_into_place({file: folder / file.relative_to(draft) for file in files})


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Give a path of the same name to write to. If the block succeeds, it replaces `path`.

    Files written beside it, such as a raster's side file, move with it.
    """
    path = Path(path)
    try:
        with atomic_folder(path.parent) as draft:
            yield draft / path.name
    except OSError as error:
        raise LandloomError(f"Cannot write {path}: {error.strerror or error}.") from error


def move_into_place(moves: Mapping[Path, Path]) -> None:
    """Move finished drafts to their final names. A file that is replaced hands on its permissions.

    All are checked first, claimed or not, since a file may have appeared or been opened during the work.
    """
    if claims := _current.get():
        for final in moves.values():
            if not _is_own(final):
                _check(claims, final)
    for draft, final in moves.items():
        final.parent.mkdir(parents=True, exist_ok=True)
        if final.is_file():
            _copy_permissions(final, draft)
        draft.replace(final)
        if claims:
            claims.replaceable[final.resolve()] = True


def _is_own(path: Path) -> bool:
    """Whether a file lies in a draft folder or the cache, where nothing is the user's."""
    drafts = any(part.startswith((DRAFT_PREFIX, ".fetch")) for part in path.parent.parts)
    claimed = path.resolve() in (_current.get() or _Claims()).replaceable
    return not claimed and (drafts or path.resolve().is_relative_to(cache_root().resolve()))


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only the owner's own groups can be given
            os.chown(new, old.stat().st_uid if os.geteuid() == 0 else -1, old.stat().st_gid)
    with suppress(OSError):  # FAT and some network drives have no permissions
        shutil.copystat(old, new)  # the mode and any access control list, but also the old times
        os.utime(new)
