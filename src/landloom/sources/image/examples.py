"""Turn labelled shapes, or a class raster, into labelled pixels, and read features at them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window

from landloom.compute.tiles import plan_tiles
from landloom.core.arrays import Array, Indices, Mask, Singles
from landloom.core.errors import InputError, listed
from landloom.core.legend import MAX_CLASSES
from landloom.core.options import Run, name_of
from landloom.core.summary import Summary
from landloom.io.classes import read_classes
from landloom.io.grids import Grid
from landloom.io.kinds import is_raster
from landloom.io.labels import LABEL_COLUMNS, clean_labels, report_thin
from landloom.io.tables import find_column, require_column
from landloom.io.vectors import attribute_columns, read_vector
from landloom.io.warp import read_onto
from landloom.regions.zonal import shapes_by_tile
from landloom.sources.image.features import FeatureReader, read_pixels
from landloom.sources.image.opening import open_beside
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.scene import Scene

# Past this many pixels, examples are thinned evenly.
MAX_PIXELS = 250_000
_RASTER_SITE = 8  # in a class raster, the pixels of one class in a square this wide make a site
_KEPT_OF_EACH_CLASS = 50


@dataclass(frozen=True)
class Examples:
    """Labelled pixels. `labels` are positions in `names`; the pixels of one shape share a site."""

    names: list[str]
    rows: Indices
    columns: Indices
    labels: Indices
    sites: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, kept: Any) -> "Examples":
        return Examples(self.names, self.rows[kept], self.columns[kept], self.labels[kept], self.sites[kept])

    @property
    def site_count(self) -> int:
        """The number of separate places, which says more than the number of pixels."""
        return len(np.unique(self.sites))

    def moved(self, down: int, right: int) -> "Examples":
        """Shift every pixel."""
        return replace(self, rows=self.rows + down, columns=self.columns + right)

    def thinned(self, most: int, seed: int) -> "Examples":
        """Keep at most about `most` pixels, taking from the largest sites first and sparing rare classes."""
        if len(self) <= most:
            return self
        shuffled = self[np.random.default_rng(seed).permutation(len(self))]
        rank = pd.Series(shuffled.sites).groupby(shuffled.sites).cumcount()
        ordered = shuffled[np.argsort(rank.to_numpy(), kind="stable")]
        rare = pd.Series(ordered.labels).groupby(ordered.labels).cumcount().to_numpy() < _KEPT_OF_EACH_CLASS
        return ordered[rare | (np.arange(len(self)) < most)]

    def values(self, features: FeatureReader, run: Run) -> Singles:
        """Compute features at the pixels, as (pixels, terms), reading only near them."""
        return read_pixels(features, self.rows, self.columns, run, "Reading examples")


def read_labelled_shapes(options: ImageOptions, spellings: Sequence[str] = ()) -> tuple[Any, pd.Series]:
    """Read the shapes of `--examples` and their labels, both numbered from 0."""
    name = name_of(options.examples, "The examples")
    table = read_vector(
        options.examples, layer=options.layer, crs=options.crs, encoding=options.encoding, option="--layer"
    ).reset_index(drop=True)
    others = attribute_columns(table)
    if options.column is not None:
        column = require_column(table, options.column, name)
    elif (column := others[0] if len(others) == 1 else find_column(table, *LABEL_COLUMNS)) is None:
        raise InputError(f"Say with --column which column of {name} holds the labels: {listed(others, 30)}.")
    return table.geometry, clean_labels(table[column], spellings)


def read_examples(
    options: ImageOptions, bands: FeatureReader, spellings: Sequence[str], run: Run, summary: Summary
) -> tuple[Examples, Singles]:
    """Give the labelled pixels at which all of `bands` have data, with those values; count the rest."""
    scene, name = bands.scene, name_of(options.examples, "the examples")
    if is_raster(options.examples, options.layer):
        labels, (rows, columns, sites) = _raster_pixels(options, scene, spellings)
    else:
        shapes, labels = read_labelled_shapes(options, spellings)
        if not (placed := ~(shapes.isna() | shapes.is_empty)).any():
            raise InputError(f"No row of {name} has a shape.")
        scene.require_overlap(shapes, name)
        summary.skip_rows("examples with no label or no shape", (labels.isna() | ~placed).to_numpy())
        labels = labels.where(placed)
        rows, columns, sites = _shape_pixels(
            scene.grid.shapes_in_pixels(shapes.where(labels.notna())), scene.grid
        )
    codes, names = pd.factorize(labels, sort=True)
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(names):,} classes, past the limit of {MAX_CLASSES}. Check --column."
        )
    found = Examples(list(names), rows, columns, codes[sites], sites)
    if not len(found):
        raise InputError(f"No labelled shape in {name} lies on {scene.name}.")

    examples = found.thinned(MAX_PIXELS, run.seed)
    values = examples.values(bands, run)
    valid = np.isfinite(values).all(axis=1)
    if not valid.any():
        places = list(zip(examples.columns.tolist(), examples.rows.tolist(), strict=True))
        raise scene.no_data(bands.bands, [Window(*place, 1, 1) for place in places[:: len(places) // 50 + 1]])
    lost = {
        "off the image": labels.notna() & ~labels.index.isin(found.sites),
        "on nodata or cloud": labels.index.isin(examples.sites) & ~labels.index.isin(examples.sites[valid]),
    }
    _count_lost(labels, lost, summary)
    gaps = np.isnan(values).sum(axis=0)
    if gaps.max() - gaps.min() > len(values) / 20:
        summary.note(
            f"{bands.bands[gaps.argmax()]} lacks data where other bands have it, and those pixels are not "
            "mapped. To map them, leave it out with --bands."
        )
    kept = np.flatnonzero(valid)[_undisputed(examples[valid], summary)]
    examples, values = examples[kept], values[kept]

    present = np.unique(examples.labels)
    if absent := [label for code, label in enumerate(names) if code not in present]:
        summary.note(f"No example of {listed(absent)} has data in every band, so it cannot be mapped.")
    if len(present) < 2:
        raise InputError(
            f"Learning needs two classes, and {name} has {listed(names[present]) or 'none'} on valid "
            f"pixels of {scene.name}. Check --column, and where the examples lie."
        )
    examples = replace(examples, names=list(names[present]), labels=np.searchsorted(present, examples.labels))
    used = pd.Series(names[present][examples.labels])
    summary.figures["example_pixels"] = used.value_counts().sort_index().to_dict()
    report_thin(used, summary, "example pixels")
    return examples, values


def _count_lost(labels: pd.Series, lost: dict[str, Any], summary: Summary) -> None:
    for reason, chosen in lost.items():
        if chosen.any():
            summary.skip_rows(f"examples {reason}", np.asarray(chosen))
            key = f"examples {reason}".replace(" ", "_")
            summary.figures[key] = dict(sorted(Counter(labels[chosen]).items()))


def _undisputed(examples: Examples, summary: Summary) -> Mask:
    """Count a pixel once however many shapes cover it, and not at all if their labels differ."""
    table = pd.DataFrame({"row": examples.rows, "column": examples.columns, "label": examples.labels})
    disputed = table.groupby(["row", "column"]).label.transform("nunique") > 1
    first = ~table.duplicated()
    if count := len(table[disputed].drop_duplicates(["row", "column"])):
        summary.note(f"Pixels left out because examples of different classes share them: {count:,}.")
    return np.asarray(first & ~disputed)


def _shape_pixels(shapes: Array, grid: Grid) -> tuple[Indices, Indices, Indices]:
    """Find the pixels under points, along lines, and with their centres in polygons."""
    broken = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure")
    parts, site = shapely.get_parts(shapes, return_index=True)
    flat = shapely.get_dimensions(parts) == 0
    parts[~flat] = shapely.intersection(parts[~flat], shapely.box(0, 0, grid.width, grid.height))
    areas = np.where(shapely.area(parts) > 0, parts, np.array(None))
    step = max(1, int(np.sqrt(np.nansum(shapely.area(areas)) / MAX_PIXELS)))
    shapely.prepare(areas)
    found = [np.empty((0, 3))]
    for window, members in shapes_by_tile(areas, grid):
        low = np.array([window.col_off, window.row_off])
        bounds = shapely.bounds(areas[members]).reshape(-1, 2, 2)
        bounds = bounds.clip(low, low + np.array([window.width, window.height]))
        firsts = np.ceil(np.floor(bounds[:, 0]) / step) * step
        for part, (left, top), (right, bottom) in zip(members, firsts, bounds[:, 1], strict=True):
            x, y = np.meshgrid(np.arange(left, right, step) + 0.5, np.arange(top, bottom, step) + 0.5)
            within = shapely.contains_xy(areas[part], x, y)
            found.append(np.column_stack([x[within], y[within], np.full(within.sum(), part)]))
    # A polygon that holds no centre still labels the pixel that it lies in.
    missed = ~np.isin(np.arange(len(parts)), np.concatenate(found)[:, 2])
    rest = np.where(shapely.is_missing(areas), parts, shapely.point_on_surface(areas))
    lines = shapely.get_dimensions(rest) == 1
    rest[lines] = shapely.segmentize(rest[lines], step)
    points, which = shapely.get_coordinates(rest[missed], return_index=True)
    found.append(np.column_stack([points, np.flatnonzero(missed)[which]]))
    columns, rows, part = np.floor(np.concatenate(found)).astype(np.intp).T
    on = (columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height)
    return rows[on], columns[on], site[part[on]]


def _raster_pixels(
    options: ImageOptions, scene: Scene, spellings: Sequence[str]
) -> tuple[pd.Series, tuple[Indices, Indices, Indices]]:
    raster = open_beside(options.examples, scene, options.crs)
    found, share = np.empty((0, 4)), 1.0
    random = np.random.default_rng(0)
    for tile in plan_tiles(scene.grid.shape):
        codes = read_onto(raster, scene.grid, tile.window, [0])[0]
        rows, columns = np.nonzero(np.isfinite(codes))
        new = [rows + tile.window.row_off, columns + tile.window.col_off, codes[rows, columns]]
        lots = random.random(len(rows))
        found = np.concatenate([found, np.column_stack([*new, lots])[lots < share]])
        while len(found) > MAX_PIXELS:
            share *= 0.75
            found = found[found[:, 3] < share]
    if (found[:, 2] % 1).any():
        raise InputError(f"{raster.name} is not a class raster: it must hold whole numbers.")
    keys = np.column_stack([found[:, :2] // _RASTER_SITE, found[:, 2]])
    squares, sites = np.unique(keys, axis=0, return_inverse=True)
    sites = sites.ravel()  # NumPy 2.0.0 gives a column
    names = {code: entry.name for code, entry in read_classes(raster).items()}
    labels = pd.Series([names.get(code, str(int(code))) for code in squares[:, 2].tolist()], dtype=object)
    return clean_labels(labels, spellings), (found[:, 0].astype(np.intp), found[:, 1].astype(np.intp), sites)
