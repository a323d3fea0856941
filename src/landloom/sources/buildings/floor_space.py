"""Each region's floor space by use, and the finer classes of its homes and its commerce."""

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Mask
from landloom.core.evidence import FloorSpace
from landloom.core.options import Run
from landloom.learning.softmax import softmax
from landloom.sources.buildings.labelling import Labelling
from landloom.sources.buildings.model import SHIPPED, BuildingModel, mean_scores
from landloom.sources.buildings.options import SUBCLASSES
from landloom.sources.buildings.region_features import BuiltRegions

# Of the blocks of flats in the training towns, about this share have a shop mapped in them.
_FLATS_OVER_SHOPS = 0.05
_TOO_TALL_FOR_A_HOUSE = 5  # floors
# Houses with a smaller footprint, or on more open ground, are mostly one dwelling, even in Cambridge.
# Of the rest it is the town that decides: few are in Cambridge, and nearly all in Kampen and Phoenix.
_DIVISIBLE_M2, _CLOSE_BUILT = 80.0, 0.3


def floor_space(regions: BuiltRegions, labelling: Labelling, shops: Mask) -> FloorSpace:
    """Share out each piece's floors, of which it has one unless it is known to have more.

    A footprint in `shops` has commerce on the ground floor, and its own use above. The more a footprint of
    unknown use dominates its region, the more the region's use says of it, so that part is left undecided.
    """
    footprint, area = regions.footprint, regions.area
    floors = np.nan_to_num(labelling.stock.floors[footprint], nan=1)
    uses = labelling.probabilities.iloc[footprint]
    commerce = area * floors / np.maximum(floors, 2) * shops[footprint] * ("commercial" in uses)
    rest, known = area * floors - commerce, (labelling.decided_by == "known").to_numpy()[footprint]
    undecided = rest * ~known * (area / regions.total(area)[regions.region])  # never more than `rest`
    by_class = {
        name: regions.total((rest - undecided) * p.to_numpy() + commerce * (name == "commercial"))
        for name, p in uses.items()
    }
    ground = regions.total(area * floors / np.maximum(floors, 2))
    return FloorSpace(pd.DataFrame(by_class), regions.total(undecided), ground)


def divisible_houses(regions: BuiltRegions, labelling: Labelling, homes: pd.DataFrame) -> Mask:
    """The regions whose homes look like houses, and are mostly such as are often divided into flats.

    `homes` has their `subclass_shares`. A tag, or a single floor, settles that a house is one dwelling.
    """
    stock = labelling.stock
    large, close = stock.features["area_m2"] >= _DIVISIBLE_M2, stock.features["coverage_4"] >= _CLOSE_BUILT
    unsure = (large & close).to_numpy() & ~(stock.floors < 1.5)
    if stock.kinds is not None:
        unsure &= (stock.kinds != "house").to_numpy()
    weight = _weights(regions, labelling, "residential")
    mostly = 2 * regions.total(weight * unsure[regions.footprint]) > regions.total(weight)
    return np.asarray(mostly & (homes["house"] > homes["apartments"]))


def _weights(regions: BuiltRegions, labelling: Labelling, name: str) -> Floats:
    """How much each piece of a footprint counts in its region's class `name`."""
    weight = (labelling.probabilities[name].to_numpy() + 1e-3) * labelling.weights
    return np.asarray(weight[regions.footprint] * regions.area)


def subclass_shares(
    regions: BuiltRegions, labelling: Labelling, shops: Mask, model: BuildingModel, run: Run
) -> dict[str, pd.DataFrame]:
    """The shares of each class's `SUBCLASSES` in each region. Homes over shops are `mixed`."""
    stock, found = labelling.stock, {}
    members = model.parts.get("subclasses") or BuildingModel.load(SHIPPED).parts["subclasses"]
    scores = mean_scores(members, stock.all_features, run).reshape(len(shops), len(SUBCLASSES), -1)
    for number, (name, finer) in enumerate(SUBCLASSES.items()):
        if name not in labelling.probabilities:
            continue
        shares = pd.DataFrame(softmax(scores[:, number]), columns=finer)
        if name == "residential":
            shares[stock.floors >= _TOO_TALL_FOR_A_HOUSE] = np.equal(finer, "apartments") * 1.0
        for kind in finer:
            shares[stock.holding([kind])] = np.equal(finer, kind) * 1.0
        if stock.kinds is not None:
            for kind in finer:
                shares[(stock.kinds == kind).to_numpy()] = np.equal(finer, kind) * 1.0
        if name == "residential":
            mixed: Floats = np.where(shops, 1, _FLATS_OVER_SHOPS * shares["apartments"])
            shares = shares.mul(1 - mixed, axis=0).assign(mixed=mixed)
        weight = _weights(regions, labelling, name)
        sums = pd.DataFrame(
            {k: regions.total(weight * p.to_numpy()[regions.footprint]) for k, p in shares.items()}
        )
        found[name] = sums.div(sums.sum(axis=1), axis=0).fillna(1 / sums.shape[1])
    return found
