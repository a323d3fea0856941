"""How many floors each footprint has, from a column of floors or of heights."""

import re
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io import overture
from landloom.io.tables import find_column, require_column
from landloom.sources.buildings.options import BuildingOptions

FLOOR_M = 3.2  # a storey with its share of the roof
MAX_FLOORS = 200
_METRES = {"m": 1.0, "ft": 0.3048}
_FLOORS = (
    "building:levels",
    "building_levels",
    "levels",
    "floors",
    "num_floors",
    "numfloors",
    "storeys",
    "stories",
)
_HEIGHTS = ("height", "height_m", "height_ft", "building_height", "building:height")
# The number that starts a value, and the unit that follows it. Inches are too small to matter.
_VALUE = r"^\s*(\d+(?:[.,]\d+)?)\s*(m|f|')?"


def read_floors(rows: Any, options: BuildingOptions, summary: Summary) -> Floats:
    """Each row's floors: as stated, else from its height. NaN where neither is given, or is 0 or less."""
    table = overture.plain_columns(rows) if overture.is_overture(rows) else rows

    def column(asked: str | None, usual: tuple[str, ...]) -> pd.Series | None:
        if asked is not None:
            return pd.Series(
                rows[require_column(rows, asked, name_of(options.path, "The layer of footprints"))]
            )
        return None if (name := find_column(table, *usual)) is None else table[name]

    floors = np.full(len(rows), np.nan)
    if (stated := column(options.floors, _FLOORS)) is not None:
        floors = _plausible(_numbers(stated)[0])
    if (heights := column(options.height, _HEIGHTS)) is not None:
        number, unit = _numbers(heights)
        usual = _METRES[options.height_unit] if options.height_unit else _unit_of(str(heights.name), rows.crs)
        metres = number * unit.map({"m": 1, "f": _METRES["ft"], "'": _METRES["ft"]}).fillna(usual).to_numpy(
            float
        )
        if (np.isnan(metres) & ~np.isnan(number)).any():
            summary.note(
                f"The column {heights.name!r} was not used, because it may be in metres or in feet. "
                "Say which with --height-unit, or buildings.height_unit in a map."
            )
        estimate = np.where(metres > 0, np.maximum(np.round(metres / FLOOR_M), 1), np.nan)
        floors = np.where(np.isnan(floors), _plausible(estimate), floors)
    summary.figures["footprints_with_floors"] = int(np.isfinite(floors).sum())
    return floors


def _unit_of(heading: str, crs: Any) -> float:
    """Metres in a unit of height: by the heading, else the CRS. A flat CRS in feet leaves it open: NaN."""
    words = set(re.findall("[a-z]+", heading.lower()))
    if words & {"ft", "feet"}:
        return _METRES["ft"]
    if words & {"m", "metres", "meters"}:
        return 1.0
    if upward := [axis.unit_conversion_factor for axis in crs.axis_info if axis.direction == "up"]:
        return float(upward[0])
    return np.nan if "foot" in crs.axis_info[0].unit_name else 1.0


def _numbers(values: pd.Series) -> tuple[Floats, pd.Series]:
    parts = values.astype("str").str.lower().str.extract(_VALUE)
    return parts[0].str.replace(",", ".").astype(float).to_numpy(), parts[1]


def _plausible(floors: Floats) -> Floats:
    return np.where((floors >= 1) & (floors <= MAX_FLOORS), floors, np.nan)
