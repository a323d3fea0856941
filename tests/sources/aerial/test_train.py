import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.windows import Window
from scipy import ndimage

from landloom import InputError, extract_builtup, train_builtup
from landloom.core.summary import Summary
from landloom.sources.aerial.builtup.augment import example
from landloom.sources.aerial.builtup.design import SHIPPED_MODEL
from landloom.sources.aerial.builtup.detect import open_network
from landloom.sources.aerial.builtup.truth import builtup_from_footprints, read_truth
from landloom.sources.aerial.builtup.views import BUILT, LABELLED, VALID, LabelledImage, ViewSampler
from landloom.sources.aerial.options import TrainOptions
from landloom.sources.aerial.reading import open_aerial


def layer(boxes):
    shapes = [shapely.box(500_000 + a, 5_000_000 - d, 500_000 + c, 5_000_000 - b) for a, b, c, d in boxes]
    return gpd.GeoDataFrame(geometry=shapes, crs=32633).to_crs(4326)


def labels_of(image, **settings):
    """The labels on the whole 1 m grid: 1, 0, or -1 where unknown."""
    options = TrainOptions(path=image, **settings)
    aerial = open_aerial(options, Summary())
    truth = read_truth(aerial, options, Summary())
    labels = np.full(aerial.grid.shape, -1)
    labels[truth.area.toslices()] = np.where(truth.labelled, truth.built, -1)
    return labels


def test_footprint_rule_matches_distance_transforms():
    boxes = [(60, 60, 80, 100), (105, 70, 130, 110), (70, 130, 120, 140), (250, 250, 260, 260)]
    roofs = np.zeros((320, 320), bool)
    for left, top, right, bottom in boxes[:3]:  # the last makes a patch under 0.25 ha
        roofs[top:bottom, left:right] = True
    expected = ndimage.distance_transform_edt(ndimage.distance_transform_edt(~roofs) <= 25) > 15
    built = builtup_from_footprints(shapely.box(*np.transpose(boxes)), Window(0, 0, 320, 320))
    assert (built ^ expected).sum() < 0.03 * expected.sum()


def test_every_kind_of_mask_gives_the_same_labels(save, tmp_path):
    image = save(np.zeros((400, 600), np.uint8), metres=0.5)
    expected = np.zeros((200, 300), np.uint8)
    expected[40:120, 100:260] = 1
    fine = expected.repeat(2, axis=0).repeat(2, axis=1)
    Image.fromarray(fine * 255).save(tmp_path / "mask.png")
    for mask in (
        save(expected[::4, ::4], "coarse.tif", 4),
        tmp_path / "mask.png",
        fine > 0,
        layer([(100, 40, 260, 120)]),
    ):
        assert (labels_of(image, mask=mask)[:200, :300] != expected).mean() < 0.01


def test_nodata_and_land_beyond_the_labels_teach_nothing(save):
    image = save(np.zeros((600, 600), np.uint8))
    part = np.zeros((100, 200), np.uint8)
    part[:, 150:] = 255
    labels = labels_of(image, mask=save(part, "mask.tif", nodata=255))
    assert (labels[:100, :150] == 0).all() and (labels == 0).sum() == 15_000
    labels = labels_of(image, footprints=layer([(100, 100, 160, 160)]))
    assert [labels[130, column] for column in (130, 165, 200, 300)] == [1, 1, 0, -1]
    labels = labels_of(image, footprints=layer([(100, 100, 160, 160)]), clip=layer([(150, 0, 400, 600)]))
    assert [labels[130, column] for column in (130, 165, 200, 300)] == [-1, 1, 0, 0]


def test_an_image_without_georeferencing_takes_a_mask_of_its_size():
    mask = np.zeros((100, 150), np.uint8)
    mask[10:30, 50:120] = 1
    assert np.array_equal(labels_of(mask * 0, pixel_size=2, mask=mask), mask.repeat(2, 0).repeat(2, 1))


def test_labels_move_with_the_pixels():
    built = np.zeros((300, 300), bool)
    built[60:170, 100:290] = True
    scene = LabelledImage.from_masks(np.where(built, 200, 40).astype(np.uint8), built)
    random = np.random.default_rng(0)
    for size in (64, 128, 400):
        view = scene.view(size, random)
        assert ((view.gray > 120) == (view.flags & BUILT > 0)).mean() > 0.995


def test_open_land_stays_open_and_nodata_is_never_labelled():
    random = np.random.default_rng(0)
    gray = random.integers(80, 120, (80, 80), np.uint8)
    land = ViewSampler([(1, [LabelledImage.from_masks(gray, np.zeros((80, 80), bool))])])
    flags = np.array([example(land, 96, random).flags for _ in range(150)])
    assert not (flags & BUILT).any() and not (flags & VALID).all()
    assert np.array_equal(flags & VALID > 0, flags & LABELLED > 0)


def test_weights_survive_the_trip_through_pytorch(village, tmp_path):
    torch = pytest.importorskip("torch")
    from landloom.sources.aerial.builtup.weights import load_network, save_network

    network = load_network(SHIPPED_MODEL).eval()
    save_network(network, tmp_path / "again.onnx")
    gray = village[0][None, None, :160, :208].astype(np.float32)
    valid = (gray > 35).astype(np.float32)
    expected = network(torch.from_numpy(gray), torch.from_numpy(valid)).detach().numpy()
    for path in (None, tmp_path / "again.onnx"):
        (logits,) = open_network(path).run(None, {"gray": gray, "valid": valid})
        np.testing.assert_allclose(logits, expected, atol=2e-3)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_training_teaches_what_the_shipped_network_does_not_know(cli, save, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    for batch in ("EARLY_BATCH", "LATE_BATCH"):
        monkeypatch.setattr(f"landloom.sources.aerial.builtup.fit.{batch}", (80, 6))
    built = (np.indices((480, 480)) // 120).sum(axis=0) % 2 == 0
    gray = (2000 + np.random.default_rng(0).normal(size=built.shape) * np.where(built, 500, 20)).astype(
        np.uint16
    )
    image, mask, model = save(gray), save(built.astype(np.uint8), "mask.tif"), tmp_path / "mine.onnx"
    figures = cli(
        "builtup", "train", image, "--mask", mask, "-o", model, "--steps", 120, "--workers", 1, "--json"
    ).json
    assert figures["mean_iou_before"] < 0.5 and figures["mean_iou_after"] > 0.8
    with rasterio.open(extract_builtup(image, tmp_path / "out.tif", model=model).path) as result:
        assert (result.read(1) == built).mean() > 0.85  # 0.88 to 0.96 by the noise; chance is 0.5


def test_bad_labels_are_refused(village, save, tmp_path):
    pytest.importorskip("torch")
    gray, houses = village
    image = save(gray)
    faults = [
        ({}, "either `mask` or `footprints`"),
        ({"mask": image}, "more than two values"),
        ({"mask": save((gray > 100).astype(np.uint8), "zero.tif", nodata=0)}, "nodata value is not 0"),
        ({"mask": np.zeros((9, 9))}, "must be the same"),
        ({"footprints": layer(np.add(houses, 90_000))}, "does not overlap"),
        ({"footprints": layer(houses), "scheduler": "127.0.0.1:1"}, "one machine"),
    ]
    for settings, message in faults:
        with pytest.raises(InputError, match=message):
            train_builtup(image, tmp_path / "mine.onnx", **settings)
    with pytest.raises(InputError, match="cannot be placed"):
        train_builtup(gray, tmp_path / "mine.onnx", pixel_size=1, footprints=layer(houses))
    assert not (tmp_path / "mine.onnx").exists()
