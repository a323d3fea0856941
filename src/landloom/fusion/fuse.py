"""From every source's evidence to the columns of the map, and what can be said of its accuracy."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from landloom.core.errors import InputError, listed
from landloom.core.evidence import Evidence, Study, label_columns
from landloom.core.summary import Summary
from landloom.fusion import corrections
from landloom.fusion.opinion_pool import Prediction
from landloom.fusion.options import FusionOptions
from landloom.fusion.unsupervised import Outcome, Pooling
from landloom.fusion.validation import HEADLINE
from landloom.io.labels import report_thin

ROUGH = 100  # an accuracy from fewer regions is uncertain by ten points or more


def check_fusion(study: Study, sources: Collection[str], options: FusionOptions, *, paper: bool) -> None:
    """Refuse, before the long work, options that do not suit the sources or the known labels."""
    if strangers := options.trust.keys() - sources:
        raise InputError(f"fusion.trust names {listed(strangers)}, but the sources are {listed(sources)}.")
    if paper and options.model:
        raise InputError("--method paper learns nothing, so it cannot use --model. Leave out one of them.")
    if options.model:
        from landloom.fusion.model import read_model

        if model := read_model(options.model)[0]:
            model.check(sources, study.legend)
    if options.save_model and not _learns(study, options, paper):
        raise InputError(
            "--save-model needs something to learn: --known labels of two or more classes, "
            "and neither --model nor --method paper. One source's model takes --set SOURCE.save_model=FILE."
        )


def fuse(
    study: Study,
    evidence: Sequence[Evidence],
    options: FusionOptions,
    summary: Summary,
    *,
    paper: bool = False,
) -> pd.DataFrame:
    """Give each region `label`, `confidence`, `runner_up`, `p_<class>`, `area_m2` and `decided_by`."""
    pooling = Pooling(study, evidence, options.trust, verbatim=paper)
    correcting = not options.model and corrections.look_like_corrections(study, pooling.prediction)
    lessons = corrections.with_confirmations(study, pooling.prediction) if correcting else study
    if options.model:
        from landloom.fusion.supervised import apply_saved

        outcome = apply_saved(pooling, options, summary)
    elif _learns(lessons, options, paper):
        from landloom.fusion.supervised import learn

        # Folds run side by side, and the result must not depend on how BLAS would split its sums.
        with threadpool_limits(1):
            outcome = learn(pooling, lessons, options, summary)
    else:
        outcome = pooling.outcome()
    if correcting:
        summary.note(corrections.NOTE)
        outcome = replace(outcome, validation=None)

    names = study.legend.names
    codes = pd.Index(names).get_indexer(study.known)
    known = Prediction(
        (codes[:, None] == np.arange(len(names))).astype(float), np.array("known", dtype=object)
    )
    prediction = outcome.prediction.replaced(codes >= 0, known)
    columns = label_columns(pd.DataFrame(prediction.probabilities, columns=names))
    columns = columns.assign(
        area_m2=study.regions.area, decided_by=pd.array(prediction.decided_by, dtype="str")
    )
    _describe(columns, study, outcome, summary)
    _gather(evidence, summary)
    return columns


def _learns(study: Study, options: FusionOptions, paper: bool) -> bool:
    usable = study.folds >= 0
    varied = study.known[usable].nunique() > 1 and len(np.unique(study.folds[usable])) > 1
    return bool(varied and not paper and not options.model)


def _describe(columns: pd.DataFrame, study: Study, outcome: Outcome, summary: Summary) -> None:
    counts = columns["label"].value_counts()
    summary.method = outcome.method
    summary.figures |= {
        "regions": len(columns),
        "labelled": counts.sum(),
        "known": study.known.count(),
        "classes": {name: counts.get(name, 0) for name in study.legend.names},
        "decided_by": columns["decided_by"].value_counts().to_dict(),
    }
    if not counts.sum():
        summary.note("No source saw enough of any region to label it.")
    report_thin(study.known, summary, "known regions")
    if outcome.validation:
        _state_accuracy(outcome.validation, (study.folds >= 0).sum(), summary)
    else:
        summary.note(
            "The accuracy of this map is unknown. To measure it, draw a sample with `landloom sample`, "
            "label it, and run `landloom assess`."
        )


def _state_accuracy(validation: dict[str, Any], known: int, summary: Summary) -> None:
    """Give the whole validation, and its headlines in the flat form that a terminal shows."""

    def short(scores: dict[str, float]) -> dict[str, float]:
        return dict(zip(("by count", "by area", "macro-F1"), map(scores.__getitem__, HEADLINE), strict=True))

    own = short(validation)
    summary.figures |= {
        "cross_validated_accuracy": own,
        "margin_at_95%": {
            key: validation[f"{name}_ci95"] for key, name in zip(own, HEADLINE[:2], strict=False)
        },
        "majority_class_baseline": short(validation["baseline"]),
    }
    for name, without in validation.get("without", {}).items():
        summary.figures[f"added_by_{name}"] = {
            key: round(own[key] - v, 3) for key, v in short(without).items()
        }
    summary.figures["cross_validation"] = validation
    if left_out := known - validation["n"]:
        summary.note(f"Known regions that have no part in the accuracy, for want of evidence: {left_out:,}.")
    if validation["n"] < ROUGH:
        summary.note(
            f"The accuracy rests on {validation['n']} known regions, so it is rough, and it holds for the "
            "rest only if they were picked at random. `landloom sample` and `landloom assess` measure it."
        )


def _gather(evidence: Sequence[Evidence], summary: Summary) -> None:
    """Bring each source's own record into the map's."""
    summary.figures["sources"] = {}
    for item in evidence:
        own = item.summary
        seen = int((item.coverage > 0).sum())
        summary.figures["sources"][item.source] = {"method": own.method, "regions_seen": seen, **own.figures}
        for reason, items in own.skipped.items():
            summary.skip(reason, items)
        for note in own.notes:
            summary.note(note)
        for credit in own.credits:
            summary.credit(credit)
