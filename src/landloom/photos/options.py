"""The photo source's options."""

from datetime import date
from typing import Literal

from pydantic import Field

from landloom.settings import Input, SourceOptions


class PhotoOptions(SourceOptions):
    """Options of `photos label`, and the `[photos]` table of a project."""

    examples: Input | None = None
    """Labelled photos to learn from: a table, or one folder for each class."""
    column: str = "land_use"
    """The label column of the examples and the pool."""
    pool: Input | None = None
    """Weakly labelled photos, from which thin classes are grown."""
    grow_to: int = Field(3000, ge=1)
    """The most examples that a class is grown to."""
    method: Literal["auto", "paper"] = "auto"
    """`paper` is Zhu & Newsam's procedure, and needs examples."""
    flat: bool = False
    """Use one classifier for all photos, not one for indoors and one for outdoors."""
    encoder: Input | None = None
    """Another SigLIP checkpoint (a Hugging Face name or a folder), or an ONNX image network."""
    detail: Literal["auto", "low", "high"] = "auto"
    """`auto` looks at a photo small, and again at full size where that leaves doubt."""
    since: date | None = None
    """Leave out photos taken before this day (YYYY-MM-DD)."""
    until: date | None = None
    """Leave out photos taken after this day."""
    model: Input | None = None
    """A saved model to use in place of examples."""
    save_model: Input | None = None
    """Save what was learned to this file."""
