"""Where downloads and embeddings are kept between runs."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(*parts: str) -> Path:
    """A folder inside the cache, which `LANDLOOM_CACHE` moves."""
    folder = Path(os.environ.get("LANDLOOM_CACHE") or user_cache_path("landloom"), *parts).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(path: str | Path, length: int = 32) -> str:
    """A name for a file's content: the start of its SHA-256."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:length]
