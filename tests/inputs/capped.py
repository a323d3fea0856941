"""Jobs that run under a cap on memory or on the size of files.

`python -m inputs.capped FOLDER SERVICE` prints a line of JSON for each, which says how it ended.
"""

import json
import signal
import sqlite3
import sys
import zipfile
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import rasterio
import shapely

import landloom

from .layers import LAYERS, saved
from .rasters import RASTERS, RULES, typed
from .tables import TABLES
from .test_settings import FILES, MODELS
from .town import Town

MEMORY = 1 << 30


def sparse(town, name):
    with (path := town.new(name)).open("wb") as file:
        file.truncate(4 * MEMORY)
    return path


@cache
def said_to_be_long(town):
    path = saved(town, town.map)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE gpkg_ogr_contents SET feature_count = 20000001")
    return path


def repeated(town, rows, millions):
    """A small GeoParquet file that holds the first of `rows` many times."""
    rows[:1].to_parquet(path := town.new("rows.parquet"))
    million = pq.read_table(path, read_dictionary=list(rows)).take(np.zeros(10**6, int))
    with pq.ParquetWriter(path, million.schema, store_schema=False) as writer:
        writer.add_key_value_metadata(million.schema.metadata)
        for _ in range(millions):
            writer.write_table(million)
    return path


def blank(town, side, bands):
    path = town.new("huge.vrt")
    rasterio.open(path, "w", "VRT", side, side, bands, dtype="uint8", **town.place()).close()
    return path


def swollen_model(town):
    """A small file with an array that unpacks to 8 GB."""
    header = {"descr": "<f8", "fortran_order": False, "shape": (MEMORY,)}
    with zipfile.ZipFile(path := town.new("huge.model"), "w") as archive, archive.open("a.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    return path


def through(entries, label, make):
    """A job for each entry, but for those that would load PyTorch."""
    return {
        f"{label}-{name}": lambda town, entry=entry: entry.read(town, make(town))
        for name, entry in entries.items()
        if not name.startswith("training")
    }


def many_classes(town):
    """Squares in 251 pixels, each of a class of its own."""
    x, y = town.place()["transform"] @ (np.arange(251) % 36 + 0.5, np.arange(251) // 36 + 0.5)
    return town.layer(shapely.box(x - 4, y - 4, x + 4, y + 4), label=[f"use {n}" for n in range(251)])


TOO_LARGE = {
    **through(LAYERS, "20 million rows", said_to_be_long),
    **through(TABLES, "4 GB of table", lambda town: sparse(town, "huge.csv")),
    **through(RASTERS, "a trillion pixels", lambda town: blank(town, 10**6, 1)),
    **through(RASTERS, "513 bands", lambda town: blank(town, 30, 513)),
    **{
        f"4 GB of {name}": lambda town, file=file: file[2](town, sparse(town, f"huge{file[1]}"))
        for name, file in FILES.items()
    },
    "4 GB of QGIS points": lambda town: TABLES["tie_points"].read(town, sparse(town, "huge.points")),
    "10,001 tie points": lambda town: TABLES["tie_points"].read(
        town, typed(town, "column,row,x,y\n" + "1,2,3,4\n" * 10_001, "ties.csv")
    ),
    "8 GB of model": lambda town: MODELS["image"](town, swollen_model(town)),
    "251 classes-known": lambda town: landloom.map_land_use(many_classes(town), known="label"),
    "251 classes-buildings": lambda town: landloom.label_buildings(many_classes(town), known="label"),
    "251 classes-image": lambda town: landloom.classify_image(town.image, examples=many_classes(town)),
    "251 classes-draw": lambda town: landloom.draw_map(many_classes(town), town.new("map.html")),
    "251 classes-legend": lambda town: landloom.load_legend(
        typed(town, "".join(f"[classes.use{n}]\n" for n in range(251)), "legend.toml")
    ),
    "6 million photos": lambda town: LAYERS["photo_points"].read(town, repeated(town, town.photos, 6)),
    "6 million regions": lambda town: LAYERS["regions"].read(town, repeated(town, town.lots, 6)),
}

# By the name of the output. The commands that tests/whole/test_failures.py runs are not repeated.
WRITERS = {
    "sample.gpkg": lambda town, path: landloom.sample(town.map, path, size=9, overwrite=True),
    "sample.csv": lambda town, path: landloom.sample(town.map, path, size=9, overwrite=True),
    "sample.geojson": lambda town, path: landloom.sample(town.map, path, size=9, overwrite=True),
    "sample.fgb": lambda town, path: landloom.sample(town.map, path, size=9, overwrite=True),
    "sample.parquet": lambda town, path: landloom.sample(town.map, path, size=9, overwrite=True),
    "scores.html": lambda town, path: landloom.assess(town.map, town.points, path, overwrite=True),
    "map.html": lambda town, path: landloom.draw_map(town.map, path, overwrite=True),
    "map.gpkg": lambda town, path: landloom.draw_map(town.map, path, overwrite=True),
    "photos.csv": lambda town, path: landloom.label_photos(town.photos, path, overwrite=True, **town.trained),
    "builtup.tif": lambda town, path: landloom.extract_builtup(town.aerial, path, overwrite=True),
    "classes.tif": lambda town, path: landloom.classify_image(
        town.image, path, rules=town.folder / "mine.rules", overwrite=True
    ),
}


def report(name, job, *arguments):
    try:
        job(*arguments)
        ending = ["done", ""]
    except Exception as error:
        kinds = (landloom.InputError, landloom.LandloomError, OSError, type(error))
        ending = [next(kind for kind in kinds if isinstance(error, kind)).__name__, str(error)]
    print(json.dumps([name, *ending]), flush=True)


def main(folder, service):
    import resource

    town = Town(folder)
    town.service = service
    (folder / "mine.rules").write_text(RULES)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # a write past the limit then fails, as on a full disk
    (out := folder / "out").mkdir()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for name, write in WRITERS.items():
        write(town, out / name)
        size = (out / name).stat().st_size
        (out / name).write_text("earlier")
        resource.setrlimit(resource.RLIMIT_FSIZE, (size // 2, usual[1]))
        report(name, write, town, out / name)
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (held + MEMORY // 2,) * 2)
    for name, job in TOO_LARGE.items():
        report(name, job, town)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
