"""What passes between the sources and the fusion, and the columns that a labelled table gains."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Indices, Mask
from landloom.core.known import KNOWN, KnownLabels
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.core.summary import Summary

ONE_OF = "one_of"  # the column that names the two classes which tie for a region


def either(first: str, second: str) -> str:
    """Two classes as the column `ONE_OF` names them."""
    return f"{first} or {second}"


@dataclass(frozen=True)
class Study:
    """What every source is told about the map being made.

    `regions` is a GeoSeries of valid polygons in metres, numbered from 0, with None for a row whose
    shape is unusable. `known` holds a class name or NA for each region, and `folds` a number: a source
    that learns from known labels must not let a region's evidence depend on its own fold's labels.
    `origin` is where each label came from, as `core.known` lists; None means that all are `known`.
    `rows` is the regions' own table, in which the column `id` names them, if the user said so.
    """

    regions: Any
    legend: Legend
    known: pd.Series
    folds: Indices
    run: Run
    origin: pd.Series | None = None
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    id: str | None = None

    @property
    def labels(self) -> KnownLabels:
        """The known labels with their origins."""
        return KnownLabels.of(self.known, KNOWN if self.origin is None else self.origin)

    @property
    def representative(self) -> Mask:
        """The regions whose labels stand for the place, and were not picked by looking at a map."""
        return self.labels.representative


@dataclass(frozen=True)
class FloorSpace:
    """Square metres of floor in each region. `by_class` and `undecided` add up to all of it."""

    by_class: pd.DataFrame
    """By the source's own classes."""
    undecided: Floats
    """Floor whose use is best judged by the use of the whole region."""
    ground: Floats
    """How much of the total is on the ground floor."""


@dataclass(frozen=True)
class Evidence:
    """What one source says about each region, a row for each.

    `likelihoods` has a column for each of the source's own classes, and rows that sum to 1. `coverage` runs
    from 0 (nothing: that row's likelihoods do not count) to 1 (enough to be taken at its word).
    `features` are numbers to learn from, NaN where unseen. `details` has a `region` column, and
    whatever helps a reader to check the evidence, such as its photos. `trust` is the chance that the source
    is right about a region that it covers whole; 1 means that its likelihoods are calibrated already.

    A source may also have `footprints`, as a GeoSeries in the regions' CRS, and a `backdrop`, a `Raster` to
    show under the map.

    Attributes
    ----------
    is_prior
        The likelihoods are each region's probabilities, base rates included, for other evidence to update.
    base_rates
        Any base rates that the likelihoods hold, in a table like theirs. Pooling counts base rates once.
    subclasses
        By own class, each region's shares of its finer classes, for legends that tell them apart.
    divisible
        The regions whose houses may hold one dwelling or several. No source's sight of a house decides that.
    includes
        The names of the extracts whose building tags and points this evidence has counted.
    refinement
        By the legend's classes, support that the prior has counted already. It only chooses among classes
        that the prior cannot tell apart.
    """

    source: str
    likelihoods: pd.DataFrame
    coverage: Floats
    features: pd.DataFrame
    summary: Summary = field(default_factory=Summary)
    details: pd.DataFrame | None = None
    trust: float = field(kw_only=True)
    footprints: Any = None
    backdrop: Any = None
    is_prior: bool = False
    base_rates: pd.DataFrame | None = None
    subclasses: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    divisible: Mask | None = None
    includes: tuple[str, ...] = ()
    refinement: pd.DataFrame | None = None
    floor_space: FloorSpace | None = None


def label_columns(probabilities: pd.DataFrame) -> pd.DataFrame:
    """`label`, `confidence`, `runner_up` and `p_<class>`. A row of NaN has no evidence, and no label."""
    values = probabilities.to_numpy(dtype=float)
    names = np.array([*probabilities.columns, None], dtype=object)
    # The extra column stands for "none", which is the runner-up where no other class is possible.
    padded = np.column_stack([np.nan_to_num(values, nan=-1), np.full(len(values), 1e-300)])
    first, second = np.argsort(-padded, axis=1, kind="stable")[:, :2].T
    labelled = first < values.shape[1]
    columns = {
        "label": pd.array(names[first], dtype="str"),
        "confidence": np.where(labelled, padded.max(axis=1), np.nan),
        "runner_up": pd.array(np.where(labelled, names[second], names[-1]), dtype="str"),
        **{f"p_{name}": values[:, i] for i, name in enumerate(probabilities.columns)},
    }
    return pd.DataFrame(columns, index=probabilities.index)


def with_columns(rows: Any, new: pd.DataFrame) -> Any:
    """A copy of `rows` with `new` beside it, by position. A column in the way becomes `<name>_input`."""
    # GeoPackage column names ignore case.
    arriving = {str(name).casefold() for name in new.columns}
    taken = arriving | {str(name).casefold() for name in rows.columns}
    renamed = {}
    for name in rows.columns:
        if str(name).casefold() in arriving:
            kept = f"{name}_input"
            while kept.casefold() in taken:
                kept += "_input"
            taken.add(kept.casefold())
            renamed[name] = kept
    return pd.concat([rows.rename(columns=renamed), new.set_axis(rows.index)], axis=1)
