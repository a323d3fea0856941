"""Find a SigLIP checkpoint's files, downloading each at most once."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError
from landloom.core.progress import progress
from landloom.io.cache import cache_folder
from landloom.io.output import atomic

WEIGHTS = "model.safetensors"
VISION = "vision.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A model on Hugging Face, or a local folder with the same files."""

    name: str
    revision: str = "main"

    @property
    def folder(self) -> Path:
        """Where what is made from it is kept, and where its files may be put by hand."""
        if Path(self.name).is_dir():
            return Path(self.name)
        return cache_folder("encoders", self.name.replace("/", "--"), self.revision[:12])

    def file(self, name: str) -> Path:
        """One of its files."""
        if (found := self._at_hand(name)) is not None:
            return found
        if Path(self.name).is_dir():
            raise InputError(f"The encoder {self.name} has no {name}.")
        from huggingface_hub import hf_hub_download

        with self._downloading(name):
            return Path(hf_hub_download(self.name, name, revision=self.revision))

    def vision_weights(self) -> Path:
        """A file with the image tower's tensors. Of the default model, only that quarter is downloaded."""
        if self != DEFAULT or self._at_hand(WEIGHTS):
            return self.file(WEIGHTS)
        if not (self.folder / VISION).exists():
            with atomic(self.folder / VISION) as draft, self._downloading(WEIGHTS):
                _download_tensors(self._url(WEIGHTS), "vision_model.", draft)
        return self.folder / VISION

    def _at_hand(self, name: str) -> Path | None:
        if (self.folder / name).exists():
            return self.folder / name
        if Path(self.name).is_dir():
            return None
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, name, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else None

    def _url(self, name: str) -> str:
        from huggingface_hub import hf_hub_url

        return hf_hub_url(self.name, name, revision=self.revision)

    @contextmanager
    def _downloading(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the hub's and its HTTP client's exceptions share no base class
            raise InputError(
                f"The photo encoder {self.name} is not on this computer, and could not be downloaded "
                f"({type(error).__name__}). Download {self._url(name)} and put it in {self.folder}."
            ) from None


DEFAULT = Checkpoint("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")


def _byte_range(url: str, start: int, stop: int) -> Iterator[bytes]:
    from huggingface_hub import get_session

    wanted, received = {"Range": f"bytes={start}-{stop - 1}"}, 0
    with get_session().stream("GET", url, headers=wanted, follow_redirects=True, timeout=60) as reply:
        if reply.status_code != 206:
            raise ConnectionError(f"status {reply.status_code}")
        for chunk in reply.iter_bytes(1 << 20):
            received += len(chunk)
            yield chunk
    if received != stop - start:
        raise ConnectionError("cut short")


def _download_tensors(url: str, prefix: str, target: Path) -> None:
    """Copy the tensors whose names share a prefix, and which lie together, into a safetensors file."""
    body = 8 + int.from_bytes(b"".join(_byte_range(url, 0, 8)), "little")
    index: dict[str, Any] = json.loads(b"".join(_byte_range(url, 8, body)))
    wanted = {name: entry for name, entry in index.items() if name.startswith(prefix)}
    offsets = [offset for entry in wanted.values() for offset in entry["data_offsets"]]
    start, stop = min(offsets), max(offsets)
    for entry in wanted.values():
        entry["data_offsets"] = [offset - start for offset in entry["data_offsets"]]
    header = json.dumps(wanted).encode()
    header += b" " * (-len(header) % 8)
    with target.open("wb") as file, progress("Downloading the photo encoder", stop - start) as advance:
        file.write(len(header).to_bytes(8, "little") + header)
        for chunk in _byte_range(url, body + start, body + stop):
            advance(file.write(chunk))
