"""`landloom fetch`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from landloom.cli.common import Json, RunFlags, given, report
from landloom.services.options import FetchOptions


def command(
    place: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    sources: Annotated[list[str] | None, Parameter(name="--from")] = None,
    options: Annotated[FetchOptions | None, Parameter(name="*", parse="^(?!sources$)")] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Download photos, streets, footprints and imagery for a place. Run it again to resume.

    Example: landloom fetch "Stanford University" -o stanford

    Parameters
    ----------
    place
        A name, a box as WEST,SOUTH,EAST,NORTH in degrees, or a file of polygons.
    output
        The folder to write in.
    sources
        osm, commons and panoramax unless given. Also overture, flickr, mapillary, sentinel-2, landsat,
        dem, naip, or all.
    """
    from landloom.api.fetch import fetch

    keywords = given(options, run)
    if sources:
        keywords["sources"] = sources
    result = fetch(place, output, **keywords)
    report(result.summary, result.outputs, as_json=json)
