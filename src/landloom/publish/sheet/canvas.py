"""Drawing on a matplotlib figure in points from its lower left corner, with no axes to lay out."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from landloom.core.crs import Bounds
from landloom.publish.outlines import Outlines
from landloom.publish.wording import printable

INK = "#1d2329"
GREY = "#5d6368"
FONT = "DejaVu Sans"  # comes with matplotlib, so the sheet is the same everywhere


class Canvas:
    """Adds text and paths to a figure, each over the ones before."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure((width / 72, height / 72), dpi=72, facecolor="white")
        self.points = Affine2D().scale(1 / 72) + self.figure.dpi_scale_trans
        self.unprintable: set[str] = set()

    def font(self, text: str, size: float, bold: bool = False) -> FontProperties:
        """The sheet's font, backed by installed ones for the letters that it lacks."""
        families = {letter: _family_with(letter) for letter in sorted(set(text)) if not letter.isascii()}
        self.unprintable |= {letter for letter, family in families.items() if family is None}
        others = dict.fromkeys(family for family in families.values() if family not in (None, FONT))
        weight = "bold" if bold and not others else "normal"
        return FontProperties(family=[FONT, *filter(None, others)], size=size, weight=weight)

    def width(self, text: str, size: float, bold: bool = False) -> float:
        """The length of one line of text."""
        text = printable(text)
        font = self.font(text, size, bold)
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]

    def wrap(self, text: str, size: float, room: float, most: int, bold: bool = False) -> list[str]:
        """Break text into at most `most` lines no longer than `room`, ending in dots if it is cut."""
        text = " ".join(printable(text).split())[: int(most * room)]
        letters = int(len(text) * room / max(self.width(text, size, bold), 1e-9))
        while True:
            fits = max(letters, 2)
            lines = textwrap.wrap(text, fits)
            if len(lines) > most:
                lines[most - 1 :] = [" ".join(lines[most - 1 :])[: fits - 1] + "…"]
            if fits == 2 or all(self.width(line, size, bold) <= room for line in lines):
                return lines or [""]
            letters -= max(1, letters // 30)

    def text(self, x: float, y: float, text: str, size: float, *, bold: bool = False, **style: Any) -> None:
        """Write one line from its baseline. Dollar signs stay dollar signs."""
        text = printable(text)
        font = self.font(text, size, bold)
        style = {"color": INK, "rotation_mode": "anchor", **style}
        self.add(Text(x, y, text, fontproperties=font, parse_math=False, transform=self.points, **style))

    def path(self, path: Path, fill: str = "none", line: str = "none", width: float = 0, **style: Any) -> Any:
        """Fill or stroke a path."""
        style = {"joinstyle": "round", "capstyle": "butt", "snap": False, **style}
        patch = PathPatch(path, facecolor=fill, edgecolor=line, linewidth=width, **style)
        patch.set_transform(self.points)
        return self.add(patch)

    def box(self, box: Bounds, fill: str = "none", line: str = "none", width: float = 0, **style: Any) -> Any:
        """Fill or stroke a rectangle."""
        left, bottom, right, top = box
        corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
        return self.path(Path(corners, closed=True), fill, line, width, **{"joinstyle": "miter", **style})

    def line(self, corners: Sequence[tuple[float, float]], colour: str, width: float, **style: Any) -> Any:
        """Stroke a line."""
        return self.path(Path(corners), "none", colour, width, **style)

    def add(self, artist: Any) -> Any:
        """Put any artist on top."""
        artist.set_zorder(1)
        return self.figure.add_artist(artist)


def as_path(outlines: Outlines, scale: float = 1, *, closed: bool) -> Path:
    """Many rings or lines as one path."""
    codes = np.full(len(outlines.xy), Path.LINETO, dtype=Path.code_type)
    if closed:
        codes[outlines.starts + outlines.lengths - 1] = Path.CLOSEPOLY
    codes[outlines.starts] = Path.MOVETO
    return Path(outlines.xy * scale, codes)


@cache
def _family_with(letter: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != FONT, font.name))
    for font in fonts:
        regular = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if regular and font_manager.get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None
