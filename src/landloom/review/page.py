"""The page of a review: map.html, with every photo and the whole image a request away."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from landloom.core.evidence import Evidence
from landloom.io.labels import as_text
from landloom.publish.content import Content, Rows
from landloom.publish.folder import backdrop_of
from landloom.publish.page.backdrop import MAX_SIDE
from landloom.publish.page.build import METRES_PER_UNIT, Page, in_units, positions
from landloom.publish.page.photos import PagePhotos, as_jpeg

SMALL_SIDE = 640
MAX_SEARCHED = 200_000  # rows whose text, such as an address, the page holds for its search
FULL_SIDE = 16_384  # no browser shows more


class ReviewPage:
    """The HTML, and the pictures that it asks for. A photo is known by its number, never by a path.

    Attributes
    ----------
    keys
        For each row, the columns by which a table of labels finds it again.
    """

    def __init__(
        self, content: Content, table: Any, inputs: Any, evidence: Sequence[Evidence], **words: Any
    ) -> None:
        """`table` is the map, and `inputs` its rows as they came. `words` go to the template."""
        self._photos, self._backdrop = PagePhotos(evidence, private=True), backdrop_of(evidence, content)
        self.names = content.caption.legend.names
        self.keys = _keys(content, table)
        page = Page(content)
        page.add_labels(table)
        page.add_evidence(evidence, self._photos)
        page.facts["cameras"] = _cameras(self._photos.table, content.crs)
        if len(inputs) <= MAX_SEARCHED and len((texts := inputs.select_dtypes("str")).columns):
            page.pack.add_json(
                "texts", [", ".join(filter(None, line)) for line in texts.fillna("").to_numpy()]
            )
        if self._backdrop:
            page.add_backdrop(self._backdrop)
            page.facts["backdrop"]["isWhole"] = self._backdrop.side_for(self._backdrop.bounds) <= MAX_SIDE
        self.html = page.render("review/assets/review.html", **words)

    def photo(self, number: int, *, large: bool) -> bytes | None:
        """A photo as a JPEG, or None if there is no such one."""
        if number >= len(self._photos.table):
            return None
        return as_jpeg(Path(self._photos.table["file"][number]), FULL_SIDE if large else SMALL_SIDE, 85)

    def ground(self, box: Sequence[float], side: int) -> bytes | None:
        """The image in a box of the page's units, at up to `side` pixels; None if the box is off it."""
        if self._backdrop is None:
            return None
        west, south, east, north = (value * METRES_PER_UNIT for value in box)
        limits = np.add(self._backdrop.bounds, [-1, -1, 1, 1])
        if not (limits[0] <= west < east <= limits[2] and limits[1] <= south < north <= limits[3]):
            return None
        bounds = west, south, east, north
        return self._backdrop.picture(bounds, min(side, 2 * self._backdrop.side_for(bounds), MAX_SIDE)).jpeg


def _keys(content: Content, table: Any) -> pd.DataFrame:
    assert isinstance(content.picture, Rows)
    lon, lat = positions(content.picture, content.crs).round(6)
    keys = pd.DataFrame({"row": np.arange(len(table)) + 1, "lon": lon, "lat": lat})
    if (name := content.caption.id) is not None and name not in (*keys, "label", "origin"):
        keys.insert(0, name, as_text(table[name]).to_numpy())
    return keys


def _cameras(photos: pd.DataFrame, crs: Any) -> list[list[float | None] | None]:
    """Each photo's x and y in the page's units, and its heading or None; None for one with no position."""
    places = (
        gpd.GeoSeries.from_xy(photos["lon"], photos["lat"], crs=4326).to_crs(crs).bounds.to_numpy()[:, :2]
    )
    return [
        [*in_units(xy.round(1)), None if pd.isna(heading) else round(heading)]
        if np.isfinite(xy).all()
        else None
        for xy, heading in zip(places, photos["heading"], strict=True)
    ]
