"""Cut a raster into tiles, each with the margin of context that its work needs."""

from dataclasses import dataclass

from rasterio.windows import Window

from landloom.core.arrays import Array

TILE_SIZE = 512


@dataclass(frozen=True)
class Tile:
    """A window of a raster, and the width in pixels of the halo to read around it."""

    window: Window
    halo: int = 0

    @property
    def padded(self) -> Window:
        """The window with its halo. It may reach past the raster, where reads give nodata."""
        inner, halo = self.window, self.halo
        return Window(
            inner.col_off - halo,
            inner.row_off - halo,
            inner.width + 2 * halo,
            inner.height + 2 * halo,
        )

    def crop(self, values: Array) -> Array:
        """Cut the halo from the last two axes of an array that covers `padded`."""
        return trim(values, self.halo)


def plan_tiles(shape: tuple[int, int], size: int = TILE_SIZE, halo: int = 0) -> list[Tile]:
    """Cover a raster of `shape` (rows, columns) with tiles, row by row."""
    height, width = shape
    return [
        Tile(Window(col, row, min(size, width - col), min(size, height - row)), halo)
        for row in range(0, height, size)
        for col in range(0, width, size)
    ]


def trim(values: Array, margin: int) -> Array:
    """Cut `margin` pixels from every side of the last two axes."""
    height, width = values.shape[-2:]
    return values[..., margin : height - margin, margin : width - margin]
