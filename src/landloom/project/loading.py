"""From a project file, keywords and `--set` to one checked project."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args
from zipfile import Path as ZipPath
from zipfile import is_zipfile

from landloom.core.errors import InputError, listed
from landloom.core.options import WRITTEN, name_of
from landloom.core.summary import Summary
from landloom.io.osm import is_extract
from landloom.project.files import is_project, labels_path, read_project
from landloom.project.overrides import merge, override
from landloom.project.schema import FIXED, Project, Tables, check_project, to_tables
from landloom.sources import PACKAGES, spec_of


def load_project(
    regions: Any,
    keywords: Mapping[str, Any],
    changes: Iterable[str] | Mapping[str, Any],
    summary: Summary,
    output: Path | None = None,
) -> Project:
    """Lay the keywords over the project file, if `regions` is one, and `--set` over both.

    `keywords` are sources by name, and the keys of the tables that every project has. Others are ignored.
    """
    given = {key: value for key, value in keywords.items() if value is not None}
    if given.get("ignore_tags"):
        given["tags"] = False
    flags = {
        name: {key: given[key] for key in kind.model_fields if key in given} for name, kind in FIXED.items()
    }
    sources = to_tables({name: given[name] for name in PACKAGES if name in given})
    base = read_project(regions, summary) if is_project(regions) else to_tables({"regions": regions})
    project = check_project(override(merge(merge(base, flags), sources), changes))
    if is_project(regions):
        _note_displaced_labels(base[""].get("known"), project.general.known, summary)
        _check_written_files(base, project, Path(regions), output)
        project = _with_reviewed_labels(project, labels_path(regions))
        if not (changes or any(flags.values()) or any(sources.values())):
            project = replace(project, file=Path(regions))
    for_all = {key: given[key] for key in ("crs", "encoding") if key in given}
    return project.with_defaults(**for_all)


def _as_list(known: Any) -> list[Any]:
    return [] if known is None else known if isinstance(known, list) else [known]


def _note_displaced_labels(own: Any, given: Any, summary: Summary) -> None:
    kept = {name_of(item) for item in _as_list(given)}
    if kept and (displaced := [item for item in _as_list(own) if name_of(item) not in kept]):
        summary.note(
            f"The known labels that were given take the place of the project's own ({listed(displaced)}). "
            "To use both, give both as --known."
        )


def _with_reviewed_labels(project: Project, file: Path) -> Project:
    known = _as_list(project.general.known)
    if not file.is_file() or any(
        isinstance(item, Path) and item.resolve() == file.resolve() for item in known
    ):
        return project
    return replace(
        project, general=project.general.model_copy(update={"known": [*known, file] if known else file})
    )


def _check_written_files(base: Tables, project: Project, file: Path, output: Path | None) -> None:
    """A project may come from anyone, so the files that it alone names must not replace the user's."""
    for table, options in project.tables().items():
        for key in WRITTEN:
            path = base.get(table, {}).get(key)
            if path is None or path != getattr(options, key, None):
                continue
            where = Path(path).resolve()
            in_output = output is not None and where.is_relative_to(output.resolve())
            if where.exists():
                allowed = in_output and is_zipfile(where) and ZipPath(where, "landloom.json.npy").exists()
            else:
                allowed = in_output or where.is_relative_to(file.parent.resolve())
            if not allowed:
                raise InputError(
                    f"{file} would write {where}. A project file may only add a file in its own folder, or "
                    f"replace a model in the output folder. To allow it, add --set {table}.{key}=FILE."
                )


def with_implied(project: Project) -> Project:
    """Add what goes without saying: an extract's footprints and tags, and the paper's methods."""
    for name in PACKAGES:
        if spec_of(name).from_extract:
            project = _with_extract_as(name, project)
    for name, options in project.sources.items():
        if options.path is None:
            raise InputError(
                f"There are options for {name}, but no data. Give it, as in --set {name}.path=FILE."
            )
    if not project.sources and project.general.known is None:
        flags = listed(f"--{name}" for name in PACKAGES)
        raise InputError(f"There is no evidence to map from. Give one or more of {flags}.")
    if not project.regions.tags:
        project = project.with_defaults(ignore_tags=True)
    return _with_paper_methods(project) if project.follows_papers else project


def _with_extract_as(name: str, project: Project) -> Project:
    spec, sources = spec_of(name), project.sources
    if not getattr(project.regions, str(spec.from_extract)):
        return project
    if spec.from_extract == "footprints":
        extract = project.regions.path if is_extract(project.regions.path) else None
    else:
        given = any(is_extract(options.path) for table, options in sources.items() if spec_of(table) is spec)
        # The papers know nothing of tags, and their own decisions are to come through.
        extract = None if given or project.follows_papers else project.extract
        taken = f"{name}.tags" in sources and sources[f"{name}.tags"].path is not None
        name += ".osm_tags" if taken else ".tags"
    options = sources.get(name) or spec.options()
    if extract is None or options.path is not None:
        return project
    return replace(project, sources={**sources, name: options.model_copy(update={"path": extract})})


def _with_paper_methods(project: Project) -> Project:
    sources = dict(project.sources)
    for name, options in sources.items():
        field = type(options).model_fields.get("method")
        if field and "method" not in options.model_fields_set and "paper" in get_args(field.annotation):
            sources[name] = options.model_copy(update={"method": "paper"})
    return replace(project, sources=sources)
