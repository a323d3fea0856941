"""Where downloads and embeddings are kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(*parts: str) -> Path:
    """A folder inside the cache, which `LANDLOOM_CACHE` moves."""
    folder = Path(os.environ.get("LANDLOOM_CACHE") or user_cache_path("landloom"), *parts).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
