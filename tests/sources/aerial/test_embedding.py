"""Tiles, pictures and pooling, with a stand-in encoder whose embedding is the mean colour."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.windows import Window

from landloom import InputError
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.sources.aerial import embedding
from landloom.sources.aerial.options import AerialOptions
from landloom.sources.aerial.reading import open_aerial
from landloom.sources.aerial.tiling import plan_squares
from landloom.sources.image.opening import open_scene
from landloom.sources.image.options import SceneOptions

LAWN, ROOF = (60, 140, 50), (200, 90, 80)
LOTS = shapely.box(*np.transpose([(40, 40, 160, 160), (340, 100, 460, 220), (200, 60, 300, 160)]))


@pytest.fixture
def pooled(monkeypatch):
    def encode(_, pictures):
        return [p.reshape(14, 16, 14, 16, 3).mean(axis=(1, 3)).reshape(-1, 3) for p in pictures], 0

    monkeypatch.setattr(embedding, "prepare", lambda _: None)
    monkeypatch.setattr(embedding, "encode_patches", encode)
    monkeypatch.setattr(embedding, "embed_parts", lambda _, rgb, w: w @ rgb / w.sum(axis=1, keepdims=True))

    def run(path, shapes=LOTS, **options):
        aerial = replace(open_aerial(AerialOptions(path=path, **options), Summary()), find_collars=True)
        return embedding.pool_regions(aerial, shapes, np.eye(3), Run(workers=2), Summary())

    return run


@pytest.fixture
def ground():
    """500 x 300 m: lawn in the west half, roofs in the east."""
    pixels = np.empty((3, 300, 500), np.uint8)
    pixels.T[:250], pixels.T[250:] = LAWN, ROOF
    return pixels


@pytest.mark.parametrize("metres", [0.25, 1, 2])
def test_a_region_gets_its_own_ground_at_any_pixel_size(pooled, save, ground, metres):
    pixels = ground.repeat(4, axis=1).repeat(4, axis=2)[:, :: int(4 * metres), :: int(4 * metres)]
    found = pooled(save(pixels, metres=metres), np.append(LOTS, None))
    np.testing.assert_allclose(found.projected[:3], [LAWN, ROOF, np.mean([LAWN, ROOF], axis=0)], atol=4)
    np.testing.assert_allclose(found.colours.green_cover, [1, 0, 0.5, np.nan], atol=0.04)
    assert found.colours.greenness[0] == pytest.approx((2 * 140 - 60 - 50) / 250, abs=0.01)


def test_a_small_lot_takes_some_of_its_surroundings(pooled, save, ground):
    ground.T[100:125, 100:125] = ROOF
    found = pooled(save(ground), shapely.box([105], 105, 120, 120))
    assert LAWN[0] + 20 < found.projected[0, 0] < ROOF[0] - 20
    assert found.colours.green_cover[0] == 0


@pytest.mark.parametrize("collar", [0, 255])
def test_a_collar_is_nodata_but_a_roof_of_its_colour_is_not(pooled, save, ground, collar):
    rows, columns = np.indices((300, 500))
    ground[:, rows + columns < 200] = ground[:, 120:200, 360:440] = collar
    path = save(ground, compress="jpeg", photometric="ycbcr", tiled=True)
    found = pooled(
        path, shapely.box(*np.transpose([(40, 40, 160, 160), (0, 0, 60, 60), (370, 130, 430, 190)]))
    )
    np.testing.assert_allclose(found.projected[:2], [LAWN, [np.nan] * 3], atol=12)
    assert abs(found.projected[2] - collar).max() < 40


def test_near_infrared_and_sixteen_bits_change_nothing(pooled, save, ground):
    ground[:, 170:230, 20:80], ground[:, 170:230, 100:160] = 8, 247
    clean = pooled(save(ground)).projected
    infrared = np.random.default_rng(0).integers(0, 200, (1, 300, 500), np.uint8)
    np.testing.assert_equal(pooled(save(np.vstack([ground, infrared]), "four.tif")).projected, clean)
    deep = save(ground[::-1] * np.uint16(8) + 200, "deep.tif")
    np.testing.assert_allclose(pooled(deep, bands="3,2,1").projected, clean, atol=25)


def test_a_folder_of_tiles_is_one_image(save, ground, tmp_path):
    (tmp_path / "tiles").mkdir()
    for left in (0, 200, 400):
        place = Affine(1, 0, 500_000 + left, 0, -1, 5_000_000)
        save(ground[:, : 300 - left // 4, left : left + 200], f"tiles/{left}.tif", transform=place)
    (tmp_path / "tiles/readme.txt").write_text("Flown in May")
    aerial = open_aerial(AerialOptions(path=tmp_path / "tiles"), Summary())
    read = aerial.read_bands(Window(0, 0, 500, 300))
    assert open_scene(aerial.raster, SceneOptions(), Summary()).grid.shape == (300, 500)  # as the page does
    expected = ground.astype(float)
    expected[:, 250:, 200:] = expected[:, 200:, 400:] = np.nan
    np.testing.assert_equal(read, expected)
    (tmp_path / "tiles/200.tif").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"200\.tif cannot be read"):
        open_aerial(AerialOptions(path=tmp_path / "tiles"), Summary())


def test_tiles_cover_every_region_twice_and_no_empty_land():
    x, y = np.indices((60, 40)).reshape(2, -1) * 20.0
    town = shapely.box(x, y, x + 18, y + 18)
    shapes = np.append(town, [shapely.box(9000, 9000, 9070, 9070), shapely.box(3000, 0, 6000, 3000)])
    plan, covered = plan_squares(shapes, 0.5), np.zeros(len(shapes))
    for square, members in plan:
        covered[members] += shapely.area(shapely.clip_by_rect(shapes[members], *square.bounds))
    assert (covered / shapely.area(shapes)).min() > 1.999
    assert sum(len(town) in members for _, members in plan) == 2
    assert len(plan) < 250
