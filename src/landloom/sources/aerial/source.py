"""What an aerial image says about each region of a map."""

from functools import partial

import numpy as np
import pandas as pd
from rasterio.windows import Window
from scipy import ndimage

from landloom.core.arrays import Singles
from landloom.core.crs import require_overlap
from landloom.core.evidence import Evidence, Study
from landloom.core.summary import Summary
from landloom.regions.zonal import zonal_statistics
from landloom.sources.aerial.builtup.design import CELL, CREDIT
from landloom.sources.aerial.builtup.detect import (
    METHOD,
    Cells,
    check_area,
    detect,
    open_network,
    window_around,
)
from landloom.sources.aerial.options import AerialOptions
from landloom.sources.aerial.reading import open_aerial

NEARBY_M = 200
TRUST = 0.8  # an image shows cover, which is only a hint of use


class AerialSource:
    """Gives each region its built-up share, and features of its roofs, texture and surroundings."""

    def __init__(self, options: AerialOptions, study: Study) -> None:
        self.options, self.study = options, study
        self.summary = Summary(METHOD, credits=[CREDIT])
        self.aerial = open_aerial(options, self.summary, located=True)
        grid, name = self.aerial.grid, self.aerial.raster.name
        require_overlap(grid, study.regions, name)
        self.area = window_around(grid.shapes_in_pixels(study.regions), grid)
        check_area(self.aerial, self.area)
        open_network(options.model, "cpu" if study.run.scheduler else study.run.device)

    def evidence(self) -> Evidence:
        """Run the network over the part of the image that holds the regions."""
        regions, run = self.study.regions, self.study.run
        cells = detect(self.aerial, self.options, run, self.area)
        found = zonal_statistics(regions, cells.grid, partial(_layers, cells), 5, run.local)
        gray = zonal_statistics(regions, self.aerial.grid, self.aerial.read, 1, run)
        seen = gray.covered[:, 0] * np.isfinite(found.mean[:, 0])
        share, probability, roofs, nearby_share, nearby_roofs = found.mean.T
        brightness = np.maximum(gray.mean[:, 0], 1e-9)
        features = pd.DataFrame(
            {
                "builtup_share": share,
                "roof_cover": roofs,
                "contrast": gray.std[:, 0] / brightness,
                # Relative to the other regions, so that it does not depend on the sensor.
                "brightness": brightness / (np.median(brightness[seen > 0]) if seen.any() else 1),
                "builtup_probability": probability,
                "roof_cover_spread": found.std[:, 2],
                "builtup_share_nearby": nearby_share,
                "roof_cover_nearby": nearby_roofs,
            }
        )
        features.loc[seen == 0] = np.nan
        # The share follows the user's votes; the probability keeps the network's doubt.
        built = np.where(seen > 0, (share + probability) / 2, 0.5).clip(0, 1)
        likelihoods = pd.DataFrame({"built_up": built, "open": 1 - built})
        return Evidence("aerial", likelihoods, seen, features, self.summary, trust=TRUST)


def _layers(cells: Cells, window: Window) -> Singles:
    """Built-up, probability and roof cover, then the first and the last averaged over the surroundings."""
    reach = NEARBY_M // CELL // 2
    top, left = max(window.row_off - reach, 0), max(window.col_off - reach, 0)
    cut = np.s_[top : window.row_off + window.height + reach, left : window.col_off + window.width + reach]
    valid = cells.valid[cut] > 0
    own = np.array([cells.margin[cut] > 0, cells.probability[cut], cells.roofs[cut], valid], np.float32)
    sums = ndimage.uniform_filter(own[[0, 2, 3]], 2 * reach + 1, mode="constant", axes=(1, 2))
    layers = np.where(valid, [*own[:3], *(sums[:2] / np.maximum(sums[2], 1e-6))], np.nan)
    inner = layers[:, window.row_off - top :, window.col_off - left :]
    return inner[:, : window.height, : window.width].astype(np.float32)
