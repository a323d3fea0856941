"""Measure a map's accuracy: draw a sample to label, and score the map against reference labels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd

from landloom.accuracy.assessment import assess_map
from landloom.accuracy.options import AssessOptions, SampleOptions
from landloom.accuracy.rows import RowMap, open_map
from landloom.api.inputs import Device, File, LayerInput, MapInput, Names
from landloom.api.public import public
from landloom.api.results import ClassRaster, LabelledRows, RowsToLabel, remarks_html
from landloom.core.errors import InputError
from landloom.core.evidence import with_columns
from landloom.core.options import Run, name_of, split_settings
from landloom.core.summary import Summary
from landloom.io.coordinates import shape_column
from landloom.io.kinds import is_raster
from landloom.io.output import atomic, claim_outputs
from landloom.io.tables import TEXT_SUFFIXES, write_table
from landloom.io.vectors import check_vector_output, layer_names, write_vector


@dataclass(frozen=True, repr=False, eq=False)
class Assessment:
    """A map's scores. Each key of `assess --json` is an item and an attribute, such as ``kappa``."""

    summary: Summary
    outputs: Sequence[Path] = ()

    def __getitem__(self, key: str) -> Any:
        return self.summary.figures[key]

    def __getattr__(self, key: str) -> Any:
        if key == "summary" or key not in self.summary.figures:
            raise AttributeError(key)
        return self[key]

    @property
    def table(self) -> pd.DataFrame:
        """The scores and areas, a row for each class."""
        return pd.DataFrame.from_dict(self["classes"], orient="index").astype(float).rename_axis("class")

    @property
    def districts(self) -> pd.DataFrame | None:
        """With `by`, the mapped and the estimated areas, a row for each district and class."""
        if (rows := self.summary.figures.get("districts")) is None:
            return None
        return pd.DataFrame(rows).astype({"area_ha": float, "area_ha_ci95": float})

    @property
    def matrix(self) -> pd.DataFrame:
        """The confusion matrix as counted, a row for each reference class."""
        names = pd.Index(self["confusion"]["classes"])
        return pd.DataFrame(self["confusion"]["counts"], names.rename("reference"), names.rename("map"))

    def __repr__(self) -> str:
        return f"<Assessment: overall accuracy {self['overall_accuracy']:.3f}, {self.summary.method}>"

    def _repr_html_(self) -> str:
        from landloom.publish.report.scores import class_table, overall_table

        tables = (overall_table(self.summary.figures), class_table(self.summary.figures, {}, {}))
        shown = [pd.DataFrame(table.rows, columns=table.headings).to_html(index=False) for table in tables]
        matrix = self.matrix.to_html(float_format="{:,.0f}".format)
        return "".join([*shown, matrix, remarks_html(self.summary)])


@public(AssessOptions, Run)
def assess(
    map: MapInput,
    reference: MapInput | None = None,
    output: File | None = None,
    *,
    map_column: str = "label",
    id: str | None = None,
    column: str | None = None,
    design: Literal["census", "random", "stratified"] | None = None,
    recode: Mapping[str, str] | Names = (),
    reference_layer: str | None = None,
    block: int | None = None,
    by: LayerInput | None = None,
    by_column: str | None = None,
    by_layer: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> Assessment:
    """Score a map against reference labels, with 95% intervals where their design is known.

    Parameters
    ----------
    map
        Labelled photos, buildings or regions, or a class raster: a path, a table or a result.
    reference
        A sample, a table, points, polygons or a class raster. If None, `column` is one of the map's.
    output
        A report (``.html``), the summary (``.json``) or the table of classes (``.csv``), which with `by`
        is that of the districts.

    Returns
    -------
    Assessment
        The scores, by the keys of `assess --json`, and as `table`, `matrix` and `districts`.

    Examples
    --------
    >>> rows = pd.DataFrame({"label": ["park", "park", "gym"], "truth": ["park", "gym", "gym"]})
    >>> assess(rows, column="truth")["classes"]["park"]["precision"]
    0.5
    """
    options, run = split_settings(AssessOptions, locals())
    path = None if output is None else Path(output)
    if path and path.suffix.lower() not in (".html", ".json", ".csv"):
        raise InputError(f"Cannot write {path}: the name must end in .html, .json or .csv.")
    outputs = claim_outputs(run, [path], map, reference, options)
    titles = _titles(map, options.layer)
    result = Assessment(assess_map(_data(map), _data(reference), options, run, titles), outputs)
    if path:
        _write(result, path, map, _data(reference), titles)
    return result


@public(SampleOptions, Run)
def sample(
    map: MapInput,
    output: File | None = None,
    *,
    map_column: str = "label",
    id: str | None = None,
    size: int | None = None,
    margin: float = 0.03,
    expected_accuracy: float = 0.8,
    class_accuracy: Mapping[str, float] | Names = (),
    per_class: int = 30,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> RowsToLabel:
    """Draw a stratified sample of a map's rows or pixels, to be labelled and given to `assess`.

    Parameters
    ----------
    map
        As for `assess`. Known and unlabelled rows, and nodata, are never drawn.
    output
        A layer, or a CSV table with each unit's longitude and latitude.

    Returns
    -------
    RowsToLabel
        The units to label, each with its stratum and weight.

    Examples
    --------
    >>> rows = pd.DataFrame({"label": ["park", "gym"] * 20})
    >>> len(sample(rows, size=10).table)
    10
    """
    from landloom.accuracy.designs import sample_pixels, sample_rows

    options, run = split_settings(SampleOptions, locals())
    check_vector_output(output)
    outputs = claim_outputs(run, [output], map)
    summary, rng = Summary(), np.random.default_rng(run.seed)
    source = open_map(_data(map), options, summary, run)
    if isinstance(source, RowMap):
        table = sample_rows(source, options, rng, summary)
    else:
        table = sample_pixels(source, options, rng, summary)
    if options.size and options.size != len(table):
        summary.note(
            f"Drew {len(table):,}, not {options.size:,}: a class takes two units, or all that it has."
        )
    summary.note("Fill in the column `reference` without looking at the map, then run `landloom assess`.")
    if output is not None:
        as_text = Path(output).suffix.lower() in TEXT_SUFFIXES and isinstance(table, gpd.GeoDataFrame)
        write_vector(_with_positions(table) if as_text else table, output, layer="sample")
    return RowsToLabel(table, summary, outputs)


def _data(source: Any) -> Any:
    if isinstance(source, LabelledRows | RowsToLabel):
        return source.table
    return source.path if isinstance(source, ClassRaster) else source


def _with_positions(table: gpd.GeoDataFrame) -> pd.DataFrame:
    """Trade shapes for degrees, as a text table cannot hold a CRS."""
    inside = table.geometry.make_valid().representative_point().to_crs(4326).bounds
    plain = pd.DataFrame(table.select_dtypes(exclude="geometry"))
    plain = plain.drop(columns=shape_column(plain) or [])
    return with_columns(plain, pd.DataFrame({"lon": inside.minx, "lat": inside.miny}))


def _write(result: Assessment, path: Path, map: Any, reference: Any, titles: dict[str, str]) -> None:
    if path.suffix.lower() == ".html":
        from landloom.publish.report.build import write_assessment

        names = name_of(_data(map), "the map"), name_of(reference, "") or None
        write_assessment(path, result.summary, *names, titles)
    elif path.suffix.lower() == ".csv":
        write_table(result.table.reset_index() if result.districts is None else result.districts, path)
    else:
        with atomic(path) as draft:
            draft.write_text(json.dumps(result.summary.to_dict(), indent=2), encoding="utf-8")


def _titles(map: Any, layer: str | None) -> dict[str, str]:
    """The classes' titles, where the map is a result or a GeoPackage that carries its legend."""
    from landloom.publish.styled import read_caption

    legend = map.legend if isinstance(map, LabelledRows | ClassRaster) else None
    if isinstance(map, str | Path) and Path(map).suffix.lower() == ".gpkg" and not is_raster(map, layer):
        layers = layer_names(map)  # a layer that is not among them is reported when the map is read
        chosen = layer or next(iter(layers), "")
        caption = read_caption(map, chosen) if chosen in layers else None
        legend = caption.legend if caption else None
    return legend.titles if legend else {}
