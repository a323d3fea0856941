"""Read OpenStreetMap extracts (``.osm.pbf`` and ``.osm``) through GDAL's OSM driver.

Every reader returns longitude and latitude, an ``osm_id`` such as ``way/42``, and one column
for each tag that it names. A tag that a feature lacks is missing in its row.
"""

import os
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from landloom.core.errors import InputError
from landloom.io.paths import gdal_path

CREDIT = "© OpenStreetMap contributors (ODbL)"

USE_TAGS = ("amenity", "shop", "office", "craft", "tourism", "leisure", "healthcare", "man_made")
LAND_TAGS = ("landuse", "natural", "waterway", "aeroway", "military", "place")
LINE_TAGS = ("highway", "railway", "waterway", "natural")

_CONFIG = Path(__file__).with_name("osm.ini")


def is_extract(source: object) -> bool:
    """Return whether `source` is the path of an OpenStreetMap extract."""
    return isinstance(source, str | os.PathLike) and str(source).lower().endswith((".pbf", ".osm"))


def read_footprints(path: str | Path) -> gpd.GeoDataFrame:
    """Read the buildings, with ``name``, ``building``, ``building:levels``, ``height`` and `USE_TAGS`."""
    columns = ("name", "building", *USE_TAGS, "building:levels", "height")
    return _read(path, "multipolygons", columns, "building IS NOT NULL AND building <> 'no'")


def read_lines(path: str | Path) -> gpd.GeoDataFrame:
    """Read streets, paths, railways, waterways and coastline, leaving out what is underground.

    The columns are ``name``, ``service``, ``bridge`` and `LINE_TAGS`.
    """
    where = (
        f"({_any_of(('highway', 'railway', 'waterway'))} OR \"natural\" = 'coastline') "
        "AND (tunnel IS NULL OR tunnel IN ('no', 'building_passage', 'culvert'))"
    )
    return _read(path, "lines", ("name", "service", "bridge", *LINE_TAGS), where)


def read_areas(path: str | Path) -> gpd.GeoDataFrame:
    """Read the polygons that are not buildings: land use, water, parks, school grounds.

    The columns are ``name``, `LAND_TAGS` and `USE_TAGS`.
    """
    tags = (*LAND_TAGS, *USE_TAGS)
    where = f"(building IS NULL OR building = 'no') AND ({_any_of(tags)})"
    return _read(path, "multipolygons", ("name", *tags), where)


def read_points(path: str | Path) -> gpd.GeoDataFrame:
    """Read the points of interest, with ``name``, ``place`` and `USE_TAGS`."""
    tags = ("place", *USE_TAGS)
    return _read(path, "points", ("name", *tags), _any_of(tags))


def stated_bounds(path: str | Path) -> shapely.Polygon | None:
    """Return the box, in degrees, that the extract says it covers, if it names one."""
    with gdal_path(path) as address:
        bounds = pyogrio.read_info(address, layer="points")["total_bounds"]
    return None if bounds is None else shapely.box(*bounds)


def _any_of(tags: tuple[str, ...]) -> str:
    return " OR ".join(f'"{tag}" IS NOT NULL' for tag in tags)


def _read(path: str | Path, layer: str, columns: tuple[str, ...], where: str) -> gpd.GeoDataFrame:
    if not Path(path).is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        with gdal_path(path) as address, warnings.catch_warnings():
            # Ways cut by the edge of an extract are expected; their rings are closed below.
            warnings.filterwarnings("ignore", "Non closed ring|organizePolygons")
            rows: gpd.GeoDataFrame = pyogrio.read_dataframe(
                address,
                layer=layer,
                where=where,
                use_arrow=False,  # Arrow's path takes a truncated file for a whole one
                on_invalid="fix",
                CONFIG_FILE=str(_CONFIG),
                # GDAL's own index is faster, but it loses nodes whose ids do not rise.
                USE_CUSTOM_INDEXING="YES" if str(path).lower().endswith(".pbf") else "NO",
            )
    except (DataSourceError, DataLayerError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as an OpenStreetMap extract ({error}). "
            "Download it again, or rewrite it with `osmium sort`."
        ) from error
    if layer == "multipolygons":
        relations = "relation/" + rows["osm_id"].astype("str")
        rows["osm_id"] = relations.fillna("way/" + rows["osm_way_id"].astype("str"))
        shapes = rows.geometry.to_numpy()
        single = shapely.get_num_geometries(shapes) == 1
        rows.geometry = np.where(single, shapely.get_geometry(shapes, 0), shapes)
    else:
        rows["osm_id"] = ("node/" if layer == "points" else "way/") + rows["osm_id"].astype("str")
    return rows[["osm_id", *columns, "geometry"]]
