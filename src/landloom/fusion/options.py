"""The `[regions]` and `[fusion]` tables of a project."""

from typing import Annotated

from pydantic import Field

from landloom.core.options import Input, Settings, SourceOptions


class RegionOptions(SourceOptions):
    """The polygons to label, or the OpenStreetMap extract to make blocks from."""

    clip: Input | None = None
    """Polygons to which an extract's blocks are cut."""
    max_area: float = Field(40_000, ge=1000)
    """The largest built-up block made from an extract, in square metres."""
    tidy: bool = True
    """Carry an extract's streets on to its edge, and share out long verges among the blocks."""
    footprints: bool = True
    """Use the extract's footprints, unless others are given."""
    tags: bool = True
    """Use the tags of an extract, whether it gives the regions or the footprints."""
    streets: bool = True
    """Draw the extract's streets over the map."""


class FusionOptions(Settings):
    """How the evidence is weighed."""

    folds: str | None = None
    """A column of the regions that gives the folds of the cross-validation."""
    trust: dict[str, Annotated[float, Field(ge=0, lt=1)]] = {}  # noqa: RUF012
    """By source, the chance that it is right about a region that it saw whole."""
    balance: float = Field(0.25, ge=0, le=1)
    """How far learning favours rare classes: 0 gets most regions right, 1 treats classes alike."""
    fill: bool = False
    """With known labels, label even regions that no source saw, by their shape and neighbours."""
    model: Input | None = None
    """A saved model to use in place of learning."""
    save_model: Input | None = None
    """Save what was learned from the known labels to this file."""
