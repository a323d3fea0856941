"""Options, declared once for the command line, Python and project files."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
)

from landloom.core.errors import InputError, listed
from landloom.core.secrets import without_secrets

WRITTEN = ("save_model", "probabilities", "polygons")  # options that name a file to write


def is_url(source: object) -> bool:
    """Whether an input is an address that GDAL reads, rather than a local path."""
    return isinstance(source, str) and ("://" in source or source.startswith("/vsi"))


def name_of(source: object, role: str = "the input") -> str:
    """How a message refers to an input: its path without any password, or `role` for an in-memory object."""
    return without_secrets(str(source)) if isinstance(source, str | os.PathLike) else role


def _resolve(value: Any, info: ValidationInfo) -> Any:
    if is_url(value) or not isinstance(value, str | os.PathLike):
        return value
    return as_path(value, (info.context or {}).get("folder"))


def as_path(value: "str | os.PathLike[str]", folder: Path | None) -> Path:
    """A path as it was typed, or as a project file in `folder` names it."""
    if folder is None:
        return Path(value).expanduser()
    if re.search(r"[\x00-\x1f]", str(value)):  # TOML reads the \n of "data\new" as a new line
        raise InputError(f"{value!r} is no path. Write paths with / or in 'single quotes'.")
    return Path(folder, Path(str(value).replace("\\", "/")).expanduser())


def relative_path(path: str | Path, folder: Path) -> str:
    """A path as a project file in `folder` names it."""
    path, folder = Path(path).expanduser().resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()


# A path, a URL or an in-memory object. With `context={"folder": ...}`, validation reads paths
# relative to that folder.
if TYPE_CHECKING:
    Input = Any
else:
    Input = Annotated[str, PlainValidator(_resolve)]


def _as_pairs(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{name}={item}" for name, item in value.items())
    pairs = (value,) if isinstance(value, str) else tuple(value)
    if not all("=" in pair for pair in pairs):
        raise ValueError("write each as NAME=VALUE")
    return pairs


# A repeatable NAME=VALUE flag, which is a dict in Python.
Pairs = Annotated[tuple[str, ...], BeforeValidator(_as_pairs)]


def from_pairs(pairs: tuple[str, ...]) -> dict[str, str]:
    """Split each NAME=VALUE."""
    return {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in pairs)}


class Settings(BaseModel):
    """Frozen options, whose fields' descriptions are the help of the command and of the function."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, where: str = "", folder: Path | None = None) -> Self:
        """Validate options as a user gave them, with paths relative to `folder`."""
        try:
            return cls.model_validate(values, context={"folder": folder})
        except ValidationError as error:
            raise InputError(": ".join(filter(None, [where, explain(error, cls.model_fields)]))) from None


def explain(error: ValidationError, options: Iterable[str] = ()) -> str:
    """The first fault in some settings, in one line."""
    fault = error.errors()[0]
    problem = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        choices = f" (there are {listed(options, 40)})" if len(fault["loc"]) == 1 else ""
        problem = f"there is no such option{choices}"
    elif fault["type"].startswith("date_"):
        problem = f"write a day as YYYY-MM-DD, not {fault['input']!r}"
    elif isinstance(fault["input"], str | int | float):
        problem += f", not {fault['input']!r}"
    return ": ".join(filter(None, [".".join(str(part) for part in fault["loc"]), problem]))


class Run(Settings):
    """How a job runs."""

    workers: int | None = Field(None, ge=1, description="Threads to use; all cores unless given.")
    scheduler: str | None = Field(None, description="Address of a Dask scheduler that does the heavy work.")
    device: Literal["cpu", "cuda"] = Field("cpu", description="Where the networks run.")
    seed: int = Field(0, ge=0, description="Seed of every random choice.")
    overwrite: bool = Field(False, description="Replace outputs that exist.")

    @property
    def threads(self) -> int:
        """The number of local threads."""
        allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
        return self.workers or len(allowed)

    @property
    def local(self) -> "Run":
        """The same run without its cluster, for work that would cost more to send than to do."""
        return self.model_copy(update={"scheduler": None})


class ReadOptions(Settings):
    """What a file may not say for itself."""

    crs: str | None = Field(None, description="CRS of an input that has none, such as EPSG:32633.")
    encoding: str | None = Field(
        None,
        description="Encoding of a text table or shapefile that is not Unicode and does not say, such as "
        "cp1250.",
    )
    layer: str | None = Field(None, description="Layer to read from a file that has several.")


class _Data(Settings):
    path: Input | None = Field(None, description="The source's data.")


# In this order of bases, `path` comes first in a recorded project.
class SourceOptions(ReadOptions, _Data):
    """What every source's table in a project file holds."""


OptionsT = TypeVar("OptionsT", bound=Settings)


def split_settings(kind: type[OptionsT], arguments: Mapping[str, Any], **more: Any) -> tuple[OptionsT, Run]:
    """Check a public function's arguments as its own options and as those of the run."""

    def picked(fields: Iterable[str]) -> dict[str, Any]:
        return {key: arguments[key] for key in fields if arguments.get(key) is not None}

    return kind.parse(picked(kind.model_fields) | more), Run.parse(picked(Run.model_fields))
