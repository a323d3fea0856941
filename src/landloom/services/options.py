"""The options of `fetch`."""

from datetime import date

from pydantic import Field

from landloom.core.legend import Words
from landloom.core.options import Pairs, Settings


class FetchOptions(Settings):
    """Options of `fetch`."""

    sources: Words = Field(
        ("osm", "commons", "panoramax"),
        description="What to fetch: osm, overture, commons, panoramax, flickr, mapillary, sentinel-2,"
        " landsat, dem, naip, or all.",
    )
    service_url: Pairs = Field(
        (),
        description="Use another instance of a service, as NAME=URL. The names also include nominatim and"
        " stac.",
    )
    list_only: bool = Field(
        False, description="Write the table of every photo in the area, and download no image."
    )
    max_photos: int = Field(
        2000, ge=1, description="The most photos to download, spread over the area and over photographers."
    )
    open_only: bool = Field(
        False, description="Leave out photos whose licence is unknown or reserves all rights."
    )
    since: date | None = Field(
        None, description="Leave out photos and scenes taken before this day (YYYY-MM-DD)."
    )
    until: date | None = Field(None, description="Leave out photos and scenes taken after this day.")
    pool: int = Field(
        0,
        ge=0,
        le=10_000,
        description="Also search Commons or Flickr for each class's keywords, and get this many photos a "
        "class.",
    )
    legend: str | None = Field(
        None, description="The project's legend, which holds the keywords: a shipped one or a TOML file."
    )
    max_cloud: float = Field(
        20, ge=0, le=100, description="The most cloud that a scene may have, in percent."
    )
    match: int = Field(1, ge=1, le=10, description="Which of the places that have this name to take.")
    contact: str | None = Field(
        None,
        pattern=r"^[ -~]+$",
        description="Your e-mail or web address, sent to the services; or set LANDLOOM_CONTACT. Speeds up"
        " Commons.",
    )
    crs: str | None = Field(None, description="CRS of a polygon file that has none, such as EPSG:32633.")
    encoding: str | None = Field(
        None,
        description="Encoding of a text table or shapefile that is not Unicode and does not say, such as "
        "cp1250.",
    )
    layer: str | None = Field(None, description="Layer to read from a file that has several.")
