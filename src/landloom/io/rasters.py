"""Open a raster from a path, a URL or memory, and read it by window."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReaderBase, MemoryFile
from rasterio.windows import Window

from landloom.compute.tiles import TILE_SIZE
from landloom.core.arrays import Array
from landloom.core.errors import InputError
from landloom.core.options import name_of
from landloom.io.datasets import MAX_BANDS, address_of, cache_limit, check_dataset, open_dataset, reason
from landloom.io.embeddings import dequantise, embedding_kind
from landloom.io.grids import Grid
from landloom.io.output import DRAFT_PREFIX, mark_inputs

# What tools write for no data, and often fail to declare.
USUAL_FILLS = (-9999, -32767, -32768, -99999, -(2**31), -(2**31) + 1)
# The fill of floating-point rasters is near 1e37 or beyond, and is often declared in too few digits.
_LARGEST_VALUE = 1e30
_CHIP, _CHIPS_A_SIDE = 32, 5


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
        What to call it in a message, with no password.
    descriptions, colours, nodata, scales, offsets, units
        For each band: its name or "", its role (``red``, ``gray``, ``alpha``...), and so on.
    masked
        Whether a mask or an alpha band marks the valid pixels.
    wide_blocks
        Whether the file is stored in strips or blocks that span several tiles.
    embedding
        Which ready-made embedding it holds, if any. `read` decodes AlphaEarth's integers.
    """

    source: str | Array = field(repr=False)
    name: str
    grid: Grid
    dtype: str
    descriptions: tuple[str, ...]
    colours: tuple[str, ...]
    nodata: tuple[float | None, ...]
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    units: tuple[str, ...]
    tags: dict[str, str] = field(default_factory=dict)
    masked: bool = False
    wide_blocks: bool = False
    embedding: str | None = None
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
            values = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
        values = values[None] if values.ndim == 2 else values
        count, height, width = values.shape
        name = "the raster in memory"
        if count > MAX_BANDS or (names is not None and len(names) != count):
            raise InputError(
                f"An array of shape {values.shape} has {count} bands. Put the bands on the "
                f"first axis, at most {MAX_BANDS}, and give one name for each."
            )
        names = tuple(names or [""] * count)
        return cls(
            source=values,
            name=name,
            grid=Grid(_choose_crs(None, crs, name), transform, width, height),
            dtype=values.dtype.name,
            descriptions=names,
            colours=("undefined",) * count,
            nodata=(nodata,) * count,
            scales=(1.0,) * count,
            offsets=(0.0,) * count,
            units=("",) * count,
            embedding=embedding_kind(names, values.dtype.name, {}),
        )

    @property
    def count(self) -> int:
        """The number of bands."""
        return len(self.descriptions)

    @property
    def read_dtype(self) -> np.dtype[Any]:
        """What `read` gives: single precision, unless the one band may hold long class codes."""
        one_band = self.count - self.colours.count("alpha") == 1
        return np.result_type(self.dtype if one_band else np.float32, np.float32)

    @property
    def quantised(self) -> bool:
        """Whether it holds AlphaEarth's integers."""
        return self.embedding == "alphaearth" and self.dtype.startswith("int")

    @property
    def dataset(self) -> Any:
        """This thread's rasterio dataset, kept open so that tiles share decoded blocks."""
        if not hasattr(self._handles.own, "dataset"):
            self._handles.own.dataset = open_dataset(str(self.source), self.name)
        return self._handles.own.dataset

    @contextmanager
    def reading(self) -> Iterator[Any]:
        """Yield a dataset to read pixels from, and turn a failed read into a message."""
        handles, address = self._handles, str(self.source)
        try:
            # Threads take turns at wide blocks, or each would decode them again. Inside an Env,
            # GDAL's warnings, which may quote a URL, are logged rather than printed.
            with handles.lock if self.wide_blocks else nullcontext(), cache_limit, rasterio.Env():
                if self.wide_blocks and handles.shared is None:
                    handles.shared = open_dataset(address, self.name)
                yield handles.shared or self.dataset
        except RasterioIOError as error:
            raise InputError(
                f"Part of {self.name} cannot be read ({reason(error, address, self.name)}): the file is cut "
                "short or damaged, or its server stopped answering. Copy or download it again."
            ) from None

    def read(
        self,
        window: Window | None = None,
        bands: Sequence[int] | None = None,
        *,
        step: int = 1,
    ) -> Array:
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
        result = np.empty(shape, self.read_dtype) if whole else np.full(shape, np.nan, self.read_dtype)
        inside = result[
            :,
            -((top - rows[0]) // step) : max(-((top - rows[1]) // step), 0),
            -((left - columns[0]) // step) : max(-((left - columns[1]) // step), 0),
        ]
        if inside.size:
            self._fill(inside, Window.from_slices(rows, columns), bands)
        return result

    def sample(self, band: int) -> Array:
        """Read a few thousand of a band's stored values from all over it, NaN at nodata."""
        return np.concatenate([self.read(chip, [band]).ravel() for chip in chips(self.grid)])

    def _fill(self, result: Array, window: Window, bands: list[int]) -> None:
        read = self._read_file if isinstance(self.source, str) else self._read_memory
        stored, mask = read(window, bands, result.shape[1:])
        for plane, values, band in zip(result, stored, bands, strict=True):
            with np.errstate(over="ignore"):
                plane[...] = values
            if values.dtype.kind == "f":
                np.copyto(plane, np.nan, where=np.abs(plane) > _LARGEST_VALUE)
            if (nodata := self.nodata[band]) is not None and abs(nodata) <= _LARGEST_VALUE:
                # An integer keeps the comparison in the band's own, narrower type.
                whole = values.dtype.kind in "iu" and nodata == int(nodata)
                np.copyto(plane, np.nan, where=values == (int(nodata) if whole else nodata))
            if values.dtype.kind in "if" and (suspect := plane <= max(USUAL_FILLS)).any():
                plane[suspect & np.isin(plane, USUAL_FILLS)] = np.nan
            if values.dtype.name.endswith("int64") and (np.abs(plane) >= 2**53).any():
                raise InputError(f"{self.name} holds numbers past the limit of 2^53. Recode them.")
        if mask is not None:
            np.copyto(result, np.nan, where=mask == 0)
        if self.quantised:
            dequantise(result)

    def _read_file(self, window: Window, bands: list[int], shape: tuple[int, ...]) -> tuple[Any, Any]:
        how, indexes = {"window": window, "out_shape": shape}, [band + 1 for band in bands]
        with self.reading() as dataset:
            # The bands of a VRT may differ in type, and rasterio reads one type at a time.
            dtypes = dataset.dtypes
            groups = groupby(indexes, lambda index: dtypes[index - 1])
            stored = [plane for _, group in groups for plane in dataset.read(list(group), **how)]
            if not self.masked:
                return stored, None
            if "alpha" in self.colours:  # GDAL's own mask ignores alpha except as band 2 of 2 or 4 of 4
                return stored, dataset.read(self.colours.index("alpha") + 1, **how)
            return stored, dataset.read_masks(indexes, **how)

    def _read_memory(self, window: Window, bands: list[int], shape: tuple[int, ...]) -> tuple[Any, None]:
        stored = np.asarray(self.source)[:, *window.toslices()][bands]
        for axis, size in enumerate(shape, 1):
            if size != stored.shape[axis]:
                picks = (np.arange(size) + 0.5) * stored.shape[axis] / size
                stored = stored.take(picks.astype(int), axis)
        return stored, None


def chips(grid: Grid) -> list[Window]:
    """List small windows spread over a grid, its corners among them, for a quick look at its values."""
    height, width = (min(_CHIP, side) for side in grid.shape)
    tops = np.unique(np.linspace(0, grid.height - height, _CHIPS_A_SIDE, dtype=int)).tolist()
    lefts = np.unique(np.linspace(0, grid.width - width, _CHIPS_A_SIDE, dtype=int)).tolist()
    return [Window(left, top, width, height) for top, left in product(tops, lefts)]


def open_raster(source: Any, crs: Any = None, *, located: bool = True) -> Raster:
    """Open a raster and check its CRS and size.

    Parameters
    ----------
    source
        A path, perhaps of a zip or gzip file; an ``https``, ``s3``, ``gs`` or ``az`` URL, which is
        read by window; an open rasterio dataset or MemoryFile; a DataArray with rioxarray's
        accessor; or a `Raster`.
    crs
        The CRS of a raster that has none.
    located
        Whether to refuse a raster that does not say where its pixels are.
    """
    if isinstance(source, Raster):
        return source
    if hasattr(source, "rio"):
        return _from_data_array(source, crs)
    if isinstance(source, DatasetReaderBase) and (source.mode != "r" or source.name.startswith("WarpedVRT(")):
        return _copy_of(source, crs, located)
    if isinstance(source, DatasetReaderBase | MemoryFile):
        source = source.name
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} does not say where its pixels are. Give a path, an open "
            "rasterio dataset, or Raster.from_array(values, transform, crs)."
        )
    name, address = name_of(source), address_of(os.fspath(source))
    with open_dataset(address, name) as dataset:
        mark_inputs(file for file in dataset.files if DRAFT_PREFIX not in file)
        return _with_class_fill(_settle_alpha(_describe(dataset, address, name, crs, located)))


def _describe(dataset: Any, address: str, name: str, crs: Any, located: bool) -> Raster:
    check_dataset(dataset, name)
    if located and (dataset.transform.is_identity or dataset.transform.is_degenerate):
        if dataset.gcps[0] or dataset.rpcs:
            raise InputError(f"{name} is placed only by control points. Put it on a grid with gdalwarp.")
        raise InputError(
            f"{name} does not say where its pixels are: it has no CRS and transform, and --crs "
            "alone cannot place it. Restore its world file, or use `landloom image register`."
        )
    crs = _choose_crs(dataset.crs, crs, name) if located or crs else dataset.crs
    # Files made from NetCDF or HDF often keep their fill and scale only as tags.
    tags = dataset.tags()
    band_tags = [tags | dataset.tags(index) for index in dataset.indexes]

    def declared(values: Sequence[Any], unset: float | None, key: str) -> tuple[Any, ...]:
        pairs = zip(values, band_tags, strict=True)
        return tuple(_number(own.get(key), unset) if value == unset else value for value, own in pairs)

    dtype = np.result_type(*set(dataset.dtypes)).name
    descriptions = tuple(text or "" for text in dataset.descriptions)
    unmasked = ([MaskFlags.all_valid], [MaskFlags.nodata])
    return Raster(
        source=address,
        name=name,
        grid=Grid(crs if _is_on_earth(crs) else CRS(), dataset.transform, dataset.width, dataset.height),
        dtype=dtype,
        descriptions=descriptions,
        colours=tuple(colour.name for colour in dataset.colorinterp),
        nodata=declared(dataset.nodatavals, None, "_FillValue"),
        scales=declared(dataset.scales, 1.0, "scale_factor"),
        offsets=declared(dataset.offsets, 0.0, "add_offset"),
        units=tuple(unit or own.get("units", "") for unit, own in zip(dataset.units, band_tags, strict=True)),
        tags=tags,
        masked=any(
            flags not in unmasked and MaskFlags.alpha not in flags for flags in dataset.mask_flag_enums
        ),
        wide_blocks=dataset.block_shapes[0][1] > TILE_SIZE,
        embedding=embedding_kind(descriptions, dtype, tags),
    )


def _number(text: Any, otherwise: Any) -> Any:
    try:
        return float(text)
    except (TypeError, ValueError):
        return otherwise


def _settle_alpha(raster: Raster) -> Raster:
    """Tell transparency from near infrared: GDAL flags the fourth band of any 8-bit TIFF as alpha."""
    if "alpha" not in raster.colours:
        return raster
    band = raster.colours.index("alpha")
    plain = replace(raster, colours=tuple(c.replace("alpha", "undefined") for c in raster.colours))
    text = raster.descriptions[band].lower()
    if not any(word in text for word in ("alpha", "mask", "transp")):
        if text and not text.startswith(("band", "layer")):
            return plain
        # Where an image is not transparent it is opaque, but for a soft edge.
        values = replace(plain, nodata=(None,) * raster.count).sample(band)
        if np.isin(values[values > 0], (1, 255, 65535)).sum() < (values > 0).sum() / 2:
            return plain
    return replace(raster, masked=True)


def _with_class_fill(raster: Raster) -> Raster:
    """In a raster that names its classes and declares no nodata, an unnamed 255 or 65535 is fill."""
    from landloom.io.classes import read_classes  # which reads through a `Raster`

    fill = {"uint8": 255, "uint16": 65535}.get(raster.dtype)
    if fill and raster.nodata == (None,) and (classes := read_classes(raster)) and fill not in classes:
        return replace(raster, nodata=(fill,))
    return raster


def _copy_of(dataset: Any, crs: Any, located: bool) -> Raster:
    """Read into memory a dataset that cannot be opened again by its name."""
    raster = _describe(dataset, "", "the raster in memory", crs, located)
    with cache_limit:
        values = dataset.read()
        colours = tuple(colour.replace("palette", "undefined") for colour in raster.colours)
        raster = _settle_alpha(replace(raster, source=values, colours=colours))
        if raster.masked:
            valid = values[colours.index("alpha")] if "alpha" in raster.colours else dataset.read_masks()
            values = np.where(valid > 0, values, raster.read_dtype.type(np.nan))
    return replace(raster, source=values)


def _from_data_array(array: Any, crs: Any) -> Raster:
    names = np.atleast_1d(array.attrs.get("long_name", [])).tolist()
    where = array.rio.transform(), array.rio.crs or crs
    raster = Raster.from_array(array.values, *where, names=names or None, nodata=array.rio.nodata)
    scale, offset = _number(array.attrs.get("scale_factor"), 1.0), _number(array.attrs.get("add_offset"), 0.0)
    return replace(
        raster,
        scales=(scale,) * raster.count,
        offsets=(offset,) * raster.count,
        units=(str(array.attrs.get("units", "")),) * raster.count,
        tags={key: value for key, value in array.attrs.items() if isinstance(value, str)},
    )


def _is_on_earth(crs: CRS | None) -> bool:
    """A local system, or one of GeoPackage's "undefined" ones, says nothing about where a raster is."""
    return crs is not None and (crs.is_geographic or crs.is_projected) and '"Undefined' not in crs.wkt[:30]


def _choose_crs(own: CRS | None, given: Any, name: str) -> CRS:
    if _is_on_earth(own):
        return own
    from landloom.core.crs import require_crs  # pyproj is slow to load, and most rasters have a CRS

    return CRS.from_user_input(require_crs(None, given, name))
