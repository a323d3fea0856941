"""Tell the user how the sources' classes met the legend's: before the long work, and after it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from landloom.core.errors import listed
from landloom.core.evidence import Evidence
from landloom.core.legend import Legend, is_shipped_class
from landloom.core.summary import Summary

_SHOWN = 3  # matches printed for each class; --json has more


def missing_classes(legend: Legend, offered: Mapping[str, Sequence[str]], taught: Iterable[str]) -> str:
    """A warning about the classes that neither the sources' own classes nor labels can give, if any."""
    reached = set(taught)
    for source, classes in offered.items():
        reached.update(np.compress(legend.meanings(source, classes).any(axis=0), legend.names))
    missing = [name for name in legend.names if name not in reached]
    if not missing:
        return ""
    unread = [name for name in missing if not (legend.classes[name].uses or legend.classes[name].means)]
    advice = (
        f" Say what {listed(unread)} stands for, with `uses` or `means` in a legend file." if unread else ""
    )
    return f"No source of this map can give {listed(missing, 30)}, so no region will be labelled so.{advice}"


def describe_matches(legend: Legend, evidence: Sequence[Evidence], summary: Summary) -> None:
    """Record what each class was read as and what it matched, and how much evidence no class could use."""
    readings = {
        name: entry.uses
        for name, entry in legend.classes.items()
        if entry.uses and not is_shipped_class(name)
    }
    if readings:
        summary.figures["classes_read_as"] = _in_words(readings, 12)
    unused = {}
    for item in evidence:
        # A source whose likelihoods are over the legend's own classes records its matches itself.
        own = item.summary.figures
        matches = own["means"] if "means" in own else _matches(legend, item)
        if any(list(found) != [name] for name, found in matches.items()):
            summary.figures[f"matched_in_{item.source}"] = _in_words(matches, _SHOWN)
        unused[item.source] = round(own["unused"] if "unused" in own else _unused(legend, item), 3)
    summary.figures["share_of_evidence_unused"] = unused


def _in_words(matches: Mapping[str, Sequence[str]], most: int) -> str:
    return "; ".join(f"{name} = {listed(found, most)}" for name, found in matches.items())


def own_classes(item: Evidence) -> list[str]:
    """A source's own classes, the finer ones included."""
    return [*item.likelihoods, *(name for shares in item.subclasses.values() for name in shares)]


def _matches(legend: Legend, item: Evidence) -> dict[str, list[str]]:
    classes = own_classes(item)
    table = legend.meanings(item.source, classes)
    columns = zip(legend.names, table.T, strict=True)
    return {name: np.compress(column, classes).tolist() for name, column in columns if column.any()}


def _unused(legend: Legend, item: Evidence) -> float:
    """The share of what a source saw that went to its classes which no class of the legend takes."""
    seen, lost = np.nan_to_num(item.coverage), np.zeros(len(item.coverage))
    for name, chance in item.likelihoods.items():
        if not legend.meanings(item.source, [name]).any():
            finer = item.subclasses.get(name)
            taken = 0 if finer is None else finer @ legend.meanings(item.source, list(finer)).any(axis=1)
            lost += np.nan_to_num(chance.to_numpy(float) * (1 - np.asarray(taken, float)))
    return float(seen @ lost / max(seen.sum(), 1e-9))
