"""Place a collection's photos among the regions, before any is encoded."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io.photo_table import between, content_keys, locate, read_photo_table, with_true_headings
from landloom.sources.photos.bursts import find_bursts
from landloom.sources.photos.embedding import Embedder
from landloom.sources.photos.options import PhotoOptions
from landloom.sources.photos.visibility import MAX_ERROR_M, REACH_M, Pieces, grid_headings, sight_lines


def photos_near(options: PhotoOptions, regions: Any, pieces: Pieces, summary: Summary) -> pd.DataFrame:
    """The photos that could show a region, with `x` and `y` in the regions' CRS."""
    table = read_photo_table(options.path, layer=options.layer, encoding=options.encoding)
    photos = locate(table, options.crs)
    summary.figures["photos"] = len(photos)
    vague = photos.accuracy_m > MAX_ERROR_M
    summary.skip("photos with no position, or that cannot be read", photos.path[photos.lon.isna()])
    summary.skip(f"photos placed less well than to {MAX_ERROR_M:.0f} m", photos.path[vague])
    photos = photos[photos.lon.notna() & ~vague]
    if photos.empty:
        raise InputError(f"No photo in {table.name} has a usable position, in lon and lat or in its file.")
    points = gpd.GeoSeries.from_xy(photos.lon, photos.lat, crs=4326)
    require_overlap(points, regions, table.name, margin_m=2 * REACH_M)
    xy = np.nan_to_num(to_metric(points, regions.crs).get_coordinates().to_numpy(), posinf=1e9)
    reach = 0 if options.method == "paper" else REACH_M
    if not (near := pieces.within(xy, reach)).any():
        where = f"within {reach:.0f} m of" if reach else "in"
        raise InputError(f"No photo in {table.name} was taken {where} a region.")
    photos = photos.assign(x=xy[:, 0], y=xy[:, 1])[near]
    photos = between(photos, options.since, options.until, table.name, summary)
    summary.figures["photos_near_regions"] = len(photos)
    return photos


def views_of_photos(photos: pd.DataFrame, embedder: Embedder) -> pd.DataFrame:
    """A row for each `view`, with its own `heading`. Neither the order of the photos nor a repeat matters."""
    photos = with_true_headings(photos).assign(content=content_keys(photos.path))
    same = ["x", "y", "content", "heading"]
    photos = photos.sort_values([*same, "time", "owner", "path"]).drop_duplicates(same)
    found, places = embedder.views(photos.path, photos.field_of_view)
    if not found:
        raise embedder.nothing_readable()
    views = photos.iloc[places].reset_index(drop=True)
    return views.assign(
        view=found,
        heading=(views.heading + [view.turn for view in found]) % 360,
        content=views.content + [view.name for view in found],
    )


def bursts_and_lines(
    views: pd.DataFrame, crs: Any, regions: Pieces, footprints: Pieces | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The views, each with its `burst`, and the bursts' sight lines.

    Of the bursts that begin with copies of one picture, a region keeps the one that sees it best.
    """
    views = views.assign(burst=find_bursts(views))
    how = {"x": "mean", "y": "mean", "accuracy_m": "min"}
    bursts = views.groupby("burst").agg(how | dict.fromkeys(("lon", "lat", "heading", "content"), "first"))
    bursts["heading"] = grid_headings(bursts.lon, bursts.lat, bursts.heading, crs)
    lines = sight_lines(bursts, regions, footprints)
    ranked = lines.iloc[np.argsort(-(lines.indoor + lines.outdoor), kind="stable")]
    copies = ranked.assign(content=pd.factorize(bursts.content)[0][ranked.camera]).duplicated(
        ["region", "content"]
    )
    return views, lines[~copies.sort_index()].reset_index(drop=True)
