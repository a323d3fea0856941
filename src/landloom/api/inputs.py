"""The types of what the public functions take. Protocols spare them from importing every library."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from landloom.core.legend import Legend


class Table(Protocol):
    """A DataFrame, GeoDataFrame, Series or GeoSeries."""

    @property
    def iloc(self) -> Any: ...


class Pixels(Protocol):
    """A NumPy array, an open rasterio dataset or a rioxarray DataArray."""

    @property
    def shape(self) -> Any: ...


class PlacedPixels(Protocol):
    """A `landloom.Raster`."""

    @property
    def grid(self) -> Any: ...


class Result(Protocol):
    """What another of landloom's functions returned."""

    @property
    def summary(self) -> Any: ...


File: TypeAlias = str | Path
LayerInput: TypeAlias = File | Table
RasterInput: TypeAlias = File | Pixels | PlacedPixels
ImageInput: TypeAlias = RasterInput | Sequence[RasterInput]
MapInput: TypeAlias = LayerInput | RasterInput | Result
LegendInput: TypeAlias = File | Legend | dict[str, Any]
SourceInput: TypeAlias = LayerInput | ImageInput | Mapping[str, Any]
Names: TypeAlias = str | Sequence[str]
Device: TypeAlias = Literal["cpu", "cuda"]
