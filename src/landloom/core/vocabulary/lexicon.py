"""Find one language's terms in a text, through inflections, compounds and abbreviations."""

import difflib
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
_INFLECTED, _COMPOUND, _GUESSED = 0.95, 0.9, 0.7  # what a letter counts, against one of an exact match
_PHRASE = 0.5  # letters gained for knowing two words as one term
_SLIP = 0.88  # the likeness of two long words that differ in one letter
_MAX_CHARACTERS, _MAX_WORD = 200, 50


class Sense(NamedTuple):
    """One meaning of a term: a use, or a role in the grammar. An `example` is only one kind of its use."""

    name: str
    mark: str = ""
    example: bool = False


class LexiconEntry(NamedTuple):
    """A word or phrase that was found, and how many `letters` of the text it accounts for."""

    senses: tuple[Sense, ...]
    letters: float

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
    text = re.sub(r"\s[-\u2013]+\s|--|[\u2014|=]|\s>\s", ":", text).replace(";", ",").replace(")", "(")
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.translate(_LETTERS)))
    text = re.sub(r"\bw/o\b", "without", text).replace(" w/", " with ")
    words = re.findall(r"[^\W\d_]+|\d+|[#&+/,:(]", text)
    return ["#" if word.isdigit() and word != "1" and not numbers else word for word in words]


class Part(NamedTuple):
    """A word, or a part of a compound, with the listed words that it may be and how sure that is."""

    text: str
    forms: list[str]
    certainty: float = _COMPOUND


class Language:
    """The terms and the grammar of one file in languages/."""

    def __init__(self, table: dict[str, Any]) -> None:
        self.head_first = table["head"] == "first"
        self.endings = table["endings"].split()
        self.links = table.get("links", "").split()
        self.guesses = table.get("guesses", False)
        self.senses: dict[tuple[str, ...], list[Sense]] = {}
        for name, terms in (table["grammar"] | table["uses"]).items():
            for example, group in enumerate(terms.split("|")):
                for term in filter(None, map(str.strip, group.split(","))):
                    self._add(term, Sense(name, term[0] if term[0] in "^~?" else "", bool(example)))
        self.phrases: dict[str, list[tuple[str, ...]]] = {}
        for phrase in self.senses:
            self.phrases.setdefault(phrase[0], []).append(phrase)
        self.words = {word for phrase in self.senses for word in phrase}
        self.nouns = [
            key[0] for key, (one, *_) in self.senses.items() if len(key) == 1 and one.name in table["uses"]
        ]
        self.conjunctions = [key[0] for key, senses in self.senses.items() if senses[0].name == "and"]
        # Little words such as "for" take no endings, and are no part of compounds.
        little = {word for word in self.words - set(self.nouns) if len(word) < 4 and (word,) in self.senses}
        self.stems: dict[str, list[str]] = {}
        for word in sorted(self.words - little):
            for stem in (word, *self._stems(word)):
                self.stems.setdefault(stem, []).append(word)

    def _add(self, term: str, sense: Sense) -> None:
        phrases = {tuple(split_words(spelling)) for spelling in {term, term.translate(_SPELLED_OUT)}}
        joined = {("".join(phrase),) for phrase in phrases if len(phrase) > 1 and min(map(len, phrase)) > 1}
        for phrase in sorted(phrases | joined):
            if sense not in self.senses.setdefault(phrase, []):
                self.senses[phrase].append(sense)

    def terms(self, words: Sequence[str]) -> list[LexiconEntry]:
        """The terms in a text, in order. The longest phrase wins, and then the exact spelling."""
        parts = [part for word in words for part in _parts(self, word)]
        terms = []
        while parts:
            found = (
                phrase
                for form in parts[0].forms
                for phrase in self.phrases.get(form, ())
                if len(phrase) <= len(parts) and all(word in parts[i].forms for i, word in enumerate(phrase))
            )
            if phrase := max(found, key=len, default=()):
                letters = sum(
                    len(part.text) * part.certainty for part in parts[: len(phrase)] if part.text.isalpha()
                )
                terms.append(LexiconEntry(tuple(self.senses[phrase]), letters + _PHRASE * (len(phrase) - 1)))
            else:  # codes such as R-1 or MU stand beside many values, and say nothing
                text = parts[0].text
                terms.append(
                    LexiconEntry((Sense(_PUNCTUATION.get(text, UNKNOWN if len(text) > 2 else PLAIN)),), 0)
                )
            parts = parts[len(phrase) or 1 :]
        return terms

    def _stems(self, word: str) -> Iterator[str]:
        for ending in self.endings:
            if word.endswith(ending) and len(word) - len(ending) >= 3:
                yield word.removesuffix(ending)

    def forms(self, word: str) -> list[str]:
        """The listed words of which this may be a form, the likeliest first."""
        inflected = [form for stem in self._stems(word) for form in self.stems.get(stem, ())]
        return [word] * (word in self.words) + sorted(inflected, key=lambda form: not word.startswith(form))

    def guess(self, word: str) -> list[str]:
        """The listed words that this may be if it lost its vowels or its end, or has a slip in it."""
        alike = [noun for noun in self.nouns if noun[0] == word[0]]
        if re.search(r"[^aeiouy]{4}$", word):
            found = [noun for noun in alike if _consonants(noun) == _consonants(word)]
        else:
            found = [
                noun
                for noun in alike
                if len(word) >= 6 and noun.startswith(word) and len(noun) - len(word) <= 5
            ]
        if not found and len(word) >= 8:
            found = difflib.get_close_matches(word, alike, cutoff=_SLIP)
        return found if len({self.senses[noun,][0].name for noun in found}) == 1 else []

    def compound(self, word: str) -> list[Part]:
        """Split a word so that the fewest letters are unknown, and then into the fewest parts."""
        best: dict[int, tuple[int, list[Part]]] = {0: (0, [])}
        for end in range(1, len(word) + 1):
            choices = []
            for start, (cost, parts) in best.items():
                text = word[start:end]
                forms = sorted(self.stems.get(text) or self.forms(text), key=lambda form: form != text)
                all_known = all(part.forms for part in parts)
                # Short words turn up by chance inside longer ones, above all after an unknown part.
                sure = text in self.stems or (len(text) > 4 and text.startswith(tuple(forms)))
                if forms and sure and len(text) >= (3 if all_known else 4):
                    choices.append((cost + 1, [*parts, Part(text, forms)]))
                elif text in self.links and parts and parts[-1].forms:
                    choices.append((cost + 1, parts))
                elif len(text) >= 3 and all_known and all(len(part.text) >= 4 for part in parts):
                    choices.append((cost + 2 + len(text), [*parts, Part(text, [])]))
            if choices:
                best[end] = min(choices, key=lambda choice: choice[0])
        return best[len(word)][1]


@lru_cache(maxsize=100_000)
def _parts(language: Language, word: str) -> list[Part]:
    if word in "&+/":
        return [Part(word, language.conjunctions)]
    if forms := language.forms(word):
        return [Part(word, forms, 1 if word in language.words else _INFLECTED)]
    # English words too may be run together, as in "parkinglot".
    if (6 if language.links else 9) <= len(word) <= _MAX_WORD and (language.links or language.guesses):
        parts = language.compound(word)
        if language.links or all(part.forms for part in parts):
            return parts
    return [Part(word, language.guess(word) if language.guesses else [], _GUESSED)]


@cache
def _consonants(word: str) -> str:
    return word[0] + re.sub(r"[aeiouy]|(.)(?=\1)", "", word[1:])


@cache
def languages() -> list[Language]:
    """Every language, with English first."""
    files = sorted((Path(__file__).parent / "languages").glob("*.toml"), key=lambda f: (f.stem != "en", f))
    return [Language(tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]
