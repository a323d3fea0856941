"""Open projects whose blocks were cut as landloom 0.1.0 cut them: version 1, or `regions.tidy = false`."""

from pathlib import Path

from landloom.core.summary import Summary
from landloom.io.osm import is_extract
from landloom.io.tables import find_column
from landloom.io.vectors import read_rows, read_vector
from landloom.project.schema import Tables
from landloom.sources import PACKAGES, spec_of


def migrate(tables: Tables, path: Path, summary: Summary) -> Tables:
    """Take the old blocks from the project's map, since its labels and samples name them by number."""
    regions = tables.get("regions", {})
    if not is_extract(extract := regions.get("path")):
        return tables
    maps = [
        file for file in (path.with_name("landuse.gpkg"), path.parent / "map/landuse.gpkg") if file.is_file()
    ]
    if not maps:
        return _without_numbered_labels(tables, path, summary)
    summary.note(f"{path} has the blocks of landloom 0.1.0, so they were read from {maps[0]}.")
    regions.pop("clip", None)
    regions["path"] = read_vector(maps[0], layer="regions")[["block", "geometry"]]
    for name in PACKAGES:  # what the extract brought as the regions, it now brings as a source
        part = spec_of(name).from_extract
        if part and regions.get(part, True) and (part == "footprints" or tables[""].get("method") != "paper"):
            tables.setdefault(f"{name}.{part}" if spec_of(name).repeatable else name, {}).setdefault(
                "path", extract
            )
    return tables


def _without_numbered_labels(tables: Tables, path: Path, summary: Summary) -> Tables:
    summary.note(f"{path} had the blocks of landloom 0.1.0, and its map is gone. They are now numbered anew.")
    known = tables[""].get("known")
    if isinstance(known, Path) and find_column(read_rows(known), "lon") is None:
        del tables[""]["known"]
        summary.note(
            f"The labels in {known} were left out, since they name the old blocks by number. "
            f"To use them, put the earlier landuse.gpkg beside {path.name}."
        )
    return tables
