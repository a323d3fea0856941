"""One photo's pixels and metadata."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import GPS, IFD, Base

from landloom.core.errors import InputError

HEIC_SUFFIXES = (".heic", ".heif")
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", *HEIC_SUFFIXES)
# Photos come from strangers, and some of Pillow's other readers run outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")


class UnreadablePhoto(InputError):
    """A photo that cannot be used. The message is the reason under which it is listed as skipped."""


@cache
def _formats() -> tuple[str, ...]:
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # panoramas are that large
    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # remarks on damaged EXIF
    try:
        from pi_heif import register_heif_opener
    except ImportError:
        return _FORMATS
    register_heif_opener()
    return (*_FORMATS, "HEIF")


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_formats()) as image:
            yield image
    except (FileNotFoundError, IsADirectoryError):
        raise UnreadablePhoto("photos whose file is missing") from None
    except Image.DecompressionBombError:
        raise UnreadablePhoto("photos over the limit of 178 megapixels") from None
    except UnidentifiedImageError:
        if Path(path).suffix.lower() in HEIC_SUFFIXES and "HEIF" not in _formats():
            raise UnreadablePhoto("HEIC photos, which need landloom's `heic` extra") from None
        raise UnreadablePhoto("files that are not photos") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise UnreadablePhoto("photos that are truncated or damaged") from None


def open_photo(path: str | Path, size: int) -> Image.Image:
    """The photo as a person sees it: upright, in RGB, with no metadata.

    A large JPEG is decoded at a fraction of its size, but no smaller than `size` on either side.
    """
    with _opened(path) as image:
        image.draft("RGB", (size, size))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit gray, which `convert` would clip to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        plain = image.convert("RGB")
    plain.info.clear()
    return plain


def photo_shape(path: str | Path) -> tuple[float, bool]:
    """From the header alone: width over height, and whether it is declared a full sphere."""
    with _opened(path) as image:
        aspect = image.width / image.height
        if max(aspect, 1 / aspect) > 1.9 and image.getexif().get(Base.Orientation) in (5, 6, 7, 8):
            aspect = 1 / aspect
        return aspect, b"equirectangular" in image.info.get("xmp", b"") and abs(aspect - 2) < 0.05


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError, ZeroDivisionError):
        return float(value)
    return math.nan


def _degrees(parts: Any, reference: Any) -> float:
    parts = parts if isinstance(parts, tuple) else (parts,)
    value = sum(_number(part) / 60**i for i, part in enumerate(parts))
    return -abs(value) if re.match(r"(b')?[SW]", str(reference), re.IGNORECASE) else value


def read_exif(path: str | Path) -> dict[str, Any]:
    """`lon`, `lat`, `heading`, `accuracy_m`, `taken` and `owner` (the artist, else the camera)."""
    with _opened(path) as image:
        tags = image.getexif()
        gps, shot = tags.get_ifd(IFD.GPSInfo), tags.get_ifd(IFD.Exif)
        pose = re.search(rb"PoseHeadingDegrees\W+([\d.]+)", image.info.get("xmp", b""))

    def text(*values: Any) -> str | None:
        return " ".join(str(value).strip("\0 ") for value in values if value).strip() or None

    return {
        "lon": _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        "lat": _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
        "heading": _number(pose[1] if pose else gps.get(GPS.GPSImgDirection)),
        "accuracy_m": _number(gps.get(GPS.GPSHPositioningError)),
        "taken": text(shot.get(Base.DateTimeOriginal) or shot.get(Base.DateTimeDigitized)),
        "owner": text(tags.get(Base.Artist)) or text(tags.get(Base.Model)),
    }
