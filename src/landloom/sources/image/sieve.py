"""A minimum mapping unit: patches below a size join a neighbour.

Patches are 4-connected. In each round every small patch takes the class of one that it borders: a patch
that is large enough if there is one, with the longest shared border; else the largest, if that is larger
than itself. Rounds repeat until nothing changes. A patch with only nodata around it stays.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window
from scipy import ndimage

from landloom.compute.tiles import TILE_SIZE, Tile, plan_tiles, trim
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array, Bytes, Mask
from landloom.core.options import Run
from landloom.io.geotiff import CLASS_NODATA, Tiles, write_raster
from landloom.io.grids import Grid
from landloom.io.rasters import Raster, open_raster

Codes = Bytes
_FIRST_HALO = 16


def sieve(
    tiles: Tiles, grid: Grid, least: int, folder: Path, run: Run, size: int = TILE_SIZE
) -> Iterator[tuple[Window, Codes]]:
    """Yield tiles with no patch under `least` pixels. Each round is streamed through a file in `folder`."""
    windows = [tile.window for tile in plan_tiles(grid.shape, size)]
    unsettled, changed = set(windows), True

    def next_round(raster: Raster) -> Iterator[tuple[Window, Codes]]:
        nonlocal changed
        results = run_tasks(
            partial(_sieve_tile, raster, least, set(unsettled)), windows, run.local, label="Sieving"
        )
        for window, (codes, has_small, moved) in zip(windows, results, strict=True):
            changed |= moved
            if not has_small:
                unsettled.discard(window)
            yield window, codes

    for number in count():
        path, changed = folder / f"{number % 2}.tif", number == 0
        write_raster(path, grid, tiles, ["class"], dtype="uint8", nodata=CLASS_NODATA, cloud_optimised=False)
        raster = open_raster(path)
        if not changed:
            break
        tiles = next_round(raster)
    yield from ((window, _read(raster, window)) for window in windows)


def _read(raster: Raster, window: Window) -> Codes:
    return np.asarray(np.fmin(raster.read(window)[0], CLASS_NODATA), np.uint8)


def _sieve_tile(
    raster: Raster, least: int, unsettled: set[Window], window: Window
) -> tuple[Codes, bool, bool]:
    """Give a tile after one round, whether it had small patches, and whether it changed."""
    if window not in unsettled:
        return _read(raster, window), False, False
    halo = _FIRST_HALO
    while True:
        codes = _read(raster, Tile(window, halo).padded)
        patches, classes = _find_patches(codes)
        sizes = np.minimum(np.bincount(patches.ravel(), minlength=len(classes)), least)
        sizes[0] = least
        core = trim(patches, halo)
        moving = (sizes < least) & (np.bincount(core.ravel(), minlength=len(sizes)) > 0)
        small, neighbour = _borders(patches, moving)
        # A patch that leaves the view may be larger than it looks: then look further.
        cut = np.zeros(len(sizes), bool)
        cut[np.concatenate([patches[0], patches[-1], patches[:, 0], patches[:, -1]])] = True
        cut &= sizes < least
        if not (cut[moving].any() or cut[neighbour].any()):
            break
        halo *= 2

    # Ties in size go to the higher code, so that two small patches never just swap classes.
    rank = sizes * 256 + classes
    larger = rank[neighbour] > rank[small]
    offers, border = np.unique(
        small[larger] * (least + 1) * 256 + rank[neighbour[larger]], return_counts=True
    )
    patch, offered = np.divmod(offers, (least + 1) * 256)
    order = np.lexsort((offered, border * (offered >= least * 256), offered // 256, patch))
    best = order[np.diff(patch[order], append=-1) != 0]
    classes[patch[best]] = offered[best] % 256
    return classes[core], bool(moving.any()), len(best) > 0


def _find_patches(codes: Codes) -> tuple[NDArray[np.int32], Codes]:
    """Number the patches from 1, with 0 for nodata, and give each number's class."""
    patches, classes = np.zeros(codes.shape, np.int32), [CLASS_NODATA]
    for code in np.flatnonzero(np.bincount(codes.ravel())[:CLASS_NODATA]):
        here = codes == code
        numbers, found = ndimage.label(here)
        patches += (numbers + (len(classes) - 1)) * here
        classes += [int(code)] * found
    return patches, np.array(classes, np.uint8)


def _borders(patches: NDArray[np.int32], chosen: Mask) -> tuple[Array, Array]:
    """List a chosen patch and its neighbour once for each pixel edge that they share."""
    pairs = []
    for one, other in ((patches[:-1], patches[1:]), (patches[:, :-1], patches[:, 1:])):
        edge = one != other
        pairs += [(one[edge], other[edge]), (other[edge], one[edge])]
    own, neighbour = np.concatenate(pairs, axis=1).astype(np.int64)
    kept = chosen[own] & (neighbour > 0)
    return own[kept], neighbour[kept]
