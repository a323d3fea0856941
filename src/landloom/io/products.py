"""Landsat and Sentinel-2 products as they are downloaded: find their files and read their metadata."""

import math
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

from landloom.core.errors import InputError, listed
from landloom.core.options import is_url
from landloom.io.datasets import files_of
from landloom.io.geotiff import temporary_folder
from landloom.io.output import mark_inputs

_TM = {"1": "blue", "2": "green", "3": "red", "4": "nir", "5": "swir1", "7": "swir2"}
_OLI = {"1": "coastal", "2": "blue", "3": "green", "4": "red", "5": "nir", "6": "swir1", "7": "swir2"}
_MSI = {"2": "blue", "3": "green", "4": "red", "5": "rededge1", "6": "rededge2", "7": "rededge3"}
_MSI |= {"8": "nir", "8A": "nir08", "11": "swir1", "12": "swir2"}
# The bands that show the ground, by number. Thermal, panchromatic and atmospheric ones are left out.
SENSORS = {
    **dict.fromkeys(("landsat4", "landsat5", "landsat7"), _TM),
    **dict.fromkeys(("landsat8", "landsat9"), _OLI),
    "sentinel2": _MSI,
}
# Sunlight above the atmosphere in W/(m2 um), for products that state only radiance
# (Chander, Markham & Helder 2009).
_IRRADIANCE = {
    "landsat4": dict(zip(_TM, (1983, 1795, 1539, 1028, 219.8, 83.49), strict=True)),
    "landsat5": dict(zip(_TM, (1983, 1796, 1536, 1031, 220.0, 83.44), strict=True)),
    "landsat7": dict(zip(_TM, (1997, 1812, 1533, 1039, 230.8, 84.90), strict=True)),
}
_MSI_ORDER = ("1", "2", "3", "4", "5", "6", "7", "8", "8A", "9", "10", "11", "12")
_METADATA = re.compile(r"(.*_MTL)\.(txt|xml|json)|(MTD_MSIL(?:1C|2A))\.xml", re.IGNORECASE)
_LANDSAT_BAND = re.compile(r"(L[CEOT].+?)_(?:SR_)?B[1-7]", re.IGNORECASE)
_SENTINEL_BAND = re.compile(r"T\w{5}_\w+_B\w\w(_\d0m)?\.jp2", re.IGNORECASE)
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
MAX_METADATA_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 16 * 2**30


@dataclass(frozen=True)
class BandFile:
    """One band's file. Reflectance is the stored value times `scale`, plus `offset`; 0 is fill."""

    name: str
    path: str
    scale: float
    offset: float


@dataclass(frozen=True)
class Product:
    """The bands that are there, and what marks cloud: a quality raster and its kind, or outlines."""

    bands: list[BandFile]
    credit: str
    quality: tuple[str, str] | None = None
    clouds: Any = None


@dataclass(frozen=True)
class _Files:
    """The files of a folder or an archive: each one's address for GDAL, by its bare name."""

    addresses: dict[str, str]
    read: Callable[[str], bytes]

    def find(self, pattern: str) -> str | None:
        names = (name for name in sorted(self.addresses) if re.fullmatch(pattern, name, re.IGNORECASE))
        return next(names, None)


def read_product(source: Any) -> Product | None:
    """Read a product from its folder, archive or metadata file; None if `source` is none of these."""
    if not isinstance(source, str | Path) or is_url(source) or not Path(source).exists():
        return None
    path = Path(source).absolute()
    named = _METADATA.fullmatch(path.name)
    if not (named or path.is_dir() or path.name.lower().endswith((*_ARCHIVES, "manifest.safe"))):
        return None
    try:
        files = _list_files(path)
        found = [named] if named else list(filter(None, map(_METADATA.fullmatch, sorted(files.addresses))))
        if not found and (path.is_file() or _is_one_raster(path)):
            return None
        if len(products := {match[1] or match[3] for match in found}) != 1:
            raise InputError(
                f"{source} must hold one Landsat MTL or Sentinel-2 MTD_MSIL file, and holds "
                f"{listed(sorted(products)) or 'none'}. Name that file, or the image files themselves."
            )
        mark_inputs([files.addresses[found[0][0]]])
        product = (_landsat if found[0][1] else _sentinel)(files, found[0][0])
    except InputError:
        raise
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{source} is cut short or damaged ({error}). Download it again.") from None
    except (KeyError, ValueError, ElementTree.ParseError) as error:
        raise InputError(f"The metadata in {source} is incomplete ({error}). Download it again.") from None
    if not product.bands:
        raise InputError(f"{source} has its metadata but none of its band files. Put them beside it.")
    return product


def _is_one_raster(folder: Path) -> bool:
    """Whether GDAL reads a folder as a raster, as it does an ArcInfo grid or a Zarr store."""
    return bool(files_of(str(folder)))


def product_beside(file: str) -> Product | None:
    """Read the product that a band's file belongs to, if its metadata lies where it was downloaded."""
    path = Path(file)
    if is_url(file) or not os.path.isfile(file):  # noqa: PTH113 (a long address is no error here)
        return None
    if scene := _LANDSAT_BAND.fullmatch(path.stem):
        places = [path.with_name(f"{scene[1]}_MTL.{suffix}") for suffix in ("txt", "xml", "json")]
    else:
        # A Sentinel-2 band lies in GRANULE/<granule>/IMG_DATA, or one folder deeper.
        folders = path.parents[:5] if _SENTINEL_BAND.fullmatch(path.name) else ()
        places = [folder / f"MTD_MSIL{level}.xml" for folder in folders for level in ("2A", "1C")]
    return read_product(next(filter(Path.is_file, places), None))


def _list_files(path: Path) -> _Files:
    name = path.name.lower()
    if name.endswith(".zip"):
        with zipfile.ZipFile(path) as zipped:
            inner = _by_name(zipped.namelist(), path)
        addresses = {name: f"/vsizip/{{{path.as_posix()}}}/{member}" for name, member in inner.items()}
        return _Files(addresses, lambda name: _head(zipfile.Path(path, inner[name]).open("rb")))
    if name.endswith(".tar"):
        with tarfile.open(path) as archive:
            members = {member.name: member for member in archive if member.isfile()}
            inner = _by_name(list(members), path)
            texts = {n: _head(archive.extractfile(m)) for n, m in inner.items() if not _is_image(n)}
        addresses = {
            name: f"/vsisubfile/{members[member].offset_data}_{members[member].size},{path}"
            for name, member in inner.items()
        }
        return _Files(addresses, texts.__getitem__)
    if name.endswith(_ARCHIVES):
        path = _unpack(path)
    folder = path if path.is_dir() else path.parent
    # A Landsat MTL describes the files beside it; other scenes may lie in folders below.
    paths = folder.glob("*" if "_mtl." in name else "**/*")
    addresses = _by_name([file.as_posix() for file in paths if file.is_file()], path)
    return _Files(addresses, lambda name: _head(Path(addresses[name]).open("rb")))


def _is_image(name: str) -> bool:
    return name.lower().endswith((".tif", ".jp2"))


def _head(file: Any) -> bytes:
    with file:
        return bytes(file.read(MAX_METADATA_BYTES))


def _by_name(members: list[str], path: Path) -> dict[str, str]:
    pairs = [(PurePosixPath(member).name, member) for member in members]
    if len(granules := [member for name, member in pairs if name.startswith("MTD_MSIL")]) > 1:
        raise InputError(f"{path} holds several products: {listed(granules, 3)}. Name one.")
    return {name: member for name, member in pairs if not name.startswith("._")}


def _unpack(path: Path) -> Path:
    """Unpack a compressed tar, which cannot be read by window, for as long as this process lives."""
    folder, total = temporary_folder(), 0
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if (total := total + member.size) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over the limit of 16 GiB. Unpack it yourself.")
            name = Path(member.name).name
            if (_is_image(name) or _METADATA.fullmatch(name)) and member.isfile():
                packed: Any = archive.extractfile(member)
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(packed, copy)
    return folder


def _landsat(files: _Files, metadata: str) -> Product:
    # One pattern reads the text, XML and JSON forms. A Level 2 product repeats its keys further
    # down with the values of its Level 1 parent, so the first of each counts.
    text = files.read(metadata).decode("latin-1")
    fields = dict(reversed(re.findall(r'\b([A-Z][A-Z0-9_]+)(?: = |>|": ?)"?([^"<,\r\n]+)', text)))
    sensor = "landsat" + fields["SPACECRAFT_ID"].strip()[-1]
    if sensor not in SENSORS or fields["SENSOR_ID"] == "MSS":
        raise InputError(f"{metadata} is not from Landsat 4 to 9 TM, ETM+ or OLI. Stack its bands instead.")
    surface = fields.get("PROCESSING_LEVEL", "").startswith("L2")
    sun = 1.0 if surface else math.sin(math.radians(float(fields["SUN_ELEVATION"])))
    if sun <= 0:
        raise InputError(f"{metadata} describes a night scene, which has no reflectance.")
    bands = []
    for number, name in SENSORS[sensor].items():
        if (file := files.find(re.escape(fields[f"FILE_NAME_BAND_{number}"]))) is None:
            continue
        quantity, factor = "REFLECTANCE", 1 / sun
        if f"REFLECTANCE_MULT_BAND_{number}" not in fields:
            day = date.fromisoformat(fields["DATE_ACQUIRED"]).timetuple().tm_yday
            distance = 1 - 0.01672 * math.cos(math.radians(0.9856 * (day - 4)))
            quantity, factor = "RADIANCE", math.pi * distance**2 / _IRRADIANCE[sensor][number] / sun
        scale, offset = (float(fields[f"{quantity}_{part}_BAND_{number}"]) for part in ("MULT", "ADD"))
        bands.append(BandFile(name, files.addresses[file], scale * factor, offset * factor))
    kind, key = "qa_pixel", "FILE_NAME_QUALITY_L1_PIXEL"
    if key not in fields:
        kind, key = "bqa" if "COLLECTION_NUMBER" in fields else "early_bqa", "FILE_NAME_BAND_QUALITY"
    file = files.find(re.escape(fields.get(key, "")))
    quality = (files.addresses[file], kind) if file else None
    return Product(bands, "Landsat imagery courtesy of the U.S. Geological Survey", quality)


def _sentinel(files: _Files, metadata: str) -> Product:
    elements = list(ElementTree.fromstring(files.read(metadata)).iter())
    fields = {element.tag: element.text or "" for element in elements}
    unit = float(fields.get("BOA_QUANTIFICATION_VALUE") or fields["QUANTIFICATION_VALUE"])
    offsets = {
        _MSI_ORDER[int(element.attrib["band_id"])]: float(element.text or 0)
        for element in elements
        if element.tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
    }
    bands = [
        # Names sort by resolution, so this finds the finest copy of a band.
        BandFile(name, files.addresses[file], 1 / unit, offsets.get(number, 0) / unit)
        for number, name in _MSI.items()
        if (file := files.find(rf"(?!MSK_).*_B{number:0>2}(_\d0m)?\.jp2"))
    ]
    credit = f"Contains modified Copernicus Sentinel data {fields['PRODUCT_START_TIME'][:4]}"
    for pattern, kind in ((r".*_SCL_\d0m\.jp2", "scl"), (r"MSK_CLASSI_B00\.jp2", "msk_classi")):
        if file := files.find(pattern):
            return Product(bands, credit, (files.addresses[file], kind))
    file = files.find(r"MSK_CLOUDS_B00\.gml")
    return Product(bands, credit, clouds=_outlines(files.read(file)) if file else None)


def _outlines(gml: bytes) -> Any:
    import numpy as np
    import shapely

    shapes = []
    for polygon in ElementTree.fromstring(gml).iterfind(".//{*}Polygon"):
        shell, *holes = (
            np.array((ring.text or "").split(), float).reshape(-1, int(ring.get("srsDimension", 2)))
            for ring in polygon.iterfind(".//{*}posList")
        )
        shapes.append(shapely.Polygon(shell, holes))
    return shapely.STRtree(shapes)
