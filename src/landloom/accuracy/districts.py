"""Each district's class areas, estimated from the sample of the whole map.

A district is a domain of the sample's design. A class's area in it is its mapped area, which is known, plus
the weighted total of the errors that the sample found there: the difference estimator of survey sampling.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from landloom.accuracy.estimates import Z95, Expansion
from landloom.accuracy.options import AssessOptions
from landloom.accuracy.reference import Pairing, Reference
from landloom.accuracy.rows import RowMap
from landloom.accuracy.scores import divide
from landloom.core.arrays import Floats
from landloom.core.crs import to_metric
from landloom.core.errors import InputError, listed
from landloom.core.summary import Summary, plain
from landloom.regions.districts import (
    M2_PER_HA,
    NO_LABEL,
    hectares_by_class,
    read_districts,
    require_shared_ground,
    split_regions,
)

if TYPE_CHECKING:
    from landloom.accuracy.pixels import PixelMap

MIN_UNITS = 10


def domain_areas(
    mapped: pd.Series, part: Floats, units: pd.DataFrame, design: Expansion
) -> tuple[Floats, Floats]:
    """Each class's hectares in one district, and their 95% half-widths.

    `mapped` is the district's hectares by class, and `part` how much of each of the `units` lies in it.
    """
    on_map, on_ground = (
        units[side].to_numpy()[:, None] == mapped.index.to_numpy() for side in ("mapped", "reference")
    )
    errors = on_ground.astype(float) - on_map
    changes, margins = np.array([design.total(part * column) for column in errors.T]).T / M2_PER_HA
    # A district's few units may show no error by luck. So it gets at least its share of the whole map's
    # variance, by its share of each mapped class, and then that of one more error.
    hectares = design.amount / M2_PER_HA
    share = on_map @ np.nan_to_num(divide(mapped.to_numpy(), hectares @ on_map)).clip(max=1)
    variances = share * (1 - design.chance) * hectares**2  # of an error in each unit
    one_more = variances.sum() / max(share @ (design.chance < 1), 1)
    margins = np.hypot(np.maximum(margins, Z95 * np.sqrt(variances @ errors**2)), Z95 * np.sqrt(one_more))
    areas = np.maximum(mapped.to_numpy() + changes, 0)
    return areas * mapped.sum() / areas.sum(), np.minimum(margins, mapped.sum())


class DistrictAreas:
    """What a map says of each district. `estimate` or `count` then adds what a reference says."""

    def __init__(self, source: "RowMap | PixelMap", options: AssessOptions, summary: Summary) -> None:
        self.source, self.summary = source, summary
        if isinstance(source, RowMap):
            if source.shapes is None or not source.has_area:
                raise InputError(f"--by needs a map of polygons or pixels, and {source.name} has no areas.")
            self.outlines: Any = read_districts(options, source.shapes, summary)
            pieces = split_regions(
                source.shapes.where(source.labels.notna() | source.unlabelled), self.outlines, summary
            )
            self.pieces = pieces.assign(
                label=source.labels.to_numpy()[pieces.row], known=source.known[pieces.row]
            )
        else:
            source.require_located()
            self.outlines = read_districts(options, source.grid, summary)
            pieces = source.shares(self.outlines.reset_index(drop=True))
            require_shared_ground(pieces, options)
            hectares = pieces.share * self.outlines.area.to_numpy()[pieces.row] / M2_PER_HA
            names = self.outlines.index[pieces.row]
            self.pieces = pieces.assign(district=names, ha=hectares, label=pieces.reference, known=False)

    def estimate(self, units: pd.DataFrame, design: Expansion, unit: str, reference: Any) -> list[Any]:
        """The table's rows, from a probability sample's `units` and what each stands for by area."""
        table, inside = self._mapped(units), self._units_inside(units, unit, reference)
        beyond = pd.Series()
        if design.beyond and isinstance(
            self.source, RowMap
        ):  # regions larger than any drawn could be anything
            large = self.source.scorable & (self.source.area > units.area.max())
            beyond = self.pieces[large[self.pieces.row]].groupby("district").ha.sum()
        for district, here in inside.groupby("district"):
            if district not in table.index:
                continue
            table.loc[district, "n"] = len(here)
            if len(here) < MIN_UNITS:
                continue
            part = np.bincount(here.unit, here.part, len(units)).astype(float)
            mapped = table.loc[district, "mapped_ha"].drop(NO_LABEL, errors="ignore")
            areas, margins = domain_areas(mapped, part, units, design)
            rows = pd.MultiIndex.from_product([[district], mapped.index])
            table.loc[rows, "area_ha"], table.loc[rows, "area_ha_ci95"] = (
                areas,
                margins + beyond.get(district, 0),
            )
        unsampled = table.index.isin(self.summary.figures["unsampled_strata"], level="class")
        table.loc[unsampled, ["area_ha", "area_ha_ci95"]] = np.nan
        estimated = table.area_ha.notna().groupby("district", sort=False).any()
        if not estimated.all():
            self.summary.note(
                f"Districts with under {MIN_UNITS} of the sample's units have mapped areas but no estimates: "
                f"{listed(estimated.index[~estimated])}. Draw a larger sample, or merge them."
            )
        return _records(table)

    def count(self, pairing: Pairing, design: str | None) -> list[Any]:
        """The table's rows, from a reference that is no sample. Only a census of rows gives true areas."""
        pairs = pairing.pairs
        table = self._mapped(pairs)
        if (
            design == "census"
            and pairing.unit == "rows"
            and not pairs.groupby("row").reference.nunique().gt(1).any()
        ):
            found = self.pieces.merge(pairs[["row", "reference"]].drop_duplicates())
            areas = found.groupby(["district", "reference"]).ha.sum().reindex(table.index, fill_value=0.0)
            counts = found.district.value_counts().reindex(table.index, level="district").fillna(0)
            table = table.assign(n=counts.astype(int), area_ha=areas.where(counts > 0))
            table["area_ha_ci95"] = 0 * table.area_ha
        else:
            self.summary.note(
                "The districts have mapped areas only. True ones need a sample, or --design census with one "
                "label for each region."
            )
        return _records(table)

    def _mapped(self, pairs: pd.DataFrame) -> pd.DataFrame:
        classes, pieces = [*self.source.classes, *pairs.reference.unique()], self.pieces
        mapped, known = (
            hectares_by_class(pieces.assign(ha=pieces.ha * chosen), classes, self.outlines, summary).stack()
            for chosen, summary in ((~pieces.known, self.summary), (pieces.known, Summary()))
        )
        return pd.DataFrame(
            {"n": 0, "mapped_ha": mapped, "area_ha": np.nan, "area_ha_ci95": np.nan, "known_ha": known}
        )

    def _units_inside(self, units: pd.DataFrame, unit: str, reference: Reference) -> pd.DataFrame:
        """Each `unit` (a position) and `district` that meet, with the `part` of the unit that lies there."""
        if unit == "rows":
            return self.pieces.merge(pd.DataFrame({"row": units.row.to_numpy(), "unit": range(len(units))}))
        points = shapely.point_on_surface(
            to_metric(reference.shapes, self.outlines.crs).to_numpy()[units.line]
        )
        district, number = shapely.STRtree(points).query(self.outlines.to_numpy(), "intersects")
        return pd.DataFrame({"unit": number, "district": self.outlines.index[district], "part": 1.0})


def _records(table: pd.DataFrame) -> list[Any]:
    return list(plain(table.reset_index().to_dict("records")))
