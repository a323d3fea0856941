from datetime import date

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io.photo_table import between, content_keys, locate, read_photo_table, with_true_headings
from landloom.io.photos import open_photo
from landloom.io.times import parse_times


def test_exif_south_and_west_of_the_origin(tmp_path):
    exif = Image.Exif()
    place = {GPS.GPSLatitude: (33, 30, 0), GPS.GPSLongitude: (70, 45, 0), GPS.GPSImgDirection: 90}
    exif[IFD.GPSInfo] = place | {GPS.GPSLatitudeRef: "S", GPS.GPSLongitudeRef: "W"}
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2021:03:04 05:06:07"}
    (tmp_path / "trip").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "trip/A.JPG", exif=exif)
    (tmp_path / "trip/._A.JPG").write_text("a Mac's resource fork")
    photos = locate(read_photo_table(tmp_path), None)
    assert photos[["lon", "lat", "heading"]].to_numpy().tolist() == [[-70.75, -33.5, 90]]
    assert parse_times(photos.taken)[0] == pd.Timestamp("2021-03-04 05:06:07")


def test_real_exif_agrees_with_exifread(data):
    truth = pd.read_csv(data / "photos/exif/labels.csv").sort_values("file")
    photos = locate(read_photo_table(data / "photos/exif/images"), None)
    np.testing.assert_allclose(photos[["lon", "lat"]], truth[["lon", "lat"]], atol=1e-6)
    # This heading is in Mapillary's JSON, which exifread does not parse.
    truth.loc[truth.file == "images/lund_01.jpg", "heading"] = 179.2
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


def test_a_table_from_windows(tmp_path):
    (tmp_path / "photos.csv").write_text("File Name;Latitude;LNG\nimg\\a.jpg;41,5;-8,5\nb.jpg;0;0\n")
    photos = locate(read_photo_table(tmp_path / "photos.csv"), None)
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
    kept = between(read_photo_table(table).photos, date(2020, 1, 1), date(2020, 1, 31), "table", summary)
    assert kept.index.tolist() == [0, 1] and len(summary.skipped["photos with no date"]) == 1
    with pytest.raises(InputError, match="day or month first"):
        between(
            read_photo_table(table.assign(taken="01/02/2020")).photos,
            date(2020, 1, 1),
            None,
            "table",
            summary,
        )


def save(path, gps=None, **how):
    exif = Image.Exif()
    exif[IFD.GPSInfo] = gps or {}
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8)).save(path, exif=exif, **how)
    return str(path)


def test_pillow_says_which_files_of_a_folder_are_photos(tmp_path):
    for name in ("a.jfif", "b", "c.bin"):
        save(tmp_path / name, format="JPEG")
    (tmp_path / "broken.jpg").write_text("listed, so that it is reported")
    (tmp_path / "notes.txt").write_text("not listed")
    assert read_photo_table(tmp_path).rows.file.tolist() == ["a.jfif", "b", "broken.jpg", "c.bin"]
    assert read_photo_table(tmp_path / "b").rows.file.tolist() == ["b"]


@pytest.mark.parametrize(
    "columns",
    [
        {"photo": "trip/a.jpg", "filename": "a", "directory": "trip"},  # QGIS
        {"SourceFile": "trip/a.jpg", "FileName": "a.jpg"},  # ExifTool
        {"FileName": "a.jpg", "Directory": "trip"},
        {"path": "trip", "image": "trip/a.jpg"},
    ],
)
def test_the_column_that_leads_to_files_is_used(tmp_path, columns):
    path = save(tmp_path / "trip/a.jpg")
    pd.DataFrame([columns]).to_csv(tmp_path / "photos.csv", index=False)
    assert read_photo_table(tmp_path / "photos.csv").photos.path.tolist() == [path]


def test_a_missing_heading_comes_from_the_file_and_all_count_from_true_north(tmp_path):
    file = save(tmp_path / "a.jpg", {GPS.GPSImgDirection: 10, GPS.GPSImgDirectionRef: "M"})
    table = pd.DataFrame({"file": file, "lon": 170.5, "lat": -45.9, "heading": [None, -1, 90, 90]})
    table = table.assign(GPSImgDirectionRef=[None, None, None, "Magnetic North"], taken="2020-06-01")
    headings = with_true_headings(locate(read_photo_table(table), None)).heading
    assert headings.tolist() == pytest.approx([35, 35, 90, 115], abs=1)  # 25 degrees east at Dunedin


def test_swapped_columns_are_named_where_no_latitude_is_possible():
    with pytest.raises(InputError, match=r"(?i)swap"):
        locate(read_photo_table(pd.DataFrame({"file": ["a.jpg"], "x": 37.8, "y": -122.4})), None)


def test_copies_share_a_key_and_files_of_one_size_do_not(tmp_path):
    for name, text in {"a": "one", "b": "one", "c": "two"}.items():
        (tmp_path / name).write_text(text)
    keys = content_keys(pd.Series([str(tmp_path / name) for name in "abcade"]))
    assert pd.factorize(keys)[0].tolist() == [0, 0, 1, 0, 2, 3]
