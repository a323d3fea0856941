"""The accuracy tables of a report, from the figures of an assessment or a cross-validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from landloom.publish.wording import MISSING, percent

Figures = Mapping[str, Any]
Style = Callable[[float], str]


@dataclass(frozen=True)
class Table:
    """Text in rows. `colours` puts a swatch (None is hatched) beside a row's first cell, by that text."""

    headings: list[str]
    rows: list[list[str]]
    colours: Mapping[str, str | None] = field(default_factory=dict)


SHARE: Style = partial(percent, digits=1)
SCORE: Style = "{:.3f}".format
HECTARES: Style = "{:,.1f}".format
OVERALL = {
    "overall_accuracy": ("Accuracy by count", SHARE),
    "area_weighted_accuracy": ("Accuracy by area", SHARE),
    "accuracy_with_unlabelled_as_wrong": ("With unlabelled rows as wrong", SHARE),
    "macro_f1": ("Macro-F1", SCORE),
    "kappa": ("Kappa", SCORE),
    "mean_iou": ("Mean IoU", SCORE),
    "block_accuracy": ("Accuracy of blocks", SHARE),
    "block_mean_iou": ("Mean IoU of blocks", SCORE),
    "calibration_error": ("Expected calibration error", SCORE),
}
BY_CLASS: dict[str, tuple[str, Style]] = {
    "support": ("Reference", "{:,.0f}".format),
    "precision": ("Precision (user's)", SHARE),
    "recall": ("Recall (producer's)", SHARE),
    "f1": ("F1", SCORE),
    "mapped_ha": ("Mapped ha", HECTARES),
    "area_ha": ("True ha", HECTARES),
    "known_ha": ("Plus known ha", HECTARES),
}


def cell(figures: Figures, key: str, style: Style) -> str:
    """A figure, with the half-width of its interval if it has one."""
    if figures.get(key) is None:
        return MISSING
    margin = figures.get(f"{key}_ci95")
    return style(figures[key]) + (f" ± {style(margin).rstrip('%')}" if margin else "")


def overall_table(figures: Figures) -> Table:
    """The map's scores, beside those of giving everything the commonest class."""
    baseline = figures.get("baseline") or {"overall_accuracy": figures.get("majority_accuracy")}
    rows = [
        [title, cell(figures, key, style), cell(baseline, key, style)]
        for key, (title, style) in OVERALL.items()
        if figures.get(key) is not None
    ]
    return Table(["Measure", "This map", "Commonest class everywhere"], rows)


def class_table(figures: Figures, titles: Mapping[str, str], colours: Mapping[str, str]) -> Table:
    """Each class's scores and areas, in the columns that any class has."""
    classes = figures.get("classes") or {}
    shown = {
        key: how for key, how in BY_CLASS.items() if any(e.get(key) is not None for e in classes.values())
    }
    rows = [
        [titles.get(name, name), *(cell(entry, key, style) for key, (_, style) in shown.items())]
        for name, entry in classes.items()
    ]
    return Table(["Class", *(title for title, _ in shown.values())], rows, colours)


def source_table(figures: Figures) -> Table:
    """How much each score falls when one source is left out."""
    without = figures.get("without") or {}
    keys = [key for key in OVERALL if key in figures and any(key in scores for scores in without.values())]

    def gain(key: str, scores: Figures) -> str:
        if figures[key] is None or scores.get(key) is None:
            return MISSING
        change = figures[key] - scores[key]
        return f"{100 * change:+z.1f} points" if OVERALL[key][1] is SHARE else f"{change:+z.3f}"

    rows = [[name.capitalize(), *(gain(key, scores) for key in keys)] for name, scores in without.items()]
    return Table(["Source", *(OVERALL[key][0] for key in keys)], rows)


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
    return {"names": names, "rows": rows, "totals": [*counts.sum(axis=0), counts.sum()]}
