"""The table of class areas by district, for a report and for the terminal."""

from collections import Counter
from collections.abc import Mapping

from landloom.core.evidence import either
from landloom.publish.report.scores import Figures, TextTable, hectares, with_margin

MOST_ROWS = 2000
TERMS = {
    "Area (ha)": "as mapped, errors included. A region that crosses a boundary is split by area",
    "Units": "how many of the reference's units lie in the district, whole or in part",
    "True ha": "the area by the reference. A dash marks a district that has too few units to tell",
    "Plus known ha": "the area whose labels were given to the map, which is in neither",
}


def district_table(figures: Figures, titles: Mapping[str, str]) -> TextTable:
    """A row for each class that a district has, on the map or on the ground. No rows without `--by`."""
    entries = figures.get("districts") or []
    found = [one for one in entries if any(one.get(key) for key in ("area_ha", "mapped_ha", "known_ha"))]
    if any("mapped_ha" in one for one in found):
        whole: Counter[str] = Counter()  # which no interval can pass
        for one in found:
            whole[one["district"]] += one["mapped_ha"]
        found = [one | {"assessed_ha": whole[one["district"]]} for one in found]
        headings = ["Units", "Mapped ha", "True ha", "Plus known ha"]
        cells = [
            [f"{one['n']:,}", *(with_margin(one, key) for key in ("mapped_ha", "area_ha", "known_ha"))]
            for one in found
        ]
        headings = headings if any(one.get("known_ha") for one in found) else headings[:-1]
    else:
        headings = ["Area (ha)", "Share"]
        cells = [[hectares(one["area_ha"]), f"{one['share']:.1%}"] for one in found]
    if entries:
        titles = {either(a, b): either(titles[a], titles[b]) for a in titles for b in titles} | dict(titles)
    rows = [
        [one["district"], titles.get(one["class"], one["class"]), *values[: len(headings)]]
        for one, values in zip(found, cells, strict=True)
    ]
    if len(rows) > MOST_ROWS:
        rows[MOST_ROWS:] = [[f"and {len(rows) - MOST_ROWS:,} more rows", *[""] * (1 + len(headings))]]
    return TextTable(["District", "Class", *headings], rows, terms=TERMS)
