"""The places that the building and region models learn from, and the folds that leave them out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Indices
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.regions.neighbours import find_neighbours
from landloom.regions.outlines import centres
from landloom.sources.buildings.features import SHED_AREA, describe
from landloom.sources.buildings.floors import read_floors
from landloom.sources.buildings.footprints import read_footprints
from landloom.sources.buildings.labelling import measure_footprints
from landloom.sources.buildings.landmarks import read_landmarks
from landloom.sources.buildings.model import field_links
from landloom.sources.buildings.options import CLASSES, BuildingOptions
from landloom.sources.buildings.stock import Stock
from landloom.sources.buildings.tags import CLASS_OF, kinds_of_tags

RUN = Run(workers=1)
# Each fold has a mix of countries and sizes.
FOLDS = (
    "mt_malta us_phoenix_west ph_manila es_valencia fr_vichy nl_kampen",
    "de_lauf us_imperial_county jp_kyoto es_santander gb_london_centre hn_tegucigalpa",
    "us_reisterstown es_las_palmas eg_cairo_nasr es_torrent pt_porto th_chiang_mai",
    "mv_maldives us_baltimore_city ie_dublin_docklands es_badalona li_liechtenstein",
    "us_holly_springs co_bogota vi_virgin_islands es_figueres fr_nantes de_berlin_reinickendorf",
)
FOLD_OF = {name: fold for fold, names in enumerate(FOLDS) for name in names.split()}
# Scored, but never learned from: the first is the ground of us_reisterstown, and the second has no licence.
ONLY_SCORED = {"us_baltimore_county": FOLD_OF["us_reisterstown"], "us_newport_news": 1}
_OPEN_LAND = {
    "leisure": "park golf_course garden sports_centre nature_reserve",
    "landuse": "farmland forest meadow cemetery grass recreation_ground orchard vineyard railway allotments",
    "natural": "wood scrub water heath grassland",
    "amenity": "parking",
}


@dataclass(frozen=True)
class Place:
    """A place's footprints and, if it has an extract, its zones. Classes are numbers, with -1 for none."""

    name: str
    stock: Stock
    links: Any
    codes: Indices
    kinds: pd.Series
    zones: gpd.GeoDataFrame
    """Polygons with a `code`, which for open land is the one after `CLASSES`."""
    in_buildings: bool
    """Whether it is one of the places that were chosen for their labelled footprints."""


def read_place(data: Path, name: str) -> Place:
    """Read a town's extract, else a place's, else its labelled footprints."""
    files = [f"towns/{name}/town.osm.pbf", f"buildings/{name}.osm.pbf", f"buildings/{name}.parquet"]
    path = next(data / file for file in files if (data / file).exists())
    options, summary = BuildingOptions(path=path), Summary()
    footprints = read_footprints(options, summary)
    rows, crs = footprints.rows, footprints.shapes.crs
    shapes, measures = measure_footprints(footprints, RUN, summary)
    neighbours, extract = find_neighbours(shapes, run=RUN), osm.is_extract(path)
    kinds = kinds_of_tags(rows) if extract else kinds_of_tags(rows, ("building",))
    landmarks = read_landmarks(path, crs, tags=True) if extract else {}
    floors = read_floors(rows, options, summary)
    xy = centres(shapes)
    stock = Stock(
        shapes, xy, describe(measures, neighbours, xy), floors, kinds if extract else None, landmarks
    )

    codes = pd.Index(CLASSES).get_indexer(kinds.map(CLASS_OF) if extract else rows["use"])
    zones = gpd.GeoDataFrame({"code": np.zeros(0, int)}, geometry=[], crs=crs)
    if extract:
        zones = _read_zones(path, crs)
        # A main building with no tag of its own takes the use of the smallest built-up zone around it.
        built = zones[zones["code"] < len(CLASSES)]
        built = built.iloc[np.argsort(-built.area, kind="stable")]
        zone, footprint = shapely.STRtree(shapely.points(stock.xy)).query(built.geometry, "contains")
        around = np.full(len(rows), -1)
        around[footprint] = built["code"].to_numpy()[zone]
        main = (measures["area_m2"] > SHED_AREA) & (kinds != "outbuilding")
        codes = np.where((codes < 0) & main, around, codes)
    codes[shapely.is_missing(shapes)] = -1
    links = field_links(measures, neighbours)
    return Place(name, stock, links, codes, kinds, zones, path.parent.name == "buildings")


def _read_zones(extract: Path, crs: Any) -> gpd.GeoDataFrame:
    areas, answers = osm.read_areas(extract).to_crs(crs), extract.with_name("zones.parquet")
    if answers.exists():
        built = gpd.read_parquet(answers).to_crs(crs)
    else:
        kinds = kinds_of_tags(areas, ("amenity", "man_made", "landuse"))
        # A cafe's terrace or a filling station's forecourt is no zone.
        uses = kinds.map(CLASS_OF).mask(kinds.isin(["retail", "commercial"]) & areas["landuse"].isna())
        built = areas.assign(land_use=uses).dropna(subset="land_use")
    is_open = np.any([areas[key].isin(values.split()) for key, values in _OPEN_LAND.items()], axis=0)
    open_land = areas[is_open & areas.area.between(1000, 3e6)].assign(code=len(CLASSES))
    built = built.assign(code=pd.Index(CLASSES).get_indexer(built["land_use"]))
    zones = pd.concat([built, open_land], ignore_index=True)[["code", "geometry"]]
    return zones.set_geometry(zones.make_valid(method="structure", keep_collapsed=False))
