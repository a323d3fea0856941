"""The options of everything that is drawn."""

import math
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from landloom.core.errors import InputError
from landloom.core.legend import Words
from landloom.core.options import Input, ReadOptions, Settings, as_path, is_url
from landloom.publish.language import SHIPPED, load_language

MAP_FILES = ("landuse.gpkg", "map.pdf", "map.png", "map.html", "report.html", "landuse.qml")

Scheme = Literal["hilucs", "lbcs"]
MILLIMETRES = {"mm": 1, "cm": 10, "in": 25.4}
LEAST_SIDE_MM, MAX_SIDE_MM = 40, 2000
MAX_PIXELS = 150e6  # A0 at 300 dpi


def millimetres(size: str) -> tuple[float, float]:
    """The width and the height in a size such as `160x100mm`."""
    number = r"(\d+(?:\.\d+)?)"
    if not (found := re.fullmatch(rf"{number}[x\xd7]{number}(mm|cm|in)", size.lower().replace(" ", ""))):
        raise InputError(f"--size {size} is no size. Give a width and a height in mm, cm or in: 160x100mm.")
    width, height = (float(side) * MILLIMETRES[found[3]] for side in (found[1], found[2]))
    if min(width, height) < LEAST_SIDE_MM or max(width, height) > MAX_SIDE_MM:
        raise InputError(f"--size {size} must have sides from {LEAST_SIDE_MM} to {MAX_SIDE_MM:,} mm.")
    return width, height


def box_of(extent: Any) -> list[float] | None:
    """The four numbers of an extent; None if it is a layer."""
    if not (isinstance(extent, str) and re.fullmatch(r"[-+\d.,\se]+", extent)):
        return None
    try:
        west, south, east, north = map(float, extent.replace(",", " ").split())
    except ValueError:
        raise InputError(f"--extent {extent} is no box. Give four numbers: WEST,SOUTH,EAST,NORTH.") from None
    return [west, south, east, north]


def _language(value: Any, info: ValidationInfo) -> Any:
    if str(value).lower() in SHIPPED:
        return str(value).lower()
    load_language(
        path := as_path(str(value), (info.context or {}).get("folder"))
    )  # fail before any long work
    return path


def _extent(value: Any) -> Any:
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == "float64":
        value = ",".join(map(str, value))
    return as_path(value, None) if isinstance(value, str) and not (box_of(value) or is_url(value)) else value


if TYPE_CHECKING:
    LanguageInput = Any
    ExtentInput = Any
else:
    LanguageInput = Annotated[str, PlainValidator(_language)]
    ExtentInput = Annotated[str, PlainValidator(_extent)]


class SheetOptions(Settings):
    """What a map is called, and how it looks."""

    title: str | None = Field(None, max_length=200, description="The map's title; the legend's unless given.")
    scheme: Scheme | None = Field(None, description="Give codes and colours in INSPIRE HILUCS or APA LBCS.")
    credit: Words = Field((), description="A further line of credit, such as the owner of the parcels.")
    paper: Literal["a4", "a3", "letter", "tabloid"] = Field("a4", description="The size of the sheet.")
    dpi: int = Field(300, ge=50, le=600, description="The resolution of the PNG.")
    size: str | None = Field(
        None, description="Make a figure of this width and height, such as 160x100mm, in place of a sheet."
    )
    language: LanguageInput = Field("en", description="The sheet's language: en, de, fr, es or a TOML file.")

    @model_validator(mode="after")
    def _size_can_be_drawn(self) -> Self:
        if self.size is not None and math.prod(millimetres(self.size)) * (self.dpi / 25.4) ** 2 > MAX_PIXELS:
            raise InputError(f"--size {self.size} is over {MAX_PIXELS:,.0f} pixels. Lower --dpi.")
        return self


class PublishOptions(SheetOptions):
    """The `[publish]` table of a project."""

    thumbnails: bool = Field(
        True, description="Put small copies of the photos, without their metadata, into the page."
    )
    private_photos: bool = Field(
        False, description="Put indoor photos that have no licence into the page too."
    )


class DrawOptions(ReadOptions, SheetOptions):
    """Options of `draw`."""

    column: str | None = Field(
        None,
        description="The column to draw: classes, or numbers such as `confidence`. `label` unless given.",
    )
    band: int = Field(1, ge=1, description="The band of a raster to draw.")
    id: str | None = Field(None, description="The column that names a row in the page and its tables.")
    assessment: Input | None = Field(
        None, description="A .json from `landloom assess`, whose accuracy the map then states."
    )
    streets: Input | None = Field(
        None, description="Lines, or an OpenStreetMap extract, to draw over the map."
    )
    sample: Input | None = Field(
        None, description="A sample of the map to label blind: the page then holds none of the map's labels."
    )
    backdrop: Input | None = Field(
        None, description="An image to show under the map. A class raster's sample has its own unless given."
    )
    extent: ExtentInput | None = Field(
        None, description="The part that the sheet shows: WEST,SOUTH,EAST,NORTH in degrees, or a layer."
    )
    inset: bool = Field(False, description="Add a small map that shows where --extent lies in the whole.")
    locator: Input | None = Field(
        None, description="Polygons of a wider area, such as districts, for the inset to show."
    )
