"""Rasters of ready-made embeddings: AlphaEarth Foundations and Tessera.

AlphaEarth's files hold 64 axes, A00 to A63, as signed bytes q with -128 for no data, and the embedding is
sign(q) (q / 127.5)^2. Exports from Earth Engine hold that already. Tessera's GeoTIFFs hold 128 axes as
floats, and declare no nodata value.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from landloom.core.arrays import Array


@dataclass(frozen=True)
class EmbeddingFormat:
    """A pattern for its bands' descriptions, a template for their names, and the credit that it needs."""

    description: str
    band_name: str
    credit: str


EMBEDDINGS = {
    "alphaearth": EmbeddingFormat(
        r"(?i)A([0-6]\d)",
        "a{:02}",
        "The AlphaEarth Foundations Satellite Embedding dataset is produced by Google and Google DeepMind.",
    ),
    "tessera": EmbeddingFormat(
        r"(?i)tessera_band_(\d+)", "tessera_band_{}", "Tessera embeddings, University of Cambridge"
    ),
}


def embedding_kind(descriptions: Sequence[str], dtype: str, tags: Mapping[str, str]) -> str | None:
    """Tell which embedding a raster holds, if any."""
    if len(descriptions) > 1 and (described := [k for k in EMBEDDINGS if named_axes(descriptions, k)]):
        return described[0]
    # A mosaic may have lost the bands' names.
    if len(descriptions) == 64 and dtype == "int8":
        return "alphaearth"
    return "tessera" if len(descriptions) == 128 and "GEOTESSERA_VERSION" in tags else None


def named_axes(descriptions: Sequence[str], kind: str) -> list[int]:
    """Give the numbers of the axes that the bands' descriptions name; none unless all do."""
    found = [re.fullmatch(EMBEDDINGS[kind].description, text) for text in descriptions]
    return [int(match[1]) for match in found if match] if all(found) else []


def dequantise(values: Array) -> None:
    """Turn AlphaEarth's stored numbers, as floats, into the embedding, in place."""
    np.copyto(values, np.nan, where=values == -128)
    values *= np.abs(values)
    values /= 127.5**2
