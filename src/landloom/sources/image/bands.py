"""What a stack's bands are called, and what a quality band says about cloud."""

import keyword
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from landloom.core.arrays import Mask, Singles
from landloom.io.products import SENSORS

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
QUALITY = ("qa_pixel", "bqa", "scl", "fmask", "qa60")
_KNOWN = {alias: name for name, aliases in SPECTRUM.items() for alias in (name, *aliases)}
_KNOWN |= {name.replace("_", ""): name for name in QUALITY} | {"cfmask": "fmask"}
_NUMBERED = re.compile(r"(?:.*_)?b(?:and)?_?0?(\d\d?a?)(?:_\d0m)?")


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


def quality_kind(text: str) -> str | None:
    """Tell from its name which kind of quality band this is, if any."""
    found = re.search(rf"(?:^|[\W_])c?({'|'.join(QUALITY)})(?:[\W_]|$)", text.lower())
    return found[1] if found else None


def is_cloud(kind: str, values: Singles) -> Mask:
    """Find cloud, cirrus, shadow and fill in a quality raster of (bands, rows, columns)."""
    codes = np.where(np.isnan(values), 0, values).astype(np.int32)
    first = codes[0]

    def sure(bit: int) -> Any:
        return (first >> bit) & 3 == 3

    match kind:
        case "qa_pixel":
            cloud = first & 0b11111 != 0
        case "bqa":
            cloud = (first & 0b10001 != 0) | sure(7) | sure(11)
        case "early_bqa":
            cloud = (first & 1 != 0) | sure(12) | sure(14)
        case "scl":
            cloud = np.isin(first, (1, 3, 8, 9, 10))
        case "fmask":
            cloud = np.isin(first, (2, 4, 255))
        case "classi":
            cloud = codes[:2].any(axis=0)
        case _:
            cloud = first != 0
    return np.asarray(cloud)
