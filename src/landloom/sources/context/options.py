"""A context layer's options."""

from typing import Literal

from pydantic import Field

from landloom.core.legend import Words
from landloom.core.options import SourceOptions


class ContextOptions(SourceOptions):
    """A `[context.NAME]` table of a project."""

    column: str | None = Field(
        None,
        description="The column that holds the layer's classes, where more than one could. "
        "If it is empty, the layer's name is the value of every shape.",
    )
    ignore: Words = Field((), description="Columns to leave out, such as one that the labels were made from.")
    id: str | None = Field(
        None, description="A table's column of the regions' ids, if its name is not that of theirs."
    )
    means: dict[str, Words] = Field(
        {}, description="By class of the legend, the layer's values that mean it. `*` stands for any text."
    )
    kind: Literal["classes", "measure"] | None = Field(
        None, description="What a raster's values are, where neither the file nor `means` says."
    )
    hide: bool = Field(
        False,
        description="Whether the known labels came from this layer, so that it must be hidden from their "
        "regions.",
    )
