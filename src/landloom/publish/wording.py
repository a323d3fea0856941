"""Numbers and statements, worded once for the sheet, the page and the report."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from landloom.core.legend import Legend
from landloom.core.options import is_url, relative_path
from landloom.core.percentages import percent_with_margin
from landloom.core.summary import Summary

NO_LABEL = "No label"
NEAR_LABELS = "cross_validation_near_labels"  # scores that do not hold for the whole map
# XML cannot hold these, even escaped.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Text without control characters."""
    return _CONTROLS.sub("", text)


def area(square_metres: float) -> str:
    """An area in the unit that suits it.

    Examples
    --------
    >>> area(830), area(52_000), area(23_400_000)
    ('830 m²', '5.2 ha', '2,340 ha')
    """
    if square_metres < 10_000:
        return f"{square_metres:,.0f} m²"
    value, unit = (square_metres / 1e4, "ha") if square_metres < 1e9 else (square_metres / 1e6, "km²")
    return f"{value:,.{int(value < 100)}f} {unit}"


def counted(count: float, noun: str) -> str:
    """A number and its noun, as in `1 region` or `1,200 regions`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def share_of(figures: Mapping[str, Any], key: str) -> str:
    """One of a summary's shares, with its interval if it has one."""
    return percent_with_margin(figures.get(key), figures.get(f"{key}_ci95"))


def baseline_of(figures: Mapping[str, Any]) -> Mapping[str, Any]:
    """The scores of giving every unit the commonest class."""
    return figures.get("baseline") or {"overall_accuracy": figures.get("majority_accuracy")}


def accuracy_statement(figures: Mapping[str, Any]) -> str:
    """One sentence on how far a map can be trusted, from its summary's figures."""
    if near := figures.get(NEAR_LABELS):
        there = f"Near its {near['n']:,} known labels: {_accuracies(near)}."
        return f"The accuracy of the whole map is unknown. {there}"
    scores = figures.get("cross_validation")
    if not isinstance(scores, Mapping) or scores.get("overall_accuracy") is None:
        return "The accuracy of this map is unknown: it has not been measured."
    known = f" on {scores['n']:,} known labels" if "n" in scores else ""
    text = f"Spatially cross-validated accuracy{known}: {_accuracies(scores)}"
    if (baseline := baseline_of(scores)).get("overall_accuracy") is None:
        return f"{text}."
    return f"{text} (the commonest class everywhere: {_accuracies(baseline)})."


def assessed_statement(figures: Mapping[str, Any]) -> str:
    """The same, from the summary of an assessment."""
    return f"Accuracy, {figures['method']} (n = {figures['n']:,}): {_accuracies(figures)}."


def _accuracies(scores: Mapping[str, Any]) -> str:
    by_count = share_of(scores, "overall_accuracy")
    if scores.get("area_weighted_accuracy") is None:
        return by_count
    return f"{by_count} by count, {share_of(scores, 'area_weighted_accuracy')} by area"


def raster_tags(
    title: str,
    summary: Summary,
    *,
    legend: Legend | None = None,
    image: Any = None,
    output: str | Path | None = None,
    options: Any = None,
) -> dict[str, str]:
    """What a class raster says of itself, so that `draw` can say it too.

    `image` is what was classified, read with `options`. Its path from `output` lets a page show the ground.
    """
    statement = accuracy_statement(summary.figures)
    tags = {"TITLE": title, "ACCURACY": statement, "CREDITS": json.dumps(summary.credits)}
    if legend is not None:
        tags["CLASS_TITLES"] = json.dumps({name: entry.title for name, entry in legend.classes.items()})
    parts = image if isinstance(image, list | tuple) else [image]
    if output and all(isinstance(part, str | Path) and not is_url(part) for part in parts):
        bands = {key: getattr(options, key, None) for key in ("bands", "sensor")}
        tags["IMAGE"] = json.dumps({"paths": [relative_path(p, Path(output).parent) for p in parts], **bands})
    return tags
