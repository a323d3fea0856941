"""Choose the regions whose labels would improve a map most."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.api.inputs import Device, File, LayerInput, Result
from landloom.api.public import public
from landloom.api.results import LabelledRows, RowsToLabel
from landloom.core.crs import to_metric
from landloom.core.errors import InputError
from landloom.core.evidence import ONE_OF
from landloom.core.known import SUGGESTED
from landloom.core.options import Run, name_of, split_settings
from landloom.core.summary import Summary
from landloom.fusion.options import SuggestOptions
from landloom.io.labels import read_known
from landloom.io.output import claim_outputs
from landloom.io.tables import TEXT_SUFFIXES, require_column
from landloom.io.vectors import (
    check_vector_output,
    layer_names,
    read_rows,
    read_vector,
    repair_polygons,
    write_vector,
)
from landloom.publish.options import MAP_FILES
from landloom.publish.styled import read_caption

LAYER = "regions"


@public(SuggestOptions, Run)
def suggest(
    map: LayerInput | Result,
    output: File | None = None,
    *,
    size: int = 50,
    id: str | None = None,
    skip: LayerInput | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> RowsToLabel:
    """Choose the regions whose labels would improve a map most, by doubt, area, rare classes and variety.

    Parameters
    ----------
    map
        What `map_land_use` returned or wrote: its result, its GeoPackage or its folder.
    output
        A CSV table, or a layer, which then holds the regions' shapes too.

    Returns
    -------
    RowsToLabel
        The id column, `row`, `lon`, `lat`, `origin` and an empty `label`, for each region to label.

    Examples
    --------
    >>> import geopandas, landloom
    >>> lots = geopandas.GeoSeries(shapely.box([0, 50], 0, [50, 500], 50), crs=3857)
    >>> zones = geopandas.GeoDataFrame({"zone": ["Light industrial"]}, geometry=lots[:1])
    >>> suggest(landloom.map_land_use(lots, context=zones), size=1).table["row"].tolist()
    [2]
    """
    from landloom.fusion.suggestions import Suggester

    options, run = split_settings(SuggestOptions, locals())
    check_vector_output(output)
    source = Path(map, MAP_FILES[0]) if isinstance(map, str | Path) and Path(map).is_dir() else map
    outputs, summary = claim_outputs(run, [output], source, options), Summary()
    rows, id = _read_map(source, options)
    shapes = repair_polygons(to_metric(rows.geometry), summary, "regions")
    # The map's own columns follow `runner_up`. One of the user's may also begin with p_.
    own = rows.loc[:, "runner_up":] if "runner_up" in rows else rows
    probabilities = own.filter(regex="^p_").astype(float)
    if probabilities.columns.empty or shapes.isna().all():
        raise InputError(
            f"{name_of(source, 'The map')} has no regions with p_<class> columns. Give what "
            f"`landloom map` wrote, such as out/{MAP_FILES[0]}."
        )
    known = (rows["decided_by"] == "known").to_numpy() if "decided_by" in rows else np.zeros(len(rows), bool)
    skipped = np.zeros(len(rows), bool)
    if options.skip is not None:
        earlier = read_rows(options.skip).assign(label="skipped")
        skipped = read_known(rows, earlier, id=id, summary=summary).notna().to_numpy()

    suggester = Suggester.of_map(shapes.to_numpy(), probabilities, _measures(own, shapes), run)
    tied = own.filter([ONE_OF]).notna().any(axis=1).to_numpy()
    chosen = suggester.rank(probabilities.to_numpy(), known, skipped, tied, options.size)
    points = shapes.iloc[chosen].representative_point().to_crs(4326)
    table = rows.iloc[chosen][[id] if id else []].reset_index(drop=True)
    table = pd.DataFrame(table).assign(
        row=chosen + 1, lon=points.x.round(6).to_numpy(), lat=points.y.round(6).to_numpy(), origin=SUGGESTED
    )
    table["label"] = pd.Series(None, index=table.index, dtype="str")

    summary.figures |= {"suggested": len(chosen), "known": known.sum()}
    summary.figures["share_of_area"] = shapes.area.iloc[chosen].sum() / shapes.area.sum()
    if len(chosen) < options.size:
        summary.note(f"Only {len(chosen):,} regions are left to label.")
    summary.note("Fill in the column `label`, then make the map again with the table as a further --known.")
    if output is not None:
        outlines = rows.geometry.iloc[chosen].reset_index(drop=True)
        as_text = Path(output).suffix.lower() in TEXT_SUFFIXES
        write_vector(table if as_text else gpd.GeoDataFrame(table, geometry=outlines), output)
    return RowsToLabel(table, summary, outputs)


def _read_map(source: Any, options: SuggestOptions) -> tuple[Any, Any]:
    """The map's rows, and its id column if it has one."""
    layer, id = options.layer, options.id
    if isinstance(source, LabelledRows):
        source = source.table
    elif isinstance(source, str | Path) and Path(source).suffix.lower() == ".gpkg":
        layer = layer or (LAYER if LAYER in layer_names(source) else None)
        if id is None and layer and (caption := read_caption(source, layer)):
            id = caption.id
    rows = read_vector(source, layer=layer, option="--layer").reset_index(drop=True)
    return rows, id and require_column(rows, id, "The map")


def _measures(columns: pd.DataFrame, shapes: Any) -> pd.DataFrame:
    """What else the map's columns tell of each region."""
    floor = columns.filter(["floor_area_m2"]).astype(float).fillna(0)
    per_area = floor.div(shapely.area(shapes.to_numpy()), axis=0).add_suffix(" per area")
    return pd.concat([np.log1p(floor), per_area], axis=1)
