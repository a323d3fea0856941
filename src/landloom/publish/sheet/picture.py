"""The map itself, inside a sheet's frame: regions, points or pixels, and the streets over them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import shapely
from matplotlib.collections import CircleCollection
from matplotlib.colors import to_hex, to_rgb, to_rgba_array
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox, TransformedBbox
from PIL import Image, ImageOps

from landloom.core.arrays import Array, Bytes, Floats, Indices
from landloom.core.crs import Bounds
from landloom.publish.content import NO_CLASS, Content, Rows
from landloom.publish.outlines import Outlines
from landloom.publish.sheet.canvas import INK, Canvas, as_path
from landloom.publish.streets import STYLES, Streets

if TYPE_CHECKING:
    from landloom.publish.page.backdrop import Backdrop

BACKGROUND = "#f0efeb"
HATCH = {"hatch": "//////", "hatchcolor": "#9aa0a6", "hatch_linewidth": 0.35}
SHOW_THROUGH = 0.4  # how much of a backdrop shows through the classes
VEIL = "#b7b7b7"  # its mean gray there
GRID = 0.04  # points; finer than any printer, and it keeps the PDF small
RUNS_PER_PATH = 4000  # renderers slow down on larger paths
NAME_SIZE = 4.6
SPARSE = 0.1  # shapes that cover less of the frame stand apart, as buildings do


@dataclass(frozen=True)
class Viewport:
    """A frame on the sheet, in points, and the ground that it shows, in metres."""

    frame: Bounds
    ground: Bounds

    @classmethod
    def around(cls, bounds: Bounds, frame: Bounds, metres_per_point: float) -> Self:
        """The view at a scale, with `bounds` in its middle."""
        x, y = (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2
        across, up = ((frame[i + 2] - frame[i]) * metres_per_point / 2 for i in (0, 1))
        return cls(frame, (x - across, y - up, x + across, y + up))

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


def doubtful_style(colour: str) -> dict[str, Any]:
    """A pale fill, with stripes of the class's own colour so that it is not taken for a paler class."""
    red, green, blue = 1 - 0.3 * (1 - np.array(to_rgb(colour)))
    return {
        "fill": to_hex((red, green, blue)),
        "hatch": "\\" * 8,
        "hatchcolor": colour,
        "hatch_linewidth": 0.6,
    }


def tied_style(first: str, second: str) -> dict[str, Any]:
    """Upright stripes of two classes' colours, as a plan shows land that has either use."""
    return {"fill": first, "hatch": "|" * 6, "hatchcolor": second, "hatch_linewidth": 0.6}


def draw_picture(
    canvas: Canvas, content: Content, viewport: Viewport, backdrop: "Backdrop | None", dpi: int
) -> None:
    """Fill the frame."""
    canvas.box(viewport.frame, BACKGROUND)
    first = len(canvas.figure.artists)
    if backdrop:
        side = np.ptp(np.reshape(viewport.frame, (2, 2)), axis=0).max() * canvas.zoom * dpi / 72
        image = backdrop.for_print(viewport.ground, int(side))
        canvas.image(viewport.frame, np.asarray(image))
    colours = np.full(256, "none", dtype=object)
    colours[: len(content.classes)] = [entry.colour for entry in content.classes]
    if not isinstance(content.picture, Rows):
        low, high = viewport.on_sheet(np.reshape(content.bounds, (2, 2)))
        _draw_pixels(canvas, content.picture, colours, (*low, *high))
    elif content.picture.points:
        _draw_points(canvas, content.picture, colours, viewport)
    else:
        sparse = content.areas.sum() < SPARSE * shapely.box(*viewport.ground).area
        _draw_polygons(canvas, content.picture, colours, viewport, sparse)
    if backdrop and not content.is_points:
        # The image goes over the classes in pale grays, so that their hues still match the key.
        gray, opacity = image.convert("LA").split()
        gray = ImageOps.equalize(gray, opacity).point(lambda value: 110 + 0.57 * value)
        veil = Image.merge("RGBA", [gray, gray, gray, opacity.point(lambda value: SHOW_THROUGH * value)])
        canvas.image(viewport.frame, np.asarray(veil))
    if content.footprints is not None:
        _draw_footprints(canvas, content.footprints, viewport)
    if content.streets:
        _draw_streets(canvas, content.streets, viewport)
    clip = TransformedBbox(Bbox.from_extents(*viewport.frame), canvas.points)
    for artist in canvas.figure.artists[first:]:
        artist.set_clip_box(clip)
    canvas.box(viewport.frame, line=INK, width=0.7)


def _draw_pixels(canvas: Canvas, pixels: Bytes, colours: Array, box: Bounds) -> None:
    table = to_rgba_array(list(colours))
    packed = np.rint(255 * table).astype(np.uint8).view(np.uint32).ravel()
    canvas.image(box, packed[pixels].view(np.uint8).reshape(*pixels.shape, 4), smooth=False)


def _draw_points(canvas: Canvas, rows: Rows, colours: Array, viewport: Viewport) -> None:
    index, doubtful = rows.index[rows.outlines.rows], rows.doubtful[rows.outlines.rows]
    size = np.clip(shapely.box(*viewport.frame).area / 14 / len(index), 1.5, 30)
    for place in sorted(np.unique(index), key=lambda place: (place != NO_CLASS, -(index == place).sum())):
        colour = "white" if place == NO_CLASS else colours[place]
        dots = CircleCollection(
            [size * canvas.zoom**2],
            offsets=viewport.on_sheet(rows.outlines.xy[index == place]),
            offset_transform=canvas.points,
            facecolors=to_rgba_array([colour, doubtful_style(colour)["fill"]])[doubtful[index == place] * 1],
            edgecolors=INK,
            linewidths=size / 100,
        )
        canvas.add(dots)


def _draw_polygons(canvas: Canvas, rows: Rows, colours: Array, viewport: Viewport, sparse: bool) -> None:
    outlines = viewport.on_grid(rows.outlines)
    sizes = np.sqrt(np.maximum(rows.areas, 1e-6)) / viewport.metres_per_point
    # One path for each class is fast, but would hide a shape under a larger one that overlaps it.
    # So the classes are drawn for one size after another, the largest first.
    tiers = np.floor(np.log2(sizes)).astype(np.intp)
    kinds = (rows.pair * 256 + rows.index) * 4 + 2 * rows.networks + rows.doubtful
    batches = (kinds - tiers * (kinds.max() + 1))[outlines.rows]
    order = np.argsort(batches, kind="stable")
    for batch in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1):
        first = outlines.rows[batch[0]]
        place, size = rows.index[first], 2.0 ** tiers[first]
        style = _polygon_style(None if place == NO_CLASS else colours[place], size, sparse)
        if rows.networks[first] and place == NO_CLASS:
            style = {"fill": "white"}  # as streets are drawn
        elif rows.doubtful[first]:
            style |= doubtful_style(colours[place])
        elif rows.pair[first]:
            style |= tied_style(*colours[list(divmod(rows.pair[first], 256))])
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
    halo = [withStroke(linewidth=1.3 * canvas.zoom, foreground="white")]
    inner = tuple(viewport.ground + NAME_SIZE * scale * np.array([1, 1, -1, -1]))
    names = streets.place_names(inner, lambda name: canvas.width(name, NAME_SIZE) * scale, NAME_SIZE * scale)
    for name, x, y, angle in names:
        left, bottom = viewport.on_sheet((x, y))
        canvas.text(
            left, bottom, name, NAME_SIZE, rotation=angle, ha="center", va="center", path_effects=halo
        )
