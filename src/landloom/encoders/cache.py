"""The cache of embeddings: one SQLite file for each encoder and precision."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np
from numpy.typing import NDArray

from landloom.core.errors import LandloomError
from landloom.io.cache import cache_folder


class EmbeddingCache:
    """Half-precision vectors by key. Every `put` is committed, so a killed run loses nothing."""

    def __init__(self, encoder: str) -> None:
        self.path = cache_folder("embeddings") / f"{encoder}.sqlite"

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
                connection.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
                yield connection
        except sqlite3.Error as error:
            advice = "Free some disk space, or delete the file if it is damaged."
            raise LandloomError(f"Cannot use the cache {self.path}: {error}. {advice}") from None

    def get(self, keys: Iterable[str]) -> dict[str, NDArray[np.float16]]:
        """The vectors that it has of those asked for."""
        with self._open() as connection:
            rows = (
                connection.execute("SELECT * FROM vectors WHERE key = ?", (key,)).fetchone() for key in keys
            )
            return {key: np.frombuffer(vector, np.float16) for key, vector in filter(None, rows)}

    def put(self, vectors: Mapping[str, NDArray[np.float16]]) -> None:
        """Store vectors."""
        with self._open() as connection:
            rows = [(key, vector.tobytes()) for key, vector in vectors.items()]
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
