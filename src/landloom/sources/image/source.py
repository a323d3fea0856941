"""What a satellite image says about each region."""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window

from landloom.compute.tiles import TILE_SIZE
from landloom.core.arrays import Singles
from landloom.core.errors import InputError
from landloom.core.evidence import Evidence, Study
from landloom.core.summary import Summary
from landloom.io.classes import read_classes
from landloom.io.grids import Grid
from landloom.io.kinds import is_raster
from landloom.io.rasters import open_raster
from landloom.learning.saving import open_model
from landloom.regions.zonal import Zonal, zonal_statistics
from landloom.sources.image.classifier import UNLIKE, PixelClassifier
from landloom.sources.image.examples import read_labelled_shapes
from landloom.sources.image.extent import choose_extent
from landloom.sources.image.features import FeatureReader
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.saving import save_classifier, stored_classifier
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import FeatureParser
from landloom.sources.image.training import learn
from landloom.sources.image.transfer import report_unclassed

# The most telling first. Bands are relative to the scene, so that a saved model suits another one.
_MEASURES = ("ndvi", "ndbi", "roughness(ndvi, 3)", "mndwi", "smooth(ndvi, 15)", "elevation", "slope")
# Even a region far smaller than a pixel has a part in that pixel's colour.
_LEAST_COVERAGE = 0.4
_GARDEN_M2 = 1500  # trees on a lot of this size are as likely a garden as a wood
_OWN_FLAGS = re.compile(
    r"--(bands|sensor|scale|offset|nodata|mask|keep-clouds|training-image|dem-unit|dem)\b"
)
TRUST = 0.75  # an image shows cover, which is only a hint of use


class ImageSource:
    """Class probabilities and measures of the pixels under each region, weighted by coverage."""

    def __init__(self, options: ImageOptions, study: Study) -> None:
        self.options, self.study, self.summary = options, study, Summary()
        try:
            self.scene = open_scene(options.path, options, self.summary)
            self.scene.require_overlap(study.regions, "the regions")
            self.extent = choose_extent(self.scene, options, self.summary)
            self.classifier = None
            if options.examples is None and (options.model or options.rules or not self.scene.embedding):
                self.classifier = stored_classifier(self.scene, options, study.run, self.summary)
            elif options.examples is None:
                self.summary.method = "embeddings"
                if study.known.isna().all():
                    self.summary.note("Embeddings help only with --known labels, examples or a saved model.")
        except InputError as error:
            # `map` has no flag for each source's own options.
            message = _OWN_FLAGS.sub(lambda flag: "--set image." + flag[1].replace("-", "_"), str(error))
            advice = " Give an aerial photo as --aerial." if "has no band" in message else ""
            raise InputError(message + advice) from None
        self.classes = self.classifier.model.names if self.classifier else self.example_labels(options)

    @staticmethod
    def example_labels(options: ImageOptions) -> list[str]:
        """Name the classes of the examples or of the saved model; none if there are neither."""
        if options.model is not None:
            with open_model(options.model, "image") as (meta, _):
                return list(meta["names"])
        if options.examples is None:
            return []
        if is_raster(options.examples, options.layer):
            return [entry.name for entry in read_classes(open_raster(options.examples, options.crs)).values()]
        return list(read_labelled_shapes(options)[1].dropna().unique())

    def evidence(self) -> Evidence:
        """Classify the tiles that the regions touch, and average by region."""
        study, scene, summary, classifier = self.study, self.scene, self.summary, self.classifier
        if self.options.examples is not None:
            classifier = learn(scene, self.options, study.legend.names, study.run, summary).classifier
        if classifier and self.options.save_model is not None:
            save_classifier(classifier, self.extent, self.options.save_model, study.run)
        names = classifier.model.names if classifier else []

        if scene.embedding:
            measures = FeatureParser(scene).available([*scene.bands, "elevation", "slope"])
        else:
            measures = FeatureParser(scene, relative=True).available([*_MEASURES, *scene.bands])
        layers = _Layers(classifier, FeatureReader.prepare(scene, measures.values(), study.run))
        zonal = zonal_statistics(
            study.regions,
            scene.grid,
            partial(self.extent.clipped, layers, np.nan),
            len(names) + len(measures) + 1,
            study.run,
            tile_size=classifier.tile_size if classifier and not scene.embedding else TILE_SIZE // 2,
            label="Classifying the image",
        )
        pixels, covered = zonal.pixels[:, 0], zonal.covered[:, 0]
        if classifier and classifier.envelope is not None:
            unlike = math.ceil(np.nansum(zonal.mean[:, -1] * zonal.pixels[:, -1]))
            report_unclassed(scene, math.ceil(pixels.sum()), unlike, 0, summary)
        if not pixels.any():
            raise scene.no_data(layers.measures.bands, _pixels_under(study.regions, scene.grid))
        summary.figures["regions_under_a_pixel"] = int(((pixels > 0) & (pixels < covered)).sum())
        features = _features(scene, zonal, names, list(measures))
        if classifier is None:
            nothing = pd.DataFrame({"unclassified": np.ones(len(features))})
            return Evidence("image", nothing, np.zeros(len(features)), features, summary, trust=TRUST)

        likelihoods = pd.DataFrame(np.nan_to_num(zonal.mean[:, : len(names)], nan=1), columns=names)
        likelihoods = likelihoods.div(likelihoods.sum(axis=1), axis=0)
        if self.options.method != "paper":
            likelihoods = _allow_for_gardens(likelihoods, study.regions)
        coverage = np.minimum(2 * covered, 1) * pixels.clip(_LEAST_COVERAGE, 1)
        trust = TRUST * (1 - min(classifier.margin, 1))
        return Evidence("image", likelihoods, coverage, features, summary, trust=trust)


def _features(scene: Scene, zonal: Zonal, names: list[str], measures: list[str]) -> pd.DataFrame:
    shares = pd.DataFrame(zonal.mean[:, : len(names)], columns=names).add_prefix("share_")
    means, spreads = (
        pd.DataFrame(part[:, len(names) : -1], columns=measures) for part in (zonal.mean, zonal.std)
    )
    if scene.embedding:
        axes = list(scene.bands)
        if scene.bands[axes[0]].raster.embedding == "alphaearth":  # its means are scaled to a length of 1
            means[axes] = means[axes].div(np.linalg.norm(means[axes], axis=1), axis=0)
        return pd.concat([means, shares], axis=1)
    for alias, name in scene.aliases.items():  # a fusion model from before 0.3 knows a band by its alias
        means[alias], spreads[alias] = means[name], spreads[name]
    return pd.concat([means, shares, spreads.add_prefix("std_")], axis=1)


def _allow_for_gardens(likelihoods: pd.DataFrame, regions: Any) -> pd.DataFrame:
    """Count most of the vegetation on a lot the size of a house's as that house's garden."""
    if not {"forest_grass", "construction"} <= set(likelihoods.columns):
        return likelihoods
    garden = likelihoods.forest_grass * (1.5 - regions.area.fillna(0).to_numpy() / _GARDEN_M2).clip(0, 0.8)
    return likelihoods.assign(
        forest_grass=likelihoods.forest_grass - garden, construction=likelihoods.construction + garden
    )


def _pixels_under(regions: Any, grid: Grid) -> list[Window]:
    points = shapely.point_on_surface(grid.shapes_in_pixels(regions[:: len(regions) // 50 + 1]))
    return [Window(*pixel, 1, 1) for pixel in shapely.get_coordinates(points).astype(int).tolist()]


@dataclass(frozen=True)
class _Layers:
    """Gives the class probabilities, the measures, and 1 where a pixel is unlike the training image."""

    classifier: PixelClassifier | None
    measures: FeatureReader

    def __call__(self, window: Window) -> Singles:
        measures = self.measures.stack(window)
        if self.classifier is None:
            return np.concatenate([measures, np.zeros_like(measures[:1])])
        probabilities, reasons = self.classifier.predict(window)
        measures = np.where(np.isnan(probabilities[0]), np.nan, measures)
        return np.concatenate([probabilities, measures, [reasons == UNLIKE]], dtype=np.float32)
