"""Where things go on a sheet of paper or in a figure, in points from its lower left corner."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from landloom.core.crs import Bounds
from landloom.core.errors import InputError
from landloom.publish.options import SheetOptions, millimetres
from landloom.publish.sheet.canvas import Canvas
from landloom.publish.sheet.key import Key
from landloom.publish.sheet.picture import Viewport

PAPERS = {"a4": (595.28, 841.89), "a3": (841.89, 1190.55), "letter": (612, 792), "tabloid": (792, 1224)}
METRES_PER_POINT = 0.0254 / 72
ROUND_SCALES = (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 7.5, 8, 9, 10)
FINE_SCALES = tuple(step / 10 for step in (*range(10, 50), *range(50, 101, 5)))
ZOOMS = (1, 0.9, 0.8)  # smaller lettering would be under 5 points
SMALL, SMALL_STEP = 6.2, 8.2
MAX_FOOTER_LINES = 12  # of each paragraph
TICKS = 10  # the room for the graticule's labels
SCALE_WIDTH, SCALE_HEIGHT = 112, 40
LEAST_FRAME = 60


class DoesNotFit(InputError):
    """The page is too small for what has to go on it."""


@dataclass(frozen=True)
class Spacing:
    """The margin, the gap between parts, the sizes of the title and subtitle, and the least key column."""

    margin: float
    gap: float
    title: float
    subtitle: float
    column: float


ON_PAPER = Spacing(32, 18, 17, 8.5, 165)
IN_FIGURE = Spacing(4, 9, 11, 7, 105)  # the report around it has the margins


@dataclass(frozen=True)
class Parts:
    """What has to fit. With `cropped`, the frame shows `bounds` and no more."""

    title: str
    subtitle: str
    footer: list[str]
    key: Key
    bounds: Bounds
    cropped: bool
    inset: float  # its least side; 0 for none


@dataclass(frozen=True)
class Layout:
    """A page, whose points are printed `zoom` times as large. `corner` holds the scale and the inset."""

    width: float
    height: float
    zoom: float
    spacing: Spacing
    title: list[str]
    subtitle: list[str]
    footer: list[str]
    ratio: float
    viewport: Viewport
    key: Bounds
    key_columns: int
    corner: Bounds

    @property
    def score(self) -> float:
        """On paper a large map that fills its frame is best; in a figure, a large map and large lettering."""
        left, bottom, right, top = self.viewport.frame
        if self.spacing is ON_PAPER:
            return self.ratio**-4 / ((right - left) * (top - bottom))
        return math.pow(self.zoom, 1.5) / self.ratio


def choose_layout(parts: Parts, options: SheetOptions) -> Layout:
    """The best of the layouts that fit. Paper may be turned; a figure's lettering may shrink a little."""
    if options.size is None:
        short, long = PAPERS[options.paper]
        pages, spacing = [(long, short, 1.0), (short, long, 1.0)], ON_PAPER
    else:
        width, height = (side / 1000 / METRES_PER_POINT for side in millimetres(options.size))
        poster = max(1, math.sqrt(width * height / math.prod(PAPERS["a4"])))
        zooms = [poster * zoom for zoom in ZOOMS]
        pages, spacing = [(width / zoom, height / zoom, zoom) for zoom in zooms], IN_FIGURE
    layouts = [layout for page in pages for layout in _layouts(parts, *page, spacing)]
    if not layouts:
        raise DoesNotFit(
            f"A map, its key of {len(parts.key.rows)} rows and its credits do not fit in "
            f"{options.size or options.paper}. Give a larger --size."
        )
    return max(layouts, key=lambda layout: layout.score)


def _layouts(parts: Parts, width: float, height: float, zoom: float, spacing: Spacing) -> Iterator[Layout]:
    ruler, margin, gap = Canvas(width, height), spacing.margin, spacing.gap
    room = width - 2 * margin
    title = ruler.wrap(parts.title, spacing.title, room, 3, bold=True) if parts.title else []
    subtitle = ruler.wrap(parts.subtitle, spacing.subtitle, room, 2)
    footer = [line for text in parts.footer for line in ruler.wrap(text, SMALL, room, MAX_FOOTER_LINES)]
    top = height - margin - 1.25 * (spacing.title * len(title) + spacing.subtitle * len(subtitle)) - gap / 3
    body = (margin, margin + SMALL_STEP * len(footer) + gap / 3, width - margin, top)
    column = min(max(parts.key.width(ruler), spacing.column), room)
    scales = ROUND_SCALES if spacing is ON_PAPER and not parts.cropped else FINE_SCALES
    for beside in [width > height] if spacing is ON_PAPER else [True, False]:
        ways = list((_beside if beside else _under)(parts, body, column, gap))
        for space, key, columns, corner in ways[:1] if spacing is ON_PAPER else ways:
            frame = (max(space[0], TICKS + 3), space[1] + TICKS, space[2], space[3])
            if min(frame[2] - frame[0], frame[3] - frame[1]) >= LEAST_FRAME:
                ratio, viewport = _fit(parts, frame, zoom, scales)
                key, corner = (_close_up(box, frame, viewport.frame) for box in (key, corner))
                yield Layout(
                    width,
                    height,
                    zoom,
                    spacing,
                    title,
                    subtitle,
                    footer,
                    ratio,
                    viewport,
                    key,
                    columns,
                    corner,
                )


# The room for the map, the key's box and its number of columns, and the box of the scale and the inset.
Arrangement = tuple[Bounds, Bounds, int, Bounds]


def _corner_size(parts: Parts) -> tuple[float, float]:
    return SCALE_WIDTH + parts.inset, max(SCALE_HEIGHT, parts.inset - 6)


def _beside(parts: Parts, body: Bounds, column: float, gap: float) -> Iterator[Arrangement]:
    """The key to the right of the map, with the scale under the key or else under the map."""
    left, bottom, right, top = body
    wide, high = _corner_size(parts)
    if columns := parts.key.columns_within(top - bottom - high - 2):
        end = top - parts.key.height(columns)
        stacked = parts.inset and end - bottom >= SCALE_HEIGHT + parts.inset
        x = right - max(columns * column, SCALE_WIDTH if stacked else wide)
        yield (left, bottom, x - gap, top), (x, end, right, top), columns, (x, bottom, right, end - 2)
    if columns := parts.key.columns_within(top - bottom):
        x = right - columns * column
        corner = (left, bottom, left + wide, bottom + high - 2)
        if corner[2] < x:
            yield (left, bottom + high, x - gap, top), (x, bottom, right, top), columns, corner


def _under(parts: Parts, body: Bounds, column: float, gap: float) -> Iterator[Arrangement]:
    """The key under the map, with the scale to its right or else under it."""
    left, bottom, right, top = body
    wide, high = _corner_size(parts)
    end = right - wide - gap
    if (columns := int((end - left) // column)) > 0:
        y = bottom + max(parts.key.height(columns), high)
        key = (left, bottom, min(end, left + 1.2 * columns * column), y)
        yield (
            (left, y + gap / 2, right, top),
            key,
            columns,
            (max(key[2] + gap, right - 1.5 * wide), bottom, right, y),
        )
    if wide <= right - left:
        columns = max(int((right - left) // column), 1)
        y = bottom + high + parts.key.height(columns)
        corner = (left, bottom, left + wide, bottom + high - 2)
        yield (left, y + gap / 2, right, top), (left, bottom + high, right, y), columns, corner


def _close_up(box: Bounds, room: Bounds, frame: Bounds) -> Bounds:
    """Keep a box next to a frame that an extent has made smaller than its room."""
    x, y = (frame[2] - room[2], 0.0) if box[0] > room[2] else (0.0, frame[1] - room[1])
    return box[0] + x, box[1] + y, box[2] + x, box[3] + y


def _fit(parts: Parts, frame: Bounds, zoom: float, scales: tuple[float, ...]) -> tuple[float, Viewport]:
    """The denominator of the largest round scale at which the map fits a frame, and that view."""
    west, south, east, north = parts.bounds
    left, bottom, right, top = frame
    needed = max((east - west) / (right - left), (north - south) / (top - bottom))
    least = max((1 if parts.cropped else 1.02) * needed / (METRES_PER_POINT * zoom), 200)
    power = 10.0 ** math.floor(math.log10(least))
    ratio = next(step * power for step in scales if step * power >= least)
    metres = ratio * METRES_PER_POINT * zoom
    if parts.cropped:
        own = (left, top - (north - south) / metres, left + (east - west) / metres, top)
        return ratio, Viewport(own, parts.bounds)
    return ratio, Viewport.around(parts.bounds, frame, metres)
