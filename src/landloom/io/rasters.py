"""Open a raster from a path, a URL or memory, and read it by window."""

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReaderBase, MemoryFile
from rasterio.windows import Window

from landloom.compute.tiles import TILE_SIZE
from landloom.core.arrays import Array, Singles
from landloom.core.errors import InputError
from landloom.core.options import is_url, name_of
from landloom.io.grids import Grid

MAX_PIXELS = 20_000_000_000
MAX_BANDS = 512
MAX_BLOCK_BYTES = 2**30
# GDAL's own default is a share of the machine's memory, which a streamed scene would fill.
_CACHE_BYTES = 160 * 2**20
# Enough for two rows of a Sentinel-2 product's blocks, which are slow to decode.
_JPEG2000_CACHE_BYTES = 352 * 2**20
_WARNINGS_LOCK = threading.Lock()  # catch_warnings is not safe across threads


class _Handles:
    """A raster's open datasets. A copy sent to another process starts with none."""

    def __init__(self) -> None:
        self.own = threading.local()
        self.shared: Any = None
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()


@dataclass(frozen=True, eq=False)
class Raster:
    """A checked raster that any thread or worker can read. Bands are numbered from 0.

    Attributes
    ----------
    source
        What GDAL opens, or the pixels themselves as (bands, rows, columns).
    name
        What to call it in a message. A URL's query, which may hold a key, is left out.
    descriptions, colours, nodata, scales, offsets
        For each band: its name or "", its role (``red``, ``gray``, ``alpha``...), and so on.
    masked
        Whether a mask or an alpha band marks the valid pixels.
    wide_blocks
        Whether the file is stored in strips or blocks that span several tiles.
    """

    source: str | Array
    name: str
    grid: Grid
    dtype: str
    descriptions: tuple[str, ...]
    colours: tuple[str, ...]
    nodata: tuple[float | None, ...]
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    tags: dict[str, str] = field(default_factory=dict)
    masked: bool = False
    wide_blocks: bool = False
    _handles: _Handles = field(default_factory=_Handles, repr=False, init=False)

    @classmethod
    def from_array(
        cls,
        values: Array,
        transform: Affine,
        crs: Any,
        *,
        names: Sequence[str] | None = None,
        nodata: float | None = None,
    ) -> "Raster":
        """Wrap an array of (bands, rows, columns) or (rows, columns), plain or masked."""
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float32), np.nan)
        values = values[None] if values.ndim == 2 else values
        count, height, width = values.shape
        name = "the raster in memory"
        if count > MAX_BANDS or (names is not None and len(names) != count):
            raise InputError(
                f"An array of shape {values.shape} has {count} bands. Put the bands on the "
                f"first axis, at most {MAX_BANDS}, and give one name for each."
            )
        return cls(
            source=values,
            name=name,
            grid=Grid(_choose_crs(None, crs, name), transform, width, height),
            dtype=values.dtype.name,
            descriptions=tuple(names or [""] * count),
            colours=("undefined",) * count,
            nodata=(nodata,) * count,
            scales=(1.0,) * count,
            offsets=(0.0,) * count,
        )

    @property
    def count(self) -> int:
        """The number of bands."""
        return len(self.descriptions)

    @property
    def dataset(self) -> Any:
        """This thread's rasterio dataset, kept open so that tiles share decoded blocks."""
        if not hasattr(self._handles.own, "dataset"):
            self._handles.own.dataset = _open(str(self.source), self.name)
        return self._handles.own.dataset

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        """Yield a dataset. Threads take turns at wide blocks, or each would decode them again."""
        if not self.wide_blocks:
            yield self.dataset
            return
        with self._handles.lock:
            self._handles.shared = self._handles.shared or _open(str(self.source), self.name)
            yield self._handles.shared

    def read(
        self,
        window: Window | None = None,
        bands: Sequence[int] | None = None,
        *,
        step: int = 1,
    ) -> Singles:
        """Read stored values as (bands, rows, columns), NaN at nodata and beyond the edges.

        Parameters
        ----------
        window
            Whole pixels; all of the raster by default.
        bands
            All by default. Scales and offsets are not applied.
        step
            Read a preview with about one pixel in `step` each way, from overviews if there are any.
        """
        window = window or self.grid.window
        bands = list(range(self.count) if bands is None else bands)
        top, left = int(window.row_off), int(window.col_off)
        height, width = int(window.height), int(window.width)
        rows = max(top, 0), min(top + height, self.grid.height)
        columns = max(left, 0), min(left + width, self.grid.width)
        shape = (len(bands), -(-height // step), -(-width // step))
        whole = rows == (top, top + height) and columns == (left, left + width)
        result = np.empty(shape, np.float32) if whole else np.full(shape, np.nan, np.float32)
        inside = result[
            :,
            -((top - rows[0]) // step) : max(-((top - rows[1]) // step), 0),
            -((left - columns[0]) // step) : max(-((left - columns[1]) // step), 0),
        ]
        if inside.size:
            self._fill(inside, Window.from_slices(rows, columns), bands)
        return result

    def _fill(self, result: Singles, window: Window, bands: list[int]) -> None:
        if isinstance(self.source, str):
            how = {"window": window, "out_shape": result.shape, "resampling": Resampling.nearest}
            indexes = [band + 1 for band in bands]
            try:
                with self._reader() as dataset:
                    stored = dataset.read(indexes, **how)
                    mask = dataset.read_masks(indexes, **how) if self.masked else None
            except RasterioIOError as error:
                raise InputError(
                    f"Part of {self.name} cannot be read: the file is cut short or damaged, or "
                    "its server stopped answering. Copy or download it again."
                ) from error
        else:
            stored, mask = self.source[:, *window.toslices()][bands], None
            for axis in (1, 2):
                if (size := result.shape[axis]) != stored.shape[axis]:
                    picks = (np.arange(size) + 0.5) * stored.shape[axis] / size
                    stored = stored.take(picks.astype(int), axis)
        with np.errstate(over="ignore"):
            result[...] = stored
        for plane, values, band in zip(result, stored, bands, strict=True):
            if (nodata := self.nodata[band]) is not None and np.isfinite(nodata):
                # An integer keeps the comparison in the band's own, narrower type.
                whole = values.dtype.kind in "iu" and nodata == int(nodata)
                np.copyto(plane, np.nan, where=values == (int(nodata) if whole else nodata))
        if stored.dtype.kind == "f":
            np.copyto(result, np.nan, where=np.isinf(result))
        if mask is not None:
            np.copyto(result, np.nan, where=mask == 0)


def open_raster(source: Any, crs: Any = None, *, located: bool = True) -> Raster:
    """Open a raster and check its CRS and size, without reading its pixels.

    Parameters
    ----------
    source
        A path; an ``https``, ``s3``, ``gs`` or ``az`` URL, which is read by window; an open
        rasterio dataset or MemoryFile; a DataArray with rioxarray's accessor; or a `Raster`.
    crs
        The CRS of a raster that has none.
    located
        Whether to refuse a raster that does not say where its pixels are.
    """
    if isinstance(source, Raster):
        return source
    if hasattr(source, "rio"):
        names = np.atleast_1d(source.attrs.get("long_name", [])).tolist()
        where = source.rio.transform(), source.rio.crs or crs
        return Raster.from_array(source.values, *where, names=names or None, nodata=source.rio.nodata)
    if isinstance(source, DatasetReaderBase | MemoryFile):
        if isinstance(source, DatasetReaderBase) and not _can_reopen(source):
            where = source.transform, source.crs or crs
            names = [text or "" for text in source.descriptions]
            return Raster.from_array(source.read(masked=True), *where, names=names)
        source = source.name
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} does not say where its pixels are. Give a path, an open "
            "rasterio dataset, or Raster.from_array(values, transform, crs)."
        )
    path = os.fspath(source)
    name = name_of(path)
    with _open(path, name) as dataset:
        _check(dataset, name, located)
        if located or dataset.crs or crs:
            crs = _choose_crs(dataset.crs, crs, name)
        flags = dataset.mask_flag_enums[0]
        # GDAL marks the fourth band of any 8-bit TIFF as alpha, though it is often near infrared.
        named_alpha = MaskFlags.alpha in flags and dataset.descriptions[-1] not in (None, "alpha")
        colours = [colour.name for colour in dataset.colorinterp]
        if named_alpha:
            colours[-1] = ColorInterp.undefined.name
        return Raster(
            source=str(Path(path).absolute()) if not is_url(path) and Path(path).exists() else path,
            name=name,
            grid=Grid(crs or CRS(), dataset.transform, dataset.width, dataset.height),
            dtype=dataset.dtypes[0],
            descriptions=tuple(text or "" for text in dataset.descriptions),
            colours=tuple(colours),
            nodata=dataset.nodatavals,
            scales=dataset.scales,
            offsets=dataset.offsets,
            tags=dataset.tags(),
            masked=MaskFlags.per_dataset in flags and not named_alpha,
            wide_blocks=dataset.block_shapes[0][1] > TILE_SIZE,
        )


def _can_reopen(dataset: Any) -> bool:
    return dataset.mode == "r" and not dataset.name.startswith("WarpedVRT(")


def _open(path: str, name: str) -> Any:
    # A colon may also name a part of a file, as in NETCDF:scene.nc:red.
    if not is_url(path) and ":" not in path and not Path(path).exists():
        raise InputError(f"{name} does not exist. Check the path.")
    # Without this, GDAL lists the whole bucket in search of side files.
    options = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"} if "://" in path else {}
    try:
        with _WARNINGS_LOCK, rasterio.Env(**options), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = rasterio.open(path)
    except RasterioIOError as error:
        reason = str(error).replace(path, name).rstrip(".")
        raise InputError(
            f"{name} cannot be read as a raster ({reason}). Give a GeoTIFF or another format that GDAL reads."
        ) from None
    if "GDAL_CACHEMAX" not in os.environ and get_gdal_config("GDAL_CACHEMAX") != _JPEG2000_CACHE_BYTES:
        set_gdal_config("GDAL_CACHEMAX", _JPEG2000_CACHE_BYTES if "JP2" in dataset.driver else _CACHE_BYTES)
    return dataset


def _check(dataset: Any, name: str, located: bool) -> None:
    if not dataset.count:
        parts = ", ".join(dataset.subdatasets[:8]) or "none"
        raise InputError(f"{name} has no bands of its own. Give one of its parts: {parts}.")
    if dataset.width * dataset.height > MAX_PIXELS or dataset.count > MAX_BANDS:
        raise InputError(
            f"{name} has {dataset.width:,} x {dataset.height:,} pixels and {dataset.count} bands. "
            f"The limit is {MAX_PIXELS:,} pixels and {MAX_BANDS} bands: cut it into parts."
        )
    if dataset.dtypes[0].startswith("complex"):
        raise InputError(f"{name} holds complex numbers. Convert them to amplitudes first.")
    rows, columns = dataset.block_shapes[0]
    if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > MAX_BLOCK_BYTES:
        raise InputError(
            f"{name} is stored in blocks of {columns:,} x {rows:,} pixels, past the limit of "
            "1 GiB a block. Rewrite it in tiles: gdal_translate -of COG."
        )
    if located and (dataset.transform.is_identity or dataset.transform.is_degenerate):
        raise InputError(
            f"{name} does not say where its pixels are: it has no CRS and transform, and --crs "
            "alone cannot place it. Restore its world file, or use `landloom image register`."
        )


def _choose_crs(own: CRS | None, given: Any, name: str) -> CRS:
    if own and (own.is_geographic or own.is_projected):
        return own
    if given is None:
        raise InputError(f"{name} has no CRS. Set one with --crs, such as --crs EPSG:32633.")
    try:
        return CRS.from_user_input(given)
    except (CRSError, ValueError):
        raise InputError(f"--crs {given} is not a CRS. Give a code such as EPSG:32633.") from None
