"""The photos behind each region, as the page shows them: a few, small, and with no metadata."""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.io.cache import cache_folder
from landloom.io.output import atomic

PER_REGION = 4
SIDE = 128
TYPICAL_BYTES = 4800  # of a thumbnail, as base64
BATCH = 64
WORDS = ("label", "owner", "licence", "link")


def describe_photos(details: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
    """What the page says of the photos in a source's details, and those rows with their `rank`.

    A photo is named without its folder, which may say more about its owner than they would publish.
    """
    ranked = details.assign(rank=details.groupby("region").cumcount())
    shown = ranked[ranked["rank"] < PER_REGION].sort_values(["region", "rank"])
    numbers, files = pd.factorize(shown["file"].astype("str"))
    shown = shown.assign(photo=numbers)
    firsts = shown.drop_duplicates("photo").reindex(columns=[*WORDS, "confidence"])
    words = {name: firsts[name].astype("str").fillna("") for name in WORDS}
    words["link"] = words["link"].where(words["link"].str.match(r"https?://"), "")
    described = {
        "name": [Path(file).name for file in files],
        **{name: column.tolist() for name, column in words.items()},
        "confidence": np.rint(100 * firsts["confidence"].astype(float).fillna(0)).tolist(),
        "of": {str(region): photos.tolist() for region, photos in _split(shown)},
        "counts": {str(region): count for region, count in details["region"].value_counts().items()},
    }
    return described, shown


def _split(shown: pd.DataFrame) -> list[tuple[int, Array]]:
    regions, starts = np.unique(shown["region"], return_index=True)
    return list(zip(regions.tolist(), np.split(shown["photo"].to_numpy(), starts[1:]), strict=False))


def make_thumbnails(shown: pd.DataFrame, confidence: Array, room: int, run: Run) -> dict[int, bytes]:
    """JPEGs by photo number, within `room` bytes of base64.

    Each region's strongest photo comes before any second one, and doubtful regions before sure ones.
    """
    doubt = np.nan_to_num(confidence[shown["region"].to_numpy()], nan=1)
    queue = shown.iloc[np.lexsort([doubt, shown["rank"]])].drop_duplicates("photo")
    queue = queue.head(max(room, 0) // TYPICAL_BYTES)
    files = queue["file"].astype("str").tolist()
    batches = [files[start : start + BATCH] for start in range(0, len(files), BATCH)]
    images = [
        image for batch in run_tasks(_thumbnails, batches, run.local, label="Thumbnails") for image in batch
    ]
    fits = np.cumsum([len(image) * 4 / 3 + 40 for image in images]) <= room
    return {
        int(n): image for n, image, kept in zip(queue["photo"], images, fits, strict=True) if kept and image
    }


def _thumbnails(files: list[str]) -> list[bytes]:
    folder = cache_folder("thumbnails")
    return [_thumbnail(Path(file), folder) for file in files]


def _thumbnail(file: Path, folder: Path) -> bytes:
    """Empty if the photo has gone or broken since it was labelled."""
    from landloom.io.photos import open_photo

    try:
        state = file.stat()
        key = repr((file.absolute(), state.st_size, state.st_mtime_ns, SIDE))
        kept = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.jpg"
        if kept.exists():
            return kept.read_bytes()
        photo = open_photo(file, SIDE)
    except (OSError, InputError):
        return b""
    photo.thumbnail((SIDE, SIDE), Image.Resampling.BILINEAR)
    photo.info = {}  # Pillow would carry a comment over
    jpeg = io.BytesIO()
    photo.save(jpeg, "jpeg", quality=65, optimize=True)
    with atomic(kept) as draft:
        draft.write_bytes(jpeg.getvalue())
    return jpeg.getvalue()
