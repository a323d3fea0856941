"""A legend's classes as they are drawn: in its own colours, or in those of a standard scheme."""

import re
from dataclasses import dataclass

from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend
from landloom.publish.options import Scheme

SCHEME_TITLES = {"hilucs": "INSPIRE HILUCS", "lbcs": "APA LBCS activity"}

# Both schemes colour only their upper levels. A finer code takes the colour of the level above it.
COLOURED = {
    "hilucs": {
        "1": ("Primary production", "#b4e66e"),
        "1_1": ("Agriculture", "#e6e66e"),
        "1_2": ("Forestry", "#6ee66e"),
        "2": ("Secondary production", "#646464"),
        "3": ("Tertiary production", "#969696"),
        "4": ("Transport and utilities", "#b478f0"),
        "5": ("Residential use", "#f07864"),
        "6": ("Other uses", "#dcdcdc"),
        "6_3_1": ("Natural land", "#c8ffc8"),
        "6_3_2": ("Natural water", "#c8c8ff"),
    },
    "lbcs": {
        "1000": ("Residential", "#ffff00"),
        "2000": ("Shopping and business", "#ff0000"),
        "3000": ("Industrial", "#a020f0"),
        "4000": ("Social, institutional", "#0000ff"),
        "5000": ("Travel", "#bebebe"),
        "6000": ("Mass assembly", "#2f4f4f"),
        "7000": ("Leisure", "#90ee90"),
        "8000": ("Natural resources", "#228b22"),
        "9000": ("No human activity", "#ffffff"),
    },
}


@dataclass(frozen=True)
class MapClass:
    """One class on a map. Under a scheme it has a code, and a heading shared by all of its colour."""

    name: str
    title: str
    colour: str
    code: str = ""
    heading: str = ""


def map_classes(legend: Legend, scheme: Scheme | None = None) -> list[MapClass]:
    """The legend's classes, in order. Under a scheme, a class with no valid code is an error.

    Examples
    --------
    >>> from landloom.core.legend import load_legend
    >>> map_classes(load_legend("urban"), "lbcs")[0].heading
    '1000 Residential'
    """
    if scheme is None:
        return [MapClass(name, entry.title, entry.colour) for name, entry in legend.classes.items()]
    codes = {name: (getattr(entry, scheme) or "").strip() for name, entry in legend.classes.items()}
    levels = {name: _coloured_level(code, scheme) for name, code in codes.items()}
    if missing := [name for name, level in levels.items() if not level]:
        example = "3_1" if scheme == "hilucs" else "2000"
        raise InputError(
            f"--scheme {scheme} needs a code for every class, and there is no valid one for "
            f'{listed(missing)}. Give --legend a file with a line such as {scheme} = "{example}" in each.'
        )
    classes = []
    for name, level in levels.items():
        words, colour = COLOURED[scheme][level]
        classes.append(MapClass(name, legend.classes[name].title, colour, codes[name], f"{level} {words}"))
    return classes


def _coloured_level(code: str, scheme: Scheme) -> str:
    if scheme == "lbcs":
        return f"{code[0]}000" if re.fullmatch(r"[1-9]\d{3}", code) else ""
    number = re.fullmatch(r"([1-6](?:[_.]\d){0,2})(?:_[A-Za-z]+)?", code)
    digits = re.findall(r"\d", number[1]) if number else []
    levels = ("_".join(digits[:depth]) for depth in (3, 2, 1))
    return next((level for level in levels if level in COLOURED[scheme]), "")
