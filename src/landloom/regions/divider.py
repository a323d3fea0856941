"""Cut ground into blocks that are neither slivers nor too large."""

import numpy as np
import shapely

from landloom.core.arrays import Floats, Indices, Mask, Shapes, as_complex
from landloom.regions.outlines import walls_of

_OPEN_LAND_FACTOR = 6
_MIN_AREA = 1000.0
_MIN_WIDTH = 12.0
_GRID = 0.01
_STRAGGLING = 0.1  # compactness, which is 0.79 for a square
_TAIL_WIDTH, _TAIL_STEP = 24.0, 40.0


class Divider:
    """Cuts ground into blocks, knowing where the buildings and the water are."""

    def __init__(self, footprints: Shapes, water: Shapes, max_area: float) -> None:
        self.footprints = shapely.STRtree(footprints)
        self.centres = shapely.STRtree(shapely.centroid(footprints))
        self.water = shapely.STRtree(water)
        self.max_area = max_area

    def divide(self, ground: shapely.Geometry, lines: Shapes, *, spare_built: bool = True) -> Shapes:
        """Cut `ground` along `lines`. With `spare_built`, a sliver with a building stays."""
        faces = _faces(np.array([ground]), shapely.clip_by_rect(lines, *ground.envelope.buffer(1).bounds))
        # The verge between a street and a mapped land use is as wide as half a street and more.
        slivers = is_sliver(faces, _MIN_WIDTH if spare_built else 2 * _MIN_WIDTH)
        if spare_built:
            slivers[slivers] = ~self._built(faces[slivers])
        return np.array([ground]) if slivers.all() else _absorb(faces, slivers, self._wet(faces))

    def refine(self, blocks: Shapes, lines: Shapes) -> Shapes:
        """Cut the blocks that are too large along those of `lines` that cross them."""
        tree = shapely.STRtree(lines)
        large = self._too_large(blocks)
        pieces = [
            self.divide(block, lines[tree.query(block, "intersects")], spare_built=False)
            for block in blocks[large]
        ]
        return np.concatenate([blocks[~large], *pieces])

    def untangle(self, blocks: Shapes) -> Shapes:
        """Share out the verges, ditches and edges that run on from a block among the blocks beside them."""
        straggling = 4 * np.pi * shapely.area(blocks) < _STRAGGLING * shapely.length(blocks) ** 2
        tails = np.concatenate([blocks[:0], *map(_tails, blocks[straggling & ~self._wet(blocks)])])
        near = np.unique(shapely.STRtree(blocks).query(tails)[1])
        if not len(near):
            return blocks
        faces = _faces(blocks[near], shapely.boundary(tails))
        inner = shapely.point_on_surface(faces)
        slivers = is_sliver(faces) & ~self._built(faces)
        slivers[shapely.STRtree(tails).query(inner, "within")[0]] = True
        if slivers.all():
            return blocks
        return np.append(np.delete(blocks, near), _absorb(faces, slivers, self._wet(faces)))

    def halve(self, blocks: Shapes) -> Shapes:
        """Cut blocks straight across until none is too large."""
        done = []
        while len(blocks):
            large = self._too_large(blocks)
            done.append(blocks[~large])
            halves: list[Shapes] = []
            for block in blocks[large]:
                pieces = self.divide(block, np.array([self._best_cut(block)]), spare_built=False)
                (halves if len(pieces) > 1 else done).append(pieces)
            blocks = np.concatenate([blocks[:0], *halves])
        return np.concatenate(done)

    def _best_cut(self, block: shapely.Geometry) -> shapely.Geometry:
        """Choose the line across the middle third of a block that meets the fewest buildings."""
        corner, along, _, across = shapely.get_coordinates(shapely.oriented_envelope(block))[:4]
        across, along = sorted([along - corner, across - corner], key=lambda side: side @ side)
        offsets = np.array(sorted(np.linspace(-1 / 6, 1 / 6, 21), key=abs))
        feet = corner + (0.5 + offsets[:, None]) * along
        cuts = shapely.linestrings(np.stack([feet - 0.01 * across, feet + 1.01 * across], axis=1))
        crossed, _ = self.footprints.query(shapely.intersection(cuts, block), "intersects")
        best: shapely.Geometry = cuts[np.bincount(crossed, minlength=len(cuts)).argmin()]
        return best

    def _built(self, blocks: Shapes) -> Mask:
        return np.isin(np.arange(len(blocks)), self.centres.query(blocks, "contains")[0])

    def _too_large(self, blocks: Shapes) -> Mask:
        area = shapely.area(blocks)
        large = area > self.max_area
        large[large] = self._built(blocks[large]) | (area[large] > _OPEN_LAND_FACTOR * self.max_area)
        large[large] = ~self._wet(blocks[large])
        return np.asarray(large)

    def _wet(self, blocks: Shapes) -> Mask:
        return np.isin(
            np.arange(len(blocks)), self.water.query(shapely.point_on_surface(blocks), "within")[0]
        )


def is_sliver(shapes: Shapes, width: float = _MIN_WIDTH) -> Mask:
    area = shapely.area(shapes)
    return np.asarray((area < _MIN_AREA) | (2 * area < width * shapely.length(shapes)))


def _faces(grounds: Shapes, lines: Shapes) -> Shapes:
    """Cut polygons along `lines`. Rounding to a grid makes lines meet that end on one another."""
    parts = shapely.get_parts(np.append(shapely.boundary(grounds), lines))
    strands = shapely.multilinestrings(parts[shapely.length(parts) > 0])
    faces = shapely.get_parts(shapely.polygonize([shapely.union(strands, shapely.Point(), grid_size=_GRID)]))
    inner = shapely.STRtree(shapely.point_on_surface(faces))
    return np.asarray(faces[np.unique(inner.query(grounds, "contains")[1])])


def _tails(block: shapely.Geometry) -> Shapes:
    """The narrow parts of a block, in short pieces."""
    body = block.buffer(-_TAIL_WIDTH / 2).buffer(_TAIL_WIDTH / 2 + 1, join_style="mitre", mitre_limit=2)
    parts = shapely.get_parts(block.difference(body))
    parts = parts[shapely.length(parts) > 4 * _TAIL_STEP]  # a corner or a short spur stays
    west, south, east, north = block.bounds
    x, y = (a.ravel() for a in np.mgrid[west:east:_TAIL_STEP, south:north:_TAIL_STEP])
    cells = shapely.box(x, y, x + _TAIL_STEP, y + _TAIL_STEP)
    part, cell = shapely.STRtree(cells).query(parts, "intersects")
    pieces = shapely.get_parts(shapely.intersection(parts[part], cells[cell]))
    return np.asarray(pieces[shapely.area(pieces) > 0])


def _shared_outlines(faces: Shapes) -> tuple[Indices, Indices, Floats]:
    """Neighbouring faces, both ways round, and the length between them. They have the very same walls."""
    walls = walls_of(faces)
    middles = as_complex(walls.start + walls.start[walls.following])
    order = np.argsort(middles)
    twins = np.flatnonzero(np.diff(middles[order]) == 0)
    one, other = order[np.r_[twins, twins + 1]], order[np.r_[twins + 1, twins]]
    pairs, pair = np.unique(walls.owner[one] * len(faces) + walls.owner[other], return_inverse=True)
    return pairs // len(faces), pairs % len(faces), np.bincount(pair, walls.length[one]).astype(float)


def _absorb(faces: Shapes, slivers: Mask, wet: Mask) -> Shapes:
    """Join each sliver to the block with which it shares most outline, or else to its sliver's."""
    sliver, other, shared = _shared_outlines(faces)
    shared[wet[sliver] != wet[other]] *= 1e-6  # land joins water only if nothing else will have it
    order = np.argsort(shared)
    sliver, other = sliver[order], other[order]

    block = np.where(slivers, -1, np.arange(len(faces)))
    while (ready := (block[sliver] < 0) & (block[other] >= 0)).any():
        # Of several assignments to one sliver the last stands, and it is the longest.
        block[sliver[ready]] = block[other[ready]]
    block = np.where(block < 0, np.arange(len(faces)), block)
    order = np.argsort(block, kind="stable")
    groups = np.split(faces[order], np.flatnonzero(np.diff(block[order])) + 1)
    return np.array([group[0] if len(group) == 1 else shapely.union_all(group) for group in groups])
