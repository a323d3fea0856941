"""Collections of photos: a folder, a table or a point layer."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.crs import require_crs
from landloom.core.errors import InputError
from landloom.core.evidence import with_columns
from landloom.core.options import name_of
from landloom.core.progress import progress
from landloom.core.summary import Summary
from landloom.io.cache import digest
from landloom.io.coordinates import coordinate_columns, shape_column
from landloom.io.labels import as_text, clean_labels
from landloom.io.photo_metadata import PhotoMetadata, declination, is_position, read_metadata
from landloom.io.photos import UnreadablePhoto, is_photo
from landloom.io.tables import find_column, require_column, to_numbers
from landloom.io.times import parse_times
from landloom.io.vectors import read_rows, read_vector, table_shapes

MAX_PHOTOS = 5_000_000
FILE = ("file", "source_file", "path", "filepath", "photo", "filename", "image")
NUMBERS = {
    "heading": ("heading", "direction", "azimuth", "bearing", "compass_angle", "gps_img_direction"),
    "accuracy_m": ("accuracy_m",),
    "field_of_view": ("field_of_view",),
}
TEXTS = {
    "north": ("gps_img_direction_ref",),
    "owner": ("owner", "author", "photographer", "creator", "artist"),
    "taken": (
        *("taken", "date_taken", "captured_at", "date_time_original"),
        *("datetime", "timestamp", "date", "year"),
    ),
    "licence": ("licence", "license"),
    "setting": ("setting", "indoor_outdoor"),
    "link": ("link", "url"),
}


@dataclass(frozen=True)
class PhotoTable:
    """`rows` is the input as it came. `photos` has `path`, `lon`, `lat` and each of NUMBERS and TEXTS."""

    name: str
    rows: Any
    photos: pd.DataFrame


def read_photo_table(source: Any, *, layer: str | None = None, encoding: str | None = None) -> PhotoTable:
    """List a collection's photos. No position is read: see `locate`."""
    name, folder = name_of(source, "The photos"), Path()
    if isinstance(source, list | tuple | pd.Series):
        rows = pd.DataFrame({"file": [str(path) for path in source]})
    elif isinstance(source, Path) and source.is_dir() and source.suffix != ".gdb":
        rows, folder = pd.DataFrame({"file": _photos_in(source)}, dtype="str"), source
    elif isinstance(source, Path) and is_photo(source):
        rows, folder = pd.DataFrame({"file": [source.name]}), source.parent
    else:
        rows = read_rows(source, layer=layer, encoding=encoding, option="--layer", most=MAX_PHOTOS)
        folder = source.parent if isinstance(source, Path) else folder
    if rows.empty:
        raise InputError(f"{name} holds no photos.")
    if len(rows) > MAX_PHOTOS:
        raise InputError(f"{name} has {len(rows):,} photos, over the limit of {MAX_PHOTOS:,}. Split it.")
    table = rows.reset_index(drop=True)
    photos = pd.DataFrame({"path": _paths(table, str(folder.resolve()), name)})
    for key, names in (NUMBERS | TEXTS).items():
        column = find_column(table, *names)
        values = pd.Series(np.nan, photos.index) if column is None else table[column]
        photos[key] = to_numbers(values, name) if key in NUMBERS else as_text(values)
    photos["heading"] = photos.heading.where((photos.heading != -1) & (photos.heading.abs() <= 360))
    return PhotoTable(name, rows, photos.assign(lon=np.nan, lat=np.nan))


def _paths(table: pd.DataFrame, root: str, name: str) -> list[str]:
    """The paths in the first column that leads to files. Exports often have several that might."""
    names = [column for column in (find_column(table, word) for word in FILE) if column is not None]
    columns = [table[column].astype("str") for column in names or [require_column(table, "file", name)]]
    if (directory := find_column(table, "directory", "folder")) is not None:
        columns += [table[directory].astype("str") + "/" + column for column in columns]

    def paths(files: pd.Series) -> list[str]:
        return [_path_of(root, file) for file in files.fillna("").str.strip().str.replace("\\", "/")]

    def leads_to_files(files: pd.Series) -> bool:
        return any(map(os.path.isfile, paths(files[:: len(files) // 100 + 1])))

    return paths(next(filter(leads_to_files, columns), columns[0]))


def _path_of(root: str, file: str) -> str:
    """The file's path, under either Unicode spelling of its accents: macOS uses the decomposed one."""
    path = os.path.join(root, file)  # noqa: PTH118 (for speed)
    if file.isascii():
        return path
    spellings = (Path(root, normalize(form, file)) for form in ("NFC", "NFD"))
    return path if Path(path).exists() else str(next(filter(Path.exists, spellings), path))


def _photos_in(folder: Path) -> list[str]:
    # `@eaDir` holds a Synology file server's thumbnails.
    found = (path.relative_to(folder) for path in folder.rglob("*"))
    shown = (path for path in found if not any(part.startswith((".", "@eaDir")) for part in path.parts))
    return sorted(path.as_posix() for path in shown if is_photo(folder / path))


def read_examples(
    source: Any, column: str, names: Iterable[str] = (), *, encoding: str | None = None
) -> pd.DataFrame:
    """Photos with a `label`: from a table's column, or from the folder that each is in."""
    table = read_photo_table(source, encoding=encoding)
    if isinstance(source, Path) and source.is_dir():
        labels = table.rows.file.str.extract(r"^([^/]+)/")[0]
    else:
        labels = table.rows[require_column(table.rows, column, table.name)]
    photos = table.photos.assign(label=clean_labels(labels, names).to_numpy())
    if photos.label.isna().all():
        raise InputError(
            f"{table.name} has no labels. Give a table with {column!r}, or a folder for each class."
        )
    return photos


def content_keys(paths: pd.Series) -> pd.Series:
    """A key for each path, equal for copies of one file. Only files that share their size are read."""
    sizes = {}
    for path in paths.unique():
        with suppress(OSError):
            sizes[path] = os.path.getsize(path)  # noqa: PTH202 (for speed)
    by_path = pd.Series(sizes, dtype="int64")
    keys = by_path.astype("str").to_dict()
    for path in by_path.index[by_path.duplicated(keep=False)]:
        with suppress(OSError):
            keys[path] += f" {digest(path)}"
    return paths.map(lambda path: keys.get(path, path)).astype("str")


def _with_metadata(photos: pd.DataFrame, wanted: pd.Series) -> pd.DataFrame:
    """Fill the gaps of some rows from their files."""

    @cache
    def has_sidecars(folder: Path) -> bool:
        return any(path.suffix.lower() in (".xmp", ".json") for path in folder.glob("*"))

    found = {}
    with progress("Reading the photos' metadata", int(wanted.sum())) as advance:
        for row, path in photos.path[wanted].items():
            with suppress(UnreadablePhoto):
                found[row] = read_metadata(path, sidecars=has_sidecars(Path(path).parent))
            advance(1)
    files = pd.DataFrame(found.values(), list(found), PhotoMetadata._fields).reindex(photos.index)
    # A position's error and a heading's north go with the position and the heading that they describe.
    files["accuracy_m"] = files.accuracy_m.where(photos.lon.isna())
    north = files.pop("magnetic").map({True: "magnetic", False: "true"}).astype("str")
    filled = {key: photos[key].fillna(files[key].astype(photos[key].dtype)) for key in files}
    return photos.assign(**filled, north=photos.north.where(photos.heading.notna(), north))


def locate(table: PhotoTable, crs: str | None) -> pd.DataFrame:
    """The photos with `lon` and `lat` from the table, else from the files; NaN where there are none."""
    rows, photos = table.rows, table.photos
    shapes = rows.geometry if isinstance(rows, gpd.GeoDataFrame) else table_shapes(rows, table.name, crs)
    if shapes is not None and not shapely.is_missing(shapes.to_numpy()).all():
        shapes = shapes.set_crs(require_crs(shapes.crs, crs, table.name), allow_override=True)
        corners = read_vector(shapes.mask((shapes.bounds == 0).all(axis=1))).to_crs(4326).bounds.to_numpy()
        lon, lat = corners[:, ::2].mean(axis=1), corners[:, 1::2].mean(axis=1)
        placed = is_position(lon, lat)
        photos = photos.assign(lon=np.where(placed, lon, np.nan), lat=np.where(placed, lat, np.nan))
    return _with_metadata(photos, photos.lon.isna()).assign(opened=photos.lon.isna())


def with_positions(table: PhotoTable, crs: str | None, summary: Summary, *, as_points: bool) -> Any:
    """The input's rows, with the files' `lon` and `lat` if it has no positions, and as points if asked."""
    rows = table.rows
    if isinstance(rows, gpd.GeoDataFrame):
        return rows
    try:
        photos = locate(table, crs).set_axis(rows.index)
    except InputError as error:  # the photos can be labelled all the same
        summary.note(f"The output has no points. {error}")
        return rows
    if photos.lon.isna().all():
        return rows
    if coordinate_columns(rows) is None and shape_column(rows) is None:
        rows = with_columns(rows, photos[["lon", "lat"]])
    points = gpd.GeoSeries.from_xy(photos.lon, photos.lat, crs=4326).where(photos.lon.notna().to_numpy())
    return gpd.GeoDataFrame(rows, geometry=points.to_numpy(), crs=4326) if as_points else rows


def with_true_headings(photos: pd.DataFrame) -> pd.DataFrame:
    """Located photos with their `time`, and `heading` from true north: the table's, else the file's."""
    photos = _with_metadata(photos, photos.heading.isna() & ~photos.opened)
    photos = photos.assign(time=parse_times(photos.taken))
    magnetic = photos[photos.north.str.match("m", case=False) & photos.heading.notna()]
    years = magnetic.time.dt.year.fillna(9999)
    photos.loc[magnetic.index, "heading"] += np.array(
        list(map(declination, magnetic.lon, magnetic.lat, years))
    )
    return photos


def between(photos: pd.DataFrame, since: date | None, until: date | None, name: str, summary: Summary) -> Any:
    """The photos taken from one day to another, both included."""
    if since is None and until is None:
        return photos
    days = parse_times(_with_metadata(photos, photos.taken.isna()).taken, exact_in=name).dt.normalize()
    within = days.between(pd.Timestamp(since or date.min), pd.Timestamp(until or date.max))
    summary.skip("photos with no date", photos.path[days.isna()])
    summary.figures["photos_of_other_dates"] = int((days.notna() & ~within).sum())
    if not within.any():
        raise InputError(f"No photo in {name} was taken between {since or 'any day'} and {until or 'now'}.")
    return photos[within]
