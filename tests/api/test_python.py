"""The public functions as they are used from Python, and in a notebook."""

import inspect
import pickle
import subprocess
import sys
from typing import Any, get_type_hints

import geopandas as gpd
import nbformat
import pytest
import shapely
from nbclient import NotebookClient

import landloom
from landloom.accuracy.options import AssessOptions, SampleOptions
from landloom.core.options import Run
from landloom.fusion.options import FusionOptions
from landloom.project.schema import ProjectOptions, RegionOptions
from landloom.publish.options import DrawOptions, PublishOptions
from landloom.services.options import FetchOptions
from landloom.sources.aerial.options import ExtractOptions, TrainOptions
from landloom.sources.buildings.options import BuildingOptions, MeasureOptions
from landloom.sources.image.options import ClassifyOptions, IndexOptions, RegisterOptions, TextureOptions
from landloom.sources.photos.options import PhotoOptions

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
    assert ">50%" in shown["scores"]["text/html"]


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


OPTIONS = {
    "label_photos": [PhotoOptions],
    "label_buildings": [BuildingOptions],
    "measure_buildings": [MeasureOptions],
    "classify_image": [ClassifyOptions],
    "image_indices": [IndexOptions],
    "image_texture": [TextureOptions],
    "register_image": [RegisterOptions],
    "extract_builtup": [ExtractOptions],
    "train_builtup": [TrainOptions],
    "assess": [AssessOptions],
    "sample": [SampleOptions],
    "draw_map": [DrawOptions],
    "fetch": [FetchOptions],
    "run_demo": [],
    "map_land_use": [ProjectOptions, RegionOptions, FusionOptions, PublishOptions],
}


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_is_a_typed_keyword_with_the_same_default(name):
    function = getattr(landloom, name)
    keywords, types = inspect.signature(function).parameters, get_type_hints(function)
    fields = {key: field for kind in (Run, *OPTIONS[name]) for key, field in kind.model_fields.items()}
    for key in fields.keys() - {"path"}:
        # In a map, None leaves the choice to the project file.
        allowed = [fields[key].default, *[None] * (name == "map_land_use")]
        assert keywords[key].default in allowed, key
        assert f"\n{key}\n" in function.__doc__, key
    assert types.keys() == {*keywords, "return"} and Any not in types.values()


@pytest.mark.parametrize("name", [name for name in landloom.__all__ if name.islower()])
def test_every_public_function_says_what_it_returns_and_has_an_example(name):
    text = inspect.getdoc(getattr(landloom, name))
    assert "\nReturns\n" in text and ">>> " in text


def test_a_message_names_the_keyword_in_python_and_the_flag_in_the_command(cli, tmp_path):
    (tmp_path / "--crs.csv").write_text('wkt\n"POLYGON ((0 0, 30 0, 30 10, 0 0))"\n')
    with pytest.raises(landloom.InputError) as raised:
        landloom.measure_buildings(tmp_path / "--crs.csv")
    name, _, advice = str(raised.value).partition(".csv")
    assert name.endswith("--crs") and "`crs" in advice and "--" not in advice
    assert " --crs" in cli("buildings", "measure", tmp_path / "--crs.csv", "-o", tmp_path / "o.gpkg").err


GUEST = """
import csv, gc, logging, os, sys, warnings
import geopandas, matplotlib, numpy, pandas, rasterio, scipy.sparse, shapely, threadpoolctl
from PIL import Image, ImageFile
from rasterio.env import get_gdal_config
import landloom

def state():
    return {
        "gc": (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()),
        "csv": csv.field_size_limit(),
        "pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES),
        "warnings": [rule for rule in warnings.filters if "PIL" in str(rule) or rule[2] is Warning],
        "gdal": get_gdal_config("GDAL_CACHEMAX"),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "numpy": numpy.geterr(),
        "blas": threadpoolctl.threadpool_info()[0]["num_threads"],
        "logging": (logging.root.level, logging.root.handlers[:]),
    }

before, during = state(), []
sys.addaudithook(lambda event, _: event == "tempfile.mkdtemp" and during.append(gc.get_threshold()))
lots = geopandas.GeoSeries([shapely.box(x, 0, x + 50, 50) for x in range(0, 400, 50)], crs=3857)
pandas.DataFrame({"wkt": lots.to_wkt(), "zone": ["Retail", "Forest"] * 4}).to_csv("zones.csv")
landloom.map_land_use(lots, "out", context={"path": "zones.csv", "column": "zone"}, crs="EPSG:3857", dpi=50)
landloom.extract_builtup(numpy.random.default_rng(0).random((64, 64)), pixel_size=1)
landloom.label_photos
changed = [key for key, value in state().items() if value != before[key]]
assert not changed and set(during) == {before["gc"][0]}, (changed, during)
"""


def test_calls_leave_the_process_as_they_found_it(tmp_path):
    done = subprocess.run([sys.executable, "-c", GUEST], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("job", [landloom.label_buildings, landloom.measure_buildings, landloom.sample])
def test_an_output_never_replaces_its_input(job, tmp_path):
    path = tmp_path / "city.gpkg"
    gpd.GeoDataFrame({"label": ["a"]}, geometry=[shapely.box(0, 0, 30, 10)], crs=3857).to_file(path)
    before = path.read_bytes()
    with pytest.raises(landloom.InputError, match="one of the inputs"):
        job(str(path), path, overwrite=True)
    assert path.read_bytes() == before
