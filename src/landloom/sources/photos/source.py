"""Photos as evidence for regions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from landloom.core.arrays import Floats, Mask
from landloom.core.evidence import Evidence, Study
from landloom.core.summary import Summary
from landloom.encoders.encoder import Siglip, open_encoder
from landloom.io.photo_table import read_examples
from landloom.learning.saving import open_model
from landloom.learning.softmax import softmax
from landloom.sources.photos import calibration, paper, teaching
from landloom.sources.photos.aggregation import Aggregate, exposure_of
from landloom.sources.photos.cameras import bursts_and_lines, photos_near, views_of_photos
from landloom.sources.photos.classifier import PhotoClassifier
from landloom.sources.photos.details import photo_details
from landloom.sources.photos.embedding import Embedder
from landloom.sources.photos.options import PhotoOptions
from landloom.sources.photos.sampling import MAX_REVISITED, Sampler
from landloom.sources.photos.scoring import score_regions
from landloom.sources.photos.training import Trainer
from landloom.sources.photos.visibility import Pieces, first_of_same_shape

TRUST = 1.0  # the source calibrates its own probabilities


class _Part(NamedTuple):
    """Tables for the regions of one fold that have evidence. All but `details` are indexed by region.

    The feature `witnesses` is the number of bursts. Saved fusion models know it by that name.
    """

    probabilities: pd.DataFrame
    base_rates: pd.DataFrame
    features: pd.DataFrame
    details: pd.DataFrame


class PhotoSource:
    """Photos near the regions. Making one reads positions only; `evidence` opens the photos."""

    def __init__(self, options: PhotoOptions, study: Study) -> None:
        self.options, self.study = options, study
        self.summary = Summary(method=options.description)
        self.paper = options.method == "paper"
        self.pieces = Pieces(study.regions)
        self.photos = photos_near(options, study.regions, self.pieces, self.summary)
        self.embedder = Embedder(open_encoder(options.encoder, study.run.device), study.run, self.summary)
        self.trainer = Trainer(options, study.legend, self.embedder)
        self.saved = options.model and PhotoClassifier.load(options.model, self.embedder.encoder.name)

    @staticmethod
    def example_labels(options: PhotoOptions) -> list[str]:
        """The classes that the examples or the saved model bring, for a map with no legend."""
        if options.model is not None:
            with open_model(options.model, "photos") as (meta, _):
                return list(meta["legend"]["classes"])
        if options.examples is None:
            return []
        return list(read_examples(options.examples, options.column, encoding=options.encoding).label)

    def evidence(self, earlier: Sequence[Evidence] = ()) -> Evidence:
        """Classify the regions. A known one gets a classifier that did not learn from its fold."""
        study = self.study
        views, lines = self._views_and_lines(earlier)
        # Labels that were picked from a map, and other sources' labels, only correct what the words say.
        has_words = isinstance(self.embedder.encoder, Siglip) and not self.paper
        trains = not self.saved and (study.representative.any() or not has_words)
        teachers = None if trains or self.saved else teaching.teaching_labels(study, earlier)
        known = teaching.known_examples(views, lines if trains else lines[:0], study.known, every=self.paper)
        known = self.trainer.of_places(known) if has_words else known
        folds = np.where(study.known.notna() & (len(known) > 0), study.folds, -1)
        parts = []
        for fold in sorted({-1, *folds}, reverse=True):
            others = known[study.folds[known.region] != fold] if fold >= 0 else known
            classifier = self.saved or self.trainer.train(others)
            sampler, wanted = Sampler(views, lines, classifier, self.embedder), folds == fold
            parts.append(
                self._vote(sampler, wanted)
                if self.paper
                else self._infer(sampler, wanted, teachers, alone=not earlier)
            )
        self.trainer.report(known)
        if self.options.save_model is not None:
            classifier.save(self.options.save_model)
        self.summary.figures["bursts"] = int(views.burst.nunique())
        return self._as_evidence(_Part(*map(pd.concat, zip(*parts, strict=True))))

    def _views_and_lines(self, earlier: Sequence[Evidence]) -> tuple[pd.DataFrame, pd.DataFrame]:
        views, regions = views_of_photos(self.photos, self.embedder), self.study.regions
        if self.paper:
            return views.assign(burst=views.index), paper.containing(views[["x", "y"]].to_numpy(), regions)
        footprints = (Pieces(item.footprints) for item in earlier if item.footprints is not None)
        return bursts_and_lines(views, regions.crs, self.pieces, next(footprints, None))

    def _vote(self, sampler: Sampler, wanted: Mask) -> _Part:
        lines, names = sampler.lines, sampler.classifier.legend.names
        sampler.encode(np.unique(lines.camera[wanted[lines.region]]))
        shares, votes = paper.vote(lines, sampler.shown, len(wanted))
        table = pd.DataFrame(shares, columns=names)[wanted].dropna()
        details = photo_details(sampler, np.ones(len(lines)))
        features = pd.DataFrame({"witnesses": votes, "shop_front": np.nan}).loc[table.index]
        return _Part(table, table[:0], features, details[details.region.isin(table.index)])

    def _sample(self, sampler: Sampler, wanted: Mask, *, alone: bool) -> Aggregate:
        """Encode the `wanted` regions' photos small, and then some again at full size.

        The full size costs four times as much, so it is spent where it may change a label. With known labels
        the probabilities are learned from, and all of them matter.
        """
        exposure = exposure_of(self.study.regions)
        found = sampler.decide(exposure, wanted)
        if self.study.known.notna().any():
            return sampler.refine(found, exposure, wanted, MAX_REVISITED)
        unclear = wanted.copy()
        unclear[score_regions(sampler, found, self.study.regions).clear(alone=alone)] = False
        return sampler.refine(found, exposure, unclear, 1)

    def _infer(self, sampler: Sampler, wanted: Mask, teachers: Floats | None, *, alone: bool) -> _Part:
        regions, legend = self.study.regions, sampler.classifier.legend
        first = first_of_same_shape(regions.to_numpy())
        found = self._sample(sampler, np.isin(first, first[wanted]), alone=alone)
        rows, xy, facade, shop_front, prior, scores = score_regions(sampler, found, regions)
        if teachers is not None and (count := int(teachers[rows].any(axis=1).sum())):
            vectors = sampler.by_region(found, np.array([*sampler.vectors.values()], np.float32), rows)
            scores += teaching.correction(vectors, softmax(scores), teachers[rows], xy, self.study.run.seed)
            self.summary.figures["regions_that_taught"] = count

        # Regions of one shape share what the first of them was given.
        ours = np.flatnonzero(wanted & np.isin(first, rows))

        def table(values: Floats, columns: list[str]) -> pd.DataFrame:
            return pd.DataFrame(values[rows.searchsorted(first[ours])], ours, columns)

        details = photo_details(sampler, found.after).rename(columns={"region": "first"})
        return _Part(
            table(softmax(scores), legend.names),
            table(softmax(prior + calibration.common_lean(scores - prior, facade)), legend.names),
            table(np.column_stack([found.bursts[rows], shop_front]), ["witnesses", "shop_front"]),
            pd.DataFrame({"region": ours, "first": first[ours]}).merge(details).drop(columns="first"),
        )

    def _as_evidence(self, found: _Part) -> Evidence:
        self.summary.figures["regions_with_photos"] = len(found.probabilities)
        for licence in found.details.licence.dropna().unique():
            self.summary.credit(f"Photos under {licence}, by the photographers named in the report")
        chances, rates, features = (table.reindex(range(len(self.study.regions))) for table in found[:3])
        even = 1 / chances.shape[1]
        return Evidence(
            "photos",
            chances.fillna(even),
            1 - np.exp(-features.witnesses.fillna(0).to_numpy()),
            chances.add_prefix("p_").join(features),
            self.summary,
            found.details.sort_values(["region", "weight"], ascending=[True, False], ignore_index=True),
            trust=TRUST,
            base_rates=rates.fillna(even),
        )
