"""The area to fetch, and the boxes into which it is cut."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from landloom.core.arrays import Mask
from landloom.core.crs import to_metric
from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io.vectors import read_vector, repair_polygons
from landloom.services.options import FetchOptions

MAX_KM2 = 2500
METRES_PER_DEGREE = 111_195
STREET_M = 30  # the gaps between parcels, where most photos are taken


class Box(NamedTuple):
    """A box in degrees."""

    west: float
    south: float
    east: float
    north: float

    def __str__(self) -> str:
        return ",".join(f"{side:.7f}" for side in self)

    @property
    def centre(self) -> tuple[float, float]:
        """Longitude and latitude of the middle."""
        return (self.west + self.east) / 2, (self.south + self.north) / 2

    @property
    def metres(self) -> tuple[float, float]:
        """The length of a degree east and of a degree north."""
        return METRES_PER_DEGREE * max(math.cos(math.radians(self.centre[1])), 0.01), METRES_PER_DEGREE

    @property
    def size_m(self) -> tuple[float, float]:
        """Width and height on the ground."""
        return (self.east - self.west) * self.metres[0], (self.north - self.south) * self.metres[1]

    def grown(self, margin_m: float = 0, *, least_m: float = 0) -> "Box":
        """The box with a margin, and with sides of at least `least_m`."""
        x, y = (
            max(margin_m, (least_m - side) / 2) / unit
            for side, unit in zip(self.size_m, self.metres, strict=True)
        )
        return Box(
            max(self.west - x, -180),
            max(self.south - y, -90),
            min(self.east + x, 180),
            min(self.north + y, 90),
        )

    def halves(self, least_m: float) -> list["Box"]:
        """Halve each side that leaves `least_m` and is not much the shorter; nothing if neither does."""
        across, up = (side >= max(2 * least_m, max(self.size_m) / 2) for side in self.size_m)
        xs, ys = np.linspace(self.west, self.east, 2 + across), np.linspace(self.south, self.north, 2 + up)
        parts = [Box(w, s, e, n) for w, e in pairwise(xs.tolist()) for s, n in pairwise(ys.tolist())]
        return parts if across or up else []


@dataclass(frozen=True)
class Area:
    """A named outline in degrees. Across 180 degrees, its longitudes run on past it."""

    name: str
    outline: Any

    @classmethod
    def of(cls, name: str, outline: Any) -> "Area":
        """Repair an outline, and refuse one past the limit."""
        area = cls(name, shapely.make_valid(outline, method="structure", keep_collapsed=False))
        if not area.outline.area > 0:
            raise InputError(f"{name} has no area. Give a polygon, or a box as WEST,SOUTH,EAST,NORTH.")
        _check_size(area.km2, name)
        shapely.prepare(area.outline)
        return area

    @property
    def km2(self) -> float:
        """The area on the ground."""
        equal_area = shapely.transform(
            self.outline, lambda xy: np.c_[xy[:, 0], np.degrees(np.sin(np.radians(xy[:, 1])))]
        )
        return float(equal_area.area * (METRES_PER_DEGREE / 1000) ** 2)

    @property
    def layer(self) -> gpd.GeoDataFrame:
        """The area as a layer of one row."""
        return gpd.GeoDataFrame({"name": [self.name]}, geometry=[self.outline], crs=4326)

    @property
    def boxes(self) -> list[Box]:
        """Its bounds: one box, or one on each side of 180 degrees."""
        west, south, east, north = self.outline.bounds
        if east <= 180:
            return [Box(west, south, east, north)]
        return [Box(west, south, 180, north), Box(-180, south, east - 360, north)]

    def holds(self, lon: Any, lat: Any) -> Mask:
        """Which positions lie in the area or on its edge."""
        lon = np.asarray(lon, dtype=float)
        return np.asarray(
            shapely.intersects_xy(self.outline, lon, lat)
            | shapely.intersects_xy(self.outline, lon + 360, lat)
        )

    def meets(self, box: Box) -> bool:
        """Whether a box holds any of the area."""
        turns = np.array([0, 360])
        return bool(
            shapely.intersects(
                self.outline, shapely.box(box.west + turns, box.south, box.east + turns, box.north)
            ).any()
        )

    def tiles(self, degrees: float) -> Iterator[Box]:
        """Cover the area with boxes whose sides are under `degrees`."""
        waiting = self.boxes
        while waiting:
            box = waiting.pop()
            if max(box.east - box.west, box.north - box.south) < degrees:
                yield box
            else:
                waiting += filter(self.meets, box.halves(0))


def box_area(sides: list[float]) -> Area:
    """The area of west, south, east and north. West exceeds east across 180 degrees."""
    west, south, east, north = sides
    name = "the box " + ",".join(f"{side:g}" for side in sides)
    if not (abs(west) <= 180 and abs(east) <= 180 and -90 <= south < north <= 90) or 0 <= west - east < 180:
        raise InputError(f"{name.capitalize()} must be WEST,SOUTH,EAST,NORTH in degrees, longitude first.")
    return Area.of(name, shapely.box(west, south, east + 360 * (east < west), north))


def file_area(source: Any, options: FetchOptions, summary: Summary) -> Area:
    """The area that a layer's polygons cover, with the streets between them."""
    name = name_of(source, "the area")
    rows = read_vector(
        source, layer=options.layer, crs=options.crs, encoding=options.encoding, option="--layer"
    )
    shapes = repair_polygons(to_metric(rows.geometry), summary).dropna()
    if shapes.empty:
        raise InputError(f"{name} has no polygon.")
    _check_size(shapes.area.max() / 1e6, name)
    if len(shapes) > 1:
        shapes = shapes.simplify(2).buffer(STREET_M, join_style="bevel")
    whole = gpd.GeoSeries([shapes.union_all()], crs=shapes.crs).to_crs(4326)
    return Area.of(name, unwrapped(whole[0]))


def unwrapped(outline: Any) -> Any:
    """Join the two sides of an outline that crosses 180 degrees."""
    west, _, east, _ = outline.bounds
    if not east - west > 180:
        return outline
    return shapely.transform(outline, lambda xy: xy + np.outer(xy[:, 0] < 0, [360, 0]))


def _check_size(km2: float, name: str) -> None:
    if km2 > MAX_KM2:
        raise InputError(
            f"The area of {name} is {km2:,.0f} km², over the limit of {MAX_KM2:,} km². Fetch a district at a "
            "time, or give `landloom map` an OpenStreetMap extract."
        )
