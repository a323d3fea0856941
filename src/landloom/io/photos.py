"""One photo's pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from landloom.core.errors import InputError

# Photos come from strangers, and some of Pillow's other readers run outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000")
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")


class UnreadablePhoto(InputError):
    """A photo that cannot be used. The message is the reason under which it is listed as skipped."""


class NotAPhoto(UnreadablePhoto):
    """A file of some other kind."""


@cache
def _formats() -> tuple[str, ...]:
    Image.init()
    ours = tuple(name for name in _FORMATS if name in Image.OPEN)
    try:
        from pi_heif import register_heif_opener
    except ImportError:
        return ours
    register_heif_opener()
    return (*ours, "HEIF")


@contextmanager
def opened(path: str | Path) -> Iterator[Image.Image]:
    """Open a photo lazily. Whatever goes wrong with it inside the block is raised as `UnreadablePhoto`."""
    try:
        with Image.open(path, formats=_formats()) as image:
            yield image
    except (FileNotFoundError, IsADirectoryError):
        raise UnreadablePhoto("photos whose file is missing") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadablePhoto("photos over Pillow's limit, which is 178 megapixels by default") from None
    except UnidentifiedImageError:
        with Path(path).open("rb") as file:
            if "HEIF" not in _formats() and file.read(12)[4:].startswith(_HEIC_BRANDS):
                raise UnreadablePhoto("HEIC photos, which need landloom's `heic` extra") from None
        raise NotAPhoto("files that are not photos") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise UnreadablePhoto("photos that are truncated or damaged") from None


def is_photo(path: Path) -> bool:
    """Whether Pillow knows a file as a photo, by its name or else by its content.

    A damaged photo counts, so that it is listed as skipped and not passed over in silence.
    """
    formats = _formats()
    if Image.registered_extensions().get(path.suffix.lower()) in formats:
        return path.exists()
    if not path.is_file():
        return False
    try:
        with opened(path):
            return True
    except UnreadablePhoto as reason:
        return not isinstance(reason, NotAPhoto)


def open_photo(path: str | Path, size: int) -> Image.Image:
    """The photo as a person sees it: upright, in RGB, with no metadata.

    A large JPEG is decoded at a fraction of its size, but no smaller than `size` on either side.
    """
    with opened(path) as image:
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
