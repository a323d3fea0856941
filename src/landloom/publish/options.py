"""The options of everything that is drawn."""

from typing import Literal

from pydantic import Field

from landloom.core.legend import Words
from landloom.core.options import Input, Settings

MAP_FILES = ("landuse.gpkg", "map.pdf", "map.png", "map.html", "report.html")

Scheme = Literal["hilucs", "lbcs"]


class SheetOptions(Settings):
    """What a map is called, and how it looks."""

    title: str | None = Field(None, max_length=200)
    """The map's title; the legend's unless given."""
    scheme: Scheme | None = None
    """Give codes and colours in INSPIRE HILUCS or APA LBCS."""
    credit: Words = ()
    """A further line of credit, such as the owner of the parcels."""
    paper: Literal["a4", "a3", "letter", "tabloid"] = "a4"
    """The size of the sheet."""
    dpi: int = Field(300, ge=50, le=600)
    """The resolution of the PNG."""


class PublishOptions(SheetOptions):
    """The `[publish]` table of a project."""

    thumbnails: bool = True
    """Put small copies of the photos, without their metadata, into the page."""


class DrawOptions(SheetOptions):
    """Options of `draw`."""

    column: str | None = None
    """The column to draw: classes, or numbers such as `confidence`. `label` unless given."""
    band: int = Field(1, ge=1)
    """The band of a raster to draw."""
    id: str | None = None
    """The column that names a row in the page and its tables."""
    assessment: Input | None = None
    """A .json from `landloom assess`, whose accuracy the map then states."""
    streets: Input | None = None
    """Lines, or an OpenStreetMap extract, to draw over the map."""
    sample: Input | None = None
    """A sample of the map to label blind: the page then holds none of the map's labels."""
    backdrop: Input | None = None
    """An aerial image to show under the page's map."""
    crs: str | None = None
    """CRS of an input that has none, such as EPSG:32633."""
    encoding: str | None = None
    """Encoding of a text table or shapefile that is not Unicode and does not say, such as cp1250."""
    layer: str | None = None
    """Layer to read from a file that has several."""
