import json
import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Geod
from scipy.ndimage import gaussian_filter
from scipy.stats import multivariate_normal

from landloom import InputError, Raster, classify_image
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.sources.image.maxlik import MaximumLikelihood
from landloom.sources.image.options import ImageOptions
from landloom.sources.image.saving import stored_classifier
from landloom.sources.image.signatures import Signatures


def share_right(codes, truth):
    return np.mean((codes == truth + 1)[codes != 255])


@pytest.mark.parametrize("method", ["auto", "maxlik", "tree", "forest", "boosted"])
def test_each_method_recovers_the_classes_and_its_model_repeats_it(planted, tools, tmp_path, method):
    model = tmp_path / "model"
    result = classify_image(planted.image, examples=planted.examples, method=method, save_model=model)
    codes = tools.read(result)
    assert result.legend.names == ["forest", "town", "water"]
    assert share_right(codes, planted.truth) > 0.97
    assert np.array_equal(codes == 255, planted.values[0] == 0)
    assert np.array_equal(tools.read(classify_image(planted.image, model=model)), codes)
    with pytest.raises(InputError, match=r"units"):
        classify_image(tools.raster(planted.values, tools.bands), model=model)

    # What a worker is sent gives, for a tile, just what the whole image gives there.
    scene = tools.scene(planted.image)
    classifier = stored_classifier(scene, ImageOptions(model=model, smooth=5), Run(), Summary())
    classifier = pickle.loads(pickle.dumps(classifier))
    whole = classifier.probabilities(scene.grid.window)
    tile = rasterio.windows.Window(25, 1, 41, 17)
    assert np.array_equal(classifier.probabilities(tile), whole[:, *tile.toslices()])


@pytest.mark.parametrize("priors", ["equal", "sample"])
def test_maximum_likelihood_equals_the_normal_density(priors):
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1], [300, 60])
    values = (random.normal(size=(360, 4)) @ random.random((4, 4)) * (1 + labels[:, None]) + 900).astype("f4")
    groups = [values[labels == label].astype(float) for label in (0, 1)]
    density = np.array([multivariate_normal(g.mean(axis=0), np.cov(g.T)).pdf(values) for g in groups])
    density *= [[300], [60]] if priors == "sample" else 1
    found = MaximumLikelihood(priors).fit(values, labels).predict_proba(values).T
    np.testing.assert_allclose(found, density / density.sum(axis=0), atol=2e-3)


def test_separability_of_two_known_normals():
    values = np.random.default_rng(0).normal(size=(40_000, 1)) + np.repeat([[0], [2]], 20_000, axis=0)
    signatures = Signatures.of(["a", "b"], ["red"], values, np.repeat([0, 1], 20_000), False)
    assert signatures.pairs()[0]["jeffries_matusita"] == pytest.approx(2 - 2 * np.exp(-0.5), abs=0.02)


def test_the_command_writes_what_an_analyst_looks_at(cli, planted, tools, tmp_path):
    image = tools.write(tmp_path / "raw.tif", planted.values, nodata=0)
    planted.examples.replace({"town": "=$town_{"}).to_crs(4326).to_file(tmp_path / "examples.gpkg")
    common = ("image", "classify", image, "--bands", ",".join(tools.bands))
    learning = ("--examples", tmp_path / "examples.gpkg", "--column", "use", "--method", "tree")
    extras = ("--confidence", "--signatures", "--compare", "--json")
    summary = cli(*common, "-o", tmp_path / "a.tif", *learning, *extras).json
    assert summary["area_ha"]["water"] == pytest.approx(30 * 70 * 0.09, rel=0.03)
    assert summary["cross_validation"]["overall_accuracy"] > 0.97
    assert len(summary["outputs"]) == 8
    methods = pd.read_csv(tmp_path / "a-methods.csv", index_col="method")
    assert list(methods.index) == ["maxlik", "tree", "forest", "boosted", "auto"]
    assert (methods.kappa > 0.9).all()
    signatures = pd.read_csv(tmp_path / "a-signatures.csv", index_col=["class", "band"])
    assert signatures["mean"]["'=$town_{", "nir"] == pytest.approx(2200, rel=0.03)
    codes = tools.read(tmp_path / "a.tif")
    assert np.array_equal(tools.read(tmp_path / "a-confidence.tif"), np.where(codes == 255, 255, 100))

    assert cli(*common, "-o", tmp_path / "b.tif", "--rules", tmp_path / "a.rules").status == 0
    assert np.array_equal(tools.read(tmp_path / "b.tif"), codes)


def test_examples_that_cannot_be_used_are_counted_by_class(planted, tools):
    points = shapely.points([(1, 1), (-9, 4), (500, 4), (1, 2), (12, 7), (60.5, 30.5), (9, 9)])
    names = ["Forest ", "water", "water", "ice", "town", "jetty", None]
    examples = pd.concat([planted.examples, tools.layer([*points, None], use=[*names, "town"])])
    result = classify_image(planted.image, examples=examples, method="maxlik")
    figures, notes = result.summary.figures, " ".join(result.summary.notes)
    assert figures["examples_off_the_image"] == {"water": 2}
    assert figures["examples_on_nodata_or_cloud"] == {"forest": 1, "ice": 1}
    assert figures["example_pixels"] == {"forest": 119, "jetty": 1, "town": 120, "water": 120}
    assert result.summary.skipped["examples with no label or no shape"] == ["row 19", "row 20"]
    assert "jetty (1)" in notes
    assert "No example of ice" in notes


def test_lines_slivers_bowties_and_a_constant_band(planted, tools):
    bowtie = shapely.Polygon([(65, 5), (75, 15), (75, 5), (65, 15)])
    shapes = [shapely.LineString([(5.5, 10.5), (5.5, 39.5)]), shapely.box(40.1, 9.1, 40.2, 9.2), bowtie]
    image = tools.raster(np.concatenate([planted.values, np.ones((1, 70, 90))]), nodata=0)
    result = classify_image(image, examples=tools.layer(shapes, code=[0, 7.0, 30]), method="maxlik")
    assert result.summary.figures["example_pixels"]["0"] == 30
    assert tools.read(result)[50, [10, 80]].tolist() == [0, 30]


def test_a_class_raster_teaches_and_a_legend_chooses(planted, tools):
    drawn = np.where(np.indices(planted.truth.shape)[0] % 9 == 0, planted.truth, 255).astype("uint8")
    legend = {"classes": {"2": {"colour": "#0000ff"}, "0": {}}}
    result = classify_image(
        planted.image, examples=tools.raster(drawn, nodata=255), method="maxlik", legend=legend
    )
    assert tools.read(result)[50, [10, 40, 80]].tolist() == [0, 255, 2]
    with rasterio.open(result.path) as written:
        assert json.loads(written.tags()["CLASS_NAMES"]) == {"2": "2", "0": "0"}
        assert written.colormap(1)[2] == (0, 0, 255, 255)


def test_clip_cuts_without_changing_a_label(planted, tools):
    triangle = tools.layer([shapely.Polygon([(20, 10), (70, 10), (20, 60)])]).to_crs(3857)
    whole, cut = tools.read(classify_image(planted.image)), classify_image(planted.image, clip=triangle)
    with rasterio.open(cut.path) as written:
        assert written.transform.c == 500_000 + 20 * 30
    codes, steps = tools.read(cut), np.indices((50, 50)).sum(axis=0)
    assert np.array_equal(codes[steps < 49], whole[10:60, 20:70][steps < 49])
    assert (codes[steps > 49] == 255).all()


def test_a_minimum_mapping_unit_is_in_hectares(planted, tools):
    values = planted.values.copy()
    values[:, 20:23, 5:8] = values[:, 40:42, 5:10] = values[:, 30:31, 80:81]
    image, learning = tools.raster(values, nodata=0), {"examples": planted.examples, "method": "maxlik"}
    assert tools.read(classify_image(image, mmu=0.9, **learning))[[21, 41], 6].tolist() == [1, 3]


def test_auto_finds_offset_examples_and_only_those(tools):
    random = np.random.default_rng(0)
    truth = (gaussian_filter(random.normal(size=(80, 80)), 2) > 0).astype(int)
    image = tools.raster(np.roll(truth, 1, axis=1) + random.normal(0, 0.2, (2, 80, 80)))
    rows, columns = random.integers(2, 78, (2, 500))
    for lag, offset in ((0, {"down": 0, "right": 1}), (1, None)):
        points = tools.layer(shapely.points(columns + lag + 0.5, rows + 0.5), use=truth[rows, columns] + 1)
        result = classify_image(image, examples=points, smooth=1)
        assert result.summary.figures.get("offset_pixels") == offset
        assert share_right(tools.read(result), np.roll(truth, lag, axis=1)) > 0.96


@pytest.mark.parametrize("clue", ["height", "texture"])
def test_auto_uses_height_or_texture_where_nothing_else_tells(planted, tools, clue):
    random, truth = np.random.default_rng(0), planted.truth == 1
    noise = random.normal(size=(2, 70, 90))
    soft = gaussian_filter(noise, (0, 2, 2))
    values = np.where(truth & (clue == "texture"), soft / soft.std(), noise)
    dem = tools.raster(truth * 80.0 + random.normal(size=truth.shape)) if clue == "height" else None
    examples = planted.examples.replace({"water": "forest"})
    assert (
        share_right(tools.read(classify_image(tools.raster(values), examples=examples, dem=dem)), truth)
        > 0.85
    )


def test_faults_stop_with_a_message_and_no_output(planted, tools, tmp_path):
    examples, empty = planted.examples, tools.raster(np.zeros((5, 4, 4)), tools.bands, nodata=0)
    faults = [
        (planted.image, {"examples": examples.set_crs(32650, allow_override=True)}, "does not overlap"),
        (planted.image, {"examples": examples, "column": "kind"}, "no column 'kind'"),
        (planted.image, {"examples": examples[:4]}, "needs two classes"),
        (planted.image, {"examples": examples, "rules": "five"}, "only one of"),
        (planted.image, {"method": "forest"}, "needs `examples`"),
        (planted.image, {"mmu": 1e6}, "past the limit"),
        (tools.raster(planted.values), {}, "no band nir, which ndvi needs.*`bands`"),
        (empty, {}, "no pixel with data"),
    ]
    for image, settings, message in faults:
        with pytest.raises(InputError, match=message):
            classify_image(image, tmp_path / "out.tif", **settings)
    assert not list(tmp_path.iterdir())


def test_an_earlier_run_s_files_go_with_its_raster_unless_edited_or_read(planted, tmp_path):
    def left_by(**options):
        classify_image(planted.image, tmp_path / "a.tif", overwrite=True, **options)
        return {file.name for file in tmp_path.iterdir()} - {"a.tif", "a.tif.aux.xml"}

    tree, rules = {"examples": planted.examples, "method": "tree"}, tmp_path / "a.rules"
    assert left_by(**tree, confidence=True) == {"a.rules", "a-tree.png", "a-confidence.tif"}
    assert left_by(rules=rules) == {"a.rules"}
    left_by(**tree)
    rules.write_text(rules.read_text() + "# mine")
    assert left_by() == {"a.rules"}


def test_long_codes_of_a_class_raster_stay_apart(planted, tools):
    examples = tools.raster((planted.truth + 2_000_000_001).astype("int32"))
    result = classify_image(planted.image, examples=examples, method="maxlik")
    assert result.legend.names == ["2000000001", "2000000002", "2000000003"]


def test_areas_are_true_across_many_degrees_of_latitude(planted, tools):
    values = planted.values[:, 10:].transpose(0, 2, 1)  # the stripes run east
    image = Raster.from_array(values, Affine(1, 0, 0, 0, -1, 80), 4326, names=tools.bands)
    examples = gpd.GeoDataFrame(
        {"use": np.repeat(["forest", "town", "water"], 2)},
        geometry=[shapely.box(x, y, x + 9, y + 9) for y in (60, 30, 0) for x in (5, 40)],
        crs=4326,
    )
    areas = classify_image(image, examples=examples, method="maxlik").summary.figures["area_ha"]
    for name, south in (("forest", 50), ("water", -10)):
        outline = shapely.box(0, south, 60, south + 30).segmentize(0.5)
        assert areas[name] == pytest.approx(
            Geod(ellps="WGS84").geometry_area_perimeter(outline)[0] / 1e4, 0.01
        )
