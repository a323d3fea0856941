"""`landloom map`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from pydantic import Field, create_model

from landloom.cli.common import Json, RunFlags, given, report
from landloom.core.errors import InputError
from landloom.core.options import Settings
from landloom.core.source import SourceSpec
from landloom.publish.options import PublishOptions
from landloom.regions.options import DistrictOptions
from landloom.sources import PACKAGES, spec_of


def _flag(spec: SourceSpec) -> Any:
    return list[str] | None if spec.repeatable else str | None, Field(None, description=spec.help)


SourceFlags = create_model(
    "SourceFlags", __base__=Settings, **{name: _flag(spec_of(name)) for name in PACKAGES}
)
Learning = Annotated[str | None, Parameter(group="Known labels")]


def command(
    regions: str,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    sources: Annotated[SourceFlags | None, Parameter(name="*", group="Evidence")] = None,
    ignore_tags: Annotated[bool, Parameter(group="Evidence")] = False,
    legend: str | None = None,
    known: Annotated[list[str] | None, Parameter(group="Known labels")] = None,
    id: Learning = None,
    folds: Learning = None,
    model: Learning = None,
    save_model: Learning = None,
    method: Literal["auto", "paper"] | None = None,
    set: list[str] | None = None,
    grid: str | None = None,
    clip: str | None = None,
    districts: Annotated[DistrictOptions | None, Parameter(name="*", group="Districts")] = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    publish: Annotated[
        PublishOptions | None, Parameter(name="*", group="Drawing", negative=None, negative_iterable=())
    ] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Map the land use of regions from photos, footprints, images and other layers.

    Example: landloom map parcels.gpkg --photos photos.csv --context zoning.gpkg -o out

    Parameters
    ----------
    regions
        Polygons to label, an OpenStreetMap extract to make blocks from, or a project file.
    output
        The folder for the results. A project file's go to map/ beside it unless given.
    ignore_tags
        Do not use an OpenStreetMap extract's tags.
    legend
        `urban`, `planning`, `campus` or a TOML file. Else the known labels' or examples' classes, or `urban`.
    known
        Labels that some regions have: a column, a table that --id joins to them, or `tags` for an extract's.
    id
        The column that names a region.
    folds
        A column that gives the folds of the cross-validation; compact blocks unless given.
    model
        A saved model to use in place of learning.
    save_model
        Save what was learned from the known labels to this file.
    method
        `paper` has each source follow its paper, and pools them without learning.
    set
        Any key of a project file, such as image.dem=dem.tif. Repeat it for more.
    grid
        Map cells that cover the polygons or the extract: squares of so many metres, or hexagons such as h3:9.
    clip
        Polygons to which an extract's blocks are cut.
    crs
        CRS of an input that has none, such as EPSG:32633.
    encoding
        Encoding of a text table or shapefile that is not Unicode and does not say, such as cp1250.
    layer
        Layer to read from a file of regions that has several, or a database's table.
    """
    from landloom.api.map import map_land_use
    from landloom.project.files import is_project

    if output is None and not is_project(regions):
        raise InputError("Name a folder for the results with -o, such as -o out.")
    result = map_land_use(
        regions,
        output,
        sources=given(sources),
        ignore_tags=ignore_tags,
        legend=legend,
        known=known,
        id=id,
        folds=folds,
        model=model,
        save_model=save_model,
        method=method,
        set=set or (),
        grid=grid,
        clip=clip,
        crs=crs,
        encoding=encoding,
        layer=layer,
        **given(districts, publish, run),
    )
    report(result.summary, result.outputs, as_json=json)
