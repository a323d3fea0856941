"""The contract of a source of evidence."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from landloom.core.options import SourceOptions


@dataclass(frozen=True)
class SourceSpec:
    """What a map needs to know of a source before it loads the source's code.

    The class that `implementation` names is made from `(options, study)`, and checks its input quickly. Its
    `evidence()` does the long work, and returns an `Evidence`, which holds the source's classes, coverage
    and trust. If examples or a saved model bring classes, a static `example_labels(options)` lists them.
    An attribute `classes` names its own classes early, so that a run can say which of the legend's it lacks.

    Attributes
    ----------
    help
        What its flag takes, for `landloom map --help`.
    options
        Its table in a project file.
    implementation
        Its class, as ``module:Class``. It is imported only if the source is used.
    repeatable
        Whether a map may have several, each by name. The class is then given that name too.
    from_extract
        The key of `[regions]` by which an OpenStreetMap extract supplies this source unasked.
    uses_evidence
        Whether it runs after the sources that do not, and is called as ``evidence(theirs)``.
    """

    help: str
    options: type[SourceOptions]
    implementation: str
    repeatable: bool = False
    from_extract: Literal["footprints", "tags"] | None = None
    uses_evidence: bool = False

    def load(self) -> Any:
        """Import the source's class."""
        return resolve_name(self.implementation)
