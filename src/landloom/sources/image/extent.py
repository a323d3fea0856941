"""The part of a grid that a result covers, and the streaming of tiles over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rasterio.windows import Window

from landloom.compute.tiles import TILE_SIZE, plan_tiles
from landloom.compute.workers import run_tasks
from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.options import Run, name_of
from landloom.core.summary import Summary
from landloom.io.geotiff import Tiles
from landloom.io.grids import Grid
from landloom.io.rasters import chips
from landloom.sources.image.options import SceneOptions
from landloom.sources.image.scene import Scene, inside


@dataclass(frozen=True)
class Extent:
    """A window of a scene, and perhaps a spatial index of the polygons that it is cut to.

    Work is always done on the scene's own pixels, so that a clip changes no value inside it.
    """

    scene: Scene
    window: Window
    outline: Any = None

    @property
    def grid(self) -> Grid:
        """The grid of the result."""
        return self.scene.grid.cut(self.window)

    def stream(
        self,
        compute: Callable[[Window], Array],
        nodata: float,
        run: Run,
        label: str,
        size: int = TILE_SIZE,
    ) -> Iterator[tuple[Window, Array]]:
        """Yield the windows of `grid` with what `compute` gives for the same pixels of the whole."""
        windows = [tile.window for tile in plan_tiles(self.grid.shape, size)]
        left, top = self.window.col_off, self.window.row_off
        in_whole = [Window(w.col_off + left, w.row_off + top, w.width, w.height) for w in windows]
        results = run_tasks(partial(self.clipped, compute, nodata), in_whole, run, label=label)
        return zip(windows, results, strict=True)

    def no_data(self, bands: Sequence[str]) -> InputError:
        """Make the error for a result in which no pixel has data."""
        left, top = self.window.col_off, self.window.row_off
        windows = [Window(w.col_off + left, w.row_off + top, w.width, w.height) for w in chips(self.grid)]
        return self.scene.no_data(bands, windows)

    def nonempty(self, tiles: Tiles, nodata: float, bands: Sequence[str]) -> Tiles:
        """Pass tiles on, and refuse at the end if they held nothing but nodata."""
        found = False
        for window, values in tiles:
            found = found or bool(((values != nodata) & ~np.isnan(values)).any())
            yield window, values
        if not found:
            raise self.no_data(bands)

    def clipped(self, compute: Callable[[Window], Array], nodata: float, window: Window) -> Array:
        """Compute a window of the whole grid, with nodata outside the polygons."""
        if self.outline is None:
            return compute(window)
        kept = inside(self.outline, self.scene.grid.cut(window))
        values = compute(window if kept.any() else Window(window.col_off, window.row_off, 1, 1))
        return np.where(kept, values, values.dtype.type(nodata))


def choose_extent(scene: Scene, options: SceneOptions, summary: Summary) -> Extent:
    """Give all of a scene, or the bounds of the polygons of `--clip`."""
    grid = scene.grid
    if options.clip is None:
        return Extent(scene, grid.window)
    import shapely

    from landloom.core.crs import to_metric
    from landloom.io.vectors import read_vector, repair_polygons

    name = name_of(options.clip, "the clip")
    # With examples there are two layers to read, and --layer is that of the examples.
    layer, option = (options.layer, "--layer") if getattr(options, "examples", None) is None else (None, "")
    shapes = read_vector(
        options.clip, layer=layer, crs=options.crs, encoding=options.encoding, option=option
    ).geometry
    scene.require_overlap(shapes, name)
    if shapes.crs.is_geographic and 350 < np.ptp(shapes.total_bounds[::2]) < 360:  # across 180 degrees
        shapes = to_metric(shapes)
    # Points along the edges let them bend as the projection does.
    span = np.ptp(shapes.total_bounds.reshape(2, 2), axis=0).max()
    pixels = grid.shapes_in_pixels(shapes.segmentize(span / 64) if span > 0 else shapes)
    pixels = repair_polygons(type(shapes)(pixels), summary, "clip shapes").dropna().to_numpy()
    pixels = shapely.clip_by_rect(pixels, 0, 0, grid.width, grid.height)
    if not len(pixels := pixels[shapely.area(pixels) > 0]):
        raise InputError(f"{name} has no polygon that covers part of {scene.name}.")
    bounds = shapely.total_bounds(pixels).round(3)
    (left, top), (right, bottom) = np.floor(bounds[:2]).astype(int), np.ceil(bounds[2:]).astype(int)
    placed = shapely.transform(pixels, lambda xy: np.column_stack(grid.to_map(*xy.T)))
    window = Window(int(left), int(top), max(int(right - left), 1), max(int(bottom - top), 1))
    return Extent(scene, window, shapely.STRtree(placed))
