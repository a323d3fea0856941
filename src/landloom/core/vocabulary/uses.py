"""The tree of uses, through which any value, tag or source finds the classes of any legend."""

import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

MIXED = "mixed"


@cache
def _tree() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("uses.toml").read_text(encoding="utf-8"))


@cache
def _tags() -> dict[str, tuple[str, ...]]:
    table: dict[str, tuple[str, ...]] = {}
    for use, entry in _tree().items():
        for key, values in entry.get("tags", {}).items():
            for value in values.split():
                table[f"{key}={value}"] = (*table.get(f"{key}={value}", ()), use)
    return table


def all_uses() -> list[str]:
    """Every use's name."""
    return list(_tree())


@cache
def lineage(use: str) -> tuple[str, ...]:
    """A use, and then each wider one that it is part of.

    Examples
    --------
    >>> lineage("house")
    ('house', 'residential', 'built_up')
    """
    parent = _tree()[use].get("part_of")
    return (use, *lineage(parent)) if parent else (use,)


def uses_of_tag(key: str, value: str) -> tuple[str, ...]:
    """The uses that an OpenStreetMap tag stands for: most often one, and none for a bench."""
    if value in ("no", "vacant", "disused"):
        return ()
    return _tags().get(f"{key}={value}") or _tags().get(f"{key}=*", ())


def usual_colour(uses: Sequence[str]) -> str:
    """The colour that planners give one of these uses, else a wider use of theirs, else nothing."""
    entries = (_tree()[name] for name in (*uses, *(wider for use in uses for wider in lineage(use))))
    return next((entry["colour"] for entry in entries if "colour" in entry), "")


def source_classes(uses: Iterable[str], others: Collection[str] = ()) -> dict[str, tuple[str, ...]]:
    """By source, its classes that are evidence of any of these uses.

    A use shares the evidence of the wider one only if it is a usual kind of that, and the wider one is
    not among the `others`, the uses of the legend's other classes. So a house's footprint supports a class
    of houses, but not one of mobile homes.
    """
    found: dict[str, tuple[str, ...]] = {}
    for use in uses:
        own, shares = dict(_tree()[use].get("means", {})), True
        for narrow, wide in pairwise(lineage(use)):
            shares &= narrow in _tree()[wide].get("may_be", "").split() and wide not in others
            # That a source never sees a use holds for all its kinds.
            own = {
                key: names for key, names in _tree()[wide].get("means", {}).items() if shares or not names
            } | own
        for source, names in own.items():
            found[source] = tuple(dict.fromkeys([*found.get(source, ()), *names.split()]))
    return found


@cache
def listed_classes(source: str) -> frozenset[str]:
    """Every class of a source that some use lists."""
    return frozenset(source_classes(all_uses()).get(source, ()))


def covering(uses: Sequence[str], classes: Mapping[str, Sequence[str]]) -> list[str]:
    """Which `classes`, each given with its uses, hold any of these uses.

    A use goes to the class that lists it, or to the narrowest if several do. Failing that it goes
    where the uses that it `may_be` go, and failing that to the class of the nearest wider use.
    Beside `mixed`, the other uses are its parts, and count only if no class lists `mixed`.

    Examples
    --------
    >>> classes = {"houses": ["house"], "flats": ["flats"], "work": ["commercial", "industrial"]}
    >>> covering(["residential"], classes), covering(["hotel"], classes)
    (['houses', 'flats'], ['work'])
    """

    def listing(use: str) -> set[str]:
        sizes = {name: len(own) for name, own in classes.items() if use in own}
        return {name for name, size in sizes.items() if size == min(sizes.values())}

    def holding(use: str) -> set[str]:
        return (
            listing(use)
            or {name for other in _tree()[use].get("may_be", "").split() for name in holding(other)}
            or next(filter(None, map(listing, lineage(use))), set())
        )

    parts = [use for use in uses if use != MIXED]
    if MIXED in uses and (listing(MIXED) or not parts):
        parts = [MIXED]
    found = {name for use in parts for name in holding(use)}
    return [name for name in classes if name in found]
