"""Run the network over an image, let its masks vote, and tidy the result."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.windows import Window
from scipy import ndimage

from landloom.compute.networks import session
from landloom.compute.tiles import Tile, plan_tiles
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array, Indices, Mask, Singles
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.io.grids import Grid
from landloom.sources.aerial.builtup.design import (
    BLOCK,
    CELL,
    FORMAT_KEY,
    FORMAT_VERSION,
    LENIENCE,
    MASKS,
    SHIPPED_MODEL,
)
from landloom.sources.aerial.options import DetectOptions
from landloom.sources.aerial.reading import Aerial

METHOD = "LMB-CNN, FCN and vote"
MAX_KM2 = 10_000
# In metres, and whole blocks. What lies beyond the halo has next to no effect on a cell.
TILE, HALO = 1280, 112
CELL_HA = CELL**2 / 10_000
# Overrules the vote in a cell that the tidying changes, and leaves its neighbours their outline.
_TIDIED_MARGIN = 1.0


@dataclass(frozen=True)
class Cells:
    """What was found in each cell of 8 m.

    Attributes
    ----------
    margin
        The logit of the mask that casts the deciding vote, after tidying: built-up where positive.
    probability, roofs
        The probability of being built-up, and the estimated share of the cell under roofs.
    valid
        The share of the cell that has data. Where it is 0, so are the others.
    """

    grid: Grid
    margin: NDArray[np.float16]
    probability: NDArray[np.float16]
    roofs: NDArray[np.float16]
    valid: NDArray[np.float16]


def open_network(model: Path | None, device: str = "cpu") -> Any:
    """Give the session of a user's network, or of the shipped one."""
    network = session(model or SHIPPED_MODEL, device)
    version = network.get_modelmeta().custom_metadata_map.get(FORMAT_KEY)
    if version is None:
        raise InputError(f"{model} is not a built-up network. Make one with `landloom builtup train`.")
    if version != FORMAT_VERSION:
        raise InputError(f"{model} has format {version}, which this landloom cannot use. Upgrade landloom.")
    return network


def check_area(aerial: Aerial, area: Window, limit_km2: float = MAX_KM2) -> None:
    """Refuse to work on more of an image than memory is planned for, or on none of it."""
    if not area.width or not area.height:
        raise InputError(f"{aerial.raster.name} does not overlap the area to work on. Check the CRSs.")
    if (km2 := area.width * area.height / 1e6) > limit_km2:
        raise InputError(
            f"The work would cover {km2:,.0f} km2 of {aerial.raster.name}, over the limit of "
            f"{limit_km2:,} km2. Cut it into parts."
        )


def window_around(shapes: Array, grid: Grid) -> Window:
    """Give the window, from a block's corner, that holds shapes in pixel coordinates and their context."""
    import shapely

    bounds = np.nan_to_num(shapely.total_bounds(shapes)).reshape(2, 2) + np.array([[-HALO], [HALO]])
    (left, top), (right, bottom) = bounds.clip(0, (grid.width, grid.height)).astype(int).tolist()
    left, top = left - left % BLOCK, top - top % BLOCK
    return Window(left, top, right - left, bottom - top)


def detect(
    aerial: Aerial, options: DetectOptions, run: Run, area: Window | None = None, shapes: Array | None = None
) -> Cells:
    """Find the built-up cells in `area` of the 1 m grid, or in all of it.

    With `shapes` on that grid, the tiles that are far from all of them are left as nodata.
    """
    area = area or aerial.grid.window
    check_area(aerial, area)
    height, width = (BLOCK * math.ceil(side / BLOCK) for side in (area.height, area.width))
    area = Window(area.col_off, area.row_off, width, height)
    tiles = plan_tiles((height, width), TILE, HALO)
    if shapes is not None:
        import shapely

        spans = np.array([_moved(tile.padded, area.col_off, area.row_off).toranges() for tile in tiles])
        boxes = shapely.box(*spans.T[:, ::-1].reshape(4, -1))
        tiles = [tiles[i] for i in np.unique(shapely.STRtree(shapes).query(boxes, "intersects")[0])]
    work = partial(_detect_tile, aerial, area, options.model, run.device, options.votes)
    layers = np.zeros((4, height // CELL, width // CELL), np.float16)
    for tile, found in zip(tiles, run_tasks(work, tiles, run, label="Finding built-up area"), strict=True):
        layers[:, *_cell_slices(tile.window)] = found
    margin, probability, roofs, valid = layers
    if shapes is None and not valid.any():
        raise InputError(f"{aerial.raster.name} has nothing but nodata in the area to map.")
    voted = margin > 0
    built = tidy(voted, valid > 0, options.min_patch / CELL_HA, options.min_hole / CELL_HA)
    margin[built & ~voted], margin[voted & ~built] = _TIDIED_MARGIN, -_TIDIED_MARGIN
    metres = aerial.grid.cut(area)
    grid = Grid(metres.crs, metres.transform @ Affine.scale(CELL), width // CELL, height // CELL)
    return Cells(grid, margin, probability, roofs, valid)


def vote(logits: Singles, votes: int) -> Singles:
    """Give a margin that is positive exactly where at least `votes` of the masks' logits are."""
    margin: Singles = np.sort(logits, axis=0)[-votes]
    return margin


def tidy(built: Mask, valid: Mask, min_patch: float, min_hole: float) -> Mask:
    """Fill enclosed holes of under `min_hole` cells, then drop patches of under `min_patch`.

    Open land that reaches the edge or nodata may go on beyond it, so it is no hole.
    """
    holes, _ = ndimage.label(~built)
    small = _sizes(holes) < min_hole
    for unenclosed in (holes[~valid], holes[[0, -1]], holes[:, [0, -1]]):
        small[unenclosed] = False
    built = built | small[holes]
    del holes
    patches, _ = ndimage.label(built)
    # An image may itself be smaller than a patch.
    large = _sizes(patches) >= min(min_patch, valid.sum() / 2)
    return np.asarray(built & large[patches])


def _sizes(labels: NDArray[np.int32]) -> Indices:
    # np.bincount would first copy the labels as 64-bit integers.
    sizes = np.zeros(labels.max() + 1, np.intp)
    np.add.at(sizes, labels.ravel(), 1)
    return sizes


def _detect_tile(
    aerial: Aerial, area: Window, model: Path | None, device: str, votes: int, tile: Tile
) -> NDArray[np.float16]:
    """Give the layers of `Cells` for one tile of `area`."""
    seen = tile.padded.intersection(Window(0, 0, area.width, area.height))
    inner = tile.window
    kept = _cell_slices(_moved(inner, -seen.col_off, -seen.row_off))
    gray = aerial.read(_moved(seen, area.col_off, area.row_off))
    missing = np.isnan(gray)
    if missing.all():
        return np.zeros((4, 1, 1), np.float16)
    gray, valid = np.where(missing, 0, gray), (~missing).astype(np.float32)
    inputs = {"gray": gray[None, None], "valid": valid[None, None]}
    logits = open_network(model, device).run(None, inputs)[0][0][:, *kept]
    share = valid.reshape(-1, CELL, seen.width).sum(axis=1).reshape(-1, seen.width // CELL, CELL)
    share = share.sum(axis=2)[kept] / CELL**2
    neutral = logits[:MASKS].mean(axis=0) - np.mean(LENIENCE)
    layers = [vote(logits[:MASKS], votes), _sigmoid(neutral), _sigmoid(logits[MASKS]), share]
    return np.where(share > 0, layers, 0).astype(np.float16)


def _sigmoid(logits: Singles) -> Singles:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def _moved(window: Window, across: int, down: int) -> Window:
    return Window(window.col_off + across, window.row_off + down, window.width, window.height)


def _cell_slices(window: Window) -> tuple[slice, ...]:
    return tuple(slice(start // CELL, stop // CELL) for start, stop in window.toranges())
