"""The region model: a region's main use, from all that stands in it. `training/regions.py` fits it.

    log p(class) = R * log p_region(class) + F * (1 - tagged) * log p_footprints(class) + constant

`p_region` is an ensemble's, over `RegionFeatures`. `p_footprints` is the mean, by area, of the general
building model's probabilities, and `tagged` is the share of the built area that has a use tag.
"""

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats
from landloom.core.options import Run
from landloom.learning.softmax import softmax
from landloom.sources.buildings.model import EnsembleMember, mean_scores

# R and F gave the best calibration on towns left out of training.
REGION_WEIGHT, FOOTPRINT_WEIGHT = 0.8, 0.3
# In the training towns, a region whose only building has a use tag has that use at least this often.
TAG_IS_RIGHT = 0.85


def predict_regions(
    members: list[EnsembleMember], features: pd.DataFrame, by_footprints: Floats, run: Run
) -> tuple[Floats, Floats]:
    """Each region's log odds of `CLASSES`, and the chance that its buildings are its main use at all.

    The members have a fifth class for that: open land, such as a park with a cafe or a farm with a barn.
    """
    features = features.reindex(columns=members[0].features)
    scores = mean_scores(members, features, run)
    untagged = 1 - np.nan_to_num(features[["tags/tagged"]].to_numpy())
    combined = REGION_WEIGHT * scores[:, :-1] + FOOTPRINT_WEIGHT * untagged * np.log(by_footprints + 1e-6)
    return combined, 1 - softmax(scores)[:, -1]


def at_least(probabilities: Floats, least: Floats) -> Floats:
    """Raise the probabilities that are under `least` to it, at the cost of the others."""
    low = probabilities < least
    left = 1 - (least * low).sum(axis=1, keepdims=True)
    return np.where(
        low, least, probabilities * left / (probabilities * ~low + 1e-12).sum(axis=1, keepdims=True)
    )
