"""Which of the legend's classes a layer's values speak for."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend, label_key

# Patterns, each with the classes that it speaks for.
Rules = dict[str, set[str]]


def match_values(
    values: Iterable[str], column: str | None, legend: Legend, means: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """A row for each value that speaks for a class, and a column for each class: 1 where it does, else 0.

    The first of these that finds anything decides: the layer's own `means`; the legend's tags, such as
    `amenity=school`; a class's name, title or plain word; and, outside OpenStreetMap, the longest of
    those that the value contains, as `Low density residential` does. `column` is None for tags.
    """
    own, tags, words = _own_rules(legend, means), *_legend_rules(legend)
    if column is not None:
        for tag, classes in tags.items():
            if "*" not in tag and not any(tag.partition("=")[2] == label_key(name) for name in legend.names):
                words.setdefault(tag.partition("=")[2], classes)
    phrases = re.compile(
        rf"(?<!non.)\b({'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})s?\b"
    )
    own_patterns, tag_patterns, word_patterns = _Patterns(own), _Patterns(tags), _Patterns(words)

    rows = {}
    for value in values:
        key = label_key(value)
        tag, word = (key, key.partition("=")[2]) if column is None else (f"{label_key(column)}={key}", key)
        classes = (
            own_patterns.find(key)
            or tag_patterns.find(tag)
            or tag_patterns.find(key)
            or word_patterns.find(word)
        )
        if not classes and column is not None:
            classes = words.get(max(phrases.findall(key), key=len, default=""), set())
        if classes:
            rows[value] = [float(name in classes) for name in legend.names]
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), dtype=object), columns=legend.names)


class _Patterns:
    """Rules in which `*` stands for any text. A pattern without one wins, then the longest."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        wild = sorted((pattern for pattern in rules if "*" in pattern), key=len, reverse=True)
        self.wild = {pattern: re.compile(".*".join(map(re.escape, pattern.split("*")))) for pattern in wild}

    def find(self, text: str) -> set[str]:
        matches = (self.rules[pattern] for pattern, form in self.wild.items() if form.fullmatch(text))
        return self.rules.get(text) or next(matches, set())


def _own_rules(legend: Legend, means: Mapping[str, Sequence[str]]) -> Rules:
    names = {label_key(name): name for name in legend.names}
    rules: Rules = {}
    for name, patterns in means.items():
        if label_key(name) not in names:
            raise InputError(
                f"A context layer's means names {name!r}, but the classes are {listed(legend.names, 30)}."
            )
        for pattern in patterns:
            rules.setdefault(label_key(pattern), set()).add(names[label_key(name)])
    return rules


def _legend_rules(legend: Legend) -> tuple[Rules, Rules]:
    """The legend's tags and its plain words. The latter cover the class rasters that landloom writes."""
    tags: Rules = {}
    words: Rules = {}
    for name, entry in legend.classes.items():
        covers = (*entry.means.get("image", ()), *entry.means.get("aerial", ())[:1])
        for pattern in (*entry.means.get("context", ()), *covers):
            (tags if "=" in pattern else words).setdefault(label_key(pattern), set()).add(name)
    for name, entry in legend.classes.items():
        words |= {label_key(entry.title): {name}, label_key(name): {name}}
    return tags, words
