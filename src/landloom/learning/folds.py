"""Cross-validation: folds that keep neighbours and near copies together, and the loop over them."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from landloom.accuracy.scores import encode_pairs
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array, Floats, Indices, Shapes
from landloom.core.options import Run
from landloom.regions.outlines import centres

# Fewer blocks cannot spread a rare class over the folds; more put neighbours in different ones.
BLOCKS_PER_FOLD = 10


def make_folds(
    labels: ArrayLike,
    *,
    xy: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Indices:
    """Give each row a fold, so that every fold has its share of each class.

    Parameters
    ----------
    labels
        The rows' classes. Rows without one get a fold too, but do not count in the balance.
    xy
        Positions in a projected CRS, shape (n, 2). With them, folds are made of compact blocks.
    groups
        Rows of one group share a fold, such as the pixels of a training polygon.
        By default a group is the rows at one position, or else one row.
    folds
        The number wanted. There are fewer only if there are fewer groups.
    seed
        Breaks ties.

    Returns
    -------
    A fold number from 0 for each row, or -1 for a row whose position is NaN.
    """
    classes, codes, _ = encode_pairs(labels, labels)
    positions = np.zeros((len(codes), 2)) if xy is None else np.asarray(xy, dtype=float).reshape(-1, 2)
    placed = np.isfinite(positions).all(axis=1)
    result = np.full(len(codes), -1, dtype=np.intp)
    if not placed.any():
        return result
    if groups is None:
        groups = np.arange(len(codes)) if xy is None else positions[:, 0] + 1j * positions[:, 1]
    block = np.unique(np.asarray(groups)[placed], return_inverse=True)[1]
    if xy is not None:
        block = _compact_blocks(positions[placed], block, folds * BLOCKS_PER_FOLD)
    content = np.zeros((block.max() + 1, len(classes) + 1))
    np.add.at(content, (block, codes[placed]), 1)
    result[placed] = _deal(content[:, :-1], min(folds, len(content)), seed)[block]
    return result


def region_folds(shapes: Shapes, labels: pd.Series, seed: int) -> Indices:
    """A fold for each labelled polygon, and -1 for the others. One label on stacked polygons counts once."""
    folds, rows = np.full(len(shapes), -1, dtype=np.intp), np.flatnonzero(labels.notna())
    xy, given = centres(shapes[rows]), labels.iloc[rows]
    repeated = pd.DataFrame(xy).assign(label=given.to_numpy()).duplicated().to_numpy()
    folds[rows] = make_folds(given.mask(repeated).to_numpy(), xy=xy, seed=seed)
    return folds


def out_of_fold(
    predict: Callable[[Indices, Indices], Array],
    folds: ArrayLike,
    shape: tuple[int, ...],
    *,
    run: Run | None = None,
    label: str = "",
) -> Floats:
    """Gather what `predict(train, test)` gives for the `test` rows of each fold. Both are row numbers.

    `shape` is that of one row's result. It is NaN for rows of fold -1, and for all if there is only
    one fold. With `run`, the folds run side by side on its threads.
    """
    splits = list(fold_splits(folds))
    result = np.full((len(np.asarray(folds)), *shape), np.nan)
    threads = Run(workers=1) if run is None else run.local
    found = run_tasks(lambda split: predict(*split), splits, threads, label=label)
    # scikit-learn sets and restores the warning filters, which on several threads can leave them set.
    with warnings.catch_warnings():
        for (_, test), values in zip(splits, found, strict=True):
            result[test] = values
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


def _compact_blocks(positions: Floats, group: Indices, most: int) -> Indices:
    """Each row's block. A block is made of whole groups."""
    middles = np.column_stack([np.bincount(group, axis) / np.bincount(group) for axis in positions.T])
    block_of_group = np.empty(len(middles), dtype=np.intp)
    for number, members in enumerate(_halve(middles, np.arange(len(middles)), min(most, len(middles)))):
        block_of_group[members] = number
    return block_of_group[group]


def _halve(middles: Floats, members: Indices, count: int) -> Iterator[Indices]:
    """Cut across the longer side, again and again, into blocks of equally many members."""
    if count == 1:
        yield members
        return
    longer = np.ptp(middles[members], axis=0).argmax()
    ordered = members[np.argsort(middles[members, longer], kind="stable")]
    first = count // 2
    cut = len(ordered) * first // count
    yield from _halve(middles, ordered[:cut], first)
    yield from _halve(middles, ordered[cut:], count - first)


def _deal(content: Floats, folds: int, seed: int) -> Indices:
    """Give each block, those with most of a class first, to the fold that holds least of its classes."""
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
