"""The ready-to-publish sheet of Zhu & Newsam (2015, section 4), as PDF, PNG or SVG."""

import io
import math
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from threading import RLock
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from landloom.compute.workers import background
from landloom.core.crs import Bounds
from landloom.core.errors import listed
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.publish.content import Content
from landloom.publish.options import SheetOptions
from landloom.publish.sheet import marginalia
from landloom.publish.sheet.canvas import GREY, Canvas
from landloom.publish.sheet.picture import Viewport, draw_picture
from landloom.publish.wording import printable

PAPERS = {"a4": (595.28, 841.89), "a3": (841.89, 1190.55), "letter": (612, 792), "tabloid": (792, 1224)}
METRES_PER_POINT = 0.0254 / 72
ROUND_SCALES = (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 7.5, 8, 9, 10)
MARGIN = 32
GAP = 18
COLUMN = 165  # the width of a column of the key
SCALE_HEIGHT = 46
SMALL, SMALL_STEP = 6.2, 8.2
MAX_CREDIT_LINES = 12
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


@dataclass(frozen=True)
class Layout:
    """Where things go on a page, in points from its lower left corner."""

    width: float
    height: float
    title: list[str]
    footer: list[str]
    frame: Bounds
    key: Bounds
    key_columns: int
    scale: tuple[float, float]

    def ratio_for(self, bounds: Bounds) -> float:
        """The denominator of the largest round scale at which `bounds` fit the frame, with a little room."""
        spans = ((bounds[i + 2] - bounds[i]) / (self.frame[i + 2] - self.frame[i]) for i in (0, 1))
        least = max(1.02 * max(spans) / METRES_PER_POINT, 200)
        power = 10.0 ** math.floor(math.log10(least))
        return next(step * power for step in ROUND_SCALES if step * power >= least)

    def score(self, bounds: Bounds) -> float:
        """In proportion to the map's area on paper, times the share of the frame that it fills."""
        left, bottom, right, top = self.frame
        return self.ratio_for(bounds) ** -4 / ((right - left) * (top - bottom))


def render_sheet(
    content: Content, formats: Sequence[str], options: SheetOptions, summary: Summary, run: Run | None = None
) -> dict[str, bytes]:
    """Lay the sheet out once, and give its bytes in each of `formats`: pdf, png or svg."""
    with default_style(), background(run or Run()) as start:
        canvas = _draw(content, options.paper)
        png = start(as_png, paint(canvas, options.dpi)) if "png" in formats else None
        files = {
            kind: _as_vectors(canvas, kind, options.dpi, content.title) for kind in formats if kind != "png"
        }
    if png:
        files["png"] = png.result()
    if canvas.unprintable:
        summary.note(
            f"No installed font has {listed(sorted(canvas.unprintable), 5)}, so the sheet shows boxes "
            "for them. Install a font that does, such as Noto, and delete matplotlib's font cache."
        )
    return files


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


def _as_vectors(canvas: Canvas, kind: str, dpi: int, title: str) -> bytes:
    file = io.BytesIO()
    canvas.figure.savefig(
        file, format=kind, dpi=dpi, metadata={"Title": printable(title), "Creator": "landloom"}
    )
    return file.getvalue()


def _draw(content: Content, paper: str) -> Canvas:
    rows = marginalia.key_rows(content)
    short, long = PAPERS[paper]
    ruler = Canvas(short, long)
    layouts = [_lay_out(ruler, content, rows, *size) for size in ((long, short), (short, long))]
    layout = max(layouts, key=lambda layout: layout.score(content.bounds))
    ratio = layout.ratio_for(content.bounds)
    viewport = _viewport(layout.frame, content.bounds, ratio * METRES_PER_POINT)

    canvas = Canvas(layout.width, layout.height)
    draw_picture(canvas, content, viewport)
    marginalia.draw_graticule(canvas, content, viewport.frame, viewport.ground)
    marginalia.draw_key(canvas, content, rows, layout.key, layout.key_columns)
    x, y = layout.scale
    words = f"1:{ratio:,.0f} on {paper.capitalize()}"
    marginalia.draw_scale(canvas, x + 3, y, COLUMN - 50, viewport.metres_per_point, words)
    marginalia.draw_north(canvas, x + COLUMN - 8, y)
    for number, line in enumerate(layout.title):
        canvas.text(MARGIN, layout.height - MARGIN - 12 - 21 * number, line, 17, bold=True)
    subtitle = canvas.wrap(content.subtitle, 8.5, layout.width - 2 * MARGIN, 1)[0]
    canvas.text(MARGIN, layout.frame[3] + 9, subtitle, 8.5, color=GREY)
    for number, line in enumerate(layout.footer, 1):
        canvas.text(MARGIN, MARGIN - 8 + SMALL_STEP * (len(layout.footer) - number), line, SMALL, color=GREY)
    return canvas


def _lay_out(
    canvas: Canvas, content: Content, rows: list[marginalia.KeyRow], width: float, height: float
) -> Layout:
    """The key goes beside the map on a wide page, and under it on a tall one."""
    right = width - MARGIN
    title = canvas.wrap(content.title, 17, right - MARGIN, 3, bold=True)
    made = f"Lambert azimuthal equal-area projection, WGS 84. Made with landloom, {date.today()}."
    footer = (
        canvas.wrap(content.caption.statement, SMALL, right - MARGIN, 2) if content.caption.statement else []
    )
    if credits := content.caption.credits:
        sources = "Credits: " + "; ".join(credit.rstrip(".") for credit in credits) + "."
        footer += canvas.wrap(sources, SMALL, right - MARGIN, MAX_CREDIT_LINES)
    footer.append(made)
    top, bottom = height - MARGIN - 21 * len(title) - 16, MARGIN + SMALL_STEP * len(footer) + 8
    step = marginalia.row_height(rows)
    if width > height:
        columns = math.ceil(len(rows) / ((top - bottom - SCALE_HEIGHT - marginalia.KEY_HEADING) // step))
        key = (right - COLUMN * max(columns, 1), bottom + SCALE_HEIGHT, right, top)
        frame = (MARGIN, bottom, key[0] - GAP, top)
    else:
        columns = int((right - MARGIN - COLUMN - GAP) // COLUMN)
        deep = max(marginalia.KEY_HEADING + step * math.ceil(len(rows) / columns), SCALE_HEIGHT)
        key = (MARGIN, bottom - 4, right - COLUMN - GAP, bottom - 4 + deep)
        frame = (MARGIN, key[3] + GAP, right, top)
    return Layout(width, height, title, footer, frame, key, max(columns, 1), (right - COLUMN, bottom))


def _viewport(frame: Bounds, bounds: Bounds, metres_per_point: float) -> Viewport:
    x, y = (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2
    across, up = ((frame[i + 2] - frame[i]) * metres_per_point / 2 for i in (0, 1))
    return Viewport(frame, (x - across, y - up, x + across, y + up))
