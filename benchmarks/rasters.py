"""Zonal statistics beside exactextract, and reading onto another grid beside GDAL's WarpedVRT.

    pip install exactextract; python benchmarks/rasters.py

Times are CPU seconds on one thread, after a first call that compiles the kernels.
"""

import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from affine import Affine
from exactextract import exact_extract
from harness import DATA, header, row
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from scipy.ndimage import gaussian_filter

from landloom.compute.tiles import plan_tiles
from landloom.core.options import Run
from landloom.io.geotiff import write_raster
from landloom.io.grids import Grid
from landloom.io.rasters import open_raster
from landloom.io.warp import read_onto
from landloom.regions.zonal import zonal_statistics


def timed(function, *arguments, **keywords):
    started = time.process_time()
    result = function(*arguments, **keywords)
    return result, time.process_time() - started


def noise(path: Path, grid: Grid, layers: int):
    values = gaussian_filter(np.random.default_rng(0).random((layers, *grid.shape), np.float32), (0, 1, 1))
    write_raster(path, grid, [(grid.window, values)], [""] * layers, cloud_optimised=False)
    return open_raster(path)


def zonal(folder: Path) -> None:
    header("Cambridge's parcels: mean and spread", "ours", "exactextract", "ratio", "largest difference")
    parcels = gpd.read_file(DATA / "places/cambridge_ma/parcels.gpkg").to_crs(32619)[["geometry"]]
    parcels = parcels.set_geometry(parcels.make_valid(method="structure"))[parcels.area > 0]
    west, south, east, north = parcels.total_bounds
    for metres, layers in ((10, 30), (2, 1)):
        size = int((east - west) / metres) + 1, int((north - south) / metres) + 1
        grid = Grid(rasterio.CRS.from_epsg(32619), Affine(metres, 0, west, 0, -metres, north), *size)
        raster = noise(folder / f"{metres}.tif", grid, layers)
        zonal_statistics(parcels.geometry[:1], grid, raster.read, layers, Run(workers=1))
        ours, our_s = timed(zonal_statistics, parcels.geometry, grid, raster.read, layers, Run(workers=1))
        with rasterio.open(raster.source) as dataset:
            how = {"output": "pandas", "strategy": "raster-sequential"}
            theirs, their_s = timed(exact_extract, dataset, parcels, ["mean", "stdev"], **how)
        gap = np.nanmax(np.abs(theirs.filter(like="mean").to_numpy() - ours.mean))
        row(f"{layers} layers at {metres} m", our_s, their_s, their_s / our_s, float(gap))


def warp(folder: Path) -> None:
    header("4 Mpixel from degrees to UTM", "ours", "WarpedVRT", "ratio", "changed by tiling: ours", "GDAL")
    degrees = Grid(rasterio.CRS.from_epsg(4326), Affine(2.8e-4, 0, 16.6, 0, -2.8e-4, 51.5), 3600, 2600)
    raster = noise(folder / "degrees.tif", degrees, 1)
    grid = Grid(rasterio.CRS.from_epsg(32633), Affine(30, 0, 615_000, 0, -30, 5_700_000), 2048, 2048)
    target = {"crs": grid.crs, "transform": grid.transform, "width": grid.width, "height": grid.height}

    def tiled(read, size):
        result = np.empty(grid.shape, np.float32)
        for tile in plan_tiles(grid.shape, size, halo=16):
            inner = tile.padded.intersection(grid.window)
            result[inner.toslices()] = read(inner)
        return result

    def ours(how, size):
        return tiled(lambda window: read_onto(raster, grid, window, resampling=how)[0], size)

    def gdal(how, size, **options):
        with WarpedVRT(
            raster.dataset, resampling=Resampling[how], XSCALE=1, YSCALE=1, **target, **options
        ) as warped:
            return tiled(lambda window: warped.read(1, window=window), size)

    for how, options in (("nearest", {}), ("bilinear", {}), ("bilinear", {"tolerance": 1e-4})):
        other_tiles = ours(how, 256), gdal(how, 256, **options)
        (mine, our_s), (theirs, their_s) = timed(ours, how, 512), timed(gdal, how, 512, **options)
        changed = (
            f"{np.mean(np.abs(a - b) > 1e-4):.1%}" for a, b in zip((mine, theirs), other_tiles, strict=True)
        )
        row(how + ", exact" * bool(options), our_s, their_s, their_s / our_s, *changed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        warp(Path(scratch))
        zonal(Path(scratch))
