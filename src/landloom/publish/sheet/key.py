"""The sheet's key: the classes that are on the map with their shares, then the lines."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from landloom.core.crs import Bounds
from landloom.core.percentages import percent
from landloom.publish import wording
from landloom.publish.content import DOUBTFUL, Content
from landloom.publish.language import Language
from landloom.publish.sheet.canvas import GREY, INK, Canvas
from landloom.publish.sheet.picture import HATCH, SHOW_THROUGH, VEIL, doubtful_style, tied_style
from landloom.publish.streets import STYLES, LineStyle

DOUBT_COLOUR = "#6d7277"  # stands for any class
HEADING = 15
MAX_ROWS = 60
MAX_COLUMN = 190
SYMBOL, SHARE, GUTTER = 21, 26, 10  # the widths beside a row's title


@dataclass(frozen=True)
class KeyRow:
    """One row of the key: a colour (None is hatched), with `stripes` of a second, or a kind of line."""

    title: str
    symbol: str | LineStyle | None
    share: float | None = None
    detail: str = ""
    doubtful: bool = False
    stripes: str | None = None


@dataclass(frozen=True)
class Key:
    """The key in one language. `step` is the height of a row. `veiled` classes lie over an image."""

    title: str
    unit: str
    rows: list[KeyRow]
    step: float
    language: Language
    veiled: bool

    @classmethod
    def of(cls, content: Content, language: Language, *, compact: bool, backdrop: bool) -> Self:
        """A long key is set smaller, as is a `compact` one."""
        rows = _rows(content, language)
        unit = language.say(f"share of {content.noun}s" if content.is_points else "share of area")
        step = 18 if any(row.detail for row in rows) else 10.5 if compact or len(rows) > 24 else 15
        return cls(
            language.name(content.key_title), unit, rows, step, language, backdrop and not content.is_points
        )

    @property
    def size(self) -> float:
        """The size of the lettering."""
        return 8 if self.step == 15 else 7

    def width(self, canvas: Canvas) -> float:
        """The width of a column that holds the heading and every row on one line, up to a limit."""
        rows = [SYMBOL + canvas.width(row.title, self.size) + SHARE + GUTTER for row in self.rows]
        heading = canvas.width(self.title, self.size + 1, bold=True) + canvas.width(self.unit, 6) + GUTTER
        return min(max([heading, *rows]) + 1, MAX_COLUMN)

    def height(self, columns: int) -> float:
        """The height in so many columns."""
        return HEADING + self.step * math.ceil(len(self.rows) / columns)

    def columns_within(self, height: float) -> int:
        """The fewest columns that fit a height; 0 if none do."""
        deep = (height - HEADING) // self.step
        return max(math.ceil(len(self.rows) / deep), 1) if deep > 0 else 0

    def draw(self, canvas: Canvas, box: Bounds, columns: int) -> None:
        """Set the key in columns from the top of a box."""
        left, _, right, top = box
        room = right - left - canvas.width(self.unit, 6) - GUTTER
        title = canvas.wrap(self.title, self.size + 1, room, 1, bold=True)[0]
        canvas.text(left, top - 8, title, self.size + 1, bold=True)
        canvas.text(right, top - 8, self.unit, 6, ha="right", color=GREY)
        canvas.line([(left, top - 12), (right, top - 12)], INK, 0.5)
        deep, width = math.ceil(len(self.rows) / columns), (right - left + GUTTER) / columns
        for number, row in enumerate(self.rows):
            y = top - HEADING - (number % deep + 0.5) * self.step
            self._draw_row(canvas, row, left + number // deep * width, y, width - GUTTER)

    def _draw_row(self, canvas: Canvas, row: KeyRow, x: float, y: float, width: float) -> None:
        half = min(self.step - 3, 10) / 2
        _draw_symbol(canvas, row, box := (x, y - half, x + 16, y + half))
        if self.veiled and isinstance(row.symbol, str):
            canvas.box(box, VEIL, alpha=SHOW_THROUGH)
        left, room = x + SYMBOL, width - SYMBOL - SHARE
        if canvas.width(row.title, self.size) > room and not row.detail:
            size = 0.75 * self.size - 0.25
            lines = canvas.wrap(row.title, size, room, 2)
            for number, line in enumerate(lines):
                canvas.text(left, y + size * (len(lines) / 2 - number - 0.85), line, size)
        else:
            title = canvas.wrap(row.title, self.size, room, 1)[0]
            canvas.text(left, y + (1 if row.detail else -0.35 * self.size), title, self.size)
        if row.detail:
            canvas.text(left, y - 6, canvas.wrap(row.detail, 5.5, room + SHARE, 1)[0], 5.5, color=GREY)
        if row.share is not None:
            share = self.language.say(percent(row.share))
            share = f"({share})" if row.doubtful else share
            canvas.text(x + width, y + (1 if row.detail else -2.5), share, 7, ha="right", color=GREY)


def _rows(content: Content, language: Language) -> list[KeyRow]:
    """A scheme's classes share a row by colour."""
    shares, name = content.shares, language.name
    groups: dict[str | int, list[int]] = {}
    for place in np.flatnonzero(content.counts[:-1]).tolist():
        groups.setdefault(content.classes[place].heading or place, []).append(place)
    rows = []
    for places in groups.values():
        first = content.classes[places[0]]
        titles = ", ".join(name(content.classes[place].title) for place in places)
        code, _, heading = first.heading.partition(" ")
        title, detail = (f"{code} {name(heading)}", titles) if heading else (titles, "")
        rows.append(KeyRow(title, first.colour, shares[places].sum(), detail))
    if content.caption.scheme:
        rows.sort(key=lambda row: row.title)
    if len(rows) > MAX_ROWS:
        rows.sort(key=lambda row: -(row.share or 0))
        rest = rows[MAX_ROWS:]
        more = KeyRow(name(f"{len(rest)} smaller classes"), "none", sum(row.share or 0 for row in rest))
        rows = [*rows[:MAX_ROWS], more]
    unlabelled = shares[-1]
    for pair, area in content.ties.items():
        first, second = (content.classes[place] for place in pair)
        share = area / content.areas.sum()
        title = f"{name(first.title)} {name('or')} {name(second.title)}"
        rows.append(KeyRow(title, first.colour, share, stripes=second.colour))
        unlabelled -= share
    if unlabelled > 1e-9:
        rows.append(KeyRow(name(wording.NO_LABEL), None, unlabelled))
    if share := content.doubtful_share:
        rows.append(KeyRow(name(f"Doubtful: under {DOUBTFUL:.0%} sure"), DOUBT_COLOUR, share, doubtful=True))
    kinds = np.unique(content.streets.kinds)[::-1].tolist() if content.streets else []
    return rows + [KeyRow(name(STYLES[kind].title), STYLES[kind]) for kind in kinds if STYLES[kind].least]


def _draw_symbol(canvas: Canvas, row: KeyRow, box: Bounds) -> None:
    if row.symbol is None:
        canvas.box(box, "white", GREY, 0.3, **HATCH)
    elif row.doubtful:
        canvas.box(box, line=GREY, width=0.3, **doubtful_style(DOUBT_COLOUR))
    elif row.stripes:
        canvas.box(box, line=GREY, width=0.3, **tied_style(str(row.symbol), row.stripes))
    elif isinstance(row.symbol, str):
        canvas.box(box, row.symbol, "none" if row.symbol == "none" else GREY, 0.3)
    else:
        style, ends = row.symbol, [(x, (box[1] + box[3]) / 2) for x in box[::2]]
        width = max(style.metres / 4, 0.7)
        if style.casing:
            canvas.line(ends, style.casing, width + 0.8)
        canvas.line(ends, style.colour, width, linestyle=(0, (4, 2)) if style.dashed else "solid")
