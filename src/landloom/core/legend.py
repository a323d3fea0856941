"""Legends: the classes of a map, how they look, and what each source's classes mean for them."""

import colorsys
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from landloom.core.errors import InputError, listed
from landloom.core.options import Settings

if TYPE_CHECKING:
    from numpy.typing import NDArray

SHIPPED = Path(__file__).parent / "legends"
MAX_CLASSES = 250  # a class raster is uint8, with 255 for nodata
MAX_TOML_BYTES = 10_000_000
# What word processors and Windows put into a file.
_TOML_HINTS = {
    "\u201c\u201d\u2018": "Use straight quotation marks, not curly ones.",
    "\xa0": "Replace its no-break spaces with plain ones.",
    "\\": "Write paths with / or in 'single quotes'.",
}
# Every pair stays apart under simulated protan, deutan and tritan vision. A class whose name has a word
# that starts with one of a colour's stems gets that colour, as planners expect.
BLUE, WATER = "#5c9ad8", "#a1e1fe"
PALETTE = {
    BLUE: "public instit civic educ",
    "#ffe581": "resid hous dwell",
    "#d85947": "commerc retail business develop urban built construct",
    "#adcda3": "recrea park open grass herb green",
    "#7059a6": "industr",
    "#7c1959": "mixed",
    "#cea651": "farm agri crop",
    "#a4a0a6": "transport road rail utilit",
    "#105634": "forest wood tree",
    WATER: "water",
    "#8c696f": "vacant bare barren unused sediment sand clear",
    "#1a1a19": "",
}


def label_key(label: str) -> str:
    """What two spellings of one label share: case, spacing and underscores do not count."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file that a user wrote."""
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"{path} is over the limit of 10 MB for a legend or a project.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = next((hint for marks, hint in _TOML_HINTS.items() if set(marks) & set(text)), "")
        raise InputError(f"{path} is not valid TOML: {error}. {hint}".strip()) from None


def _hex_colour(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch(r"(#[0-9a-f]{6})?", value):
        return value
    from matplotlib.colors import to_hex

    return to_hex(value.strip() if isinstance(value, str) else str(value))


Words = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class LandClass(Settings):
    """One class of a legend."""

    title: str = ""
    """The name as the map shows it."""
    colour: Annotated[str, BeforeValidator(_hex_colour)] = ""
    scenes: Words = ()
    """What a photo of it shows, in words."""
    keywords: Words = ()
    """What to search a photo site for."""
    means: dict[Literal["photos", "buildings", "image", "aerial", "context"], Words] = {}  # noqa: RUF012
    """By source, the source's own classes that speak for this one."""
    hilucs: str | None = None
    lbcs: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, values: Any) -> Any:
        if isinstance(values, dict):
            return {"colour" if key == "color" else key: value for key, value in values.items()}
        return {"scenes": values} if isinstance(values, str | list) else values


class Legend(Settings):
    """The classes of a map, by name and in order. Every class has a title and a colour."""

    format: Literal[1] = 1
    title: str = "Land use"
    classes: dict[str, LandClass]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not 1 <= len(self.classes) <= MAX_CLASSES:
            raise ValueError(f"a legend has 1 to {MAX_CLASSES} classes, and this has {len(self.classes):,}")
        if len({label_key(name) for name in self.classes} - {""}) < len(self.classes):
            raise ValueError(f"class names must differ by more than case and spaces: {listed(self.classes)}")
        colours = _with_colours({name: entry.colour for name, entry in self.classes.items()})
        for name, entry in self.classes.items():
            words = name.replace("_", " ")
            title = entry.title or words[0].upper() + words[1:]
            self.classes[name] = entry.model_copy(update={"title": title, "colour": colours[name]})
        return self

    def __repr__(self) -> str:
        return f"<Legend {self.title!r}: {listed(self.classes, 30)}>"

    @property
    def names(self) -> list[str]:
        """The classes' names, in order."""
        return list(self.classes)

    @property
    def colours(self) -> dict[str, str]:
        """Each class's colour, as `#rrggbb`."""
        return {name: entry.colour for name, entry in self.classes.items()}

    @classmethod
    def from_names(cls, names: Iterable[str]) -> Self:
        """A legend for the user's own labels. One that a shipped legend has takes its definition."""
        shipped = {
            label_key(name): entry
            for legend in ("campus", "urban")
            for name, entry in load_legend(legend).classes.items()
        }
        classes: dict[str, LandClass] = {}
        for name in names:
            entry = shipped.get(label_key(name), LandClass())
            taken = any(entry.colour == other.colour for other in classes.values())
            classes[name] = entry.model_copy(update={"title": "", "colour": "" if taken else entry.colour})
        return cls.parse({"classes": classes}, where="The labels")

    def extended(self, labels: Iterable[str], colours: Mapping[str, str] | None = None) -> Self:
        """The legend with a further class for each label that it lacks, in its `colours` if given."""
        keys, taken = set(map(label_key, self.classes)), set(self.colours.values())
        new = {label_key(label): label for label in labels if label_key(label) not in keys}
        if not new:
            return self
        classes = dict(self.classes)
        for name, entry in self.from_names(new.values()).classes.items():
            colour = (colours or {}).get(name, "" if entry.colour in taken else entry.colour)
            classes[name] = entry.model_copy(update={"colour": colour})
        return self.parse({"title": self.title, "classes": classes}, where="The labels")

    def meanings(self, source: str, classes: Sequence[str]) -> "NDArray[Any]":
        """Which of a source's classes (rows) speak for which of the legend's (columns), as booleans.

        A class always speaks for its namesake.
        """
        import numpy as np

        wanted = [
            {label_key(word) for word in (name, *entry.means.get(source, ()))}  # type: ignore[call-overload]
            for name, entry in self.classes.items()
        ]
        table = [[label_key(theirs) in words for words in wanted] for theirs in classes]
        return np.array(table, dtype=bool).reshape(len(classes), len(wanted))


def _with_colours(given: dict[str, str]) -> dict[str, str]:
    """Fill in the colours that are empty."""
    golden = (
        colorsys.hsv_to_rgb(i * 0.618 % 1, 0.4 + i % 3 / 5, 0.9 - i % 4 / 8) for i in range(MAX_CLASSES)
    )
    further = ["#" + bytes(round(255 * part) for part in rgb).hex() for rgb in golden]
    spare = [colour for colour in (*PALETTE, *further) if colour not in given.values()]
    colours = dict(given)
    for name in (name for name in given if not given[name]):
        stems = ((colour, tuple(PALETTE.get(colour, "").split())) for colour in spare)
        usual = (
            colour for colour, starts in stems for word in label_key(name).split() if word.startswith(starts)
        )
        if colour := next(usual, ""):
            colours[name] = spare.pop(spare.index(colour))
    if WATER in colours.values():  # beside water, any other blue reads as water too
        spare.sort(key=lambda colour: colour == BLUE)
    return {name: colour or spare.pop(0) for name, colour in colours.items()}


@cache
def _shipped(name: str) -> Legend:
    return Legend.parse(read_toml(SHIPPED / f"{name}.toml"))


def shipped_legends() -> list[str]:
    """The names of the legends that come with the package."""
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_legend(legend: "str | Path | Legend | dict[str, Any]") -> Legend:
    """A shipped legend by name (`urban`, `campus`), or the one in a TOML file or a dict.

    Examples
    --------
    >>> load_legend("campus").names[:2]
    ['study', 'residence']
    """
    if isinstance(legend, Legend):
        return legend
    if isinstance(legend, dict):
        return Legend.parse(legend, where="The legend")
    if str(legend) in shipped_legends():
        return _shipped(str(legend))
    if not Path(legend).is_file():
        raise InputError(f"The legend {legend} is neither a file nor one of {listed(shipped_legends())}.")
    return Legend.parse(read_toml(Path(legend)), where=str(legend))


def choose_legend(legend: Any, labels: Iterable[Any] = (), default: str = "urban") -> Legend:
    """The legend that was asked for, else that of the examples or known labels, else the default."""
    if legend is not None:
        return load_legend(legend)
    spellings = {label_key(label): label for label in reversed(list(labels)) if isinstance(label, str)}
    return Legend.from_names(sorted(spellings.values())) if spellings else load_legend(default)
