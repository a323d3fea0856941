"""What a project holds: everything that decides a map.

Options come from a file, from flags or keywords, and from `--set`. All three become *tables*: a dict
from a table's name (`photos`, `context.zoning`, or "" for the top level) to its keys and values.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from landloom.core.errors import InputError, listed
from landloom.core.options import Input, Settings, SourceOptions, as_path, is_url, name_of
from landloom.fusion.options import FusionOptions
from landloom.io.osm import is_extract
from landloom.io.postgis import layer_of
from landloom.publish.options import PublishOptions
from landloom.regions.options import DistrictOptions
from landloom.sources import PACKAGES, spec_of

Tables = dict[str, dict[str, Any]]


class ProjectOptions(Settings):
    """The keys at the top of a project file."""

    legend: Any = Field(
        None, description="`urban`, `planning`, `campus`, a TOML file, or the legend itself as a table."
    )
    known: Any = Field(
        None, description="A column of the regions, a table that `id` joins to them, or `tags`."
    )
    id: str | None = Field(None, description="The column that names a region.")
    method: Literal["auto", "paper"] = Field(
        "auto", description="`paper` has each source follow its paper, and pools them without learning."
    )
    seed: int = Field(0, ge=0)


class RegionOptions(DistrictOptions, SourceOptions):
    """The polygons to label, or the OpenStreetMap extract to make blocks from."""

    grid: str | None = Field(
        None, description="Cover the area with cells: squares of so many metres, or hexagons such as h3:9."
    )
    clip: Input | None = Field(None, description="Polygons to which an extract's blocks are cut.")
    max_area: float = Field(
        40_000, ge=1000, description="The largest built-up block made from an extract, in square metres."
    )
    footprints: bool = Field(True, description="Use the extract's footprints, unless others are given.")
    tags: bool = Field(
        True, description="Use the tags of an extract, whether it gives the regions or the footprints."
    )
    streets: bool = Field(True, description="Draw the extract's streets over the map.")
    street_lines: Input | None = Field(None, description="Lines to draw as the streets, such as Overture's.")

    @field_validator("grid")
    @classmethod
    def _check_grid(cls, grid: str | None) -> str | None:
        found = re.fullmatch(r"([1-9]\d{0,4})(?:\.0| ?m)?|(h3:(?:[4-9]|1[0-5]))", str(grid).strip().lower())
        if grid is not None and not found:
            raise ValueError("give a cell's side in whole metres under 100000, or h3:4 to h3:15")
        return found and (found[1] or found[2])


FIXED: dict[str, type[Settings]] = {
    "": ProjectOptions,
    "regions": RegionOptions,
    "fusion": FusionOptions,
    "publish": PublishOptions,
}


@dataclass(frozen=True)
class Project:
    """Checked options. `sources` is by table: `photos`, `context.zoning` and so on."""

    general: ProjectOptions
    regions: RegionOptions
    fusion: FusionOptions
    publish: PublishOptions
    sources: dict[str, SourceOptions]
    file: Path | None = None
    """The project file that says all of this, if one does."""

    def tables(self) -> dict[str, Settings]:
        """Every table, in the order of a project file."""
        last = {"fusion": self.fusion, "publish": self.publish}
        return {"": self.general, "regions": self.regions, **self.sources, **last}

    def inputs(self) -> dict[str, Any]:
        """The data that the map is made from, by the names that a report gives them."""
        sources = {table.rpartition(".")[2]: options.path for table, options in self.sources.items()}
        return {
            "regions": self.regions.path,
            **sources,
            "known labels": self.general.known,
            "districts": self.regions.by,
        }

    @property
    def follows_papers(self) -> bool:
        """Whether each source follows its paper, and nothing is learned in fusion."""
        return self.general.method == "paper"

    @property
    def extract(self) -> Any:
        """The OpenStreetMap extract that gives the regions or a source, if one does."""
        paths = [self.regions.path, *(options.path for options in self.sources.values())]
        return next(filter(is_extract, paths), None)

    def with_defaults(self, **values: Any) -> Self:
        """Give these values to every source that has such an option and has not been given it."""
        sources = {}
        for name, options in self.sources.items():
            unset = type(options).model_fields.keys() - options.model_fields_set
            sources[name] = options.model_copy(update={key: values[key] for key in unset & values.keys()})
        return replace(self, sources=sources)


def to_tables(document: Mapping[str, Any]) -> Tables:
    """Sort nested options into tables. A bare input stands for a table with that `path`."""
    tables: Tables = {"": {}}
    for key, value in document.items():
        if value is None:
            continue
        if key in PACKAGES and spec_of(key).repeatable:
            tables |= {f"{key}.{name}": _table(layer) for name, layer in _layers(value).items()}
        elif key in PACKAGES or key in FIXED:
            tables[key] = _table(value)
        elif key in ProjectOptions.model_fields:
            tables[""][key] = value
        else:
            choices = listed([*ProjectOptions.model_fields, *filter(None, FIXED), *PACKAGES], 20)
            raise InputError(f"A project has no key or table {key!r}. It has {choices}.")
    return tables


def _table(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {"path": value}


def _layers(layers: Any) -> dict[str, Any]:
    """Name the layers of a repeatable source, which come as one, as a list, or already by name."""
    if isinstance(layers, Mapping) and "path" not in layers:
        return dict(layers)
    named: dict[str, Any] = {}
    for layer in layers if isinstance(layers, list | tuple) else [layers]:
        table = _table(layer)
        file = re.split(r"[/\\]", name_of(table.get("path"), "layer"))[-1]
        file = (layer_of(table.get("path")) or "").rpartition(".")[2] or file
        name = stem = table.get("layer") or file.partition(".")[0] or "layer"
        while name in named:
            name = f"{stem}_{len(named) + 1}"
            stem = name
        named[name] = layer
    return named


def check_project(tables: Tables) -> Project:
    """Check every table against its own options."""
    required: Tables = {name: {} for name in FIXED}
    parsed = {name: parse_table(name, values) for name, values in (required | tables).items()}
    general, regions, fusion, publish = (parsed.pop(name) for name in FIXED)
    if regions.path is None:
        raise InputError('The project names no regions. Add a table [regions] with path = "parcels.gpkg".')
    # In one order however they were given, since the order of features bears on what is learned.
    order = sorted(parsed, key=lambda name: (list(PACKAGES).index(name.partition(".")[0]), name))
    return Project(general, regions, fusion, publish, {name: parsed[name] for name in order})


def parse_table(name: str, values: dict[str, Any], folder: Path | None = None, file: str = "") -> Any:
    """Check one table. Its paths count from `folder`, and a message names `file`."""
    kind: type[Settings] = FIXED.get(name) or spec_of(name).options
    if kind is ProjectOptions:
        for key, wrong in {"legend": (int, float, list), "known": (int, float)}.items():
            given = values.get(key)
            if any(isinstance(item, wrong) for item in (given, *(given if isinstance(given, list) else ()))):
                raise InputError(f"{key} = {values[key]!r}: give one name or file, in quotation marks.")
        if isinstance(legend := values.get("legend"), dict) and "extends" in legend:
            values = values | {"legend": legend | {"extends": _name_or_path(legend["extends"], folder)}}
        values = values | {key: _name_or_path(values[key], folder) for key in {"legend", "known"} & {*values}}
    return kind.parse(values, where=" ".join(filter(None, [file, name and f"[{name}]"])), folder=folder)


def _name_or_path(value: Any, folder: Path | None) -> Any:
    """A column or a shipped legend keeps its name, and a file becomes a path."""
    if isinstance(value, list | tuple):
        items = [_name_or_path(item, folder) for item in value]
        return items[0] if len(items) == 1 else items
    if not isinstance(value, str) or is_url(value) or not Path(value).suffix:
        return value
    path = as_path(value, folder or Path())
    # A column may have a dot in its name, but hardly one of these endings.
    return path if path.exists() or path.suffix.lower() in (".csv", ".gpkg", ".toml", ".xlsx") else value
