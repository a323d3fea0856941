"""What OpenStreetMap's tags say of a building's use. The table of tags is the `urban` legend's."""

from functools import cache

import pandas as pd

from landloom.core.arrays import Mask
from landloom.core.legend import label_key, load_legend
from landloom.io.osm import USE_TAGS
from landloom.sources.buildings.options import CLASSES

OUTBUILDINGS = (
    *("shed", "garage", "garages", "carport", "roof", "hut", "outbuilding", "service", "greenhouse"),
    *("barn", "stable", "cowshed", "sty", "farm_auxiliary", "transformer_tower", "container", "shelter"),
)
# Buildings that the legend leaves out, because they say little of the land around them.
_MORE = {
    "residential": ("semi", "farm", "houseboat", "static_caravan"),
    "commercial": ("kiosk", "shop"),
    "public": ("religious", "fire_station", "townhall", "museum", "library", "sports_centre", "sports_hall"),
}


@cache
def meanings() -> dict[str, str]:
    """The class of each tag (`amenity=school`, `shop=*`) and plain word, by its `label_key`."""
    urban = load_legend("urban").classes
    table = {label_key(word): name for name in CLASSES for word in (name, *urban[name].means["context"])}
    return table | {label_key(f"building={value}"): name for name in _MORE for value in _MORE[name]}


def class_of_tag(key: str, value: str) -> str | None:
    """The class that one tag speaks for, if any."""
    if value in ("no", "vacant"):
        return None
    return meanings().get(label_key(f"{key}={value}")) or meanings().get(label_key(f"{key}=*"))


def classes_of_tags(rows: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    """For each row, the class of the first of these tags that has one."""
    found = pd.Series(None, index=rows.index, dtype="str")
    for key in keys:
        classes = {value: class_of_tag(key, value) for value in rows[key].dropna().unique()}
        found = found.fillna(rows[key].map(classes).astype("str"))
    return found


def tagged_uses(footprints: pd.DataFrame) -> tuple[pd.Series, Mask]:
    """Each footprint's class by its tags, or NA; and whether it is tagged as an outbuilding.

    The `building` tag comes first, so a block of flats over a shop is residential.
    """
    uses = classes_of_tags(footprints, ("building", *USE_TAGS))
    return uses, (footprints["building"].str.lower().isin(OUTBUILDINGS) & uses.isna()).to_numpy()
