"""Record a map's options as the project file that makes it again."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from landloom.core.options import WRITTEN, Settings, relative_path
from landloom.core.secrets import without_passwords, without_secrets
from landloom.core.summary import Summary
from landloom.io.labels import read_known
from landloom.io.storable import with_index_as_columns
from landloom.io.tables import find_column
from landloom.project.files import is_as_written, write_project
from landloom.project.schema import Project

PROJECT_FILE = "project.toml"


def record_path(project: Project, folder: Path) -> Path | None:
    """Where a map's project goes: `project.toml`, unless someone has written or edited that one.

    None if the folder holds the project already.
    """
    if project.file is not None and project.file.parent.resolve() == folder.resolve():
        return None
    paths = (folder / (f"project-{number}.toml" if number > 1 else PROJECT_FILE) for number in count(1))
    return next(path for path in paths if not path.exists() or is_as_written(path))


def record_project(project: Project, rows: Any, draft: Path, folder: Path, summary: Summary) -> None:
    """Write the project into `draft`, with paths that hold once it has moved to `folder`.

    Tables that were given in memory are saved beside it, in `inputs/`.
    """
    if (path := record_path(project, folder)) is None:
        return

    def plain(value: Any, key: str) -> Any:
        if isinstance(value, Settings):
            value = {
                name: getattr(value, name) for name in type(value).model_fields if _is_chosen(value, name)
            }
        if isinstance(value, Mapping):
            return {str(name): plain(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item, f"{key}.{number}") for number, item in enumerate(value, 1)]
        if isinstance(value, pd.DataFrame | pd.Series):
            return _save_table(value, draft, key)
        if isinstance(value, Path):
            return relative_path(value, folder)
        if isinstance(value, str) and key.startswith("publish."):  # a credit's link keeps its query
            return without_passwords(value)
        if isinstance(value, str) and (safe := without_secrets(value)) != value:
            summary.note(f"{PROJECT_FILE} gives {key} without its query or password, which may be secret.")
            return safe
        if isinstance(value, str | int | float | date):
            return value
        if isinstance(name := getattr(value, "name", None), str) and Path(name).is_file():
            return relative_path(Path(name), folder)  # an open raster
        summary.note(f"{key} was given in memory. To rerun {PROJECT_FILE}, save it and name the file there.")
        return f"{key}.tif"

    document: dict[str, Any] = {}
    known = _joinable(project.general.known, rows, project.general.id)
    project = replace(project, general=project.general.model_copy(update={"known": known}))
    for name, options in project.tables().items():
        values = plain(options, name)
        table, _, layer = name.partition(".")
        if not name:
            document |= values
        elif layer:
            document.setdefault(table, {})[layer] = values
        elif values:
            document[table] = values
    write_project(draft / path.name, document)
    if path.name != PROJECT_FILE:
        summary.note(f"{folder / PROJECT_FILE} was left as it is. This map's own options are in {path.name}.")


def _joinable(known: Any, rows: Any, id_column: str | None) -> Any:
    """Known labels, with any Series made a table that can be joined to the rows again."""
    if isinstance(known, list):
        return [_joinable(item, rows, id_column) for item in known]
    if not isinstance(known, pd.Series):
        return known
    keys = (
        {id_column: rows[find_column(rows, id_column)].to_numpy()}
        if id_column
        else {"row": range(1, len(rows) + 1)}
    )
    return pd.DataFrame({**keys, "label": read_known(rows, known, id=None, summary=Summary())})


def _is_chosen(options: Settings, name: str) -> bool:
    # A rerun must not stop at, or replace, the model that the first run saved.
    return name in options.model_fields_set and getattr(options, name) is not None and name not in WRITTEN


def _save_table(table: Any, draft: Path, key: str) -> str:
    if isinstance(table, pd.Series):
        table = table.to_frame("geometry")
    table = with_index_as_columns(table)
    if "file" in table and not key.startswith(
        ("regions", "known")
    ):  # they will count from the table's folder
        table = table.assign(file=table["file"].map(_absolute, "ignore"))
    mixed = table.select_dtypes(include="object", exclude="str").columns
    file = Path("inputs", "".join(c if c.isalnum() else "_" for c in key.removesuffix(".path")) + ".parquet")
    (draft / file.parent).mkdir(exist_ok=True)
    table.astype(dict.fromkeys(mixed, "str")).rename(columns=str).to_parquet(draft / file, index=False)
    return file.as_posix()


def _absolute(file: Any) -> Any:
    return str(Path(file).resolve()) if isinstance(file, str | Path) and Path(file).is_file() else file
