"""The options of `assess` and `sample`."""

from typing import Literal

from pydantic import Field

from landloom.core.options import Pairs, ReadOptions
from landloom.regions.options import DistrictOptions


class MapOptions(ReadOptions):
    """How to read the map."""

    map_column: str = Field("label", description="The map's own label column.")
    id: str | None = Field(
        None, description="The column that names each of the map's rows, and joins a table to them."
    )
    layer: str | None = Field(None, description="The map's layer, in a file that has several.")


class AssessOptions(DistrictOptions, MapOptions):
    """Options of `assess`."""

    column: str | None = Field(
        None,
        description="The reference's label column, unless it is called reference, land_use, label, class "
        "or use.",
    )
    design: Literal["census", "random", "stratified"] | None = Field(
        None,
        description="How a reference that is not from `landloom sample` was chosen; stratified is by "
        "mapped class.",
    )
    recode: Pairs = Field((), description="Count a reference class as one of the map's, as FROM=TO.")
    reference_layer: str | None = Field(
        None, description="The reference's layer, in a file that has several."
    )
    block: int | None = Field(
        None,
        ge=2,
        le=1024,
        description="Between two rasters, also score square blocks of this many pixels a side; 64 for a "
        "built-up mask.",
    )


class SampleOptions(MapOptions):
    """Options of `sample`."""

    size: int | None = Field(
        None,
        ge=2,
        le=1_000_000,
        description="How many units to draw. Unless given, it follows from --margin.",
    )
    margin: float = Field(
        0.03,
        ge=0.001,
        lt=0.5,
        description="The wanted half-width of the 95% interval on accuracy by area: 0.03 is 3 points.",
    )
    expected_accuracy: float = Field(
        0.8,
        gt=0,
        lt=1,
        description="A guess at the share of each mapped class that is right. Nearer 0.5 asks for more "
        "units.",
    )
    class_accuracy: Pairs = Field((), description="That guess for one class, as CLASS=0.6.")
    per_class: int = Field(
        30, ge=2, description="The fewest units for a rare class, as far as half of the sample allows."
    )
