"""Draw any result, vector or raster, as a sheet, a page or a styled GeoPackage."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pyogrio

from landloom.api.inputs import (
    Device,
    File,
    LayerInput,
    LegendInput,
    MapInput,
    Names,
    RasterInput,
    Result,
)
from landloom.api.public import public
from landloom.api.results import ClassRaster, LabelledRows, Shown
from landloom.core.crs import require_overlap
from landloom.core.errors import InputError, listed
from landloom.core.evidence import with_columns
from landloom.core.legend import Legend, load_legend
from landloom.core.options import Run, name_of, split_settings
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.io.kinds import is_raster
from landloom.io.labels import LABEL_COLUMNS
from landloom.io.output import atomic, claim_outputs
from landloom.io.tables import find_column, require_column
from landloom.io.vectors import read_vector
from landloom.publish.content import Content, rows_content
from landloom.publish.legends import legend_of_column
from landloom.publish.options import DrawOptions
from landloom.publish.styled import STREETS_LAYER, Caption, caption_of, read_caption, write_geopackage
from landloom.publish.wording import assessed_statement

SHEETS = ("pdf", "png", "svg")
FORMATS = (*SHEETS, "html", "gpkg")


@dataclass(frozen=True)
class Drawing(Shown):
    """The files that `draw_map` wrote, and anything that it has to say about them."""

    summary: Summary
    outputs: Sequence[Path]
    content: Content = field(repr=False)

    def _repr_png_(self) -> bytes:
        from landloom.publish.sheet.preview import preview

        return preview(self.content)


@public(DrawOptions, Run)
def draw_map(
    map: MapInput,
    output: File | Sequence[File] = (),
    *,
    legend: LegendInput | None = None,
    title: str | None = None,
    scheme: Literal["hilucs", "lbcs"] | None = None,
    credit: Names = (),
    paper: Literal["a4", "a3", "letter", "tabloid"] = "a4",
    dpi: int = 300,
    column: str | None = None,
    band: int = 1,
    id: str | None = None,
    assessment: File | Result | None = None,
    streets: LayerInput | None = None,
    sample: LayerInput | None = None,
    backdrop: RasterInput | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> Drawing:
    """Draw a map with its title, key, scale bar, north arrow and credits.

    Parameters
    ----------
    map
        Labelled regions, buildings or photos, or a raster: a path, a table or a result.
    output
        One file or several: a sheet (``.pdf``, ``.png``, ``.svg``), a page that works offline
        (``.html``), or a layer styled for QGIS (``.gpkg``). With none, the map only shows in a notebook.
    legend
        The classes' titles, colours and codes, in place of those that the map carries.

    Returns
    -------
    Drawing
        The files written. It shows as the map in a notebook.

    Examples
    --------
    >>> draw_map("out/landuse.gpkg", "plan.pdf", title="Land use", scheme="hilucs")  # doctest: +SKIP
    """
    options, run = split_settings(DrawOptions, locals())
    paths = [Path(path) for path in ([output] if isinstance(output, str | Path) else output)]
    kinds = [path.suffix.lower().removeprefix(".") for path in paths]
    _check(paths, kinds, options)
    claim_outputs(run, paths, map, options)
    chosen = None if legend is None else load_legend(legend)
    if isinstance(map, ClassRaster) or (not isinstance(map, LabelledRows) and is_raster(map)):
        if "gpkg" in kinds:
            raise InputError(
                "A raster cannot be drawn as a GeoPackage. A class raster opens styled as it is."
            )
        table, content = None, _raster_content(map, chosen, options)
    else:
        table, content = _vector_content(map, chosen, options)
    if options.streets is not None:
        content = _with_streets(content, options.streets, options.crs)

    summary, files = Summary(), {}
    if sheets := [kind for kind in SHEETS if kind in kinds]:
        from landloom.publish.sheet.layout import render_sheet

        files = render_sheet(content, sheets, options, summary, run)
    if "html" in kinds:
        files["html"] = _page(content, table, options)
    for path, kind in zip(paths, kinds, strict=True):
        with atomic(path) as draft:
            if kind == "gpkg":
                write_geopackage(table, draft, content.caption, layer=f"{content.noun}s")
            else:
                draft.write_bytes(files[kind])
    return Drawing(summary, paths, content)


def _check(paths: list[Path], kinds: list[str], options: DrawOptions) -> None:
    for path, kind in zip(paths, kinds, strict=True):
        if kind not in FORMATS:
            raise InputError(f"Cannot draw {path}: the name must end in one of {listed(FORMATS)}.")
        if kind != "html" and (options.sample is not None or options.backdrop is not None):
            raise InputError(f"--sample and --backdrop are for a page. End {path} in .html.")


def _said(stored: Caption | None, options: DrawOptions) -> dict[str, Any]:
    """The fields of a caption but its legend: what the map carries, overruled by the options."""
    said = stored.model_dump(exclude={"legend"}) if stored else {}
    said |= options.model_dump(include={"title", "scheme", "id"}, exclude_none=True)
    if options.assessment is not None:
        said["statement"] = _assessed(options.assessment)
    return {**said, "credits": tuple(dict.fromkeys([*options.credit, *said.get("credits", ())]))}


def _assessed(assessment: Any) -> str:
    try:
        given = isinstance(assessment, Path)
        return assessed_statement(
            json.loads(assessment.read_bytes()) if given else assessment.summary.to_dict()
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        name = name_of(assessment, "The assessment")
        raise InputError(f"{name} is not from `landloom assess`. Write one with -o accuracy.json.") from None


def _raster_content(map: Any, legend: Legend | None, options: DrawOptions) -> Content:
    from landloom.io.rasters import open_raster
    from landloom.publish.pixels import raster_content

    stored = None
    if isinstance(map, ClassRaster):
        map, legend, stored = map.path, legend or map.legend, caption_of(map.legend, map.summary)
    raster = open_raster(map, options.crs)
    return raster_content(raster, band=options.band, legend=legend, **_said(stored, options))


def _vector_content(map: Any, legend: Legend | None, options: DrawOptions) -> tuple[Any, Content]:
    name = name_of(map, "The map")
    table, stored, streets = _open_layer(map, options)
    column = (
        require_column(table, options.column, name)
        if options.column
        else find_column(table, "label", *LABEL_COLUMNS)
    )
    if column is None:
        raise InputError(f"{name} has no labels. Choose with --column from {listed(table.columns, 30)}.")
    if legend is None and stored and column in ("label", "runner_up"):
        legend = stored.legend
    legend, labels = legend_of_column(table[column], legend, name)
    if column == "label":
        table = table.assign(label=labels)
    else:
        # What the map says of its own labels would be taken for this column's.
        stored = stored and stored.model_copy(update={"statement": "", "scheme": None})
        table = table.drop(columns=table.filter(regex="^(confidence|runner_up|decided_by|p_.*)$").columns)
        table = with_columns(table, labels.to_frame("label"))
    said = _said(stored, options)
    if options.id:
        said["id"] = require_column(table, options.id, name)
    return table, rows_content(table, Caption(legend=legend, **said)).with_streets(streets)


def _open_layer(map: Any, options: DrawOptions) -> tuple[Any, Caption | None, Any]:
    """A map's rows, and the caption and the streets that it carries, if any."""
    if isinstance(map, LabelledRows):
        return (
            read_vector(map.table, crs=options.crs, encoding=options.encoding),
            caption_of(map.legend, map.summary),
            None,
        )
    table = read_vector(
        map, layer=options.layer, crs=options.crs, encoding=options.encoding, option="--layer"
    )
    if not isinstance(map, str | Path) or Path(map).suffix.lower() != ".gpkg":
        return table, None, None
    layers = list(pyogrio.list_layers(map)[:, 0])
    stored = read_caption(map, options.layer or layers[0])
    return (
        table,
        stored,
        read_vector(map, layer=STREETS_LAYER) if stored and STREETS_LAYER in layers else None,
    )


def _with_streets(content: Content, source: Any, crs: str | None) -> Content:
    if osm.is_extract(source):
        lines = osm.read_lines(source)
        credits = tuple(dict.fromkeys([*content.caption.credits, osm.CREDIT]))
        content = replace(content, caption=content.caption.model_copy(update={"credits": credits}))
    else:
        lines = read_vector(source, crs=crs)
    name = name_of(source, "The streets")
    if not (lines.geometry.geom_type.str.contains("LineString")).any():
        raise InputError(f"{name} holds no lines. Give --streets a layer of centre lines.")
    require_overlap(lines, content, name, other="the map")
    return content.with_streets(lines)


def _page(content: Content, table: Any, options: DrawOptions) -> bytes:
    from landloom.publish.page.build import Page, blind_page

    if options.sample is None:
        page = Page(content)
        page.add_labels(table)
    else:
        name = name_of(options.sample, "The sample")
        page = blind_page(
            content, read_vector(options.sample, crs=options.crs, encoding=options.encoding), name
        )
    if options.backdrop is not None:
        from landloom.io.rasters import open_raster
        from landloom.publish.pixels import backdrop

        page.add_backdrop(*backdrop(open_raster(options.backdrop, options.crs), content))
    return page.render()
