"""report.html and the page of an assessment: what an analyst needs to defend a map, in one file."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from landloom.core.evidence import Evidence
from landloom.core.summary import Summary, plain, worded_figures
from landloom.io.output import atomic
from landloom.publish.content import Content, Rows
from landloom.publish.privacy import file_name, without_folders
from landloom.publish.report import brief, districts, scores, tables
from landloom.publish.templates import data_url, render
from landloom.publish.wording import NEAR_LABELS, counted

TEMPLATE = "publish/report/assets/report.html"
MAX_LISTED = 200
# These figures have sections of their own.
SHOWN_ELSEWHERE = ("classes", "decided_by", "regions", "labelled", "known", "means", "unused")
UNITS = {"rows": "the map's predictions", "points": "all places on the map", "pixels": "the pixels"}


def render_report(
    content: Content,
    png: bytes,
    summary: Summary,
    table: Any,
    evidence: Sequence[Evidence],
    inputs: Mapping[str, Any],
) -> bytes:
    """The report of a map of regions, with its sheet as `png`. `inputs` are its data, by their roles."""
    rows = content.picture
    assert isinstance(rows, Rows)
    titles = {entry.name: entry.title for entry in content.classes}
    figures = plain(summary.figures)
    validation = figures.get("cross_validation") or figures.get(NEAR_LABELS) or {}
    regions = table[~rows.networks]
    known = (regions["decided_by"] == "known").to_numpy(bool, na_value=False)
    confidence = regions[~known].groupby("label")["confidence"].mean().to_dict()
    layers = {e.source: found for e in evidence if (found := tables.layer_matches(e, titles))}
    own = {
        key: value
        for key, value in figures.items()
        if not (isinstance(value, dict) or "accuracy" in key or key.removeprefix("matched_in_") in layers)
    }
    parts = [
        ("The map", summary, own),
        *((e.source.capitalize(), e.summary, e.summary.figures) for e in evidence),
    ]
    opening = {
        "How often it is right": _accuracy_in_brief(validation, NEAR_LABELS in figures, known.sum()),
        "What not to trust": (
            brief.weak_classes(validation, titles)
            if validation
            else brief.doubtful_classes(content, confidence)
        ),
        "How much of each use": brief.mapped_areas(content),
        "Made from": _made_from(inputs),
    }
    return render(
        TEMPLATE,
        title=content.title,
        content=content,
        opening=opening,
        sheet=data_url(png, "png"),
        areas=tables.area_table(content, regions, confidence),
        districts=districts.district_table(figures, titles),
        coverage=tables.coverage_table(rows, table, evidence, figures.get("share_of_evidence_unused", {})),
        layers=layers,
        methods=[(name, without_folders(part.method), _worded(found)) for name, part, found in parts],
        photographers=_photographers(evidence),
        **_accuracy(validation, titles, {entry.title: entry.colour for entry in content.classes}),
        **_remarks([part for _, part, _ in parts]),
    )


def write_assessment(
    path: str | Path, summary: Summary, name: str, reference: str | None, titles: Mapping[str, str]
) -> None:
    """Write the report of `assess` on the map `name`, whole or not at all."""
    figures = plain(summary.figures)
    things = UNITS.get(figures.get("unit"), UNITS["rows"]) + " that were checked" * (
        not figures.get("design")
    )
    checked = f" This rests on {figures['n']:,} checked {figures.get('unit', 'rows')}."
    opening = {
        "How often it is right": brief.how_often_right(figures, things) + checked,
        "What not to trust": brief.weak_classes(figures, titles),
        "How much of each use": brief.true_areas(figures, titles),
        "Made from": _made_from({"map": name, "reference": reference}),
    }
    page = render(
        TEMPLATE,
        title=f"Accuracy of {file_name(name)}",
        opening=opening,
        method=summary.method,
        districts=districts.district_table(figures, titles),
        **_accuracy(figures, titles, {}),
        **_remarks([summary]),
    )
    with atomic(path) as draft:
        draft.write_bytes(page)


def _accuracy_in_brief(validation: scores.Figures, near_labels: bool, known: int) -> str:
    given = f" Labels were given for {counted(known, 'region')}, and kept as they were." if known else ""
    if not validation:
        return f"The accuracy of this map is unknown: it has not been measured.{given}"
    test = " This was tested by hiding the given labels, one district at a time, and predicting them."
    if near_labels:
        start = "The accuracy of the whole map is unknown, since the given labels lie in only part of it."
        return f"{start} There, {brief.how_often_right(validation, 'the predictions')}{given}{test}"
    return brief.how_often_right(validation, "the predicted regions") + given + test


def _made_from(inputs: Mapping[str, Any]) -> str:
    """Each input by its file's name alone."""

    def name(source: Any) -> str:
        if isinstance(source, list | tuple):
            return brief.joined(map(name, source))
        return file_name(source) if isinstance(source, str | Path) else "data given from Python"

    parts = [f"{name(source)} ({role})" for role, source in inputs.items() if source is not None]
    return "; ".join(parts) + "." * bool(parts)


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


def _remarks(summaries: Sequence[Summary]) -> dict[str, Any]:
    """What was skipped and noted, once, though a map's summary may repeat its sources'."""
    skipped: dict[tuple[str, int], list[str]] = {}
    for summary in summaries:
        for reason, items in summary.skipped.items():
            names = [file_name(item) if "." in item else item for item in items[:MAX_LISTED]]
            skipped.setdefault((without_folders(reason), len(items)), names)
    notes = dict.fromkeys(without_folders(note) for summary in summaries for note in summary.notes)
    return {"skipped": skipped, "notes": list(notes)}


def _photographers(evidence: Sequence[Evidence]) -> list[tuple[str, list[str]]]:
    """The owners of the licensed photos that were used, by licence."""
    details = [e.details for e in evidence if e.details is not None and "owner" in e.details]
    if not details:
        return []
    photos = pd.concat(details).reindex(columns=["owner", "licence"]).astype("str").dropna().drop_duplicates()
    return [(licence, sorted(owners)) for licence, owners in photos.groupby("licence")["owner"]]


def _worded(figures: Mapping[str, Any]) -> list[tuple[str, str]]:
    rest = {key: value for key, value in figures.items() if key not in SHOWN_ELSEWHERE}
    return [(name.capitalize(), without_folders(words)) for name, words in worded_figures(rest)]
