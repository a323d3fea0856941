"""`landloom buildings`."""

from typing import Annotated

from cyclopts import App

from landloom.cli.common import FLAGS, Json, Output, RunFlags, given, report
from landloom.sources.buildings.options import BuildingOptions, MeasureOptions

app = App(name="buildings", help="Label and measure building footprints.")


@app.command
def label(
    footprints: str,
    /,
    *,
    output: Output,
    options: Annotated[BuildingOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Give each footprint a use: residential, commercial, industrial or public, or your own classes.

    Example: landloom buildings label town.osm.pbf -o buildings.gpkg

    Parameters
    ----------
    footprints
        A layer of polygons, or an OpenStreetMap extract.
    """
    from landloom.api.buildings import label_buildings

    result = label_buildings(footprints, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)


@app.command
def measure(
    footprints: str,
    /,
    *,
    output: Output,
    options: Annotated[MeasureOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Add effective width, branching degree and other measures of shape to each footprint.

    Example: landloom buildings measure footprints.gpkg -o lines.gpkg --shape centre-line

    Parameters
    ----------
    footprints
        A layer of polygons, or an OpenStreetMap extract.
    """
    from landloom.api.buildings import measure_buildings

    result = measure_buildings(footprints, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)
