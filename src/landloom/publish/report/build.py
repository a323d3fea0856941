"""report.html: what an analyst needs to defend a map. It is one file, and prints well."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Mask
from landloom.core.evidence import Evidence
from landloom.core.summary import Summary, plain, worded_figures
from landloom.io.output import atomic
from landloom.publish.content import Content, Rows
from landloom.publish.report import scores
from landloom.publish.report.scores import Table
from landloom.publish.templates import data_url, render
from landloom.publish.wording import MISSING, NO_EVIDENCE, percent

MAX_LISTED = 200
# The folders above a file's own would tell a reader the analyst's user name and the like.
FOLDERS = re.compile(r"(?<![^\s(])(?:[A-Za-z]:)?[/\\](?:[^/\\\n,;:]+[/\\])+(?=[^/\\\n,;:]+[/\\])")


def render_report(
    content: Content, png: bytes, summary: Summary, table: Any, evidence: Sequence[Evidence]
) -> bytes:
    """The report of a map of regions, with its sheet as `png`."""
    titles = {entry.name: entry.title for entry in content.classes}
    colours = {entry.title: entry.colour for entry in content.classes}
    figures = plain(summary.figures)
    validation = figures.pop("cross_validation", None) or {}
    parts = [("The map", summary, figures)]
    parts += [(e.source.capitalize(), e.summary, e.summary.figures) for e in evidence]
    return render(
        "report.html",
        title=content.title,
        content=content,
        sheet=data_url(png, "png"),
        areas=_area_table(content, table),
        coverage=_coverage_table(content, table, evidence),
        methods=[(name, _private(own.method), _worded(found)) for name, own, found in parts],
        photographers=_photographers(evidence),
        **_accuracy(validation, titles, colours),
        **_remarks([own for _, own, _ in parts]),
    )


def write_assessment(path: str | Path, summary: Summary, name: str) -> None:
    """Write the report of `assess`, whole or not at all."""
    accuracy = _accuracy(plain(summary.figures), {}, {})
    page = render(
        "report.html", title=f"Accuracy of {name}", method=summary.method, **accuracy, **_remarks([summary])
    )
    with atomic(path) as draft:
        draft.write_bytes(page)


def _accuracy(
    figures: scores.Figures, titles: Mapping[str, str], colours: Mapping[str, str]
) -> dict[str, Any]:
    return {
        "today": date.today(),
        "figures": figures,
        "overall": scores.overall_table(figures),
        "by_class": scores.class_table(figures, titles, colours),
        "by_source": scores.source_table(figures),
        "matrix": scores.matrix(figures, titles),
    }


def _area_table(content: Content, table: Any) -> Table:
    """Each class's count and area. Known labels are left out of the mean confidence."""
    mapped = table[table["decided_by"].astype("str") != "known"]
    means = mapped.groupby("label")["confidence"].mean()
    counts, areas = (np.append(values, values.sum()) for values in (content.counts, content.areas))
    columns = {
        "Class": [*(entry.title for entry in content.classes), NO_EVIDENCE, "Total"],
        "Code": [*(entry.code for entry in content.classes), "", ""],
        "Regions": [f"{count:,}" for count in counts],
        "Area (ha)": [f"{area / 1e4:,.1f}" for area in areas],
        "Share": [percent(share, 1) for share in (*content.shares, 1)],
        "Mean confidence": [
            *(percent(means.get(entry.name)) for entry in content.classes),
            MISSING,
            percent(mapped["confidence"].mean()),
        ],
    }
    if not content.caption.scheme:
        del columns["Code"]
    colours = {NO_EVIDENCE: None, **{entry.title: entry.colour for entry in content.classes}}
    return Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], colours)


def _coverage_table(content: Content, table: Any, evidence: Sequence[Evidence]) -> Table:
    areas = content.picture.areas if isinstance(content.picture, Rows) else np.ones(len(table))
    deciders = table["decided_by"].astype("str")
    seen = {source.source: _reached(source) for source in evidence}
    if (known := (deciders == "known").to_numpy()).any():
        seen["known"] = known
    decided = deciders.value_counts()
    rows = []
    for name in dict.fromkeys([*seen, *decided.index]):
        cells = [MISSING] * 3
        if (saw := seen.get(name)) is not None:
            cells = [
                f"{saw.sum():,}",
                percent(saw.mean()),
                percent(areas[saw].sum() / max(areas.sum(), 1e-9)),
            ]
        rows.append(
            ["Known labels" if name == "known" else name.capitalize(), *cells, f"{decided.get(name, 0):,}"]
        )
    return Table(["Source", "Regions seen", "Share of regions", "Share of area", "Regions decided"], rows)


def _reached(evidence: Evidence) -> Mask:
    """A layer whose values name no class has no opinion of a region, yet is learned from there."""
    reached = evidence.coverage > 0
    if evidence.details is not None:
        reached[evidence.details["region"].to_numpy(int)] = True
    return reached


def _remarks(summaries: Sequence[Summary]) -> dict[str, Any]:
    """What was skipped and noted, once, though a map's summary may repeat its sources'."""
    skipped: dict[tuple[str, int], list[str]] = {}
    for summary in summaries:
        for reason, items in summary.skipped.items():
            skipped.setdefault(
                (_private(reason), len(items)), [_private(item) for item in items[:MAX_LISTED]]
            )
    notes = dict.fromkeys(_private(note) for summary in summaries for note in summary.notes)
    return {"skipped": skipped, "notes": list(notes)}


def _photographers(evidence: Sequence[Evidence]) -> list[tuple[str, list[str]]]:
    """The owners of the photos that were used, by licence."""
    tables = [e.details for e in evidence if e.details is not None and "owner" in e.details]
    if not tables:
        return []
    photos = pd.concat(tables).reindex(columns=["owner", "licence"]).astype("str").dropna(subset="owner")
    by_licence = photos.fillna("licence not stated").drop_duplicates().groupby("licence")["owner"]
    return [(licence, sorted(owners)) for licence, owners in by_licence]


def _worded(figures: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name.capitalize(), _private(words)) for name, words in worded_figures(figures)]


def _private(text: str) -> str:
    return FOLDERS.sub("…/", text)
