"""A layer's colours as QML, the XML in which QGIS keeps a style."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import shapely

from landloom.core.evidence import ONE_OF, either
from landloom.publish.schemes import MapClass
from landloom.publish.wording import NO_LABEL, printable


def qml_style(table: Any, classes: Sequence[MapClass]) -> str:
    """A category for each class, for each pair that ties in the table, and for no label."""
    points = shapely.get_dimensions(table.geometry.to_numpy()).max() == 0
    # Each category's value, title and fills. A fill is a colour and a pattern.
    entries = [(one.name, _title(one), [(one.colour, "solid")]) for one in classes]
    tied = set(table[ONE_OF].dropna()) if ONE_OF in table else set()
    for first, second in permutations(classes, 2):
        if (name := either(first.name, second.name)) in tied:
            fills = [(first.colour, "solid"), (second.colour, "vertical")]
            entries.append((name, either(_title(first), _title(second)), fills))
    # QGIS gives the category with an empty value to every row that no other takes.
    entries.append(("", NO_LABEL, [("#9aa0a6", "b_diagonal")]))

    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    value = f'coalesce("label", "{ONE_OF}")' if tied else "label"
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=value, enableorderby="1")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, (name, title, fills) in enumerate(entries):
        SubElement(categories, "category", value=name, label=title, symbol=str(number), render="true")
        symbol = SubElement(symbols, "symbol", name=str(number), type="marker" if points else "fill")
        for colour, pattern in fills:
            layer = SubElement(symbol, "layer", {"class": "SimpleMarker" if points else "SimpleFill"})
            _add_fill(layer, colour, pattern)
    # Largest first, so that no shape is lost under one that overlaps it.
    SubElement(SubElement(renderer, "orderby"), "orderByClause", asc="0").text = "area($geometry)"
    return printable(tostring(root, encoding="unicode"))


def _title(entry: MapClass) -> str:
    return f"{entry.code} {entry.title}".strip()


def _add_fill(layer: Element, colour: str, pattern: str) -> None:
    look = {
        "color": ",".join(map(str, (*bytes.fromhex(colour[1:]), 255))),
        "style": pattern,
        "outline_color": "29,35,41,110",
        "outline_width": "0.06",
        "outline_width_unit": "MM",
    }
    options = SubElement(layer, "Option", type="Map")
    for name, value in look.items():
        SubElement(options, "Option", name=name, value=value, type="QString")
