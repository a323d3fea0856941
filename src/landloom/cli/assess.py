"""`landloom assess`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from landloom.accuracy.options import AssessOptions
from landloom.cli.common import FLAGS, Json, RunFlags, given, report

WIDEST_MATRIX = 20
HEADLINES = {
    "overall_accuracy": "Overall accuracy",
    "area_weighted_accuracy": "Accuracy by area",
    "accuracy_with_unlabelled_as_wrong": "With unlabelled as wrong",
    "majority_accuracy": "Commonest class alone",
    "kappa": "Kappa",
    "macro_f1": "Macro-F1",
    "mean_iou": "Mean IoU",
    "block_accuracy": "Block accuracy",
    "block_mean_iou": "Block mean IoU",
    "calibration_error": "Calibration error",
}
BY_CLASS = {
    "precision": ("precision", ".3f"),
    "recall": ("recall", ".3f"),
    "f1": ("F1", ".3f"),
    "support": ("units", ",.0f"),
    "mapped_ha": ("mapped ha", ",.1f"),
    "area_ha": ("true ha", ",.1f"),
}


def command(
    map: str,
    reference: str | None = None,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    options: Annotated[AssessOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Score a map against reference labels.

    Example: landloom assess out/landuse.gpkg survey.csv --column use --id parcel_id

    Parameters
    ----------
    map
        Labelled regions, buildings or photos, or a class raster.
    reference
        A labelled sample, a table, points, polygons or a class raster; else --column is the map's own.
    output
        Also write a report (.html), the summary (.json) or the table of classes (.csv).
    """
    from landloom.jobs.accuracy import assess

    result = assess(map, reference, output, **given(options, run))
    if not json:
        _print_scores(result.summary.method, result.summary.figures)
    report(result.summary if json else replace(result.summary, figures={}), result.outputs, as_json=json)


def _print_scores(method: str, figures: dict[str, Any]) -> None:
    print(
        f"Scores {method}; n = {figures['n']:,}."
        + " Intervals are 95%." * bool(figures["overall_accuracy_ci95"])
    )
    _print_table(
        [
            [title, _cell(figures, key, ".3f")]
            for key, title in HEADLINES.items()
            if figures.get(key) is not None
        ]
    )
    classes = figures["classes"]
    shown = {
        key: how for key, how in BY_CLASS.items() if any(e.get(key) is not None for e in classes.values())
    }
    rows = [
        [name, *(_cell(entry, key, how[1]) for key, how in shown.items())] for name, entry in classes.items()
    ]
    _print_table([["class", *(title for title, _ in shown.values())], *rows])
    names, counts = figures["confusion"]["classes"], figures["confusion"]["counts"]
    if len(names) <= WIDEST_MATRIX:
        rows = [[f"{i + 1} {name}", *(f"{n:,.0f}" for n in counts[i])] for i, name in enumerate(names)]
        _print_table([["reference \\ map", *(str(i + 1) for i in range(len(names)))], *rows])


def _cell(entry: dict[str, Any], key: str, style: str) -> str:
    if entry.get(key) is None:
        return "-"
    margin = entry.get(f"{key}_ci95")
    return format(entry[key], style) + (f" ± {margin:{style}}" if margin else "")


def _print_table(rows: list[list[str]]) -> None:
    first, *others = (max(len(cell) for cell in column) for column in zip(*rows, strict=True))
    print()
    for name, *cells in rows:
        print(
            name.ljust(first),
            *(cell.rjust(width) for cell, width in zip(cells, others, strict=True)),
            sep="  ",
        )
