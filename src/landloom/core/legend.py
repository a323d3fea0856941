"""Legends: the classes of a map, how they look, and what each source's classes mean for them."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ValidationInfo, field_validator, model_validator

from landloom.core.colours import fill_colours, hex_colour
from landloom.core.errors import InputError, listed
from landloom.core.options import Settings, as_path
from landloom.core.toml import read_toml
from landloom.core.vocabulary import uses as tree
from landloom.core.vocabulary.reading import mentions, read_uses

if TYPE_CHECKING:
    from numpy.typing import NDArray

SHIPPED = ("urban", "planning", "campus")  # of two classes with one name, the first is the one inherited
FORMAT = 1
MAX_CLASSES = 250  # a class raster is uint8, with 255 for nodata


def label_key(label: str) -> str:
    """What two spellings of one label share: case, spacing and underscores do not count."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


Words = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
]


class LandClass(Settings):
    """One class of a legend."""

    title: str = ""
    """The name as the map shows it."""
    colour: Annotated[str, BeforeValidator(hex_colour)] = ""
    uses: Words = ()
    """The vocabulary's uses that it holds."""
    scenes: Words = ()
    """What a photo of it shows, in words."""
    overhead: Words = ()
    """What it looks like from the air, in words."""
    keywords: Words = ()
    """What to search a photo site for."""
    means: dict[str, Words] = {}  # noqa: RUF012
    """By source, the source's own classes that are evidence of this one."""
    hilucs: str | None = None
    lbcs: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, values: Any) -> Any:
        if isinstance(values, dict):
            return {"colour" if key == "color" else key: value for key, value in values.items()}
        return {"scenes": values} if isinstance(values, str | list) else values

    @field_validator("uses")
    @classmethod
    def _known_uses(cls, uses: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(label_key(use).replace(" ", "_") for use in uses)
        if unknown := [use for use in names if use not in tree.all_uses()]:
            raise ValueError(f"{listed(unknown)} is none of {listed(tree.all_uses(), 100)}")
        return names

    def over(self, base: "LandClass") -> "LandClass":
        """This class, with whatever it leaves out taken from `base`."""
        own = {key: getattr(self, key) for key in self.model_fields_set}
        inherited = base.means if own.get("uses", base.uses) == base.uses else {}
        return base.model_copy(update=own | {"means": inherited | self.means})


class Legend(Settings):
    """The classes of a map, by name and in order. Every class has a title and a colour."""

    format: Literal[1] = 1
    title: str = "Land use"
    classes: dict[str, LandClass]

    @model_validator(mode="before")
    @classmethod
    def _extend(cls, values: Any, info: ValidationInfo) -> Any:
        folder = (info.context or {}).get("folder")
        return _with_base(values, folder) if isinstance(values, dict) else values

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not 1 <= len(self.classes) <= MAX_CLASSES:
            raise ValueError(f"a legend has 1 to {MAX_CLASSES} classes, and this has {len(self.classes):,}")
        if len({label_key(name) for name in self.classes} - {""}) < len(self.classes):
            raise ValueError(f"class names must differ by more than case and spaces: {listed(self.classes)}")
        entries = {name: _with_uses(name, entry) for name, entry in self.classes.items()}
        # A class with a shipped name has the first claim to its colour.
        order = sorted(entries, key=lambda name: not is_shipped_class(name))
        usual = {name: entries[name].colour for name in order}
        colours = fill_colours({name: entry.colour for name, entry in self.classes.items()}, usual)
        for name, entry in entries.items():
            words = name.replace("_", " ")
            title = self.classes[name].title or words[0].upper() + words[1:]
            others = {use for other in entries.values() if other is not entry for use in other.uses}
            means = tree.source_classes(entry.uses, others) | entry.means
            self.classes[name] = entry.model_copy(
                update={"title": title, "colour": colours[name], "means": means}
            )
        return self

    def __repr__(self) -> str:
        return f"<Legend {self.title!r}: {listed(self.classes, 30)}>"

    @property
    def names(self) -> list[str]:
        """The classes' names, in order."""
        return list(self.classes)

    @property
    def titles(self) -> dict[str, str]:
        """Each class's title."""
        return {name: entry.title for name, entry in self.classes.items()}

    @property
    def colours(self) -> dict[str, str]:
        """Each class's colour, as `#rrggbb`."""
        return {name: entry.colour for name, entry in self.classes.items()}

    @classmethod
    def from_names(cls, names: Iterable[str]) -> Self:
        """A legend for the user's own labels."""
        return cls.parse({"classes": {name: {} for name in names}}, where="The labels")

    def extended(self, labels: Iterable[str], colours: Mapping[str, str] | None = None) -> Self:
        """The legend with a further class for each label that it lacks, in its `colours` if given."""
        keys = set(map(label_key, self.classes))
        new = {label_key(label): label for label in labels if label_key(label) not in keys}
        if not new:
            return self
        further = {name: {"colour": (colours or {}).get(name, "")} for name in new.values()}
        return self.parse({"title": self.title, "classes": self.classes | further}, where="The labels")

    def classes_of_uses(self, uses: Sequence[str]) -> list[str]:
        """The classes that hold any of these uses of the vocabulary."""
        return tree.covering(uses, {name: entry.uses for name, entry in self.classes.items()})

    def classes_of_tag(self, tag: str) -> list[str]:
        """The classes that an OpenStreetMap tag may mean.

        Examples
        --------
        >>> load_legend("planning").classes_of_tag("building=apartments")
        ['multi_family']
        """
        key, _, value = (label_key(part).replace(" ", "_") for part in tag.partition("="))
        return self.classes_of_uses(tree.uses_of_tag(key, value))

    def classes_of_words(self, text: str) -> list[str]:
        """The classes that a value such as a zone's name may mean; none where it is unclear.

        Examples
        --------
        >>> planning = load_legend("planning")
        >>> planning.classes_of_words("Wohngebiet"), planning.classes_of_words("Mobile home park")
        (['single_family', 'multi_family'], ['single_family'])
        """
        names = {entry.title: name for name, entry in self.classes.items()} | {n: n for n in self.classes}
        if same := [name for words, name in names.items() if label_key(words) == label_key(text)]:
            return same[-1:]
        # "Heavy industrial" and "Light industrial" have the same use, so only their words tell them apart.
        uses = _uses_named(text)
        named = [words for words in names if mentions(text, words) and _uses_named(words) == uses]
        return [names[max(named, key=len)]] if named else self.classes_of_uses(uses)

    def meanings(self, source: str, classes: Sequence[str]) -> "NDArray[Any]":
        """Which of a source's classes (rows) are evidence of which of the legend's (columns), as booleans.

        A class is always evidence of its namesake. One that nothing lists, such as a class of the user's
        own examples, is read by the meaning of its name.
        """
        import numpy as np

        wanted = [
            {label_key(word) for word in (name, *entry.means.get(source, ()))}
            for name, entry in self.classes.items()
        ]
        table = np.zeros((len(classes), len(wanted)), dtype=bool)
        for row, theirs in zip(table, classes, strict=True):
            row[:] = [label_key(theirs) in words for words in wanted]
            if not row.any() and theirs not in tree.listed_classes(source):
                row[:] = np.isin(self.names, self.classes_of_words(theirs))
        return table


def _uses_named(text: str) -> list[str]:
    return sorted(sense.name for sense in read_uses(text))


def _with_uses(name: str, entry: LandClass) -> LandClass:
    """Fill in what a class leaves out: from a shipped class of its name, else from what its name means."""
    shipped = _shipped_classes().get(label_key(name), LandClass())
    entry = entry.over(shipped)
    uses = named = entry.uses
    if "uses" not in entry.model_fields_set:
        senses = read_uses(name) or read_uses(entry.title)
        named = tuple(sense.name for sense in senses)
        # A class called "Bakery" has retail's colour, but does not hold all retail.
        uses = (tree.MIXED,) if tree.MIXED in named else tuple(s.name for s in senses if not s.example)
    colour = shipped.colour or tree.usual_colour(named)
    return entry.model_copy(update={"uses": uses, "colour": colour})


@cache
def _shipped_classes() -> dict[str, LandClass]:
    """The shipped classes as their files have them, by `label_key`. These are never handed out."""
    return {
        label_key(name): LandClass.parse(table)
        for legend in reversed(SHIPPED)
        for name, table in read_toml(_file_of(legend))["classes"].items()
    }


def _file_of(legend: "str | Path", folder: Path | None = None) -> Path:
    if str(legend) in SHIPPED:
        return Path(__file__).parent / "legends" / f"{legend}.toml"
    path = as_path(legend, folder)
    if not path.is_file():
        raise InputError(f"The legend {legend} is neither a file nor one of {listed(shipped_legends())}.")
    return path


def _with_base(values: dict[str, Any], folder: Path | None, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A legend's table, laid over that of the legend which it `extends`, less the classes it is `without`."""
    if isinstance(values.get("format"), int) and values["format"] > FORMAT:
        raise InputError(f"it was made by a later landloom (format {values['format']}). Upgrade landloom.")
    own = {key: value for key, value in values.items() if key not in ("extends", "without")}
    if "extends" not in values:
        return values
    path = _file_of(str(values["extends"]), folder).resolve()
    if path in seen:
        raise InputError(f"{path.name} extends itself.")
    base = _with_base(read_toml(path), path.parent, (*seen, path))
    inherited, given = _Classes.parse(base, where=path.name), _Classes.parse(values)
    names = {label_key(name): name for name in inherited.classes}
    if unknown := [name for name in given.without if label_key(name) not in names]:
        raise InputError(
            f"without names {listed(unknown)}, but {path.stem} has {listed(names.values(), 30)}."
        )
    dropped = set(map(label_key, given.without))
    classes = {name: inherited.classes[name] for key, name in names.items() if key not in dropped}
    for name, entry in given.classes.items():
        name = names.get(label_key(name), name)
        classes[name] = entry.over(classes.get(name, LandClass()))
    return base | own | {"classes": classes}


class _Classes(Settings, extra="ignore"):
    """The part of a legend's table that `extends` merges."""

    classes: dict[str, LandClass] = {}  # noqa: RUF012
    without: Words = ()


def is_shipped_class(name: str) -> bool:
    """Whether a shipped legend has a class of this name."""
    return label_key(name) in _shipped_classes()


def shipped_legends() -> list[str]:
    """The names of the legends that come with the package."""
    return sorted(SHIPPED)


def load_legend(legend: "str | Path | Legend | dict[str, Any]") -> Legend:
    """Read a legend.

    Parameters
    ----------
    legend
        A shipped one's name (`urban`, `planning`, `campus`), a TOML file, or the same as a dict.

    Returns
    -------
    The legend, with every class's title, colour and meanings filled in.

    Examples
    --------
    >>> load_legend({"extends": "campus", "classes": {"farm": {}}}).names[-3:]
    ['water', 'theater', 'farm']
    """
    if isinstance(legend, Legend):
        return legend
    if isinstance(legend, dict):
        return Legend.parse(legend, where="The legend")
    path = _file_of(legend)
    return Legend.parse(read_toml(path), where=str(legend), folder=path.parent)


def choose_legend(legend: Any, labels: Iterable[Any] = (), default: str = "urban") -> Legend:
    """The legend that was asked for, else that of the examples or known labels, else the default."""
    if legend is not None:
        return load_legend(legend)
    spellings = {label_key(label): label for label in reversed(list(labels)) if isinstance(label, str)}
    return Legend.from_names(sorted(spellings.values())) if spellings else load_legend(default)
