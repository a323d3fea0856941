"""Install the wheel, with the lowest versions that it declares, into a clean environment, and make maps."""

import csv
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared/data"
declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
lowest = [requirement.replace(">=", "==") for requirement in declared]

with tempfile.TemporaryDirectory() as name:
    work = Path(name)

    def run(*command: object) -> None:
        subprocess.run([str(part) for part in command], cwd=work, check=True)

    # Built from the git URL, so that a file that was never committed is missed here too.
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}")
    run(sys.executable, "-m", "venv", "clean")
    wheel, landloom = next(work.glob("*.whl")), work / "clean/bin/landloom"
    run(work / "clean/bin/pip", "install", "--quiet", "--no-compile", f"{wheel}[demo]", *lowest)
    run(landloom, "demo", "-o", "demo")
    run(landloom, "sample", "demo/landuse.gpkg", "-o", "sample.csv")
    run(landloom, "assess", "demo/landuse.gpkg", "sample.csv", "--column", "stratum", "-o", "scores.html")
    if not DATA.is_dir():
        print("Skipped the photo map and the learning: they need the reference data in ../shared/data")
        sys.exit()

    raleigh = DATA / "places/raleigh_nc"
    with (raleigh / "photos.csv").open() as source, (work / "photos.csv").open("w") as few:
        rows = [[raleigh / row["file"], row["lon"], row["lat"]] for row in csv.DictReader(source)]
        no_photo = [raleigh / "photos.csv", *rows[0][1:]]
        csv.writer(few).writerows([["file", "lon", "lat"], *rows[:20], no_photo])
    run(landloom, "map", raleigh / "parcels.gpkg", "--photos", "photos.csv", "-o", "raleigh")
    scene = DATA / "image/nc_landsat7/image.tif"
    run(landloom, "image", "classify", scene, "--examples", "demo/landsat/classes.tif", "-o", "again.tif")
