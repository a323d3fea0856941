"""The map itself, inside a sheet's frame: regions, points or pixels, and the streets over them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from matplotlib.collections import CircleCollection
from matplotlib.colors import to_hex, to_rgb, to_rgba_array
from matplotlib.image import BboxImage
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox, TransformedBbox

from landloom.core.arrays import Array, Bytes, Floats, Indices
from landloom.core.crs import Bounds
from landloom.publish.content import NO_CLASS, Content, Rows
from landloom.publish.outlines import Outlines
from landloom.publish.sheet.canvas import INK, Canvas, as_path
from landloom.publish.sheet.marginalia import HATCH, doubtful_style
from landloom.publish.streets import STYLES, Streets

BACKGROUND = "#f0efeb"
GRID = 0.04  # points; finer than any printer, and it keeps the PDF small
RUNS_PER_PATH = 4000  # renderers slow down on larger paths
NAME_SIZE = 4.6
SPARSE = 0.1  # shapes that cover less of the frame stand apart, as buildings do


@dataclass(frozen=True)
class Viewport:
    """A frame on the sheet, in points, and the ground that it shows, in metres."""

    frame: Bounds
    ground: Bounds

    @property
    def metres_per_point(self) -> float:
        """The scale."""
        return (self.ground[2] - self.ground[0]) / (self.frame[2] - self.frame[0])

    @property
    def origin(self) -> tuple[float, float]:
        """The ground position of the sheet's lower left corner."""
        scale = self.metres_per_point
        return self.ground[0] - self.frame[0] * scale, self.ground[1] - self.frame[1] * scale

    def on_sheet(self, xy: Any) -> Floats:
        """Ground positions as points on the sheet."""
        return np.asarray((np.asarray(xy) - self.origin) / self.metres_per_point)

    def on_grid(self, outlines: Outlines) -> Outlines:
        """Outlines in steps of `GRID` points on the sheet."""
        return outlines.on_grid(self.origin, GRID * self.metres_per_point)


def draw_picture(canvas: Canvas, content: Content, viewport: Viewport) -> None:
    """Fill the frame."""
    canvas.box(viewport.frame, BACKGROUND)
    first = len(canvas.figure.artists)
    colours = np.full(256, "none", dtype=object)
    colours[: len(content.classes)] = [entry.colour for entry in content.classes]
    if not isinstance(content.picture, Rows):
        _draw_pixels(canvas, content.picture, colours, viewport.on_sheet(np.reshape(content.bounds, (2, 2))))
    elif content.picture.points:
        _draw_points(canvas, content.picture, colours, viewport)
    else:
        _draw_polygons(canvas, content.picture, colours, viewport)
    if content.footprints is not None:
        _draw_footprints(canvas, content.footprints, viewport)
    if content.streets:
        _draw_streets(canvas, content.streets, viewport)
    clip = TransformedBbox(Bbox.from_extents(*viewport.frame), canvas.points)
    for artist in canvas.figure.artists[first:]:
        artist.set_clip_box(clip)
    canvas.box(viewport.frame, line=INK, width=0.7)


def _draw_pixels(canvas: Canvas, pixels: Bytes, colours: Array, corners: Array) -> None:
    table = to_rgba_array([BACKGROUND if colour == "none" else colour for colour in colours])
    packed = np.rint(255 * table).astype(np.uint8).view(np.uint32).ravel()
    image = BboxImage(TransformedBbox(Bbox(corners), canvas.points), interpolation="nearest", origin="upper")
    image.set_data(packed[pixels].view(np.uint8).reshape(*pixels.shape, 4))
    canvas.add(image)


def _draw_points(canvas: Canvas, rows: Rows, colours: Array, viewport: Viewport) -> None:
    index, doubtful = rows.index[rows.outlines.rows], rows.doubtful[rows.outlines.rows]
    size = np.clip(20_000 / len(index), 1.5, 30)
    for place in sorted(np.unique(index), key=lambda place: (place != NO_CLASS, -(index == place).sum())):
        colour = "white" if place == NO_CLASS else colours[place]
        dots = CircleCollection(
            [size],
            offsets=viewport.on_sheet(rows.outlines.xy[index == place]),
            offset_transform=canvas.points,
            facecolors=to_rgba_array([colour, doubtful_style(colour)["fill"]])[doubtful[index == place] * 1],
            edgecolors=INK,
            linewidths=size / 100,
        )
        canvas.add(dots)


def _draw_polygons(canvas: Canvas, rows: Rows, colours: Array, viewport: Viewport) -> None:
    outlines = viewport.on_grid(rows.outlines)
    sizes = np.sqrt(np.maximum(rows.areas, 1e-6)) / viewport.metres_per_point
    # One path for each class is fast, but would hide a shape under a larger one that overlaps it.
    # So the classes are drawn for one size after another, the largest first.
    tiers = np.floor(np.log2(sizes)).astype(np.intp)
    batches = ((-tiers * 256 + rows.index) * 4 + 2 * rows.networks + rows.doubtful)[outlines.rows]
    sparse = rows.areas.sum() < SPARSE * shapely.box(*viewport.ground).area
    order = np.argsort(batches, kind="stable")
    for batch in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1):
        first = outlines.rows[batch[0]]
        place, size = rows.index[first], 2.0 ** tiers[first]
        style = _polygon_style(None if place == NO_CLASS else colours[place], size, sparse)
        if rows.networks[first] and place == NO_CLASS:
            style = {"fill": "white"}  # as streets are drawn
        elif rows.doubtful[first]:
            style |= doubtful_style(colours[place])
        for runs in _whole_rows(batch, outlines.rows[batch]):
            canvas.path(as_path(outlines.take(runs), GRID, closed=True), **style)


def _polygon_style(colour: str | None, size: float, sparse: bool) -> dict[str, Any]:
    """The fill and outline of shapes about `size` points across. With no colour, they have no label."""
    style: dict[str, Any] = {"fill": colour or "white"}
    if colour is None and size >= 1:
        style |= HATCH
    if size >= 2:
        return style | {"line": f"{INK}80", "width": min(0.25, size / 30)}
    # A dark outline would swamp a small shape. But one that stands alone needs its own colour, deepened.
    if sparse:
        red, green, blue = np.power(to_rgb(colour or "#d0d0d0"), 1.6)
        return style | {"line": to_hex((red, green, blue)), "width": 0.2}
    return style


def _whole_rows(runs: Indices, rows: Indices) -> list[Indices]:
    """Cut runs into paths of a bounded size, keeping each hole with its shell."""
    cuts = np.unique(np.searchsorted(rows, rows[RUNS_PER_PATH::RUNS_PER_PATH]))
    return np.split(runs, cuts[cuts > 0])


def _draw_footprints(canvas: Canvas, shapes: Array, viewport: Viewport) -> None:
    if np.sqrt(np.median(shapely.area(shapes))) / viewport.metres_per_point < 1.2:
        return  # as specks they would only change the classes' colours
    outlines = viewport.on_grid(Outlines.of_polygons(shapes))
    for runs in _whole_rows(np.arange(len(outlines.rows)), outlines.rows):
        canvas.path(as_path(outlines.take(runs), GRID, closed=True), f"{INK}16", f"{INK}60", 0.15)


def _draw_streets(canvas: Canvas, streets: Streets, viewport: Viewport) -> None:
    outlines = viewport.on_grid(Outlines.of_lines(streets.shapes))
    casings, centres = [], []
    for kind, style in enumerate(STYLES):
        runs = np.flatnonzero(streets.kinds[outlines.rows] == kind)
        width = max(style.metres / viewport.metres_per_point, style.least)
        for start in range(0, len(runs) if width >= 0.25 else 0, RUNS_PER_PATH):
            path = as_path(outlines.take(runs[start : start + RUNS_PER_PATH]), GRID, closed=False)
            if style.casing and width >= 0.7:
                casings.append((path, style.casing, width + 0.45, False))
            centres.append((path, style.colour, width, style.dashed))
    for path, colour, width, dashed in casings + centres:
        ends = {"linestyle": (0, (6, 3))} if dashed else {"capstyle": "round"}
        canvas.path(path, "none", colour, width, **ends)

    scale = viewport.metres_per_point
    halo = [withStroke(linewidth=1.3, foreground="white")]
    names = streets.place_names(
        viewport.ground, lambda name: canvas.width(name, NAME_SIZE) * scale, NAME_SIZE * scale
    )
    for name, x, y, angle in names:
        left, bottom = viewport.on_sheet((x, y))
        canvas.text(
            left, bottom, name, NAME_SIZE, rotation=angle, ha="center", va="center", path_effects=halo
        )
