"""A kill, a full disk and an input past the limits, each in a real process."""

import signal
import subprocess
import sys

import geopandas as gpd
import pytest
import rasterio
import shapely

resource = pytest.importorskip("resource")
STOPPED_AT_THE_REPORT = """
import signal, sys
from landloom.cli import main

def stop(event, details):
    if event == "open" and ".landloom-" in str(details[0]) and str(details[0]).endswith("report.html"):
        signal.raise_signal({})

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
sys.addaudithook(stop)
main()
"""


def start(*arguments, limit=None):
    def restrict():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # a write past the limit then fails, as on a full disk
        if limit:
            resource.setrlimit(limit[0], (limit[1],) * 2)

    command = [sys.executable, "-m", "landloom", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=restrict)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def jobs(tmp_path, data):
    """Commands that write into `out`, which holds an earlier result under the same name."""
    lots = gpd.GeoDataFrame(geometry=[shapely.box(x, 0, x + 40, 40) for x in range(0, 400, 50)], crs=3857)
    lots.to_file(tmp_path / "parks.gpkg")
    (out := tmp_path / "out").mkdir()
    for name in ("landuse.gpkg", "map.pdf", "texture.tif", "uses.gpkg"):
        (out / name).write_text("earlier")
    commands = {
        "map": ["map", tmp_path / "parks.gpkg", "--context", tmp_path / "parks.gpkg", "-o", out],
        "raster": ["image", "indices", data / "image/nc_landsat7/image.tif", "-o", out / "texture.tif"],
        "layer": ["buildings", "label", data / "buildings/small/us_boston.parquet", "-o", out / "uses.gpkg"],
    }
    return {name: [*command, "--overwrite"] for name, command in commands.items()}


@pytest.mark.parametrize("job", ["map", "raster", "layer"])
def test_a_full_disk_leaves_earlier_results_and_says_so(jobs, tmp_path, job):
    before = contents(tmp_path / "out")
    process = start(*jobs[job], limit=(resource.RLIMIT_FSIZE, 100_000))
    message = process.communicate()[1]
    assert process.returncode == 2 and "Traceback" not in message, message
    assert contents(tmp_path / "out") == before
    assert not list((tmp_path / "out").glob(".*"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_while_writing_leaves_earlier_results(jobs, tmp_path, stop):
    before = contents(tmp_path / "out")
    command = [sys.executable, "-c", STOPPED_AT_THE_REPORT.format(int(stop)), *map(str, jobs["map"])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (-stop, 128 + stop) and "Traceback" not in done.stderr
    assert contents(tmp_path / "out") == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
@pytest.mark.parametrize("command", [["image", "classify"], ["builtup", "extract"], ["photos", "label"]])
def test_input_past_the_limits_is_refused_under_a_memory_cap(tmp_path, command):
    huge = tmp_path / ("huge.csv" if "photos" in command else "huge.vrt")
    if "photos" in command:
        with huge.open("wb") as file:
            file.truncate(8 << 30)
    else:
        place = {"crs": 32633, "transform": rasterio.Affine(1, 0, 0, 0, -1, 5e6)}
        rasterio.open(huge, "w", "VRT", 10**6, 10**6, 1, dtype="uint8", **place).close()
    output = tmp_path / ("out.csv" if "photos" in command else "out.tif")
    process = start(*command, huge, "-o", output, "--workers", 1, limit=(resource.RLIMIT_DATA, 1 << 30))
    message = process.communicate()[1]
    assert process.returncode == 2 and "limit" in message, message
