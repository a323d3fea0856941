"""Numbers and statements, worded once for the sheet, the page and the report."""

import json
from collections.abc import Mapping
from typing import Any

from landloom.core.summary import Summary

NO_EVIDENCE = "No evidence"
MISSING = "\N{EN DASH}"


def percent(share: float | None, digits: int = 0) -> str:
    """A share as a percentage, which is never rounded to nothing; a dash if there is none.

    Examples
    --------
    >>> percent(0.256), percent(0.001), percent(0)
    ('26%', '<1%', '0%')
    """
    if share is None or share != share:
        return MISSING
    least = 10.0**-digits
    return f"<{least:g}%" if 0 < 100 * share < least / 2 else f"{100 * share:.{digits}f}%"


def area(square_metres: float) -> str:
    """An area in the unit that suits it.

    Examples
    --------
    >>> area(830), area(52_000), area(23_400_000)
    ('830 m²', '5.2 ha', '23.4 km²')
    """
    if square_metres < 10_000:
        return f"{square_metres:,.0f} m²"
    value, unit = (square_metres / 1e4, "ha") if square_metres < 1e7 else (square_metres / 1e6, "km²")
    return f"{value:,.{int(value < 100)}f} {unit}"


def accuracy_statement(figures: Mapping[str, Any]) -> str:
    """One sentence on how far a map can be trusted, from its summary's figures."""
    scores = figures.get("cross_validation")
    if not isinstance(scores, Mapping) or scores.get("overall_accuracy") is None:
        return "The accuracy of this map is unknown: it has not been measured."
    known = f" on {scores['n']:,} known labels" if "n" in scores else ""
    text = f"Spatially cross-validated accuracy{known}: {_accuracies(scores)}"
    baseline = scores.get("baseline") or {"overall_accuracy": scores.get("majority_accuracy")}
    if baseline.get("overall_accuracy") is None:
        return f"{text}."
    return f"{text} (the commonest class everywhere: {_accuracies(baseline)})."


def assessed_statement(figures: Mapping[str, Any]) -> str:
    """The same, from the summary of an assessment."""
    return f"Accuracy, {figures['method']} (n = {figures['n']:,}): {_accuracies(figures)}."


def _accuracies(scores: Mapping[str, Any]) -> str:
    def worded(key: str) -> str:
        margin = scores.get(f"{key}_ci95")
        return percent(scores[key]) + (f" ± {percent(margin).rstrip('%')}" if margin else "")

    if scores.get("area_weighted_accuracy") is None:
        return worded("overall_accuracy")
    return f"{worded('overall_accuracy')} by count, {worded('area_weighted_accuracy')} by area"


def raster_tags(title: str, summary: Summary) -> dict[str, str]:
    """What a class raster says of itself, so that `draw` can say it too."""
    statement = accuracy_statement(summary.figures)
    return {"TITLE": title, "ACCURACY": statement, "CREDITS": json.dumps(summary.credits)}
