"""The photos behind each region, as a page shows them: with no metadata, and as large as will fit."""

import hashlib
import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.evidence import Evidence
from landloom.core.options import Run
from landloom.core.secrets import without_passwords
from landloom.io.cache import cache_folder
from landloom.io.output import atomic
from landloom.publish.privacy import file_name

PER_REGION = 24
# The sides that thumbnails may have, and the bytes that a street photo then takes as base64.
SIZES = {800: 70_000, 640: 48_000, 480: 29_000, 400: 21_000, 320: 14_000, 256: 9500}
BATCH = 64
WORDS = ("label", "owner", "licence", "link")
COLUMNS = ("region", "file", "confidence", "indoors", "lon", "lat", "heading", *WORDS)


class PagePhotos:
    """The photos that a page lists.

    A photo with no licence may be of someone's home, so it is listed only if it was taken outdoors,
    or if `private` ones are asked for.

    Attributes
    ----------
    uses
        A row for each region and photo: `region`, `photo` (its place in `table`) and `rank`.
    table
        A row for each photo.
    """

    def __init__(self, evidence: Sequence[Evidence], *, private: bool = False) -> None:
        tables = [item.details for item in evidence if item.details is not None and "file" in item.details]
        details = (pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()).reindex(
            columns=COLUMNS
        )
        allowed = private | details["licence"].notna() | (details["indoors"].astype(float) < 0.5)
        self.totals, self.withheld = (
            details["region"].value_counts(),
            details["region"][~allowed].value_counts(),
        )
        details = details[allowed]
        details = details.assign(rank=details.groupby("region").cumcount())
        details = details[details["rank"] < PER_REGION].sort_values(["region", "rank"])
        self.uses = details.assign(photo=pd.factorize(details["file"].astype("str"))[0])
        self.table = self.uses.drop_duplicates("photo").reset_index(drop=True)

    def described(self) -> dict[str, Any]:
        """What the page says of them. A photo is named without its folder, and is not placed."""
        words = {name: self.table[name].astype("str").fillna("") for name in WORDS}
        words["link"] = words["link"].where(words["link"].str.match(r"https?://"), "").map(without_passwords)
        regions, starts = np.unique(self.uses["region"], return_index=True)
        lists = np.split(self.uses["photo"].to_numpy(), starts[1:])
        return {
            "name": [file_name(file) for file in self.table["file"]],
            **{name: column.tolist() for name, column in words.items()},
            "confidence": np.rint(100 * self.table["confidence"].astype(float).fillna(0)).tolist(),
            "of": {str(region): photos.tolist() for region, photos in zip(regions, lists, strict=False)},
            "totals": {str(region): count for region, count in self.totals.items()},
            "withheld": {str(region): count for region, count in self.withheld.items()},
        }

    def thumbnails(self, confidence: Array, room: int, run: Run) -> dict[int, bytes]:
        """JPEGs by photo number, within `room` bytes of base64.

        Each region's strongest photo comes before any second one, and doubtful regions before sure ones.
        """
        side = next((side for side, size in SIZES.items() if size * len(self.table) <= room), min(SIZES))
        doubt = np.nan_to_num(confidence[self.uses["region"].to_numpy(int)], nan=1)
        queue = self.uses.iloc[np.lexsort([doubt, self.uses["rank"]])].drop_duplicates("photo")
        queue = queue.head(max(room, 0) // SIZES[side])
        files = [Path(file) for file in queue["file"]]
        batches = [files[start : start + BATCH] for start in range(0, len(files), BATCH)]
        done = run_tasks(partial(_thumbnails, side=side), batches, run.local, label="Thumbnails")
        images = [image for batch in done for image in batch]
        fits = np.cumsum([len(image) * 4 / 3 + 40 for image in images]) <= room
        found = zip(queue["photo"], images, fits, strict=True)
        return {int(number): image for number, image, kept in found if kept and image}


def as_jpeg(file: Path, side: int, quality: int = 55) -> bytes:
    """A photo, upright and without metadata, at no more than `side` pixels each way."""
    from landloom.io.photos import open_photo

    photo = open_photo(file, side * 9 // 16)  # that is the shorter side, so a JPEG is decoded smaller
    photo.thumbnail((side, side), Image.Resampling.BILINEAR)
    photo.info = {}  # Pillow would carry a comment over
    jpeg = io.BytesIO()
    photo.save(jpeg, "jpeg", quality=quality, optimize=True)
    return jpeg.getvalue()


def _thumbnails(files: list[Path], side: int) -> list[bytes]:
    folder = cache_folder("thumbnails")
    return [_thumbnail(file, side, folder) for file in files]


def _thumbnail(file: Path, side: int, folder: Path) -> bytes:
    """Empty if the photo has gone or broken since it was labelled. A cached one follows its checksum."""
    try:
        state = file.stat()
        key = repr((file.absolute(), state.st_size, state.st_mtime_ns, side))
        cached = folder / hashlib.sha256(key.encode()).hexdigest()[:32]
        stored = cached.read_bytes() if cached.is_file() else b""
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
        jpeg = as_jpeg(file, side)
    except (OSError, InputError):
        return b""
    with atomic(cached) as draft:
        draft.write_bytes(hashlib.sha256(jpeg).digest() + jpeg)
    return jpeg
