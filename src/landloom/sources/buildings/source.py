"""Footprints as evidence for regions: each speaks for a region by the area that it has in it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely

from landloom.compute.workers import run_tasks
from landloom.core.arrays import Floats, Indices, Shapes
from landloom.core.evidence import Evidence, Study
from landloom.core.summary import Summary
from landloom.regions.outlines import box_sides, centres
from landloom.sources.buildings.labelling import Labeller, Labelling
from landloom.sources.buildings.options import BuildingOptions

# The ground that a building speaks for: so many times its own area, and a garden if it is house-sized.
_PLOT_FACTOR, _GARDEN, _HOUSE = 4.0, 1200.0, 100.0
# A square metre of shed or garage beside one of house.
OUTBUILDING_SAY = 0.1
# A piece this thin, in metres, is a neighbour's wall that two surveys place differently.
_SLIVER = 1.5
_SURVEY_MARGIN = 300.0  # metres beyond the outermost footprint in which none means none
_REGIONS_A_TASK = 2000
_OF_MAIN = ("effective_width", "branching_degree", "box_length", "convexity", "rectangularity", "corners")
TRUST = 0.9  # set by judgement


class BuildingSource:
    """Labels footprints as `label_buildings` does, and sums them by region."""

    def __init__(self, options: BuildingOptions, study: Study) -> None:
        self.options, self.study, self.summary = options, study, Summary()
        self.regions = study.regions.to_numpy()
        self.labeller = Labeller(options, study.run, self.summary, study.regions)
        self.footprints = self.labeller.footprints.shapes

    def evidence(self) -> Evidence:
        """The mean of the footprints' probabilities, by area, and what stands in each region."""
        labelling, count = self.labeller.label(), len(self.regions)
        measured = labelling.measures["area_m2"].notna().to_numpy()
        shapes = np.where(measured, self.footprints.to_numpy(), np.array(None))
        cut = partial(_pieces, self.regions, shapely.STRtree(shapes))
        parts = np.array_split(np.arange(count), count // _REGIONS_A_TASK + 1)
        pieces = pd.concat(run_tasks(cut, parts, self.study.run.local), ignore_index=True)
        region, footprint = pieces["region"].to_numpy(), pieces["footprint"].to_numpy()
        say = pieces["area"].to_numpy() * np.where(labelling.outbuildings[footprint], OUTBUILDING_SAY, 1)
        total = np.bincount(region, say, count)
        likelihoods = pd.DataFrame(
            {
                name: np.bincount(region, say * p.to_numpy()[footprint], count)
                for name, p in labelling.probabilities.items()
            }
        ).div(np.where(total > 0, total, np.nan), axis=0)
        plots = np.bincount(region, _PLOT_FACTOR * say + _GARDEN * np.minimum(say / _HOUSE, 1), count)
        # The less of a region the plots take, the likelier that they serve the rest, as a park's cafe does.
        seen = np.nan_to_num(plots / shapely.area(self.regions)).clip(0, 1) ** 1.5

        features = _features(self.regions, pieces, labelling, likelihoods)
        surveyed = shapely.multipoints(centres(shapes[~shapely.is_missing(shapes)])).convex_hull
        features[~shapely.dwithin(surveyed, self.regions, _SURVEY_MARGIN) & (total == 0)] = np.nan
        self.summary.figures |= {
            "footprints": len(shapes),
            "known_footprints": int((labelling.decided_by == "known").sum()),
            "footprints_in_regions": len(np.unique(footprint)),
            "regions_with_footprints": int((total > 0).sum()),
        }
        return Evidence(
            "buildings",
            likelihoods.fillna(1 / likelihoods.shape[1]),
            seen,
            features,
            self.summary,
            trust=TRUST,
        )


def _pieces(regions: Shapes, tree: shapely.STRtree, rows: Indices) -> pd.DataFrame:
    """The parts that some regions cut footprints into, with the share of the footprint that each is."""
    own, footprints = regions[rows], tree.geometries
    shapely.prepare(own)
    region, footprint = tree.query(own, "intersects")
    region = rows[region]
    cut = ~shapely.contains(regions[region], footprints[footprint])
    shapely.destroy_prepared(own)
    parts = footprints[footprint]
    parts[cut] = shapely.intersection(parts[cut], regions[region[cut]])
    area = shapely.area(parts)
    share = area / shapely.area(footprints[footprint])
    real = (share > 0.5) | (2 * area > _SLIVER * shapely.length(parts))
    return pd.DataFrame(
        {"region": region, "footprint": footprint, "area": area, "share": share, "shape": parts}
    )[real]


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
