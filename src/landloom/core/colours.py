"""Colours for classes that have none: the planners' usual one if it is free, else a spare one."""

import colorsys
import re
from collections.abc import Mapping
from itertools import chain, count
from typing import Any

BLUE, WATER = "#5c9ad8", "#a1e1fe"
# Every pair stays apart under simulated protan, deutan and tritan vision.
PALETTE = (
    *(BLUE, "#ffe581", "#d85947", "#adcda3", "#7059a6", "#7c1959", "#cea651", "#a4a0a6", "#105634", WATER),
    *("#985810", "#c07880", "#606868", "#d0c8c8", "#1a1a19"),
)


def hex_colour(value: Any) -> str:
    """A colour in any of matplotlib's spellings, as `#rrggbb`. An empty one stays empty."""
    if isinstance(value, str) and re.fullmatch(r"(#[0-9a-f]{6})?", value):
        return value
    from matplotlib.colors import to_hex

    return to_hex(value.strip() if isinstance(value, str) else str(value))


def fill_colours(given: Mapping[str, str], usual: Mapping[str, str]) -> dict[str, str]:
    """Fill in the colours that are empty. A `usual` colour goes to the first class that wants it."""
    colours = dict(given)
    for name, colour in usual.items():
        if not colours[name] and colour not in colours.values():
            colours[name] = colour
    taken = set(colours.values())
    # Beside water, any other blue reads as water too.
    palette = sorted(PALETTE, key=lambda colour: colour == BLUE and WATER in taken)
    golden = (colorsys.hsv_to_rgb(i * 0.618 % 1, 0.4 + i % 3 / 5, 0.9 - i % 4 / 8) for i in count())
    further = ("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in golden)
    spare = (colour for colour in chain(palette, further) if colour not in taken)
    return {name: colour or next(spare) for name, colour in colours.items()}
