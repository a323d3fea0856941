"""What stands round the map on a sheet: the key, the scale bar, the north arrow and the graticule."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.path import Path

from landloom.core.crs import Bounds, to_degrees
from landloom.core.percentages import percent
from landloom.publish import wording
from landloom.publish.content import DOUBTFUL, Content, Rows
from landloom.publish.sheet.canvas import GREY, INK, Canvas
from landloom.publish.streets import STYLES, LineStyle

HATCH = {"hatch": "//////", "hatchcolor": "#9aa0a6", "hatch_linewidth": 0.35}
DOUBT_COLOUR = "#6d7277"  # stands for any class in the key
KEY_HEADING = 16
MAX_KEY_ROWS = 60


@dataclass(frozen=True)
class KeyRow:
    """One row of the key: a colour (None is hatched) or a kind of line."""

    title: str
    symbol: str | LineStyle | None
    share: float | None = None
    detail: str = ""
    doubtful: bool = False


def doubtful_style(colour: str) -> dict[str, Any]:
    """A pale fill, with stripes of the class's own colour so that it is not taken for a paler class."""
    red, green, blue = 1 - 0.3 * (1 - np.array(to_rgb(colour)))
    return {
        "fill": to_hex((red, green, blue)),
        "hatch": "\\" * 8,
        "hatchcolor": colour,
        "hatch_linewidth": 0.6,
    }


def key_rows(content: Content) -> list[KeyRow]:
    """The classes that are on the map, then the lines. A scheme's classes share a row by colour."""
    shares = content.shares
    groups: dict[str | int, list[int]] = {}
    for place in np.flatnonzero(content.counts[:-1]).tolist():
        groups.setdefault(content.classes[place].heading or place, []).append(place)
    rows = []
    for places in groups.values():
        first = content.classes[places[0]]
        detail = ", ".join(content.classes[place].title for place in places) if first.heading else ""
        rows.append(KeyRow(first.heading or first.title, first.colour, shares[places].sum(), detail))
    if content.caption.scheme:
        rows.sort(key=lambda row: row.title)
    if len(rows) > MAX_KEY_ROWS:
        rows.sort(key=lambda row: -(row.share or 0))
        rest = rows[MAX_KEY_ROWS:]
        more = KeyRow(f"{len(rest)} smaller classes", "none", sum(row.share or 0 for row in rest))
        rows = [*rows[:MAX_KEY_ROWS], more]
    if shares[-1]:
        rows.append(KeyRow(wording.NO_LABEL, None, shares[-1]))
    if share := content.doubtful_share:
        rows.append(KeyRow(f"Doubtful: under {DOUBTFUL:.0%} sure", DOUBT_COLOUR, share, doubtful=True))
    kinds = np.unique(content.streets.kinds)[::-1].tolist() if content.streets else []
    return rows + [KeyRow(STYLES[kind].title, STYLES[kind]) for kind in kinds if STYLES[kind].least]


def row_height(rows: list[KeyRow]) -> float:
    """The height of each row of the key. A long key is set smaller."""
    return 22 if any(row.detail for row in rows) else 15 if len(rows) <= 24 else 11


def draw_key(canvas: Canvas, content: Content, rows: list[KeyRow], box: Bounds, columns: int) -> None:
    """Set the key in columns from the top of a box."""
    left, _, right, top = box
    by_count = isinstance(content.picture, Rows) and content.picture.points
    unit = f"share of {content.noun}s" if by_count else "share of area"
    room = right - left - canvas.width(unit, 6) - 8
    canvas.text(left, top - 8, canvas.wrap(content.key_title, 9, room, 1, bold=True)[0], 9, bold=True)
    canvas.text(right, top - 8, unit, 6, ha="right", color=GREY)
    canvas.line([(left, top - 12), (right, top - 12)], INK, 0.5)
    step, deep, gap = row_height(rows), math.ceil(len(rows) / columns), 14
    width = (right - left - gap * (columns - 1)) / columns
    for number, row in enumerate(rows):
        x, y = left + number // deep * (width + gap), top - KEY_HEADING - (number % deep + 0.5) * step
        _draw_symbol(canvas, row, x, y, min(step - 3, 10))
        size = 8 if step == 15 else 7
        title = canvas.wrap(row.title, size, width - 44, 1)[0]
        if title.endswith("…") and step == 15:
            for i, line in enumerate(canvas.wrap(row.title, 6, width - 44, 2)):
                canvas.text(x + 21, y + 1.2 - 6.6 * i, line, 6)
        else:
            canvas.text(x + 21, y + (1 if row.detail else -0.35 * size), title, size)
        if row.detail:
            canvas.text(x + 21, y - 6.5, canvas.wrap(row.detail, 5.5, width - 44, 1)[0], 5.5, color=GREY)
        if row.share is not None:
            canvas.text(
                x + width,
                y - 2.5,
                f"({percent(row.share)})" if row.doubtful else percent(row.share),
                7,
                ha="right",
                color=GREY,
            )


def _draw_symbol(canvas: Canvas, row: KeyRow, x: float, y: float, height: float) -> None:
    box = (x, y - height / 2, x + 16, y + height / 2)
    if row.symbol is None:
        canvas.box(box, "white", GREY, 0.3, **HATCH)
    elif row.doubtful:
        canvas.box(box, line=GREY, width=0.3, **doubtful_style(DOUBT_COLOUR))
    elif isinstance(row.symbol, str):
        canvas.box(box, row.symbol, "none" if row.symbol == "none" else GREY, 0.3)
    else:
        style, ends = row.symbol, [(x, y), (x + 16, y)]
        width = max(style.metres / 4, 0.7)
        if style.casing:
            canvas.line(ends, style.casing, width + 0.8)
        canvas.line(ends, style.colour, width, linestyle=(0, (4, 2)) if style.dashed else "solid")


def round_down(value: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return max(step * power for step in (1, 2, 5) if step * power <= value * (1 + 1e-9))


def draw_scale(canvas: Canvas, x: float, y: float, room: float, metres_per_point: float, ratio: str) -> None:
    """A bar no longer than `room`, with the scale as a ratio under it."""
    metres = round_down(room * metres_per_point)
    parts = 5 if f"{metres:e}".startswith("5") else 4
    length = metres / metres_per_point
    for part in range(parts):
        box = (x + length * part / parts, y + 10, x + length * (part + 1) / parts, y + 13.5)
        canvas.box(box, "white" if part % 2 else INK, INK, 0.5)
    canvas.text(x, y + 17, "0", 7, ha="center")
    end = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    canvas.text(x + length, y + 17, end, 7, ha="center")
    canvas.text(x, y, ratio, 6.5, color=GREY)


def draw_north(canvas: Canvas, x: float, y: float) -> None:
    """An arrow that points up, as north does at the centre of the map's projection."""
    for side, fill in ((-6, INK), (6, "white")):
        canvas.path(Path([(x, y + 22), (x + side, y), (x, y + 5), (x, y + 22)], closed=True), fill, INK, 0.5)
    canvas.text(x, y + 25, "N", 8, bold=True, ha="center")


def draw_graticule(canvas: Canvas, content: Content, frame: Bounds, ground: Bounds) -> None:
    """Tick longitudes along the frame's lower edge and latitudes along its left one."""
    unproject = to_degrees(content.crs)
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
        step = round_down((degrees[-1] - degrees[0]) * 170 / length)
        for value in np.arange(math.ceil(degrees[0] / step), math.floor(degrees[-1] / step) + 1) * step:
            offset = length * float(np.interp(value, degrees, along))
            if 18 < offset < length - 18:
                _draw_tick(canvas, frame, axis, frame[axis] + offset, _degrees(value, step, axis))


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
