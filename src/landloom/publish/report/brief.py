"""The plain sentences with which a report opens, for a reader who goes no further."""

from collections.abc import Iterable, Mapping

import numpy as np

from landloom.core.evidence import either
from landloom.core.percentages import percent
from landloom.io.labels import THIN
from landloom.publish.content import DOUBTFUL, Content
from landloom.publish.report.scores import Figures, class_entries, hectares, with_margin
from landloom.publish.wording import baseline_of, counted, share_of

WEAK = 0.6  # a class that is right, or is found, less often than this is named
MOST_NAMED = 6


def joined(items: Iterable[str]) -> str:
    """Words as a list in a sentence, cut short if it is long."""
    words = list(items)
    if len(words) > MOST_NAMED + 1:
        words[MOST_NAMED:] = [f"{len(words) - MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def how_often_right(scores: Figures, things: str) -> str:
    """The accuracy by count and by area, beside that of a map of one class."""
    text = f"{share_of(scores, 'overall_accuracy')} of {things} are right"
    by_area = scores.get("area_weighted_accuracy")
    if by_area is not None and abs(by_area - scores["overall_accuracy"]) > 1e-9:
        text += f", and {share_of(scores, 'area_weighted_accuracy')} of their area"
    text += "."
    if (baseline := baseline_of(scores).get("overall_accuracy")) is not None:
        text += f" Giving them all the commonest class would get {percent(baseline)} right."
    if scores.get("overall_accuracy_ci95"):
        text += " The true figure lies within the range given 19 times in 20."
    return text


def weak_classes(scores: Figures, titles: Mapping[str, str]) -> str:
    """Which classes are often wrong, which are often missed, and of which too little is known."""
    classes = {titles.get(name, name): entry for name, entry in (scores.get("classes") or {}).items()}

    def under(key: str) -> list[str]:
        found = [(e[key], title) for title, e in classes.items() if e.get(key) is not None and e[key] < WEAK]
        return [f"{title} ({percent(share)})" for share, title in sorted(found)]

    sentences = []
    if wrong := under("precision"):
        sentences.append(f"Do not rely on these labels, which are right only this often: {joined(wrong)}.")
    if missed := under("recall"):
        sentences.append(f"Of these uses, the map finds only this much: {joined(missed)}.")
    if not sentences:
        sentences.append(
            f"Every class that could be checked is right, and is found, at least {WEAK:.0%} of the time."
        )
    if thin := [title for title, entry in classes.items() if (entry.get("support") or 0) < THIN]:
        sentences.append(
            f"Fewer than {THIN} true examples were checked of {joined(thin)}, which is too few to be sure."
        )
    return " ".join(sentences)


def doubtful_classes(content: Content, confidence: Mapping[str, float]) -> str:
    """With no measured accuracy, what the map itself is unsure of. `confidence` is each class's mean."""
    unsure = sorted(
        (confidence[e.name], e.title) for e in content.classes if confidence.get(e.name, 1) < WEAK
    )
    text = "No class has been checked."
    if unsure:
        text += (
            f" The map itself is least sure of {joined(f'{title} ({percent(p)})' for p, title in unsure)}."
        )
    if share := content.doubtful_share:
        text += f" Labels under {DOUBTFUL:.0%} sure cover {percent(share)} of the area, and are striped."
    return text


def mapped_areas(content: Content) -> str:
    """How much there is of each use, as mapped."""
    areas, shares = content.areas / 1e4, content.shares
    order = [place for place in np.argsort(-areas[:-1], kind="stable") if content.counts[place]]
    parts = (f"{content.classes[i].title} {hectares(areas[i])} ha ({percent(shares[i])})" for i in order)
    text = f"As mapped: {joined(parts)}." if order else ""
    if content.counts[-1]:
        size = f"{hectares(areas[-1])} ha ({percent(shares[-1])})"
        text += f" Without a label: {counted(content.counts[-1], content.noun)}, {size}."
    if ties := sorted(content.ties.items(), key=lambda tie: -tie[1]):
        parts = (
            f"{hectares(area / 1e4)} ha are {either(*(content.classes[i].title for i in pair))}"
            for pair, area in ties
        )
        text += f" Of these, {joined(parts)}: the evidence cannot tell which."
    return text.strip()


def true_areas(scores: Figures, titles: Mapping[str, str]) -> str:
    """How much there is of each use by the reference, if it can tell."""
    classes = class_entries(scores)
    order = sorted(
        (name for name in classes if classes[name].get("area_ha")), key=lambda n: -classes[n]["area_ha"]
    )
    if not order:
        return ""
    parts = joined(f"{titles.get(name, name)} {with_margin(classes[name], 'area_ha')} ha" for name in order)
    start = "Corrected for the map's errors" if scores.get("design") else "Where there is a reference"
    return f"{start}: {parts}." + " Regions whose labels were given to the map come on top." * bool(
        scores.get("known_ha")
    )
