"""The method of Huang, Kieler & Sester (2013): two measures, class centroids, and a random field."""

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Indices
from landloom.learning.mrf import metropolis
from landloom.regions.neighbours import Neighbours
from landloom.sources.buildings.options import CLASSES

MEASURES = ["effective_width", "branching_degree"]

# The paper gives no centroids. `training/buildings.py` prints these, in the order of `CLASSES`.
CENTROIDS = np.array([[8.4, 0.26], [12.4, 0.21], [16.2, 0.22], [13.2, 0.39]])
SPREAD = np.array([9.1, 0.49])

# The paper's rewards for the labels of two neighbours.
MATRIX = np.array(
    [
        [1.0, 0.0, -1.0, 0.5],
        [0.0, 1.0, 0.0, 0.5],
        [-1.0, 0.0, 1.0, -1.0],
        [0.5, 0.5, -1.0, 1.0],
    ]
)
# The paper does not weigh its two terms. Unweighted, six neighbours outvote any shape, so a building's
# neighbours together get this weight beside its own probabilities.
CONTEXT_WEIGHT = 0.5
# The general centroid counts as this many of a city's known buildings.
_GENERAL_WEIGHT = 20


def local_energy(measures: pd.DataFrame, known: Indices, classes: list[str]) -> Floats:
    """Probabilities in inverse proportion to the standardised distances from the class centroids.

    Known labels move the centroids toward the city's own, and give those of the user's own classes.
    """
    points = np.nan_to_num(measures[MEASURES].to_numpy())
    distances = np.full((len(points), len(classes)), 1e9)
    for code, name in enumerate(classes):
        examples = points[known == code]
        if name in CLASSES:
            examples = np.vstack([examples, np.tile(CENTROIDS[CLASSES.index(name)], (_GENERAL_WEIGHT, 1))])
        if len(examples):
            distances[:, code] = np.hypot(*((points - examples.mean(axis=0)) / SPREAD).T)
    closeness = 1 / np.maximum(distances, 1e-9)
    return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))


def search(energy: Floats, neighbours: Neighbours, known: Indices, classes: list[str], seed: int) -> Floats:
    """Find the labels of greatest total energy. A class of the user's own favours only its like."""
    namesakes = np.array([[ours == theirs for ours in CLASSES] for theirs in classes], float)
    matrix = namesakes @ MATRIX @ namesakes.T
    np.fill_diagonal(matrix, 1)
    row, other, _ = neighbours.both_ways()
    degree = np.bincount(row, minlength=neighbours.count)
    links = neighbours.links(CONTEXT_WEIGHT / np.sqrt(degree[row] * degree[other]))
    return metropolis(energy, links, matrix, known, seed)
