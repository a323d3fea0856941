"""Label building footprints by use, and measure their shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import geopandas as gpd

from landloom.api.inputs import (
    Device,
    File,
    LayerInput,
)
from landloom.api.public import public
from landloom.api.results import LabelledRows
from landloom.core.evidence import label_columns, with_columns
from landloom.core.legend import Legend
from landloom.core.options import Run, split_settings
from landloom.core.summary import Summary
from landloom.io.output import claim_outputs
from landloom.io.storable import note_changed_columns
from landloom.io.vectors import check_vector_output, write_vector
from landloom.publish.styled import write_labelled
from landloom.sources.buildings.footprints import read_footprints
from landloom.sources.buildings.labelling import Labeller, measure_footprints
from landloom.sources.buildings.measures import centre_line, straight_skeleton
from landloom.sources.buildings.options import BuildingOptions, MeasureOptions
from landloom.sources.buildings.paper import MEASURES


@public(BuildingOptions, Run)
def label_buildings(
    footprints: LayerInput,
    output: File | None = None,
    *,
    known: LayerInput | None = None,
    id: str | None = None,
    ignore_tags: bool = False,
    floors: str | None = None,
    height: str | None = None,
    height_unit: Literal["m", "ft"] | None = None,
    context: LayerInput | Sequence[LayerInput] = (),
    method: Literal["auto", "paper"] = "auto",
    no_field: bool = False,
    max_gap: float = 100.0,
    model: File | None = None,
    save_model: File | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> LabelledRows:
    """Give each footprint a use: residential, commercial, industrial or public, or your own classes.

    Parameters
    ----------
    footprints
        Polygons in any CRS (a path, a GeoDataFrame or a GeoSeries), or an OpenStreetMap extract.
    output
        Where to write the labelled footprints. Without it nothing is written.

    Returns
    -------
    Every footprint, with `label`, `confidence`, `runner_up`, `p_<class>`, `decided_by`,
    `effective_width` and `branching_degree`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> houses = geopandas.GeoSeries([shapely.box(x, 0, x + 9, 12) for x in range(0, 200, 16)], crs=3857)
    >>> set(label_buildings(houses).table["label"])
    {'residential'}
    """
    options, run = split_settings(BuildingOptions, locals(), path=footprints)
    check_vector_output(output)
    outputs = claim_outputs(run, [output], options)
    summary = Summary()
    labeller = Labeller(options, run, summary)
    labelling = labeller.label()

    columns = label_columns(labelling.probabilities).assign(decided_by=labelling.decided_by)
    table = with_columns(labeller.footprints.rows, columns.join(labelling.measures[MEASURES]))
    summary.figures |= {
        "footprints": len(table),
        "known": int((labelling.decided_by == "known").sum()),
        "unlabelled": int(columns["label"].isna().sum()),
        "labels": columns["label"].value_counts().reindex(labeller.classes, fill_value=0).to_dict(),
    }
    legend = Legend.from_names(labeller.classes).model_copy(update={"title": "Building use"})
    if output is not None:
        write_labelled(table, output, legend, summary, layer="buildings")
    return LabelledRows(table, legend, summary, outputs)


@dataclass(frozen=True)
class MeasuredRows:
    """Every footprint with its measures, a summary of the run, and the files written."""

    table: gpd.GeoDataFrame
    summary: Summary
    outputs: list[Path]


@public(MeasureOptions, Run)
def measure_buildings(
    footprints: LayerInput,
    output: File | None = None,
    *,
    shape: Literal["footprint", "centre-line", "skeleton"] = "footprint",
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> MeasuredRows:
    """Measure each footprint on the ground: effective width, branching degree and other shape measures.

    Parameters
    ----------
    footprints
        Polygons in any CRS (a path, a GeoDataFrame or a GeoSeries), or an OpenStreetMap extract.
    output
        Where to write the measured footprints. Without it nothing is written.

    Returns
    -------
    MeasuredRows
        Every footprint, with a column for each measure.

    Examples
    --------
    >>> import geopandas, shapely
    >>> hall = geopandas.GeoSeries([shapely.box(500_000, 0, 500_030, 10)], crs=32631)
    >>> measure_buildings(hall).table["effective_width"].round(1).tolist()
    [10.0]
    """
    options, run = split_settings(MeasureOptions, locals(), path=footprints)
    check_vector_output(output)
    outputs = claim_outputs(run, [output], options)
    summary = Summary("Straight skeleton and centre line (Huang, Kieler & Sester 2013)")
    read = read_footprints(options, summary)
    shapes, measures = measure_footprints(read, run, summary)
    table = with_columns(read.rows, measures.iloc[read.original])
    if options.shape != "footprint":
        lines = (centre_line if options.shape == "centre-line" else straight_skeleton)(shapes)[read.original]
        table[table.geometry.name] = gpd.GeoSeries(lines, table.index, read.shapes.crs).to_crs(table.crs)
    summary.figures |= {"footprints": len(table), "unmeasured": int(table["effective_width"].isna().sum())}
    if output is not None:
        note_changed_columns(table, Path(output).suffix, summary)
        write_vector(table, output, layer="buildings")
    return MeasuredRows(table, summary, outputs)
