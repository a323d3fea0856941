"""The sheet's words and numbers in another language.

A map stores its accuracy statement, credits and titles as English text. So they are translated when they
are drawn, by matching that text to the English phrases of a file in `languages/`.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pydantic import Field

from landloom.core.errors import InputError, listed
from landloom.core.options import Settings
from landloom.core.toml import read_toml

FOLDER = Path(__file__).parent / "languages"
SHIPPED = ("en", "de", "fr", "es")
_FIELD = re.compile(r"\{(\w+)\}")
_NUMBER = r"[<>-]?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?"


class Language(Settings):
    """How numbers and dates are written, and a translation for each English phrase."""

    decimal: str = Field(".", min_length=1, max_length=1)
    thousands: str = Field(",", max_length=1)
    date: str = Field("%Y-%m-%d", max_length=40)
    words: Mapping[str, str] = {}

    def say(self, text: str) -> str:
        """Translate text that landloom wrote. Any other text stays as it is.

        Examples
        --------
        >>> load_language("de").say("1,200 regions covering 5.2 ha")
        '1.200 Flächen mit 5,2 ha'
        """
        return self._translate(text, sentences=True)

    def name(self, text: str) -> str:
        """Translate a title, which may be the user's: only as a whole, or as a range of numbers."""
        return self._translate(text, sentences=False)

    def _translate(self, text: str, *, sentences: bool) -> str:
        if text in self.words:
            return self.words[text]
        for phrase, pattern in _patterns().items():
            if (sentences or all(map(_is_number, pattern.groupindex))) and (found := pattern.fullmatch(text)):
                return self._fill(self.words.get(phrase, phrase), found)
        return text

    def _fill(self, phrase: str, found: re.Match[str]) -> str:
        marks = str.maketrans({".": self.decimal, ",": self.thousands})
        parts = {
            name: part.translate(marks) if _is_number(name) else self.say(part)
            for name, part in found.groupdict().items()
        }
        return _FIELD.sub(lambda field: parts[field[1]], phrase)


def load_language(language: str | Path) -> Language:
    """Read a shipped language, or a user's file, which may say `extends = "de"`."""
    if language in SHIPPED:
        return _shipped(str(language))
    if not Path(language).is_file():
        raise InputError(f"There is no language {language}. Give one of {listed(SHIPPED)}, or a TOML file.")
    values = read_toml(Path(language))
    if (extends := values.pop("extends", "en")) not in SHIPPED:
        raise InputError(f"{language} extends {extends!r}, which is none of {listed(SHIPPED)}.")
    base, own = _shipped(extends), Language.parse(values, where=str(language))
    for phrase, translation in own.words.items():
        fields = set(_FIELD.findall(phrase))
        if fields and phrase not in _patterns():
            raise InputError(f"{language}: no sheet says {phrase!r}. Copy phrases from {FOLDER / 'de.toml'}.")
        if set(_FIELD.findall(translation)) != fields:
            raise InputError(f"{language}: {translation!r} must have the same {{fields}} as {phrase!r}.")
    merged = base.model_copy(update={**values, "words": {**base.words, **own.words}})
    if merged.decimal == merged.thousands:
        raise InputError(f"{language} has {merged.decimal!r} for both `decimal` and `thousands`. Set both.")
    return merged


@cache
def _shipped(code: str) -> Language:
    return Language() if code == "en" else Language.parse(read_toml(FOLDER / f"{code}.toml"))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    """A pattern for each English phrase that has fields. Every shipped file has the same phrases."""

    def pattern(phrase: str) -> re.Pattern[str]:
        parts = _FIELD.split(phrase)
        parts[::2] = map(re.escape, parts[::2])
        parts[1::2] = [f"(?P<{name}>{_NUMBER if _is_number(name) else '.{1,200}?'})" for name in parts[1::2]]
        return re.compile("".join(parts))

    return {phrase: pattern(phrase) for phrase in _shipped("de").words if _FIELD.search(phrase)}


def _is_number(field: str) -> bool:
    return len(field) == 1
