"""Reference labels, and the pairs of mapped and true labels that an assessment rests on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.accuracy.options import AssessOptions
from landloom.core.arrays import Array, Mask
from landloom.core.crs import metric_crs, to_metric, with_crs
from landloom.core.errors import InputError, listed
from landloom.core.legend import label_key
from landloom.core.options import from_pairs
from landloom.core.summary import Summary
from landloom.io.headings import heading_key
from landloom.io.labels import LABEL_COLUMNS, as_text, clean_labels, titles_as_names
from landloom.io.tables import find_column, require_column, respelt
from landloom.io.vectors import table_shapes

DESIGNS = ("census", "random", "stratified")
SURE = "(always drawn)"  # the stratum of the regions that are so large that every sample has them


@dataclass(frozen=True)
class Pairing:
    """Mapped labels beside true ones.

    Attributes
    ----------
    pairs
        Columns ``mapped``, ``reference``, ``count`` (how many units the pair stands for) and ``area``
        (square metres; NaN where there is none). Where they apply, ``row`` and ``line`` are positions
        in the map and in the reference table.
    unit
        ``rows`` of a vector map, ``points`` that fell on the map, or ``pixels``.
    blocks
        The same columns for blocks of pixels, if those are scored too.
    """

    pairs: pd.DataFrame
    unit: str
    blocks: pd.DataFrame | None = None


@dataclass(frozen=True)
class Reference:
    """A table or a layer of true labels, numbered from 0."""

    table: pd.DataFrame
    column: str
    name: str
    crs: str | None

    @classmethod
    def open(cls, table: pd.DataFrame, name: str, options: AssessOptions) -> "Reference":
        """Find the label column, and check that it holds something."""
        table = respelt(table)
        if options.column:
            column = require_column(table, options.column, name)
        elif (column := find_column(table, "reference", *LABEL_COLUMNS)) is None:
            raise InputError(
                f"Say with --column where {name} has the true labels. It has {listed(table.columns, 30)}."
            )
        if "sample_format" in table or {"design", "row"} <= set(table):
            # A spreadsheet's row of totals has sums in a sample's numbers, but no design and no label.
            stated = table[[one for one in ("design", "stratum", column) if one in table]]
            table = table[stated.apply(as_text).notna().any(axis=1)]
        reference = cls(table.reset_index(drop=True), column, name, options.crs)
        if reference.labels.isna().all():
            raise InputError(f"The column {column!r} of {name} is empty. Fill in each row's true class.")
        return reference

    @cached_property
    def labels(self) -> pd.Series:
        """Each row's label, or NA."""
        return as_text(self.table[self.column])

    @cached_property
    def shapes(self) -> gpd.GeoSeries | None:
        """Each row's shape. Read on demand, since a join by id needs no CRS."""
        return shapes_of(self.table, self.name, self.crs)

    @cached_property
    def design(self) -> str | None:
        """The design that the table states in its column `design`."""
        if "sample_format" in self.table:
            return "stratified"
        if "design" not in self.table:
            return None
        stated = as_text(self.table["design"]).dropna().map(heading_key).unique().tolist()
        return stated[0] if len(stated) == 1 and stated[0] in DESIGNS else None

    def repeats(self, keys: pd.DataFrame, summary: Summary) -> Mask:
        """Which rows should not count, because another has the same `keys` and so tests the same thing.

        Of rows that agree, one counts. Rows that disagree give no true label, so none of them does.
        """
        units = keys.assign(label=self.labels.map(label_key, na_action="ignore")).dropna()
        copies = units.duplicated()
        disputed = units.groupby(list(keys)).label.transform("nunique") > 1
        summary.skip_rows("reference rows that repeat another", units.index[copies & ~disputed].to_numpy())
        summary.skip_rows("reference rows that disagree about one place", units.index[disputed].to_numpy())
        return np.asarray(self.labels.index.isin(units.index[copies | disputed]))


def places(shapes: Array) -> pd.DataFrame:
    """What equal shapes in metres share: their centre and area, to a centimetre. NaN for no shape."""
    centres = shapely.bounds(shapely.centroid(shapes))[:, :2]
    return pd.DataFrame(np.column_stack([centres, shapely.area(shapes)]).round(2), columns=["x", "y", "size"])


def in_metres(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """Shapes in an equal-area projection. Only areas are measured here, so they may span continents."""
    return to_metric(shapes, metric_crs(shapes))


def shapes_of(table: pd.DataFrame, name: str, crs: str | None) -> gpd.GeoSeries | None:
    """The shapes of a layer, or of a table with coordinates, with a CRS; None if there are none."""
    shapes = table.geometry if isinstance(table, gpd.GeoDataFrame) else table_shapes(table, name, crs)
    if shapes is None or shapes.isna().all():
        return None
    return with_crs(shapes, crs, name)


def are_polygons(shapes: Any) -> bool:
    """Whether most shapes have an area; the others are taken as points."""
    dimensions = shapely.get_dimensions(shapes.to_numpy())
    return bool(2 * (dimensions == 2).sum() > (dimensions >= 0).sum())


def in_map_terms(
    labels: pd.Series,
    classes: list[str],
    codes: Mapping[int, str],
    titles: Mapping[str, str],
    options: AssessOptions,
) -> pd.Series:
    """Spell reference labels as the map does. Numbers that name no class stand for a raster's codes."""
    recoded = {label_key(old): new for old, new in from_pairs(options.recode).items()}
    labels = labels.map({label: recoded.get(label_key(label), label) for label in labels.dropna().unique()})
    labels = titles_as_names(clean_labels(labels, classes), titles, classes)
    found = set(labels.dropna())
    if found <= {"0", "255"} and set(codes) == {0, 1}:  # a mask saved as a picture
        return labels.map({"0": codes[0], "255": codes[1]})
    if found.isdisjoint(classes):
        labels = labels.replace({str(code): name for code, name in codes.items()})
    return labels
