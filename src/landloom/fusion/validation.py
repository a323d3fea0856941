"""Score predictions of the known regions, and say what that tells about the map."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.accuracy.scores import calibration_error, confusion_matrix
from landloom.core.arrays import Floats, Indices, Mask
from landloom.core.evidence import Study
from landloom.core.percentages import percent, percent_with_margin
from landloom.core.summary import Summary
from landloom.learning.folds import out_of_fold
from landloom.regions.outlines import centres

HEADLINE = ("overall_accuracy", "area_weighted_accuracy", "macro_f1")
ROUGH = 100  # an accuracy from fewer regions is uncertain by ten points or more
MOST_BEYOND = 0.1  # the share of the map that may lie further from the labels than the folds tested


@dataclass(frozen=True)
class Scorer:
    """The known regions that count: their positions, class numbers and areas."""

    study: Study
    rows: Indices
    truth: Indices
    areas: Floats

    @classmethod
    def of(cls, study: Study, counted: Mask) -> "Scorer":
        """Score those of the `counted` regions whose labels are representative. Stacked copies count once."""
        rows = np.flatnonzero(counted & (study.folds >= 0) & study.representative)
        truth = pd.Index(study.legend.names).get_indexer(study.known)[rows]
        shapes = study.regions.to_numpy()[rows]
        keys = np.column_stack([centres(shapes), shapely.area(shapes), truth]).round(2)
        kept = np.unique(keys, axis=0, return_index=True)[1]
        return cls(study, rows[kept], truth[kept], shapely.area(shapes[kept]))

    def share_beyond(self, predicted: Mask) -> float:
        """The share of the `predicted` regions that lie much further from any label than the folds tested.

        Cross-validation predicts each known region from some way off, and says nothing of regions that
        are further off still. "Much" is twice what nine in ten of the known regions were.
        """
        from scipy.spatial import KDTree

        xy = centres(self.study.regions.to_numpy())
        if not (predicted := predicted & ~np.isnan(xy[:, 0])).any():
            return 0.0
        own = xy[self.rows]

        def distances(train: Indices, test: Indices) -> Floats:
            return np.asarray(KDTree(own[train]).query(own[test])[0])

        tested = np.nan_to_num(out_of_fold(distances, self.study.folds[self.rows], ()))
        return float((KDTree(own).query(xy[predicted])[0] > 2 * np.quantile(tested, 0.9)).mean())

    def headline(self, probabilities: Floats) -> dict[str, float]:
        """Accuracy by count and by area, and macro-F1. A row of NaN has no label, which is wrong."""
        return self._headline(self._labels(probabilities))

    def figures(self, probabilities: Floats) -> dict[str, Any]:
        """All scores, beside those of giving every region the commonest class."""
        labels, names = self._labels(probabilities), np.array([*self.study.legend.names, None], dtype=object)
        present = names[np.union1d(self.truth, labels[labels >= 0])]
        matrix = confusion_matrix(names[labels], names[self.truth], classes=present)
        confidence = probabilities[self.rows].max(axis=1)
        return {
            **matrix.figures(),
            **self._headline(labels),
            "overall_accuracy_ci95": self._margin(labels == self.truth, np.ones(len(labels))),
            "area_weighted_accuracy_ci95": self._margin(labels == self.truth, self.areas),
            "n": len(self.rows),
            "folds": len(np.unique(self.study.folds[self.rows])),
            "calibration_error": calibration_error(confidence, labels == self.truth),
            "baseline": self._headline(np.full(len(self.rows), np.bincount(self.truth).argmax())),
        }

    def _margin(self, right: Mask, weights: Floats) -> float:
        """Half a 95% interval: Agresti and Coull's, or the one that the folds' spread gives if wider.

        The first takes the regions as independent, and neighbours are not.
        """
        from scipy.special import stdtrit

        shares = weights / weights.sum()
        accuracy, count = shares @ right, 1 / (shares @ shares)
        centre = (accuracy * count + 2) / (count + 4)
        margin = 1.96 * np.sqrt(centre * (1 - centre) / (count + 4))
        folds = np.unique(self.study.folds[self.rows], return_inverse=True)[1]
        if others := folds.max():
            spread = np.bincount(folds, shares * (right - accuracy))
            margin = max(margin, stdtrit(others, 0.975) * np.sqrt(spread @ spread * (others + 1) / others))
        return float(min(margin, 1))

    def _labels(self, probabilities: Floats) -> Indices:
        own = probabilities[self.rows]
        return np.where(np.isnan(own[:, 0]), -1, own.argmax(axis=1))

    def _headline(self, labels: Indices) -> dict[str, float]:
        right = labels == self.truth
        f1 = confusion_matrix(np.where(labels < 0, np.nan, labels), self.truth.astype(float)).macro_f1
        return dict(
            zip(HEADLINE, map(float, (right.mean(), np.average(right, weights=self.areas), f1)), strict=True)
        )


def state_accuracy(scores: dict[str, Any] | None, study: Study, summary: Summary) -> None:
    """Put the scores into the summary. They are the map's only if few regions lie far from the labels."""
    how = "To measure it, draw a sample with `landloom sample`, label it, and run `landloom assess`."
    if picked := study.known.count() - study.representative.sum():
        summary.note(f"Labels that were picked from a map say nothing of its accuracy: {picked:,}.")
    if not scores:
        summary.note(f"The accuracy of this map is unknown. {how}")
        return
    if (beyond := scores["share_far_from_labels"]) > MOST_BEYOND:
        summary.figures["cross_validation_near_labels"] = scores
        summary.note(
            f"The accuracy of this map is unknown, because {percent(beyond)} of the predicted regions lie "
            f"far from every known label. {how}"
        )
        return
    # Nothing is known of the far regions, so all of them may be wrong.
    scores = scores | {
        f"{key}_ci95": min(scores[f"{key}_ci95"] + beyond * scores[key], 1) for key in HEADLINE[:2]
    }

    def short(figures: dict[str, float]) -> dict[str, float]:
        return dict(zip(("by count", "by area", "macro-F1"), map(figures.__getitem__, HEADLINE), strict=True))

    own = short(scores)
    margins = {key: scores[f"{name}_ci95"] for key, name in zip(own, HEADLINE[:2], strict=False)}
    summary.figures |= {
        "accuracy": ", ".join(f"{percent_with_margin(own[key], m)} {key}" for key, m in margins.items()),
        "cross_validated_accuracy": own,
        "margin_at_95%": margins,
        "majority_class_baseline": short(scores["baseline"]),
    }
    for name, without in scores.get("without", {}).items():
        summary.figures[f"added_by_{name}"] = {k: round(own[k] - v, 3) for k, v in short(without).items()}
    summary.figures["cross_validation"] = scores
    if left_out := len(Scorer.of(study, study.representative).rows) - scores["n"]:
        summary.note(f"Known regions that have no part in the accuracy, for want of evidence: {left_out:,}.")
    if scores["n"] < ROUGH:
        summary.note(
            f"The accuracy rests on {scores['n']} known regions, so it is rough, and it holds for the "
            "rest only if they were picked at random. `landloom sample` and `landloom assess` measure it."
        )
