"""Stream tiles into a GeoTIFF that appears whole or not at all."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.windows import Window

from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.io.classes import RasterClass
from landloom.io.datasets import cache_limit
from landloom.io.grids import Grid
from landloom.io.output import atomic, side_files

CLASS_NODATA = 255
_BLOCK = 512

Tiles = Iterable[tuple[Window, Array]]


def temporary_folder() -> Path:
    """Make a temporary folder that lasts as long as the process."""
    folder = tempfile.mkdtemp(prefix="landloom-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def geotiff_path(output: str | Path | None) -> Path:
    """Check the name of a raster to write, or make a temporary one."""
    if output is None:
        return temporary_folder() / "result.tif"
    if Path(output).suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"Cannot write {output}: the result is a GeoTIFF, so its name must end in .tif.")
    return Path(output)


def write_classes(
    path: Path,
    grid: Grid,
    tiles: Tiles,
    classes: Mapping[int, RasterClass],
    *,
    tags: Mapping[str, str] | None = None,
) -> None:
    """Write a class raster: uint8, nodata 255, with colours, category names and `CLASS_NAMES`.

    Parameters
    ----------
    tiles
        Pairs of a window and its codes as (rows, columns). What no tile covers is nodata.
    classes
        By code, from 0 to 254.
    """
    names = {code: entry.name for code, entry in classes.items()}
    colours = {
        code: (*bytes.fromhex((entry.colour or "#808080")[1:7]), 255) for code, entry in classes.items()
    }
    tags = {**(tags or {}), "CLASS_NAMES": json.dumps(names)}
    with create_raster(path, grid, ["class"], "uint8", CLASS_NODATA, tags=tags, categories=names) as dataset:
        dataset.write_colormap(1, {**colours, CLASS_NODATA: (0, 0, 0, 0)})
        for window, codes in tiles:
            dataset.write(codes, 1, window=window)


def write_raster(
    path: Path,
    grid: Grid,
    tiles: Tiles,
    names: Sequence[str],
    *,
    dtype: str = "float32",
    nodata: float | None = np.nan,
    tags: Mapping[str, str] | None = None,
    cloud_optimised: bool = True,
) -> None:
    """Write named bands from pairs of a window and its values as (bands, rows, columns)."""
    with create_raster(
        path, grid, names, dtype, nodata, tags=tags, cloud_optimised=cloud_optimised
    ) as dataset:
        for window, values in tiles:
            dataset.write(values.reshape(len(names), *values.shape[-2:]), window=window)


@contextmanager
def create_raster(
    path: Path,
    grid: Grid,
    names: Sequence[str],
    dtype: str,
    nodata: float | None,
    *,
    tags: Mapping[str, str] | None = None,
    categories: Mapping[int, str] | None = None,
    cloud_optimised: bool = True,
) -> Iterator[Any]:
    """Yield a rasterio dataset to write windows to; it becomes `path` if the block ends well.

    A cloud-optimised file is compressed and has overviews. Otherwise it is only tiled, which
    suits measurements: they hardly compress, and trying takes longer than computing them.
    """
    profile = {
        "driver": "GTiff",
        "crs": grid.crs,
        "transform": grid.transform,
        "width": grid.width,
        "height": grid.height,
        "count": len(names),
        "dtype": dtype,
        "nodata": nodata,
        "tiled": True,
        "blockxsize": min(_BLOCK, -(-grid.width // 16) * 16),
        "blockysize": min(_BLOCK, -(-grid.height // 16) * 16),
        "interleave": "band",
        "photometric": "minisblack",
    }
    with (
        cache_limit,
        atomic(path) as draft,
        tempfile.TemporaryDirectory(prefix=".", dir=draft.parent) as folder,
    ):
        plain = Path(folder, "plain.tif") if cloud_optimised else draft
        with rasterio.open(plain, "w", **profile) as dataset:
            dataset.descriptions = tuple(names)
            dataset.update_tags(**(tags or {}))
            yield dataset
        _require_complete(plain)
        if cloud_optimised:
            options = {"compress": "deflate", "level": 1, "resampling": "nearest"}
            try:
                # Otherwise GDAL compresses its draft of the overviews too, which doubles the time.
                with rasterio.Env(COG_TMP_COMPRESSION="NONE"):
                    rasterio.shutil.copy(plain, draft, driver="COG", bigtiff="if_safer", **options)
            except CPLE_BaseError as error:
                raise OSError(str(error)) from error
            _require_complete(draft)
        if categories:
            _add_categories(Path(f"{draft}.aux.xml"), categories)
        stale = [side for side in side_files(path) if not draft.with_name(side.name).exists()]
    # An earlier file's names, statistics and overviews would be taken for this one's.
    for side in stale:
        side.unlink(missing_ok=True)


def _add_categories(side_file: Path, names: Mapping[int, str]) -> None:
    """GeoTIFF has no place for category names, nor for some CRSs. GDAL keeps both in this side file."""
    root = ElementTree.parse(side_file).getroot() if side_file.exists() else ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    categories = ElementTree.SubElement(band, "CategoryNames")
    for code in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(code, "")
    ElementTree.ElementTree(root).write(side_file, encoding="utf-8")


def _require_complete(draft: Path) -> None:
    """Catch a write that failed while GDAL closed the file, which it does not report."""
    size = draft.stat().st_size
    with rasterio.open(draft) as dataset:
        for band in dataset.indexes:
            for (row, col), _ in dataset.block_windows(band):
                offset, length = (
                    int(dataset.get_tag_item(f"BLOCK_{item}_{col}_{row}", "TIFF", bidx=band) or 0)
                    for item in ("OFFSET", "SIZE")
                )
                if not length or offset + length > size:
                    raise OSError("the disk took only part of it")
