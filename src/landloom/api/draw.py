"""Draw any result, vector or raster, as a sheet, a page or a styled GeoPackage."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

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
from landloom.io.vectors import layer_names, read_vector
from landloom.publish.content import Content, crop_rows, rows_content
from landloom.publish.extent import extent_bounds, locator_outlines
from landloom.publish.legends import legend_of_column
from landloom.publish.options import DrawOptions
from landloom.publish.styled import Caption, caption_of, read_caption, read_streets, write_geopackage
from landloom.publish.wording import assessed_statement

if TYPE_CHECKING:
    from landloom.publish.sheet.render import Sheet

SHEETS = ("pdf", "png", "svg")
FORMATS = (*SHEETS, "html", "gpkg")
SHEET_OPTIONS = ("size", "language", "extent", "inset", "locator")


@dataclass(frozen=True)
class Drawing(Shown):
    """The files that `draw_map` wrote, and anything that it has to say about them."""

    summary: Summary
    outputs: Sequence[Path]
    content: Content = field(repr=False)
    _sheet: "Sheet | None" = field(repr=False)
    _options: DrawOptions = field(repr=False)

    def _repr_png_(self) -> bytes:
        from landloom.publish.sheet.preview import preview
        from landloom.publish.sheet.render import Sheet

        return preview(self._sheet or Sheet(self.content), self._options)


@dataclass(frozen=True)
class _OpenMap:
    """What is drawn, its rows or its raster, and a check that a sample or an assessment is this map's."""

    content: Content
    table: Any
    raster: Any
    require_own: Callable[[Any, str], None]
    read_part: Callable[..., Content] | None = None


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
    size: str | None = None,
    language: File = "en",
    column: str | None = None,
    band: int = 1,
    id: str | None = None,
    assessment: File | Result | None = None,
    streets: LayerInput | None = None,
    sample: LayerInput | None = None,
    backdrop: RasterInput | None = None,
    extent: Sequence[float] | LayerInput | None = None,
    inset: bool = False,
    locator: LayerInput | None = None,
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
    >>> draw_map("out/landuse.gpkg", "figure.svg", size="160x100mm", language="de")  # doctest: +SKIP
    """
    options, run = split_settings(DrawOptions, locals())
    paths = [Path(path) for path in ([output] if isinstance(output, str | Path) else output)]
    kinds = [path.suffix.lower().removeprefix(".") for path in paths]
    _check(paths, kinds, options)
    claim_outputs(run, paths, map, options)
    chosen = None if legend is None else load_legend(legend)
    if isinstance(map, ClassRaster) or (not isinstance(map, LabelledRows) and is_raster(map, options.layer)):
        if "gpkg" in kinds:
            raise InputError(
                "A raster cannot be drawn as a GeoPackage. A class raster opens styled as it is."
            )
        opened = _open_raster_map(map, chosen, options)
    else:
        opened = _open_vector_map(map, chosen, options)
    content = opened.content
    if options.assessment is not None:
        caption = content.caption.model_copy(update={"statement": _assessed(opened, options.assessment)})
        content = replace(content, caption=caption)
    if options.streets is not None:
        content = _with_streets(content, options)

    summary, files, opened = Summary(), {}, replace(opened, content=content)
    formats = [kind for kind in SHEETS if kind in kinds]
    sheet = _sheet(opened, options, summary) if formats or not kinds else None
    if sheet and formats:
        from landloom.publish.sheet.render import render_sheet

        files = render_sheet(sheet, formats, options, summary, run)
    if "html" in kinds:
        files["html"] = _page(opened, options, summary)
    for path, kind in zip(paths, kinds, strict=True):
        with atomic(path) as draft:
            if kind == "gpkg":
                write_geopackage(opened.table, draft, content.caption, layer=f"{content.noun}s")
            else:
                draft.write_bytes(files[kind])
    return Drawing(summary, paths, sheet.content if sheet else content, sheet, options)


def _check(paths: list[Path], kinds: list[str], options: DrawOptions) -> None:
    for path, kind in zip(paths, kinds, strict=True):
        if kind not in FORMATS:
            raise InputError(f"Cannot draw {path}: the name must end in one of {listed(FORMATS)}.")
        if kind != "html" and options.sample is not None:
            raise InputError(f"--sample is for a page. End {path} in .html.")
    if set(kinds) == {"gpkg"} and options.backdrop is not None:
        raise InputError("--backdrop is for a sheet or a page, not a GeoPackage.")
    for name in SHEET_OPTIONS if kinds and not set(kinds) & set(SHEETS) else ():
        if str(getattr(options, name)) != str(DrawOptions.model_fields[name].default):
            raise InputError(f"--{name} is for a sheet. End {paths[0]} in one of {listed(SHEETS)}.")


def _sheet(opened: _OpenMap, options: DrawOptions, summary: Summary) -> "Sheet":
    """The map or its `--extent`, with its backdrop and its inset."""
    from landloom.publish.sheet.inset import Inset
    from landloom.publish.sheet.render import Sheet

    whole = shown = opened.content
    if cropped := options.extent is not None:
        bounds = extent_bounds(whole, opened.raster.grid.crs if opened.raster else opened.table.crs, options)
        if opened.read_part:
            shown = replace(opened.read_part(crop=bounds), caption=whole.caption)
        else:
            shown = crop_rows(whole, bounds)
        shown = replace(shown, streets=whole.streets and whole.streets.within(bounds))
    inset = Inset(whole) if options.inset and cropped else None
    if options.locator is not None:
        inset = Inset(locator_outlines(whole, options))
    elif options.inset and not cropped:
        summary.note("The sheet shows the whole map, so it has no inset. Give --extent or --locator too.")
    return Sheet(shown, cropped, _backdrop(shown, opened.raster, options), inset)


def _caption_fields(stored: Caption | None, options: DrawOptions) -> dict[str, Any]:
    """The fields of a caption but its legend: what the map carries, overruled by the options."""
    fields = stored.model_dump(exclude={"legend"}) if stored else {}
    fields |= options.model_dump(include={"title", "scheme", "id"}, exclude_none=True)
    return {**fields, "credits": (*options.credit, *fields.get("credits", ()))}


def _assessed(opened: _OpenMap, assessment: Any) -> str:
    name = name_of(assessment, "The assessment")
    try:
        given = isinstance(assessment, Path)
        figures = json.loads(assessment.read_bytes()) if given else assessment.summary.to_dict()
        statement = assessed_statement(figures)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{name} is not from `landloom assess`. Write one with -o accuracy.json.") from None
    opened.require_own(figures, name)
    return statement


def _require_same_map(*arguments: Any, **keywords: Any) -> None:
    from landloom.accuracy.provenance import require_same_map  # most drawings need none of `accuracy`

    require_same_map(*arguments, **keywords)


def _open_raster_map(map: Any, legend: Legend | None, options: DrawOptions) -> _OpenMap:
    from landloom.io.rasters import open_raster
    from landloom.publish.pixels import raster_content

    stored = None
    if isinstance(map, ClassRaster):
        map, legend, stored = map.path, legend or map.legend, caption_of(map.legend, map.summary)
    raster = open_raster(map, options.crs)
    read = partial(
        raster_content, raster, band=options.band, legend=legend, **_caption_fields(stored, options)
    )
    return _OpenMap(read(), None, raster, partial(_require_same_map, raster, map_name=raster.name), read)


def _open_vector_map(map: Any, legend: Legend | None, options: DrawOptions) -> _OpenMap:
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
    # A map that is drawn by its confidence is still assessed by its labels.
    scored = "label" if "label" in table and table[column].dtype.kind == "f" else column
    require_own = partial(_require_same_map, table, column=scored, map_name=name_of(map, "the map"))
    legend, labels = legend_of_column(table[column], legend, name)
    if column == "label":
        table = table.assign(label=labels)
    else:
        # What the map says of its own labels would be taken for this column's.
        stored = stored and stored.model_copy(update={"statement": "", "scheme": None})
        table = table.drop(
            columns=table.filter(regex="^(confidence|runner_up|one_of|decided_by|p_.*)$").columns
        )
        table = with_columns(table, labels.to_frame("label"))
    fields = _caption_fields(stored, options)
    if options.id:
        fields["id"] = require_column(table, options.id, name)
    content = rows_content(table, Caption(legend=legend, **fields)).with_streets(streets)
    return _OpenMap(content, table, None, partial(require_own, id=content.caption.id, crs=options.crs))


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
    stored = read_caption(map, options.layer or layer_names(map)[0])
    return table, stored, read_streets(map) if stored else None


def _with_streets(content: Content, options: DrawOptions) -> Content:
    source: Any = options.streets
    if osm.is_extract(source):
        lines = osm.read_lines(source)
        credits = tuple(dict.fromkeys([*content.caption.credits, osm.CREDIT]))
        content = replace(content, caption=content.caption.model_copy(update={"credits": credits}))
    else:
        lines = read_vector(source, crs=options.crs, encoding=options.encoding)
    name = name_of(source, "The streets")
    if not (lines.geometry.geom_type.str.contains("LineString")).any():
        raise InputError(f"{name} holds no lines. Give --streets a layer of centre lines.")
    require_overlap(lines, content, name, other="the map")
    return content.with_streets(lines)


def _page(opened: _OpenMap, options: DrawOptions, summary: Summary) -> bytes:
    from landloom.publish.page.build import Page

    content, raster = opened.content, opened.raster
    backdrop = _backdrop(content, raster, options)
    if options.sample is None:
        page = Page(content)
        page.add_labels(opened.table)
        if backdrop:
            page.add_backdrop(backdrop)
        return page.render()
    from landloom.publish.page.blind import blind_page

    name = name_of(options.sample, "The sample")
    sample = read_vector(options.sample, crs=options.crs, encoding=options.encoding)
    opened.require_own(sample, name)
    if backdrop is None:
        summary.note("The page has no image of the ground to label from. Give it one with --backdrop.")
    return blind_page(content, sample, name, backdrop=backdrop, grid=raster and raster.grid).render()


def _backdrop(content: Content, raster: Any, options: DrawOptions) -> Any:
    """The image that was asked for. A raster's sample is else shown over the image that was classified."""
    if options.backdrop is None and (raster is None or options.sample is None):
        return None
    from landloom.publish.page.backdrop import Backdrop

    if options.backdrop is None:
        return Backdrop.behind(raster, content)
    return Backdrop.open(options.backdrop, content, crs=options.crs)
