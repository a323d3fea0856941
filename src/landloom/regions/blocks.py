"""Make regions, for those who have none, from the streets, railways and water of an extract."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from landloom.arrays import Mask, Shapes
from landloom.crs import metric_crs, require_overlap, to_metric
from landloom.errors import InputError
from landloom.files import osm

MAX_BUILT_AREA = 40_000.0
"""Square metres above which a block with buildings is unlikely to have one use."""

_OPEN_LAND_FACTOR = 6
_MIN_AREA = 1000.0
_MIN_WIDTH = 12.0
_GRID = 0.01

_MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
_STREETS = (
    *_MAIN_ROADS,
    *(f"{road}_link" for road in _MAIN_ROADS),
    *("residential", "unclassified", "living_street", "pedestrian", "road", "busway"),
)
_LANES = ("service", "track", "cycleway", "footway", "path", "bridleway")


def make_blocks(
    extract: str | Path,
    *,
    clip: gpd.GeoDataFrame | None = None,
    max_area: float = MAX_BUILT_AREA,
) -> gpd.GeoDataFrame:
    """Divide the ground that an OpenStreetMap extract covers into blocks.

    Streets, railways, rivers, canals and shores bound the blocks. One that is too large is
    split along the edges of mapped land uses, then along lanes and paths, and last by straight
    cuts that avoid buildings. Slivers, such as the strip between two carriageways, join the
    block beside them.

    Parameters
    ----------
    extract
        A ``.osm.pbf`` or ``.osm`` file.
    clip
        Polygons, in any CRS, to which the blocks are cut.
    max_area
        The largest block with buildings, in square metres. Land without any may be six times
        as large, and open water is left whole.

    Returns
    -------
    GeoDataFrame
        Polygons that do not overlap, in a metric CRS, numbered by ``block`` from 1.
    """
    lines = osm.read_lines(extract)
    streets = lines["highway"].isin(_STREETS)
    if not streets.any():
        raise InputError(
            f"{extract} has no streets to make blocks from. "
            "Give an extract that includes highways, or a file of your own regions."
        )
    crs = metric_crs(lines[streets])
    lines, areas = lines.to_crs(crs), osm.read_areas(extract).to_crs(crs)
    footprints = osm.read_footprints(extract).to_crs(crs).geometry.make_valid()
    if clip is None:
        outline = _covered_ground(extract, lines[streets].geometry, footprints)
    else:
        require_overlap(clip, lines.geometry, "The area to map", other=str(extract))
        outline = to_metric(clip, crs).make_valid().union_all()

    areas.geometry = areas.make_valid(method="structure", keep_collapsed=False)
    is_water = (areas["natural"] == "water") | areas["waterway"].isin(["riverbank", "dock"])
    water = shapely.get_parts(areas[is_water].union_all())
    water = water[~_is_sliver(water)]
    divider = _Divider(footprints.to_numpy(), water, max_area)

    blocks = divider.divide(outline, _barriers(lines, water))
    land_uses = areas[~is_water & areas["place"].isna()].boundary
    lanes = lines[lines["highway"].isin(_LANES) | lines["waterway"].notna()].geometry
    for dividers in (land_uses, lanes):
        blocks = divider.refine(blocks, dividers.to_numpy())
    blocks = divider.halve(blocks)

    shapes = gpd.GeoSeries(blocks, crs=crs)
    shapes = shapes.iloc[shapes.hilbert_distance().argsort()].reset_index(drop=True)
    return gpd.GeoDataFrame({"block": shapes.index + 1}, geometry=shapes)


def _covered_ground(
    extract: str | Path, streets: gpd.GeoSeries, footprints: gpd.GeoSeries
) -> shapely.Geometry:
    """Outline what is mapped. Ways trail out of an extract, so its stated box has the last word."""
    content = np.concatenate([streets.to_numpy(), footprints.to_numpy()])
    hull = shapely.GeometryCollection(list(content)).convex_hull.buffer(20, join_style="mitre")
    if (bounds := osm.stated_bounds(extract)) is not None:
        box = gpd.GeoSeries([bounds.segmentize(0.05)], crs=4326).to_crs(streets.crs).iloc[0]
        if box.is_valid and box.intersects(hull):
            return hull.intersection(box)
    return hull


def _barriers(lines: gpd.GeoDataFrame, water: Shapes) -> Shapes:
    """Return the lines that bound every block: those on land, and the shores."""
    chosen = (
        lines["highway"].isin(_STREETS)
        | (lines["railway"].isin(["rail", "light_rail", "narrow_gauge"]) & lines["service"].isna())
        | lines["waterway"].isin(["river", "canal"])
        | (lines["natural"] == "coastline")
    )
    barriers = lines.geometry[chosen].to_numpy().copy()
    for lake, line in shapely.STRtree(barriers).query(water, predicate="intersects").T:
        barriers[line] = barriers[line].difference(water[lake])
    return np.concatenate([barriers, shapely.boundary(water)])


def _is_sliver(shapes: Shapes, width: float = _MIN_WIDTH) -> Mask:
    area = shapely.area(shapes)
    return np.asarray((area < _MIN_AREA) | (2 * area < width * shapely.length(shapes)))


class _Divider:
    """Cuts ground into blocks, knowing where the buildings and the water are."""

    def __init__(self, footprints: Shapes, water: Shapes, max_area: float) -> None:
        self.footprints = shapely.STRtree(footprints)
        self.centres = shapely.STRtree(shapely.centroid(footprints))
        self.water = shapely.STRtree(water)
        self.max_area = max_area

    def divide(self, ground: shapely.Geometry, lines: Shapes, *, spare_built: bool = True) -> Shapes:
        """Cut `ground` along `lines`. With `spare_built`, a sliver with a building stays."""
        lines = shapely.clip_by_rect(lines, *ground.envelope.buffer(1).bounds)
        # Rounding to a grid makes lines meet that end on one another.
        network = shapely.union_all([ground.boundary, *lines], grid_size=_GRID)
        faces = shapely.get_parts(shapely.polygonize([network]))
        shapely.prepare(ground)
        faces = faces[shapely.contains(ground, shapely.point_on_surface(faces))]
        # The verge between a street and a mapped land use is as wide as half a street and more.
        slivers = _is_sliver(faces, _MIN_WIDTH if spare_built else 2 * _MIN_WIDTH)
        if spare_built:
            slivers[slivers] = ~self._built(faces[slivers])
        return np.array([ground]) if slivers.all() else _absorb(faces, slivers)

    def refine(self, blocks: Shapes, lines: Shapes) -> Shapes:
        """Cut the blocks that are too large along those of `lines` that cross them."""
        tree = shapely.STRtree(lines)
        large = self._too_large(blocks)
        pieces = [
            self.divide(block, lines[tree.query(block, "intersects")], spare_built=False)
            for block in blocks[large]
        ]
        return np.concatenate([blocks[~large], *pieces])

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
        rows = np.flatnonzero(large)
        large[rows[self.water.query(shapely.point_on_surface(blocks[rows]), "within")[0]]] = False
        return np.asarray(large)


def _absorb(faces: Shapes, slivers: Mask) -> Shapes:
    """Join each sliver to the block with which it shares most outline, or else to its sliver's."""
    rows = np.flatnonzero(slivers)
    sliver, other = shapely.STRtree(faces).query(faces[rows], "touches")
    sliver = rows[sliver]
    shared = shapely.length(shapely.intersection(faces[sliver], faces[other]))
    order = np.argsort(shared)[(shared == 0).sum() :]
    sliver, other = sliver[order], other[order]
    block = np.where(slivers, -1, np.arange(len(faces)))
    while (ready := (block[sliver] < 0) & (block[other] >= 0)).any():
        # Of several assignments to one sliver the last stands, and it is the longest.
        block[sliver[ready]] = block[other[ready]]
    block = np.where(block < 0, np.arange(len(faces)), block)
    order = np.argsort(block, kind="stable")
    groups = np.split(faces[order], np.flatnonzero(np.diff(block[order])) + 1)
    return np.array([group[0] if len(group) == 1 else shapely.union_all(group) for group in groups])
