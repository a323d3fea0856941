"""Compute features for a window of a scene, with the same values wherever the window is cut."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from rasterio.windows import Window

from landloom.compute.jit import njit
from landloom.compute.tiles import Tile, plan_tiles, trim
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array, Indices, Mask, Singles
from landloom.core.options import Run
from landloom.io.warp import read_onto
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import Term, bands_of
from landloom.sources.image.texture import glcm, quantise

# Percentiles come from chips spread over the scene, in batches until there are enough valid pixels.
_CHIP = 128
_CHIPS_A_BATCH = 64
_ENOUGH_PIXELS = 100_000
_SAMPLE_TILE = 256


@dataclass(frozen=True)
class FeatureReader:
    """Terms bound to a scene, with the percentiles of it that they refer to."""

    scene: Scene
    terms: tuple[Term, ...]
    percentiles: dict[Term, float]

    @classmethod
    def prepare(cls, scene: Scene, terms: Iterable[Term], run: Run) -> "FeatureReader":
        """Measure what the terms need to know about the whole scene."""
        terms = tuple(terms)
        known: dict[Term, float] = {}
        _measure(scene, terms, known, run)
        return cls(scene, terms, known)

    @cached_property
    def halo(self) -> int:
        """How many pixels around a window are read."""
        return max((term.halo for term in self.terms), default=0)

    @cached_property
    def bands(self) -> list[str]:
        """The bands that are read. A pixel is valid where all of them are."""
        needed = bands_of(self.terms)
        return [name for name in self.scene.bands if name in needed] or list(self.scene.bands)[:1]

    def at(self, window: Window) -> "FeatureTile":
        """Read a window, from which terms are then computed on demand."""
        return FeatureTile(self, window)

    def stack(self, window: Window) -> Singles:
        """Compute every term, as (terms, rows, columns)."""
        return self.at(window).stack(self.terms)


class FeatureTile:
    """The features of one window. A step that several terms share is computed once."""

    def __init__(self, features: FeatureReader, window: Window) -> None:
        self._features = features
        self._tile = Tile(window, features.halo)
        self._bands = features.scene.read(self._tile.padded, features.bands)
        self._band_terms = tuple(Term("band", value=name) for name in features.bands)
        self._done: dict[Term, Any] = dict(zip(self._band_terms, self._bands, strict=True))

    @property
    def bands(self) -> Singles:
        """The bands that were read, as (bands, rows, columns)."""
        return self._tile.crop(self._bands)

    @cached_property
    def valid(self) -> Mask:
        """Where every band has data."""
        return np.asarray(~np.isnan(self.bands).any(axis=0))

    def plane(self, term: Term) -> Singles:
        """Compute a term as (rows, columns)."""
        with np.errstate(all="ignore"):
            return self._tile.crop(self._spread(self._value(term)))

    def stack(self, terms: Sequence[Term]) -> Singles:
        """Compute terms as (terms, rows, columns)."""
        if tuple(terms) == self._band_terms:
            return self.bands
        return self.pick(terms, ...)

    def pick(self, terms: Sequence[Term], where: Any) -> Singles:
        """Compute terms as (terms, pixels), at a mask or at a pair of arrays of rows and columns."""
        result = np.empty((len(terms), *self._tile.crop(self._bands[0])[where].shape), np.float32)
        for row, term, spent in zip(result, terms, _spent_after(tuple(terms)), strict=True):
            row[...] = self.plane(term)[where]
            # Freed at once, a plane's memory serves the next while it is still in the processor's cache.
            for part in spent:
                self._done.pop(part, None)
        return result

    def _spread(self, value: Any) -> Singles:
        return np.full(self._bands.shape[1:], value, np.float32) if np.ndim(value) == 0 else value

    def _value(self, term: Term) -> Any:
        if term not in self._done:
            self._done[term] = self._compute(term)
        return self._done[term]

    def _compute(self, term: Term) -> Any:
        if term.op in ("number", "percentile"):
            return np.float32(self._features.percentiles.get(term, term.value))
        args = [self._value(arg) for arg in term.args]
        match term.op:
            case "missing":
                return np.float32(np.nan)
            case "elevation":
                scene = self._features.scene
                assert scene.dem is not None
                stored = read_onto(scene.dem, scene.grid, self._tile.padded, [0], "bilinear")[0]
                return (stored * scene.dem.scales[0] + scene.dem.offsets[0]).astype(np.float32)
            case "slope":
                sides = self._features.scene.grid.row_metres(self._tile.padded)
                return slope(args[0], *(side[1:-1, None].astype(np.float32) for side in sides))
            case "blur":
                return blur(self._spread(args[0]), term.value)
            case "glcm":
                window, levels = term.value
                gray = quantise(self._spread(args[0]), float(args[1]), float(args[2]), levels)
                return glcm(np.pad(gray, window // 2, constant_values=-1), window, levels)
            case "pick":
                return args[0][term.value]
            case "divide":
                # Dividing by nothing gives no value, rather than an infinite one.
                return args[0] / np.where(args[1] == 0, np.float32(np.nan), args[1])
        return getattr(np, term.op)(*args)


def read_pixels(
    read: FeatureReader | Callable[[Window], Array],
    rows: Indices,
    columns: Indices,
    run: Run,
    label: str = "",
) -> Singles:
    """Give features, or what `read` gives for a window, at some pixels as (pixels, layers)."""
    if not len(rows):
        return np.empty((0, 0), np.float32)
    tile = (rows + 1) // _SAMPLE_TILE * 2**31 + (columns + 1) // _SAMPLE_TILE
    order = np.argsort(tile, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(tile[order])) + 1)
    places = [(rows[group], columns[group]) for group in groups]
    found = np.hstack(list(run_tasks(partial(_read_near, read), places, run, label=label)))
    return np.asarray(found.T[np.argsort(order)])


def _read_near(read: FeatureReader | Callable[[Window], Array], place: tuple[Indices, Indices]) -> Array:
    rows, columns = place
    top, left = int(rows.min()), int(columns.min())
    window = Window(left, top, int(columns.max()) + 1 - left, int(rows.max()) + 1 - top)
    if isinstance(read, FeatureReader):
        return read.at(window).pick(read.terms, (rows - top, columns - left))
    return read(window)[:, rows - top, columns - left]


@lru_cache(maxsize=16)
def _spent_after(terms: tuple[Term, ...]) -> list[list[Term]]:
    """List for each term the computed steps that no later one needs."""
    last = {part: place for place, term in enumerate(terms) for part in term.walk() if part.args}
    return [[part for part in last if last[part] == place] for place in range(len(terms))]


def slope(elevation: Singles, across_m: Array, down_m: Array) -> Singles:
    """Give slope in degrees by Horn's (1981) 3 x 3 differences; NaN along the edges."""
    rows = elevation[:-2] + 2 * elevation[1:-1] + elevation[2:]
    columns = elevation[:, :-2] + 2 * elevation[:, 1:-1] + elevation[:, 2:]
    east, south = (rows[:, 2:] - rows[:, :-2]) / (8 * across_m), (columns[2:] - columns[:-2]) / (8 * down_m)
    result = np.full_like(elevation, np.nan)
    trim(result, 1)[...] = np.degrees(np.arctan(np.sqrt(east * east + south * south)))
    return result


def blur(values: Singles, step: int) -> Singles:
    """Average each pixel 1:2:1 with those `step` away, down and then across.

    A neighbour without data counts as the pixel itself, so gaps neither spread nor fill. Values within
    `step` of the edges are not meaningful.
    """
    flat = np.ascontiguousarray(values).ravel()
    for reach in (step * values.shape[1], step):
        blurred = np.empty_like(flat)
        blurred[:reach], blurred[-reach:] = flat[:reach], flat[-reach:]
        _average(flat[: -2 * reach], flat[reach:-reach], flat[2 * reach :], blurred[reach:-reach])
        flat = blurred
    return flat.reshape(values.shape)


@njit(nogil=True)
def _average(before: Singles, centre: Singles, after: Singles, result: Singles) -> None:
    for i in range(len(result)):
        a, b, c = before[i], centre[i], after[i]
        result[i] = ((a if a == a else b) + (c if c == c else b) + (b + b)) * np.float32(0.25)


def _measure(scene: Scene, terms: Sequence[Term], known: dict[Term, float], run: Run) -> None:
    """Add to `known` the percentiles that the terms refer to, innermost first."""
    wanted = dict.fromkeys(part for term in terms for part in term.walk() if part.op == "percentile")
    if not (subjects := list(dict.fromkeys(part.args[0] for part in wanted if part not in known))):
        return
    _measure(scene, subjects, known, run)
    samples: dict[Term, list[Singles]] = {subject: [] for subject in subjects}
    chips = [tile.window for tile in plan_tiles(scene.grid.shape, _CHIP)]
    order = np.random.default_rng(0).permutation(len(chips))
    for start in range(0, len(chips), _CHIPS_A_BATCH):
        short = tuple(term for term, parts in samples.items() if sum(map(len, parts)) < _ENOUGH_PIXELS)
        if not short:
            break
        batch = [chips[i] for i in np.sort(order[start : start + _CHIPS_A_BATCH])]
        for planes in run_tasks(partial(FeatureReader.stack, FeatureReader(scene, short, known)), batch, run):
            for term, plane in zip(short, planes, strict=True):
                samples[term].append(plane[np.isfinite(plane)])
    for subject, parts in samples.items():
        if not len(values := np.concatenate(parts)):
            raise scene.no_data(FeatureReader(scene, (subject,), known).bands)
        asked = [part for part in wanted if part.args[0] == subject]
        found = np.percentile(values, [part.value for part in asked], method="nearest")
        known.update(zip(asked, found.tolist(), strict=True))
