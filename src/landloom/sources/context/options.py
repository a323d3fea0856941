"""A context layer's options."""

from pydantic import Field

from landloom.core.legend import Words
from landloom.core.options import SourceOptions


class ContextOptions(SourceOptions):
    """A `[context.NAME]` table of a project."""

    column: str | None = Field(
        None, description="The column that holds the layer's classes, where more than one could."
    )
    means: dict[str, Words] = Field(
        {},
        description="By class of the legend, the layer's values that speak for it. `*` stands for any text.",
    )
    hide: bool | None = Field(
        None,
        description="Whether the known labels came from this layer, so that it must be hidden from their "
        "regions.",
    )
