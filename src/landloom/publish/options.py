"""The options of everything that is drawn."""

from typing import Literal

from pydantic import Field

from landloom.core.legend import Words
from landloom.core.options import Input, Settings

MAP_FILES = ("landuse.gpkg", "map.pdf", "map.png", "map.html", "report.html")

Scheme = Literal["hilucs", "lbcs"]


class SheetOptions(Settings):
    """What a map is called, and how it looks."""

    title: str | None = Field(None, max_length=200, description="The map's title; the legend's unless given.")
    scheme: Scheme | None = Field(None, description="Give codes and colours in INSPIRE HILUCS or APA LBCS.")
    credit: Words = Field((), description="A further line of credit, such as the owner of the parcels.")
    paper: Literal["a4", "a3", "letter", "tabloid"] = Field("a4", description="The size of the sheet.")
    dpi: int = Field(300, ge=50, le=600, description="The resolution of the PNG.")


class PublishOptions(SheetOptions):
    """The `[publish]` table of a project."""

    thumbnails: bool = Field(
        True, description="Put small copies of the photos, without their metadata, into the page."
    )
    private_photos: bool = Field(
        False, description="Put indoor photos that have no licence into the page too."
    )


class DrawOptions(SheetOptions):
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
        None, description="An image to show under the page's map; a class raster's own unless given."
    )
    crs: str | None = Field(None, description="CRS of an input that has none, such as EPSG:32633.")
    encoding: str | None = Field(
        None,
        description="Encoding of a text table or shapefile that is not Unicode and does not say, such as "
        "cp1250.",
    )
    layer: str | None = Field(None, description="Layer to read from a file that has several.")
