import numpy as np
import pytest
from PIL import Image

from landloom.io.photos import UnreadablePhoto
from landloom.sources.photos.views import View, render, views_of


def test_a_sphere_is_cut_into_views_with_their_own_headings(tmp_path):
    turn = np.radians(np.linspace(-180, 180, 512))
    row = np.stack([np.cos(turn), np.sin(turn), 0 * turn], axis=-1) * 120 + 128
    bands = 40 * (np.arange(256) // 32 % 2)[:, None, None] * [0, 0, 1]  # so that no view is blank
    Image.fromarray((row + bands).astype(np.uint8)).save(tmp_path / "sphere.png")
    views = views_of(str(tmp_path / "sphere.png"))
    assert [view.turn for view in views] == [0, 90, 180, 270]
    for view in views:
        red, green, _ = np.array(render(view, 33).getpixel((16, 16))) - 128
        assert np.cos(np.arctan2(green, red) - np.radians(view.turn)) > 0.999


def test_a_wide_phone_photo_is_no_sphere_but_a_sweep_is_cut(tmp_path):
    Image.linear_gradient("L").rotate(90).resize((400, 200)).save(tmp_path / "wide.png")
    Image.new("RGB", (500, 100)).save(tmp_path / "sweep.png")
    assert len(views_of(str(tmp_path / "wide.png"))) == 1
    assert [view.turn for view in views_of(str(tmp_path / "sweep.png"), 200)] == [-75, -25, 25, 75]


@pytest.mark.parametrize(("width", "turns"), [(1200, [0]), (1800, [-45, 45]), (3600, [0, 90, 180, 270])])
def test_a_cropped_panorama_is_no_sphere(tmp_path, width, turns):
    xmp = f'<a GPano:CroppedAreaImageWidthPixels="{width}" GPano:FullPanoWidthPixels="3600"/>'
    Image.new("RGB", (400, 200)).save(tmp_path / "crop.jpg", xmp=xmp.encode())
    assert [view.turn for view in views_of(str(tmp_path / "crop.jpg"), 360)] == turns


@pytest.mark.parametrize("shade", [5, 245, np.linspace(90, 220, 300)[:, None, None]])
def test_a_frame_of_only_grain_is_blank_and_a_dim_shape_is_not(tmp_path, shade):
    pixels = shade + np.random.default_rng(0).normal(0, 5, (300, 400, 3))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / "blank.jpg")
    with pytest.raises(UnreadablePhoto, match="blank"):
        render(View(str(tmp_path / "blank.jpg")), 112)
    pixels[100:200, 100:200] += 12
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / "dim.jpg")
    assert render(View(str(tmp_path / "dim.jpg")), 112).size == (112, 112)
