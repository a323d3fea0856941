"""A place's building stock: all that the models are told of its footprints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats, Mask, Shapes
from landloom.sources.buildings.landmarks import STREETS, Landmarks, distances

_ON_FOOTPRINT = 4.0  # metres outside a footprint at which a point of interest still belongs to it


@dataclass(frozen=True)
class Stock:
    """A row for each footprint, and the landmarks among them."""

    shapes: Shapes
    """None where a footprint cannot be measured, or repeats another."""
    xy: Floats
    """Their centres."""
    features: pd.DataFrame
    floors: Floats
    kinds: pd.Series | None
    """Each footprint's kind of use by its tags. None where tags are not read."""
    landmarks: Landmarks

    def log_distances(self, landmarks: Landmarks, kinds: tuple[str, ...], rank: int = 1) -> dict[str, Floats]:
        """How far each footprint's wall is from its `rank`-th nearest landmark of each kind."""
        half_width = self.features["box_width"].to_numpy() / 2
        return {
            f"to_{kind}_{rank}": np.log(np.maximum(metres - half_width, 0) + 5).astype(np.float32)
            for kind, metres in distances(self.xy, landmarks, kinds, rank).items()
        }

    @cached_property
    def street_features(self) -> pd.DataFrame:
        """The distance to each kind of street, and to enough of some kinds to tell how dense they are."""
        dense = self.log_distances(self.landmarks, ("street", "service_road", "main_road"), 20)
        return pd.DataFrame(self.log_distances(self.landmarks, STREETS) | dense)

    @cached_property
    def floor_features(self) -> pd.DataFrame:
        """The floors, and how tall the building is for its width."""
        slimness = np.log(self.floors**2 / self.features["area_m2"].to_numpy())
        return pd.DataFrame({"log_floors": np.log(self.floors), "slimness": slimness}, dtype=np.float32)

    @property
    def all_features(self) -> pd.DataFrame:
        """The features of shape, streets and floors."""
        return pd.concat([self.features, self.street_features, self.floor_features], axis=1)

    def holding(self, kinds: list[str]) -> Mask:
        """Which footprints are the nearest to a point of interest of one of these kinds."""
        holds = np.zeros(len(self.shapes), bool)
        if points := [self.landmarks[kind] for kind in kinds if kind in self.landmarks]:
            holds[self.tree.query_nearest(shapely.points(np.vstack(points)), _ON_FOOTPRINT)[1]] = True
        return holds

    @cached_property
    def tree(self) -> shapely.STRtree:
        """A spatial index of `shapes`."""
        return shapely.STRtree(self.shapes)
