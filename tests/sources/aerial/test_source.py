import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from shapely import box

from landloom import InputError, load_legend
from landloom.core.crs import to_metric
from landloom.core.evidence import Study
from landloom.core.options import Run
from landloom.sources.aerial.options import AerialOptions
from landloom.sources.aerial.source import AerialSource


def study(*boxes):
    """Regions as left, top, right and bottom, in metres from the image's corner."""
    shapes = [b and box(500_000 + b[0], 5_000_000 - b[3], 500_000 + b[2], 5_000_000 - b[1]) for b in boxes]
    regions = to_metric(gpd.GeoSeries(shapes, crs=32633))
    return Study(
        regions, load_legend("urban"), pd.Series([None] * len(boxes)), np.zeros(len(boxes), int), Run()
    )


@pytest.fixture
def options(save, bright_is_built):
    gray = np.full((800, 900), 20, np.uint8)
    gray[:, 480:], gray[640:] = 180, 0
    return AerialOptions(path=save(gray, nodata=0), model=bright_is_built)


def test_regions_get_their_built_up_share(options):
    regions = study(
        (600, 400, 700, 500),
        (300, 400, 400, 500),
        (400, 400, 720, 500),
        (601, 401, 603, 403),
        (600, 600, 700, 760),
        (600, 700, 700, 760),
        (2000, 400, 2100, 500),
        None,
    )
    evidence = AerialSource(options, regions).evidence()
    features = evidence.features
    np.testing.assert_allclose(features["builtup_share"], [1, 0, 0.75, 1, 1] + [np.nan] * 3, atol=0.01)
    np.testing.assert_allclose(evidence.coverage, [1, 1, 1, 1, 0.25, 0, 0, 0], atol=0.01)
    np.testing.assert_allclose(evidence.likelihoods["built_up"], [1, 0, 0.75, 1, 1] + [0.5] * 3, atol=0.01)
    np.testing.assert_allclose(evidence.likelihoods.sum(axis=1), 1)
    assert features[:5].notna().all(axis=None) and features[5:].isna().all(axis=None)
    assert features["brightness"][1] == pytest.approx(20 / 180)
    assert features["contrast"][2] == pytest.approx(160 * np.sqrt(3) / 4 / 140, rel=0.01)
    assert 0 < features["builtup_share_nearby"][1] < 0.05


def test_an_image_of_another_place_is_refused(options):
    with pytest.raises(InputError, match="does not overlap"):
        AerialSource(options, study((50_000, 0, 50_100, 100)))


def test_the_land_between_distant_regions_is_not_read(tmp_path, bright_is_built):
    size = {"width": 120_000, "height": 120_000, "count": 1, "dtype": "uint8"}
    place = {"crs": "EPSG:32633", "transform": Affine(1, 0, 5e5, 0, -1, 5e6)}
    with rasterio.open(tmp_path / "huge.tif", "w", **size, **place, tiled=True, sparse_ok=True) as file:
        file.write(np.full((1, 500, 500), 20, np.uint8), window=((0, 500), (0, 500)))
        file.write(np.full((1, 500, 500), 180, np.uint8), window=((119_500, 120_000),) * 2)
    regions = study((200, 200, 250, 250), (119_700, 119_700, 119_750, 119_750))
    evidence = AerialSource(
        AerialOptions(path=tmp_path / "huge.tif", model=bright_is_built), regions
    ).evidence()
    assert evidence.features.builtup_share.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("metres", "green", "coverage", "words"),
    [
        (1, 190, 1, "could not be downloaded"),
        (1, 180, 1, "is gray"),
        (3, 190, 1, "too coarse to show uses"),
        (6, 190, 0, "only add features"),
    ],
)
def test_with_no_encoder_no_colour_or_coarse_pixels_there_are_no_uses(
    save, bright_is_built, cache, monkeypatch, tmp_path, metres, green, coverage, words
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    path = save(np.full((200, 200, 3), (180, green, 180), np.uint8).T, metres=metres)
    options = AerialOptions(path=path, model=bright_is_built)
    evidence = AerialSource(options, study((50, 50, 150, 150))).evidence()
    assert list(evidence.likelihoods) == ["built_up", "open"]
    assert evidence.coverage == pytest.approx([coverage])
    assert any(words in note for note in evidence.summary.notes)
