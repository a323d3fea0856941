"""The options of the aerial source, and of built-up extraction and training."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from landloom.core.options import Input, SourceOptions
from landloom.sources.aerial.builtup.design import MASKS, MIN_HOLE_HA, MIN_PATCH_HA

CLASSES = ("open", "built_up")


def _numbers(value: Any) -> Any:
    """Take 3, "3,2,1" and ["3,2,1"] for lists."""
    items = value if isinstance(value, list | tuple) else [value]
    return [part for item in items for part in str(item).split(",")]


class ReadingOptions(SourceOptions):
    """How to read a high-resolution image, and which network to use."""

    pixel_size: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="Metres on the ground per pixel, for an image with no georeferencing.",
    )
    bands: Annotated[tuple[str, ...], BeforeValidator(_numbers)] = Field(
        (),
        description="The red, green and blue bands, numbered from 1, such as 5,3,2; or one gray band.",
    )
    nodata: float | None = Field(
        None,
        description="Value that marks missing pixels in an image that does not declare one, such as 0 for"
        " a black border.",
    )
    model: Input | None = Field(
        None, description="A network from `landloom builtup train`, in place of the shipped one."
    )


class DetectOptions(ReadingOptions):
    """How built-up area is found."""

    votes: int = Field(
        MASKS // 2 + 1,
        ge=1,
        le=MASKS,
        description="How many of the 8 masks must agree. More gives fewer false alarms, and more misses.",
    )
    min_patch: float = Field(
        MIN_PATCH_HA, ge=0, description="Drop built-up patches under this many hectares; 0 keeps lone houses."
    )
    min_hole: float = Field(
        MIN_HOLE_HA, ge=0, description="Fill holes in built-up area under this many hectares."
    )


class AerialOptions(DetectOptions):
    """The aerial image of a map."""

    method: Literal["auto", "paper"] = Field(
        "auto", description="`paper` uses only the built-up network, and so gives no uses."
    )


class ExtractOptions(DetectOptions):
    """What `builtup extract` writes beside the mask."""

    probabilities: Input | None = Field(
        None, description="Also write each pixel's probability of being built-up, to this GeoTIFF."
    )
    polygons: Input | None = Field(
        None, description="Also write the built-up patches as polygons, to this file."
    )


class TrainOptions(ReadingOptions):
    """What `builtup train` learns from."""

    mask: Input | None = Field(
        None,
        description="The built-up area: polygons, or a raster with 1 for built-up, 0 for open and nodata "
        "for unknown.",
    )
    footprints: Input | None = Field(
        None, description="Building footprints, from which the built-up area is derived."
    )
    clip: Input | None = Field(
        None,
        description="Polygons within which the labels are complete; for footprints, their convex hull "
        "unless given.",
    )
    steps: int = Field(400, ge=1, le=1_000_000, description="Training steps.")
