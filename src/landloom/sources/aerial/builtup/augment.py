"""Training examples made to look like other landscapes, seen by other sensors."""

import io

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from landloom.core.arrays import Bytes, Floats, Mask, Singles
from landloom.sources.aerial.builtup.views import BUILT, LabelledImage, ViewSampler


def example(sampler: ViewSampler, size: int, random: Generator) -> LabelledImage:
    """Draw one example."""
    return degraded(maybe_with_fields(sampler.view(size, random), random), random)


def maybe_with_fields(scene: LabelledImage, random: Generator) -> LabelledImage:
    """At times lay fields over open land, since labelled imagery is short of farmland."""
    farmed = not (scene.flags & BUILT).any() and random.random() < 0.25
    return with_fields(scene, random) if farmed else scene


def degraded(scene: LabelledImage, random: Generator) -> LabelledImage:
    """The scene as another sensor would give it, at times with a corner of nodata."""
    flags = scene.flags
    if random.random() < 0.08:
        flags = flags * ~random_corner(len(flags), random)
    return LabelledImage(_other_sensor(scene.gray, random), flags)


def with_fields(land: LabelledImage, random: Generator) -> LabelledImage:
    """Lay strips of fields over open land, with tracks, ditches and rows of trees."""
    size = len(land.gray)
    side = size * 3 // 2
    canvas = Image.new("L", (side, side), 128)
    draw = ImageDraw.Draw(canvas)
    contrast, width = random.uniform(6, 32), random.uniform(10, 60)
    borders = []
    top = -random.uniform(0, 60)
    while top < side:
        bottom, left = top + random.uniform(35, 150), -random.uniform(0, width)
        slant = random.normal(0, 8)
        while left < side:
            right = left + width * random.uniform(0.4, 1.8)
            corners = [(left, top), (right, top), (right + slant, bottom), (left + slant, bottom)]
            draw.polygon(corners, fill=int(np.clip(random.normal(128, contrast), 50, 230)))
            if random.random() < 0.25:
                borders.append(np.array([corners[0], corners[3]]))
            left = right
        borders.append(np.array([(0, top), (side, top)]))
        top = bottom
    for border in borders:
        _draw_border(draw, border, random)
    turned = canvas.rotate(random.uniform(0, 360), Image.Resampling.BILINEAR)
    tone = np.asarray(turned, np.float32)[size // 4 :, size // 4 :][:size, :size] / 128
    mean = land.gray.mean(dtype=np.float32)
    ground = max(mean, 60) + (land.gray - mean) * random.uniform(0.25, 1)
    return LabelledImage(as_bytes(ground * tone), land.flags)


def _draw_border(draw: ImageDraw.ImageDraw, ends: Floats, random: Generator) -> None:
    if random.random() < 0.7:
        tone = int(random.choice((60, 90, 160, 190, 230)))
        draw.line(ends.ravel().tolist(), fill=tone, width=int(random.choice((1, 1, 2, 3, 5))))
    if random.random() < 0.3:
        count = int(np.hypot(*(ends[1] - ends[0])) / random.uniform(4, 20))
        places = ends[0] + random.random((count, 1)) * (ends[1] - ends[0])
        for x, y in places + random.normal(0, 1.5, (count, 2)):
            radius = random.uniform(1.5, 5)
            draw.circle((x + 2, y + 2), radius, fill=45)
            draw.circle((x, y), radius, fill=int(random.integers(70, 125)))


def _other_sensor(gray: Bytes, random: Generator) -> Bytes:
    """Change sharpness, tone curve, haze, noise and compression."""
    image = Image.fromarray(gray)
    optics = random.random()
    if optics < 0.2:
        coarse = round(image.width / random.uniform(1.2, 2.5))
        image = image.resize((coarse, coarse), Image.Resampling.BOX).resize(image.size)
    elif optics < 0.4:
        image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.4, 1.1)))
    elif optics < 0.6:
        image = image.filter(ImageFilter.UnsharpMask(1, int(random.integers(30, 150)), 0))
    pixels = _tone_curve(gray, random)[np.asarray(image)]
    if random.random() < 0.4:
        noise = random.standard_normal(gray.shape, np.float32)
        pixels += noise * (random.uniform(0, 0.15) * pixels.std() + random.uniform(0, 1))
    if random.random() < 0.25:
        stream = io.BytesIO()
        Image.fromarray(as_bytes(pixels)).save(stream, "JPEG", quality=int(random.integers(40, 90)))
        return np.asarray(Image.open(stream))
    return as_bytes(pixels)


def _tone_curve(gray: Bytes, random: Generator) -> Singles:
    levels = np.linspace(0, 1, 256)
    if random.random() < 0.25:
        low, high = np.quantile(gray[::4, ::4], (0.02, random.uniform(0.93, 1))) / 255
        levels = np.clip((levels - low) / max(high - low, 0.05), 0, 1)
    levels = levels ** np.exp(random.normal(0, 0.35))
    if random.random() < 0.08:
        # Roofs are darker than the ground in some countries, and plants are bright in infrared.
        levels = 1 - levels
    if random.random() < 0.5:
        gain = random.uniform(0.3, 1)
        levels = levels * gain + random.uniform(0, 1 - gain)
    return np.asarray(255 * levels, np.float32)


def random_corner(size: int, random: Generator) -> Mask:
    """Mark one side of a random line, or one quarter between two."""
    x = np.arange(size, dtype=np.float32) - size * random.uniform(0.25, 0.75)
    y = np.arange(size, dtype=np.float32)[:, None] - size * random.uniform(0.25, 0.75)
    along, across = random.standard_normal(2, np.float32)
    side: Mask = x * along > -y * across
    return side & (x * across > y * along) if random.random() < 0.5 else side


def as_bytes(pixels: NDArray[np.floating]) -> Bytes:
    """Round to 8 bits."""
    return np.clip(pixels + 0.5, 0, 255).astype(np.uint8)
