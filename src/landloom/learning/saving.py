"""Saved models: arrays and JSON in one NumPy archive, with a format version and no pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.summary import plain
from landloom.io.output import atomic

FORMAT = 1
MAX_BYTES = 2 << 30
_HEADER = "landloom.json"


def save_model(path: str | Path, kind: str, meta: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write a model. `kind` names what can use it, such as `photos`."""
    header = json.dumps({"format": FORMAT, "kind": kind, "meta": plain(meta)})
    members: dict[str, Any] = {_HEADER: np.frombuffer(header.encode(), np.uint8), **arrays}
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **members)


def load_model(path: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Read the `meta` and `arrays` of a model of this kind."""
    if not Path(path).is_file():
        raise InputError(f"The model {path} does not exist.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise MemoryError
            arrays = dict(archive)
        header = json.loads(arrays.pop(_HEADER).tobytes())
    except MemoryError:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GB for a model.") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is not a whole landloom model. Make one with --save-model.") from None
    if header["format"] > FORMAT:
        raise InputError(
            f"{path} was saved by a later landloom (format {header['format']}). Upgrade to use it."
        )
    if header["kind"] != kind:
        raise InputError(f"{path} is a model for {header['kind']}, and this needs one for {kind}.")
    return header["meta"], arrays
