"""What the learned model knows of a footprint: its shape, its neighbours, its block and its district.

Nothing here depends on where the place is, or on anything but the footprints.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from landloom.core.arrays import Array, Floats, Singles, as_complex
from landloom.regions.neighbours import Neighbours

TOUCHING = 0.3
"""Footprints within this many metres share a wall."""
SHED_AREA = 40.0
"""Square metres below which a building is seldom a home or a business of its own."""

FEWEST_TO_RANK = 500
"""With fewer main buildings, ranks describe a street or an estate, and not a place."""

_STEPS = (1, 4, 16, 48)
_DENSITY_SCALES = (150, 500)  # metres
_LARGEST_IN_DENSITY = 3000.0  # square metres, so that one factory does not make a town centre
Columns = Iterator[tuple[str, Array]]


def describe(measures: pd.DataFrame, neighbours: Neighbours, xy: Floats) -> pd.DataFrame:
    """Every feature of every footprint, whose centres are `xy`, as singles. An unmeasured row is NaN."""
    table = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for group in (_shape(measures), _adjacent(measures, neighbours), _blocks(measures, neighbours)):
            table.update({name: values.astype(np.float32) for name, values in group})
        table.update({name: values.astype(np.float32) for name, values in _district(table, neighbours)})
        table.update({name: values.astype(np.float32) for name, values in _density(table["area_m2"], xy)})
    unmeasured = measures["area_m2"].isna().to_numpy()
    for values in table.values():
        values[unmeasured | np.isinf(values)] = np.nan
    return pd.DataFrame(table, copy=False)


def is_wide(name: str) -> bool:
    """Whether a feature describes a whole district, and so mostly tells one town from another."""
    return name.endswith(tuple(f"_{step}" for step in _STEPS[2:]))


def planes_of(features: pd.DataFrame, names: list[str], rows: Any = slice(None)) -> Singles:
    """Some features of some rows, in the layout that `Trees` takes: (features, rows)."""
    return np.ascontiguousarray(
        features.iloc[rows].to_numpy(np.float32).T[features.columns.get_indexer(names)]
    )


class Ranking:
    """Turns features into ranks within a place, since what counts as large differs between places."""

    def __init__(self, features: pd.DataFrame, names: list[str]) -> None:
        # Some surveys draw every shed and some none, so sheds must not move the ranks.
        main = np.flatnonzero(features["area_m2"] > SHED_AREA) if names else np.arange(0)
        self.names, levels = names, np.linspace(0, 1, 65)[1:-1]
        self.steps = []
        for plane in np.sort(planes_of(features, names, main[:: len(main) // 50_000 + 1])):
            real = plane[~np.isnan(plane)]
            places = np.arange(len(real))
            self.steps.append(np.interp(levels * places[-1], places, real) if len(real) else real)

    def planes(self, features: pd.DataFrame, plain: list[str], rows: Any = slice(None)) -> Singles:
        """Some rows' `plain` features, and then the ranks of the others, from 0 to 63."""
        planes = planes_of(features, [*plain, *self.names], rows)
        for steps, plane in zip(self.steps, planes[len(plain) :], strict=True):
            np.copyto(plane, np.searchsorted(steps, plane), where=~np.isnan(plane))
        return planes


def _shape(measures: pd.DataFrame) -> Columns:
    for name in measures.columns.drop("orientation"):
        yield name, measures[name].to_numpy()
    yield "elongation", (measures["box_length"] / measures["box_width"]).to_numpy()
    yield "slenderness", (measures["centre_length"] / measures["effective_width"]).to_numpy()
    yield "corner_spacing", (measures["perimeter"] / (1 + measures["corners"])).to_numpy()


def _adjacent(measures: pd.DataFrame, neighbours: Neighbours) -> Columns:
    """How a footprint sits among those whose Voronoi cells meet its own."""
    row, other, pair = neighbours.both_ways()
    gap, facing = neighbours.gap[pair], neighbours.facing[pair] + 0.1
    area, perimeter, width, length, angle = (
        measures[name].to_numpy()
        for name in ("area_m2", "perimeter", "box_width", "box_length", "orientation")
    )
    touching = gap < TOUCHING

    def total(values: Any) -> Any:
        return np.bincount(row, np.nan_to_num(values), neighbours.count)

    def most(values: Floats) -> Floats:
        found = np.full(neighbours.count, np.nan)
        np.fmax.at(found, row, values)
        return found

    faced, shared = total(facing), total(facing * touching)
    yield "neighbours", total(np.minimum(facing / 2, 1))
    yield "touching", total(touching * np.minimum(facing / 2, 1))
    yield "party_wall", shared / perimeter
    yield "free_wall", perimeter - shared
    yield "enclosed", faced / perimeter
    yield "nearest", np.maximum(-most(-gap), TOUCHING)
    yield "nearest_apart", -most(np.where(touching, np.nan, -gap))
    yield "mean_gap", total(facing * gap) / faced
    yield "open_gap", total(facing * gap) / (faced - shared)
    yield "close_share", total(facing * (gap < 8)) / perimeter
    yield "far_share", total(facing * (gap > 25)) / faced
    ground = area + total(facing * gap) / 2 + 50 * np.maximum(0.8 * perimeter - faced, 0)
    yield "ground", ground
    yield "coverage", area / ground
    yield "largest_neighbour", most(area[other])
    yield "to_largest_neighbour", area / most(area[other])
    yield "to_largest_close", area / most(np.where(gap < 10, area[other], np.nan))
    yield "largest_touching", most(np.where(touching, area[other], np.nan))
    yield "outbuildings", total((area[other] < SHED_AREA) * (gap < 20) * np.minimum(facing / 2, 1))
    # Neighbouring homes are often copies of one plan, which other buildings seldom are.
    unlike = np.abs(np.log(width[row] / width[other])) + np.abs(np.log(length[row] / length[other]))
    yield "nearest_likeness", -most(-unlike)
    yield "likeness", total(facing * np.exp(-unlike / 0.25)) / faced
    yield "same_width", total(facing * (np.abs(np.log(width[row] / width[other])) < 0.08)) / faced
    yield "alignment", total(facing * np.cos(np.radians(4 * (angle[row] - angle[other])))) / faced


def _blocks(measures: pd.DataFrame, neighbours: Neighbours) -> Columns:
    """The groups that footprints form: by shared walls, and across gaps narrower than a street."""
    area = np.nan_to_num(measures["area_m2"].to_numpy())
    for name, widest in (("row", TOUCHING), ("block", 7.0)):
        _, group = connected_components(
            neighbours.links(np.tile(neighbours.gap < widest, 2)) > 0, directed=False
        )
        count, built = np.bincount(group)[group], np.bincount(group, area)[group]
        typical = np.bincount(group, area**2)[group] / built
        yield f"{name}_count", count
        yield f"{name}_area", built
        yield f"{name}_share", area / built
        yield f"{name}_typical", typical
        yield f"{name}_evenness", built / count / typical
        yield f"{name}_relative", area / typical


def _district(own: dict[str, Singles], neighbours: Neighbours) -> Columns:
    """Averages over ever wider surroundings, by a random walk from neighbour to neighbour."""
    area = own["area_m2"]
    spread = {
        "size": np.log(area),
        "size_squared": np.log(area) ** 2,
        "area": area,
        "ground": own["ground"],
        "width": own["effective_width"],
        "small": area < SHED_AREA,
        "large": area > 600,
        **{name: own[name] for name in ("party_wall", "likeness", "squareness", "convexity", "alignment")},
        "gap": np.log1p(own["mean_gap"]),
    }
    row, _, pair = neighbours.both_ways()
    weight = np.sqrt(neighbours.facing[pair]) / (10 + neighbours.gap[pair]) + 1e-4
    weight /= np.bincount(row, weight, neighbours.count)[row]
    walk = neighbours.links(weight.astype(np.float32))
    values = np.column_stack([np.isfinite(area), *spread.values()]).astype(np.float32)
    values[~np.isfinite(values)] = 0
    for step in range(1, _STEPS[-1] + 1):
        values = walk @ values
        if step in _STEPS:
            mean = dict(zip(spread, values[:, 1:].T / values[:, 0], strict=True))
            mean["variety"] = mean.pop("size_squared") - mean["size"] ** 2
            mean["coverage"] = mean["area"] / mean.pop("ground")
            mean["relative_size"] = spread["size"] - mean["size"]
            mean["relative_width"] = spread["width"] / mean["width"]
            yield from ((f"{name}_{step}", column) for name, column in mean.items())


def _density(area: Singles, xy: Floats) -> Columns:
    """The built share of the ground under a Gaussian kernel, and its rank, which is high in a centre."""
    rows = np.flatnonzero(np.isfinite(area) & np.isfinite(xy[:, 0]))
    built, xy = np.minimum(area[rows], _LARGEST_IN_DENSITY).astype(float), xy[rows]
    for scale in _DENSITY_SCALES:
        # Footprints are gathered into cells, so that the work does not grow with how dense they are.
        cell = pd.factorize(as_complex(xy // (scale / 2)))[0]
        mass = np.bincount(cell, built)
        middles = np.column_stack([np.bincount(cell, built * axis) / mass for axis in xy.T])
        first, second = KDTree(middles).query_pairs(2.5 * scale, output_type="ndarray").T
        kernel = np.exp(-((middles[first] - middles[second]) ** 2).sum(axis=1) / (2 * scale**2))
        near = mass + sum(
            np.bincount(a, kernel * mass[b], len(mass)) for a, b in ((first, second), (second, first))
        )
        share = pd.Series(near[cell] / (2 * np.pi * scale**2), index=rows).reindex(range(len(area)))
        yield f"log_density_{scale}m", np.log(share.to_numpy() + 1e-3)
        rankable = (area > SHED_AREA).sum() >= FEWEST_TO_RANK
        yield f"centrality_{scale}m", share.rank(pct=True).to_numpy() if rankable else np.full(len(area), 0.5)
