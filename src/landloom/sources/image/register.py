"""Put an image in its true place: tie points, a polynomial, a grid, and resampling."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window
from threadpoolctl import threadpool_limits

from landloom.core.arrays import Floats, Singles
from landloom.core.crs import require_crs
from landloom.core.errors import InputError, listed
from landloom.core.options import Run, name_of
from landloom.core.summary import Summary
from landloom.io.grids import Grid
from landloom.io.tables import find_column, require_column, to_numbers
from landloom.io.vectors import read_rows
from landloom.io.warp import Resampling, centres, sample
from landloom.sources.image.matching import TOLERANCE, Gray, find_tie_points
from landloom.sources.image.options import RegisterOptions
from landloom.sources.image.polynomial import Polynomial, find_inliers, is_determined, term_count
from landloom.sources.image.scene import Scene

_MATCHED_BANDS = ("red", "nir", "green", "swir1", "blue")
_PICKED_TOLERANCE = 1.5  # pixels; people do not click more finely
_WORST_RMSE = 1.0
MAX_POINTS = 10_000
_COLUMNS = {
    "column": ("column", "col", "pixel", "sample", "sourceX", "pixelX"),
    "row": ("row", "line", "sourceY", "pixelY"),
    "x": ("x", "mapX", "easting", "lon", "longitude"),
    "y": ("y", "mapY", "northing", "lat", "latitude"),
}


@dataclass(frozen=True)
class Registration:
    """A scene, the grid to put it on, the polynomial from x and y to its pixels, and the tie points."""

    scene: Scene
    grid: Grid
    warp: Polynomial
    points: pd.DataFrame

    def read(self, resampling: Resampling, window: Window) -> Singles:
        """Resample the stored values for a window of `grid`."""
        read = partial(self.scene.read, names=list(self.scene.bands), stored=True)
        shown = self.warp(*self.grid.to_map(*centres(window)))
        return sample(read, self.scene.grid.shape, *shown, resampling)


def register(
    scene: Scene, reference: Scene | None, options: RegisterOptions, run: Run, summary: Summary
) -> Registration:
    """Fit the polynomial to the user's tie points, or to those found against the reference."""
    order, picked = options.order, options.points is not None
    if picked:
        crs, true, shown = _read_points(options, scene, reference)
    elif reference is not None:
        scene.require_overlap(reference.grid, reference.name)
        with threadpool_limits(1):  # the patches already fill the cores
            true, shown = find_tie_points(*_grays(scene, reference, options.band), order, run)
        crs, true = scene.grid.crs, np.column_stack(scene.grid.to_map(*true.T))
    else:
        raise InputError(
            "Give an image that is in the right place with --reference, or tie points with --points."
        )

    needed = term_count(order) * (1 if picked else 2)
    kept = np.zeros(len(true), bool)
    if is_determined(true, order):
        kept = find_inliers(true, shown, order, _PICKED_TOLERANCE if picked else TOLERANCE, run.seed)
    advice = "" if picked else " Check that both images show the same ground, or try --band or --points."
    if kept.sum() < needed or not is_determined(true[kept], order):
        raise InputError(
            f"A polynomial of order {order} needs {needed} good tie points spread over {scene.name}, not "
            f"on one line, and there are {len(true)} in all. A lower --order needs fewer.{advice}"
        )
    warp = Polynomial.fit(true[kept], shown[kept], order)
    errors = warp.errors(true, shown)
    rmse = float(np.sqrt(np.mean(errors[kept] ** 2)))
    if rmse > _WORST_RMSE and not picked:
        raise InputError(f"The tie points found in {scene.name} disagree by {rmse:.1f} pixels.{advice}")

    slack = 1 - warp.leverage(true[kept])
    checkable = slack.min() > 1e-6
    summary.method = f"polynomial of order {order}"
    summary.figures |= {
        "tie_points": int(kept.sum()),
        "tie_points_rejected": int((~kept).sum()),
        "rmse_pixels": rmse if checkable else None,
        "left_out_rmse_pixels": float(np.sqrt(np.mean((errors[kept] / slack) ** 2))) if checkable else None,
    }
    if not checkable:
        summary.note("There are no more tie points than the polynomial needs, so its error is unknown.")
    if (np.ptp(shown[kept], axis=0) < np.array([scene.grid.width, scene.grid.height]) / 2).any():
        summary.note("The tie points span under half of the image. Far from them the error is larger.")
    if picked:
        summary.skip_rows("tie points that disagree with the rest", ~kept)
    table = pd.DataFrame(np.column_stack([shown, true]), columns=list(_COLUMNS)).assign(
        error=errors, used=kept
    )
    grid = _choose_grid(scene, reference, crs, Polynomial.fit(shown[kept], true[kept], order))
    return Registration(scene, grid, warp, table)


def _grays(scene: Scene, reference: Scene, band: str | None) -> tuple[Gray, Gray]:
    shared = [name for name in _MATCHED_BANDS if name in scene.bands and name in reference.bands]
    if band is not None and band not in scene.bands:
        raise InputError(f"{scene.name} has no band {band}. It has {listed(scene.bands)}.")
    name = band or next(iter(shared), None)
    first, second = (Gray(s, [name] if name in s.bands else list(s.bands)) for s in (scene, reference))
    return first, second


def _read_points(
    options: RegisterOptions, scene: Scene, reference: Scene | None
) -> tuple[CRS, Floats, Floats]:
    """Give the CRS of the user's tie points, their x and y, and their columns and rows."""
    source: Any = options.points
    name = name_of(source, "The tie points")
    crs: Any = options.crs or (reference or scene).grid.crs
    from_qgis = isinstance(source, Path) and source.suffix.lower() == ".points"
    table = read_rows(source, encoding=options.encoding, most=MAX_POINTS)
    if from_qgis:
        with source.open(encoding="utf-8-sig", errors="replace") as file:
            heading = file.readline()
        crs = heading.removeprefix("#CRS:").strip() or crs if heading.startswith("#CRS:") else crs
        table = table[table[require_column(table, "enable", name)] == "1"]
    found = {key: find_column(table, *names) for key, names in _COLUMNS.items()}
    if None in found.values():
        raise InputError(f"{name} needs the columns {listed(_COLUMNS)}. It has {listed(table.columns)}.")
    values = np.column_stack([to_numbers(table[column], name) for column in found.values()])
    if len(gaps := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise InputError(f"{name} has an empty cell in row {gaps[0] + 1}.")
    shown, true = values[:, :2], values[:, 2:]
    if from_qgis:
        # QGIS counts rows downwards from 0, or else gives the image's own x and y.
        placed = not scene.grid.transform.is_identity
        shown = np.column_stack(scene.grid.to_pixels(*shown.T)) if placed else shown * (1, -1)
    elif str(found["x"]).lower().startswith("lon") and options.crs is None:
        crs = "EPSG:4326"
    stated = require_crs(crs, None, name)
    if stated.is_projected and not (from_qgis or options.crs) and (np.abs(true) <= (180, 90)).all():
        raise InputError(f"The x and y of {name} look like degrees. Say what they are with --crs.")
    return CRS.from_wkt(stated.to_wkt()), true, shown


def _choose_grid(scene: Scene, reference: Scene | None, crs: CRS, forward: Polynomial) -> Grid:
    """Cover the image where it truly lies, on the reference's pixels if they are of its size."""
    own = scene.grid
    columns, rows = np.meshgrid(np.linspace(0, own.width, 9), np.linspace(0, own.height, 9))
    x, y = forward(columns, rows)
    size = float(np.sqrt(np.hypot(x[4, 8] - x[4, 0], y[4, 8] - y[4, 0]) / own.width))
    size *= float(np.sqrt(np.hypot(x[8, 4] - x[0, 4], y[8, 4] - y[0, 4]) / own.height))
    north_up = Grid(crs, Affine(size, 0, x.min(), 0, -size, y.max()), 0, 0)
    choices = [replace(grid, crs=crs) for grid in ((reference or scene).grid, own) if grid.crs == crs]
    base = next((g for g in choices if abs(abs(g.transform.determinant) ** 0.5 / size - 1) < 0.1), north_up)

    outline = np.reshape(base.to_pixels(x, y), (2, -1))
    edges = np.array([np.floor(outline.min(axis=1) + 0.5), np.ceil(outline.max(axis=1) - 0.5)])
    # An edge near that grid's own takes it, so that the result can be stacked with it.
    theirs = np.array([(0, 0), (base.width, base.height)])
    edges = np.where(np.abs(edges - theirs) <= 0.05 * np.minimum(theirs[1], own.shape[::-1]), theirs, edges)
    (left, top), (right, bottom) = edges.astype(int).tolist()
    if not 0 < (right - left) * (bottom - top) <= 20 * own.width * own.height:
        raise InputError(f"The tie points would stretch {scene.name} out of all shape. Try --order 1.")
    return base.cut(Window(left, top, right - left, bottom - top))
