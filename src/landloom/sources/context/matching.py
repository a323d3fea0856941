"""Which of the legend's classes a layer's values mean."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend, label_key
from landloom.core.vocabulary.reading import mentions
from landloom.core.vocabulary.uses import all_uses

MOST_READ = 5000  # reading takes a millisecond a value, and a column with more than this holds names


class Patterns:
    """Values by class, in which `*` stands for any text. A pattern without one wins, then the longest."""

    def __init__(self, means: Mapping[str, Sequence[str]], legend: Legend) -> None:
        names = {label_key(name): [name] for name in legend.names}
        self.classes: dict[str, list[str]] = {}
        for name, patterns in means.items():
            # A use may stand for its classes, so that one project suits `urban` and `planning`.
            by_use = legend.classes_of_uses([name]) if name in all_uses() else []
            if not (classes := names.get(label_key(name), by_use)):
                raise InputError(
                    f"A context layer's means names {name!r}, but the classes are {listed(legend.names, 30)}."
                )
            for pattern in patterns:
                self.classes.setdefault(label_key(pattern), []).extend(classes)
        self.longest_first = sorted(self.classes, key=len, reverse=True)
        self.wild = {
            pattern: re.compile(".*".join(map(re.escape, pattern.split("*"))))
            for pattern in self.longest_first
            if "*" in pattern
        }

    def find(self, text: str) -> list[str]:
        """The classes of the pattern that is the whole text."""
        key = label_key(text)
        matches = (self.classes[pattern] for pattern, form in self.wild.items() if form.fullmatch(key))
        return self.classes.get(key) or next(matches, [])

    def find_within(self, text: str) -> list[str]:
        """The classes of the longest plain pattern that stands in the text."""
        plain = (pattern for pattern in self.longest_first if not {"*", "="} & set(pattern))
        return next((self.classes[pattern] for pattern in plain if mentions(text, pattern)), [])


def match_values(
    values: Iterable[str],
    column: str | None,
    legend: Legend,
    means: Mapping[str, Sequence[str]],
    wider: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row for each value that means a class, and a column for each class: 1 where it does, else 0.

    The first of these that finds anything decides: the layer's own `means`; the legend's `means.context`;
    the value as an OpenStreetMap tag; and its words. `column` is None for tags, whose words are not read.
    A value that means nothing is read as its `wider` one. Give the commonest values first.
    """
    own = Patterns(means, legend)
    legends = Patterns(
        {name: entry.means.get("context", ()) for name, entry in legend.classes.items()}, legend
    )
    names = {label_key(word): name for name, entry in legend.classes.items() for word in (entry.title, name)}

    def classes_of(value: str, place: int) -> list[str]:
        tag = value if column is None or "=" in value else f"{column}={value}"
        word = tag.partition("=")[2] if column is None else value
        if told := own.find(value) or legends.find(tag) or legends.find(word):
            return told
        tagged, namesake = legend.classes_of_tag(tag), names.get(label_key(word))
        # shop=bakery goes to a class called bakery, but shop=farm is no farm, nor shop=vacant a bare lot.
        implied = tagged or legend.classes_of_tag(tag.partition("=")[0] + "=*")
        if namesake and (not implied or namesake in implied or not legend.classes[namesake].uses):
            return [namesake]
        if tagged or column is None or place >= MOST_READ:
            return tagged
        return legends.find_within(value) or legend.classes_of_words(value)

    wider = wider or {}
    found = {
        value: classes
        for place, value in enumerate(values)
        if (classes := classes_of(value, place) or (value in wider and classes_of(wider[value], place)))
    }
    rows = [[name in classes for name in legend.names] for classes in found.values()]
    return pd.DataFrame(rows, index=pd.Index(list(found), dtype=object), columns=legend.names, dtype=float)
