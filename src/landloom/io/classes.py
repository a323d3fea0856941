"""The names and colours of a class raster's codes, wherever its format keeps them."""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.io import MemoryFile

from landloom.core.errors import InputError
from landloom.io.rasters import Raster

# The roles of an attribute table's columns, by GDAL's numbers for them (GDALRATFieldUsage).
_ROLES = {"2": "name", "3": "value", "4": "maximum", "5": "value", "6": "red", "7": "green", "8": "blue"}
# Where no column has the role of name, the first of these patterns that a text column matches decides.
_NAME_COLUMNS = ("^name$", "class", "label|legend|categ", "cover|use|lulc", "name|desc|type")
_INTEGER = re.compile(r"-?\d+(\.0*)?")

Table = dict[str, list[Any]]


@dataclass(frozen=True)
class RasterClass:
    """The name and the colour (``#rrggbb``) of one code of a class raster."""

    name: str
    colour: str | None


def read_classes(raster: Raster) -> dict[int, RasterClass]:
    """Read the first band's classes by code; nothing if it names none.

    They come from our `CLASS_NAMES` tag, category names, a raster attribute table, or CF flags.
    """
    classes = _from_tag(raster)
    if not classes and isinstance(raster.source, str):
        band = _band_metadata(raster)
        classes = (
            _named(enumerate(entry.text for entry in band.iter("Category")))
            or _from_table(_gdal_table(band))
            or _from_table(_arcgis_table(Path(f"{raster.source}.vat.dbf")))
            or _from_flags(raster.tags | raster.dataset.tags(1))
        )
    palette = raster.dataset.colormap(1) if classes and raster.colours[0] == "palette" else {}
    return {
        code: RasterClass(entry.name, _hex(palette[code][:3])) if code in palette else entry
        for code, entry in sorted(classes.items())
        if code != raster.nodata[0]
    }


def _named(pairs: Any) -> dict[int, RasterClass]:
    return {int(code): RasterClass(name.strip(), None) for code, name in pairs if name and name.strip()}


def _hex(parts: Any) -> str:
    return "#" + bytes(min(max(round(part), 0), 255) for part in parts).hex()


def _from_tag(raster: Raster) -> dict[int, RasterClass]:
    try:
        return _named((k, str(v)) for k, v in json.loads(raster.tags.get("CLASS_NAMES", "{}")).items())
    except (ValueError, AttributeError):
        raise InputError(
            f'The CLASS_NAMES tag of {raster.name} is not JSON such as {{"1": "water"}}.'
        ) from None


def _band_metadata(raster: Raster) -> ElementTree.Element:
    """rasterio has no call for categories or attribute tables, but GDAL copies both into a VRT."""
    try:
        # GDAL passes over a damaged side file in silence, and the classes would lose their names.
        if (side := Path(f"{raster.source}.aux.xml")).is_file():
            ElementTree.fromstring(side.read_text("utf-8", "replace"))
    except ElementTree.ParseError:
        raise InputError(f"{raster.name}.aux.xml is cut short or damaged. Restore or delete it.") from None
    with MemoryFile(ext="vrt") as file:
        rasterio.shutil.copy(raster.dataset, file.name, driver="VRT")
        return next(ElementTree.fromstring(file.read().decode(errors="replace")).iter("VRTRasterBand"))


def _gdal_table(band: ElementTree.Element) -> Table:
    if (element := band.find("GDALRasterAttributeTable")) is None:
        return {}
    rows = [[cell.text or "" for cell in row] for row in element.iter("Row")]
    # With no column of values, as in ERDAS files, a row's position gives its code.
    first, step = float(element.get("Row0Min", 0)), float(element.get("BinSize", 1))
    table: Table = {"value": [first + step * row for row in range(len(rows))]}
    for column, cells in zip(element.iter("FieldDefn"), zip(*rows, strict=True), strict=False):
        name = _ROLES.get(column.findtext("Usage", ""), column.findtext("Name", "").lower())
        table[name] = list(cells) if column.findtext("Type") == "2" else list(map(float, cells))
    # Rows that span ranges of values describe a measurement.
    return table if table.get("maximum", table["value"]) == table["value"] else {}


def _arcgis_table(path: Path) -> Table:
    if not path.is_file():
        return {}
    from pyogrio import read_dataframe

    # pyogrio would cut a path at a "!".
    with tempfile.TemporaryDirectory() as folder:
        for part in filter(Path.is_file, (path, path.with_suffix(".cpg"))):
            shutil.copyfile(part, Path(folder, "table" + part.suffix))
        table = read_dataframe(Path(folder, "table.dbf"))
    return {str(name).lower(): cells.tolist() for name, cells in table.items()}


def _from_table(table: Table) -> dict[int, RasterClass]:
    texts = [
        name
        for name, cells in table.items()
        if any(isinstance(cell, str) and cell and not _INTEGER.fullmatch(cell) for cell in cells)
    ]
    fitting = [name for pattern in _NAME_COLUMNS for name in texts if re.search(pattern, name)]
    if "value" not in table or not (fitting or len(texts) == 1):
        return {}
    colours = [list(map(float, table.get(part, []))) for part in ("red", "green", "blue")]
    unit = 255 if all(value <= 1 for part in colours for value in part) else 1
    return {
        int(float(code)): RasterClass(
            name.strip(), _hex(part[row] * unit for part in colours) if all(colours) else None
        )
        for row, (code, name) in enumerate(zip(table["value"], table[(fitting or texts)[0]], strict=True))
        if isinstance(name, str) and name.strip()
    }


def _from_flags(tags: dict[str, str]) -> dict[int, RasterClass]:
    codes, names = re.findall(r"-?\d+", tags.get("flag_values", "")), tags.get("flag_meanings", "").split()
    return _named(zip(codes, names, strict=True)) if len(codes) == len(names) else {}
