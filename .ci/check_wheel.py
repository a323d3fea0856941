"""Install the wheel into a clean environment outside the checkout, and make the demo and a photo map."""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RALEIGH = ROOT.parent / "shared/data/places/raleigh_nc"

with tempfile.TemporaryDirectory() as name:
    work = Path(name)

    def run(*command: object) -> None:
        subprocess.run([str(part) for part in command], cwd=work, check=True)

    # Built from the git URL, so that a file that was never committed is missed here too.
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}")
    run(sys.executable, "-m", "venv", "clean")
    wheel, landloom = next(work.glob("*.whl")), work / "clean/bin/landloom"
    run(work / "clean/bin/pip", "install", "--quiet", "-c", ROOT / "constraints.txt", f"{wheel}[demo]")
    run(landloom, "demo", "-o", "demo")
    if RALEIGH.is_dir():
        with (RALEIGH / "photos.csv").open() as source, (work / "photos.csv").open("w") as few:
            rows = [[RALEIGH / row["file"], row["lon"], row["lat"]] for row in csv.DictReader(source)]
            csv.writer(few).writerows([["file", "lon", "lat"], *rows[:20]])
        run(landloom, "map", RALEIGH / "parcels.gpkg", "--photos", "photos.csv", "-o", "raleigh")
    else:
        print("Skipped the photo map: it needs the reference data in ../shared/data")
