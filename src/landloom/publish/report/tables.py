"""The tables of a map's report that need no reference: areas, coverage, and what a layer's values matched."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from landloom.core.arrays import Mask
from landloom.core.evidence import Evidence
from landloom.core.percentages import MISSING, percent
from landloom.publish.content import Content, Rows
from landloom.publish.report.scores import TextTable, hectares
from landloom.publish.wording import NO_LABEL

MOST_VALUES = 40
TERMS = {
    "Given": "how many of them had a known label, which the map kept",
    "Floor area (m²)": "estimated from the buildings, and shared out among the uses within each region",
    "Mean confidence": "the map's own probability for the labels that it predicted, not a measured accuracy",
    "Regions seen": "those of which the source has any evidence",
    "Evidence unused": "how much of what it found fits no class of this legend",
    "Regions decided": "those to whose label it gave the most support",
}


def area_table(content: Content, table: Any, confidence: Mapping[str, float]) -> TextTable:
    """Each class's count and area. `table` has the rows that count, and `confidence` each class's mean."""
    names = [entry.name for entry in content.classes]
    counts, areas = (np.append(values, values.sum()) for values in (content.counts, content.areas))
    known = (table["decided_by"] == "known").to_numpy(bool, na_value=False)
    columns = {"Class": [*(entry.title for entry in content.classes), NO_LABEL, "Total"]}
    if content.caption.scheme:
        columns["Code"] = [*(entry.code for entry in content.classes), "", ""]
    columns["Regions"] = [f"{count:,}" for count in counts]
    if known.any():
        given = table["label"][known].value_counts()
        columns["Given"] = [*(f"{given.get(name, 0):,}" for name in names), MISSING, f"{known.sum():,}"]
    columns["Area (ha)"] = [hectares(area / 1e4) for area in areas]
    columns["Share"] = [percent(share) for share in (*content.shares, 1)]
    if "floor_area_m2" in table:
        shares = table.reindex(columns=[f"share_{name}" for name in names])
        floors = shares.mul(table["floor_area_m2"], axis=0).sum().round(-1).tolist()
        columns["Floor area (m²)"] = [*(f"{area:,.0f}" for area in floors), MISSING, f"{sum(floors):,.0f}"]
    overall = percent(table["confidence"][~known].mean())
    columns["Mean confidence"] = [*(percent(confidence.get(name)) for name in names), MISSING, overall]
    colours = {NO_LABEL: None, **{entry.title: entry.colour for entry in content.classes}}
    return TextTable(
        list(columns), [list(row) for row in zip(*columns.values(), strict=True)], colours, TERMS
    )


def coverage_table(
    rows: Rows, table: Any, evidence: Sequence[Evidence], unused: Mapping[str, float]
) -> TextTable:
    """How many regions each source reached and decided, and the share of its evidence that went `unused`."""
    counted = ~rows.networks
    areas, deciders = rows.areas[counted], table["decided_by"].astype("str")[counted]
    reached = {source.source: _reached(source)[counted] for source in evidence}
    if (known := (deciders == "known").to_numpy()).any():
        reached["known"] = known
    decided, lines = deciders.value_counts(), []
    names = list(dict.fromkeys([*reached, *decided.index]))
    for name in names:
        cells = [MISSING] * 3
        if (own := reached.get(name)) is not None:
            cells = [
                f"{own.sum():,}",
                percent(own.mean()),
                percent(areas[own].sum() / max(areas.sum(), 1e-9)),
            ]
        lines.append(
            ["Known labels" if name == "known" else name.capitalize(), *cells, f"{decided.get(name, 0):,}"]
        )
    headings = ["Source", "Regions seen", "Share of regions", "Share of area", "Regions decided"]
    if any(unused.values()):
        headings.append("Evidence unused")
        lines = [[*line, percent(unused.get(name))] for name, line in zip(names, lines, strict=True)]
    return TextTable(headings, lines, terms=TERMS)


def layer_matches(source: Evidence, titles: Mapping[str, str]) -> list[tuple[str, str]]:
    """For a layer, each class with the values that were read as it, and then the commonest of the rest."""
    if source.details is None or "value" not in source.details:
        return []
    means = source.summary.figures.get("means", {})
    matched = {str(value) for values in means.values() for value in values}
    rest = [
        value for value in source.details["value"].astype("str").value_counts().index if value not in matched
    ]
    found = [*((titles.get(name, name), values) for name, values in means.items()), ("No class", rest)]
    return [(title, _some(values)) for title, values in found if len(values)]


def _some(values: Sequence[str]) -> str:
    more = f", and {len(values) - MOST_VALUES:,} more" if len(values) > MOST_VALUES else ""
    return ", ".join(map(str, values[:MOST_VALUES])) + more


def _reached(evidence: Evidence) -> Mask:
    """A layer whose values name no class has no opinion of a region, yet is learned from there."""
    reached = evidence.coverage > 0
    if evidence.details is not None:
        reached[evidence.details["region"].to_numpy(int)] = True
    return reached
