"""The accuracy tables of a report, from the figures of an assessment or a cross-validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from landloom.core.percentages import MISSING
from landloom.publish.wording import baseline_of, share_of

Figures = Mapping[str, Any]
Cell = Callable[[Figures, str], str]
hectares = "{:,.1f}".format


@dataclass(frozen=True)
class TextTable:
    """Text in rows.

    `colours` puts a swatch (None is hatched) beside a row's first cell, by that text. `terms` explains
    headings and first cells.
    """

    headings: list[str]
    rows: list[list[str]]
    colours: Mapping[str, str | None] = field(default_factory=dict)
    terms: Mapping[str, str] = field(default_factory=dict)


def with_margin(figures: Figures, key: str) -> str:
    """Hectares and half their interval. One that would pass 0 or the whole area is given by its ends."""
    if (value := figures.get(key)) is None:
        return MISSING
    if not (margin := figures.get(f"{key}_ci95")):
        return hectares(value)
    low, high = max(value - margin, 0), min(value + margin, figures.get("assessed_ha") or np.inf)
    if (low, high) == (value - margin, value + margin):
        return f"{hectares(value)} ± {hectares(margin)}"
    return f"{hectares(value)} ({hectares(low)} to {hectares(high)})"


def class_entries(figures: Figures) -> dict[str, Figures]:
    """Each class's figures, with the whole area, which none can exceed."""
    whole = {"assessed_ha": figures.get("assessed_ha")}
    return {name: {**entry, **whole} for name, entry in (figures.get("classes") or {}).items()}


def _formatted(pattern: str) -> Cell:
    return lambda figures, key: MISSING if figures.get(key) is None else pattern.format(figures[key])


_score = _formatted("{:.2f}")
# By key: the title, how a cell is worded, and what the term means.
OVERALL: dict[str, tuple[str, Cell, str]] = {
    "overall_accuracy": ("Accuracy by count", share_of, "How many of the labels are right."),
    "area_weighted_accuracy": ("Accuracy by area", share_of, "How much of the ground is labelled right."),
    "accuracy_with_unlabelled_as_wrong": (
        "With unlabelled rows as wrong",
        share_of,
        "The accuracy by count if a missing label is a mistake.",
    ),
    "macro_f1": (
        "Macro-F1",
        _score,
        "The mean of the classes' F1, so a rare class counts as much as any. 1 is best.",
    ),
    "kappa": ("Kappa", _score, "Agreement beyond chance: 0 is chance, 1 is perfect."),
    "mean_iou": (
        "Mean IoU",
        _score,
        "How far each class as mapped overlaps the true one, on average. 1 is best.",
    ),
    "block_accuracy": (
        "Accuracy of blocks",
        share_of,
        "How many squares of pixels have the right main class.",
    ),
    "block_mean_iou": ("Mean IoU of blocks", _score, "The same overlap, for those squares."),
    "calibration_error": (
        "Expected calibration error",
        _score,
        "The usual gap between the map's confidence and how often it is right. 0 is best.",
    ),
}
BY_CLASS: dict[str, tuple[str, Cell, str]] = {
    "support": ("Reference", _formatted("{:,.0f}"), "how many true examples were checked"),
    "precision": ("Precision (user's)", share_of, "where the map says this class, how often it is right"),
    "recall": ("Recall (producer's)", share_of, "of all that truly is this class, how much the map found"),
    "f1": ("F1", _score, "precision and recall in one number, from 0 to 1"),
    "mapped_ha": ("Mapped ha", with_margin, "the area that the map predicts"),
    "area_ha": ("True ha", with_margin, "the area by the reference"),
    "known_ha": (
        "Plus known ha",
        with_margin,
        "the area whose labels were given to the map, which is in neither",
    ),
}


def overall_table(figures: Figures) -> TextTable:
    """The map's scores, beside those of giving everything the commonest class."""
    shown = {key: how for key, how in OVERALL.items() if figures.get(key) is not None}
    rows = [
        [title, cell(figures, key), cell(baseline_of(figures), key)]
        for key, (title, cell, _) in shown.items()
    ]
    terms = {title: meaning for title, _, meaning in shown.values()}
    return TextTable(["Measure", "This map", "Commonest class everywhere"], rows, terms=terms)


def class_table(figures: Figures, titles: Mapping[str, str], colours: Mapping[str, str]) -> TextTable:
    """Each class's scores and areas, in the columns that any class has."""
    classes = class_entries(figures)
    shown = {
        key: how for key, how in BY_CLASS.items() if any(e.get(key) is not None for e in classes.values())
    }
    rows = [
        [titles.get(name, name), *(cell(entry, key) for key, (_, cell, _) in shown.items())]
        for name, entry in classes.items()
    ]
    terms = {title: meaning for title, _, meaning in shown.values()}
    return TextTable(["Class", *terms], rows, colours, terms)


def source_table(figures: Figures) -> TextTable:
    """How much each score falls when one source is left out."""
    without = figures.get("without") or {}
    keys = [key for key in OVERALL if key in figures and any(key in scores for scores in without.values())]

    def gain(key: str, scores: Figures) -> str:
        if figures[key] is None or scores.get(key) is None:
            return MISSING
        change = figures[key] - scores[key]
        return f"{100 * change:+z.1f} points" if OVERALL[key][1] is share_of else f"{change:+z.2f}"

    rows = [[name.capitalize(), *(gain(key, scores) for key in keys)] for name, scores in without.items()]
    return TextTable(["Source", *(OVERALL[key][0] for key in keys)], rows)


def matrix(figures: Figures, titles: Mapping[str, str]) -> dict[str, Any] | None:
    """The confusion matrix, a row for each reference class, each cell with its share of the row."""
    if not figures.get("confusion"):
        return None
    names = [titles.get(name, name) for name in figures["confusion"]["classes"]]
    counts = np.array(figures["confusion"]["counts"], dtype=float)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    rows = [
        (name, list(zip(counts[i], shares[i], strict=True)), counts[i].sum()) for i, name in enumerate(names)
    ]
    totals = [*counts.sum(axis=0), counts.sum()]
    digits = sum(max(len(f"{total:,.0f}"), 3) + 1.5 for total in totals)  # how wide it is, with its gaps
    return {"names": names, "rows": rows, "totals": totals, "digits": digits}
