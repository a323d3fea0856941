"""Everything that a finished map is handed in as."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landloom.compute.workers import background
from landloom.core.errors import InputError
from landloom.core.evidence import Evidence
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io.output import atomic_folder
from landloom.io.tables import find_column
from landloom.publish.content import Content, rows_content
from landloom.publish.options import MAP_FILES, PublishOptions
from landloom.publish.page.build import Page
from landloom.publish.page.photos import PagePhotos
from landloom.publish.report.build import render_report
from landloom.publish.sheet.layout import DoesNotFit
from landloom.publish.sheet.render import Sheet, render_sheet
from landloom.publish.styled import caption_of, write_geopackage

if TYPE_CHECKING:
    from landloom.publish.page.backdrop import Backdrop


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
    inputs: Mapping[str, Any] | None = None,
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
    inputs
        The data that the map was made from, by its role, for the report to name.
    """
    options, run = options or PublishOptions(), run or Run()
    content = map_content(regions, legend, summary, evidence, id_column, options)
    content = content.with_streets(streets).with_footprints(footprints)
    lines = content.streets.rows if content.streets else None
    with atomic_folder(folder) as draft, background(run) as start:
        start(write_geopackage, regions, draft / "landuse.gpkg", content.caption, streets=lines)
        page = start(_render_page, content, regions, evidence, options, run)
        sheets = _render_sheets(content, options, summary, run)
        report = render_report(content, sheets["png"], summary, regions, evidence, inputs or {})
        (draft / "map.pdf").write_bytes(sheets["pdf"])
        (draft / "map.png").write_bytes(sheets["png"])
        (draft / "report.html").write_bytes(report)
        (draft / "map.html").write_bytes(page.result())
    return [Path(folder, name) for name in MAP_FILES]


def map_content(
    regions: Any,
    legend: Legend,
    summary: Summary,
    evidence: Sequence[Evidence],
    id_column: str | None,
    options: PublishOptions,
) -> Content:
    """The map of a run's regions, with the credits of all its sources."""
    caption = caption_of(
        legend,
        summary,
        title=options.title,
        scheme=options.scheme,
        credits=(*options.credit, *summary.credits, *(line for e in evidence for line in e.summary.credits)),
        id=find_column(regions, id_column) if id_column else None,
    )
    return rows_content(regions, caption)


def backdrop_of(evidence: Sequence[Evidence], content: Content) -> "Backdrop | None":
    """The first image that a source offers to lie under the map."""
    image = next((item.backdrop for item in evidence if item.backdrop is not None), None)
    if image is None:
        return None
    from landloom.publish.page.backdrop import Backdrop

    try:
        return Backdrop.open(image, content)
    except InputError:  # it covers only shapes that are outside the frame
        return None


def _render_sheets(content: Content, options: PublishOptions, summary: Summary, run: Run) -> dict[str, bytes]:
    """The credits and the accuracy are known only now. If they overfill a figure, the work is not lost."""
    try:
        return render_sheet(Sheet(content), ("png", "pdf"), options, summary, run)
    except DoesNotFit:
        if options.size is None:
            raise
    summary.note(
        f"The key and the credits do not fit in {options.size}, so the map was drawn on "
        f"{options.paper.capitalize()}. `landloom draw` makes a larger figure from {MAP_FILES[0]}."
    )
    return _render_sheets(content, options.model_copy(update={"size": None}), summary, run)


def _render_page(
    content: Content, regions: Any, evidence: Sequence[Evidence], options: PublishOptions, run: Run
) -> bytes:
    page, photos = Page(content), PagePhotos(evidence, private=options.private_photos)
    page.add_labels(regions)
    page.add_evidence(evidence, photos)
    if backdrop := backdrop_of(evidence, content):
        page.add_backdrop(backdrop)
    if options.thumbnails and len(photos.table):
        page.add_thumbnails(photos, run)
    return page.render()
