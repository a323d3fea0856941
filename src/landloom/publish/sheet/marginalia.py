"""What stands round the map on a sheet: the scale bar, the north arrow and the graticule."""

import math
from typing import Any

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from pyproj import Proj

from landloom.core.crs import Bounds, to_degrees
from landloom.publish.language import Language
from landloom.publish.sheet.canvas import GREY, INK, Canvas
from landloom.publish.sheet.picture import Viewport


def round_down(value: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return max(step * power for step in (1, 2, 5) if step * power <= value * (1 + 1e-9))


def draw_scale(
    canvas: Canvas, x: float, y: float, room: float, viewport: Viewport, language: Language
) -> None:
    """A bar no longer than `room`."""
    metres = round_down(room * viewport.metres_per_point)
    parts = 5 if f"{metres:e}".startswith("5") else 4
    length = metres / viewport.metres_per_point
    for part in range(parts):
        box = (x + length * part / parts, y, x + length * (part + 1) / parts, y + 3.5)
        canvas.box(box, "white" if part % 2 else INK, INK, 0.5)
    canvas.text(x, y + 7, "0", 7, ha="center")
    end = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    canvas.text(x + length, y + 7, language.say(end), 7, ha="center")


def north_angle(crs: Any, ground: Bounds) -> float:
    """Degrees anticlockwise from up to north. They are 0 only at the centre of the whole map."""
    lon, lat = to_degrees(crs).transform((ground[0] + ground[2]) / 2, (ground[1] + ground[3]) / 2)
    return float(np.nan_to_num(Proj(crs).get_factors(lon, lat).meridian_convergence, posinf=0))


def draw_north(canvas: Canvas, x: float, y: float, angle: float, language: Language) -> None:
    """An arrow, turned by `angle`."""
    place = Affine2D().rotate_deg(angle).translate(x, y + 8)
    for side, fill in ((-4.5, INK), (4.5, "white")):
        half = Path([(0, 8), (side, -8), (0, -4), (0, 8)], closed=True)
        canvas.path(half.transformed(place), fill, INK, 0.5)
    canvas.text(x, y + 19, language.say("N"), 7, bold=True, ha="center")


def draw_graticule(canvas: Canvas, crs: Any, viewport: Viewport, language: Language) -> None:
    """Tick longitudes along the frame's lower edge and latitudes along its left one."""
    unproject, frame, ground = to_degrees(crs), viewport.frame, viewport.ground
    along = np.linspace(0, 1, 33)
    edge = np.zeros_like(along)
    for axis, (east, north) in enumerate([(along, edge), (edge, along)]):
        x, y = np.interp(east, (0, 1), ground[::2]), np.interp(north, (0, 1), ground[1::2])
        degrees = unproject.transform(x, y)[axis]
        if not np.isfinite(degrees).all():
            continue  # the frame reaches off the Earth
        degrees = np.unwrap(degrees, period=360)
        if not (np.diff(degrees) > 0).all():
            continue  # or round a pole
        length = frame[2 + axis] - frame[axis]
        step = round_down((degrees[-1] - degrees[0]) * np.clip(length / 2, 125, 170) / length)
        for value in np.arange(math.ceil(degrees[0] / step), math.floor(degrees[-1] / step) + 1) * step:
            offset = length * float(np.interp(value, degrees, along))
            if 18 < offset < length - 18:
                _draw_tick(
                    canvas, frame, axis, frame[axis] + offset, language.say(_degrees(value, step, axis))
                )


def _degrees(value: float, step: float, axis: int) -> str:
    value = (value + 180) % 360 - 180
    digits = max(0, -math.floor(math.log10(step) + 1e-9))
    return f"{abs(value):.{digits}f}°{('EW', 'NS')[axis][int(value < 0)]}"


def _draw_tick(canvas: Canvas, frame: Bounds, axis: int, at: float, text: str) -> None:
    left, bottom = frame[:2]
    if axis == 0:
        canvas.line([(at, bottom), (at, bottom - 2.5)], INK, 0.5)
        canvas.text(at, bottom - 8.5, text, 5.5, ha="center", color=GREY)
    else:
        canvas.line([(left, at), (left - 2.5, at)], INK, 0.5)
        canvas.text(left - 4.5, at, text, 5.5, ha="center", rotation=90, color=GREY)
