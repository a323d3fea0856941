"""Labelled images to learn from, and random views of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from landloom.core.arrays import Bytes, Floats, Mask

# What is known of a pixel, one bit each, so that a single warp moves every label.
VALID, LABELLED, BUILT, ROOFS_LABELLED, ROOF = 1, 2, 4, 8, 16

SPOT = 16
ZOOM_RANGE = (0.65, 1.5)


@dataclass(frozen=True)
class LabelledImage:
    """A gray image at 1 m, with the flags of each pixel."""

    gray: Bytes
    flags: Bytes

    @classmethod
    def from_masks(
        cls,
        gray: Bytes,
        built: Mask,
        *,
        roofs: Mask | None = None,
        labelled: Mask | bool = True,
        valid: Mask | bool = True,
    ) -> "LabelledImage":
        """Pack masks of the image's shape into flags."""
        flags = built * np.uint8(BUILT) | valid * np.uint8(VALID)
        flags |= (labelled & valid) * np.uint8(LABELLED)
        if roofs is not None:
            flags |= roofs * np.uint8(ROOF) | (labelled & valid) * np.uint8(ROOFS_LABELLED)
        return cls(gray, flags)

    @cached_property
    def interest(self) -> Floats:
        """Running total, over spots, of how much each has to teach.

        Outlines teach most, with what texture alone gets wrong: smooth roofs and busy open land.
        """
        rows, columns = (side // SPOT for side in self.gray.shape)

        def spots(layer: Bytes) -> Bytes:
            cut = layer[: rows * SPOT : 2, : columns * SPOT : 2]
            return cut.reshape(rows, SPOT // 2, columns, SPOT // 2)

        flags = spots(self.flags)
        built = (flags & BUILT > 0).mean(axis=(1, 3))
        texture = spots(self.gray).std(axis=(1, 3), dtype=np.float32)
        busy = np.minimum(texture / 30, 1)
        smooth_roof = (flags & ROOF > 0).all(axis=(1, 3)) * (1 - busy) ** 2
        outline = (built > 0) & (built < 1)
        interest = 0.15 + busy * (1.5 - 0.8 * built) + 1.5 * outline + 6 * smooth_roof
        return np.cumsum(interest * (flags & LABELLED > 0).mean(axis=(1, 3)))

    def view(self, size: int, random: np.random.Generator) -> "LabelledImage":
        """Cut a square at a random place, angle and scale; the scene is mirrored at its edges."""
        spot = int(np.searchsorted(self.interest, random.uniform(0, self.interest[-1])))
        centre = (np.array(divmod(spot, self.gray.shape[1] // SPOT)) + random.random(2)) * SPOT
        angle = random.uniform(0, 2 * np.pi)
        if random.random() < 0.25:
            angle = random.integers(4) * np.pi / 2
        zoom = np.exp(random.uniform(*np.log(ZOOM_RANGE)) + random.normal(0, 0.05, 2))
        zoom[0] *= random.choice((-1, 1))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom
        reach = int(np.abs(turn).sum(axis=1).max() * size / 2) + 3
        shift = reach - turn.sum(axis=1) * size / 2
        matrix = (*turn[0], shift[0], *turn[1], shift[1])

        def warp(layer: Bytes, resample: Image.Resampling) -> Bytes:
            window = Image.fromarray(_mirrored_window(layer, centre, reach))
            return np.array(window.transform((size, size), Image.Transform.AFFINE, matrix, resample))

        return LabelledImage(
            warp(self.gray, Image.Resampling.BICUBIC), warp(self.flags, Image.Resampling.NEAREST)
        )


class ViewSampler:
    """Images to draw from. Each group gets its share of the draws, however small its area."""

    def __init__(self, groups: Sequence[tuple[float, Sequence[LabelledImage]]]) -> None:
        self.scenes = [scene for _, scenes in groups for scene in scenes]
        weights = []
        for share, scenes in groups:
            sizes = np.array([scene.interest[-1] for scene in scenes]) ** 0.7
            weights.extend(share * sizes / sizes.sum())
        self.totals = np.cumsum(weights)

    def view(self, size: int, random: np.random.Generator) -> LabelledImage:
        """Cut a random view of a random scene."""
        chosen = int(np.searchsorted(self.totals, random.uniform(0, self.totals[-1])))
        return self.scenes[chosen].view(size, random)


def _mirrored_window(layer: Bytes, centre: Floats, reach: int) -> Bytes:
    # Mirroring invents buildings' neighbours, so a large scene's window is moved inside it.
    cuts, pads = [], []
    for middle, side in zip(centre.astype(int), layer.shape, strict=True):
        slack = side - 2 * reach
        start = int(np.clip(middle - reach, min(slack, 0), max(slack, 0)))
        cuts.append(slice(max(start, 0), start + 2 * reach))
        pads.append((max(-start, 0), max(start - slack, 0)))
    return np.pad(layer[tuple(cuts)], pads, mode="symmetric")
