"""A GeoPackage as a database: the tables beside its one layer, its style, and what others have added."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError, listed
from landloom.io.paths import gdal_path

STYLES, OWN_STYLE = "layer_styles", "landloom"
_REGISTERS = ("gpkg_geometry_columns", "gpkg_ogr_contents", "gpkg_contents")
# GDAL lists even tables that are not registered, unless the file declares this extension.
_LIST_ONLY_REGISTERED = """
    insert into gpkg_extensions
    values (null, null, 'gdal_aspatial', 'http://gdal.org/geopackage_aspatial.html', 'write-only')
"""
# QGIS saves a user's style by adding a row, and can load it again only from a table that is listed.
_LIST_STYLES_WHEN_USED = f"""
    create trigger landloom_list_styles after insert on {STYLES} begin
        insert or ignore into gpkg_contents (table_name, data_type) values ('{STYLES}', 'attributes');
    end
"""


def unlist_tables(path: Path, tables: list[str]) -> None:
    """Leave one layer in view, since geopandas warns of any second. SQL still reads the others."""
    with closing(sqlite3.connect(path)) as database, database:
        for register in _REGISTERS:
            database.executemany(f"delete from {register} where table_name = ?", zip(tables))
        database.execute(_LIST_ONLY_REGISTERED)
        database.execute(_LIST_STYLES_WHEN_USED)


def read_unlisted(path: Path, table: str) -> Any:
    """A table that `unlist_tables` took out of view, with its shapes; None if the file has no such table."""
    import pyogrio

    if table not in _contents(path)[0]:
        return None
    with gdal_path(path) as address:
        return pyogrio.read_dataframe(address, sql=f"select * from {table}")


def style_file(path: Path) -> Path:
    """Where QGIS looks for the style of a layer that lists none."""
    return path.with_suffix(".qml")


def write_style(path: Path, qml: str) -> None:
    """Write a GeoPackage's style file. Its last line shows whether anyone has changed it since."""
    style_file(path).write_bytes(_signed(qml.encode()))


def is_own_style(file: Path) -> bool:
    """Whether a style file is just as `write_style` left it."""
    return file.is_file() and (text := file.read_bytes()) == _signed(text.rpartition(b"\n<!--")[0])


def _signed(qml: bytes) -> bytes:
    return qml + f"\n<!-- Written by landloom: {hashlib.sha256(qml).hexdigest()[:16]} -->\n".encode()


def require_replaceable_style(file: Path) -> None:
    """Refuse a style file that holds a user's work, as it does after QGIS's "Save as Default"."""
    if file.exists() and not is_own_style(file):
        raise InputError(
            f"{file} is a style of your own, which the new map's would replace. "
            "Move the file away, or choose another output."
        )


def require_replaceable(path: Path) -> None:
    """Refuse a GeoPackage that a program has open, or to which layers or styles were added."""
    # SQLite would apply the old file's journal to the new file, and so corrupt it.
    for journal in (path.with_name(path.name + ending) for ending in ("-wal", "-journal")):
        if journal.exists():
            raise InputError(
                f"{path} is open in another program, such as QGIS: {journal.name} lies beside it. Close it "
                "there, or choose another output. If that program crashed, open the file in it and close it."
            )
    tables, styles = _contents(path)
    if OWN_STYLE in styles:
        require_replaceable_style(style_file(path))
    # What landloom wrote ends with its styles. Any other file may have one layer.
    last = tables.index(STYLES) if OWN_STYLE in styles else 0
    added = [f"the layer {name}" for name in tables[last + 1 :] if name != STYLES]
    added += [f"the style {name}" for name in styles if name != OWN_STYLE]
    if added:
        raise InputError(
            f"{path} also holds {listed(added)}, which replacing it would lose. "
            "Move the file away, or choose another output."
        )


def _contents(path: Path) -> tuple[list[str], list[str]]:
    """The names of a file's tables, in the order of their making, and of its styles."""
    if not path.is_file():
        return [], []
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
            listing = "select name from sqlite_master where type in ('table', 'view') order by rowid"
            own = ("gpkg_", "rtree_", "sqlite_")
            tables = [name for (name,) in database.execute(listing) if not name.startswith(own)]
            styles = (
                database.execute(f"select styleName from {STYLES}").fetchall() if STYLES in tables else []
            )
    except sqlite3.DatabaseError:  # not a GeoPackage, so it has no layers to lose
        return [], []
    return tables, [name for (name,) in styles]
