"""Each region's embedding and colour, pooled from its own patches of tiles that are encoded once."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import shapely
from PIL import Image
from rasterio.windows import Window

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Shapes, Singles
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.encoders.encoder import Siglip
from landloom.encoders.patches import embed_parts, encode_patches, prepare
from landloom.regions.zonal import coverage
from landloom.sources.aerial.pictures import Stretch, TileImage, read_picture
from landloom.sources.aerial.reading import Aerial
from landloom.sources.aerial.tiling import Square, plan_squares

COLOURS = ("red_share", "green_share", "blue_share", "saturation", "greenness", "green_cover")
GREEN = 0.06  # the greenness from which a spot counts as plants
CONTEXT_M2 = 300  # a region of this size is described as much by its tiles as by its own patches
SPOTS = 4  # across a patch, for colour and for the edges of nodata
GPU_BATCH = 32


@dataclass(frozen=True)
class Pooled:
    """Each region's mean embedding times a projection, and its colours. NaN where it was not seen."""

    projected: Singles
    colours: pd.DataFrame


@dataclass(frozen=True)
class _Pooler:
    """The work on a batch of tiles, which any thread or worker can do."""

    aerial: Aerial
    stretch: Stretch
    encoder: Siglip
    projection: Singles

    def __call__(self, batch: list[tuple[Square, Shapes, Floats]]) -> tuple[list[Floats | None], int]:
        """Give each tile's weighted sums by region, with the weight last, and the number of new tiles."""
        read = partial(read_picture, self.aerial, self.stretch, self.encoder.size)
        pictures = {i: picture for i, tile in enumerate(batch) if (picture := read(tile[0]))}
        patches, encoded = encode_patches(self.encoder, [picture.pixels for picture in pictures.values()])
        sums: list[Floats | None] = [None] * len(batch)
        for (i, picture), own in zip(pictures.items(), patches, strict=True):
            sums[i] = self._sums(picture, own, *batch[i][1:])
        return sums, encoded

    def _sums(self, picture: TileImage, patches: Singles, shapes: Shapes, context: Floats) -> Floats:
        grid = round(len(patches) ** 0.5)
        spots, (left, top, side) = grid * SPOTS, picture.square
        placed = shapely.transform(shapes, lambda xy: (xy - (left, top)) * (spots / side))
        region, spot, share = coverage(placed, Window(0, 0, spots, spots))
        valid = picture.valid.reshape(spots, -1, spots, len(picture.valid) // spots).mean(axis=(1, 3))
        share = share * valid.ravel()[spot]

        shares = np.zeros((len(shapes), grid, grid))
        np.add.at(shares, (region, spot // spots // SPOTS, spot % spots // SPOTS), share)
        area = shares.sum(axis=(1, 2))
        seen = area > 1e-6
        whole = valid.reshape(grid, SPOTS, grid, SPOTS).mean(axis=(1, 3))
        parts = np.vstack([shares[seen], whole[None]]).reshape(-1, len(patches))
        vectors = embed_parts(self.encoder, patches, parts) @ self.projection
        mixed = vectors[:-1] + context[seen, None] * (vectors[-1] - vectors[:-1])

        sums = np.zeros((len(shapes), mixed.shape[1] + len(COLOURS) + 1))
        sums[seen, : mixed.shape[1]] = mixed * area[seen, None]
        np.add.at(sums[:, mixed.shape[1] : -1], region, share[:, None] * _colours(picture, spots)[spot])
        sums[:, -1] = area * seen
        # By area on the ground, and less for a picture that had to be enlarged.
        return np.asarray(sums * (side / spots) ** 2 * min(1, picture.resolution / self.encoder.size))


def pool_regions(aerial: Aerial, shapes: Shapes, projection: Singles, run: Run, summary: Summary) -> Pooled:
    """Embed shapes that lie on the image's 1 m grid.

    `projection` is (embedding, outputs). Applying it to each tile's embeddings gives the same mean, in
    less memory.
    """
    encoder, size = Siglip(device=run.device), GPU_BATCH if run.device == "cuda" else 1
    if run.scheduler is None:
        prepare(encoder)
    if run.device == "cuda":  # one thread reads the next batch while another waits on the GPU
        run = run.model_copy(update={"workers": max(run.threads, 2)})
    plan = plan_squares(shapes, max(aerial.pixel_metres))
    context = CONTEXT_M2 / (CONTEXT_M2 + shapely.area(shapes))
    batches = [plan[start : start + size] for start in range(0, len(plan), size)]
    tasks = (
        [(square, shapely.clip_by_rect(shapes[own], *square.bounds), context[own]) for square, own in batch]
        for batch in batches
    )
    work = _Pooler(aerial, Stretch.of(aerial, [square for square, _ in plan]), encoder, projection)
    done = run_tasks(work, tasks, run, label="Encoding the aerial image", total=len(batches))

    totals = np.zeros((len(shapes), projection.shape[1] + len(COLOURS) + 1), np.float32)
    summary.figures.update(tiles=len(plan), tiles_encoded=0)
    for batch, (results, encoded) in zip(batches, done, strict=True):
        summary.figures["tiles_encoded"] += encoded
        for (_, members), sums in zip(batch, results, strict=True):
            if sums is not None:
                totals[members] += sums
    totals /= np.where(totals[:, -1:] > 0, totals[:, -1:], np.nan)
    colours = pd.DataFrame(totals[:, projection.shape[1] : -1], columns=COLOURS)
    return Pooled(totals[:, : projection.shape[1]], colours)


def _colours(picture: TileImage, spots: int) -> Floats:
    """The `COLOURS` of each spot. Shares of the total do not depend on exposure or shade."""
    small = Image.fromarray(picture.pixels).resize((spots, spots), Image.Resampling.BOX)
    levels = np.asarray(small, float).reshape(-1, 3) + 1
    shares = levels / levels.sum(axis=1, keepdims=True)
    greenness = 3 * shares[:, 1] - 1  # the excess green index, 2g - r - b
    return np.column_stack(
        [shares, 1 - levels.min(axis=1) / levels.max(axis=1), greenness, greenness > GREEN]
    )
