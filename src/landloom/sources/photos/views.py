"""What the encoder is shown of a photo: all of it, or for a panorama, one view at a time."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from landloom.io.photo_metadata import read_shape
from landloom.io.photos import UnreadablePhoto, open_photo

SPHERE_VIEWS = 4
STRIP_ASPECT = 2.5  # anything wider is a sweep panorama
STRIP_HEIGHT_DEGREES = 55  # a phone's field of view across the sweep
MAX_STRIP_VIEWS = 6
WIDEST_VIEW_DEGREES = 150  # a photo that spans more is cut, whatever its shape
BLANK_CONTRAST = 4  # in levels of 255


class View(NamedTuple):
    """One of the `parts` of a photo. `turn` is its heading less that of the photo's centre."""

    path: str
    kind: str = "whole"
    part: int = 0
    parts: int = 1
    turn: float = 0.0

    @property
    def name(self) -> str:
        """Tells a photo's views apart in the cache."""
        return f"{self.kind}{self.part}/{self.parts}"


def views_of(path: str, field_of_view: float = np.nan) -> list[View]:
    """A photo's views. Raises `UnreadablePhoto`."""
    aspect, declared = read_shape(path)
    # Services give 360 for any panorama, though its file may say that it was cropped.
    degrees = np.fmin(field_of_view if field_of_view > 0 else np.nan, declared)
    if abs(aspect - 2) < 0.05 and (degrees >= 350 or (np.isnan(degrees) and _wraps(path))):
        return [View(path, "sphere", i, SPHERE_VIEWS, 360 * i / SPHERE_VIEWS) for i in range(SPHERE_VIEWS)]
    if aspect < STRIP_ASPECT and not (degrees > WIDEST_VIEW_DEGREES and aspect > 1.5):
        return [View(path)]
    sweep = degrees if degrees > 0 else min(aspect * STRIP_HEIGHT_DEGREES, 360)
    count = min(max(round(aspect / 1.25), round(sweep / 90)), MAX_STRIP_VIEWS)
    return [View(path, "strip", i, count, sweep * ((i + 0.5) / count - 0.5)) for i in range(count)]


def _wraps(path: str) -> bool:
    """Whether the left edge continues the right. Phones take ordinary photos at 2:1 too."""
    columns = np.asarray(open_photo(path, 128).resize((256, 64)), float)
    step = np.abs(np.diff(columns, axis=1)).mean()
    return bool(np.abs(columns[:, 0] - columns[:, -1]).mean() < 2 * step)


def render(view: View, size: int) -> Image.Image:
    """The view, squeezed to a square as SigLIP's training pictures were. Raises `UnreadablePhoto`."""
    if view.kind == "sphere":
        image = _pinhole_view(open_photo(view.path, 3 * size), view.turn, 2 * size)
    else:
        image = open_photo(view.path, size)
        edges = [round(image.width * (view.part + side) / view.parts) for side in (0, 1)]
        image = image.crop((edges[0], 0, edges[1], image.height))
    image = image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=3)
    if _is_blank(image):
        raise UnreadablePhoto("blank photos")
    return image


def _is_blank(image: Image.Image) -> bool:
    """Whether a picture has no edges once its grain is averaged out: a lens cap, fog, a wall or clear sky."""
    coarse = np.asarray(image.resize((16, 16), Image.Resampling.BOX), int)
    return bool(max(np.abs(np.diff(coarse, 2, axis)).max() for axis in (0, 1)) <= BLANK_CONTRAST)


def _pinhole_view(sphere: Image.Image, turn: float, size: int) -> Image.Image:
    """A pinhole view, 90 degrees wide, of an equirectangular picture."""
    across = (np.arange(size) + 0.5) * 2 / size - 1
    # Raised a little, since the bottom of a street panorama is road and the car's roof.
    right, down = np.meshgrid(across, 0.8 * across - 0.2)
    longitude, latitude = np.arctan(right) + np.radians(turn), np.arctan2(down, np.hypot(1, right))
    columns = ((longitude / (2 * np.pi) + 0.5) % 1 * sphere.width).astype(int)
    rows = ((latitude / np.pi + 0.5) * sphere.height).astype(int)
    return Image.fromarray(np.asarray(sphere)[rows, columns])
