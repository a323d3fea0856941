"""Footprints, with their floors, tags and streets, as evidence for regions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Mask, Shapes
from landloom.core.evidence import Evidence, Study
from landloom.core.options import name_of
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.learning.softmax import softmax
from landloom.regions.outlines import box_sides, centres
from landloom.sources.buildings.floor_space import floor_space, subclass_shares
from landloom.sources.buildings.labelling import Labeller, Labelling
from landloom.sources.buildings.options import CLASSES, SUBCLASSES, BuildingOptions
from landloom.sources.buildings.region_features import RegionFeatures, cut_footprints
from landloom.sources.buildings.region_model import TAG_IS_RIGHT, at_least, predict_regions
from landloom.sources.buildings.survey import surveyed
from landloom.sources.buildings.tags import kinds_of_tags

OUTBUILDING_WEIGHT = 0.1  # of a square metre of shed or garage, beside one of house
TRUST = 0.99  # the probabilities are calibrated; the rest leaves room for a use that has no buildings
# Without the region model, a building accounts for so many times its own area, and a garden if it is a house.
_PLOT_FACTOR, _GARDEN_M2, _HOUSE_M2 = 4.0, 1200.0, 100.0
_HALF_WEIGHT_LABELS = 200  # with so many known footprints, what they teach weighs as much as the region model
_REGIONS_A_TASK = 2000
_OF_MAIN = ("effective_width", "branching_degree", "box_length", "convexity", "rectangularity", "corners")


class BuildingSource:
    """Labels footprints as `label_buildings` does, and each region by the region model."""

    def __init__(self, options: BuildingOptions, study: Study) -> None:
        self.options, self.study, self.summary = options, study, Summary()
        self.regions = study.regions.to_numpy()
        self.labeller = Labeller(options, study.run, self.summary, study.regions)
        own = self.labeller.classes
        self.classes = [*own, *(kind for name in own for kind in SUBCLASSES.get(name, ()))]
        self.classes += ["mixed"] * ("residential" in own)

    def evidence(self) -> Evidence:
        """Each region's probabilities, its floor space, and what stands in it."""
        labeller, run = self.labeller, self.study.run
        labelling, count = labeller.label(), len(self.regions)
        stock, parts = labelling.stock, np.array_split(np.arange(count), count // _REGIONS_A_TASK + 1)
        cut = partial(cut_footprints, self.regions, stock.tree)
        pieces = pd.concat(run_tasks(cut, parts, run.local), ignore_index=True)
        regions = RegionFeatures(self.regions, pieces, stock)
        built = regions.total(regions.area) > 0

        weight = regions.area * np.where(labelling.outbuildings[regions.footprint], OUTBUILDING_WEIGHT, 1)
        means = pd.DataFrame(
            _means(regions, labelling.probabilities.to_numpy(), weight), columns=labeller.classes
        )
        features = _features(self.regions, pieces, labelling, means)
        plots = regions.total(_PLOT_FACTOR * weight + _GARDEN_M2 * np.minimum(weight / _HOUSE_M2, 1))
        likelihoods, coverage = means, np.nan_to_num(plots / shapely.area(self.regions)).clip(0, 1) ** 1.5
        if (
            labelling.general is not None
            and labeller.model.local is None
            and labeller.classes == list(CLASSES)
        ):
            likelihoods, coverage = self._by_region_model(regions, labelling, means, weight)
            features[[f"region_{name}" for name in CLASSES]] = likelihoods.where(pd.Series(built), axis=0)
            self.summary.method += "; a model of regions, learned from other towns, gave each its main use"
        features[~built & ~surveyed(self.regions, stock.xy, ~built)] = np.nan

        self._describe(labelling, regions, built)
        shops = self._shops(labelling)
        counted = osm.is_extract(self.options.path) and stock.kinds is not None
        return Evidence(
            "buildings",
            likelihoods.where(pd.Series(built), 1 / likelihoods.shape[1], axis=0),
            np.where(built, coverage, 0),
            features,
            self.summary,
            trust=TRUST,
            footprints=labeller.footprints.shapes,
            is_prior=True,
            subclasses=subclass_shares(regions, labelling, shops, labeller.model, run),
            includes=(name_of(self.options.path, ""),) if counted else (),
            floor_space=floor_space(regions, labelling, shops),
        )

    def _by_region_model(
        self, regions: RegionFeatures, labelling: Labelling, means: pd.DataFrame, weight: Floats
    ) -> tuple[pd.DataFrame, Floats]:
        """The region model's probabilities and coverage. The user's known footprints override it."""
        assert labelling.general is not None
        members, given = self.labeller.model.parts["regions"], self.labeller.known.given
        general = _means(regions, labelling.general, weight)
        scores, coverage = predict_regions(members, regions.table(), general, self.study.run)
        scores += _means(regions, labelling.hints, weight)
        local = given.sum() / (given.sum() + _HALF_WEIGHT_LABELS)
        probabilities = softmax((1 - local) * scores + local * np.log(means.to_numpy() + 1e-6))

        # A tagged footprint sets a floor under its class, as far as it is the region's only one.
        uses, labelled = labelling.probabilities.to_numpy(), (labelling.decided_by == "known").to_numpy()
        tagged = _means(regions, uses * labelled[:, None], weight**2)
        tagged *= (regions.total(weight**2) / np.maximum(regions.total(weight), 1e-9) ** 2)[:, None]
        probabilities = at_least(probabilities, TAG_IS_RIGHT * tagged)
        known = _means(regions, uses * given[:, None], weight)
        share = known.sum(axis=1).clip(max=1)
        probabilities = known + (1 - share)[:, None] * probabilities
        return pd.DataFrame(probabilities, columns=CLASSES), coverage

    def _shops(self, labelling: Labelling) -> Mask:
        """The footprints that hold a shop or an eatery: as a point, or as a tag beside `building`."""
        shops = labelling.stock.holding(["retail"])
        if labelling.stock.kinds is not None and osm.is_extract(self.options.path):
            shops |= (kinds_of_tags(self.labeller.footprints.rows, osm.USE_TAGS) == "retail").to_numpy()
        return shops

    def _describe(self, labelling: Labelling, regions: RegionFeatures, built: Mask) -> None:
        used = np.unique(regions.footprint)
        self.summary.figures |= {
            "footprints": len(labelling.decided_by),
            "known_footprints": int((labelling.decided_by == "known").sum()),
            "footprints_in_regions": len(used),
            "regions_with_footprints": int(built.sum()),
        }
        if flat := np.isnan(labelling.stock.floors[used]).sum():
            self.summary.note(
                f"Footprints with no floors or height, counted as one floor in floor_area_m2: {flat:,}."
            )


def _means(regions: RegionFeatures, values: Floats, weight: Floats) -> Floats:
    """Each region's weighted mean of each column of its footprints' `values`; NaN where it has none."""
    sums = np.column_stack([regions.total(weight * column) for column in values[regions.footprint].T])
    total = regions.total(weight)[:, None]
    return np.asarray(sums / np.where(total > 0, total, np.nan))


def _features(regions: Shapes, pieces: pd.DataFrame, labelling: Labelling, likelihoods: pd.DataFrame) -> Any:
    """What stands in each region, the most telling first. The main footprint has most area in it."""
    count, area = len(regions), shapely.area(regions)
    main = pieces.sort_values("area", kind="stable").drop_duplicates("region", keep="last")
    rows, footprint, shapes = (
        main["region"].to_numpy(),
        main["footprint"].to_numpy(),
        main["shape"].to_numpy(),
    )

    def total(values: Any) -> Floats:
        return np.bincount(pieces["region"], values, count).astype(float)

    def of_main(values: Any, otherwise: float = np.nan) -> Floats:
        spread = np.full(count, otherwise)
        spread[rows] = values
        return spread

    built, (width, length) = total(pieces["area"]), box_sides(shapes)
    offset = np.hypot(*(centres(shapes) - centres(regions[rows])).T)
    return pd.DataFrame(
        {
            "built_share": built / area,
            "log_built_area": np.log1p(built),
            "log_main_area": of_main(np.log1p(main["area"] / main["share"]), 0),
            "main_share_inside": of_main(main["share"]),
            **{f"p_{name}": column for name, column in likelihoods.items()},
            "count": total(pieces["share"]),
            "outbuildings": total(labelling.outbuildings[pieces["footprint"]]),
            "log_open_area": np.log1p(np.maximum(area - built, 0)),
            "log_main_part": of_main(np.log1p(main["area"]), 0),
            "main_part_width": of_main(width),
            "main_part_length": of_main(length),
            "main_part_rectangularity": of_main(main["area"] / (width * length)),
            "main_part_offset": of_main(offset / np.sqrt(area[rows])),
            "main_regions": of_main(np.bincount(pieces["footprint"])[footprint]),
            **{f"main_{name}": of_main(labelling.measures[name].to_numpy()[footprint]) for name in _OF_MAIN},
        }
    )
