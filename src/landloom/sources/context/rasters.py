"""A raster as a context layer: the share of each class, or the mean and spread of each band."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.crs import require_overlap
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.io.classes import read_classes
from landloom.io.rasters import Raster, open_raster
from landloom.regions.zonal import class_areas, zonal_statistics
from landloom.sources.context.options import ContextOptions


@dataclass(frozen=True)
class RasterLayer:
    """A raster, the `names` of its codes, and whether its values count as codes, measures or both."""

    raster: Raster
    names: dict[int, str]
    has_codes: bool
    has_measures: bool

    @classmethod
    def open(cls, options: ContextOptions, regions: Any) -> "RasterLayer":
        """Open the raster, and stop if it misses the regions."""
        raster = open_raster(options.path, options.crs)
        require_overlap(raster.grid, regions, raster.name)
        if options.kind == "measure":
            if options.means:
                raise InputError(f"{raster.name} is said to be a measure, so it cannot have `means`.")
            return cls(raster, {}, False, True)
        names = {code: entry.name for code, entry in read_classes(raster).items()}
        if names or options.means or options.kind:
            return cls(raster, names, True, False)
        # Where nothing says which it is, whole numbers are offered to the learners both ways.
        whole = raster.count == 1 and not np.nansum(raster.sample(0) % 1)
        return cls(raster, {}, whole, True)

    def overlay(self, regions: Any, run: Run) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `region`, `code`, `value` and `share` of each class found, and measures, NaN off the raster."""
        pairs = pd.DataFrame({"region": np.empty(0, np.intp), "code": [], "share": []})
        measures = pd.DataFrame(index=range(len(regions)))
        if self.has_codes:
            pairs = class_areas(regions, self.raster, run).drop(columns="pixels")
            measures["covered"] = pairs.groupby("region")["share"].sum().clip(upper=1)
        if self.has_measures:
            bands = range(self.raster.count)
            zonal = zonal_statistics(regions, self.raster.grid, self.raster.read, len(bands), run)
            measures[[f"mean_{band + 1}" for band in bands]] = zonal.mean
            measures[[f"std_{band + 1}" for band in bands]] = zonal.std
        pairs = pairs[pairs["share"] > 1e-4]
        texts = {code: f"{code:.17g}" for code in pairs["code"].unique()}
        values = {code: self.names.get(code, text) for code, text in texts.items()}
        return pairs.assign(code=pairs["code"].map(texts), value=pairs["code"].map(values)), measures
