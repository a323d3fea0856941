"""The locator inset: where the frame lies in the whole map, or among the polygons of a wider area."""

from dataclasses import dataclass, replace

import numpy as np

from landloom.core.crs import Bounds
from landloom.publish.content import Content, Rows
from landloom.publish.outlines import Outlines
from landloom.publish.sheet.canvas import GREY, Canvas, as_path, paint
from landloom.publish.sheet.picture import GRID, Viewport, draw_picture

MARK = "#c4161c"
LEAST_MARK = 3  # points


@dataclass(frozen=True)
class Inset:
    """What the inset shows, in the map's CRS."""

    around: Content | Outlines

    def draw(self, canvas: Canvas, box: Bounds, shown: Bounds, dpi: int) -> None:
        """Draw from the lower left corner of a box, with the ground that is `shown` outlined."""
        bounds = self.around.bounds if isinstance(self.around, Content) else self.around.frame()[0]
        low, high = np.minimum(bounds[:2], shown[:2]), np.maximum(bounds[2:], shown[2:])
        room = np.subtract(box[2:], box[:2])
        metres = ((high - low) / (room - 6)).max()
        width, height = np.clip((high - low) / metres + 6, room.min() / 2, room)
        frame = (box[0], box[1], box[0] + width, box[1] + height)
        view = Viewport.around((*low, *high), frame, metres)
        if isinstance(self.around, Content):
            small = Canvas(width, height, canvas.zoom)
            draw_picture(small, _plain(self.around), Viewport((0, 0, width, height), view.ground), None, dpi)
            # As gray pixels it is a small file, and has no colour that the key does not explain.
            gray = (
                paint(small, max(dpi, 300))
                .convert("L")
                .point(lambda value: 130 + 0.45 * value if value < 238 else 255)
            )
            canvas.image(frame, np.asarray(gray.convert("RGB")))
        else:
            outlines = as_path(view.on_grid(self.around), GRID, closed=True)
            canvas.path(outlines, "#e3e3e0", GREY, 0.25).set_clip_path(canvas.box(frame))
        canvas.box(frame, line=GREY, width=0.5)
        corners = view.on_sheet(np.reshape(shown, (2, 2)))
        centre, half = corners.mean(axis=0), np.maximum(np.ptp(corners, axis=0), LEAST_MARK) / 2
        canvas.box((*(centre - half), *(centre + half)), f"{MARK}20", MARK, 0.9)


def _plain(content: Content) -> Content:
    """The map without what would be specks."""
    picture = content.picture
    if isinstance(picture, Rows):
        picture = replace(picture, doubtful=np.zeros_like(picture.doubtful))
    return replace(content, picture=picture, streets=None, footprints=None)
