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
from landloom.regions.outlines import box_sides, centres
from landloom.sources.buildings.floor_space import divisible_houses, floor_space, subclass_shares
from landloom.sources.buildings.labelling import Labeller, Labelling
from landloom.sources.buildings.options import CLASSES, SUBCLASSES, BuildingOptions
from landloom.sources.buildings.region_features import BuiltRegions, cut_footprints
from landloom.sources.buildings.region_model import by_footprints, by_region_model
from landloom.sources.buildings.survey import surveyed
from landloom.sources.buildings.tags import kinds_of_tags

TRUST = 0.99  # the probabilities are calibrated; the rest leaves room for a use that has no buildings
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
        regions = BuiltRegions(self.regions, pieces, stock)
        built = regions.total(regions.area) > 0

        means, coverage = by_footprints(regions, labelling)
        likelihoods = pd.DataFrame(means, columns=labeller.classes)
        features = _features(self.regions, pieces, labelling, likelihoods)
        # The paper, a user's own model and a user's own classes speak through the footprints alone.
        model, standard = labeller.model, labelling.general is not None and labeller.classes == list(CLASSES)
        if standard and model.local is None and "regions" in model.parts:
            probabilities, coverage = by_region_model(model, regions, labelling, labeller.known.given, run)
            likelihoods = pd.DataFrame(probabilities, columns=CLASSES)
            features = features.join(likelihoods.add_prefix("region_"))
            self.summary.method += "; a model of regions, learned from other towns, gave each its main use"
        features[~built & ~surveyed(self.regions, stock.xy, ~built)] = np.nan

        self._describe(labelling, regions, built)
        shops = self._shops(labelling)
        subclasses, divisible = subclass_shares(regions, labelling, shops, labeller.model, run), None
        if (homes := subclasses.get("residential")) is not None:
            divisible, kinds = divisible_houses(regions, labelling, homes), list(SUBCLASSES["residential"])
            homes.loc[divisible, kinds] = homes.loc[divisible, kinds].mean(axis=1).to_numpy()[:, None]
        counted = osm.is_extract(self.options.path) and stock.kinds is not None
        return Evidence(
            "buildings",
            likelihoods.fillna(1 / likelihoods.shape[1]),
            coverage,
            features,
            self.summary,
            trust=TRUST,
            footprints=labeller.footprints.shapes,
            is_prior=True,
            subclasses=subclasses,
            divisible=divisible,
            includes=(name_of(self.options.path, ""),) if counted else (),
            floor_space=floor_space(regions, labelling, shops),
        )

    def _shops(self, labelling: Labelling) -> Mask:
        """The footprints that hold a shop or an eatery: as a point, or as a tag beside `building`."""
        shops = labelling.stock.holding(["retail"])
        if labelling.stock.kinds is not None and osm.is_extract(self.options.path):
            shops |= (kinds_of_tags(self.labeller.footprints.rows, osm.USE_TAGS) == "retail").to_numpy()
        return shops

    def _describe(self, labelling: Labelling, regions: BuiltRegions, built: Mask) -> None:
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
