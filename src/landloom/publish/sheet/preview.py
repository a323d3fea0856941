"""The pictures that results show in a notebook."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
from PIL import Image

from landloom.core.legend import Legend
from landloom.core.summary import Summary
from landloom.publish import wording
from landloom.publish.content import rows_content
from landloom.publish.options import SheetOptions
from landloom.publish.sheet.canvas import GREY, Canvas, as_png, default_style, paint
from landloom.publish.sheet.render import Sheet, render_sheet
from landloom.publish.styled import caption_of

DPI = 90


def preview_rows(table: Any, legend: Legend, summary: Summary) -> bytes:
    """A PNG of the sheet, or of the classes' counts if the rows have no shapes."""
    if isinstance(table, gpd.GeoDataFrame) and table.geometry.count_coordinates().any():
        return preview(Sheet(rows_content(table, caption_of(legend, summary))))
    counts = table["label"].value_counts()
    bars = [(entry.title, entry.colour, counts.get(name, 0)) for name, entry in legend.classes.items()]
    bars.append((wording.NO_LABEL, "white", table["label"].isna().sum()))
    longest = max(1, *(count for *_, count in bars))
    with default_style():
        canvas = Canvas(480, 18 * len(bars) + 12)
        for place, (title, colour, count) in enumerate(reversed(bars)):
            y, end = 8 + 18 * place, 140 + 290 * count / longest
            canvas.text(132, y + 3, canvas.wrap(title, 9, 125, 1)[0], 9, ha="right")
            canvas.box((140, y, end, y + 13), colour, GREY, 0.3)
            canvas.text(end + 4, y + 3, f"{count:,}", 9, color=GREY)
        return as_png(paint(canvas, DPI))


def preview_raster(path: Path, legend: Legend, summary: Summary) -> bytes:
    """A PNG of the sheet."""
    from landloom.io.rasters import open_raster
    from landloom.publish.pixels import raster_content

    raster = open_raster(path, located=False)
    if raster.grid.located:
        return preview(Sheet(raster_content(raster, legend=legend, side=900, credits=summary.credits)))
    # With no place on Earth there is no scale or north, so only the pixels are shown.
    codes = raster.read(step=max(raster.grid.shape) // 900 + 1)[0]
    image = Image.fromarray(np.nan_to_num(codes, nan=255).astype(np.uint8))
    image.putpalette([part for colour in raster.dataset.colormap(1).values() for part in colour], "RGBA")
    image.info["dpi"] = DPI, DPI
    return as_png(image)


def preview(sheet: Sheet, options: SheetOptions | None = None) -> bytes:
    """A PNG of any map's sheet."""
    options = (options or SheetOptions()).model_copy(update={"dpi": DPI})
    return render_sheet(sheet, ["png"], options, Summary())["png"]
