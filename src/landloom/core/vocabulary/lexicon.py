"""Find one language's terms in a text, through inflections, compounds and abbreviations."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

UNKNOWN, PLAIN = "unknown", "plain"
YIELDS, ALONE = "~", "?"  # marks that languages/en.toml explains
_PUNCTUATION = {"&": "and", "+": "and", "/": "and", ",": "comma", ":": "detail", "(": "aside"}
_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l"})
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
_MAX_CHARACTERS, _MAX_WORD = 200, 50


class Sense(NamedTuple):
    """One meaning of a term: a use, or a role in the grammar. An `example` is only one kind of its use."""

    name: str
    mark: str = ""
    example: bool = False


class Term(NamedTuple):
    """A word or phrase that was found, and how many `letters` of the text it accounts for."""

    senses: tuple[Sense, ...]
    letters: int

    @property
    def role(self) -> str:
        return self.senses[0].name


def split_words(text: str, *, numbers: bool = False) -> list[str]:
    """Words without case or accents, and punctuation. Without `numbers`, all but 1 become `#`.

    Examples
    --------
    >>> split_words("R-2: SingleFamily/Forêt")
    ['r', '#', ':', 'single', 'family', '/', 'foret']
    """
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text[:_MAX_CHARACTERS]).casefold()
    text = re.sub(r"\s-+\s|--|[\u2013\u2014|>=]", ":", text).replace(";", ",").replace(")", "(")
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.translate(_LETTERS)))
    text = re.sub(r"\bw/o\b", "without", text).replace(" w/", " with ")
    words = re.findall(r"[^\W\d_]+|\d+|[#&+/,:(]", text)
    return ["#" if word.isdigit() and word != "1" and not numbers else word for word in words]


class Language:
    """The terms and the grammar of one file in languages/."""

    def __init__(self, table: dict[str, Any]) -> None:
        self.head_first = table["head"] == "first"
        self.endings = table["endings"].split()
        self.links = table.get("links", "").split()
        self.abbreviates = table.get("abbreviates", False)
        self.senses: dict[tuple[str, ...], list[Sense]] = {}
        for name, terms in (table["grammar"] | table["uses"]).items():
            for example, group in enumerate(terms.split("|")):
                for term in filter(None, map(str.strip, group.split(","))):
                    self._add(term, Sense(name, term[0] if term[0] in "^~?" else "", bool(example)))
        self.words = {word for phrase in self.senses for word in phrase}
        self.stems: dict[str, list[str]] = {}
        for word in sorted(self.words):
            for stem in (word, *self._stems(word)):
                self.stems.setdefault(stem, []).append(word)
        self.phrases: dict[str, list[tuple[str, ...]]] = {}
        for phrase in sorted(self.senses, key=len, reverse=True):
            self.phrases.setdefault(phrase[0], []).append(phrase)
        self.conjunctions = [key[0] for key, senses in self.senses.items() if senses[0].name == "and"]

    def _add(self, term: str, sense: Sense) -> None:
        spellings = {term, term.translate(_SPELLED_OUT)}
        phrases = {tuple(split_words(spelling)) for spelling in spellings}
        for phrase in phrases | {("".join(phrase),) for phrase in phrases if len(phrase) == 2}:
            if sense not in self.senses.setdefault(phrase, []):
                self.senses[phrase].append(sense)

    def terms(self, words: Sequence[str]) -> list[Term]:
        """The terms in a text, in order. The longest phrase wins, and then the exact spelling."""
        parts = [part for word in words for part in _parts(self, word)]
        if self.abbreviates and parts and not parts[-1][1]:
            parts[-1] = (parts[-1][0], self._completions(parts[-1][0]))
        terms, start = [], 0
        while start < len(parts):
            text, forms = parts[start]
            found = (
                phrase
                for form in forms
                for phrase in self.phrases.get(form, ())
                if start + len(phrase) <= len(parts)
                and all(word in parts[start + step][1] for step, word in enumerate(phrase))
            )
            phrase = max(found, key=len, default=())
            if phrase:
                letters = sum(len(text) for text, _ in parts[start : start + len(phrase)] if text.isalpha())
                terms.append(Term(tuple(self.senses[phrase]), letters))
            else:  # codes such as R-1 or MU stand beside many values, and say nothing
                terms.append(Term((Sense(_PUNCTUATION.get(text, UNKNOWN if len(text) > 2 else PLAIN)),), 0))
            start += len(phrase) or 1
        return terms

    def _stems(self, word: str) -> Iterator[str]:
        for ending in self.endings:
            if word.endswith(ending) and len(word) - len(ending) >= 3:
                yield word.removesuffix(ending)

    def forms(self, word: str) -> list[str]:
        """The listed words of which this may be a form, the likeliest first."""
        if word in "&+/":
            return self.conjunctions
        inflected = [form for stem in self._stems(word) for form in self.stems.get(stem, ())]
        if word in self.words or inflected:
            return [word] * (word in self.words) + sorted(
                inflected, key=lambda form: not word.startswith(form)
            )
        if self.abbreviates and re.search(r"[^aeiouy]{4}$", word):  # RESTRNT
            return [full for full in sorted(self.words) if _consonants(full) == _consonants(word)]
        return []

    def _completions(self, word: str) -> list[str]:
        """The word that a narrow field has cut short, if all that start so mean the same."""
        whole = sorted(full for full in self.words if full.startswith(word) and (full,) in self.senses)
        return whole if len(word) >= 6 and len({self.senses[full,][0].name for full in whole}) == 1 else []

    def compound(self, word: str) -> list[tuple[str, list[str]]]:
        """Split a word so that the fewest letters are unknown, and then into the fewest parts."""
        best: list[tuple[int, list[tuple[str, list[str]]]]] = [(0, [])]
        for end in range(1, len(word) + 1):
            choices = []
            for start, (cost, parts) in enumerate(best):
                text = word[start:end]
                forms = self.stems.get(text) or self.forms(text) if len(text) >= 3 else []
                forms = sorted(forms, key=lambda form: form != text)
                # Short words turn up by chance inside longer ones, so they count only among known parts.
                short = len(text) < 4 and not all(known for _, known in parts)
                if forms and not short:
                    choices.append((cost + 1, [*parts, (text, forms)]))
                elif text in self.links and parts and parts[-1][1]:
                    choices.append((cost + 1, parts))
                elif len(text) >= 3 and all(known and len(part) >= 4 for part, known in parts):
                    choices.append((cost + 2 + len(text), [*parts, (text, [])]))
            best.append(min(choices, key=lambda choice: choice[0], default=(1000, [])))
        return best[-1][1] if best[-1][0] < 1000 else [(word, [])]


@lru_cache(maxsize=100_000)
def _parts(language: Language, word: str) -> list[tuple[str, list[str]]]:
    """A word, or the parts of a compound, each with the listed words that it may be."""
    forms = language.forms(word)
    splits = not forms and language.links and 6 <= len(word) <= _MAX_WORD
    return language.compound(word) if splits else [(word, forms)]


@cache
def _consonants(word: str) -> str:
    return word[0] + re.sub(r"[aeiouy]|(.)(?=\1)", "", word[1:])


@cache
def languages() -> list[Language]:
    """Every language, with English first."""
    files = sorted((Path(__file__).parent / "languages").glob("*.toml"), key=lambda f: (f.stem != "en", f))
    return [Language(tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]
