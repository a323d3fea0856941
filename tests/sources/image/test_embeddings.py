"""Made-up rasters in the layouts of AlphaEarth and Tessera."""

import numpy as np
import pytest
import shapely
from affine import Affine

from landloom import InputError, classify_image, map_land_use
from landloom.io.rasters import open_raster

AXES = [f"A{axis:02}" for axis in range(64)]


@pytest.fixture(scope="module")
def vectors(planted):
    random = np.random.default_rng(0)
    values = random.normal(size=(3, 64))[planted.truth].transpose(2, 0, 1) + random.normal(size=(64, 70, 90))
    return values / np.linalg.norm(values, axis=0)


@pytest.fixture(scope="module")
def alphaearth(vectors, tools, tmp_path_factory):
    """Quantised, with its rows from south to north, as the published files have them."""
    stored = np.rint(np.sign(vectors) * np.sqrt(np.abs(vectors)) * 127.5).astype("int8")
    stored[:, :3, :3] = -128
    upward = tools.transform @ Affine(1, 0, 0, 0, -1, 70)
    return tools.write(tmp_path_factory.mktemp("aef") / "a.tiff", stored[:, ::-1], AXES, transform=upward)


def test_alphaearth_is_decoded_by_the_reader(alphaearth, vectors):
    values = open_raster(alphaearth).read()[:, ::-1]
    assert np.isnan(values[:, :3, :3]).all()
    np.testing.assert_allclose(values[:, 3:], vectors[:, 3:], atol=0.007)


def test_a_model_of_the_quantised_files_reads_an_export_of_floats(
    alphaearth, vectors, planted, tools, tmp_path
):
    result = classify_image(alphaearth, examples=planted.examples, save_model=tmp_path / "m.npz")
    assert np.mean(tools.read(result)[::-1] == planted.truth + 1) > 0.99
    assert "Google DeepMind" in result.summary.credits[0]
    again = classify_image(tools.raster(vectors, AXES), model=tmp_path / "m.npz")
    assert np.mean(tools.read(again) == planted.truth + 1) > 0.99


def test_tessera_s_empty_vectors_are_no_data(vectors, planted, tools):
    values = np.concatenate([vectors, -vectors]).astype("float32") * 20
    values[:, 30, 30] = 0
    image = tools.raster(values, [f"Tessera_Band_{axis}" for axis in range(128)])
    codes = tools.read(classify_image(image, examples=planted.examples, method="forest"))
    assert np.argwhere(codes == 255).tolist() == [[30, 30]]
    with pytest.raises(InputError, match="embeddings, which need `examples`"):
        classify_image(image)
    with pytest.raises(InputError, match="cannot be decoded"):
        classify_image(tools.raster(values.astype("int8")), sensor="tessera")


def test_a_map_learns_from_embeddings_and_known_labels(alphaearth, tools):
    corners = [(x, y) for y in range(5, 70, 5) for x in range(0, 90, 5)]
    truth = np.array(["forest", "town", "water"])[[x // 30 for x, _ in corners]]
    lots = tools.layer([shapely.box(x, y, x + 5, y + 5) for x, y in corners], use=truth)
    result = map_land_use(lots.assign(use=lots.use[::4]), image=alphaearth, known="use")
    assert np.mean(result.table.label == truth) > 0.95
