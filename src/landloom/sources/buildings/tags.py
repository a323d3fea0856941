"""What OpenStreetMap's tags say of a building's use.

The shipped models were trained on this table, so retrain them after changing it.
"""

from functools import cache

import pandas as pd

from landloom.core.legend import label_key
from landloom.io.osm import USE_TAGS

# Each kind of use: its class, and the values of each key that speak for it. `*` is any other value.
KINDS: dict[str, tuple[str | None, dict[str, str]]] = {
    "house": (
        "residential",
        {"building": "house detached semidetached_house semi terrace bungalow farm houseboat static_caravan"},
    ),
    "apartments": ("residential", {"building": "apartments dormitory"}),
    "residential": ("residential", {"building": "residential", "landuse": "residential"}),
    "retail": (
        "commercial",
        {
            "building": "retail supermarket kiosk shop",
            "landuse": "retail",
            "shop": "*",
            "amenity": "restaurant cafe fast_food pub bar nightclub cinema bank pharmacy fuel car_wash "
            "marketplace food_court car_rental",
            "leisure": "fitness_centre",
        },
    ),
    "office": ("commercial", {"building": "office", "office": "*"}),
    "commercial": (
        "commercial",
        {"building": "commercial hotel", "landuse": "commercial", "tourism": "hotel motel hostel"},
    ),
    "industrial": (
        "industrial",
        {
            "building": "industrial warehouse factory manufacture",
            "landuse": "industrial quarry landfill port",
            "man_made": "works wastewater_plant water_works",
            "craft": "*",
        },
    ),
    "school": (
        "public",
        {
            "building": "school university college kindergarten",
            "landuse": "education",
            "amenity": "school kindergarten college university",
        },
    ),
    "worship": (
        "public",
        {
            "building": "church chapel cathedral mosque synagogue temple religious",
            "landuse": "religious",
            "amenity": "place_of_worship",
        },
    ),
    "civic": (
        "public",
        {
            "building": "public civic government hospital fire_station townhall museum library "
            "sports_centre sports_hall",
            "landuse": "military civic_admin civil institutional",
            "amenity": "library hospital clinic nursing_home social_facility townhall courthouse police "
            "fire_station prison community_centre arts_centre theatre public_building",
            "office": "government diplomatic",
            "tourism": "museum",
        },
    ),
    "outbuilding": (
        None,
        {
            "building": "shed garage garages carport roof hut outbuilding service greenhouse barn stable "
            "cowshed sty farm_auxiliary transformer_tower container shelter"
        },
    ),
}
CLASS_OF = {kind: use for kind, (use, _) in KINDS.items() if use}


@cache
def kinds_by_tag() -> dict[str, str]:
    """The kind of each tag (`amenity=school`, `shop=*`), by its `label_key`."""
    return {
        label_key(f"{key}={value}"): kind
        for kind, (_, tags) in KINDS.items()
        for key, values in tags.items()
        for value in values.split()
    }


def kind_of_tag(key: str, value: str) -> str | None:
    """The kind of use that one tag speaks for, if any."""
    if value in ("no", "vacant"):
        return None
    return kinds_by_tag().get(label_key(f"{key}={value}")) or kinds_by_tag().get(label_key(f"{key}=*"))


def kinds_of_tags(rows: pd.DataFrame, keys: tuple[str, ...] = ("building", *USE_TAGS)) -> pd.Series:
    """For each row, the kind of the first of these tags that has one. Any use outranks `outbuilding`.

    By default the `building` tag comes first, so a block of flats over a shop is `apartments`.
    """
    found = pd.Series(None, index=rows.index, dtype="str")
    for key in keys:
        kinds = rows[key].map({value: kind_of_tag(key, value) for value in rows[key].dropna().unique()})
        found = found.mask(~found.isin(CLASS_OF) & kinds.notna(), kinds.astype("str"))
    return found
