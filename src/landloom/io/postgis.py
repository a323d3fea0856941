"""Read a table or a view of a PostGIS database, named by a ``postgresql://`` address."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import geopandas as gpd
import pandas as pd
import shapely

from landloom.core.errors import InputError, listed
from landloom.core.secrets import without_passwords
from landloom.io.ogr import KEY, check_size

CONNECT_S = 5
_LAYER = re.compile(r"(?<=[?&])layer=([^&]*)&?")
_PASSWORD = re.compile(r"[?&]password=([^&]*)|^\w+://[^/:]*:(?!\d+/[^@?]*(?:\?|$))(.*)@")
_TABLES = """
    SELECT c.oid, nspname, relname, pg_table_is_visible(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
    ORDER BY nspname, relname
"""
_COLUMNS = """
    SELECT attname, coalesce(base.typname, t.typname), array_position(conkey, attnum)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
        LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_SHAPES = ("geometry", "geography")
_PLAIN = {"bool": "boolean", "float4": "float64", "float8": "float64", "bytea": "object"}
_PLAIN |= dict.fromkeys(("int2", "int4", "int8"), "Int64") | dict.fromkeys(("json", "jsonb"), "object")


def is_database(source: object) -> bool:
    """Whether an input is the address of a PostgreSQL database."""
    return isinstance(source, str) and source.startswith(("postgresql://", "postgres://"))


def layer_of(address: object) -> str | None:
    """The table that an address names itself, by ``?layer=``, for inputs that have no option for it."""
    found = _LAYER.search(without_passwords(str(address))) if is_database(address) else None
    return unquote(found[1]) if found else None


def read_table(address: str, name: str, *, layer: str | None, option: str, most: int) -> Any:
    """Every row, in the order of the primary key. A GeoDataFrame if a column holds shapes."""
    with _connected(address, name) as database:
        from psycopg.sql import SQL, Identifier

        oid, *parts = _find_table(database, layer_of(address) or layer, name, option)
        table, columns = Identifier(*parts), database.execute(_COLUMNS, [oid]).fetchall()
        check_size(database.execute(SQL("SELECT count(*) FROM {}").format(table)).fetchone()[0], name, most)
        wanted = SQL(", ").join(SQL(_selected(kind)).format(Identifier(one)) for one, kind, _ in columns)
        key = [one for _, one in sorted((place, one) for one, _, place in columns if place)]
        order = SQL(", ").join(Identifier("t", one) for one in key)
        query = SQL("SELECT {} FROM {} t" + " ORDER BY {}" * bool(key)).format(wanted, table, order)
        cells = pd.DataFrame(database.execute(query).fetchall(), columns=range(len(columns)), dtype=object)
        rows = pd.DataFrame({one: _values(cells[n], kind) for n, (one, kind, _) in enumerate(columns)})
        spatial = [one for one, kind, _ in columns if kind in _SHAPES]
        for one in spatial:
            rows[one] = gpd.GeoSeries(rows[one], crs=_crs_of(database, rows[one], name))
    if spatial:
        main = max(spatial, key=lambda one: shapely.get_dimensions(rows[one].to_numpy()).max(initial=-1))
        rows = gpd.GeoDataFrame(rows, geometry=main)
        rows = rows if "geometry" in rows else rows.rename_geometry("geometry")
    if len(key) == 1:
        rows.attrs[KEY] = key[0]
    return rows


@contextmanager
def _connected(address: str, name: str) -> Iterator[Any]:
    try:
        import psycopg
    except ImportError:
        raise InputError(f"{name} needs psycopg. Install landloom with its `postgis` extra.") from None
    # The password goes apart from the address, of which libpq's messages quote whatever it cannot parse.
    found = _PASSWORD.search(address)
    password = (found and unquote(found[1] or found[2] or "")) or None
    plain = _LAYER.sub("", without_passwords(address)).rstrip("?&")
    patient = "connect_timeout" in plain or "PGCONNECT_TIMEOUT" in os.environ
    try:
        with psycopg.connect(
            plain, password=password, connect_timeout=None if patient else CONNECT_S
        ) as link:
            link.execute("SET TRANSACTION READ ONLY, ISOLATION LEVEL REPEATABLE READ")
            link.execute("SET LOCAL datestyle = ISO; SET LOCAL client_encoding = UTF8")
            yield link
    except psycopg.Error as error:
        reason = re.sub(r"^.*(failed|FATAL): +", "", str(error).partition("\n")[0]).rstrip(".")
        advice = " Put it in PGPASSWORD or ~/.pgpass." * ("password" in reason and not password)
        raise InputError(f"Cannot read the database {name}: {reason}.{advice}") from None


def _find_table(database: Any, layer: str | None, name: str, option: str) -> tuple[int, str, str]:
    """Look the name up among the database's own, so that the user's text never enters a query."""
    tables = database.execute(_TABLES).fetchall()
    names = {
        table if seen else f"{schema}.{table}": (oid, schema, table) for oid, schema, table, seen in tables
    }
    if layer is None:
        advice = f"{option}, or " * bool(option) + "?layer=TABLE at the end of the address"
        raise InputError(f"Say which table of {name} to read, with {advice}. It has {listed(names, 30)}.")
    alike = [
        one
        for one in names.values()
        if layer.casefold() in (one[2].casefold(), f"{one[1]}.{one[2]}".casefold())
    ]
    if layer not in names and len(alike) != 1:
        raise InputError(f"{name} has no table {layer!r}. It has {listed(names, 30) or 'none'}.")
    return names.get(layer) or alike[0]


def _selected(kind: str) -> str:
    """Other types come as text, since the driver would stop at one date that Python cannot hold."""
    if kind in _SHAPES:
        return "ST_AsEWKB(ST_CurveToLine({}::geometry))"
    return "{}" if kind in _PLAIN else "to_json({})" if kind.startswith("_") else "{}::text"


def _values(cells: pd.Series, kind: str) -> Any:
    if kind in _SHAPES:
        return gpd.GeoSeries(shapely.from_wkb(cells.to_numpy(), on_invalid="fix"))
    if kind.startswith("_"):
        return cells
    values = cells.astype(_PLAIN.get(kind, "str"))
    with suppress(ValueError, OverflowError):  # a column that these cannot hold stays text
        if kind == "numeric":
            whole = values.dropna().str.fullmatch(r"-?\d+").all()
            values = cells.map(int, "ignore").astype("Int64") if whole else values.astype(float)
        elif kind == "date":
            values = pd.to_datetime(values, format="ISO8601").dt.date.where(values.notna(), None)
        elif kind.startswith("timestamp"):
            values = pd.to_datetime(values, format="ISO8601", utc=kind == "timestamptz")
    return values.astype("int64") if values.dtype == "Int64" and not values.hasnans else values


def _crs_of(database: Any, shapes: pd.Series, name: str) -> str | None:
    srids = sorted(set(shapely.get_srid(shapes.dropna().to_numpy()).tolist()) - {0})
    if len(srids) > 1:
        raise InputError(f"{name} has shapes in several CRSs ({listed(srids)}). Transform them in a view.")
    lookup = """
        SELECT CASE upper(auth_name) WHEN 'EPSG' THEN 'EPSG:' || auth_srid
            ELSE coalesce(nullif(srtext, ''), proj4text) END
        FROM spatial_ref_sys WHERE srid = %s
    """
    found = database.execute(lookup, srids).fetchone() if srids else None
    return found[0] if found else None
