"""Notice a layer that is cut short, in the formats of which GDAL reads what is there without a word."""

import struct
from pathlib import Path


def is_cut_short(path: Path, driver: str, rows: int, stated_rows: int) -> bool:
    """Whether a file holds less than it says. GDAL read `rows` of it, and its header gave `stated_rows`."""
    if not path.is_file():
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(100).ljust(100, b"\0")
        file.seek(max(0, size - 1000))
        tail = file.read()
    match driver:
        case "ESRI Shapefile" if path.suffix.lower() == ".shp":
            return bool(size < 2 * struct.unpack_from(">I", head, 24)[0])
        case "GPKG" | "SQLite":
            page_size, pages = struct.unpack_from(">H10xI", head, 16)
            return bool(size < page_size * pages)
        case "FlatGeobuf":
            return rows < stated_rows
        case "GeoJSONSeq":
            return rows < _count_records(path, b"\x1e" if head[0] == 0x1E else b"")
        case "MapInfo File" if path.with_suffix(".mid").is_file() and path.suffix == ".mif":
            return rows < _count_records(path.with_suffix(".mid"))
        case "DXF":
            return b"EOF" not in tail
    return False


def _count_records(path: Path, mark: bytes = b"") -> int:
    with path.open("rb") as file:
        return sum(line.startswith(mark) and not line.isspace() for line in file)
