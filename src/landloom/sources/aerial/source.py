"""What an aerial image says about each region of a map."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Floats
from landloom.core.crs import require_overlap
from landloom.core.errors import InputError
from landloom.core.evidence import Evidence, Study
from landloom.core.legend import Legend
from landloom.core.summary import Summary
from landloom.encoders.checkpoints import EncoderUnavailable
from landloom.io.rasters import Raster
from landloom.sources.aerial import uses
from landloom.sources.aerial.builtup.design import CREDIT
from landloom.sources.aerial.builtup.detect import METHOD, open_network
from landloom.sources.aerial.builtup.regions import measure_builtup, plan_windows
from landloom.sources.aerial.embedding import pool_regions
from landloom.sources.aerial.options import CLASSES, AerialOptions
from landloom.sources.aerial.pictures import shows_colour
from landloom.sources.aerial.reading import COARSEST_M, RGB, TRAINED_M, open_aerial

TRUST = 0.8  # a use that is seen from above can differ from the use inside
BUILDINGS = ("houses", "apartments", "shops", "offices", "works", "campus", "worship")
UNBUILT = ("golf", "beach", "fields", "forest", "water", "bare")
NETWORK_WEIGHT = 0.7  # so the built-up network can shift the odds of a use by a factor of about 3
SATELLITE_M = 15  # pixels from which a parcel has nothing of its own to show


class AerialSource:
    """Gives each region its use from a colour image, and from any image its built-up share and features."""

    def __init__(self, options: AerialOptions, study: Study) -> None:
        self.options, self.study = options, study
        self.summary = Summary(METHOD, credits=[CREDIT])
        aerial = open_aerial(options, self.summary, located=True, coarsest_m=SATELLITE_M)
        self.aerial, self.pixel_m = replace(aerial, find_collars=True), max(aerial.pixel_metres)
        grid, name = self.aerial.grid, self.aerial.raster.name
        require_overlap(grid, study.regions, name)
        shapes = grid.shapes_in_pixels(study.regions)
        self.shapes = shapely.clip_by_rect(shapes, 0, 0, grid.width, grid.height)
        if not len(members := np.flatnonzero(shapely.area(self.shapes) > 0)):
            raise InputError(f"{name} does not overlap any region. Check the CRSs.")
        self.windows = plan_windows(self.aerial, self.shapes, members) if self.pixel_m <= COARSEST_M else []
        self.in_colour = shows_colour(self.aerial, self.shapes[members])
        open_network(options.model, "cpu" if study.run.scheduler else study.run.device)

    @property
    def classes(self) -> list[str]:
        """The classes that it can give from this image."""
        if not (self.in_colour and self.shows_uses) or self.options.method == "paper":
            return list(CLASSES)
        described = [name for name, entry in self.study.legend.classes.items() if entry.overhead]
        return [*CLASSES, *uses.vocabulary(), *described]

    def evidence(self) -> Evidence:
        """Run the networks over the parts of the image that hold regions."""
        study, name = self.study, self.aerial.raster.name
        features, seen = measure_builtup(
            self.aerial, study.regions, self.shapes, self.windows, self.options, study.run
        )
        # The share follows the user's votes; the probability keeps the network's doubt.
        built = ((features.builtup_share + features.builtup_probability) / 2).fillna(0.5).clip(0, 1)
        likelihoods = pd.DataFrame({"built_up": built, "open": 1 - built})
        found = Evidence(
            "aerial", likelihoods, seen, features, self.summary, trust=TRUST, backdrop=self._backdrop()
        )
        if self.windows and not seen.any():
            self.summary.note(f"{name} has nothing but nodata where the regions are.")
            return found
        if not self.shows_uses:
            self._note_no_uses(f"{name} has pixels of {self.pixel_m:.1f} m, too coarse to show uses.")
        elif not self.in_colour:
            self._note_no_uses(f"{name} is gray, and uses need colour.")
        if self.in_colour and self.options.method != "paper":
            try:
                return self._with_encoder(found)
            except EncoderUnavailable as error:
                self._note_no_uses(f"{error} The aerial image was read without it.")
        return found

    @property
    def shows_uses(self) -> bool:
        """Whether the pixels are fine enough."""
        return self.pixel_m <= 1.05 * TRAINED_M

    def _note_no_uses(self, cause: str) -> None:
        if self.windows:
            self.summary.note(f"{cause} It tells only built-up land from open land.")
        else:
            self.summary.note(f"{cause} It can only add features to known labels. Try it as --image.")

    def _with_encoder(self, found: Evidence) -> Evidence:
        legend, run = self.study.legend, self.study.run
        model = uses.UseModel.for_legend(legend, run)
        pooled = pool_regions(self.aerial, self.shapes, model.projection, run, self.summary)
        self.summary.method = f"Patches of SigLIP 2 pooled by region; {METHOD}"
        self.summary.credit(uses.CREDIT)
        chances = model.predict_proba(pooled.projected)
        parts = [pooled.colours, np.log(chances + 1e-4).add_prefix("use_"), model.features(pooled.projected)]
        found = replace(found, features=pd.concat([found.features, *parts], axis=1))
        # A legend that knows only built-up and open land gets those.
        if not self.shows_uses or len(_builtup_only(legend)) == len(legend.classes):
            return found
        likelihoods = _combined(chances.fillna(1), found.likelihoods["built_up"].to_numpy(), legend)
        return replace(
            found, likelihoods=likelihoods, coverage=found.coverage * chances.notna().all(axis=1).to_numpy()
        )

    def _backdrop(self) -> Raster:
        raster, names = self.aerial.raster, dict(zip(self.aerial.bands, RGB, strict=False))
        if len(names) < len(RGB):
            return raster
        return replace(raster, descriptions=tuple(names.get(band, "") for band in range(raster.count)))


def _builtup_only(legend: Legend) -> dict[str, set[str]]:
    """The classes that name no use, each with those of `built_up` and `open` that it does name."""
    means = {name: set(entry.means.get("aerial", ())) for name, entry in legend.classes.items()}
    return {
        name: means[name]
        for name, entry in legend.classes.items()
        if not entry.overhead and means[name] <= set(CLASSES)
    }


def _combined(chances: pd.DataFrame, built: Floats, legend: Legend) -> pd.DataFrame:
    """Favour the uses that agree with the built-up network."""
    buildings, unbuilt = chances.columns.isin(BUILDINGS), chances.columns.isin(UNBUILT)
    agreement = 0.5 + np.outer(built - 0.5, buildings.astype(int) - unbuilt)
    weighted = chances * (1 - NETWORK_WEIGHT + NETWORK_WEIGHT * agreement)
    # A class that is only said to be built-up, or open, is as likely as the average use of that kind.
    kinds = {
        "built_up": weighted.loc[:, buildings].mean(axis=1),
        "open": weighted.loc[:, unbuilt].mean(axis=1),
    }
    for name, named in _builtup_only(legend).items():
        if named and name not in weighted:
            weighted[name] = sum(kinds[kind] for kind in named) / len(named)
    return weighted.div(weighted.sum(axis=1), axis=0)
