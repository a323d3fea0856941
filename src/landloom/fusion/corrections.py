"""Known labels that are corrections of a pooled map.

They are the regions that pooling got wrong, so by themselves they would teach that it is always wrong.
But whoever made them also looked at other regions, and let those stand.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from landloom.core.evidence import Study
from landloom.fusion.opinion_pool import Prediction
from landloom.learning.folds import spatial_folds
from landloom.regions.outlines import centres

# More labels than this that all contradict the sources mean that the sources are wrong.
MOST_CORRECTIONS = 500
LET_STAND = 3  # regions taken to have been let stand, for each that was corrected
NOTE = (
    "The known labels nearly all contradict the pooled evidence, so they were taken for corrections: "
    "those say nothing of the map's accuracy."
)


def look_like_corrections(study: Study, pooled: Prediction) -> bool:
    """Whether a few known labels agree with the pooled ones far less than chance would have them."""
    labels, known = _labels(study, pooled), study.known
    # A class that pooling cannot give at all is a new one, and no correction.
    both = labels.notna() & known.isin(labels.dropna().unique())
    if not both.any() or known.count() > min(MOST_CORRECTIONS, labels.count() / 3):
        return False
    chance = (labels[both].value_counts(normalize=True) * known[both].value_counts(normalize=True)).sum()
    return bool((labels == known)[both].mean() <= chance / 2)


def with_confirmations(study: Study, pooled: Prediction) -> Study:
    """Add some pooled labels to the known: a few of each class, and more where it was corrected."""
    labels, known = _labels(study, pooled), study.known.copy()
    corrected = labels[known.notna()].value_counts()
    for name, group in labels[known.isna()].groupby(labels):
        wanted = min(LET_STAND * (corrected.get(name, 0) + 5), len(group) // 2)
        known[group.sample(wanted, random_state=study.run.seed).index] = name
    folds = np.full(len(known), -1, dtype=np.intp)
    given = (known.notna() & study.regions.notna()).to_numpy()
    xy = centres(study.regions.to_numpy()[given])
    folds[given] = spatial_folds(xy, known[given].to_numpy(), seed=study.run.seed)
    return replace(study, known=known, folds=folds)


def _labels(study: Study, pooled: Prediction) -> pd.Series:
    names = np.array(study.legend.names)[pooled.probabilities.argmax(axis=1)]
    return pd.Series(names, dtype="str").where(pooled.labelled)
