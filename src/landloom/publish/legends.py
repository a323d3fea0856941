"""Legends for data that brings none: its labels as classes, or its numbers in ranges."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd

from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.legend import MAX_CLASSES, Legend, load_legend
from landloom.io.labels import clean_labels

# Dark to light, so that the order shows to colour-blind readers too.
RAMP = ("#2a1a5e", "#34468c", "#2f74a0", "#2f9e9a", "#5cc17c", "#b3da5e", "#fbf08a")


def legend_of_ranges(values: Array, title: str) -> tuple[Legend, Array]:
    """Equal ranges with round limits, over all but the extreme values; and those limits."""
    low, high = np.percentile(values[:: 1 + len(values) // 200_000], [1, 99]).tolist()
    spread = high - low if high - low > 1e-7 * abs(high) else 0  # less is rounding error
    rough = (spread or abs(high) or 1) / (len(RAMP) - 1)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 2.5, 5, 10) if size * power >= rough)
    first = math.floor(low / step) + 1
    breaks = np.arange(first, max(math.ceil(high / step), first + 1))[: len(RAMP) - 1] * step
    limits = [f"{limit:,.10g}" for limit in breaks]
    names = [f"under {limits[0]}", *(f"{a} to {b}" for a, b in pairwise(limits)), f"{limits[-1]} and over"]
    shades = np.linspace(0, len(RAMP) - 1, len(names)).round().astype(int)
    classes = {name: {"colour": RAMP[shade]} for name, shade in zip(names, shades, strict=True)}
    return Legend.parse({"title": title[:1].upper() + title[1:], "classes": classes}), breaks


def legend_of_column(values: pd.Series, legend: Legend | None, name: str) -> tuple[Legend, pd.Series]:
    """A legend for a column, and the column in that legend's names."""
    if pd.api.types.is_float_dtype(values) and (values.dropna() % 1 != 0).any():
        numbers = values.to_numpy(float, na_value=np.nan)
        legend, breaks = legend_of_ranges(numbers[np.isfinite(numbers)], str(values.name))
        names = np.array(legend.names)[np.searchsorted(breaks, numbers, side="right")]
        return legend, pd.Series(names, values.index, dtype="str").where(np.isfinite(numbers))
    labels = clean_labels(values, legend.names if legend else ())
    if labels.nunique() > MAX_CLASSES:
        raise InputError(
            f"{values.name} in {name} has {labels.nunique():,} different values, and a map has at most "
            f"{MAX_CLASSES} classes. Choose another column with --column."
        )
    if legend is None and labels.isna().all():
        legend = load_legend("urban")
    names = sorted(labels.dropna().unique())
    return legend.extended(names) if legend else Legend.from_names(names), labels
