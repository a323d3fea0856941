"""Read parts of a GeoTIFF on a server through our own client, so that GDAL never touches the network."""

import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rasterio
from rasterio.errors import RasterioError

from landloom.services.client import Client, Unusable

READ_AHEAD = 1 << 16
# GDAL asks for the length only to check offsets against it, which saves us a request.
UNKNOWN_LENGTH = 1 << 40


class _Ranges(io.RawIOBase):
    """A file of which each read is one range request."""

    def __init__(self, client: Client, url: str, faults: list[BaseException]) -> None:
        self._client, self._url, self._faults = client, url, faults
        self._position, self._length = 0, UNKNOWN_LENGTH

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._length)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._length)
        if start >= end or self._faults:
            return 0
        try:
            headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            part = self._client.ask(self._url, bytes, headers=headers)[: end - start]
        except BaseException as error:  # it cannot cross GDAL's C code, so `open_remote` raises it
            self._faults.append(error)
            return 0
        buffer[: len(part)] = part
        self._position += len(part)
        if self._position < end:
            self._length = self._position
        return len(part)


@contextmanager
def open_remote(client: Client, url: str) -> Iterator[Any]:
    """Open a GeoTIFF, and nothing else that GDAL could be talked into, as a rasterio dataset."""
    faults: list[BaseException] = []
    name = f"{uuid.uuid4().hex}.tif"

    def opener(path: str, mode: str = "rb") -> io.BufferedReader:
        if path != name:  # a side file
            raise FileNotFoundError(path)
        return io.BufferedReader(_Ranges(client, url, faults), READ_AHEAD)

    try:
        with (
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"),
            rasterio.open(name, driver="GTiff", opener=opener) as dataset,
        ):
            if not dataset.crs:
                raise RasterioError
            yield dataset
    except RasterioError:
        faults.append(Unusable(f"{client.title} has a file that is not a readable GeoTIFF."))
    if faults:
        raise faults[0]
