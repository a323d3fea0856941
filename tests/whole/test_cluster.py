"""Each kind of work on a real scheduler with two worker processes, one of which is killed half-way."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import landloom
from landloom.compute import workers

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes, self.workers, self.kills = folder, [], [], 0
        self.start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")

    def start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [sys.executable, "-m", "dask", *command, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, **quiet))
        return self.processes[-1]

    def ready(self):
        """The address, once there are two workers."""
        while len(self.workers) < 2:
            options = ["--scheduler-file", "scheduler.json", "--nthreads", "1", "--no-nanny"]
            self.workers.append(self.start("worker", *options))
        with distributed.Client(scheduler_file=str(self.folder / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        return json.loads((self.folder / "scheduler.json").read_text())["address"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture
def on_cluster(running, monkeypatch, tmp_path):
    """Run a job on the cluster, and kill a worker half-way through the step that has some label."""
    monkeypatch.chdir(tmp_path)  # the workers' working folder is another

    def run(job, step):
        address, before = running.ready(), running.kills

        @contextmanager
        def progress(label, total):
            done = []

            def advance(_):
                done.append(1)
                if label.startswith(step) and running.kills == before and len(done) >= (total or 2) // 2:
                    running.workers.pop().kill()
                    running.kills += 1

            yield advance

        with monkeypatch.context() as patch:
            patch.setattr(workers, "progress", progress)
            result = job(scheduler=address)
        assert running.kills == before + 1
        return result

    return run


def enlarged(source, name, side):
    with rasterio.open(source) as small:
        values = np.pad(small.read(), [(0, 0), *((0, max(0, side - n)) for n in small.shape)], "symmetric")
        profile = small.meta | {"height": values.shape[1], "width": values.shape[2], "tiled": True}
        with rasterio.open(name, "w", **profile) as large:
            large.write(values)
            large.descriptions = small.descriptions


def pixels(result):
    with rasterio.open(result.path) as dataset:
        return dataset.read(1)


def test_image_tiles(on_cluster, data):
    scene = data / "image/nc_landsat7"
    enlarged(scene / "image.tif", "scene.tif", 1600)

    def job(**run):
        examples = {"examples": scene / "train.gpkg", "column": "class", "method": "maxlik"}
        return pixels(landloom.classify_image("scene.tif", **examples, **run))

    np.testing.assert_array_equal(on_cluster(job, "Classifying"), job())


def test_builtup_tiles(on_cluster, data):
    enlarged(data / "places/somerville_ma/aerial_1m.tif", "aerial.tif", 3000)

    def job(**run):
        return pixels(landloom.extract_builtup("aerial.tif", **run))

    np.testing.assert_array_equal(on_cluster(job, "Finding built-up"), job())


def test_footprint_patches(on_cluster, data):
    footprints = gpd.read_parquet(data / "buildings/us_baltimore_county.parquet")[["geometry"]]

    def job(**run):
        return landloom.label_buildings(footprints, **run).table

    pd.testing.assert_frame_equal(on_cluster(job, "Neighbours"), job())


def test_photo_batches(on_cluster, data, siglip, tmp_path, monkeypatch):
    photos = sorted((data / "photos/sun/images").iterdir())[:40]

    def job(**run):
        with monkeypatch.context() as patch:
            (folder := tmp_path / str(time.monotonic_ns())).mkdir()
            patch.setattr("landloom.encoders.cache.cache_folder", lambda _: folder)
            return landloom.label_photos(photos, detail="low", **run).table

    pd.testing.assert_frame_equal(on_cluster(job, "Encoding"), job())


def test_a_whole_map(on_cluster, data, siglip):
    place = data / "places/cambridge_ma"
    aerial = place / "aerial_1m.tif"
    with rasterio.open(aerial) as image:
        corner = gpd.GeoSeries([shapely.box(*image.bounds)], crs=image.crs)
    parcels = gpd.read_file(place / "parcels.gpkg", mask=corner)[:300]

    def job(**run):
        return landloom.map_land_use(parcels, buildings=place / "buildings.gpkg", aerial=aerial, **run).table

    pd.testing.assert_frame_equal(on_cluster(job, "Shapes"), job())
