"""`landloom draw`."""

from typing import Annotated

from landloom.cli.common import FLAGS, Json, Output, RunFlags, given, report
from landloom.publish.options import DrawOptions


def command(
    map: str,
    /,
    *,
    output: Output,
    legend: str | None = None,
    options: Annotated[DrawOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Draw a result as a sheet (.pdf, .png, .svg), a page (.html) or a layer styled for QGIS (.gpkg).

    Example: landloom draw out/landuse.gpkg -o plan.pdf --title "Land use, 2026" --scheme hilucs

    Parameters
    ----------
    map
        Labelled regions, buildings or photos, or a raster.
    legend
        `urban`, `campus` or a TOML file, in place of the legend that the map carries.
    """
    from landloom.api.draw import draw_map

    result = draw_map(map, output, legend=legend, **given(options, run))
    report(result.summary, result.outputs, as_json=json)
