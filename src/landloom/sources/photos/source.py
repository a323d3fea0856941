"""Photos as evidence for regions."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from landloom.core.arrays import Mask
from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError
from landloom.core.evidence import Evidence, Study, label_columns
from landloom.core.summary import Summary
from landloom.encoders.encoder import open_encoder
from landloom.io.photo_table import between, locate, parse_times, read_album, read_examples
from landloom.learning.saving import load_model
from landloom.sources.photos import paper
from landloom.sources.photos import visibility as sight
from landloom.sources.photos.aggregation import exposure
from landloom.sources.photos.bursts import find_bursts
from landloom.sources.photos.classifier import Classifier
from landloom.sources.photos.embedding import Embedder
from landloom.sources.photos.options import PhotoOptions
from landloom.sources.photos.sampling import Inquiry
from landloom.sources.photos.training import Teacher

TEACHES = 0.5  # how likely a photo must be to show a known region, to be an example of its class
EXAMPLES_PER_REGION, EXAMPLES_PER_CLASS = 12, 1000
SHOWN = 0.1  # the least chance of showing a region for which a photo is listed as its evidence
TRUST = 1.0  # the source calibrates its own probabilities


class PhotoSource:
    """Photos near the regions. Making one reads positions only; `evidence` opens the photos."""

    def __init__(self, options: PhotoOptions, study: Study) -> None:
        self.options, self.study = options, study
        self.summary = Summary(method=options.description)
        self.paper = options.method == "paper"
        self.photos = self._near_regions()
        self.embedder = Embedder(open_encoder(options.encoder, study.run.device), study.run, self.summary)
        self.teacher = Teacher(options, study.legend, self.embedder)
        self.saved = options.model and Classifier.load(options.model, self.embedder.encoder.name)

    @staticmethod
    def example_labels(options: PhotoOptions) -> list[str]:
        """The classes that the examples or the saved model bring, for a map with no legend."""
        if options.model is not None:
            return list(load_model(options.model, "photos")[0]["legend"]["classes"])
        return [] if options.examples is None else list(read_examples(options.examples, options.column).label)

    def _near_regions(self) -> pd.DataFrame:
        options, regions, summary = self.options, self.study.regions, self.summary
        album = read_album(options.path, layer=options.layer)
        photos = locate(album, options.crs)
        summary.figures["photos"] = len(photos)
        vague = photos.accuracy_m > sight.MOST_ERROR_M
        summary.skip("photos with no position, or that cannot be read", photos.path[photos.lon.isna()])
        summary.skip(f"photos placed less well than to {sight.MOST_ERROR_M:.0f} m", photos.path[vague])
        photos = photos[photos.lon.notna() & ~vague]
        if photos.empty:
            raise InputError(
                f"No photo in {album.name} has a usable position, in lon and lat or in its EXIF."
            )
        points = gpd.GeoSeries.from_xy(photos.lon, photos.lat, crs=4326)
        require_overlap(points, regions, album.name, margin_m=2 * sight.REACH_M)
        xy = np.nan_to_num(to_metric(points, regions.crs).get_coordinates().to_numpy(), posinf=1e9)
        near = sight.within_reach(xy, regions, 0 if self.paper else sight.REACH_M)
        if not near.any():
            where = "in" if self.paper else f"within {sight.REACH_M:.0f} m of"
            raise InputError(f"No photo in {album.name} was taken {where} a region.")
        photos = photos.assign(x=xy[:, 0], y=xy[:, 1])[near]
        photos = between(photos, options.since, options.until, album.name, summary)
        summary.figures["photos_near_regions"] = len(photos)
        return photos.reset_index(drop=True)

    def _witnesses(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The photos' views, each with its burst, and the bursts' sight lines."""
        found, owners = self.embedder.views(self.photos.path, self.photos.field_of_view)
        if not found:
            raise self.embedder.nothing_readable()
        views = self.photos.assign(time=parse_times(self.photos.taken)).iloc[owners].reset_index(drop=True)
        heading = views.heading.where(views.heading != -1)  # how cameras write "unknown"
        views = views.assign(view=found, heading=(heading + [view.turn for view in found]) % 360)
        if self.paper:
            return views.assign(burst=views.index), paper.containing(
                views[["x", "y"]].to_numpy(), self.study.regions
            )
        views["burst"] = find_bursts(views)
        how = {"x": "mean", "y": "mean", "heading": "first", "accuracy_m": "min"}
        return views, sight.sight_lines(views.groupby("burst").agg(how), self.study.regions)

    def _known_examples(self, views: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
        """Views that most likely show a known region, and show a place, labelled as that region."""
        chance = (lines.indoor + lines.outdoor) / 2
        ours = chance / np.maximum(chance.groupby(lines.camera).transform("sum"), TEACHES)
        sure = lines.assign(label=self.study.known[lines.region].to_numpy(), chance=ours)
        sure = (
            sure[(sure.chance > TEACHES) | self.paper]
            .dropna()
            .sort_values("chance", ascending=False, kind="stable")
        )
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
            and (scenes := self.teacher.untaught(self.study.legend.names).scenes)
        ):
            vectors, readable = self.embedder.embed(examples.view, self.teacher.sizes[0])
            examples = examples[readable][scenes.placeless(vectors) < 0.5] if readable.any() else examples[:0]
        return examples

    def evidence(self) -> Evidence:
        """Judge the regions. A known one is judged by a classifier that did not learn from its fold."""
        study = self.study
        views, lines = self._witnesses()
        known = self._known_examples(views, lines[:0] if self.saved else lines)
        folds = np.where(study.known.notna() & (len(known) > 0), study.folds, -1)
        parts = []
        for fold in sorted({-1, *folds}, reverse=True):
            others = known[study.folds[known.region] != fold] if fold >= 0 else known
            classifier = self.saved or self.teacher.train(others)
            parts.append(self._judge(Inquiry(views, lines, classifier, self.embedder), folds == fold))
        self.teacher.report(known)
        if self.options.save_model is not None:
            classifier.save(self.options.save_model)
        judged, details = (pd.concat(tables) for tables in zip(*parts, strict=True))
        chances, witnesses = judged.sort_index().iloc[:, :-1], judged.sort_index().iloc[:, -1].to_numpy()
        heard = chances.notna().all(axis=1).to_numpy()
        self.summary.figures |= {
            "witnesses": int(views.burst.nunique()),
            "regions_with_photos": int(heard.sum()),
        }
        for licence in details.licence.dropna().unique():
            self.summary.credit(f"Photos under {licence}, by the photographers named in the report")
        features = chances.add_prefix("p_").assign(witnesses=np.where(heard, witnesses, np.nan))
        details = details.sort_values(["region", "weight"], ascending=[True, False], ignore_index=True)
        seen = np.where(heard, 1 - np.exp(-witnesses), 0)
        return Evidence(
            "photos", chances.fillna(1 / chances.shape[1]), seen, features, self.summary, details, trust=TRUST
        )

    def _judge(self, inquiry: Inquiry, wanted: Mask) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `wanted` regions' probabilities and number of witnesses, and the photos behind them."""
        lines, views, names = inquiry.lines, inquiry.views, inquiry.classifier.legend.names
        weight: Any = 1.0
        if self.paper:
            inquiry.look(np.unique(lines.camera[wanted[lines.region]]))
            chances, witnesses = paper.vote(lines, inquiry.by_burst()[0], len(wanted))
        else:
            twin = sight.first_twins(self.study.regions)
            verdict = inquiry.settle(exposure(self.study.regions), np.isin(twin, twin[wanted]))
            chances, witnesses, weight = verdict.probabilities[twin], verdict.witnesses[twin], verdict.after
        shown = inquiry.seen[:, :-1]
        relevance = shown.sum(axis=1)
        labels = label_columns(pd.DataFrame(shown / np.maximum(relevance, 1e-12)[:, None], columns=names))
        # Without a licence, the owner is no credit, and may be the name of a private person or a camera.
        photos = views.assign(
            file=views.path, owner=views.owner.where(views.licence.notna()), relevance=relevance
        )
        photos = photos.join(labels[["label", "confidence"]]).dropna(subset="label")
        details = lines.assign(weight=weight)[wanted[lines.region]].merge(
            photos, left_on="camera", right_on="burst"
        )
        details = details.assign(weight=details.weight * (1 if self.paper else details.relevance))
        details = details[(details.weight >= SHOWN) & ~np.isnan(chances[details.region, 0])]
        details = details.sort_values("weight").drop_duplicates(["region", "file"], keep="last")
        columns = ["region", "file", "weight", "label", "confidence", "owner", "licence", "link"]
        judged = pd.DataFrame(np.column_stack([chances, witnesses]), columns=[*names, ""])
        return judged[wanted], details[columns]
