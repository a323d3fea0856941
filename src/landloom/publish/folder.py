"""Everything that a finished map is handed in as."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from landloom.compute.workers import background
from landloom.core.evidence import Evidence
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io.output import atomic_folder
from landloom.io.tables import find_column
from landloom.publish.content import rows_content
from landloom.publish.options import MAP_FILES, PublishOptions
from landloom.publish.page.build import Page
from landloom.publish.report.build import render_report
from landloom.publish.sheet.layout import render_sheet
from landloom.publish.styled import STREETS_LAYER, caption_of, write_geopackage


def publish_map(
    folder: str | Path,
    regions: Any,
    legend: Legend,
    summary: Summary,
    *,
    evidence: Sequence[Evidence] = (),
    streets: Any = None,
    footprints: Any = None,
    id_column: str | None = None,
    options: PublishOptions | None = None,
    run: Run | None = None,
) -> list[Path]:
    """Write `MAP_FILES` into a folder. None of them appears unless all were made.

    Parameters
    ----------
    regions
        A GeoDataFrame with ``label``, ``confidence``, ``p_<class>``, ``area_m2`` and ``decided_by``.
    evidence
        What each source said, with rows in the order of `regions`.
    streets, footprints
        Lines and buildings to draw over the map, in any CRS.
    id_column
        The column that names a region in the page and in the tables that it hands out.
    """
    options = options or PublishOptions()
    credits = [*options.credit, *summary.credits, *(line for e in evidence for line in e.summary.credits)]
    caption = caption_of(
        legend,
        summary,
        title=options.title,
        scheme=options.scheme,
        credits=tuple(dict.fromkeys(credits)),
        id=find_column(regions, id_column) if id_column else None,
    )
    content = rows_content(regions, caption).with_streets(streets).with_footprints(footprints)
    layers = {STREETS_LAYER: content.streets.rows} if content.streets else {}
    page, run = Page(content), run or Run()
    with atomic_folder(folder) as draft, background(run) as start:
        start(write_geopackage, regions, draft / "landuse.gpkg", caption, layers=layers)
        start(page.add_labels, regions)
        start(page.add_evidence, evidence)
        html = start(page.render, thumbnails=options.thumbnails, run=run)
        sheets = render_sheet(content, ("png", "pdf"), options, summary, run)
        (draft / "map.pdf").write_bytes(sheets["pdf"])
        (draft / "map.png").write_bytes(sheets["png"])
        (draft / "report.html").write_bytes(render_report(content, sheets["png"], summary, regions, evidence))
        (draft / "map.html").write_bytes(html.result())
    return [Path(folder, name) for name in MAP_FILES]
