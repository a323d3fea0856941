"""Set up a map: its regions, their known labels and folds, and its legend."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Indices
from landloom.core.crs import to_metric
from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend, choose_legend
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.fusion.options import RegionOptions
from landloom.io import osm
from landloom.io.labels import as_text, clean_labels
from landloom.io.tables import find_column, require_column
from landloom.io.vectors import read_rows, read_vector, repair_polygons
from landloom.learning.folds import spatial_folds
from landloom.regions.outlines import centres

MAX_REGIONS = 2_000_000


def read_regions(options: RegionOptions, summary: Summary) -> tuple[Any, Any]:
    """The regions' rows as they came, or as blocks of an extract, and their repaired shapes in metres."""
    name = name_of(options.path, "The table of regions")
    if osm.is_extract(options.path):
        from landloom.regions.blocks import make_blocks

        clip = (
            None
            if options.clip is None
            else read_vector(options.clip, crs=options.crs, encoding=options.encoding)
        )
        rows = make_blocks(str(options.path), clip=clip, max_area=options.max_area, tidy=options.tidy)
        summary.credit(osm.CREDIT)
    elif options.clip is not None:
        raise InputError(f"clip cuts the blocks of an OpenStreetMap extract, and {name} is not one.")
    else:
        rows = read_vector(
            options.path,
            layer=options.layer,
            crs=options.crs,
            encoding=options.encoding,
            option="--layer",
            most=MAX_REGIONS,
        )
    shapes = repair_polygons(to_metric(rows.geometry), summary, "regions")
    if shapes.isna().all():
        raise InputError(
            f"{name} has no polygons. Give parcels, blocks or zones, or an OpenStreetMap extract."
        )
    return rows, shapes


def study_legend(asked: Any, known: pd.Series, examples: Iterable[Any], summary: Summary) -> Legend:
    """The legend asked for, else that of the examples, else `urban`; with any known class that it lacks."""
    legend = choose_legend(asked, examples)
    if extra := sorted(set(clean_labels(known, legend.names).dropna()) - set(legend.names)):
        summary.note(f"Known labels that the legend lacked were added to it as classes: {listed(extra)}.")
    return legend.extended(extra)


def are_corrections(known: Any) -> bool:
    """Whether a table of known labels came from a map's page. It then need not name every class."""
    table = read_rows(known) if isinstance(known, Path | pd.DataFrame) else pd.DataFrame()
    return all(find_column(table, name) for name in ("row", "label", "origin"))


def folds_for(rows: Any, shapes: Any, known: pd.Series, column: str | None, seed: int) -> Indices:
    """A fold for each known region, from a column or else by compact blocks; -1 for the others."""
    folds = np.full(len(shapes), -1, dtype=np.intp)
    given = (known.notna() & shapes.notna()).to_numpy()
    if column is not None:
        # Known regions with an empty cell make a fold of their own.
        names = as_text(rows[require_column(rows, column, "The table of regions")]).fillna("")
        folds[given] = pd.factorize(names[given], sort=True)[0]
        if not 2 <= folds.max() + 1 <= 100:
            raise InputError(
                f"The column {column!r} must give the known regions 2 to 100 folds, not {folds.max() + 1:,}."
            )
    elif given.any():
        folds[given] = spatial_folds(centres(shapes.to_numpy()[given]), known[given].to_numpy(), seed=seed)
    return folds
