"""What the encoder keeps between runs: embeddings and built graphs. Whatever is damaged is made again."""

import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landloom.core.errors import LandloomError
from landloom.io.cache import cache_folder
from landloom.io.output import atomic

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_BUILDING = threading.Lock()
_verified: dict[Path, tuple[int, int]] = {}


class EmbeddingCache:
    """Half-precision vectors by key, in SQLite. Every `put` is committed, so a killed run loses nothing."""

    def __init__(self, encoder: str) -> None:
        self.path = cache_folder("embeddings") / f"{encoder}.sqlite"

    def get(self, keys: Iterable[str]) -> dict[str, NDArray[np.float16]]:
        """The vectors that it has of those asked for."""
        wanted, query = list(keys), "SELECT * FROM vectors WHERE key = ?"
        rows = self._run(lambda connection: [connection.execute(query, (key,)).fetchone() for key in wanted])
        return {key: np.frombuffer(vector, np.float16) for key, vector in filter(None, rows)}

    def put(self, vectors: Mapping[str, NDArray[np.float16]]) -> None:
        """Store vectors."""
        rows = [(key, vector.tobytes()) for key, vector in vectors.items()]
        self._run(lambda connection: connection.executemany("REPLACE INTO vectors VALUES (?, ?)", rows))

    def _run(self, statements: Callable[[sqlite3.Connection], Any], *, repair: bool = True) -> Any:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
                connection.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
                return statements(connection)
        except sqlite3.Error as error:
            if not (repair and error.sqlite_errorcode & 0xFF in _DAMAGED):
                advice = "Free some disk space, or set LANDLOOM_CACHE to another folder."
                raise LandloomError(f"Cannot use the cache {self.path}: {error}. {advice}") from None
        self.path.unlink(missing_ok=True)
        return self._run(statements, repair=False)


def built_file(name: str, build: Callable[[Path], object]) -> Path:
    """A file of the cache, which `build` writes if it is missing or does not match its checksum.

    A graph with damaged weights would load, and give wrong embeddings.
    """
    path = cache_folder("encoders") / name
    record = path.with_name(f"{name}.crc32")
    with _BUILDING:
        with suppress(OSError):
            if _verified.get(path) == _stamp(path) or record.read_bytes() == _checksum(path):
                _verified[path] = _stamp(path)
                return path
        with atomic(path) as draft:
            build(draft)
            draft.with_name(record.name).write_bytes(_checksum(draft))
        _verified[path] = _stamp(path)
    return path


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _checksum(path: Path) -> bytes:
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return f"{total:08x}".encode()
