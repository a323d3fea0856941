"""Read a value such as "Vacant industrial land" or "Wohn- und Geschäftshaus" as uses.

The value is read in the language that knows most of it. Negated words are dropped, and the rest is cut
into phrases at punctuation, conjunctions and prepositions. Each phrase's head noun gives its use, which
the other words may narrow. Where the meaning is unclear, there is no use.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from landloom.core.vocabulary.lexicon import (
    ALONE,
    PLAIN,
    UNKNOWN,
    YIELDS,
    Language,
    LexiconEntry,
    Sense,
    languages,
    split_words,
)
from landloom.core.vocabulary.uses import MIXED, lineage

Senses = tuple[Sense, ...]
_NONE, _VACANT, _BUILT = "none", "vacant", "built_up"
_MOST_OF_IT, _HALF_OF_IT = 0.7, 0.45  # of a value's letters, allowing for inflected words' lower count
_LONG_WORD, _TWO_WORDS = 4.5, 7  # in letters, with the same allowance
_MIXTURE = ("residential", "commercial")
_BREAKS = ("aside", "detail")
_NEGATIONS = ("not", "non")
_GRAMMAR = {*_BREAKS, *_NEGATIONS, "comma", "and", "with", "of", "mainly", "banned", PLAIN, UNKNOWN}


@lru_cache(maxsize=10_000)
def read_uses(text: str) -> Senses:
    """The uses that a text names, each once.

    Examples
    --------
    >>> [[sense.name for sense in read_uses(text)] for text in ("Parc d'activités", "Non-residential")]
    [['industrial'], []]
    """
    words = split_words(text)
    if not any(len(word) > 1 for word in words):
        return ()
    total = sum(len(word) for word in words if len(word) > 2)
    english, *others = (_Parse(language, language.terms(words)) for language in languages())
    most = max(parse.letters for parse in others)
    best = [parse for parse in others if english.letters <= parse.letters == most and parse.longest_use]
    if english.longest_use:
        # Many English words are in other languages too, so those win only if they know most of the value.
        senses = _distinct(english.read())
        if english.letters >= most or (senses and not (best and most >= _MOST_OF_IT * total)):
            return senses
    if len(words) > 1 and most < min(_HALF_OF_IT * total, _TWO_WORDS):
        # One short word among unknown ones is as likely part of a name.
        best = [parse for parse in best if parse.longest_use >= _LONG_WORD]
    readings = [parse.read() for parse in best]
    return _distinct([sense for senses in readings for sense in senses]) if all(readings) else ()


class _Parse(NamedTuple):
    language: Language
    terms: list[LexiconEntry]

    @property
    def letters(self) -> float:
        return sum(term.letters for term in self.terms)

    @property
    def longest_use(self) -> float:
        return max((term.letters for term in self.terms if term.senses[-1].name not in _GRAMMAR), default=0)

    def read(self) -> Senses:
        return _read(_affirmed(self.terms), self.language)


def mentions(text: str, name: str) -> bool:
    """Whether a name stands in a text, as whole words or their plural, and is not negated."""
    words, wanted = _singular(text), _singular(name)
    if len("".join(wanted)) < 2 or not any(map(str.isalpha, wanted)):  # class 1 is not in "R-1"
        return False
    places = (i for i in range(len(words)) if words[i : i + len(wanted)] == wanted)
    return any(not any(map(_negates, split_words(text)[:place])) for place in places)


@lru_cache(maxsize=10_000)
def _singular(text: str) -> list[str]:
    return [word.removesuffix("s") for word in split_words(text, numbers=True)]


def _negates(word: str) -> bool:
    return any(language.terms([word])[0].role in _NEGATIONS for language in languages())


def _affirmed(terms: list[LexiconEntry]) -> list[LexiconEntry]:
    """Drop the word after "non", all that follows "not" up to a break, and all of a value with "banned"."""
    kept: list[LexiconEntry] = []
    negation = None
    for term in terms:
        if term.role in _BREAKS:
            negation = None
        if term.role == "banned":
            return []
        if term.role == "mainly":
            kept = [earlier for earlier in kept if earlier.role == MIXED]
        elif term.role in _NEGATIONS:
            negation = "not" if negation == "not" else term.role
        elif negation is None:
            kept.append(term)
        elif negation == "non":
            negation = "not" if term.role == "of" else None  # "nicht für Wohnen"
    return kept


def _read(terms: list[LexiconEntry], language: Language, level: int = 0) -> Senses:
    """Cut at the loosest separator, read the pieces, and join their readings as that separator does."""
    if level == len(_SEPARATORS):
        # "Suburban" says nothing in "suburban commercial", but has a use when it stands alone.
        content = [term for term in terms if term.role != PLAIN] or [
            term._replace(senses=term.senses[1:]) for term in terms if term.senses[1:]
        ]
        return _phrase(content if language.head_first else content[::-1])
    separator, join = _SEPARATORS[level]
    pieces: list[list[LexiconEntry]] = [[]]
    for term in terms:
        if term.role == separator:
            pieces.append([])
        else:
            pieces[-1].append(term)
    readings = [senses for piece in pieces if (senses := _read(piece, language, level + 1))]
    return reduce(join, readings) if readings else ()


def _phrase(terms: list[LexiconEntry]) -> Senses:
    """The meaning of words with no separator among them, given from the main noun outwards."""
    weak = [tuple(sense for sense in term.senses if sense.mark == ALONE) for term in terms]
    if terms and all(weak):
        narrowest = reduce(_narrowed, weak)
        return narrowest if all(_within(narrowest, senses) for senses in weak) else ()
    usable = [
        tuple(sense for sense in term.senses if not sense.mark or (place == 0 and sense.mark != ALONE))
        for place, term in enumerate(terms)
        if term.role != UNKNOWN
    ]
    names = {sense.name for senses in usable for sense in senses}
    if not names:
        return ()
    main = min(filter(None, usable), key=lambda senses: senses[0].mark == YIELDS or senses[0].name == MIXED)
    if main[0].name == _NONE:
        return main[:1]
    best = reduce(_narrowed, (term.senses for term in terms if term.role != UNKNOWN), main)
    if _VACANT in names and _within(best, (Sense(_BUILT),)):
        return (Sense(_VACANT),)
    if best[0].name in _MIXTURE and names.issuperset(_MIXTURE):  # "residential-commercial"
        return tuple(map(Sense, (MIXED, *_MIXTURE)))
    return (Sense(MIXED), *best) if MIXED in names else best


def _wider(name: str) -> tuple[str, ...]:
    return (name,) if name == _NONE else lineage(name)


def _within(narrow: Senses, wide: Senses) -> bool:
    return all(any(other.name in _wider(sense.name) for other in wide) for sense in narrow)


def _has(senses: Senses, use: str) -> bool:
    return any(use in _wider(sense.name) for sense in senses)


def _is_weak(senses: Senses) -> bool:
    return all(sense.mark == ALONE for sense in senses)


def _narrowed(main: Senses, other: Senses) -> Senses:
    """The narrower of two nested readings, as in "multi-family residential"; else the main one."""
    return other if _within(other, main) and not _within(main, other) else main


def _together(first: Senses, second: Senses) -> Senses:
    """A list. Homes beside shops are a mixed use, and "vacant" holds for every built use in it."""
    for one, other in ((first, second), (second, first)):
        if one[0].name == _NONE or (_is_weak(one) and _within(other, one)):
            return other
    both = (*first, *second)
    if _has(both, _VACANT):
        return tuple(sense for sense in both if not _has((sense,), _BUILT))
    return (Sense(MIXED), *both) if all(_has(both, use) for use in _MIXTURE) else both


def _after_comma(first: Senses, second: Senses) -> Senses:
    """A comma narrows in "residential, detached", and lists in "industrial, commercial"."""
    if _is_weak(first) and first[0].name == _BUILT:  # "Developed, open space"
        return second
    nested = len(first) == 1 and (_within(second, first) or _within(first, second))
    return _narrowed(first, second) if nested else _together(first, second)


def _after_dash(first: Senses, second: Senses) -> Senses:
    """In "Commercial - Warehouse", the first part is only a heading."""
    heading = _is_weak(first) or first[0].name in ("residential", "commercial", "industrial", "public")
    specific = not _is_weak(second) and len(_wider(second[0].name)) > 2
    return second if heading and specific else _after_comma(first, second)


def _qualified(main: Senses, other: Senses) -> Senses:
    """What follows a preposition or stands in brackets counts only if it narrows, or says more."""
    if _has(other, _VACANT) and _within(main, (Sense(_BUILT),)):
        return other
    vague = (_is_weak(main) or main[0].mark == YIELDS) and not _is_weak(other) and other[0].name != _NONE
    return other if vague else _narrowed(main, other)


def _with(main: Senses, other: Senses) -> Senses:
    """A "shop with flats" is a mixed use, and mainly a shop."""
    return (Sense(MIXED), *main) if _has(_together(main, other), MIXED) else _narrowed(main, other)


def _distinct(senses: Sequence[Sense]) -> Senses:
    return tuple({sense.name: sense for sense in senses if sense.name != _NONE}.values())


_SEPARATORS: list[tuple[str, Callable[[Senses, Senses], Senses]]] = [
    ("aside", _qualified),
    ("detail", _after_dash),
    ("with", _with),
    ("of", _qualified),
    ("comma", _after_comma),
    ("and", _together),
]
