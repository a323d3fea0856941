"""Overture Maps' buildings, places, land use and streets, with their nested columns made plain."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from landloom.io.tables import to_numbers

CREDIT = "Overture Maps Foundation; © OpenStreetMap contributors (ODbL)"
# Most of a file of places, and no evidence of land use.
CONTACTS = ("websites", "socials", "emails", "phones", "brand", "addresses", "bbox")
# Columns that only one type of feature has. A downloaded file does not always name its type.
_TELLING = {
    "place": ("categories", "taxonomy", "basic_category"),
    "building": ("has_parts", "num_floors", "roof_shape"),
    "segment": ("connectors", "connector_ids"),
}


def is_overture(rows: Any) -> bool:
    """Whether a layer has the columns that all of Overture's have, in any format."""
    described = {"subtype", "class", *_TELLING["place"], *_TELLING["building"]}
    return {"id", "version", "sources"} <= set(rows.columns) and not described.isdisjoint(rows.columns)


def plain_columns(rows: Any) -> pd.DataFrame:
    """What an Overture layer says of each row, on its index. Whatever it does not say is missing.

    The text columns are ``type`` (``building``, ``place``, ``segment``, or ``land_use`` for other areas),
    ``name``, ``subtype`` and ``class``. A place's class is its primary category, and its subtype the top of
    that category's hierarchy; one that has closed for good has neither. ``height`` in metres, ``floors``
    and a place's ``confidence`` are numbers.
    """

    def column(name: str) -> pd.Series:
        return rows[name] if name in rows else pd.Series(None, rows.index, dtype="str")

    def text(*choices: pd.Series) -> pd.Series:
        first, *others = (one.astype("str") for one in choices)
        for other in others:
            first = first.where(first.notna(), other.to_numpy())
        return first

    kind = next((kind for kind, names in _TELLING.items() if not set(names).isdisjoint(rows.columns)), None)
    lines = (shapely.get_dimensions(rows.geometry.to_numpy()) == 1).all()
    taxonomy = column("taxonomy")
    categories = (_member(taxonomy, "primary"), _member(column("categories"), "primary"))
    columns = {
        "type": text(column("type")).fillna(kind or ("segment" if lines else "land_use")),
        "name": text(_member(column("names"), "primary")),
        "subtype": text(column("subtype"), _member(taxonomy, "hierarchy")),
        "class": text(column("class"), *categories, column("basic_category")),
        "height": to_numbers(column("height"), "Overture's layer"),
        "floors": to_numbers(column("num_floors"), "Overture's layer"),
        "confidence": to_numbers(column("confidence"), "Overture's layer"),
    }
    plain = pd.DataFrame({name: values.array for name, values in columns.items()}, rows.index)
    plain.loc[(column("operating_status") == "permanently_closed").to_numpy(), ["subtype", "class"]] = None
    return plain


def street_lines(rows: Any) -> Any:
    """Segments with the ``name``, ``highway`` and ``railway`` that an extract's lines have."""
    plain = plain_columns(rows)
    rail = (plain["subtype"] == "rail") & plain["class"].str.contains("gauge|light_rail|unknown")
    return rows[[rows.geometry.name]].assign(
        name=plain["name"],
        highway=plain["class"].where(plain["subtype"] == "road").replace("unknown", "road"),
        railway=pd.Series("rail", rows.index).where(rail),
    )


def _member(records: pd.Series, key: str) -> pd.Series:
    """One member of each record, or its first item if it is a list. Records may be Arrow's, dicts or JSON."""
    if isinstance(records.dtype, pd.ArrowDtype) and pa.types.is_struct(kind := records.dtype.pyarrow_dtype):
        if kind.get_field_index(key) < 0:
            return pd.Series(None, records.index, dtype="str")
        values = pc.struct_field(pa.array(records), key)
        if pa.types.is_nested(values.type):
            values = pc.binary_join(pc.list_slice(values, 0, 1), pa.scalar("", values.type.value_type))
        return values.to_pandas().set_axis(records.index).replace("", None)

    def member(record: Any) -> Any:
        record = json.loads(record) if isinstance(record, str) and record.startswith("{") else record
        value: Any = record.get(key) if isinstance(record, dict) else None
        return next(iter(value), None) if pd.api.types.is_list_like(value) else value

    return records.map(member, na_action="ignore")
