"""Where downloads and embeddings are kept between runs."""

import hashlib
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from landloom.core.errors import InputError


def cache_root() -> Path:
    """The cache, which `LANDLOOM_CACHE` moves. Where the home folder is read-only, it is a temporary one."""
    if chosen := os.environ.get("LANDLOOM_CACHE"):
        return Path(chosen).expanduser()
    usual = user_cache_path("landloom")
    nearest = next(folder for folder in (usual, *usual.parents) if folder.exists())
    return usual if usual.exists() or os.access(nearest, os.W_OK) else temporary_root() / "cache"


def cache_folder(*parts: str) -> Path:
    """A folder inside the cache."""
    folder = cache_root().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the cache {folder}: {error.strerror}. Set LANDLOOM_CACHE to another folder."
        ) from None
    return folder


def temporary_root() -> Path:
    """This user's own folder among the system's temporary files."""
    user = os.getuid() if hasattr(os, "getuid") else 0  # Windows gives each user their own already
    folder = Path(tempfile.gettempdir(), f"landloom-{user}")
    folder.mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != user:
        raise InputError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    return folder


def digest(path: str | Path, length: int = 32) -> str:
    """A name for a file's content: the start of its SHA-256."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:length]
