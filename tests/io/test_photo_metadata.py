import json
import math

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from landloom.io.photo_metadata import declination, read_metadata

PLACE = (-70.75, -33.5)
SIDES = {GPS.GPSLongitudeRef: "W", GPS.GPSLatitudeRef: "S"}
NONE = IFDRational(0, 0)
TAKEOUT = json.dumps({"geoData": {"longitude": -70.75, "latitude": -33.5}})
XMP = '<rdf:Description exif:GPSLongitude="70,45.0W" exif:GPSLatitude="33,30,0S"/>'


def photo(path, gps=None, xmp="", description=None):
    exif = Image.Exif()
    exif[IFD.GPSInfo] = gps or {}
    if description:
        exif[Base.ImageDescription] = json.dumps(description)
    Image.new("RGB", (8, 8)).save(path, exif=exif, xmp=xmp.encode())
    return path


@pytest.mark.parametrize(
    "record",
    [
        {"gps": SIDES | {GPS.GPSLongitude: (70, 45, NONE), GPS.GPSLatitude: (33.5, NONE, NONE)}},
        {"gps": {GPS.GPSLongitude: (0, 0, 0), GPS.GPSLatitude: (0, 0, 0)}, "xmp": XMP},
        {"xmp": "<exif:GPSLongitude>70,45W</exif:GPSLongitude>\n<exif:GPSLatitude>-33.5</exif:GPSLatitude>"},
        {"xmp": "<a drone-dji:GpsLongtitude='-70.75' drone-dji:GpsLatitude='-33.5'/>"},
        {"description": {"MAPLongitude": -70.75, "MAPLatitude": -33.5}},
    ],
)
def test_a_position_in_the_file(tmp_path, record):
    assert read_metadata(photo(tmp_path / "a.jpg", **record))[:2] == pytest.approx(PLACE)


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("a.jpg", "a.xmp"),
        ("a.jpg", "a.jpg.xmp"),
        ("a.jpg", "a.jpg.json"),
        ("a-edited.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("PXL_20240817_202602411.MP.jpg", "PXL_20240817_202602411.MP.jpg.supplemental-met.json"),
    ],
)
def test_a_sidecar_corrects_the_position(tmp_path, name, sidecar):
    (tmp_path / sidecar).write_text(XMP if sidecar.endswith("xmp") else TAKEOUT)
    path = photo(tmp_path / name, {GPS.GPSLongitude: (1, 0, 0), GPS.GPSLatitude: (2, 0, 0)})
    assert read_metadata(path)[:2] == pytest.approx(PLACE)


@pytest.mark.parametrize(
    "text", ["[1]", "{", '{"geoData": {"latitude": 0, "longitude": 0}}', '{"geoData": 3}']
)
def test_a_sidecar_with_no_position_is_passed_over(tmp_path, text):
    (tmp_path / "a.jpg.json").write_text(text)
    assert read_metadata(photo(tmp_path / "a.jpg", xmp=XMP))[:2] == pytest.approx(PLACE)


@pytest.mark.parametrize(
    ("compass", "xmp", "heading"),
    [
        (None, 'GPano:PoseHeadingDegrees="-90.0"', 270),
        (None, 'exif:GPSImgDirection="2705/10"', 270.5),
        (None, 'drone-dji:FlightYawDegree="+10" drone-dji:GimbalYawDegree="-45.0"', 315),
        (100, 'drone-dji:GimbalPitchDegree="-90"', math.nan),
        (100, 'GPano:PoseHeadingDegrees="0"', 100),
        (100, 'GPano:PoseHeadingDegrees="180"', 280),
        (100, 'GPano:PoseHeadingDegrees="100.0"', 100),
        (
            100,
            'a:FullPanoWidthPixels="36" a:CroppedAreaLeftPixels="0" a:CroppedAreaImageWidthPixels="12"',
            340,
        ),
        (NONE, "", math.nan),
    ],
)
def test_the_heading_of_the_pictures_centre(tmp_path, compass, xmp, heading):
    path = photo(tmp_path / "a.jpg", {} if compass is None else {GPS.GPSImgDirection: compass}, f"<a {xmp}/>")
    assert read_metadata(path).heading == pytest.approx(heading, nan_ok=True)


@pytest.mark.parametrize(("year", "degrees"), [(1995, 17), (2023, 15.3), (2040, 14.6)])
def test_the_declination_at_seattle(year, degrees):
    assert declination(-122.35, 47.62, year) == pytest.approx(degrees, abs=0.5)
