"""A class raster: its class areas, its labels at points, and how a reference is matched to it."""

import zlib
from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.accuracy import tallies
from landloom.accuracy.options import MapOptions
from landloom.accuracy.reference import Pairing, Reference, are_polygons, in_metres, places
from landloom.compute.tiles import plan_tiles
from landloom.compute.workers import run_tasks
from landloom.core.crs import require_crs, require_overlap
from landloom.core.errors import InputError
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io.classes import read_classes
from landloom.io.rasters import open_raster
from landloom.io.vectors import repair_polygons

TILE = 1024
PAPER_BLOCK = 64
CHECKED_TILES = 8


class PixelMap:
    """A raster of class codes. A code with no name goes by its number."""

    def __init__(self, source: Any, options: MapOptions, summary: Summary, run: Run) -> None:
        self.raster = open_raster(source, options.crs, located=False)
        self.grid, self.name, self.summary, self.run = self.raster.grid, self.raster.name, summary, run
        if self.raster.count - self.raster.colours.count("alpha") != 1:
            raise InputError(f"{self.name} has {self.raster.count} bands, but a class raster has one.")
        self.codes = {code: entry.name for code, entry in read_classes(self.raster).items()}
        self.classes = list(dict.fromkeys(self.codes.values()))
        self.windows = [tile.window for tile in plan_tiles(self.grid.shape, TILE)]
        self._census: pd.DataFrame | None = None

    def names(self, codes: pd.Series) -> pd.Series:
        """The class of each code; NA for nodata."""
        found = [int(code) for code in codes.dropna().unique()]
        return codes.map({code: self.codes.get(code, str(code)) for code in found}).astype("str")

    def census(self) -> pd.DataFrame:
        """The `count` and `area` of each `code`, and its class `mapped`, in each `tile`."""
        if self._census is None:
            count = partial(tallies.tally_tile, self.raster)
            table = tallies.as_table(list(run_tasks(count, self.windows, self.run, label="Counting pixels")))
            if table.empty:
                raise InputError(f"{self.name} holds nothing but nodata.")
            self._census = table.assign(code=table.mapped, mapped=self.names(table.mapped))
        return self._census

    def checksum(self) -> str:
        """A checksum of the raster's size, position and codes, in some evenly spread tiles."""
        total = zlib.crc32(np.array([*self.grid.shape, *self.grid.transform[:6]], np.float32).tobytes())
        for number in np.unique(np.linspace(0, len(self.windows) - 1, CHECKED_TILES).round().astype(int)):
            plane = tallies.read_plane(self.raster, self.windows[number])
            rows = plane.position[:: 4 if len(self.windows) > CHECKED_TILES else 1]
            total = zlib.crc32(np.nan_to_num(plane.codes, nan=-1).astype(float)[rows].data, total)
        return f"{total:08x}"

    def strata(self) -> pd.DataFrame:
        """The count and the area of each class's pixels."""
        return self.census().groupby("mapped")[["count", "area"]].sum(min_count=1)

    def draw(self, counts: pd.Series, rng: np.random.Generator) -> gpd.GeoDataFrame:
        """Draw so many pixels of each class at random, and give their centres and `stratum`, shuffled."""
        wanted = []
        for name, held in self.census().groupby("mapped"):
            ends = held["count"].cumsum().to_numpy()
            ranks = rng.choice(ends[-1], counts[name], replace=False)
            chosen = np.searchsorted(ends, ranks, side="right")
            wanted.append(held.iloc[chosen].assign(from_end=ends[chosen] - ranks))
        picks = pd.concat(wanted)
        code, from_end = picks.code.to_numpy(), picks.from_end.to_numpy()
        columns, rows = np.empty((2, len(picks)))
        for number, here in picks.groupby("tile").indices.items():
            window = self.windows[number]
            plane = tallies.read_plane(self.raster, window)
            for one in np.unique(code[here]):
                same = here[code[here] == one]
                row, column = np.divmod(
                    np.flatnonzero(tallies.pixels_of(plane, one))[-from_end[same]], window.width
                )
                columns[same], rows[same] = window.col_off + column + 0.5, window.row_off + row + 0.5
        centres = shapely.points(*self.grid.to_map(columns, rows))
        points = gpd.GeoDataFrame(
            {"stratum": picks.mapped.to_numpy()}, geometry=centres, crs=self.grid.crs.to_wkt()
        )
        return points.iloc[rng.permutation(len(points))].reset_index(drop=True)

    def labels_at(self, shapes: gpd.GeoSeries) -> pd.DataFrame:
        """The class `mapped`, and the `area`, of the pixel under each shape."""
        points = shapely.point_on_surface(self.grid.shapes_in_pixels(shapes))
        column, row = np.floor(shapely.bounds(points)[:, :2]).T
        on = (column >= 0) & (column < self.grid.width) & (row >= 0) & (row < self.grid.height)
        cells = pd.DataFrame({"column": column, "row": row})[on].astype(int)
        codes, area = np.full((2, len(shapes)), np.nan)
        for _, near in cells.groupby([cells.row // TILE, cells.column // TILE]):
            (left, top), (right, bottom) = near.min(), near.max()
            plane = tallies.read_plane(
                self.raster, self.grid.window.from_slices((top, bottom + 1), (left, right + 1))
            )
            codes[near.index] = plane.codes[plane.position[near.row - top, near.column - left]]
        area[on] = tallies.pixel_areas(self.grid, column[on], row[on])
        return pd.DataFrame({"mapped": self.names(pd.Series(codes)), "area": area})

    def shares(self, polygons: gpd.GeoSeries) -> pd.DataFrame:
        """The `share` of each polygon (`row`) that each class (`reference`) covers."""
        from landloom.regions.zonal import class_areas

        areas = class_areas(polygons, self.raster, self.run)
        areas = areas.assign(reference=self.names(areas.code)).rename(columns={"region": "row"})
        return areas.groupby(["row", "reference"], as_index=False).share.sum()

    def require_overlap(self, placed: Any, name: str) -> None:
        """Stop, giving both extents, unless shapes or a grid meet the raster."""
        self.require_located()
        require_overlap(self.grid, placed, self.name, other=name)

    def require_located(self) -> None:
        """Stop unless the raster says where its pixels are."""
        if self.grid.transform.is_identity:
            raise InputError(
                f"{self.name} does not say where its pixels are, so it can only be compared with a raster "
                "of the same size."
            )
        require_crs(self.grid.crs, None, self.name)

    def pair(self, reference: "Reference | PixelMap", block: int | None = None) -> Pairing:
        """Match a reference to the pixels, and leave out nodata."""
        if isinstance(reference, PixelMap):
            return self._against_raster(
                reference, block or (PAPER_BLOCK if "built_up" in self.classes else None)
            )
        if reference.shapes is None:
            raise InputError(f"{reference.name} needs shapes, or lon and lat, to be compared with a raster.")
        self.require_overlap(reference.shapes, reference.name)
        shapes = in_metres(reference.shapes)
        if polygons := are_polygons(shapes):
            shapes = repair_polygons(shapes, Summary())
        keys = places(shapes.to_numpy())
        used = reference.labels.notna() & ~reference.repeats(keys, self.summary)
        if polygons:
            pairs = self._under_polygons(shapes.where(used), keys)
        else:
            pairs = self.labels_at(reference.shapes.where(used)).assign(count=1, line=reference.labels.index)
        pairs = pairs.assign(reference=reference.labels.to_numpy()[pairs.line])
        pairs = pairs.dropna(subset=["mapped", "reference"])
        missed = np.setdiff1d(used.index[used], pairs.line)
        self.summary.skip_rows("reference rows off the map or on nodata", missed)
        return Pairing(pairs, "pixels" if polygons else "points")

    def _under_polygons(self, polygons: gpd.GeoSeries, keys: pd.DataFrame) -> pd.DataFrame:
        """Count pixels by their centres. A polygon that holds none counts for its share of one."""
        from landloom.regions.zonal import shapes_by_tile

        shapes = self.grid.shapes_in_pixels(polygons)
        # Where polygons overlap, the last has the pixel. That is the smallest, whatever the rows' order.
        order = np.lexsort((keys.y, keys.x, -keys["size"]))
        by_tile = (
            (window, order[np.sort(some)]) for window, some in shapes_by_tile(shapes[order], self.grid, TILE)
        )
        tasks = [(window, shapes[lines], lines) for window, lines in by_tile]
        tiles = list(
            run_tasks(partial(tallies.tally_polygons, self.raster), tasks, self.run, label="Comparing")
        )
        whole = (
            tallies.as_table(tiles).astype({"line": int})
            if tiles
            else pd.DataFrame({"line": [], "mapped": []}, dtype=int)
        )
        share = shapely.area(shapes)
        small = np.setdiff1d(np.flatnonzero(share < 1), whole.line)
        under = self.labels_at(polygons.iloc[small])
        under = under.assign(count=share[small], area=under.area * share[small], line=small)
        return pd.concat([whole.assign(mapped=self.names(whole.mapped)), under])

    def _against_raster(self, truth: "PixelMap", block: int | None) -> Pairing:
        aligned = self.grid == truth.grid
        if self.grid.lies_on(truth.grid):
            aligned = True
            self.summary.note("A raster is not georeferenced, so the two were compared pixel for pixel.")
        elif not aligned:
            self.require_located()
            truth.require_overlap(self.grid, self.name)
        windows = [tile.window for tile in plan_tiles(self.grid.shape, TILE - TILE % (block or 1))]
        count = partial(tallies.tally_rasters, self.raster, truth.raster, aligned, block)
        tables = []
        for tiles in zip(*run_tasks(count, windows, self.run, label="Comparing"), strict=True):
            table = tallies.as_table(tiles).groupby(["mapped", "reference"], as_index=False).sum(min_count=1)
            tables.append(
                table.assign(mapped=self.names(table.mapped), reference=truth.names(table.reference))
            )
        if block:
            self.summary.figures["block_size"] = block
        return Pairing(tables[0], "pixels", tables[1] if block else None)
