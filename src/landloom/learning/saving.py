"""Saved models: arrays and JSON in one NumPy archive, with a format version and no pickle."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.summary import plain
from landloom.io.output import atomic

FORMAT = 1
MAX_BYTES = 2 << 30
_HEADER = "landloom.json"
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
# zipfile raises RuntimeError for a password or an unknown compression, and json for very deep nesting.
_UNREADABLE = (*_MALFORMED, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error)


class Stored:
    """A base for dataclasses whose fields are all arrays, which lets them go into a model file."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def to_arrays(self, prefix: str = "") -> dict[str, Array]:
        """Give the fields as named arrays, for `save_model`."""
        return {prefix + field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "") -> Self:
        """Reverse `to_arrays`. Call it inside `open_model`, which reports any damage."""
        part = cls(**{field.name: arrays[prefix + field.name] for field in fields(cls)})
        if not part.is_sound():
            raise ValueError(f"the arrays of {cls.__name__} disagree")
        return part

    def is_sound(self) -> bool:
        """Whether the arrays fit one another. Override it where a bad shape would do harm."""
        return True


def save_model(path: str | Path, kind: str, meta: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write a model. `kind` names what can use it, such as `photos`."""
    header = json.dumps({"format": FORMAT, "kind": kind, "meta": plain(meta)})
    members: dict[str, Any] = {_HEADER: np.frombuffer(header.encode(), np.uint8), **arrays}
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **members)


@contextmanager
def open_model(path: str | Path, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Give a model's `meta` and `arrays`. A missing or ill-formed part, met in the block, is reported."""
    content = load_model(path, kind)
    try:
        yield content
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(f"The model {path} is damaged. Make it again with --save-model.") from error


def load_model(path: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Read the `meta` and `arrays` of a model of this kind. For a user's file, prefer `open_model`."""
    if not Path(path).is_file():
        raise InputError(f"The model {path} does not exist.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise MemoryError
            arrays = dict(archive)
        header = json.loads(arrays.pop(_HEADER).tobytes())
        version, saved_kind, meta = int(header["format"]), header["kind"], dict(header["meta"])
    except MemoryError:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GB for a model.") from None
    except _UNREADABLE:
        raise InputError(f"{path} is not a whole landloom model. Make one with --save-model.") from None
    if version > FORMAT:
        raise InputError(f"{path} was saved by a later landloom (format {version}). Upgrade to use it.")
    if saved_kind != kind:
        raise InputError(f"{path} is a model for {saved_kind}, and this needs one for {kind}.")
    return meta, arrays
