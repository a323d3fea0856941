"""Find a SigLIP checkpoint's files, downloading each at most once."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.core.progress import progress
from landloom.io.cache import cache_folder

WEIGHTS = "model.safetensors"
VISION = "vision.safetensors"
BUSY = (429, 500, 502, 503, 504)
MAX_STALLS = 3  # broken connections in a row that bring no byte


class EncoderUnavailable(InputError):
    """The encoder's files are missing, and cannot be downloaded."""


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
        """One of its files. A downloaded one that is damaged is downloaded again."""
        found = self._at_hand(name)
        if found is not None and _is_whole(found):
            return found
        if Path(self.name).is_dir():
            raise InputError(f"The encoder {self.name} has {'a damaged' if found else 'no'} {name}.")
        from huggingface_hub import hf_hub_download

        (self.folder / name).unlink(missing_ok=True)
        with self._downloading(name):
            return Path(hf_hub_download(self.name, name, revision=self.revision, force_download=bool(found)))

    def vision_weights(self) -> Path:
        """A file with the image tower's tensors. Of the default model, only that quarter is downloaded."""
        if self != DEFAULT:
            return self.file(WEIGHTS)
        for found in (self.folder / VISION, self._at_hand(WEIGHTS)):
            if found is not None and _is_whole(found):
                return found
        from huggingface_hub.utils import WeakFileLock  # type: ignore[attr-defined]

        with WeakFileLock(self.folder / f"{VISION}.lock"), self._downloading(WEIGHTS):
            if not _is_whole(self.folder / VISION):  # another process may have got it meanwhile
                _download_tensors(self._url(WEIGHTS), "vision_model.", self.folder / VISION)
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
            raise EncoderUnavailable(
                f"The encoder {self.name} is not on this computer, and could not be downloaded "
                f"({type(error).__name__}). Try again, or download {name_of(self._url(name))} and put it "
                f"in {self.folder}."
            ) from None


DEFAULT = Checkpoint("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")


def _is_whole(path: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        else:
            safe_open(path, "numpy")
    except (OSError, ValueError, SafetensorError):
        return False
    return True


def _byte_range(url: str, start: int, stop: int) -> Iterator[bytes]:
    """Yield part of a file, waiting while the hub is busy and going on after a broken connection."""
    from huggingface_hub.utils import build_hf_headers, http_stream_backoff  # type: ignore[attr-defined]

    stalls = 0
    while start < stop:
        # The HTTP client drops the token from a request that is redirected to another host.
        headers = build_hf_headers() | {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        retries: dict[str, Any] = {"retry_on_status_codes": BUSY, "retry_on_exceptions": ()}
        with http_stream_backoff(
            "GET", url, headers=headers, follow_redirects=True, timeout=60, **retries
        ) as reply:
            if reply.status_code != 206:
                raise ConnectionError(f"status {reply.status_code}")
            stalls += 1
            # The hub's versions use different HTTP clients, whose exceptions share no base class.
            with suppress(Exception):
                for chunk in reply.iter_bytes():
                    start, stalls = start + len(chunk), 0
                    yield chunk
        if stalls == MAX_STALLS:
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
    head = len(header).to_bytes(8, "little") + header
    # What an interrupted run left is kept, and only the rest is asked for.
    part = target.with_name(f"{target.name}.part")
    with part.open("a+b") as file, progress("Downloading the encoder", stop - start) as advance:
        done = file.tell() - len(head)
        file.seek(0)
        if file.read(len(head)) != head or done > stop - start:
            file.truncate(done := 0)
            file.write(head)
        advance(done)
        for chunk in _byte_range(url, body + start + done, body + stop):
            advance(file.write(chunk))
    part.replace(target)
