"""The map that pooling gives, which learning starts from and has to beat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from landloom.core.evidence import Evidence, Study
from landloom.fusion.opinion_pool import Prediction, opinions_of, pool
from landloom.fusion.ties import break_ties
from landloom.fusion.validation import Scorer

METHOD = "The sources' evidence was pooled through the legend, each by how much of a region it saw."
GARDEN_M2 = 1500  # trees on a lot of this size are as likely a garden as a wood


@dataclass(frozen=True)
class Outcome:
    """A prediction on every region, how it was reached, and its scores on the known regions, if any."""

    prediction: Prediction
    method: str
    validation: dict[str, Any] | None


class Pooling:
    """A study's evidence, as opinions and as their pooled prediction."""

    def __init__(
        self,
        study: Study,
        evidence: Sequence[Evidence],
        trust: Mapping[str, float],
        *,
        verbatim: bool = False,
    ) -> None:
        self.study, self.evidence = study, evidence
        self.sources = [item.source for item in evidence]
        heard = evidence if verbatim else [_allow_for_gardens(item, study) for item in evidence]
        self.opinions = opinions_of(heard, study.legend, trust, verbatim=verbatim)
        self.untouched = verbatim or self.sources == ["photos"]
        self.prediction = self.without(None)

    def without(self, source: str | None) -> Prediction:
        """The prediction of the other sources."""
        others = [opinion for opinion in self.opinions if opinion.source != source]
        regions = self.study.regions
        prediction = pool(others, len(regions), len(self.study.legend.names)).only(regions.notna().to_numpy())
        return prediction if self.untouched else break_ties(prediction, regions)

    def outcome(self, *, calibrate: bool = False) -> Outcome:
        """The pooled map. No known label has a part in its own region's evidence, so all can be scored."""
        scorer = Scorer.of(self.study, self.prediction.labelled)
        if not len(scorer.rows):
            return Outcome(self.prediction, METHOD, None)
        prediction = self.prediction
        if calibrate:
            from landloom.fusion.stacking import sharpened

            prediction = replace(
                prediction, probabilities=sharpened(prediction.probabilities, scorer.rows, scorer.truth)
            )
        without = {name: scorer.headline(self.without(name).probabilities) for name in self.sources}
        return Outcome(prediction, METHOD, scorer.figures(prediction.probabilities) | {"without": without})


def _allow_for_gardens(evidence: Evidence, study: Study) -> Evidence:
    """An image sees the trees over a house, but a lot the size of a house's is no forest."""
    table = evidence.likelihoods
    if evidence.source != "image" or not {"forest_grass", "construction"} <= set(table.columns):
        return evidence
    garden = table["forest_grass"] * (1.5 - study.regions.area.fillna(0).to_numpy() / GARDEN_M2).clip(0, 0.8)
    moved = {"forest_grass": table["forest_grass"] - garden, "construction": table["construction"] + garden}
    return replace(evidence, likelihoods=table.assign(**moved))
