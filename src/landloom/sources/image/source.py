"""What a satellite image says about each region."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window

from landloom.core.arrays import Singles
from landloom.core.errors import InputError, listed
from landloom.core.evidence import Evidence, Study
from landloom.core.summary import Summary
from landloom.io.geotiff import read_classes
from landloom.io.grids import Grid
from landloom.io.kinds import is_raster
from landloom.io.rasters import open_raster
from landloom.learning.saving import load_model
from landloom.regions.zonal import zonal_statistics
from landloom.sources.image.classifier import Classifier, stored_classifier
from landloom.sources.image.examples import read_labelled_shapes
from landloom.sources.image.extent import choose_extent
from landloom.sources.image.features import Features
from landloom.sources.image.learning import learn
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.terms import Vocabulary

# The most telling first. Bands are relative to the scene, so that a saved model suits another one.
_MEASURES = ("ndvi", "ndbi", "roughness(ndvi, 3)", "mndwi", "smooth(ndvi, 15)", "elevation", "slope")
# Even a region far smaller than a pixel has a part in that pixel's colour.
_LEAST_SEEN = 0.4
_OWN_FLAGS = re.compile(r"--(bands|sensor|scale|offset|nodata|mask|keep-clouds|dem-unit|dem)\b")
TRUST = 0.75  # an image shows cover, which is only a hint of use


class ImageSource:
    """Class probabilities and measures of the pixels under each region, weighted by coverage."""

    def __init__(self, options: ImageOptions, study: Study) -> None:
        self.options, self.study, self.summary = options, study, Summary()
        try:
            self.scene = open_scene(options.path, options, self.summary)
            self.scene.require_overlap(study.regions, "the regions")
            self.extent = choose_extent(self.scene, options, self.summary)
            self.classifier = stored_classifier(self.scene, options, study.run, self.summary)
        except InputError as error:
            # `map` has no flag for each source's own options.
            message = _OWN_FLAGS.sub(lambda flag: "--set image." + flag[1].replace("-", "_"), str(error))
            advice = " Give an aerial photo as --aerial." if "has no band" in message else ""
            raise InputError(message + advice) from None

    @staticmethod
    def example_labels(options: ImageOptions) -> list[str]:
        """Name the classes of the examples or of the saved model; none if there are neither."""
        if options.model is not None:
            return list(load_model(options.model, "image")[0]["names"])
        if options.examples is None:
            return []
        if is_raster(options.examples):
            return [entry.name for entry in read_classes(open_raster(options.examples, options.crs)).values()]
        return list(read_labelled_shapes(options)[1].dropna().unique())

    def evidence(self) -> Evidence:
        """Classify the tiles that the regions touch, and average by region."""
        study, scene, summary = self.study, self.scene, self.summary
        classifier = (
            self.classifier or learn(scene, self.options, study.legend.names, study.run, summary).classifier
        )
        if self.options.save_model is not None:
            classifier.save(self.options.save_model)
        names = classifier.model.names
        if unused := np.array(names)[~study.legend.meanings("image", names).any(axis=1)].tolist():
            summary.note(f"The legend has no class that the image's {listed(unused)} speaks for.")

        measures = Vocabulary(scene, relative=True).available([*_MEASURES, *scene.bands])
        layers = _Layers(classifier, Features.prepare(scene, measures.values(), study.run))
        zonal = zonal_statistics(
            study.regions,
            scene.grid,
            partial(self.extent.clipped, layers, np.nan),
            len(names) + len(measures),
            study.run,
            tile_size=classifier.tile_size,
            label="Classifying the image",
        )
        shares, pixels, covered = zonal.mean[:, : len(names)], zonal.pixels[:, 0], zonal.covered[:, 0]
        if not pixels.any():
            raise scene.no_data(classifier.features.bands, _pixels_under(study.regions, scene.grid))
        seen = np.minimum(2 * covered, 1) * pixels.clip(_LEAST_SEEN, 1)
        columns = {
            **dict(zip(measures, zonal.mean[:, len(names) :].T, strict=True)),
            **{f"share_{name}": share for name, share in zip(names, shares.T, strict=True)},
            **{f"std_{name}": std for name, std in zip(measures, zonal.std[:, len(names) :].T, strict=True)},
        }
        summary.figures["regions_under_a_pixel"] = int(((pixels > 0) & (pixels < covered)).sum())
        likelihoods = np.nan_to_num(shares, nan=1)
        likelihoods /= likelihoods.sum(axis=1, keepdims=True)
        return Evidence(
            "image",
            pd.DataFrame(likelihoods, columns=names),
            seen,
            pd.DataFrame(columns),
            summary,
            trust=TRUST,
        )


def _pixels_under(regions: Any, grid: Grid) -> list[Window]:
    points = shapely.point_on_surface(grid.shapes_in_pixels(regions[:: len(regions) // 50 + 1]))
    return [Window(*pixel, 1, 1) for pixel in shapely.get_coordinates(points).astype(int).tolist()]


@dataclass(frozen=True)
class _Layers:
    classifier: Classifier
    measures: Features

    def __call__(self, window: Window) -> Singles:
        probabilities = self.classifier.probabilities(window)
        measures = np.where(np.isnan(probabilities[0]), np.nan, self.measures.stack(window))
        return np.concatenate([probabilities, measures])
