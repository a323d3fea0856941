"""`landloom draw`."""

from typing import Annotated

from cyclopts import Parameter

from landloom.cli.common import Json, Output, RunFlags, given, report
from landloom.publish.options import DrawOptions


def command(
    map: str,
    /,
    *,
    output: Output,
    legend: str | None = None,
    # A longitude west of Greenwich begins as a flag does.
    extent: Annotated[
        str | None, Parameter(allow_leading_hyphen=True, help=DrawOptions.model_fields["extent"].description)
    ] = None,
    options: Annotated[DrawOptions | None, Parameter(name="*", parse="^(?!extent$)")] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Draw a result as a sheet (.pdf, .png, .svg), a page (.html) or a layer styled for QGIS (.gpkg).

    Example: landloom draw out/landuse.gpkg -o plan.pdf --title "Land use, 2026" --size 160x100mm

    Parameters
    ----------
    map
        Labelled regions, buildings or photos, or a raster.
    legend
        `urban`, `planning`, `campus` or a TOML file, in place of the legend that the map carries.
    """
    from landloom.api.draw import draw_map

    result = draw_map(map, output, legend=legend, extent=extent, **given(options, run))
    report(result.summary, result.outputs, as_json=json)
