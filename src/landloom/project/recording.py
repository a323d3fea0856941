"""Record a map's options as the project file that makes it again."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from landloom.core.options import Settings, is_url, relative_path
from landloom.core.summary import Summary
from landloom.io.labels import read_known
from landloom.io.tables import find_column
from landloom.project.schema import Project, write_project

PROJECT_FILE = "project.toml"


def record_project(project: Project, rows: Any, draft: Path, folder: Path, summary: Summary) -> None:
    """Write the project into `draft`, with paths that hold once it has moved to `folder`.

    Tables that were given in memory are saved beside it, in `inputs/`.
    """

    def plain(value: Any, key: str) -> Any:
        if isinstance(value, Settings):
            value = {
                name: getattr(value, name) for name in type(value).model_fields if _is_chosen(value, name)
            }
        if isinstance(value, dict):
            return {str(name): plain(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item, f"{key}.{number}") for number, item in enumerate(value, 1)]
        if isinstance(value, pd.DataFrame | pd.Series):
            return _save_table(value, draft, key)
        if isinstance(value, Path):
            return relative_path(value, folder)
        if is_url(value) and key.rpartition(".")[0] != "publish.credit":
            return _without_secrets(value, key, summary)
        if isinstance(value, str | int | float | date):
            return value
        if isinstance(name := getattr(value, "name", None), str) and Path(name).is_file():
            return relative_path(Path(name), folder)  # an open raster
        summary.note(f"{key} was given in memory. To rerun {PROJECT_FILE}, save it and name the file there.")
        return f"{key}.tif"

    document: dict[str, Any] = {}
    if isinstance(known := project.general.known, pd.Series):
        id_column = project.general.id
        keys = (
            {id_column: rows[find_column(rows, id_column)].to_numpy()}
            if id_column
            else {"row": range(1, len(rows) + 1)}
        )
        table = pd.DataFrame({**keys, "label": read_known(rows, known, id=None, summary=summary)})
        project = replace(project, general=project.general.model_copy(update={"known": table}))
    for name, options in project.tables().items():
        values = plain(options, name)
        table, _, layer = name.partition(".")
        if not name:
            document |= values
        elif layer:
            document.setdefault(table, {})[layer] = values
        elif values:
            document[table] = values
    write_project(draft / PROJECT_FILE, document)


def _is_chosen(options: Settings, name: str) -> bool:
    # A rerun must not stop at, or replace, the model that the first run saved.
    return name in options.model_fields_set and getattr(options, name) is not None and name != "save_model"


def _without_secrets(url: str, key: str, summary: Summary) -> str:
    parts = urlsplit(url)
    if not parts.query and "@" not in parts.netloc:
        return url
    summary.note(f"{PROJECT_FILE} gives {key} without its query or password, which may be secret.")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def _save_table(table: Any, draft: Path, key: str) -> str:
    if isinstance(table, pd.Series):
        table = table.to_frame("geometry")
    if "file" in table and key.startswith("photos"):  # a saved table's paths count from its own folder
        table = table.assign(file=table["file"].map(lambda file: str(Path(file).resolve()), "ignore"))
    mixed = table.select_dtypes(include="object", exclude="str").columns
    file = Path("inputs", "".join(c if c.isalnum() else "_" for c in key.removesuffix(".path")) + ".parquet")
    (draft / file.parent).mkdir(exist_ok=True)
    table.astype(dict.fromkeys(mixed, "str")).rename(columns=str).to_parquet(draft / file, index=False)
    return file.as_posix()
