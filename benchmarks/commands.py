"""Every command and its Python twin, on three sizes of input, and how the work spreads over cores.

python benchmarks/commands.py [sizes] [maps] [first] [cores] [--only COMMAND]...

`sizes` has the main commands, and `maps` the further inputs, options and commands of a map.
The sizes are small, usual, and ten times the usual. Large inputs are staged from copies of real ones. The
peers are in the other scripts of this folder, and `make bench` runs those too.
"""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import geopandas as gpd
import pandas as pd
import staging
from builtup import scene
from distributed import Client
from harness import DATA, Cost, copies, header, landloom, measure, python, row
from image import NC, mirrored

from landloom.core.crs import to_metric
from landloom.io.cache import cache_folder

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/io"))
from services.photo_servers import BOX, Panoramax, scatter

CAMBRIDGE = DATA / "places/cambridge_ma"
FLAGS = {"sources": "from", "service_url": "service-url"}
TWINS = {
    "map": ("map_land_use", ""),
    "assess": ("assess", ".json"),
    "draw": ("draw_map", ".png"),
    "suggest": ("suggest", ".csv"),
    "review": ("review_map", ""),
    "fetch": ("fetch", ""),
}
COMPILED = ("buildings label", "image classify", "image texture", "image register", "map", "demo")
# A review is timed up to its first suggestion, when it would wait for the browser.
UNTIL_SERVED = "from landloom.api.review import Review; Review.wait = Review.stop; import landloom.__main__"
SPREAD = ("photos label", "buildings label", "image classify", "builtup extract")


@dataclass(frozen=True)
class Job:
    """A command. `inputs` gives, for each size, its argument and the options that go with that."""

    command: str
    function: str
    suffix: str
    inputs: dict[str, tuple[object, dict[str, object]]]
    options: dict[str, object] = field(default_factory=dict)
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.command} {self.variant}".strip()

    def run(self, size: str, work: Path, *, twin: bool = False, env=None, **more: object) -> Cost:
        source, own = self.inputs[size]
        given = [str(one) for one in (source if isinstance(source, tuple) else [source]) if one is not None]
        options = {key: str(value) for key, value in (self.options | own | more).items()}
        for folder in ("cache/embeddings", "out"):
            shutil.rmtree(work / folder, ignore_errors=True)
        options["output"] = str(work / "out" / f"result{self.suffix}")
        env = {"LANDLOOM_CACHE": str(work / "cache")} | (env or {})
        if self.command == "review":
            if twin:
                return python(
                    f"import landloom; landloom.review_map(*{given}, browser=False).stop()", env=env
                )
            return measure(sys.executable, "-c", UNTIL_SERVED, "review", *given, env=env)
        if twin:
            return python(f"import landloom; landloom.{self.function}(*{given}, **{options})", env=env)
        flags = [f"--{FLAGS.get(key, key)}={value}" for key, value in options.items()]
        return landloom(*self.command.split(), *given, *flags, env=env)


def cambridge(work: Path) -> dict[str, tuple[Path, Path]]:
    """Parcels with a staged `label`, and their footprints: a district, the city, and ten of it."""
    parcels, buildings = (gpd.read_file(CAMBRIDGE / f"{name}.gpkg") for name in ("parcels", "buildings"))
    parcels["label"] = (parcels.area > 3000).map({True: "institutional", False: "residential"})
    district = parcels.loc[parcels.distance(parcels.centroid.union_all().centroid).nsmallest(1300).index]
    west, south, east, north = district.to_crs(buildings.crs).total_bounds
    places = {
        "1,300 parcels": (district, buildings.cx[west:east, south:north]),
        "13,000 parcels": (parcels, buildings),
        "130,000 parcels": (
            copies(parcels.to_crs(26986), 10, 8000),
            copies(buildings.to_crs(26986), 10, 8000),
        ),
    }
    paths = {size: (work / f"parcels {size}.gpkg", work / f"buildings {size}.gpkg") for size in places}
    for size, layers in places.items():
        layers[0]["parcel_id"] = range(len(layers[0]))
        for layer, path in zip(layers, paths[size], strict=True):
            layer.to_file(path)
    return paths


def jobs(work: Path, stack: ExitStack) -> list[Job]:
    def alone(sources: dict[str, object]) -> dict[str, tuple[object, dict[str, object]]]:
        return {size: (source, {}) for size, source in sources.items()}

    (work / "cache").mkdir()
    (work / "cache/encoders").symlink_to(cache_folder("encoders"))
    files = pd.DataFrame({"file": sorted((DATA / "photos/miniplaces/images").rglob("*.jpg"))})
    photos = {f"{count} photos": work / f"{count}.csv" for count in (10, 60, 600)}
    for path in photos.values():
        files.sample(int(path.stem), random_state=0).to_csv(path, index=False)
    footprints = {
        "3,700 footprints": DATA / "buildings/de_berlin_reinickendorf.parquet",
        "82,000 footprints": DATA / "buildings/us_newport_news.parquet",
        "820,000 footprints": work / "ten.parquet",
    }
    copies(to_metric(gpd.read_parquet(footprints["82,000 footprints"])), 10, 35_000).to_parquet(
        work / "ten.parquet"
    )
    images = {"0.2 Mpixel": NC / "image.tif", **{f"{size} Mpixel": mirrored(work, size) for size in (6, 60)}}
    aerials = {
        f"{side**2 // 10**6} Mpixel": scene(work / f"{side}.tif", side) for side in (2048, 6480, 20_500)
    }
    places = cambridge(work)
    regions = alone({size: parcels for size, (parcels, _) in places.items()})
    fetches = {}
    for count in (20, 200, 2000):
        server = stack.enter_context(closing(Panoramax(scatter(count))))
        fetches[f"{count:,} photos, loopback"] = (
            ",".join(map(str, BOX)),
            {"service_url": f"panoramax={server.url}"},
        )
    examples = {"examples": NC / "train.gpkg", "column": "class"}
    training = {"footprints": CAMBRIDGE / "buildings.gpkg"}
    return [
        Job("photos label", "label_photos", ".csv", alone(photos)),
        Job("buildings label", "label_buildings", ".gpkg", alone(footprints)),
        Job("image classify", "classify_image", ".tif", alone(images), examples),
        Job("builtup extract", "extract_builtup", ".tif", alone(aerials)),
        Job("buildings measure", "measure_buildings", ".gpkg", alone(footprints)),
        Job("image texture", "image_texture", ".tif", alone(images)),
        Job("image indices", "image_indices", ".tif", alone(images)),
        Job(
            "image register", "register_image", ".tif", {s: (p, {"reference": p}) for s, p in images.items()}
        ),
        Job("map", "map_land_use", "", {s: (p, {"buildings": b}) for s, (p, b) in places.items()}),
        Job("sample", "sample", ".gpkg", regions),
        Job("assess", "assess", ".json", regions, {"column": "land_use"}),
        Job("draw", "draw_map", ".png", regions),
        Job("fetch", "fetch", "", fetches, {"sources": "panoramax"}),
        Job(
            "builtup train",
            "train_builtup",
            ".onnx",
            {f"{steps} steps": (CAMBRIDGE / "aerial_1m.tif", {"steps": steps}) for steps in (40, 400)},
            training,
        ),
        Job("demo", "run_demo", "", alone({"": None})),
    ]


def map_jobs(work: Path, stack: ExitStack) -> list[Job]:
    """Each `map` is the plain one of `jobs` with one thing changed. Zones stand for districts."""
    from services.test_overture import Overture
    from test_postgis import PASSWORD, new_database

    database = f"postgresql://ann:{quote(PASSWORD, safe='')}@{stack.enter_context(new_database())}"
    zones, jobs = gpd.read_file(CAMBRIDGE / "zoning.gpkg").to_crs(26986)[["geometry"]], {}
    for (size, (parcels, buildings)), count in zip(
        cambridge(work).items(), (10**4, 10**5, 10**6), strict=True
    ):
        rows, own = gpd.read_file(parcels), work / size
        plain, map = {"buildings": buildings}, own / "landuse.gpkg"
        landloom("map", parcels, "--buildings", buildings, "-o", own)
        copies(zones, max(count // 10**5, 1), 8000).to_file(wards := own / "wards.gpkg")
        rows[::20][["parcel_id", "land_use"]].to_csv(labels := own / "labels.csv", index=False)
        known = plain | {"known": labels, "id": "parcel_id"}
        places = staging.overture_places(rows, count, own / "places.parquet")
        houses = staging.overture_buildings(gpd.read_file(buildings), own / "buildings.parquet")
        extent = rows.to_crs(4326).total_bounds
        overture = stack.enter_context(closing(Overture(extent)))
        overture.files |= {"building": houses.read_bytes(), "place": places.read_bytes()}
        served = {"sources": "overture", "service_url": f"overture={overture.url}"}
        table = staging.assessors_table(rows, own / "assessor.csv")
        image = staging.image_under(rows, CAMBRIDGE / "aerial_1m.tif", own / "image.tif")
        half = ",".join(f"{edge:.5f}" for edge in rows[: len(rows) // 2].to_crs(4326).total_bounds)
        figure = {"size": "160x100mm", "extent": half, "inset": True, "backdrop": image}
        sample = {"id": "parcel_id", "design": "random"}
        for command, variant, source, options in [
            ("map", "", parcels, plain),
            ("map", "--context PLACES", parcels, plain | {"context": places}),
            ("map", "--buildings OVERTURE", parcels, {"buildings": houses}),
            ("map", "POSTGIS", staging.postgis_table(rows, database, f"parcels_{count}"), plain),
            ("map", "--grid 50", parcels, plain | {"grid": 50}),
            ("map", "--grid h3:11", parcels, plain | {"grid": "h3:11"}),
            ("map", "--by", parcels, plain | {"by": wards}),
            ("map", "--known", parcels, known),
            ("map", "--known --context TABLE", parcels, known | {"context": table}),
            ("assess", "", (map, labels), sample),
            ("assess", "--by", (map, labels), sample | {"by": wards}),
            ("draw", "--inset --backdrop", map, figure),
            ("suggest", "", map, {}),
            ("review", "", own, {}),
            ("fetch", "--from overture", ",".join(f"{edge:.5f}" for edge in extent), served),
        ]:
            job = Job(command, *TWINS[command], {}, variant=variant)
            jobs.setdefault(job.name, job).inputs[size] = (source, options)
    return list(jobs.values())


def sizes(work: Path, everything: list[Job]) -> None:
    header("command", "input", "wall s", "CPU s", "MB", "Python: wall s", "CPU s", "MB")
    for job in everything:
        job.run(next(iter(job.inputs)), work)  # compiles the kernels
        for size in job.inputs:
            own, twin = (job.run(size, work, twin=twin) for twin in (False, True))
            row(
                f"`{job.name}`",
                size,
                *(n for c in (own, twin) for n in (c.wall_s, c.cpu_s, round(c.peak_mb))),
            )


def first(work: Path, everything: list[Job]) -> None:
    header("first run, with nothing compiled", "wall s")
    for job in (job for job in everything if job.command in COMPILED):
        cost = job.run(next(iter(job.inputs)), work, env={"NUMBA_CACHE_DIR": str(work / job.function)})
        row(f"`{job.command}`", cost.wall_s)


@contextmanager
def cluster(workers: int):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, local = f"127.0.0.1:{port}", "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    commands = [f"scheduler --port {port}", *[f"worker {address} --nthreads 1 --no-nanny"] * workers]
    started = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *f"{command} {local}".split()], stderr=subprocess.DEVNULL
        )
        for command in commands
    ]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address
    finally:
        for process in started:
            process.kill()


def cores(work: Path, everything: list[Job]) -> None:
    """Whole commands. The workers have loaded the code, as a standing cluster has, and only they change."""
    cases = [(job, size) for job in everything if job.command in SPREAD for size in list(job.inputs)[1:]]
    times = [[job.run(size, work, workers=count).wall_s for count in (1, 2)] for job, size in cases]
    for count in (1, 2):
        with cluster(count) as address:
            for job, size in cases[::2]:
                job.run(size, work, scheduler=address)
            for (job, size), found in zip(cases, times, strict=True):
                found.append(job.run(size, work, scheduler=address).wall_s)
    header("wall s", "1 thread", "2", "ratio", "1 Dask worker", "2", "ratio")
    for (job, size), (one, two, alone, pair) in zip(cases, times, strict=True):
        row(f"`{job.command}`, {size}", one, two, one / two, alone, pair, alone / pair)


if __name__ == "__main__":
    parts = {
        "sizes": (sizes, jobs),
        "maps": (sizes, map_jobs),
        "first": (first, jobs),
        "cores": (cores, jobs),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--only", action="append", metavar="COMMAND")
    given = parser.parse_args()
    with ExitStack() as stack:
        staged = {}
        for part, stage in map(parts.get, given.parts):
            if stage not in staged:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                staged[stage] = (
                    folder,
                    [job for job in stage(folder, stack) if job.name in (given.only or [job.name])],
                )
            part(*staged[stage])
