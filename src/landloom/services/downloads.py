"""Choose photos within a budget, and download them."""

import hashlib
import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from landloom.services.area import METRES_PER_DEGREE
from landloom.services.client import ServiceError, Unusable
from landloom.services.photos import Photo, PhotoService
from landloom.services.service import at_once

FINEST_CELL_M = 20
VAGUE_M = 100  # a position less sure than this says little about any one region
MAX_PIXELS = 50_000_000


def spread(photos: Sequence[Photo], budget: int, seed: int) -> list[Photo]:
    """Take photos from each part of the area in turn, and within a part from each photographer in turn."""
    if len(photos) <= budget:
        return list(photos)
    lon, lat = np.array([(photo.lon, photo.lat) for photo in photos]).T
    xy = np.column_stack([lon * np.cos(np.radians(lat.mean())), lat]) * METRES_PER_DEGREE
    table = pd.DataFrame(
        {
            "cell": _cells(xy, budget // 2),
            "owner": [photo.owner for photo in photos],
            "vague": [(photo.accuracy_m or 0) > VAGUE_M for photo in photos],
            # A photo's lot does not depend on the others, so a longer listing keeps most earlier choices.
            "lot": [hashlib.sha256(f"{seed} {p.service} {p.id}".encode()).hexdigest()[:12] for p in photos],
        }
    ).sort_values(["vague", "lot"])
    table["prolific"] = table.groupby("owner").lot.transform("size")
    table["repeat"] = table.groupby(["cell", "owner"]).cumcount()
    table = table.sort_values(["vague", "repeat", "prolific", "lot"])
    table["turn"] = table.groupby("cell").cumcount()
    return [photos[i] for i in sorted(table.sort_values(["vague", "turn", "lot"]).index[:budget])]


def _cells(xy: np.ndarray, wanted: int) -> np.ndarray:
    """Number the cells of the coarsest grid in which the photos occupy `wanted` cells."""
    side = FINEST_CELL_M * 2**10
    while True:
        column, row = (xy // side).astype(np.int64).T
        cells, occupied = pd.factorize(column * 2**32 + row)
        if len(occupied) >= wanted or side <= FINEST_CELL_M:
            return np.asarray(cells)
        side //= 2


def download(service: PhotoService, photos: Sequence[Photo], folder: Path) -> str:
    """Get the images that `folder` lacks, marking as flawed the photos that fail.

    Returns
    -------
    The service's fault, if another try may get more; else "".
    """
    wanted = [photo for photo in photos if not (folder / photo.file).is_file()]
    faults = at_once(
        partial(_download, service, folder), wanted, service.images.limits.connections, service.session
    )
    if wanted and all(photo.flaw for photo in photos):
        return max(faults) or f"{service.title} gave no usable image."
    return max(faults, default="")


def _download(service: PhotoService, folder: Path, photo: Photo) -> str:
    try:
        service.session.store.put(folder / photo.file, service.images.ask(photo.url, _checked, keep=False))
    except ServiceError as error:
        photo.flaw = f"photos not downloaded ({str(error).rstrip('.')})"
        return "" if isinstance(error, Unusable) else str(error)
    return ""


def _checked(body: bytes) -> bytes:
    """Pass only a whole image of a modest size."""
    try:
        with Image.open(io.BytesIO(body), formats=("JPEG", "PNG", "WEBP")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft("L", (1, 1))
            image.load()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Unusable(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, EOFError) as error:
        raise ValueError("not a whole image") from error
    return body
