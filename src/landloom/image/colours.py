"""Colours for land cover, so that grass is not drawn red."""

from collections.abc import Mapping

from landloom.legend import Legend, label_key

_WORDS = {
    "#b82417": ("developed", "urban", "built", "construction", "village", "settlement", "impervious"),
    "#ecc959": ("agriculture", "agricultural", "crop", "crops", "cropland", "arable", "farmland"),
    "#1b5f4e": ("forest", "woodland", "trees"),
    "#b5dd8b": ("herbaceous", "grass", "grassland", "pasture", "meadow"),
    "#7d8f3c": ("shrub", "shrubs", "shrubland", "scrub"),
    "#ffe8c6": ("bare", "barren", "sand", "sediment", "soil", "unused", "cleared"),
    "#99dcff": ("water", "lake", "river", "sea"),
    "#3c7bcf": ("wetland", "marsh", "swamp"),
}


def cover_legend(colours: Mapping[str, str]) -> Legend:
    """Make a legend from names and colours. Where a colour is "", the name suggests one if it can."""
    chosen = dict(colours)
    for name in colours:
        words = set(label_key(name).replace("-", " ").split())
        fitting = (c for c, known in _WORDS.items() if words.intersection(known) and c not in chosen.values())
        chosen[name] = chosen[name] or next(fitting, "")
    classes = {}
    for name, entry in Legend.from_names(colours).classes.items():
        own = "" if entry.colour in chosen.values() else entry.colour
        classes[name] = entry.model_copy(update={"colour": chosen[name] or own})
    return Legend.parse({"classes": classes})
