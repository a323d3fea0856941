"""What a stack's bands are called, and what a quality band says about cloud."""

import keyword
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from landloom.core.arrays import Array, Mask
from landloom.io.products import SENSORS
from landloom.io.rasters import Raster

# In order of wavelength, with the other names that they go by.
SPECTRUM = {
    "coastal": ("coastalaerosol", "aerosol", "ultrablue"),
    "blue": (),
    "green": (),
    "red": (),
    "rededge1": ("rededge", "re1"),
    "rededge2": ("re2",),
    "rededge3": ("re3",),
    "nir": ("nearinfrared", "nir1"),
    "nir08": ("narrownir", "nirnarrow"),
    "watervapor": ("watervapour", "nir09"),
    "swir1": ("swir16", "swir", "shortwaveinfrared1"),
    "swir2": ("swir22", "shortwaveinfrared2"),
}
QUALITY = ("qa_pixel", "pixel_qa", "bqa", "scl", "fmask", "qa60", "udm2", "msk_classi")
_KNOWN = {alias: name for name, aliases in SPECTRUM.items() for alias in (name, *aliases)}
_KNOWN |= {name.replace("_", ""): name for name in QUALITY} | {"cfmask": "fmask"}
_NUMBERED = re.compile(r"(?:.*_)?b(?:and)?_?0?(\d\d?a?)(?:_\d0m)?")
_POSITION = re.compile(r"(?i)(?!sr_)(?:.*[\W_])?(b|band|layer)[ _]?([1-9]\d*)(?:\W.*)?")
# Central wavelengths in micrometres, which span those of Landsat, Sentinel-2 and the usual drone cameras.
_WAVELENGTHS = {
    "coastal": (0.4, 0.45),
    "blue": (0.45, 0.52),
    "green": (0.52, 0.6),
    "red": (0.62, 0.69),
    "rededge1": (0.695, 0.725),
    "rededge2": (0.73, 0.755),
    "rededge3": (0.77, 0.795),
    "nir": (0.795, 0.855),
    "nir08": (0.855, 0.9),
    "swir1": (1.55, 1.75),
    "swir2": (2.08, 2.35),
}
_COLOURS = {"rededge": "rededge1"} | {name: name for name in ("coastal", "blue", "green", "red", "nir")}


def name_bands(texts: Sequence[str], sensor: str | None) -> list[str]:
    """Turn descriptions into names that rules can use. An empty or repeated one becomes `band<N>`."""
    words = [re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_") for text in texts]
    numbers = [match[1].upper() if (match := _NUMBERED.fullmatch(word)) else "" for word in words]
    # B4 is red on one satellite and near infrared on another: only these settle which it is.
    if sensor is None and "8A" in numbers:
        sensor = "sentinel2"
    elif sensor is None and "sr_b6" in words:
        sensor = "landsat8"
    by_number = SENSORS.get(sensor or "", {})
    names = [
        by_number.get(number) or _KNOWN.get(word.replace("_", "")) or quality_kind(word) or word
        for word, number in zip(words, numbers, strict=True)
    ]
    if "nir08" in names and "nir" not in names:  # as catalogues call Landsat's only one
        names[names.index("nir08")] = "nir"
    return [
        name if name.isidentifier() and not keyword.iskeyword(name) and names.count(name) == 1 else f"band{n}"
        for n, name in enumerate(names, 1)
    ]


def counts_positions(texts: Sequence[str], sensor: str | None = None) -> bool:
    """Whether one file's descriptions only count its bands, as "Band 1", "Band 2" and so on do.

    B1 to B7 are a `sensor`'s own numbers where they include all of its bands.
    """
    found = [_POSITION.fullmatch(text) for text in texts]
    numbers = [match[2] if match else "" for match in found]
    short = all(match and match[1].lower() == "b" for match in found)
    complete = sensor in SENSORS and short and set(SENSORS[sensor]) <= set(numbers)
    return numbers == [str(n + 1) for n in range(len(texts))] and not complete


def declared_roles(raster: Raster) -> list[str]:
    """Name each band by its wavelength, or else by its colour if it has no name; "" where neither tells."""
    roles = [""] * raster.count
    if isinstance(raster.source, str):
        roles = [
            _by_wavelength(raster.dataset.tags(n + 1).get("wavelength", "")) for n in range(raster.count)
        ]
    # GDAL calls the bands of any 8-bit file red, green and blue, whatever their descriptions say.
    if not any(roles) and (not any(raster.descriptions) or counts_positions(raster.descriptions)):
        roles = [_COLOURS.get(colour, "") for colour in raster.colours]
    if "nir" not in roles:
        roles = [role.replace("nir08", "nir") for role in roles]
    return [role if roles.count(role) == 1 else "" for role in roles]


def _by_wavelength(text: str) -> str:
    length = float(number[0]) if (number := re.match(r"\d*\.?\d+", text.strip())) else 0
    length /= 1000 if length > 100 else 1  # nanometres
    return next((name for name, (low, high) in _WAVELENGTHS.items() if low <= length < high), "")


def quality_kind(text: str) -> str | None:
    """Tell from its name which kind of quality band this is, if any."""
    found = re.search(rf"(?:^|[\W_])c?({'|'.join(QUALITY)})(?:[\W_]|$)", text.lower())
    return found[1] if found else None


def is_packed_fmask(raster: Raster, band: int) -> bool:
    """Tell the Fmask of Harmonized Landsat Sentinel-2, which holds bits, from the codes 0 to 4 and 255."""
    if "HLS" in Path(raster.name).name.upper().split("."):
        return True
    values = raster.sample(band)
    return bool(((values > 4) & (values < 255)).any())


def is_cloud(kind: str, values: Array) -> Mask:
    """Find cloud, cirrus, shadow and fill in a quality raster of (bands, rows, columns)."""
    if kind == "mask":
        return np.asarray(np.abs(values[0]) > 0)
    codes = np.where(np.isnan(values), 0, values).astype(np.int32)
    first = codes[0]

    def sure(bit: int) -> Any:
        return (first >> bit) & 3 == 3

    match kind:
        case "qa_pixel":
            cloud = first & 0b11111 != 0
        case "pixel_qa":
            cloud = (first & 0b101001 != 0) | sure(8)
        case "hls_fmask":
            cloud = first & 0b1111 != 0
        case "udm2":
            cloud = values[0] == 0  # Planet's first band marks what is clear
        case "bqa":
            cloud = (first & 0b10001 != 0) | sure(7) | sure(11)
        case "early_bqa":
            cloud = (first & 1 != 0) | sure(12) | sure(14)
        case "scl":
            cloud = np.isin(first, (1, 3, 8, 9, 10))
        case "fmask":
            cloud = np.isin(first, (2, 4, 255))
        case "msk_classi":
            cloud = codes[:2].any(axis=0)
        case _:
            cloud = first != 0
    return np.asarray(cloud)
