"""Where, when and which way a photo was taken, as cameras, drones and photo services record it.

Each of these gives tags under their EXIF names. The first that has a position supplies it, and likewise
for a heading or a time. Sidecars come first, since they hold what was corrected afterwards.

1. An XMP sidecar: `a.jpg.xmp` or `a.xmp`.
2. A Google Takeout sidecar: `a.jpg.json` or `a.jpg.supplemental-metadata.json`.
3. The JSON that Mapillary's apps put in the EXIF description.
4. EXIF.
5. XMP in the file.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from html import unescape
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import GPSTAGS, IFD, TAGS, Base

from landloom.io.photos import opened

Tags = Mapping[str, Any]
TAKEOUT_NAME_LENGTH = 46  # Takeout cuts a sidecar's name to this, before ".json"
LOOKING_DOWN = -60  # a drone's pitch below which its photo shows what is under it, whatever its yaw
_XMP_PROPERTY = re.compile(r"""[\s<][\w-]+:(\w+)(?:\s*=\s*["']([^"']*)|>([^<]*))""")


class PhotoMetadata(NamedTuple):
    """`heading` is that of the picture's centre, from `magnetic` north or else from true north."""

    lon: float
    lat: float
    accuracy_m: float
    heading: float
    magnetic: bool
    taken: str | None
    owner: str | None


def read_metadata(path: str | Path, *, sidecars: bool = True) -> PhotoMetadata:
    """A photo's metadata; NaN or None for what it lacks. Raises `UnreadablePhoto`."""
    path = Path(path)
    with opened(path) as image:
        exif, xmp = _exif(image), _xmp_inside(image)
    beside = [_xmp_sidecar(path), _takeout(path)] if sidecars else []
    found = [tags for tags in (*beside, _mapillary(exif), exif, xmp) if tags]
    positions = (place for place in map(_position, found) if is_position(*place[:2]))
    return PhotoMetadata(
        *next(positions, (math.nan, math.nan, math.nan)),
        *_heading(found),
        # Takeout's times are in UTC, so the camera's own clock is preferred.
        _text([exif, *found], "datetimeoriginal", "datetimedigitized", "datecreated", "createdate"),
        _text(found, "artist", "model"),
    )


def read_shape(path: str | Path) -> tuple[float, float]:
    """From the header alone: width over height, and the degrees that a declared panorama spans, else NaN."""
    with opened(path) as image:
        aspect, xmp = image.width / image.height, _xmp_inside(image)
        if max(aspect, 1 / aspect) > 1.9 and image.getexif().get(Base.Orientation) in (5, 6, 7, 8):
            aspect = 1 / aspect
    span = 360 * _share_of_panorama(xmp, "croppedareaimagewidthpixels")
    whole = xmp.get("projectiontype") == "equirectangular" and abs(aspect - 2) < 0.05
    return aspect, 360 if whole and math.isnan(span) else span


def is_position(lon: Any, lat: Any) -> Any:
    """Whether numbers, or arrays of them, are a place. Cameras and services write (0, 0) or 999 for none."""
    return (abs(lon) <= 360) & (abs(lat) <= 90) & ((lon != 0) | (lat != 0))


def declination(lon: float, lat: float, year: float) -> float:
    """The degrees from true north to magnetic north, clockwise, by the World Magnetic Model.

    It changes slowly, so it is computed for cells of 0.1 degree.
    A year outside the models' span takes the nearest.
    """
    return _declination(round(lon, 1), round(lat, 1), int(max(2010, min(2029, year))))


@lru_cache(maxsize=4096)
def _declination(lon: float, lat: float, year: int) -> float:
    from pygeomag import GeoMag

    return float(GeoMag(base_year=year).calculate(lat, (lon + 180) % 360 - 180, 0, year + 0.5).d)


def _exif(image: Image.Image) -> Tags:
    exif = image.getexif()
    named = {TAGS.get(tag, ""): value for tag, value in (dict(exif) | exif.get_ifd(IFD.Exif)).items()}
    named |= {GPSTAGS.get(tag, ""): value for tag, value in exif.get_ifd(IFD.GPSInfo).items()}
    return {name.lower(): value for name, value in named.items()}


def _xmp(packet: bytes | str) -> Tags:
    """The simple properties, without their namespaces. Makers' packets are often not well-formed XML."""
    text = packet.decode(errors="replace") if isinstance(packet, bytes) else packet
    found = ((name.lower(), (quoted or inner).strip()) for name, quoted, inner in _XMP_PROPERTY.findall(text))
    return {name: unescape(value) for name, value in found if value}


def _xmp_inside(image: Image.Image) -> Tags:
    return _xmp(image.info.get("xmp") or b"")


def _beside(path: Path, *names: str) -> bytes:
    for name in names:
        with suppress(OSError):
            return (path.parent / name).read_bytes()
    return b""


def _xmp_sidecar(path: Path) -> Tags:
    return _xmp(
        _beside(path, *(f"{name}.{end}" for name in (path.name, path.stem) for end in ("xmp", "XMP")))
    )


def _takeout(path: Path) -> Tags:
    # An edited copy shares the original's sidecar, and that of `a(1).jpg` is `a.jpg(1).json`.
    stem, number = re.findall(r"(?s)^(.*?)(?:-edited)?(\(\d+\))?$", path.stem)[0]
    starts = (f"{stem}{path.suffix}{end}"[:TAKEOUT_NAME_LENGTH] for end in (".supplemental-metadata", ""))
    whole = (f"{path.name}.supplemental-metadata.json", f"{path.name}.json")
    names = dict.fromkeys([*whole, *(f"{start}{number}.json" for start in starts)])
    with suppress(ValueError, AttributeError):  # not JSON, or some other program's
        record = json.loads(_beside(path, *names))
        places = (record.get(key, {}) for key in ("geoData", "geoDataExif"))
        place: Tags = next((place for place in places if place.get("latitude") or place.get("longitude")), {})
        return {
            "gpslongitude": place.get("longitude"),
            "gpslatitude": place.get("latitude"),
            "datetimeoriginal": record.get("photoTakenTime", {}).get("timestamp"),
        }
    return {}


def _mapillary(exif: Tags) -> Tags:
    with suppress(ValueError, AttributeError, TypeError):
        record = json.loads(exif.get("imagedescription", ""))
        return {
            "gpslongitude": record.get("MAPLongitude"),
            "gpslatitude": record.get("MAPLatitude"),
            "gpshpositioningerror": record.get("MAPGPSAccuracyMeters"),
            "gpsimgdirection": record.get("MAPCompassHeading", {}).get("TrueHeading"),
        }
    return {}


def _text(found: Iterable[Tags], *names: str) -> str | None:
    values = (tags[name] for name in names for tags in found if tags.get(name) is not None)
    texts = (value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values)
    return next(filter(None, (text.strip("\0 ") for text in texts)), None)


def _number(value: Any) -> float:
    """A number, or a fraction as XMP writes it; NaN for anything else."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        above, _, below = str(value).partition("/")
        return float(above) / float(below or 1)
    return math.nan


def _first_number(found: Iterable[Tags], *names: str) -> float:
    numbers = (_number(tags[name]) for name in names for tags in found if name in tags)
    return next(filter(math.isfinite, numbers), math.nan)


def _degrees(tags: Tags, *names: str) -> float:
    """From EXIF's degrees, minutes and seconds, XMP's `51,27.072N`, or a signed decimal."""
    value = next((tags[name] for name in names if name in tags), None)
    side = _text([tags], f"{names[0]}ref") or ""
    if isinstance(value, str):
        side += value.strip()[-1:]
        value = tuple(value.rstrip("NSEWnsew ").split(","))
    whole, *parts = map(_number, value if isinstance(value, tuple) and value else (value,))
    # Some cameras write 0/0 for the seconds that they do not use.
    size = abs(whole) + sum(abs(part) / 60**i for i, part in enumerate(parts, 1) if not math.isnan(part))
    return -size if re.search("^[SW]|[SW]$", side.upper()) else math.copysign(size, whole)


def _position(tags: Tags) -> tuple[float, float, float]:
    lon = _degrees(tags, "gpslongitude", "gpslongtitude", "longitude")  # the second is DJI's spelling
    error = _first_number([tags], "gpshpositioningerror", "gpsxyaccuracy")
    return lon, _degrees(tags, "gpslatitude", "latitude"), error


def _share_of_panorama(tags: Tags, name: str) -> float:
    return _number(tags.get(name)) / (_number(tags.get("fullpanowidthpixels")) or math.nan)


def _heading(found: list[Tags]) -> tuple[float, bool]:
    """The heading of the picture's centre, and whether it counts from magnetic north."""
    if _first_number(found, "gimbalpitchdegree") < LOOKING_DOWN:
        return math.nan, False
    compass, magnetic = math.nan, False
    for name, tags in ((name, tags) for name in ("gpsimgdirection", "gpsdestbearing") for tags in found):
        if math.isfinite(value := _number(tags.get(name))) and value != -1 and abs(value) <= 360:
            compass, magnetic = value, (_text([tags], f"{name}ref") or "").upper().startswith("M")
            break
    pose = _first_number(found, "poseheadingdegrees")
    if math.isnan(compass):
        heading = _first_number(found, "poseheadingdegrees", "gimbalyawdegree", "yaw", "flightyawdegree")
    else:
        # For Panoramax the pose is a turn from the compass heading. Cameras write one heading in both.
        heading = compass + (pose if abs((pose - compass + 180) % 360 - 180) > 1 else 0)
    for tags in found:
        left, width = (_share_of_panorama(tags, f"croppedarea{end}pixels") for end in ("left", "imagewidth"))
        if math.isfinite(left + width):
            return (heading + 360 * (left + width / 2 - 0.5)) % 360, magnetic
    return heading % 360, magnetic
