"""Make regions, for those who have none, from the streets, railways and water of an extract."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from landloom.core.arrays import Shapes
from landloom.core.crs import metric_crs, require_overlap, to_metric, utm_crs
from landloom.core.errors import InputError
from landloom.io import osm
from landloom.regions.divider import Divider, is_sliver

MAX_BUILT_AREA = 40_000.0
"""Square metres above which a block with buildings is unlikely to have one use."""

_EDGE_REACH = 80.0  # how far short of its edge an extract may cut a way off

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
        Polygons that do not overlap, in their UTM zone, numbered by ``block`` from 1.

    Examples
    --------
    >>> blocks = make_blocks("town.osm.pbf", max_area=20_000)  # doctest: +SKIP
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
    water = water[~is_sliver(water)]
    divider = Divider(footprints.to_numpy(), water, max_area)

    barriers = _barriers(lines, water)
    blocks = divider.divide(outline, np.append(barriers, _to_the_edge(barriers, outline)))
    land_uses = areas[~is_water & areas["place"].isna()].boundary
    lanes = lines[lines["highway"].isin(_LANES) | lines["waterway"].notna()].geometry
    for dividers in (land_uses, lanes):
        blocks = divider.refine(blocks, dividers.to_numpy())
    blocks = divider.halve(divider.untangle(blocks))

    shapes = gpd.GeoSeries(blocks, crs=crs)
    shapes = shapes.iloc[shapes.hilbert_distance().argsort()].reset_index(drop=True)
    return gpd.GeoDataFrame({"block": shapes.index + 1}, geometry=shapes.to_crs(utm_crs(shapes)))


def mapped_ground(extract: str | Path) -> gpd.GeoDataFrame:
    """The outline of the ground that an extract covers."""
    lines, footprints = osm.read_lines(extract), osm.read_footprints(extract).geometry
    streets = lines.geometry[lines["highway"].isin(_STREETS)]
    if streets.empty and footprints.empty:
        raise InputError(f"{extract} has no streets or buildings. Give the area as polygons, with --clip.")
    crs = metric_crs(footprints if streets.empty else streets)
    outline = _covered_ground(extract, streets.to_crs(crs), footprints.to_crs(crs))
    return gpd.GeoDataFrame(geometry=[outline], crs=crs)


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


def _to_the_edge(lines: Shapes, outline: shapely.Geometry) -> Shapes:
    """Carry on the lines that stop just short of the edge, or all the land along it would be one block."""
    ends = shapely.get_parts(shapely.multilinestrings(shapely.get_parts(lines)).boundary)
    ends = ends[np.bincount(shapely.STRtree(lines).query(ends, "intersects")[0], minlength=len(ends)) == 1]
    bridges = shapely.shortest_line(ends, outline.buffer(1, join_style="mitre").boundary)
    return np.asarray(bridges[shapely.length(bridges) < _EDGE_REACH])
