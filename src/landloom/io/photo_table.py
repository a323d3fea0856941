"""Collections of photos: a folder, a table or a point layer."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from unicodedata import normalize

import geopandas as gpd
import numpy as np
import pandas as pd

from landloom.core.crs import require_crs
from landloom.core.errors import InputError, listed
from landloom.core.options import name_of
from landloom.core.progress import progress
from landloom.core.summary import Summary
from landloom.io.labels import as_text, clean_labels
from landloom.io.photos import SUFFIXES, UnreadablePhoto, read_exif
from landloom.io.tables import find_column, require_column, to_numbers
from landloom.io.vectors import read_rows, read_vector, table_shapes

MAX_PHOTOS = 5_000_000
FILE = ("file", "filename", "path", "filepath", "photo", "image", "source_file")
# Unix time, and a spreadsheet's serial days.
COUNTED_TIMES = (
    (r"\d{9,10}", "s", "unix"),
    (r"\d{12,13}", "ms", "unix"),
    (r"\d{5}(\.\d+)?", "D", "1899-12-30"),
)
NUMBERS = {
    "heading": ("heading", "direction", "azimuth", "bearing", "compass_angle"),
    "accuracy_m": ("accuracy_m",),
    "field_of_view": ("field_of_view",),
}
TEXTS = {
    "owner": ("owner", "author", "photographer", "creator"),
    "taken": ("taken", "date_taken", "captured_at", "datetime", "timestamp", "date", "year"),
    "licence": ("licence", "license"),
    "setting": ("setting", "indoor_outdoor"),
    "link": ("link", "url"),
}


@dataclass(frozen=True)
class Album:
    """`rows` is the input as it came. `photos` has `path`, `lon`, `lat` and each of NUMBERS and TEXTS."""

    name: str
    rows: Any
    photos: pd.DataFrame


def read_album(source: Any, *, layer: str | None = None) -> Album:
    """List a collection's photos. No photo is opened, and no position read: see `locate`."""
    name, folder = name_of(source, "The photos"), Path()
    if isinstance(source, list | tuple | pd.Series):
        rows = pd.DataFrame({"file": [str(path) for path in source]})
    elif isinstance(source, Path) and source.is_dir() and source.suffix != ".gdb":
        rows, folder = pd.DataFrame({"file": _photos_in(source)}, dtype="str"), source
    elif isinstance(source, Path) and source.suffix.lower() in SUFFIXES and source.exists():
        rows, folder = pd.DataFrame({"file": [source.name]}), source.parent
    else:
        rows = read_rows(source, layer=layer, option="--layer", most=MAX_PHOTOS)
        folder = source.parent if isinstance(source, Path) else folder
    if rows.empty:
        raise InputError(f"{name} holds no photos.")
    if len(rows) > MAX_PHOTOS:
        raise InputError(f"{name} has {len(rows):,} photos, over the limit of {MAX_PHOTOS:,}. Split it.")
    table = rows.reset_index(drop=True)
    files = table[find_column(table, *FILE) or require_column(table, "file", name)].astype("str").fillna("")
    files, root = files.str.strip().str.replace("\\", "/"), str(folder.resolve())
    photos = pd.DataFrame({"path": [_path_of(root, file) for file in files]})
    for key, names in (NUMBERS | TEXTS).items():
        column = find_column(table, *names)
        values = pd.Series(np.nan, photos.index) if column is None else table[column]
        photos[key] = to_numbers(values, name) if key in NUMBERS else as_text(values)
    return Album(name, rows, photos.assign(lon=np.nan, lat=np.nan))


def _path_of(root: str, file: str) -> str:
    """A Mac spells accents in two characters, and its tables and its files may come by different ways."""
    path = os.path.join(root, file)  # noqa: PTH118 (for speed)
    if file.isascii():
        return path
    spellings = (Path(root, normalize(form, file)) for form in ("NFC", "NFD"))
    return path if Path(path).exists() else str(next(filter(Path.exists, spellings), path))


def _photos_in(folder: Path) -> list[str]:
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return sorted(path.as_posix() for path in found if not any(part[0] == "." for part in path.parts))


def read_examples(source: Any, column: str, names: Iterable[str] = ()) -> pd.DataFrame:
    """Photos with a `label`: from a table's column, or from the folder that each is in."""
    album = read_album(source)
    if isinstance(source, Path) and source.is_dir():
        labels = album.rows.file.str.extract(r"^([^/]+)/")[0]
    else:
        labels = album.rows[require_column(album.rows, column, album.name)]
    photos = album.photos.assign(label=clean_labels(labels, names).to_numpy())
    if photos.label.isna().all():
        raise InputError(
            f"{album.name} has no labels. Give a table with {column!r}, or a folder for each class."
        )
    return photos


def _with_exif(photos: pd.DataFrame, wanting: pd.Series) -> pd.DataFrame:
    """Fill the gaps of some rows from their files."""
    found = {}
    with progress("Reading EXIF", int(wanting.sum())) as advance:
        for row, path in photos.path[wanting].items():
            with suppress(UnreadablePhoto):
                found[row] = read_exif(path)
            advance(1)
    exif = pd.DataFrame.from_dict(found, orient="index")
    return photos.assign(**{key: photos[key].fillna(exif[key].astype(photos[key].dtype)) for key in exif})


def locate(album: Album, crs: str | None) -> pd.DataFrame:
    """The album's photos with `lon` and `lat` from the table, else from EXIF; NaN where there are none."""
    rows, photos = album.rows, album.photos
    shapes = rows.geometry if isinstance(rows, gpd.GeoDataFrame) else table_shapes(rows, album.name, crs)
    if shapes is not None:
        shapes = shapes.set_crs(require_crs(shapes.crs, crs, album.name), allow_override=True)
        corners = read_vector(shapes.mask((shapes.bounds == 0).all(axis=1))).to_crs(4326).bounds.to_numpy()
        photos = photos.assign(lon=corners[:, ::2].mean(axis=1), lat=corners[:, 1::2].mean(axis=1))

    def lost(photos: pd.DataFrame) -> pd.Series:
        # Cameras and services write (0, 0) or 999 for "no fix".
        return ~(photos.lon.abs().le(360) & photos.lat.abs().le(90)) | ((photos.lon == 0) & (photos.lat == 0))

    photos.loc[lost(photos), ["lon", "lat"]] = np.nan
    photos = _with_exif(photos, lost(photos))
    photos.loc[lost(photos), ["lon", "lat"]] = np.nan
    return photos


def parse_times(texts: pd.Series, *, exact_in: str | None = None) -> pd.Series:
    """Times as the clock read where the photo was taken; NaT where there is none.

    Day and month are told apart by the column as a whole. With `exact_in`, the table's name, a date
    that is unreadable or could be either is an error.
    """
    text = texts.mask(texts.str.match(r"0000|[ :]+$")).str.replace(r"^(\d{4}):(\d\d):", r"\1-\2-", regex=True)
    text = text.str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?)$", r"\1", regex=True)
    times = pd.to_datetime(text, format="ISO8601", errors="coerce").astype("datetime64[us]")
    for digits, unit, origin in COUNTED_TIMES:
        if (stamps := text.str.fullmatch(digits) & times.isna()).any():
            counted = pd.to_datetime(text[stamps].astype(float), unit=unit, origin=origin)
            times[stamps] = counted.dt.round("s")
    if (rest := text[times.isna()].dropna()).empty:
        return times
    first, second = (rest.str.extract(r"^(\d\d?)[/.-](\d\d?)[/.-]")[i].astype(float) for i in (0, 1))
    day_first = bool((first > 12).any() or rest.str.match(r"\d\d?\.").any())
    if (
        exact_in
        and not day_first
        and not (second > 12).any()
        and (either := (first - second).abs() > 0).any()
    ):
        raise InputError(
            f"{exact_in}: {rest[either].iloc[0]!r} could be day or month first. Write YYYY-MM-DD."
        )
    parsed = pd.to_datetime(rest, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    if exact_in and parsed.isna().any():
        raise InputError(f"{exact_in}: {listed(rest[parsed.isna()], 3)} is not a date. Write YYYY-MM-DD.")
    return times.fillna(parsed.dt.tz_localize(None))


def between(photos: pd.DataFrame, since: date | None, until: date | None, name: str, summary: Summary) -> Any:
    """The photos taken from one day to another, both included."""
    if since is None and until is None:
        return photos
    days = parse_times(_with_exif(photos, photos.taken.isna()).taken, exact_in=name).dt.normalize()
    within = days.between(pd.Timestamp(since or date.min), pd.Timestamp(until or date.max))
    summary.skip("photos with no date", photos.path[days.isna()])
    summary.figures["photos_of_other_dates"] = int((days.notna() & ~within).sum())
    if not within.any():
        raise InputError(f"No photo in {name} was taken between {since or 'any day'} and {until or 'now'}.")
    return photos[within]
