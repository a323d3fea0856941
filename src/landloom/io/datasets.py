"""Open GDAL datasets, with plain messages, no passwords in them, and a bounded block cache."""

import os
import re
import threading
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

from landloom.core.errors import InputError, listed
from landloom.core.options import is_url
from landloom.core.secrets import without_secrets

MAX_PIXELS = 20_000_000_000
MAX_BANDS = 512
MAX_BLOCK_BYTES = 2**30
# Enough for two rows of a Sentinel-2 product's blocks, which are slow to decode.
_JPEG2000_CACHE_BYTES = 352 * 2**20
_MAX_ZIP_MEMBERS = 100
_WARNINGS_LOCK = threading.Lock()  # catch_warnings is not safe across threads


class _CacheLimit:
    """Lowers GDAL's block cache while any thread reads or writes, and then puts it back.

    GDAL's default is a share of the machine's memory, which a streamed scene would fill.
    """

    def __init__(self) -> None:
        self.bytes = 160 * 2**20
        self._lock, self._users, self._found = threading.Lock(), 0, 0

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._found = get_gdal_config("GDAL_CACHEMAX")
            if "GDAL_CACHEMAX" not in os.environ:
                set_gdal_config("GDAL_CACHEMAX", min(self._found, self.bytes))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                set_gdal_config("GDAL_CACHEMAX", self._found)


cache_limit = _CacheLimit()


def address_of(path: str) -> str:
    """Give what GDAL must be told to open for a path: the file, or the one raster that it packs."""
    file = Path(path).absolute()
    if is_url(path) or not os.path.exists(path):  # noqa: PTH110 (a long address is no error here)
        return path
    with suppress(OSError, zipfile.BadZipFile):  # GDAL then says what is wrong
        with file.open("rb") as stream:
            start = stream.read(4)
        if start.startswith(b"\x1f\x8b") and not files_of(str(file)):
            return f"/vsigzip/{file}"
        if start == b"PK\x03\x04":
            return _zipped_raster(file) or str(file)
    return str(file)


def _zipped_raster(file: Path) -> str | None:
    with zipfile.ZipFile(file) as archive:
        members = [f"/vsizip/{{{file.as_posix()}}}/{name}" for name in archive.namelist()]
    files = {member: files_of(member) for member in members[:_MAX_ZIP_MEMBERS]}
    side_files = {side for member, own in files.items() for side in own if side != member}
    rasters = [member for member, own in files.items() if own and member not in side_files]
    if len(rasters) > 1:
        names = listed(Path(member).name for member in rasters)
        raise InputError(f"{file} holds several rasters: {names}. Unpack it, and name one.")
    return rasters[0] if rasters else None


def files_of(address: str) -> list[str]:
    """List the files that make up a raster; none if GDAL does not take it for one."""
    with suppress(InputError), open_dataset(address, address) as dataset:
        return list(dataset.files)
    return []


def open_dataset(address: str, name: str) -> Any:
    """Open a rasterio dataset for reading. `name` is what messages call it."""
    # A colon may also name a part of a file, as in NETCDF:scene.nc:red.
    if not is_url(address) and ":" not in address and not Path(address).exists():
        raise InputError(f"{name} does not exist. Check the path.")
    # Without this, GDAL lists the whole bucket in search of side files.
    options = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"} if "://" in address else {}
    try:
        with _WARNINGS_LOCK, rasterio.Env(**options), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = rasterio.open(address)
    except RasterioIOError as error:
        raise InputError(
            f"{name} cannot be read as a raster ({reason(error, address, name)}). If it is cut short, "
            "copy or download it again; otherwise give a GeoTIFF or another format that GDAL reads."
        ) from None
    if "JP2" in dataset.driver:
        cache_limit.bytes = _JPEG2000_CACHE_BYTES
    return dataset


def reason(error: BaseException, address: str, name: str) -> str:
    """Give GDAL's first account of an error, without the passwords and queries of URLs."""
    while error.__cause__ is not None:
        error = error.__cause__
    return _without_secrets(str(error).replace(address, name)).rstrip(". ")


def _without_secrets(text: str) -> str:
    # GDAL also names a file by the last part of its URL alone, which includes the query.
    return re.sub(r"\?\S*[^\s,:'\".]", "", without_secrets(text))


def check_dataset(dataset: Any, name: str) -> None:
    """Refuse a dataset that has no bands, is past a limit, or is cut short."""
    if not dataset.count:
        parts = _without_secrets(listed(dataset.subdatasets, 8)) or "none"
        raise InputError(f"{name} has no bands of its own. Give one of its parts: {parts}.")
    if dataset.width * dataset.height > MAX_PIXELS or dataset.count > MAX_BANDS:
        raise InputError(
            f"{name} has {dataset.width:,} x {dataset.height:,} pixels and {dataset.count} bands. "
            f"The limit is {MAX_PIXELS:,} pixels and {MAX_BANDS} bands: cut it into parts."
        )
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise InputError(f"{name} holds complex numbers. Convert them to amplitudes first.")
    rows, columns = dataset.block_shapes[0]
    pixel_bytes = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
    if rows * columns * pixel_bytes > MAX_BLOCK_BYTES:
        raise InputError(
            f"{name} is stored in blocks of {columns:,} x {rows:,} pixels, past the limit of "
            "1 GiB a block. Rewrite it in tiles: gdal_translate -of COG."
        )
    if _is_cut_short(dataset, dataset.width * dataset.height * pixel_bytes):
        raise InputError(f"{name} is cut short. Copy or download it again.")


def _is_cut_short(dataset: Any, data_bytes: int) -> bool:
    """Check the formats whose missing end GDAL reads as pixels, with no error."""
    if dataset.driver not in ("ENVI", "netCDF", "PNG") or not dataset.files or is_url(dataset.files[0]):
        return False
    with Path(dataset.files[0]).open("rb") as file:
        start, size = file.read(3), file.seek(0, os.SEEK_END)
        file.seek(max(size - 4096, 0))
        end = file.read()
    if dataset.driver == "PNG":
        return b"IEND" not in end
    header = dataset.tags(ns="ENVI")
    plain = start == b"CDF" if dataset.driver == "netCDF" else header.get("file_compression") != "1"
    return plain and size < data_bytes + int(header.get("header_offset", 0))
