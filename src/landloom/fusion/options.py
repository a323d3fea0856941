"""The `[fusion]` table of a project, and the options of `suggest`."""

from typing import Annotated

from pydantic import Field

from landloom.core.options import Input, Settings


class FusionOptions(Settings):
    """How the evidence is weighed."""

    folds: str | None = Field(
        None, description="A column of the regions that gives the folds of the cross-validation."
    )
    trust: dict[str, Annotated[float, Field(ge=0, lt=1)]] = Field(
        {}, description="By source, the chance that it is right about a region that it saw whole."
    )
    balance: float = Field(
        0.25,
        ge=0,
        le=1,
        description="How far learning favours rare classes: 0 gets most regions right, 1 treats classes "
        "alike.",
    )
    fill: bool = Field(
        False, description="Label even regions that no source saw, by their shape and neighbours."
    )
    model: Input | None = Field(None, description="A saved model to start from. Known labels correct it.")
    save_model: Input | None = Field(
        None, description="Save what was learned from the known labels to this file."
    )


class SuggestOptions(Settings):
    """Options of `suggest`."""

    size: int = Field(50, ge=1, le=10_000, description="How many regions to suggest.")
    id: str | None = Field(None, description="The column that names a region, unless the map records one.")
    skip: Input | None = Field(
        None, description="An earlier table of suggestions, whose regions are not to be suggested again."
    )
    layer: str | None = Field(None, description="The map's layer, in a file that has several.")
