"""The files that a job writes beside a raster, such as OUT.rules, which must not outlive it."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from landloom.core.errors import InputError
from landloom.io.datasets import open_dataset
from landloom.io.output import is_input, side_files

CONFIDENCE_ENDING = "-confidence.tif"
_TAG = "COMPANIONS"


def companions_tag(files: Iterable[Path]) -> dict[str, str]:
    """Give the tag by which a raster remembers the contents of the files that were written with it."""
    digests = {file.name: _digest(file) for file in files}
    return {_TAG: json.dumps(digests)} if digests else {}


@contextmanager
def replacing(path: Path, outputs: Collection[Path]) -> Iterator[None]:
    """If the block succeeds, delete what was written with the earlier raster and is not among `outputs`.

    A file that was edited since, or that this job reads, is the user's work and stays.
    """
    earlier = list(_companions(path)) if path.is_file() else []
    yield
    for file in earlier:
        if file not in outputs and not is_input(file):
            for part in (file, *side_files(file)):
                part.unlink(missing_ok=True)


def _companions(path: Path) -> Iterator[Path]:
    with suppress(ValueError, AttributeError), open_dataset(str(path), path.name) as dataset:
        for name, digest in json.loads(dataset.tags().get(_TAG, "{}")).items():
            file = path.with_name(name)
            if name.startswith(path.stem) and file.is_file() and _digest(file) == digest:
                yield file
    # This one is streamed at the same time as the raster, which therefore cannot hold its digest.
    file = path.with_name(path.stem + CONFIDENCE_ENDING)
    with suppress(InputError), open_dataset(str(file), file.name) as dataset:
        if dataset.descriptions == ("confidence",):
            yield file


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
