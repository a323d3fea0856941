"""What streets and places say of the buildings beside them: the paper's market square, and its like."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats, Shapes
from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend, label_key, load_legend
from landloom.core.options import SourceOptions, name_of
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.io.vectors import layer_names, read_vector
from landloom.sources.buildings.options import CLASSES
from landloom.sources.buildings.tags import CLASS_OF, kinds_of_tags

# What each hint adds to the log odds of its class.
POINT_INSIDE = 1.5
AREA_AROUND = 2.0
MARKET_BESIDE = 1.5
STREET_BESIDE = 0.6
_MARKET_REACH, _STREET_REACH, _POINT_REACH = 30.0, 20.0, 5.0  # metres

_MARKET = re.compile(r"\b(market ?(place|square)?s?|square|plaza)\b")
_MAIN_STREET = re.compile(
    r"\b(trunk|primary|secondary|tertiary|pedestrian|main|major|arterial|high street|shopping|commercial)\b"
)
_MINOR_STREET = re.compile(r"\b(residential|service|footway|path|track|local|minor|motorway)\b")


class Hints(NamedTuple):
    """Shapes in metres, each with its kind: one of `CLASSES`, `market` or `street`."""

    shapes: Shapes
    kinds: Any


def read_hints(source: Any, footprints: gpd.GeoSeries, options: SourceOptions, summary: Summary) -> Hints:
    """Read one context layer or extract into the CRS of the footprints."""
    name = name_of(source, "The context layer")
    if osm.is_extract(source):
        layer, kinds = _from_extract(source)
        summary.credit(osm.CREDIT)
    else:
        layer, kinds = _from_layers(source, options)
    if kinds.isna().all() and not osm.is_extract(source):
        raise InputError(
            f"Nothing in {name} speaks of a building's use. Give streets, or places with a column of "
            f"OpenStreetMap tags or of words such as {listed([*CLASSES, 'market'])}."
        )
    if len(layer):
        require_overlap(layer, footprints, name, other="the footprints", margin_m=100)
    used = kinds.notna().to_numpy()
    summary.figures.setdefault("context_used", {})[Path(name).name] = int(used.sum())
    return Hints(
        to_metric(layer.geometry[used], footprints.crs).make_valid().to_numpy(), kinds[used].to_numpy()
    )


def _from_extract(path: Path) -> tuple[gpd.GeoDataFrame, pd.Series]:
    """An extract's streets are no hints, since the model has learned what they say."""
    layer = pd.concat([osm.read_points(path), osm.read_areas(path)], ignore_index=True)
    kinds = kinds_of_tags(layer, (*osm.USE_TAGS, "landuse")).map(CLASS_OF).astype("str")
    kinds[(layer["amenity"] == "marketplace") | (layer["place"] == "square")] = "market"
    return layer, kinds


def _from_layers(source: Any, options: SourceOptions) -> tuple[gpd.GeoDataFrame, pd.Series]:
    """Read a layer, or all those of a GeoPackage, since `--layer` is the footprints'."""
    names: list[str | None] = [None]
    if isinstance(source, Path) and source.suffix.lower() == ".gpkg" and source.is_file():
        names = [*layer_names(source)] or names
    layers = [read_vector(source, layer=name, crs=options.crs, encoding=options.encoding) for name in names]
    file_name = source.stem if isinstance(source, Path) else ""
    kinds = [_from_columns(layer, name or file_name) for layer, name in zip(layers, names, strict=True)]
    shapes = pd.concat([layer.geometry.to_crs(layers[0].crs) for layer in layers], ignore_index=True)
    return gpd.GeoDataFrame(geometry=shapes), pd.concat(kinds, ignore_index=True)


def _from_columns(layer: gpd.GeoDataFrame, layer_name: str) -> pd.Series:
    """Read each row's kind from the text column that explains most rows, else from the layer's name."""
    layer, urban = layer.reset_index(drop=True), load_legend("urban")
    texts = layer.select_dtypes(["str", "object", "category"]).astype("str")
    # A street's or a district's name is no class, but a place's may be all there is.
    named = [column for column in texts if "name" in str(column).lower()]
    is_line = pd.Series(shapely.get_dimensions(layer.geometry.to_numpy()) == 1, index=layer.index)
    kinds = pd.Series(None, index=layer.index, dtype="str")
    for columns in (texts.columns.drop(named), named):
        found = [
            texts[c].map({v: _kind(str(c), v, urban) for v in texts[c].dropna().unique()}) for c in columns
        ]
        for column in sorted(found, key=pd.Series.count, reverse=True):
            kinds = kinds.fillna(column.astype("str"))
        if kinds[~is_line].notna().any():
            break
    else:
        kinds[:] = _kind("", layer_name, urban)

    # Streets that come with no classes are taken to be the ones that matter.
    main, graded = pd.Series(False, index=layer.index), False
    for column in texts.columns.drop(named):
        words = texts[column][is_line].str.lower()
        is_main = words.map(lambda text: bool(_MAIN_STREET.search(text)), na_action="ignore").eq(True)
        main |= is_main.reindex(layer.index, fill_value=False)
        graded |= is_main.any() or any(_MINOR_STREET.search(text) for text in words.dropna().unique())
    return kinds.mask(is_line, pd.Series("street", index=layer.index).where(main | (not graded)))


def _kind(column: str, value: str, urban: Legend) -> str | None:
    if _MARKET.search(label_key(value)):
        return "market"
    classes = urban.classes_of_tag(f"{column}={value}") or urban.classes_of_words(value)
    return classes[0] if len(classes) == 1 and classes[0] in CLASSES else None


def weigh_hints(layers: list[Hints], footprints: Shapes) -> Floats:
    """What the hints add to each footprint's log odds of `CLASSES`. Hints of one sort do not add up."""
    scores = np.zeros((len(footprints), len(CLASSES)))
    if not layers:
        return scores
    shapes, kinds = map(np.concatenate, zip(*layers, strict=True))
    tree, dimension = shapely.STRtree(footprints), shapely.get_dimensions(shapes)
    inner_points = shapely.STRtree(shapely.point_on_surface(footprints))
    for code, name in enumerate(CLASSES):
        points, areas = (shapes[(kinds == name) & (dimension == d)] for d in (0, 2))
        holders = tree.query_nearest(points, max_distance=_POINT_REACH)[1]
        scores[np.unique(holders), code] += POINT_INSIDE
        scores[np.unique(inner_points.query(areas, "contains")[1]), code] += AREA_AROUND
    for kind, reach, weight in (
        ("market", _MARKET_REACH, MARKET_BESIDE),
        ("street", _STREET_REACH, STREET_BESIDE),
    ):
        beside = tree.query(shapes[kinds == kind], "dwithin", distance=reach)[1]
        scores[np.unique(beside), CLASSES.index("commercial")] += weight
    return scores
