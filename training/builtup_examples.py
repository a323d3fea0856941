"""The composed examples that the shipped built-up weights learn from.

Labelled imagery is short of farmland, of villages and of houses under trees, so these are
composed from what there is. Every kind of seam is also drawn through open land, so that no seam
is a sign of buildings.
"""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from landloom.core.arrays import Floats, Mask, Singles
from landloom.sources.aerial.builtup.augment import (
    as_bytes,
    degraded,
    maybe_with_fields,
    random_corner,
    with_fields,
)
from landloom.sources.aerial.builtup.views import BUILT, ROOF, ROOFS_LABELLED, LabelledImage, ViewSampler


def composed_example(
    everything: ViewSampler, countryside: ViewSampler, size: int, random: Generator
) -> LabelledImage:
    """Draw one example, at times set among the open land of `countryside`."""
    scene = everything.view(size, random)
    if random.random() < 0.4:
        land = countryside.view(size, random)
        if random.random() < (0.2 if (scene.flags & BUILT).any() else 0.5):
            scene = _under_trees(scene, land, random)
        else:
            if random.random() < 0.6:
                land = with_fields(land, random)
            scene = _set_into(scene, land, random)
    else:
        scene = maybe_with_fields(scene, random)
    if random.random() < 0.1:
        scene = _with_buildings(scene, random)
    return degraded(scene, random)


def _set_into(scene: LabelledImage, land: LabelledImage, random: Generator) -> LabelledImage:
    """Keep a part of the scene, and put open land around it."""
    size = len(scene.gray)
    keep = random_corner(size, random) if random.random() < 0.5 else _blobs(size, 56, 0.45, random)
    built = scene.flags & BUILT > 0
    if 0.05 < built.mean() < 0.8 and random.random() < 0.6:
        keep = built
    # The label reaches some metres past the last house, so the land begins just inside it.
    inside = _blurred(keep, 4)
    cover = np.clip((inside - 0.6) * 4, 0, 1)
    gray = cover * scene.gray + (1 - cover) * _matched(land, scene, random.uniform(0.6, 1.35))
    flags = np.where(keep, scene.flags, land.flags)
    return LabelledImage(as_bytes(gray), flags)


def _under_trees(scene: LabelledImage, land: LabelledImage, random: Generator) -> LabelledImage:
    """Hide parts of the scene under dark crowns with shadows; no label changes."""
    size = len(scene.gray)
    crowns = _blobs(size, 7, random.uniform(0.15, 0.45), random)
    if random.random() < 0.5:
        crowns = _orchard(size, random)
    cover = _blurred(crowns, 1)
    shade = 1 - 0.5 * np.roll(cover, random.integers(-4, 5, 2), axis=(0, 1))
    gray = cover * _matched(land, scene, random.uniform(0.5, 1)) + (1 - cover) * shade * scene.gray
    return LabelledImage(as_bytes(gray), scene.flags & ~(crowns * np.uint8(ROOF | ROOFS_LABELLED)))


def _orchard(size: int, random: Generator) -> Mask:
    """Mark round crowns, in anything from straight rows to a scatter."""
    radius = random.uniform(2.5, 8)
    spacing = radius * random.uniform(2.2, 3.6)
    places = np.mgrid[0:size:spacing, 0:size:spacing].reshape(2, -1).T
    places += random.normal(0, spacing * random.uniform(0.03, 0.4), places.shape)
    canvas = Image.new("1", (size, size))
    draw = ImageDraw.Draw(canvas)
    for x, y in places[random.random(len(places)) < 0.9]:
        draw.circle((x, y), radius * random.uniform(0.7, 1.15), fill=1)
    return np.asarray(canvas.rotate(random.uniform(0, 90)))


def _with_buildings(scene: LabelledImage, random: Generator) -> LabelledImage:
    """Add plain buildings in rows, from a hamlet's houses to warehouses that look like fields."""
    size = len(scene.gray)
    tones, roofs, shadows, built = layers = [Image.new("L", (size, size)) for _ in range(4)]
    sun = np.tile(random.uniform(0.7, 5, 2) * random.choice((-1, 1), 2), 2)
    for box in _building_boxes(size, random):
        ImageDraw.Draw(roofs).rectangle(box.tolist(), fill=255)
        for part in (0.3, 0.6, 1):
            ImageDraw.Draw(shadows).rectangle((box + part * sun).tolist(), fill=255)
        margin = np.array([-10, -10, 10, 10])
        ImageDraw.Draw(built).rounded_rectangle((box + margin).tolist(), 10, fill=255)
        _draw_roof(ImageDraw.Draw(tones), box, random)
    angle = random.uniform(0, 360)
    tone, roof, shadow, area = (
        np.asarray(layer.rotate(angle, Image.Resampling.BILINEAR), np.float32) / 255 for layer in layers
    )
    ground = scene.gray * (1 - shadow * random.uniform(0.45, 0.85))
    grain = 1 + 0.02 * random.standard_normal(tone.shape, np.float32)
    gray = ground * (1 - roof) + tone * grain * min(2.5 * scene.gray.mean() + 40, 280)
    return LabelledImage(
        as_bytes(gray), scene.flags | (area > 0.5) * np.uint8(BUILT) | (roof > 0.5) * np.uint8(ROOF)
    )


def _building_boxes(size: int, random: Generator) -> list[Floats]:
    width = np.exp(random.uniform(np.log(8), np.log(70)))
    small = width < 20
    sides = np.array([width, min(width * random.uniform(0.8, 1.6 if small else 3), 0.6 * size)])
    pitch = sides + random.uniform(3, 18, 2)
    corner = random.uniform(0.05, 0.35, 2) * size
    counts = random.integers(2, 7, 2) if small else (random.integers(1, 5), 1)
    boxes = []
    for place in np.ndindex(*counts):
        start = corner + pitch * place + random.normal(0, 1.5, 2)
        boxes.append(np.concatenate([start, start + sides * random.uniform(0.75, 1.1, 2)]))
    return boxes


def _draw_roof(draw: ImageDraw.ImageDraw, box: Floats, random: Generator) -> None:
    left, top, right, bottom = box
    tone = random.uniform(60, 250)
    draw.rectangle(box.tolist(), fill=int(tone))
    slope = (right - left) / random.choice((1, 2, 2, 2, 4, 6))
    shaded = int(tone * random.uniform(0.7, 0.97))
    for ridge in np.arange(left + slope, right - 1, 2 * slope):
        draw.rectangle((ridge, top, ridge + slope, bottom), fill=shaded)
    for _ in range(random.integers(1 + (right - left) // 5)):
        x, y = random.uniform(left, right - 3), random.uniform(top, bottom - 3)
        draw.rectangle((x, y, x + random.uniform(0, 3), y + 1), fill=int(random.integers(30, 255)))


def _blobs(size: int, spacing: int, share: float, random: Generator) -> Mask:
    coarse = random.random((size // spacing + 2,) * 2, np.float32)
    field = np.asarray(Image.fromarray(coarse).resize((size, size)))
    return field < float(np.quantile(field[::4, ::4], share))


def _blurred(mask: Mask, radius: int) -> Singles:
    image = Image.fromarray(mask * np.uint8(255)).filter(ImageFilter.BoxBlur(radius))
    return np.asarray(np.asarray(image, np.float32) / 255, np.float32)


def _matched(land: LabelledImage, scene: LabelledImage, brightness: float) -> Singles:
    """Scale the land to `brightness` times the scene's."""
    gain = brightness * (scene.gray.mean() + 10) / (land.gray.mean() + 10)
    return land.gray * np.float32(gain)
