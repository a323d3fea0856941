"""Examples for the region model, and its fitting. `training/buildings.py` runs this.

Mapped zones are few and large, so lots and blocks are made around labelled footprints too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
from members import fit_network, fit_trees
from places import Place

from landloom.core.arrays import Floats, Indices, Shapes
from landloom.sources.buildings.adaptation import draw_rows
from landloom.sources.buildings.features import SHED_AREA
from landloom.sources.buildings.model import EnsembleMember
from landloom.sources.buildings.options import CLASSES
from landloom.sources.buildings.region_features import BuiltRegions, cut_footprints

MOST_LOTS = (500, 200, 200, 200)  # of each class, from one place
MOST_BLOCKS, MOST_OPEN = 300, 150
# The mix of buildings in the places that have a whole cadastre. Lots lean from it towards equal shares, as
# far as `BALANCE`, or nearly every lot would be called residential.
LOT_SHARES, BALANCE = np.array([0.87, 0.055, 0.04, 0.035]), 0.5
# Mappers leave homes untagged, so this share of the unlabelled main buildings counts as residential,
# except in the two extracts that hold little but a business district and an industrial one.
UNLABELLED_HOMES, FEW_HOMES = 0.8, ("gb_london_centre", "jp_kyoto")


@dataclass(frozen=True)
class Examples:
    """Regions of one place. Its zones, lots and blocks each have about the same total weight."""

    features: pd.DataFrame
    codes: Indices
    weight: Floats


def make_examples(place: Place) -> Examples:
    """Zones with all, some and none of the extract's inputs; lots and blocks with one of the three."""
    rng, stock = np.random.default_rng(0), place.stock
    area, labelled = stock.features["area_m2"].to_numpy(), place.codes >= 0
    unlabelled = (~labelled & (area > SHED_AREA)).sum() * (place.name not in FEW_HOMES)
    homes = np.array([1 + UNLABELLED_HOMES * unlabelled / (place.codes == 0).sum(), 1, 1, 1])
    kinds = [_lots(place, homes, rng), _blocks(place, homes, rng), _zones(place, rng)]
    regions, pieces, codes, weight = zip(*kinds, strict=True)
    starts = np.cumsum([0, *map(len, regions)])
    pieces = pd.concat(
        [part.assign(region=part["region"] + n) for part, n in zip(pieces, starts, strict=False)]
    )
    regions, codes, weight = map(np.concatenate, (regions, codes, weight))
    whole = BuiltRegions(regions, pieces, stock).table()
    if stock.kinds is None:
        return Examples(whole[weight > 0], codes[weight > 0], weight[weight > 0])

    # Lots and blocks often have their label from a tag. Most are shown with few tags, to learn from the rest.
    is_zone = np.arange(len(regions)) >= starts[2]
    thinned = replace(stock, kinds=stock.kinds.where(rng.random(len(area)) < 0.25))
    hidden = ~is_zone & (rng.random(len(regions)) < 0.7)
    whole[hidden] = BuiltRegions(regions, pieces, thinned).table()[hidden]
    whole.loc[rng.random(len(regions)) < 0.3, whole.columns.str.startswith("floors/")] = np.nan
    turn, parts = rng.integers(3, size=len(regions)), []
    for number, dropped in enumerate([(), ("tags/",), ("tags/", "streets/")]):
        rows = (weight > 0) & (is_zone | (turn == number))
        table = whole.loc[rows, ~whole.columns.str.startswith(dropped)]
        parts.append((table, codes[rows], (weight * np.where(is_zone, 0.5, 1.3))[rows]))
    tables, codes, weight = zip(*parts, strict=True)
    return Examples(pd.concat(tables), np.concatenate(codes), np.concatenate(weight))


def _cut(place: Place, regions: Shapes) -> pd.DataFrame:
    return cut_footprints(regions, place.stock.tree, np.arange(len(regions)))


def _lots(place: Place, homes: Floats, rng: np.random.Generator) -> tuple:
    """A footprint and its sheds, with a yard of up to the gap around it, or none."""
    features = place.stock.features
    area = features["area_m2"].to_numpy()
    rows, stands_for = draw_rows(np.where(area > 25, place.codes, -1), MOST_LOTS, rng)
    gap = np.nan_to_num(features["open_gap"].to_numpy()[rows], nan=40).clip(3, 60)
    yard = gap * rng.uniform(0.1, 0.6, len(rows)) * (rng.random(len(rows)) > 0.15)
    lots = shapely.buffer(place.stock.shapes[rows], yard, join_style="mitre", mitre_limit=2)
    pieces = _cut(place, lots)
    own = rows[pieces["region"]]
    is_shed = (pieces["share"] > 0.6) & (area[pieces["footprint"]] < np.minimum(60, area[own] / 2))
    weight = stands_for * (homes * LOT_SHARES**-BALANCE)[place.codes[rows]]
    return lots, pieces[(pieces["footprint"] == own) | is_shed], place.codes[rows], weight / weight.sum()


def _blocks(place: Place, homes: Floats, rng: np.random.Generator) -> tuple:
    """Squares of 50 to 300 m, with the class of most of their built area, if most of that is labelled."""
    labelled = np.flatnonzero(place.codes >= 0)
    width = np.sqrt(place.stock.features["area_m2"].to_numpy(float)[labelled])
    chosen = rng.choice(labelled, min(MOST_BLOCKS, len(labelled) // 4), replace=False, p=width / width.sum())
    half = np.exp(rng.uniform(np.log(25), np.log(150), (len(chosen), 1)))
    middle = place.stock.xy[chosen] + half * rng.uniform(-0.5, 0.5, (len(chosen), 2))
    blocks = shapely.box(*np.hstack([middle - half, middle + half]).T)
    pieces, built = _cut(place, blocks), np.zeros((len(blocks), len(CLASSES) + 1))
    np.add.at(built, (pieces["region"], place.codes[pieces["footprint"]]), pieces["area"])
    codes = built[:, :-1].argmax(axis=1)
    weight = (built[:, -1] < 0.4 * built.sum(axis=1)) * np.sqrt(homes)[codes]
    return blocks, pieces, codes, 0.5 * weight / max(weight.sum(), 0.6 * MOST_BLOCKS)


def _zones(place: Place, rng: np.random.Generator) -> tuple:
    """The mapped zones and open land that hold a footprint. A town weighs by the root of their number."""
    zones = place.zones.iloc[
        np.unique(_cut(place, place.zones.geometry.to_numpy()).query("share > 0.5")["region"])
    ]
    is_open = zones["code"] == len(CLASSES)
    built, open_land = zones[~is_open], zones[is_open].sample(min(MOST_OPEN, is_open.sum()), random_state=rng)
    zones = pd.concat([built, open_land])
    weight = np.repeat(
        [0.13, 0.04] / np.sqrt(np.maximum([len(built), len(open_land)], 1)), [len(built), len(open_land)]
    )
    shapes = zones.geometry.to_numpy()
    return shapes, _cut(place, shapes), zones["code"].to_numpy(), weight


def train_regions(examples: Sequence[Examples]) -> list[EnsembleMember]:
    """Boosted trees and a network, which err in different ways."""
    table = pd.concat([item.features for item in examples])
    names, rows = list(table.columns), table.to_numpy(np.float32)
    codes, weight = (np.concatenate([getattr(item, key) for item in examples]) for key in ("codes", "weight"))
    flagged = [names.index(name) for name in ("floors/log_floors", "streets/to_street_1", "tags/tagged")]
    start = np.zeros((len(rows), len(CLASSES) + 1))
    trees = fit_trees(
        rows, codes, weight, start, 130, feature_fraction=0.15, min_data_in_leaf=40, lambda_l2=30
    )
    network = fit_network(rows, codes, weight, flagged=flagged, penalty=0.5, seeds=3)
    return [EnsembleMember(trees, names), EnsembleMember(network, names)]
