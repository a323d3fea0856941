"""Labelled layers that open styled in QGIS, and carry what `draw` needs to draw them again."""

import json
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
from pydantic import TypeAdapter, ValidationError, field_validator

from landloom.core.errors import InputError
from landloom.core.evidence import with_columns
from landloom.core.legend import Legend, Words
from landloom.core.options import Settings
from landloom.core.secrets import without_passwords
from landloom.core.summary import Summary
from landloom.io.geopackage import OWN_STYLE, STYLES, read_unlisted, unlist_tables, write_style
from landloom.io.output import atomic
from landloom.io.storable import note_changed_columns
from landloom.io.vectors import layer_info, layer_names, read_vector, write_layer, write_vector
from landloom.publish.options import Scheme
from landloom.publish.qgis_style import qml_style
from landloom.publish.schemes import map_classes
from landloom.publish.wording import accuracy_statement

METADATA_KEY = "LANDLOOM"
FORMAT = 1
STREETS_TABLE = "landloom_streets"


class Caption(Settings):
    """What is said about a map, beside its shapes. A GeoPackage keeps it as layer metadata."""

    format: int = FORMAT
    legend: Legend
    title: str | None = None
    scheme: Scheme | None = None
    statement: str = ""
    credits: Words = ()
    id: str | None = None

    @field_validator("credits")
    @classmethod
    def _without_passwords(cls, credits: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(without_passwords, credits)))


def caption_of(legend: Legend, summary: Summary, **more: Any) -> Caption:
    """The caption of a run's result."""
    statement = accuracy_statement(summary.figures)
    return Caption(**{"legend": legend, "statement": statement, "credits": tuple(summary.credits), **more})


def write_labelled(
    table: Any, path: str | Path, legend: Legend, summary: Summary, *, layer: str = "regions"
) -> None:
    """Write labelled rows in the format that the name ends in, whole or not at all."""
    note_changed_columns(table, Path(path).suffix, summary)
    if Path(path).suffix.lower() == ".gpkg" and isinstance(table, gpd.GeoDataFrame):
        with atomic(path) as draft:
            write_geopackage(table, draft, caption_of(legend, summary), layer=layer)
    else:
        write_vector(table, path, layer=layer)


def with_codes(table: Any, caption: Caption) -> Any:
    """The table with its labels' codes in a column named for the scheme, if there is one."""
    if caption.scheme is None:
        return table
    codes = {entry.name: entry.code for entry in map_classes(caption.legend, caption.scheme)}
    coded = table["label"].map(codes).astype("str")
    if caption.scheme in table and table[caption.scheme].astype("str").equals(coded):
        return table
    return with_columns(table, pd.DataFrame({caption.scheme: coded}))


def write_geopackage(
    table: Any,
    path: Path,
    caption: Caption,
    *,
    layer: str = "regions",
    streets: Any = None,
) -> None:
    """Write the labelled layer, any streets and the style, and a style file for QGIS.

    For use inside `atomic`. The styles come last: `io.geopackage` takes any later table for the user's own.
    """
    drawn = {
        "format": True,
        "title": True,
        "classes": {"__all__": {"title", "colour", "hilucs", "lbcs", "uses"}},
    }
    stored = caption.model_dump() | {"legend": caption.legend.model_dump(include=drawn)}  # type: ignore[arg-type]
    write_layer(with_codes(table, caption), path, layer, {METADATA_KEY: json.dumps(stored)})
    qml = qml_style(table, map_classes(caption.legend, caption.scheme))
    tables = {} if streets is None else {STREETS_TABLE: streets}
    tables[STYLES] = pd.DataFrame([_style_row(path, layer, qml)])
    for name, rows in tables.items():
        write_layer(rows, path, name, index=False)
    unlist_tables(path, list(tables))
    write_style(path, qml)


def read_streets(path: str | Path) -> Any:
    """The streets that `write_geopackage` stored, if any. Up to landloom 0.2 they were a layer."""
    streets = read_unlisted(Path(path), STREETS_TABLE)
    if streets is None and "streets" in layer_names(path):
        return read_vector(path, layer="streets")
    return streets


def read_caption(path: str | Path, layer: str) -> Caption | None:
    """The caption that `write_geopackage` stored with a layer, if it has one."""
    stored = (layer_info(path, layer)["layer_metadata"] or {}).get(METADATA_KEY)
    try:
        values = TypeAdapter(dict[str, Any]).validate_json(stored or "{}")
    except ValidationError:
        raise InputError(f"The legend stored in {path} is damaged. Make the map again.") from None
    if values.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} was made by a later landloom. Upgrade landloom to draw it.")
    return Caption.parse(values, where=f"The legend stored in {path}") if values else None


def _style_row(path: Path, layer: str, qml: str) -> dict[str, Any]:
    """A row of `layer_styles`, in which QGIS finds a layer's default style once the table is listed."""
    return {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": layer_info(path, layer)["geometry_name"],
        "styleName": OWN_STYLE,
        "styleQML": qml,
        "styleSLD": "",
        "useAsDefault": True,
        "description": "Land use",
        "owner": "",
        "ui": "",
        "update_time": pd.Timestamp.now("UTC").floor("s"),
    }
