"""The street overlay: which lines are drawn, how wide, and where their names go."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Array, Indices
from landloom.core.crs import Bounds, to_metric
from landloom.io.tables import find_column

MAX_NAMES = 45


@dataclass(frozen=True)
class LineStyle:
    """A kind of line: its width on the ground, and the least that it is drawn, in points or pixels."""

    title: str
    colour: str
    metres: float
    least: float = 0
    casing: str | None = None
    dashed: bool = False


# In the order of drawing.
STYLES = (
    LineStyle("Watercourse", "#5aa9dc", 3, 0.4),
    LineStyle("Service road", "#ffffff", 3),
    LineStyle("Railway", "#3a3f45", 1.2, 0.35, dashed=True),
    LineStyle("Street", "#ffffff", 7, 0.3, casing="#8d9296"),
    LineStyle("Main road", "#ffffff", 12, 0.8, casing="#5d6368"),
)
WATER, SERVICE, RAIL, STREET, MAIN = range(len(STYLES))
NOT_DRAWN = -1
TAGS = {
    "waterway": dict.fromkeys(("river", "stream", "canal"), WATER),
    "railway": dict.fromkeys(("rail", "light_rail", "narrow_gauge", "subway"), RAIL),
    "highway": {
        **dict.fromkeys(("service", "track"), SERVICE),
        **dict.fromkeys(("tertiary", "residential", "unclassified", "living_street"), STREET),
        **dict.fromkeys(("pedestrian", "road", "busway"), STREET),
        **dict.fromkeys(("motorway", "trunk", "primary", "secondary"), MAIN),
    },
}


@dataclass(frozen=True)
class Streets:
    """Lines in the map's CRS, each with its place in `STYLES` and its name or None.

    `rows` are the same lines as they were given.
    """

    rows: Any
    shapes: Array
    kinds: Indices
    names: Array

    @classmethod
    def near(cls, lines: Any, crs: Any, bounds: Bounds) -> Self:
        """Take the lines that can show on a map of `bounds`, whatever the shape of its frame."""
        kinds = _kinds(lines)
        lines, kinds = lines[kinds != NOT_DRAWN], kinds[kinds != NOT_DRAWN]
        reach = max(bounds[2] - bounds[0], bounds[3] - bounds[1]) * np.array([-1, -1, 1, 1])
        shapes = to_metric(lines.geometry, crs).to_numpy()
        keep = (shapely.get_dimensions(shapes) == 1) & shapely.intersects(
            shapes, shapely.box(*bounds + reach)
        )
        name = find_column(lines, "name", "street", "street_name")
        names = np.full(len(lines), None) if name is None else lines[name].to_numpy(object, na_value=None)
        return cls(lines[keep], shapes[keep], kinds[keep], names[keep])

    def within(self, bounds: Bounds) -> Self | None:
        """The lines that cross a box, if any do."""
        keep = shapely.intersects(self.shapes, shapely.box(*bounds))
        lines = type(self)(self.rows[keep], self.shapes[keep], self.kinds[keep], self.names[keep])
        return lines if keep.any() else None

    def place_names(
        self, frame: Bounds, length_of: Callable[[str], float], height: float
    ) -> list[tuple[str, float, float, float]]:
        """Find a straight stretch for the longest streets' names: text, x, y and angle in degrees.

        `length_of` and `height` give the size of a name on the ground.
        """
        named = np.flatnonzero((self.kinds >= STREET) & pd.notna(self.names))
        shapes = shapely.clip_by_rect(self.shapes[named], *frame)
        weights = pd.Series(shapely.length(shapes) * np.where(self.kinds[named] == MAIN, 2, 1))
        ranked = weights.groupby(self.names[named]).sum().nlargest(3 * MAX_NAMES)
        placed: list[tuple[str, float, float, float]] = []
        taken: list[Any] = []
        for name in ranked.index[ranked > 0]:
            length = length_of(str(name))
            for centre, along in _stretches(shapes[self.names[named] == name], length, height / 2):
                line = shapely.LineString([centre - along * length / 2, centre + along * length / 2])
                if not shapely.dwithin(taken, line, 1.5 * height).any():
                    taken.append(line)
                    angle = float(np.degrees(np.arctan2(along[1], along[0])))
                    placed.append((str(name), centre[0], centre[1], (angle + 90) % 180 - 90))
                    break
            if len(placed) == MAX_NAMES:
                break
        return placed


def _kinds(lines: Any) -> Indices:
    """Sort OpenStreetMap's lines by their tags. In any other layer, every line is a street."""
    kinds = np.full(len(lines), NOT_DRAWN)
    for tag, meanings in TAGS.items():
        if tag in lines:
            found = lines[tag].astype("str").str.removesuffix("_link").map(meanings)
            kinds = np.where(found.notna(), found, kinds).astype(np.intp)
    return kinds if (kinds != NOT_DRAWN).any() else np.full(len(lines), STREET)


def _stretches(pieces: Array, length: float, tolerance: float) -> list[tuple[Any, Any]]:
    """Places on a street that are straight for `length`, best first: the centre and the direction."""
    merged = shapely.line_merge(shapely.multilinestrings(shapely.get_parts(pieces)))
    xy, part = shapely.get_coordinates(shapely.get_parts(merged.simplify(tolerance)), return_index=True)
    steps = np.diff(xy, axis=0)
    lengths = np.hypot(*steps.T) * (part[1:] == part[:-1])
    return [
        (xy[i] + steps[i] / 2 + shift * steps[i] * (1 - length / lengths[i]), steps[i] / lengths[i])
        for i in np.argsort(-lengths)[:3]
        if lengths[i] >= length
        for shift in (0, 0.25, -0.25, 0.45, -0.45)
    ]
