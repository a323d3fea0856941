"""The ready-to-publish sheet of Zhu & Newsam (2015, section 4), as PDF, PNG or SVG."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from landloom.compute.workers import background
from landloom.core.errors import listed
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.publish.content import Content
from landloom.publish.language import Language, load_language
from landloom.publish.options import SheetOptions, millimetres
from landloom.publish.schemes import map_classes
from landloom.publish.sheet import marginalia
from landloom.publish.sheet.canvas import GREY, Canvas, as_png, default_style, paint
from landloom.publish.sheet.inset import Inset
from landloom.publish.sheet.key import Key
from landloom.publish.sheet.layout import (
    SCALE_HEIGHT,
    SCALE_WIDTH,
    SMALL,
    SMALL_STEP,
    Layout,
    Parts,
    choose_layout,
)
from landloom.publish.sheet.picture import draw_picture
from landloom.publish.styled import caption_of
from landloom.publish.wording import printable

if TYPE_CHECKING:
    from landloom.publish.page.backdrop import Backdrop


@dataclass(frozen=True)
class Sheet:
    """A map or, if `cropped`, a part of one, with what goes under and beside it."""

    content: Content
    cropped: bool = False
    backdrop: "Backdrop | None" = None
    inset: Inset | None = None


def render_sheet(
    sheet: Sheet, formats: Sequence[str], options: SheetOptions, summary: Summary, run: Run | None = None
) -> dict[str, bytes]:
    """Lay the sheet out once, and give its bytes in each of `formats`: pdf, png or svg."""
    with default_style(), background(run or Run()) as start:
        canvas = _draw(sheet, options)
        png = start(as_png, paint(canvas, options.dpi)) if "png" in formats else None
        files = {
            kind: _as_vectors(canvas, kind, options.dpi, sheet.content.title)
            for kind in formats
            if kind != "png"
        }
    if png:
        files["png"] = png.result()
    if canvas.unprintable:
        summary.note(
            f"No installed font has {listed(sorted(canvas.unprintable), 5)}, so the sheet shows boxes "
            "for them. Install a font that does, such as Noto, and delete matplotlib's font cache."
        )
    return files


def _as_vectors(canvas: Canvas, kind: str, dpi: int, title: str) -> bytes:
    file = io.BytesIO()
    canvas.figure.savefig(
        file, format=kind, dpi=dpi, metadata={"Title": printable(title), "Creator": "landloom"}
    )
    return file.getvalue()


def check_size(legend: Legend, options: SheetOptions) -> None:
    """Refuse, before a map is made, a figure that could not hold the key of its legend."""
    caption = caption_of(legend, Summary(), scheme=options.scheme, credits=options.credit)
    classes = map_classes(legend, options.scheme)
    ones, pixels = np.ones(len(classes) + 1), np.zeros((1, 1), np.uint8)
    content = Content(caption, classes, pixels, None, (0, 0, 1, 1), ones.astype(np.intp), ones, "region", "")
    with default_style():
        choose_layout(_parts(Sheet(content), options, load_language(options.language)), options)


def _parts(sheet: Sheet, options: SheetOptions, language: Language) -> Parts:
    content = sheet.content
    key = Key.of(content, language, compact=options.size is not None, backdrop=sheet.backdrop is not None)
    title = language.name(content.title) if options.title is None else options.title
    if options.size and options.title is None and title == key.title:
        title = ""  # a figure has a caption, and no room to say this twice
    footer = _footer(sheet, language)
    return Parts(
        title=title,
        subtitle=language.say(content.subtitle),
        footer=[" ".join(footer)] if options.size else footer,
        key=key,
        bounds=content.bounds,
        cropped=sheet.cropped,
        inset=0 if sheet.inset is None else 62 if options.size else 95,
    )


def _draw(sheet: Sheet, options: SheetOptions) -> Canvas:
    content, language = sheet.content, load_language(options.language)
    parts = _parts(sheet, options, language)
    layout = choose_layout(parts, options)
    canvas, viewport = Canvas(layout.width, layout.height, layout.zoom), layout.viewport
    draw_picture(canvas, content, viewport, sheet.backdrop, options.dpi)
    marginalia.draw_graticule(canvas, content.crs, viewport, language)
    parts.key.draw(canvas, layout.key, layout.key_columns)
    _draw_corner(canvas, sheet, layout, options, language)

    spacing = layout.spacing
    y = layout.height - spacing.margin
    for lines, size, style in (
        (layout.title, spacing.title, {}),
        (layout.subtitle, spacing.subtitle, {"color": GREY}),
    ):
        for line in lines:
            canvas.text(spacing.margin, y - 0.85 * size, line, size, bold=not style, **style)
            y -= 1.25 * size
    for number, line in enumerate(layout.footer, 1):
        y = spacing.margin + 1.5 + SMALL_STEP * (len(layout.footer) - number)
        canvas.text(spacing.margin, y, line, SMALL, color=GREY)
    return canvas


def _footer(sheet: Sheet, language: Language) -> list[str]:
    """The paragraphs under the map: its accuracy, its credits and its making."""
    caption, say = sheet.content.caption, language.say
    accuracy = say(caption.statement)
    if sheet.cropped and "%" in caption.statement:
        accuracy += " " + say("That is for the whole map; the key's shares are for this part.")
    credits = dict.fromkeys([*caption.credits, *(sheet.backdrop.credits if sheet.backdrop else ())])
    sources = "; ".join(say(credit).rstrip(".") for credit in credits)
    made = say(f"Made with landloom, {date.today().strftime(language.date)}.")
    paragraphs = [
        accuracy,
        sources and f"{say('Credits:')} {sources}.",
        f"{say('Lambert azimuthal equal-area projection, WGS 84.')} {made}",
    ]
    return list(filter(None, paragraphs))


def _draw_corner(
    canvas: Canvas, sheet: Sheet, layout: Layout, options: SheetOptions, language: Language
) -> None:
    """The scale and the north arrow, with any inset above them or to their left, whichever is larger."""
    left, bottom, right, top = layout.corner
    if sheet.inset:
        above = (left, bottom + SCALE_HEIGHT + 2, right, min(top, bottom + SCALE_HEIGHT + right - left) - 4)
        aside = (left, bottom, right - SCALE_WIDTH - 6, min(top, bottom + 90))
        box = max(above, aside, key=lambda box: min(box[2] - box[0], box[3] - box[1]))
        sheet.inset.draw(canvas, box, layout.viewport.ground, options.dpi)
        left = left if box is above else right - SCALE_WIDTH
    if options.size:
        ratio = f"1:{layout.ratio:,.0f} at {millimetres(options.size)[0]:,.0f} mm wide"
    else:
        ratio = f"1:{layout.ratio:,.0f} on {options.paper.capitalize()}"
    right = min(right, left + 165)
    marginalia.draw_scale(canvas, left + 2, bottom + 12, right - left - 36, layout.viewport, language)
    canvas.text(left, bottom + 2, language.say(ratio), SMALL, color=GREY)
    turn = marginalia.north_angle(sheet.content.crs, layout.viewport.ground)
    marginalia.draw_north(canvas, right - 6, bottom + 12, turn, language)
