"""Give GDAL a plain file: unpacked from its archive, and under a name that pyogrio leaves whole."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from landloom.core.errors import InputError, listed

MAX_UNPACKED_BYTES = 8 << 30
# pyogrio parses every path as a URL, and so drops what comes before a "!" or after a ";".
_SPECIAL = r"[!;?\t\r\n]"
# What an archive is read from, in order of preference.
_DATASETS = (
    r"[^/]*\.shp$",
    r".*\.gdb(?=/)|.*\.(?:shp|gpkg|geojson|fgb|parquet|tab|mif|gml|kml|dxf)$",
    r".*\.(?:csv|tsv|xlsx|ods|json|geojsonl)$",
    r".*[^/]$",
)


@contextmanager
def gdal_path(path: str | Path) -> Iterator[Path]:
    """The path at which pyogrio reads or writes a local file. It is a link if the file's own would be cut."""
    path = Path(path).absolute()
    if not re.search(_SPECIAL, str(path)) or re.match("[A-Za-z]:", path.drive):
        yield path
        return
    with TemporaryDirectory(prefix="landloom-") as folder:
        parts = (file for file in path.parent.iterdir() if file.name.startswith(path.stem))
        links = {Path(folder, re.sub(_SPECIAL, "_", file.name)): file for file in (*parts, path)}
        for link, file in links.items():
            link.symlink_to(file)
        yield Path(folder, re.sub(_SPECIAL, "_", path.name))


@contextmanager
def unpacked(path: Path, name: str) -> Iterator[Path]:
    """As `gdal_path`, for reading. A zip or gzip archive is unpacked into a temporary folder."""
    zipped = path.is_file() and path.suffix.lower() == ".zip"  # a workbook is a zip too, which GDAL reads
    if not zipped and first_bytes(path, 2) != b"\x1f\x8b":
        with gdal_path(path) as plain:
            yield plain
        return
    with TemporaryDirectory(prefix="landloom-") as folder:
        try:
            inside = (_unzip if zipped else _gunzip)(path, Path(folder), name)
        except (BadZipFile, gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{name} is cut short or damaged ({error}). Get it again.") from None
        except RuntimeError as error:  # a password, or an unusual compression
            raise InputError(f"Cannot unpack {name} ({error}). Unpack it, and name the layer.") from None
        with gdal_path(inside) as plain:
            yield plain


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file; nothing for a folder."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


def _check_unpacked(size: int, name: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} is over the limit of {MAX_UNPACKED_BYTES >> 30} GB when unpacked. Split it."
        )


def _gunzip(path: Path, folder: Path, name: str) -> Path:
    inside = folder / re.sub(r"(?i)(?<=.)\.gz(ip)?$", "", path.name)
    with gzip.open(path) as packed, inside.open("wb") as file:
        while block := packed.read(1 << 24):
            file.write(block)
            _check_unpacked(file.tell(), name)
    return inside


def _unzip(path: Path, folder: Path, name: str) -> Path:
    """Unpack an archive's one dataset. The shapefiles of one folder are the layers of one dataset."""
    with ZipFile(path) as archive:
        members = [one for one in archive.infolist() if not re.search(r"__MACOSX|\.\./|^/", one.filename)]
        matches = ([re.match(pattern, one.filename, re.I) for one in members] for pattern in _DATASETS)
        found = sorted({match[0] for match in next(filter(any, matches), []) if match})
        homes = {re.sub(r"(?i)[^/]*\.shp$", "", one) for one in found}
        if len(homes) != 1:
            places = (
                f"data in several places: {listed(found)}. Unpack it, and name one" if homes else "nothing"
            )
            raise InputError(f"{name} holds {places}.")
        stems = tuple(one.rpartition(".")[0] for one in found)
        wanted = [one for one in members if one.filename.startswith(stems)]
        _check_unpacked(sum(one.file_size for one in wanted), name)
        archive.extractall(folder, wanted)
    return folder / (found[0] if len(found) == 1 else homes.pop())
