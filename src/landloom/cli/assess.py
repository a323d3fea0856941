"""`landloom assess`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from landloom.accuracy.options import AssessOptions
from landloom.cli.common import FLAGS, Json, RunFlags, given, report

WIDEST_MATRIX = 20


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
        Also write a report (.html), the summary (.json) or the table of classes, or with --by of
        districts (.csv).
    """
    from landloom.api.accuracy import assess

    result = assess(map, reference, output, **given(options, run))
    if not json:
        _print_scores(result.summary.method, result.summary.figures)
    report(result.summary if json else replace(result.summary, figures={}), result.outputs, as_json=json)


def _print_scores(method: str, figures: dict[str, Any]) -> None:
    from landloom.publish.report.districts import district_table
    from landloom.publish.report.scores import class_table, overall_table

    intervals = " Intervals are 95%." if figures["overall_accuracy_ci95"] else ""
    print(f"Scores {method}; n = {figures['n']:,}.{intervals}")
    for table in (overall_table(figures), class_table(figures, {}, {})):
        _print_table([table.headings, *table.rows])
    names, counts = figures["confusion"]["classes"], figures["confusion"]["counts"]
    if len(names) <= WIDEST_MATRIX:
        rows = [[f"{i + 1} {name}", *(f"{n:,.0f}" for n in counts[i])] for i, name in enumerate(names)]
        _print_table([["reference \\ map", *(str(i + 1) for i in range(len(names)))], *rows])
    if (table := district_table(figures, {})).rows:
        _print_table([table.headings, *table.rows])


def _print_table(rows: list[list[str]]) -> None:
    first, *others = (max(len(cell) for cell in column) for column in zip(*rows, strict=True))
    print()
    for name, *cells in rows:
        print(
            name.ljust(first),
            *(cell.rjust(width) for cell, width in zip(cells, others, strict=True)),
            sep="  ",
        )
