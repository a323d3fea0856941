"""Cross-validation folds that keep neighbours together, so that scores are not flattered."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from landloom.accuracy.scores import encode_pairs
from landloom.core.arrays import Floats, Indices

# Fewer blocks cannot spread a rare class over the folds; more put neighbours in different ones.
BLOCKS_PER_FOLD = 10


def spatial_folds(
    xy: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Indices:
    """Give each row a fold, by compact blocks that are dealt out to balance the classes.

    Parameters
    ----------
    xy
        Positions in a projected CRS, shape (n, 2).
    labels
        The rows' classes. Rows without one get a fold too, but do not count in the balance.
    groups
        Rows of one group share a fold, such as the pixels of a training polygon.
        By default a group is the rows at one position.
    folds
        The number wanted. There are fewer only if there are fewer groups.
    seed
        Breaks ties.

    Returns
    -------
    A fold number from 0 for each row, or -1 for a row with no position.
    """
    positions = np.asarray(xy, dtype=float).reshape(-1, 2)
    placed = np.isfinite(positions).all(axis=1)
    result = np.full(len(positions), -1, dtype=np.intp)
    if not placed.any():
        return result
    x, y = positions[placed].T
    keys = x + 1j * y if groups is None else np.asarray(groups)[placed]
    group = np.unique(keys, return_inverse=True)[1]
    centres = np.column_stack([np.bincount(group, axis) / np.bincount(group) for axis in (x, y)])

    block_of_group = np.empty(len(centres), dtype=np.intp)
    count = min(folds * BLOCKS_PER_FOLD, len(centres))
    for number, members in enumerate(_halve(centres, np.arange(len(centres)), count)):
        block_of_group[members] = number
    block = block_of_group[group]

    given = np.zeros(len(positions)) if labels is None else labels
    classes, codes, _ = encode_pairs(given, given)
    content = np.zeros((count, len(classes) + 1))
    np.add.at(content, (block, codes[placed]), 1)
    result[placed] = _deal(content[:, :-1], min(folds, count), seed)[block]
    return result


def fold_splits(folds: ArrayLike) -> Iterator[tuple[Indices, Indices]]:
    """Yield the training and test rows of each fold, as scikit-learn's ``cv`` takes them.

    Rows of fold -1 are in neither. A single fold yields nothing, as none is left to train on.
    """
    numbers = np.asarray(folds)
    for fold in np.unique(numbers[numbers >= 0]):
        train = np.flatnonzero((numbers != fold) & (numbers >= 0))
        if len(train):
            yield train, np.flatnonzero(numbers == fold)


def _halve(centres: Floats, members: Indices, count: int) -> Iterator[Indices]:
    """Cut across the longer side, again and again, into blocks of equally many members."""
    if count == 1:
        yield members
        return
    longer = np.ptp(centres[members], axis=0).argmax()
    ordered = members[np.argsort(centres[members, longer], kind="stable")]
    first = count // 2
    cut = len(ordered) * first // count
    yield from _halve(centres, ordered[:cut], first)
    yield from _halve(centres, ordered[cut:], count - first)


def _deal(content: Floats, folds: int, seed: int) -> Indices:
    """Give each block, weightiest first, to the fold that holds least of its classes."""
    shares = content / np.maximum(content.sum(axis=0), 1)
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    order = shuffled[np.argsort(-shares[shuffled].max(axis=1, initial=0), kind="stable")]
    held = np.zeros((folds, shares.shape[1]))
    blocks_held = np.zeros(folds)
    fold_of_block = np.empty(len(shares), dtype=np.intp)
    for block in order:
        fold = np.lexsort((blocks_held, held @ shares[block]))[0]
        fold_of_block[block] = fold
        held[fold] += shares[block]
        blocks_held[fold] += 1
    return fold_of_block
