"""`landloom suggest`."""

from typing import Annotated

from landloom.cli.common import FLAGS, Json, Output, RunFlags, given, report
from landloom.fusion.options import SuggestOptions


def command(
    map: str,
    /,
    *,
    output: Output,
    options: Annotated[SuggestOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Choose the regions whose labels would improve a map most.

    Example: landloom suggest out/landuse.gpkg -o next.csv --size 50

    Parameters
    ----------
    map
        The GeoPackage or the folder that `landloom map` wrote.
    """
    from landloom.api.suggest import suggest

    result = suggest(map, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)
