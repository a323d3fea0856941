"""The building source's options."""

from typing import Literal

from pydantic import Field, field_validator

from landloom.core.options import Input, SourceOptions

CLASSES = ("residential", "commercial", "industrial", "public")
SUBCLASSES = {"residential": ("house", "apartments"), "commercial": ("retail", "office")}


class BuildingOptions(SourceOptions):
    """Options of `buildings label`, and the `[buildings]` table of a project."""

    known: Input | None = Field(
        None,
        description="Labels that some footprints already have: a column, or a table that `id` joins to them.",
    )
    id: str | None = Field(
        None, description="The column that joins a table of known labels to the footprints."
    )
    ignore_tags: bool = Field(
        False, description="Do not read the uses that an OpenStreetMap extract or an Overture file gives."
    )
    floors: str | None = Field(
        None, description="The column with each building's number of floors, if it has an unusual name."
    )
    height: str | None = Field(None, description="Likewise for heights, which stand in for missing floors.")
    height_unit: Literal["m", "ft"] | None = Field(
        None, description="The unit of the heights, if neither they, their heading nor the CRS says."
    )
    context: tuple[Input, ...] = Field(
        (), description="Streets, places or land uses that say something of the buildings beside them."
    )
    method: Literal["auto", "paper"] = Field(
        "auto",
        description="`paper` is Huang, Kieler & Sester's: two measures, class centroids and a random field.",
    )
    no_field: bool = Field(
        False, description="Leave out the random field, by which neighbours' labels bear on one another."
    )
    max_gap: float = Field(
        100.0, gt=0, le=1000, description="Buildings further apart than this many metres are not neighbours."
    )
    model: Input | None = Field(None, description="A saved model to use in place of the shipped one.")
    save_model: Input | None = Field(
        None, description="Save what was learned from the known labels to this file."
    )

    @field_validator("context", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list | tuple) else (value,)


class MeasureOptions(SourceOptions):
    """Options of `buildings measure`."""

    shape: Literal["footprint", "centre-line", "skeleton"] = Field(
        "footprint", description="The geometry to write for each row."
    )
