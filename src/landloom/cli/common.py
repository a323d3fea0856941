"""What every command shares: its common flags, and how it prints."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from landloom.core.options import Run, Settings
from landloom.core.summary import Summary, worded_figures

# Annotate a `Settings` parameter with this to make a flag of each of its fields.
FLAGS = Parameter(name="*", parse="^(?!path$)")  # the path is the command's argument
RunFlags = Annotated[Run | None, Parameter(name="*", group="Running")]
Json = Annotated[bool, Parameter(name="--json", help="Print the summary as JSON.", group="Running")]
Output = Annotated[Path, Parameter(name=["--output", "-o"], help="Where to write the result.")]


def given(*groups: Settings | None) -> dict[str, Any]:
    """The flags that the user set, as keywords for a library function."""
    return {key: getattr(group, key) for group in groups if group for key in group.model_fields_set}


def report(summary: Summary, outputs: Iterable[Path] = (), *, as_json: bool = False) -> None:
    """Print figures and the files written on stdout, and what needs attention on stderr."""
    written = [str(path) for path in outputs]
    if as_json:
        print(json.dumps({**summary.to_dict(), "outputs": written}, indent=2))
        return
    for name, words in worded_figures(summary.figures):
        print(f"{name}: {words}")
    for remark in summary.remarks():
        if remark not in summary.shown:
            print(remark, file=sys.stderr)
    for path in written:
        print(f"Wrote {path}")
