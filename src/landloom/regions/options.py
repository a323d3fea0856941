"""The options of districts, which `map` and `assess` share."""

from pydantic import Field

from landloom.core.options import Input, Settings


class DistrictOptions(Settings):
    """The districts by which class areas are given."""

    by: Input | None = Field(None, description="Polygons of districts, to give the class areas of each.")
    by_column: str | None = Field(
        None, description="The column that names a district, unless it is called name, district or ward."
    )
    by_layer: str | None = Field(None, description="The districts' layer, in a file that has several.")
