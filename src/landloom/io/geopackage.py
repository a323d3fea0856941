"""Whether a GeoPackage can be replaced with no loss. It is a database, which others open and add to."""

import sqlite3
from contextlib import closing
from pathlib import Path

from landloom.core.errors import InputError, listed

STYLES, OWN_STYLE = "layer_styles", "landloom"


def require_replaceable(path: Path) -> None:
    """Refuse a GeoPackage that a program has open, or to which layers or styles were added."""
    # SQLite would apply the old file's journal to the new file, and so corrupt it.
    for journal in (path.with_name(path.name + ending) for ending in ("-wal", "-journal")):
        if journal.exists():
            raise InputError(
                f"{path} is open in another program, such as QGIS: {journal.name} lies beside it. Close it "
                "there, or choose another output. If that program crashed, open the file in it and close it."
            )
    if path.is_file() and (added := _added(path)):
        raise InputError(
            f"{path} also holds {listed(added)}, which replacing it would lose. "
            "Move the file away, or choose another output."
        )


def _added(path: Path) -> list[str]:
    """What a file holds beyond one layer, or beyond what landloom wrote, which ends with its style."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
            listing = "select name from sqlite_master where type in ('table', 'view') order by rowid"
            own = ("gpkg_", "rtree_", "sqlite_")
            tables = [name for (name,) in database.execute(listing) if not name.startswith(own)]
            styles = (
                database.execute(f"select styleName from {STYLES}").fetchall() if STYLES in tables else []
            )
    except sqlite3.DatabaseError:  # not a GeoPackage, so it has no layers to lose
        return []
    last = tables.index(STYLES) if (OWN_STYLE,) in styles else 0
    layers = [f"the layer {name}" for name in tables[last + 1 :] if name != STYLES]
    return layers + [f"the style {name}" for (name,) in styles if name != OWN_STYLE]
