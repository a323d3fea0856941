"""Photos as evidence for regions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Array, Mask
from landloom.core.evidence import Evidence, Study, label_columns
from landloom.core.summary import Summary
from landloom.encoders.encoder import open_encoder
from landloom.io.photo_table import read_examples
from landloom.learning.saving import open_model
from landloom.sources.photos import paper
from landloom.sources.photos.aggregation import exposure_of
from landloom.sources.photos.cameras import bursts_and_lines, photos_near, views_of_photos
from landloom.sources.photos.classifier import PhotoClassifier
from landloom.sources.photos.embedding import Embedder
from landloom.sources.photos.options import PhotoOptions
from landloom.sources.photos.sampling import Sampler
from landloom.sources.photos.training import Trainer
from landloom.sources.photos.visibility import Pieces, first_of_same_shape

MIN_EXAMPLE_CHANCE = 0.5  # how likely a photo must be to show a known region, to be an example of its class
EXAMPLES_PER_REGION, EXAMPLES_PER_CLASS = 12, 1000
MIN_LISTED = 0.1  # the least weight for which a photo is listed as a region's evidence, after its strongest
TRUST = 1.0  # the source calibrates its own probabilities
DETAILS = ["file", "label", "confidence", "owner", "licence", "link", "indoors", "lon", "lat", "heading"]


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
        known = self._known_examples(views, lines[:0] if self.saved else lines)
        folds = np.where(study.known.notna() & (len(known) > 0), study.folds, -1)
        parts = []
        for fold in sorted({-1, *folds}, reverse=True):
            others = known[study.folds[known.region] != fold] if fold >= 0 else known
            classifier = self.saved or self.trainer.train(others)
            parts.append(self._classify(Sampler(views, lines, classifier, self.embedder), folds == fold))
        self.trainer.report(known)
        if self.options.save_model is not None:
            classifier.save(self.options.save_model)
        table, details = (pd.concat(tables) for tables in zip(*parts, strict=True))
        chances, bursts = table.sort_index().iloc[:, :-1], table.sort_index().iloc[:, -1].to_numpy()
        covered = chances.notna().all(axis=1).to_numpy()
        self.summary.figures |= {
            "witnesses": int(views.burst.nunique()),
            "regions_with_photos": int(covered.sum()),
        }
        for licence in details.licence.dropna().unique():
            self.summary.credit(f"Photos under {licence}, by the photographers named in the report")
        features = chances.add_prefix("p_").assign(witnesses=np.where(covered, bursts, np.nan))
        details = details.sort_values(["region", "weight"], ascending=[True, False], ignore_index=True)
        coverage = np.where(covered, 1 - np.exp(-bursts), 0)
        likelihoods = chances.fillna(1 / chances.shape[1])
        return Evidence("photos", likelihoods, coverage, features, self.summary, details, trust=TRUST)

    def _views_and_lines(self, earlier: Sequence[Evidence]) -> tuple[pd.DataFrame, pd.DataFrame]:
        views, regions = views_of_photos(self.photos, self.embedder), self.study.regions
        if self.paper:
            return views.assign(burst=views.index), paper.containing(views[["x", "y"]].to_numpy(), regions)
        footprints = (Pieces(item.footprints) for item in earlier if item.footprints is not None)
        return bursts_and_lines(views, regions.crs, self.pieces, next(footprints, None))

    def _known_examples(self, views: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
        """Views that most likely show a known region, and show a place, labelled as that region."""
        chance = (lines.indoor + lines.outdoor) / 2
        ours = chance / np.maximum(chance.groupby(lines.camera).transform("sum"), MIN_EXAMPLE_CHANCE)
        sure = lines.assign(label=self.study.known[lines.region].to_numpy(), chance=ours)
        sure = sure[(sure.chance > MIN_EXAMPLE_CHANCE) | self.paper].dropna()
        sure = sure.sort_values("chance", ascending=False, kind="stable")
        if not self.paper:
            sure = sure.assign(turn=sure.groupby("region").cumcount()).sort_values("turn", kind="stable")
            sure = sure[sure.turn < EXAMPLES_PER_REGION].groupby("label").head(EXAMPLES_PER_CLASS)
        first = views.drop_duplicates("burst").set_index("burst").view
        examples = sure.assign(
            view=first[sure.camera].to_numpy(), group=sure.region.astype("str"), setting=None
        )
        if (
            len(examples)
            and not self.paper
            and (scenes := self.trainer.zero_shot(self.study.legend.names).scenes)
        ):
            vectors, readable = self.embedder.embed(examples.view, self.trainer.sizes[0])
            examples = examples[readable][scenes.placeless(vectors) < 0.5] if readable.any() else examples[:0]
        return examples

    def _classify(self, sampler: Sampler, wanted: Mask) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `wanted` regions' probabilities and number of bursts, and the photos behind them."""
        lines, regions = sampler.lines, self.study.regions
        if self.paper:
            sampler.encode(np.unique(lines.camera[wanted[lines.region]]))
            chances, bursts = paper.vote(lines, sampler.shown, len(wanted))
            twin, weight = np.arange(len(wanted)), np.ones(len(lines))
        else:
            twin = first_of_same_shape(regions.to_numpy())
            posterior = sampler.decide(exposure_of(regions), np.isin(twin, twin[wanted]))
            chances, bursts, weight = posterior.probabilities[twin], posterior.bursts[twin], posterior.after
        listed = pd.DataFrame({"region": np.arange(len(twin)), "twin": twin})[
            wanted & ~np.isnan(chances[:, 0])
        ]
        details = listed.merge(self._details(sampler, weight).rename(columns={"region": "twin"}))
        table = pd.DataFrame(
            np.column_stack([chances, bursts]), columns=[*sampler.classifier.legend.names, ""]
        )
        return table[wanted], details.drop(columns="twin")

    def _details(self, sampler: Sampler, weight: Array) -> Any:
        """The photos that bear on each region, given the `weight` of each sight line."""
        views, relevance = sampler.views, sampler.shown.sum(axis=1)
        chances = sampler.shown / np.maximum(relevance, 1e-12)[:, None]
        labels = label_columns(pd.DataFrame(chances, columns=sampler.classifier.legend.names))
        # Without a licence, the owner is no credit, and may be the name of a private person or a camera.
        owner = views.owner.where(views.licence.notna())
        photos = views.assign(file=views.path, owner=owner, relevance=relevance, indoors=sampler.indoor)
        photos = photos.join(labels[["label", "confidence"]]).dropna(subset="label")
        details = sampler.lines.assign(weight=weight).merge(photos, left_on="camera", right_on="burst")
        details = details.assign(weight=details.weight * (1 if self.paper else details.relevance))
        details = details.sort_values("weight", ascending=False).drop_duplicates(["region", "content"])
        details = details[(details.weight >= MIN_LISTED) | ~details.region.duplicated()]
        return details.drop_duplicates(["region", "file"])[["region", "weight", *DETAILS]]
