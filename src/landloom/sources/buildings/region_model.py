"""The region model: a region's main use, from all that stands in it. `training/regions.py` fits it.

    log p = R * log p_region + (F + D * dominance) * (1 - tagged) * log(p_footprints / sqrt(shares)) + c

`p_region` is an ensemble's, over the features of `BuiltRegions`. `p_footprints` is the mean, by area, of
the general building model's probabilities, whose base rates are `shares`. `dominance` is 1 for a region of
one building and near 0 for a district. `tagged` is the share of the built area that has a use tag.
"""

import numpy as np
import shapely

from landloom.core.arrays import Floats, Mask
from landloom.core.options import Run
from landloom.learning.softmax import softmax
from landloom.sources.buildings.labelling import Labelling
from landloom.sources.buildings.model import BuildingModel, mean_scores
from landloom.sources.buildings.region_features import BuiltRegions

# R, F and D were chosen on the zones and lots of places left out of training.
REGION_WEIGHT, FOOTPRINT_WEIGHT, DOMINANCE_WEIGHT = 0.8, 0.15, 0.45
# In the training towns, a built-up region whose only building has a use tag has that use about this often.
TAG_IS_RIGHT = 0.85
# The rest are set by judgement.
_HALF_WEIGHT_LABELS = 200  # with so many known footprints, what they teach weighs as much as the region model
_PLOT_FACTOR, _GARDEN_M2, _HOUSE_M2 = 4.0, 1200.0, 100.0


def by_footprints(regions: BuiltRegions, labelling: Labelling) -> tuple[Floats, Floats]:
    """Without the region model: the mean of each region's footprints' probabilities, and its coverage.

    A building accounts for `_PLOT_FACTOR` times its own area, and a garden if it is as large as a house.
    """
    weight = _weights(regions, labelling)
    plots = regions.total(_PLOT_FACTOR * weight + _GARDEN_M2 * np.minimum(weight / _HOUSE_M2, 1))
    coverage = np.nan_to_num(plots / shapely.area(regions.regions)).clip(0, 1) ** 1.5
    return _means(regions, labelling.probabilities.to_numpy(), weight), coverage


def by_region_model(
    model: BuildingModel, regions: BuiltRegions, labelling: Labelling, given: Mask, run: Run
) -> tuple[Floats, Floats]:
    """Each region's probabilities of `CLASSES`, and its coverage: the chance that it is built-up land at all.

    The members have a fifth class for that: open land, such as a park with a cafe or a farm with a barn.
    The footprints whose labels the user has `given` override the model, by their share of the built area.
    """
    assert labelling.general is not None
    weight, uses = _weights(regions, labelling), labelling.probabilities.to_numpy()
    members = model.parts["regions"]
    features = regions.table().reindex(columns=members[0].features)
    own, untagged = mean_scores(members, features, run), 1 - np.nan_to_num(features[["tags/tagged"]])
    scores = REGION_WEIGHT * own[:, :-1] + _means(regions, labelling.hints, weight)
    footprints = np.log(_means(regions, labelling.general, weight) / np.sqrt(model.general.shares) + 1e-6)
    scores += (
        (FOOTPRINT_WEIGHT + DOMINANCE_WEIGHT * features[["shape/dominance"]].to_numpy())
        * untagged
        * footprints
    )

    adapted, plots = by_footprints(regions, labelling)
    local = given.sum() / (given.sum() + _HALF_WEIGHT_LABELS)
    probabilities = softmax((1 - local) * scores + local * np.log(adapted + 1e-6))
    # A tagged footprint sets a floor under its class, as far as it is the region's only main building.
    main = regions.area * ~labelling.outbuildings[regions.footprint]
    tagged = np.nan_to_num(
        _means(regions, uses * (labelling.decided_by == "known").to_numpy()[:, None], main**2)
    )
    tagged *= (regions.total(main**2) / np.maximum(regions.total(main), 1e-9) ** 2)[:, None]
    probabilities = _at_least(probabilities, TAG_IS_RIGHT * tagged)

    known = _means(regions, uses * given[:, None], weight)
    unknown = (1 - known.sum(axis=1)).clip(0)
    coverage = unknown * (1 - softmax(own)[:, -1]) + (1 - unknown) * plots
    return known + unknown[:, None] * probabilities, np.nan_to_num(coverage)


def _weights(regions: BuiltRegions, labelling: Labelling) -> Floats:
    return np.asarray(regions.area * labelling.weights[regions.footprint])


def _means(regions: BuiltRegions, values: Floats, weight: Floats) -> Floats:
    """Each region's weighted mean of each column of its footprints' `values`; NaN where it has none."""
    sums = np.column_stack([regions.total(weight * column) for column in values[regions.footprint].T])
    total = regions.total(weight)[:, None]
    return np.asarray(sums / np.where(total > 0, total, np.nan))


def _at_least(probabilities: Floats, least: Floats) -> Floats:
    """Raise the probabilities that are under `least` to it, at the cost of the others."""
    low = probabilities < least
    left = 1 - (least * low).sum(axis=1, keepdims=True)
    others = (probabilities * ~low).sum(axis=1, keepdims=True)
    return np.where(low, least, probabilities * left / np.maximum(others, 1e-12))
