"""The page for an outside labeller: a sample's units and the ground, with none of the map's labels."""

import math
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.accuracy.designs import DESIGN_COLUMNS
from landloom.core.arrays import Array
from landloom.core.crs import require_overlap, to_metric
from landloom.io.grids import Grid
from landloom.io.labels import SAME_PLACE_M
from landloom.io.tables import find_column, require_column, respelt
from landloom.publish.content import Content, Rows, rows_content
from landloom.publish.outlines import Outlines
from landloom.publish.page.backdrop import MAX_SIDE, Backdrop, BackdropView
from landloom.publish.page.build import MAX_VERTICES, Page, within_budget

# All that `assess` reads of a sample. Its other columns came from the input, and may be private.
COLUMNS = (*DESIGN_COLUMNS, "lon", "lat")
DETAIL_PIXELS = 50_000_000  # in all the close views together, which then take about 9 MB
DETAIL_SIDE = 640


def blind_page(
    content: Content, sample: Any, name: str, *, backdrop: Backdrop | None = None, grid: Grid | None = None
) -> Page:
    """A page on which to label a sample of a map. `grid` is the map's, if it is a raster."""
    sample = respelt(sample.rename(columns={require_column(sample, "reference", name): "reference"}))
    require_overlap(sample, content, name, other="the map")
    points, rows = to_metric(sample.geometry, content.crs), content.picture
    regions = rows if isinstance(rows, Rows) and not rows.points else None
    shapes = points.to_numpy()
    if grid is not None:
        shapes = _pixels_under(points, grid)
    elif regions is not None and "row" in sample:
        shapes = _regions_at(shapes, sample["row"], regions.shapes)

    id_column = find_column(sample, content.caption.id) if content.caption.id else None
    caption = content.caption.model_copy(update={"statement": "", "id": id_column})
    units = rows_content(
        gpd.GeoDataFrame({"label": None}, range(len(shapes)), geometry=shapes, crs=content.crs),
        caption,
        content.crs,
    )
    subtitle, noun = f"A blind sample of {len(sample):,}", units.noun if grid is None else "pixel"
    page = Page(replace(units, bounds=content.bounds, streets=content.streets, subtitle=subtitle, noun=noun))
    page.add_ids(sample)
    cells = pd.DataFrame(sample[[c for c in sample if c in (*COLUMNS, id_column)]]).astype("str").fillna("")
    page.pack.add_json("sample", {"columns": list(map(str, cells)), "cells": cells.to_numpy().tolist()})
    if regions is not None:
        around = within_budget(Outlines.of_polygons, regions.shapes, MAX_VERTICES, regions.outlines)
        page.pack.add_outlines("around", around, len(regions.shapes))
    if backdrop is not None:
        page.add_backdrop(backdrop, _close_views(backdrop, shapes))
    return page


def _regions_at(points: Array, numbers: pd.Series, regions: Array) -> Array:
    """A text table has only a point in each region that was drawn, but the whole region is to be labelled."""
    own = pd.Series(regions).reindex(pd.to_numeric(numbers, errors="coerce") - 1).to_numpy(na_value=None)
    return np.asarray(own if shapely.dwithin(own, points, SAME_PLACE_M).all() else points)


def _pixels_under(points: gpd.GeoSeries, grid: Grid) -> Array:
    """The outline of the pixel in which each point lies."""
    columns, rows = np.floor(shapely.bounds(shapely.centroid(grid.shapes_in_pixels(points)))[:, :2]).T
    squares = shapely.box(columns, rows, columns + 1, rows + 1)
    placed = shapely.transform(squares, lambda xy: np.column_stack(grid.to_map(*xy.T)))
    return np.asarray(to_metric(gpd.GeoSeries(placed, crs=grid.crs.to_wkt()), points.crs).to_numpy())


def _close_views(backdrop: Backdrop, shapes: Array) -> list[BackdropView]:
    """The ground around each unit in full detail, unless the overview already has that."""
    if backdrop.side_for(backdrop.bounds) <= MAX_SIDE:
        return []
    side = min(DETAIL_SIDE, math.isqrt(DETAIL_PIXELS // len(shapes)))
    least = side / backdrop.side_for((0, 0, 10_000, 10_000)) * 10_000
    views = []
    for west, south, east, north in shapely.bounds(
        shapes[shapely.intersects(shapes, shapely.box(*backdrop.bounds))]
    ):
        x, y, half = (west + east) / 2, (south + north) / 2, max(east - west, north - south, least) / 2
        views.append(backdrop.picture((x - half, y - half, x + half, y + half), side))
    return views
