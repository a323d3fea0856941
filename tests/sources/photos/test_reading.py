from datetime import date

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io.photo_table import between, locate, parse_times, read_album
from landloom.io.photos import open_photo
from landloom.sources.photos.views import render, views_of


def test_exif_south_and_west_of_the_origin(tmp_path):
    exif = Image.Exif()
    place = {GPS.GPSLatitude: (33, 30, 0), GPS.GPSLongitude: (70, 45, 0), GPS.GPSImgDirection: 90}
    exif[IFD.GPSInfo] = place | {GPS.GPSLatitudeRef: "S", GPS.GPSLongitudeRef: "W"}
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2021:03:04 05:06:07"}
    (tmp_path / "trip").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "trip/A.JPG", exif=exif)
    (tmp_path / "trip/._A.JPG").write_text("a Mac's resource fork")
    photos = locate(read_album(tmp_path), None)
    assert photos[["lon", "lat", "heading"]].to_numpy().tolist() == [[-70.75, -33.5, 90]]
    assert parse_times(photos.taken)[0] == pd.Timestamp("2021-03-04 05:06:07")


def test_real_exif_agrees_with_exifread(data):
    truth = pd.read_csv(data / "photos/exif/labels.csv").sort_values("file")
    photos = locate(read_album(data / "photos/exif/images"), None)
    np.testing.assert_allclose(photos[["lon", "lat"]], truth[["lon", "lat"]], atol=1e-6)
    np.testing.assert_allclose(photos.heading, truth.heading, atol=0.1)


def test_every_orientation_is_seen_upright(data):
    seen = [
        open_photo(data / f"photos/exif/images/landscape_{n}.jpg", 32).resize((16, 12)) for n in range(1, 9)
    ]
    upright = np.asarray(
        seen[0], int
    )  # each file has its own digit and colour profile, so none match exactly
    turned = [upright, upright[::-1], upright[:, ::-1], upright[::-1, ::-1]]
    assert [np.argmin([np.abs(way - image).mean() for way in turned]) for image in seen] == [0] * 8


@pytest.mark.parametrize(
    ("image", "suffix", "expected"),
    [
        (Image.new("L", (8, 8), 100), "jpg", (100, 100, 100)),
        (Image.new("I;16", (8, 8), 25_600), "png", (100, 100, 100)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "jpg", (255, 0, 0)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "png", (255, 255, 255)),
    ],
)
def test_colour_modes_are_seen_as_a_person_sees_them(tmp_path, image, suffix, expected):
    image.save(tmp_path / f"photo.{suffix}")
    assert open_photo(tmp_path / f"photo.{suffix}", 8).getpixel((4, 4)) == pytest.approx(expected, abs=3)


def test_a_sphere_is_cut_into_views_with_their_own_headings(tmp_path):
    turn = np.radians(np.linspace(-180, 180, 512))
    row = np.stack([np.cos(turn), np.sin(turn), 0 * turn], axis=-1) * 120 + 128
    Image.fromarray(np.tile(row, (256, 1, 1)).astype(np.uint8)).save(tmp_path / "sphere.png")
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


def test_a_table_from_windows(tmp_path):
    (tmp_path / "photos.csv").write_text("File Name;Latitude;LNG\nimg\\a.jpg;41,5;-8,5\nb.jpg;0;0\n")
    photos = locate(read_album(tmp_path / "photos.csv"), None)
    assert photos.path[0] == str(tmp_path / "img/a.jpg")
    assert photos[["lon", "lat"]].fillna(999).to_numpy().tolist() == [[-8.5, 41.5], [999, 999]]


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-14 09:30",
        "2021:03:14 09:30:00",
        "2021-03-14T09:30:00+02:00",
        "14/03/2021 09:30",
        "14.03.2021 09:30",
        "3/14/2021 9:30 AM",
        "1615714200",
        "1615714200000",
        "44269.3958333333",
    ],
)
def test_times_as_people_write_them(text):
    assert parse_times(pd.Series([text, None], dtype="str"))[0] == pd.Timestamp("2021-03-14 09:30")


def test_the_date_filter_includes_both_days_and_never_guesses(tmp_path):
    table = pd.DataFrame(
        {"file": list("abcd"), "taken": ["2020-01-01", "2020-01-31 23:00", "2020-02-01", None]}
    )
    summary = Summary()
    kept = between(read_album(table).photos, date(2020, 1, 1), date(2020, 1, 31), "table", summary)
    assert kept.index.tolist() == [0, 1] and len(summary.skipped["photos with no date"]) == 1
    with pytest.raises(InputError, match="day or month first"):
        between(read_album(table.assign(taken="01/02/2020")).photos, date(2020, 1, 1), None, "table", summary)
