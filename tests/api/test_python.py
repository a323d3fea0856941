"""The public functions as they are used from Python, and in a notebook."""

import gc
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import nbformat
import pytest
import shapely
from nbclient import NotebookClient
from threadpoolctl import threadpool_info, threadpool_limits

import landloom

CELLS = {
    "setup": """
import geopandas, landloom, numpy, shapely
lots = geopandas.GeoSeries([shapely.box(x, 0, x + 50, 50) for x in range(0, 400, 50)], crs=3857)
zones = geopandas.GeoDataFrame({"zone": ["Retail", "Forest"] * 4}, geometry=lots)""",
    "map": "result = landloom.map_land_use(lots, context=zones); result",
    "summary": "result.summary",
    "drawing": "landloom.draw_map(result, column='confidence')",
    "sample": "landloom.sample(result, size=4)",
    "scores": "landloom.assess(result, result.table.assign(truth='forest'), column='truth')",
    "unplaced": "landloom.extract_builtup(numpy.random.default_rng(0).random((64, 64)), pixel_size=1)",
    "slow": """
import time, landloom.core.progress
with landloom.core.progress.progress("Waiting") as advance:
    time.sleep(landloom.core.progress.PATIENCE_S + 0.1), advance(1)""",
}


def test_results_show_in_a_real_notebook_with_their_notes_and_no_warning(tmp_path):
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in CELLS.values()])
    NotebookClient(book, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {name: cell.outputs for name, cell in zip(CELLS, book.cells, strict=True)}
    assert not [output.text for cell in outputs.values() for output in cell if output.output_type == "stream"]
    shown = {name: cell[-1].data for name, cell in outputs.items() if cell}
    assert all(shown[name]["image/png"].startswith("iVBOR") for name in ("map", "drawing", "unplaced"))
    assert "accuracy of this map is unknown" in shown["map"]["text/html"]
    assert "labelled: 8\n" in shown["summary"]["text/plain"]
    assert "stratum" in shown["sample"]["text/html"] and "POLYGON" not in shown["sample"]["text/html"]
    assert "50.0%" in shown["scores"]["text/html"]


@pytest.mark.parametrize(
    ("name", "option", "words"),
    [
        ("register_image", "reference", "already in the right place"),
        ("map_land_use", "folds", "cross-validation"),
    ],
)
def test_help_lists_every_option(name, option, words):
    function = getattr(landloom, name)
    assert {option, "overwrite"} <= inspect.signature(function).parameters.keys()
    assert words in function.__doc__
    assert pickle.loads(pickle.dumps(function)) is function


def test_the_callers_garbage_collector_and_blas_are_left_as_they_were():
    def state():
        return gc.get_threshold(), {
            pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
        }

    hall = gpd.GeoSeries([shapely.box(0, 0, 30, 10)], crs=3857)
    landloom.measure_buildings(hall)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = state()
        list(pool.map(landloom.measure_buildings, [hall] * 9))
        with pytest.raises(landloom.InputError):
            landloom.measure_buildings("nowhere.gpkg")
        assert state() == before


@pytest.mark.parametrize("job", [landloom.label_buildings, landloom.measure_buildings, landloom.sample])
def test_an_output_never_replaces_its_input(job, tmp_path):
    path = tmp_path / "city.gpkg"
    gpd.GeoDataFrame({"label": ["a"]}, geometry=[shapely.box(0, 0, 30, 10)], crs=3857).to_file(path)
    before = path.read_bytes()
    with pytest.raises(landloom.InputError, match="one of the inputs"):
        job(str(path), path, overwrite=True)
    assert path.read_bytes() == before
