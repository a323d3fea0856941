"""A folder of image tiles, opened as one raster."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from affine import Affine

from landloom.core.errors import InputError
from landloom.io.datasets import files_of
from landloom.io.grids import Grid
from landloom.io.rasters import Raster, open_raster


def tiles_in(folder: Path) -> list[Path]:
    """List a folder's images, without their side files, such as overviews."""
    paths = sorted(path for path in folder.absolute().iterdir() if path.is_file() and path.name[0] != ".")
    files = {path: [Path(file) for file in files_of(str(path))] for path in paths}
    side_files = {side for path, own in files.items() for side in own if side != path}
    # A file that is named like the others but cannot be opened is a damaged tile, and must be reported.
    suffixes = {path.suffix.lower() for path in paths if files[path] and path not in side_files}
    return [path for path in paths if path.suffix.lower() in suffixes and path not in side_files]


def open_mosaic(paths: list[Path], name: str, crs: str | None, nodata: float | None) -> Raster:
    """Join tiles at the finest of their resolutions, as a VRT that is held in memory."""
    tiles = [open_raster(path, crs) for path in paths]
    first = tiles[0]
    for tile in tiles:
        place = tile.grid.transform
        alike = (tile.grid.crs, tile.count, tile.dtype) == (first.grid.crs, first.count, first.dtype)
        if not (alike and place.is_rectilinear and place.a > 0 > place.e):
            raise InputError(
                f"{tile.name} cannot be joined with {first.name}: the tiles of a folder must be north-up, "
                "and have the same CRS, bands and type. Join them with gdalwarp."
            )
    bounds = np.array([tile.grid.bounds for tile in tiles])
    (west, south), (east, north) = bounds[:, :2].min(axis=0).tolist(), bounds[:, 2:].max(axis=0).tolist()
    finest = min((tile.grid.transform for tile in tiles), key=lambda place: place.a)
    transform = Affine(finest.a, 0, west, 0, finest.e, north)
    grid = Grid(first.grid.crs, transform, *(round(side) for side in ~transform @ (east, south)))

    root = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    # The colon tells `open_dataset` that this is no path.
    SubElement(SubElement(root, "Metadata"), "MDI", key="landloom:tiles").text = str(len(tiles))
    for number in range(1, first.count + 1):
        band = SubElement(root, "VRTRasterBand", dataType="Float32", band=str(number))
        SubElement(band, "NoDataValue").text = "nan"
        band.extend(_source(tile, number, grid, nodata) for tile in tiles)
    return replace(first, source=tostring(root, "unicode"), name=name, grid=grid, masked=False)


def _source(tile: Raster, band: int, grid: Grid, nodata: float | None) -> Element:
    source, (west, south, east, north) = Element("ComplexSource"), tile.grid.bounds
    SubElement(source, "SourceFilename", relativeToVRT="0").text = str(tile.source)
    SubElement(source, "SourceBand").text = str(band)
    (left, top), (right, bottom) = (~grid.transform @ corner for corner in ((west, north), (east, south)))
    for tag, box in (
        ("SrcRect", (0, 0, tile.grid.width, tile.grid.height)),
        ("DstRect", (left, top, right - left, bottom - top)),
    ):
        SubElement(source, tag, dict(zip(("xOff", "yOff", "xSize", "ySize"), map(str, box), strict=True)))
    if tile.masked:
        SubElement(source, "UseMaskBand").text = "true"
    elif (fill := tile.nodata[band - 1] if nodata is None else nodata) is not None:
        SubElement(source, "NODATA").text = str(fill)
    return source
