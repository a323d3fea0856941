"""From what the user asked for to a study and its open sources: all that comes before the long work."""

from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple, get_args

import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.core.evidence import Source, Study
from landloom.core.legend import MAX_CLASSES, choose_legend
from landloom.core.options import Run, Settings, name_of
from landloom.core.summary import Summary
from landloom.fusion.options import FusionOptions, RegionOptions
from landloom.io import osm
from landloom.io.labels import clean_labels, read_known
from landloom.io.tables import find_column, require_column
from landloom.project.schema import (
    General,
    Project,
    check_project,
    is_project,
    merge,
    override,
    read_project,
    to_tables,
)
from landloom.project.study import are_corrections, folds_for, study_legend
from landloom.publish.options import PublishOptions
from landloom.sources.context.options import ContextOptions
from landloom.sources.context.source import ContextSource

TAGS = "tags"  # as `known`, and as the name of an extract's own context layer
DECIDERS = ("known", "shape", "neighbours")  # in `decided_by`, beside the sources


class Kind(NamedTuple):
    """Where a source's classes are. They are imported only if it is used."""

    package: str
    options_class: str
    source_class: str

    @property
    def options(self) -> str:
        return f"landloom.sources.{self.package}.options:{self.options_class}"

    @property
    def source(self) -> str:
        return f"landloom.sources.{self.package}.source:{self.source_class}"


Kinds = Mapping[str, Kind]


def gather_project(
    regions: Any, keywords: Mapping[str, Any], changes: Any, kinds: Kinds, summary: Summary
) -> Project:
    """Lay the keywords over the project file, if there is one, and `--set` over both."""
    classes = {name: kind.options for name, kind in kinds.items()}
    given = {key: value for key, value in keywords.items() if value is not None}
    if given.pop("ignore_tags", False):
        given["tags"] = False
    crs = given.get("crs")
    homes: dict[str, type[Settings]] = {
        "regions": RegionOptions,
        "fusion": FusionOptions,
        "publish": PublishOptions,
    }
    flags = {
        name: {key: given.pop(key) for key in [*given] if key in kind.model_fields}
        for name, kind in homes.items()
    }
    if unknown := given.keys() - {*General.model_fields, *kinds}:
        choices = [
            *General.model_fields,
            *kinds,
            *(key for kind in homes.values() for key in kind.model_fields),
        ]
        raise InputError(f"There is no option {listed(unknown)}. There are {listed(choices, 40)}.")
    base = read_project(regions, classes) if is_project(regions) else to_tables({"regions": regions}, classes)
    tables = override(merge(merge(base, flags), to_tables(given, classes)), changes, classes)
    project = check_project(tables, classes)
    before, known = base[""].get("known"), project.general.known
    if before is not None and known is not None and str(known) != str(before) and not are_corrections(known):
        summary.note(f"The known labels that were given take the place of the project's own ({before}).")
    return project if crs is None else project.with_defaults(crs=crs)


def with_implied(project: Project, kinds: Kinds) -> Project:
    """Add what goes without saying: an extract's footprints and tags, and the paper's methods."""
    regions, sources = project.regions, dict(project.sources)
    if osm.is_extract(regions.path) and regions.footprints:
        footprints = sources.get("buildings") or resolve_name(kinds["buildings"].options)()
        if footprints.path is None:
            sources["buildings"] = footprints.model_copy(update={"path": regions.path})
    extract = extract_of(replace(project, sources=sources))
    given = any(osm.is_extract(options.path) for name, options in sources.items() if name not in kinds)
    # The papers know nothing of tags, and their own decisions are to come through.
    if extract and regions.tags and not given and project.general.method != "paper":
        name = f"context.{TAGS}"
        if name in sources and sources[name].path is not None:
            name = f"context.osm_{TAGS}"
        sources[name] = sources.get(name, ContextOptions()).model_copy(update={"path": extract})
    for name, options in sources.items():
        if options.path is None:
            raise InputError(
                f"There are options for {name}, but no data. Give it, as in --set {name}.path=FILE."
            )
    if not sources and project.general.known is None:
        raise InputError(
            f"There is no evidence to map from. Give one or more of {listed(f'--{name}' for name in kinds)}."
        )
    project = replace(project, sources=sources)
    if not regions.tags:
        project = project.with_defaults(ignore_tags=True)
    if project.general.method == "paper":
        project = _with_paper_methods(project)
    return project


def _with_paper_methods(project: Project) -> Project:
    sources = dict(project.sources)
    for name, options in sources.items():
        field = type(options).model_fields.get("method")
        if field and "method" not in options.model_fields_set and "paper" in get_args(field.annotation):
            sources[name] = options.model_copy(update={"method": "paper"})
    return replace(project, sources=sources)


def extract_of(project: Project) -> Any:
    """The OpenStreetMap extract that gives the regions or a source, if one does."""
    paths = [project.regions.path, *(options.path for options in project.sources.values())]
    return next(filter(osm.is_extract, paths), None)


def make_study(project: Project, rows: Any, shapes: Any, run: Run, kinds: Kinds, summary: Summary) -> Study:
    """Settle the known labels, the legend and the folds."""
    general, asked = project.general, project.general.legend
    if general.id is not None:
        require_column(rows, general.id, "The table of regions")
    if asked is None and project.fusion.model is not None:
        from landloom.fusion.model import read_model

        asked = read_model(project.fusion.model)[1]
    from_tags = _known_from_tags(project, rows)
    known = read_known(rows, None if from_tags else general.known, id=general.id, summary=summary)
    if known.nunique() > MAX_CLASSES:
        raise InputError(
            f"The known labels ({name_of(general.known, 'in memory')}) have {known.nunique():,} classes, "
            f"over the limit of {MAX_CLASSES}. Check --known."
        )
    legend = study_legend(asked, known, _classes(project, known, kinds) if asked is None else [], summary)
    known = clean_labels(known, legend.names)
    if from_tags:
        bare = Study(shapes, legend, known, folds_for(rows, shapes, known, None, 0), run)
        known = ContextSource(ContextOptions(path=extract_of(project)), bare).dominant_classes()
    if general.known is not None and known.isna().all():
        raise InputError(
            f"The known labels ({name_of(general.known, 'in memory')}) label no region. Check --known."
        )
    return Study(shapes, legend, known, folds_for(rows, shapes, known, project.fusion.folds, run.seed), run)


def _known_from_tags(project: Project, rows: pd.DataFrame) -> bool:
    known = project.general.known
    if not isinstance(known, str) or known != TAGS or find_column(rows, TAGS) is not None:
        return False
    if extract_of(project) is None:
        raise InputError(
            "--known tags needs an OpenStreetMap extract, as the regions, --buildings or --context."
        )
    return True


def _classes(project: Project, known: pd.Series, kinds: Kinds) -> list[Any]:
    """The classes where no legend is given: the examples', else the known labels', else none."""
    examples: list[Any] = []
    for name, options in project.sources.items():
        source = resolve_name(kinds[name.partition(".")[0]].source)
        if hasattr(source, "example_labels"):
            examples.extend(source.example_labels(options))
    labels = list(known.dropna().unique())
    if len(labels) < 2:
        return examples
    usual = choose_legend(None, examples).names
    covered = clean_labels(known, usual).dropna().isin(usual).all()
    return examples if covered and (examples or are_corrections(project.general.known)) else labels


def open_sources(project: Project, study: Study, rows: Any, kinds: Kinds) -> dict[str, Source]:
    """Open every source, so that one that is faulty or misses the regions stops the run at once."""
    from_tags = _known_from_tags(project, rows)
    layers = {}
    for table, options in project.sources.items():
        if isinstance(options, ContextOptions):
            name = table.partition(".")[2]
            name += "_layer" if name in {*kinds, *DECIDERS} - {"context"} else ""
            if from_tags and osm.is_extract(options.path):
                options = options.model_copy(update={"hide": True})
            layers[name] = ContextSource(options, study, name)
    if from_tags or any(
        osm.is_extract(layer.options.path) and layer.gave_labels for layer in layers.values()
    ):
        project = project.with_defaults(ignore_tags=True)  # or the footprints would bring the labels back
    own = {name: options for name, options in project.sources.items() if name in kinds}
    return {name: resolve_name(kinds[name].source)(options, study) for name, options in own.items()} | layers
