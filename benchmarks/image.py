"""Accuracy, speed and memory of the image commands, beside GRASS and Orfeo ToolBox.

    python benchmarks/image.py [accuracy] [register] [small] [texture] [maxlik] [auto] [memory]

With no names it runs all but `memory`, which takes 4 GB of disk. A peer that is not installed is left out.
"""

import json
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from harness import DATA, header, landloom, measure, python, row
from rasterio.features import rasterize
from rasterio.windows import Window
from scipy.ndimage import map_coordinates

from landloom import classify_image
from landloom.api.image_tools import register_image

SCENES = DATA / "image"
NC = SCENES / "nc_landsat7"
LEARN = ("--examples", NC / "train.gpkg", "--column", "class")
ONE = ("--workers", 1, "--overwrite")
SIDES = {6: 2450, 9: 3000, 60: 7746, 600: 24495}
FIVE = {"developed": "construction", "agriculture": "farmland", "sediment": "unused"}
FIVE |= dict.fromkeys(("forest", "herbaceous", "shrubland"), "forest_grass")
SPLITS = {
    "nc_landsat7": ("nc_landsat7", "train", "test"),
    "nc, polygons to points": ("nc_landsat7", "original_polygons", "original_points"),
    **{name: (name, "train", "test") for name in ("chiapas_landsat7", "leipzig_sentinel2")},
    **{name: (name, "train", "test") for name in ("amazon_sentinel2", "para_landsat5")},
}


@cache
def mirrored(folder: Path, megapixels: int) -> Path:
    """nc_landsat7, reflected until it is this large. The largest is not compressed, to save time."""
    path, side = folder / f"nc{megapixels}.tif", SIDES[megapixels]
    with rasterio.open(NC / "image.tif") as small:
        values, names = small.read(), small.descriptions
        layout = {"tiled": True, "blockxsize": 256, "blockysize": 256, "width": side, "height": side}
        profile = {**small.meta, **layout, "compress": "deflate" if megapixels < 100 else None}
    rows, columns = (np.pad(np.arange(n), (0, side - n), "symmetric") for n in values.shape[1:])
    with rasterio.Env(GDAL_CACHEMAX=64 * 2**20), rasterio.open(path, "w", **profile) as large:
        large.descriptions = names
        for top in range(0, side, 256):
            strip = values[:, rows[top : top + 256]].take(columns, axis=2)
            large.write(strip, window=Window(0, top, side, strip.shape[1]))
    return path


def percent_right(path: Path, reference: Path, merge: dict[str, str] | None = None) -> float:
    """Score the reference's pixels that have data, without landloom's own scorer."""
    with rasterio.open(path) as result:
        shapes = gpd.read_file(reference).to_crs(result.crs)
        numbered = zip(shapes.geometry, range(len(shapes)), strict=True)
        which = rasterize(numbered, result.shape, transform=result.transform, fill=-1, dtype="int32")
        codes, names = result.read(1), json.loads(result.tags()["CLASS_NAMES"])
    scored = (which >= 0) & (codes != 255)
    truth = shapes["class"].replace(merge or {}).to_numpy()[which[scored]]
    return 100 * float(np.mean(truth == [names[str(code)] for code in codes[scored]]))


def accuracy(folder: Path) -> None:
    methods = ("auto", "maxlik", "tree", "forest", "boosted")
    header("overall accuracy, %", *methods, "auto with the DEM")
    for title, (name, train, test) in SPLITS.items():
        scene = SCENES / name
        runs = [{"method": method} for method in methods]
        runs += [{"dem": scene / "dem.tif"}] * (scene / "dem.tif").exists()
        results = (
            classify_image(scene / "image.tif", examples=scene / f"{train}.gpkg", **run) for run in runs
        )
        row(title, *(percent_right(result.path, scene / f"{test}.gpkg") for result in results))
    row(
        "shipped rules, nc_landsat7",
        percent_right(classify_image(NC / "image.tif").path, NC / "test.gpkg", FIVE),
    )


def register(folder: Path) -> None:
    """Warp a scene by a known quadratic, and let two bands of coordinates ride along to show the error."""
    header("registration", "error, pixels", "reported RMSE", "tie points")
    for name, moved, band in (
        ("nc_landsat7", "image.tif", "red"),
        ("para_landsat5", "image.tif", "red"),
        ("chiapas_landsat7", "image.tif", "red"),
        ("chiapas_landsat7", "image_2002.tif", "red"),
    ):
        with rasterio.open(SCENES / name / moved) as source:
            values, meta = source.read(source.descriptions.index(band) + 1, masked=True), source.meta
        rows, columns = np.indices(values.shape, dtype=float)
        u, v = columns / values.shape[1] - 0.5, rows / values.shape[0] - 0.5
        true = [rows - 4.6 + 3 * u + 2 * v - 4 * u * v + 3 * v * v, columns + 7.3 + 2 * u - 3 * v + 5 * u * u]
        warped = map_coordinates(values.filled(values.mean()).astype(float), true, cval=np.nan)
        warped[map_coordinates(np.ma.getmaskarray(values) * 1.0, true, order=1) > 0] = np.nan
        meta |= {"count": 3, "dtype": "float32", "nodata": np.nan}
        with rasterio.open(folder / "warped.tif", "w", **meta) as target:
            target.write(np.stack([warped, *true]))
            target.descriptions = (band, "true_row", "true_column")
        result = register_image(folder / "warped.tif", reference=SCENES / name / "image.tif")
        with rasterio.open(result.path) as placed:
            error = np.hypot(placed.read(2) - rows, placed.read(3) - columns)[~np.ma.getmaskarray(values)]
        figures = result.summary.figures
        row(
            f"{name}/{moved}",
            float(np.sqrt(np.nanmean(error**2))),
            figures["rmse_pixels"],
            figures["tie_points"],
        )


def small(folder: Path) -> None:
    header("small job, warm", "CPU s", "wall s", "peak MB")
    para = SCENES / "para_landsat5"
    jobs = {
        "rules": ("classify", NC / "image.tif"),
        "maxlik": ("classify", NC / "image.tif", *LEARN, "--method", "maxlik"),
        "auto, 19 polygons": ("classify", para / "image.tif", "--examples", para / "train.gpkg"),
        "auto, 5,047 points": ("classify", NC / "image.tif", *LEARN),
        "texture": ("texture", NC / "image.tif"),
        "indices": ("indices", NC / "image.tif"),
        "register": ("register", NC / "image.tif", "--reference", NC / "image.tif"),
    }
    for name, job in jobs.items():
        cost = [landloom("image", *job, "-o", folder / "small.tif", "--overwrite") for _ in range(2)][-1]
        row(name, cost.cpu_s, cost.wall_s, cost.peak_mb)
    cost = python(f"import landloom; landloom.classify_image({str(NC / 'image.tif')!r})")
    row("rules, from Python", cost.cpu_s, cost.wall_s, cost.peak_mb)


def grass(folder: Path, scene: Path, *commands: str) -> float:
    """CPU seconds from import to export. Making the database is not counted."""
    database = folder / "grass"
    shutil.rmtree(database, ignore_errors=True)
    measure("grass", "-c", scene, "-e", database)
    return measure("grass", database / "PERMANENT", "--exec", "sh", "-ec", "\n".join(commands)).cpu_s


def race(name: str, ours: object, peer_s: float | None, *notes: object) -> None:
    header(name, "CPU s", "peak MB", "peer's CPU s", "times faster")
    row(
        " ".join(map(str, notes)),
        ours.cpu_s,
        ours.peak_mb,
        peer_s or "",
        peer_s / ours.cpu_s if peer_s else "",
    )


def texture(folder: Path) -> None:
    scene, output = mirrored(folder, 9), folder / "texture.tif"
    landloom("image", "texture", NC / "image.tif", "-o", output, *ONE)
    ours = landloom("image", "texture", scene, "-o", output, *ONE)
    peer = shutil.which("grass") and grass(
        folder,
        scene,
        f"r.in.gdal --q input={scene} band=4 output=s",
        "r.mapcalc --q expression=q=s/8",
        "r.texture --q input=q output=t size=7 distance=1 method=asm,contrast,corr,var,idm,entr,sa,dv",
        "i.group --q group=t input=$(g.list raster pattern='t_*' separator=comma)",
        f"r.out.gdal --q --o -c -f input=t output={folder}/grass_texture.tif type=Float32",
    )
    race("texture, 9 Mpixel", ours, peer, "GRASS r.texture")


def maxlik(folder: Path) -> None:
    scene, output = mirrored(folder, 60), folder / "maxlik.tif"
    landloom("image", "classify", NC / "image.tif", "-o", output, *LEARN, "--method", "maxlik", *ONE)
    ours = landloom("image", "classify", scene, "-o", output, *LEARN, "--method", "maxlik", *ONE)
    if not shutil.which("grass"):
        race("maximum likelihood, 60 Mpixel", ours, None)
        return
    points = gpd.read_file(NC / "train.gpkg")
    with (
        rasterio.open(NC / "reference.tif") as like,
        rasterio.open(folder / "train.tif", "w", **like.meta) as train,
    ):
        numbered = zip(points.geometry, points["class"].factorize(sort=True)[0] + 1, strict=True)
        train.write(rasterize(numbered, like.shape, transform=like.transform, dtype="uint8"), 1)
    group = "group=g subgroup=g"
    peer = grass(
        folder,
        scene,
        f"r.in.gdal --q -k input={scene} output=s; r.in.gdal --q input={folder}/train.tif output=train",
        f"i.group --q {group} input=s.1,s.2,s.3,s.4,s.5,s.6",
        f"g.region raster=train; i.gensig --q trainingmap=train {group} signaturefile=sig",
        f"g.region raster=s.1; i.maxlik --q {group} signaturefile=sig output=ml",
        f"r.out.gdal --q --o -c input=ml output={folder}/grass.tif type=Byte createopt=COMPRESS=DEFLATE",
    )
    with rasterio.open(output) as one, rasterio.open(folder / "grass.tif") as other:
        mine = one.read(1)
        same = np.mean((mine == other.read(1))[mine != 255])
    race("maximum likelihood, 60 Mpixel", ours, peer, f"GRASS i.maxlik; {same:.4%} the same labels")


def auto(folder: Path) -> None:
    scene, output = mirrored(folder, 9), folder / "auto.tif"
    ours, peer = landloom("image", "classify", scene, "-o", output, *LEARN, *ONE), None
    if shutil.which("otbcli_ImageClassifier"):
        points, fields = gpd.read_file(NC / "train.gpkg"), [f"b{band}" for band in range(6)]
        with rasterio.open(scene) as image:
            points[fields] = np.array(list(image.sample(points.get_coordinates().to_numpy())), float)
        points.assign(cls=points["class"].factorize()[0] + 1).to_file(folder / "train.shp")
        forest = "-classifier rf -classifier.rf.nbtrees 100 -classifier.rf.max 12 -classifier.rf.min 2"
        steps = (
            f"otbcli_TrainVectorClassifier -io.vd train.shp -cfield cls -feat {' '.join(fields)} {forest}"
            " -classifier.rf.acc 0 -io.out rf.txt",
            f"otbcli_ImageClassifier -in {scene} -model rf.txt -out rf.tif uint8",
        )
        threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
        peer = measure("sh", "-ec", "\n".join([f"cd {folder}", *steps]), env=threads).cpu_s
    race("auto with training, 9 Mpixel", ours, peer, "Orfeo ToolBox, 100 trees of depth 12")


def memory(folder: Path) -> None:
    header("two threads", "CPU s", "wall s", "peak MB")
    jobs = {"auto": LEARN, "maxlik": (*LEARN, "--method", "maxlik"), "rules, 1 ha unit": ("--mmu", 1)}
    for name, size in (("auto", 60), ("rules, 1 ha unit", 60), ("maxlik", 600)):
        output = ("-o", folder / "large.tif", "--workers", 2, "--overwrite")
        cost = landloom("image", "classify", mirrored(folder, size), *jobs[name], *output)
        row(f"{name}, {size} Mpixel", cost.cpu_s, cost.wall_s, cost.peak_mb)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, register, small, texture, maxlik, auto, memory)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or list(parts)[:-1]:
            parts[chosen](Path(scratch))
