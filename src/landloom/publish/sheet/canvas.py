"""Drawing on a matplotlib figure in points from its lower left corner, with no axes to lay out."""

import io
import re
import textwrap
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.image import BboxImage
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from PIL import Image

from landloom.core.arrays import Bytes
from landloom.core.crs import Bounds
from landloom.publish.outlines import Outlines
from landloom.publish.wording import printable

INK = "#1d2329"
GREY = "#5d6368"
FONT = "DejaVu Sans"  # comes with matplotlib, so the sheet is the same everywhere
SETTINGS: dict[Any, Any] = {
    "pdf.fonttype": 42,  # printers and journals refuse Type 3 fonts
    "pdf.compression": 3,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "landloom",
    "path.simplify": False,
    "text.hinting": "none",  # hinting widens text at a low resolution, past what was measured
}
# matplotlib's settings belong to the process, so two threads that changed them could restore each other's.
_SETTINGS_LOCK = RLock()


class Canvas:
    """Adds text and paths to a figure, each over the ones before. All is printed `zoom` times as large."""

    def __init__(self, width: float, height: float, zoom: float = 1) -> None:
        self.zoom = zoom
        self.figure = Figure((width * zoom / 72, height * zoom / 72), dpi=72, facecolor="white")
        self.points = Affine2D().scale(zoom / 72) + self.figure.dpi_scale_trans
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
        text = re.sub(r"\s+", " ", printable(text).strip(), flags=re.ASCII)[: int(most * room)]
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
        font = self.font(text, size * self.zoom, bold)
        style = {"color": INK, "rotation_mode": "anchor", **style}
        self.add(Text(x, y, text, fontproperties=font, parse_math=False, transform=self.points, **style))

    def path(self, path: Path, fill: str = "none", line: str = "none", width: float = 0, **style: Any) -> Any:
        """Fill or stroke a path."""
        style = {"joinstyle": "round", "capstyle": "butt", "snap": False, **style}
        if hatch := style.get("hatch"):
            style["hatch"] = hatch[: round(len(hatch) / self.zoom) or 1]
            style["hatch_linewidth"] *= self.zoom
        patch = PathPatch(path, facecolor=fill, edgecolor=line, linewidth=width * self.zoom, **style)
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

    def image(self, box: Bounds, pixels: Bytes, *, smooth: bool = True) -> None:
        """Fill a rectangle with RGB or RGBA pixels."""
        place = TransformedBbox(Bbox.from_extents(*box), self.points)
        image = BboxImage(place, interpolation="bilinear" if smooth else "nearest", origin="upper")
        image.set_data(pixels)
        self.add(image)

    def add(self, artist: Any) -> Any:
        """Put any artist on top."""
        artist.set_zorder(1)
        return self.figure.add_artist(artist)


@contextmanager
def default_style() -> Iterator[None]:
    """Draw the same whatever the user's matplotlib settings are, and leave those as they were."""
    defaults: dict[Any, Any] = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with _SETTINGS_LOCK, mpl.rc_context({**defaults, **SETTINGS}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the canvas keeps count of those
        yield


def paint(canvas: Canvas, dpi: int) -> Image.Image:
    """A drawing as pixels."""
    canvas.figure.set_dpi(dpi)
    bitmap: Any = FigureCanvasAgg(canvas.figure)
    bitmap.draw()
    image = Image.frombuffer("RGBA", bitmap.get_width_height(), bitmap.buffer_rgba()).convert("RGB")
    image.info["dpi"] = dpi, dpi
    canvas.figure.set_dpi(72)
    return image


def as_png(image: Image.Image) -> bytes:
    """Compress a painted drawing. Flat colours pack best as runs."""
    file = io.BytesIO()
    image.save(file, "png", dpi=image.info["dpi"], compress_type=zlib.Z_RLE)
    return file.getvalue()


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
