"""The page's data, packed small. assets/data.js unpacks it."""

import base64
import gzip
import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from landloom.publish.outlines import Outlines


class Pack:
    """Named arrays and JSON values, laid end to end and compressed together."""

    def __init__(self) -> None:
        self.parts: dict[str, dict[str, Any]] = {}
        self._data = bytearray()
        self._text = ""

    def add_bytes(self, name: str, values: ArrayLike) -> None:
        """Add numbers from 0 to 255."""
        self._add(name, "bytes", np.asarray(values).astype(np.uint8).tobytes())

    def add_percents(self, name: str, shares: ArrayLike) -> None:
        """Add shares as whole percentages, with 0 for NaN."""
        self.add_bytes(name, np.rint(100 * np.nan_to_num(np.asarray(shares, dtype=float)).clip(0, 1)))

    def add_integers(self, name: str, values: ArrayLike) -> None:
        """Add 32-bit numbers, as differences split into byte planes, most of which are then zero."""
        steps = np.diff(np.asarray(values).astype(np.int32).ravel(), prepend=np.int32(0))
        folded = ((steps << 1) ^ (steps >> 31)).astype("<u4")
        self._add(name, "integers", folded.view(np.uint8).reshape(-1, 4).T.tobytes())

    def add_json(self, name: str, value: Any) -> None:
        """Add text or anything else that JSON holds."""
        self._add(name, "json", json.dumps(value, separators=(",", ":"), allow_nan=False).encode())

    def add_words(self, name: str, values: pd.Series) -> None:
        """Add a column of few different words, as `name` (their numbers, -1 for none) and `name.words`."""
        codes, words = pd.factorize(values)
        self.add_integers(name, codes)
        self.add_json(f"{name}.words", words.tolist())

    def add_outlines(self, name: str, outlines: Outlines, rows: int) -> None:
        """Add the outlines of `rows` shapes, whose coordinates are whole numbers."""
        self.add_integers(f"{name}.x", outlines.xy[:, 0])
        self.add_integers(f"{name}.y", outlines.xy[:, 1])
        self.add_integers(f"{name}.lengths", outlines.lengths)
        self.add_integers(f"{name}.runs", np.bincount(outlines.rows, minlength=rows))

    def digest(self) -> str:
        """A short name for what has been added so far."""
        return hashlib.sha256(self._data).hexdigest()[:20]

    def text(self) -> str:
        """Everything, as base64 of gzip."""
        if not self._text:
            self._text = base64.b64encode(gzip.compress(self._data, compresslevel=4, mtime=0)).decode()
        return self._text

    def _add(self, name: str, kind: str, data: bytes) -> None:
        self.parts[name] = {"kind": kind, "start": len(self._data), "size": len(data)}
        self._data += data
        self._text = ""
