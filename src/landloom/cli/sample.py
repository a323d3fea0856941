"""`landloom sample`."""

from typing import Annotated

from landloom.accuracy.options import SampleOptions
from landloom.cli.common import FLAGS, Json, Output, RunFlags, given, report


def command(
    map: str,
    /,
    *,
    output: Output,
    options: Annotated[SampleOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Draw a sample from which to measure a map's accuracy.

    Example: landloom sample out/landuse.gpkg -o sample.gpkg --margin 0.03

    Parameters
    ----------
    map
        Labelled regions, buildings or photos, or a class raster.
    """
    from landloom.api.accuracy import sample

    result = sample(map, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)
