"""Every command and its Python twin, on a small input and a large one, and how the work spreads over cores.

python benchmarks/commands.py [sizes] [first] [cores]

The peers are in the other scripts of this folder, and `make bench` runs those too.
"""

import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import geopandas as gpd
import pandas as pd
from builtup import scene
from distributed import Client
from harness import DATA, Cost, header, landloom, python, row
from image import NC, mirrored

from landloom.files.cache import cache_folder

CAMBRIDGE = DATA / "places/cambridge_ma"


@dataclass(frozen=True)
class Job:
    command: str
    function: str
    suffix: str
    inputs: dict[str, Path]
    options: dict[str, object] = field(default_factory=dict)

    def run(self, size: str, work: Path, *, twin: bool = False, env=None, **more: object) -> Cost:
        output, options = work / f"out{self.suffix}", {k: str(v) for k, v in (self.options | more).items()}
        for embeddings in work.glob("cache/embeddings/*"):
            embeddings.unlink()
        env = {"LANDLOOM_CACHE": str(work / "cache")} | (env or {})
        if twin:
            arguments = f"{str(self.inputs[size])!r}, output={str(output)!r}, overwrite=True, **{options}"
            return python(f"import landloom; landloom.{self.function}({arguments})", env=env)
        flags = [f"--{key}={value}" for key, value in options.items()]
        return landloom(
            *self.command.split(), self.inputs[size], "-o", output, "--overwrite", *flags, env=env
        )


def jobs(work: Path) -> list[Job]:
    (work / "cache").mkdir()
    (work / "cache/encoders").symlink_to(cache_folder("encoders"))
    files = pd.DataFrame({"file": sorted((DATA / "photos/sun/images").iterdir())})
    parcels = gpd.read_file(CAMBRIDGE / "parcels.gpkg")
    parcels["label"] = (parcels.area > 3000).map({True: "institutional", False: "residential"})
    photos = {f"{count} photos": work / f"{count}.csv" for count in (10, 100)}
    regions = {"1,300 parcels": work / "few.gpkg", "13,000 parcels": work / "all.gpkg"}
    for path in photos.values():
        files[: int(path.stem)].to_csv(path, index=False)
    for path, count in zip(regions.values(), (1300, None), strict=True):
        parcels[:count].to_file(path)
    footprints = {
        "3,700 footprints": DATA / "buildings/de_berlin_reinickendorf.parquet",
        "82,000 footprints": DATA / "buildings/us_newport_news.parquet",
    }
    images = {"0.2 Mpixel": NC / "image.tif", "9 Mpixel": mirrored(work, 9)}
    aerials = {"4 Mpixel": scene(work / "4.tif", 2048), "105 Mpixel": scene(work / "105.tif", 10_240)}
    examples = {"examples": NC / "train.gpkg", "column": "class"}
    return [
        Job("photos label", "label_photos", ".csv", photos),
        Job("buildings label", "label_buildings", ".gpkg", footprints),
        Job("image classify", "classify_image", ".tif", images, examples),
        Job("builtup extract", "extract_builtup", ".tif", aerials),
        Job("buildings measure", "measure_buildings", ".gpkg", footprints),
        Job("image texture", "image_texture", ".tif", images),
        Job("image indices", "image_indices", ".tif", images),
        Job("image register", "register_image", ".tif", images, {"reference": NC / "image.tif"}),
        Job("map", "map_land_use", "", regions, {"buildings": CAMBRIDGE / "buildings.gpkg"}),
        Job("sample", "sample", ".gpkg", regions),
        Job("assess", "assess", ".json", regions, {"column": "land_use"}),
        Job("draw", "draw_map", ".png", regions),
    ]


def sizes(work: Path, everything: list[Job]) -> None:
    header("command", "input", "wall s", "CPU s", "MB", "Python: wall s", "CPU s", "MB")
    for job in everything:
        job.run(next(iter(job.inputs)), work)  # compiles the kernels
        for size in job.inputs:
            costs = [job.run(size, work, twin=twin) for twin in (False, True)]
            row(f"`{job.command}`", size, *(x for c in costs for x in (c.wall_s, c.cpu_s, round(c.peak_mb))))


def first(work: Path, everything: list[Job]) -> None:
    header("first run, with nothing compiled", "wall s")
    for job in everything[1:6]:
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
    """Whole commands on the large inputs. As in a standing cluster, each worker has loaded the code."""
    kinds = {job.command: (job, *job.inputs) for job in everything[:4]}
    times = {
        name: [job.run(large, work, workers=n).wall_s for n in (1, 2)]
        for name, (job, _, large) in kinds.items()
    }
    for count in (1, 2):
        with cluster(count) as address:
            for name, (job, _, large) in kinds.items():
                job.run(large, work, scheduler=address, workers=count)
                times[name].append(job.run(large, work, scheduler=address, workers=count).wall_s)
    header("wall s", "1 thread", "2", "ratio", "1 Dask worker", "2", "ratio")
    for name, (one, two, alone, pair) in times.items():
        row(f"`{name}`, {kinds[name][2]}", one, two, one / two, alone, pair, alone / pair)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, first, cores)}
    with tempfile.TemporaryDirectory() as folder:
        everything = jobs(Path(folder))
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder), everything)
