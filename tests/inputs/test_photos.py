"""Photos as cameras and computers leave them, in a map, as examples and to be labelled."""

import shutil
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from PIL import ExifTags, Image

import landloom

from .layers import each, labels
from .rasters import typed
from .tables import with_degrees
from .town import TRUTH

USES = {
    "map": lambda town, source: landloom.map_land_use(town.lots, photos={"path": source, **town.trained}),
    "label": lambda town, source: landloom.label_photos(source, **town.trained),
    "examples": lambda town, source: landloom.label_photos(town.photos, **town.taught | {"examples": source}),
}


def listing(town):
    return with_degrees(town.photos).assign(land_use=TRUTH)


def skipped(result):
    """The reason for each file that was left out."""
    return {Path(item).name: why for why, items in result.summary.skipped.items() for item in items}


def sixtieths(degrees):
    whole, minutes = divmod(abs(degrees) * 60, 60)
    return whole, minutes // 1, minutes % 1 * 60


def camera_roll(town, folder):
    """The town's photos, a folder for each class, in four formats, with their positions in EXIF."""
    for number, row in enumerate(listing(town).itertuples()):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = number % 8 + 1
        north, east = "NS"[row.lat < 0], "EW"[row.lon < 0]
        exif[ExifTags.IFD.GPSInfo] = {1: north, 2: sixtieths(row.lat), 3: east, 4: sixtieths(row.lon)}
        mode, suffix = [("RGB", "JPG"), ("CMYK", "jpeg"), ("RGBA", "png"), ("RGB", "webp")][number % 4]
        (folder / row.land_use).mkdir(exist_ok=True)
        with Image.open(row.file) as photo:
            photo.convert(mode).save(folder / row.land_use / f"IMG_{number}.{suffix}", exif=exif)
    for litter in ("Thumbs.db", "desktop.ini", ".DS_Store", "._IMG_0.JPG", "IMG_0.JPG.xmp"):
        (folder / TRUTH[0] / litter).write_text("not a photo")
    return folder


@each(USES)
@pytest.mark.parametrize("place", ["fiji", "chile"])
def test_a_folder_of_mixed_formats_and_litter(request, entry, place, tmp_path):
    town = request.getfixturevalue(place)
    result = entry(town, camera_roll(town, tmp_path))
    assert labels(result) == (sorted(TRUTH) if entry is USES["label"] else TRUTH)
    assert not skipped(result)


@each(USES)
def test_photos_that_cannot_be_read_are_listed_with_the_reason(town, entry, tmp_path):
    good = listing(town)
    (tmp_path / "short.jpg").write_bytes(Path(good.file[0]).read_bytes()[:400])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    (tmp_path / "folder.jpg").mkdir()
    names = ["short.jpg", "empty.jpg", "page.jpg", "folder.jpg", "gone.jpg"]
    bad = good[:5].assign(file=[str(tmp_path / name) for name in names])
    result = entry(town, typed(town, pd.concat([bad, good]).to_csv(index=False), "photos.csv"))
    assert labels(result) == TRUTH
    reasons = skipped(result)
    assert set(reasons) == set(names) and reasons["gone.jpg"] != reasons["short.jpg"]


@pytest.mark.parametrize(("lon", "lat"), [("", ""), (0, 0), ("NA", "NA"), (15, ""), (999, 999)])
def test_a_photo_with_no_position_is_listed_and_the_map_is_made(town, lon, lat):
    good = listing(town)
    lost = good[:1].assign(file=shutil.copy(good.file[0], town.new("lost.jpg")), lon=lon, lat=lat)
    result = USES["map"](town, typed(town, pd.concat([lost, good]).to_csv(index=False), "photos.csv"))
    assert labels(result) == TRUTH
    assert "position" in skipped(result)[Path(lost.file[0]).name]


def test_most_photos_may_lack_a_position_in_a_projected_table(town):
    good = listing(town).drop(columns=["lon", "lat"]).join(town.photos.get_coordinates())
    path = typed(town, pd.concat([good, *[good.assign(x=0, y=0)] * 2]).to_csv(index=False), "photos.csv")
    result = landloom.map_land_use(town.lots, photos={"path": path, "crs": "EPSG:32633", **town.trained})
    assert labels(result) == TRUTH
    assert all("position" in reason for reason in skipped(result).values()) and skipped(result)


@each(USES, "label", "examples")
def test_accents_that_a_mac_spelt_as_letters_of_their_own_find_their_files(town, entry):
    text = unicodedata.normalize("NFD", listing(town).to_csv(index=False))
    assert labels(entry(town, typed(town, text, "photos.csv"))) == TRUTH
