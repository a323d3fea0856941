"""A layer's features, to learn from. Saved models know them by name."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.sources.context.layers import Layer
from landloom.sources.context.overlay import by_region

MOST_VALUES = 64  # the commonest values get a feature each
MOST_FAMILIES = 12
REACH_M = 200.0  # how far beyond its outermost shapes a layer is taken to have looked


def commonest_first(pairs: pd.DataFrame) -> pd.Series:
    """How many regions each value covers. Unlike ground, that gives the many small parcels their due."""
    return (
        pairs["share"].clip(upper=1).groupby(pairs["value"]).sum().sort_values(ascending=False, kind="stable")
    )


def layer_features(pairs: pd.DataFrame, measures: pd.DataFrame, class_shares: pd.DataFrame) -> pd.DataFrame:
    """The measures, and the shares of classes and of values. They are NaN where all the measures are."""
    tables = [measures, class_shares.add_prefix("for:"), _value_shares(pairs, len(measures))]
    if "code" in pairs:  # a saved model may know a raster's classes by their codes
        tables.append(_value_shares(pairs.assign(value=pairs["code"]), len(measures)))
    features = pd.concat(tables, axis=1)
    features[measures.isna().all(axis=1)] = np.nan
    return features.loc[:, ~features.columns.duplicated()]


def _value_shares(pairs: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each region's share under each of the commonest values, and under each family of them."""
    kinds = _kinds(commonest_first(pairs).index)
    return pd.DataFrame(by_region(pairs, kinds, count), columns=kinds.columns)


def _kinds(values: pd.Index) -> pd.DataFrame:
    """Which values (rows, commonest first) count towards each feature: their families', then their own.

    Codes nest, as BA-1 does in BA or `shop=bakery` in `shop`, so a rare one is learned with its family.
    """
    own = pd.Series(values, index=values, dtype="str")
    stems = own.str.extract(r"^([^\W\d_]+|\d)", expand=False)
    tables = []
    for level, names in {
        "group": stems.str[0].where(stems.str.len() < 4),
        "family": stems,
        "is": own,
    }.items():
        kept = names if level == "is" else names[names.duplicated(keep=False)]
        common = kept.dropna().unique()[: MOST_VALUES if level == "is" else MOST_FAMILIES]
        tables += [(names == name).rename(f"{level}:{name}") for name in common]
    return pd.concat([pd.DataFrame(index=values), *tables], axis=1).astype(float)


def layer_measures(shapes: Any, layer: Layer, areas: pd.DataFrame, spots: pd.DataFrame) -> pd.DataFrame:
    """How much of the layer lies on each region, where in its main polygon, and its numbers' means there."""
    measures = pd.DataFrame(index=range(len(shapes)))
    polygons, points = layer.areas.geometry.to_numpy(), layer.spots.geometry.to_numpy()
    middles = shapely.centroid(shapes)
    if len(polygons):
        main = areas.sort_values("share", kind="stable").groupby("region").last()
        measures["covered"] = np.bincount(areas["region"], areas["share"], len(shapes)).clip(max=1)
        measures["log_zone_m2"] = np.log(main["size"])
        edges = shapely.boundary(polygons)
        shapely.prepare(edges)
        # Unlike `distance`, this uses the prepared index.
        ways_out = shapely.shortest_line(edges[main["zone"]], middles[main.index])
        measures["zone_edge_m"] = pd.Series(shapely.length(ways_out), index=main.index)
    if len(points):
        counts = np.bincount(spots["region"], minlength=len(shapes))
        measures["log_points"] = np.log1p(counts)
        measures["log_points_per_ha"] = np.log1p(counts * 1e4 / shapely.area(shapes))
    pairs = pd.concat([areas, spots])
    region, row = (pairs[name].to_numpy(np.intp) for name in ("region", "row"))
    means = {}
    for name, column in layer.numbers.items():
        values = column.to_numpy()[row]
        weights = pairs["share"].to_numpy(float) * np.isfinite(values)
        total = pd.Series(np.bincount(region, weights * np.where(weights > 0, values, 0), len(shapes)))
        means[f"mean:{name}"] = total / np.bincount(region, weights, len(shapes))
    measures = pd.concat([measures, pd.DataFrame(means, index=measures.index)], axis=1)
    corners = shapely.get_coordinates(np.append(polygons, points))
    extent = (
        shapely.convex_hull(shapely.linestrings(np.tile(corners, (2, 1)))).buffer(REACH_M)
        if len(corners)
        else None
    )
    shapely.prepare(extent)
    measures[~shapely.intersects(extent, shapes)] = np.nan
    return measures
