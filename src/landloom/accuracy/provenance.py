"""Tie a sample or an assessment to the map that it was made for.

A map stays the same map when it is sorted, reprojected or saved in another format.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.accuracy.estimates import M2_PER_HA
from landloom.accuracy.options import MapOptions
from landloom.accuracy.reference import SURE, Reference
from landloom.accuracy.rows import RowMap, open_map
from landloom.core.errors import InputError
from landloom.core.legend import label_key
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io.labels import SAME_PLACE_M, as_text
from landloom.io.tables import respelt, to_numbers

if TYPE_CHECKING:
    from landloom.accuracy.pixels import PixelMap

SPOT_CHECKS = 50
TOLERANCE = 0.002  # of an area or a count of pixels, which a projection or a spreadsheet may have rounded


def require_same_map(
    map: Any,
    made: Any,
    name: str,
    *,
    map_name: str = "the map",
    column: str = "label",
    id: str | None = None,
    crs: str | None = None,
) -> None:
    """Refuse a sample (a table) or an assessment (its figures) that was made for another map.

    `map` is a table whose labels are in `column`, or a class raster. `name` is that of `made`.
    """
    is_sample = isinstance(made, pd.DataFrame)
    if is_sample and "design" not in (made := respelt(made)) and "sample_format" not in made:
        return  # the user's own points, which say nothing of any map
    id = id if is_sample and id in made else None
    source = open_map(map, MapOptions(map_column=column, id=id, crs=crs), Summary(), Run())
    source.name = map_name
    if is_sample:
        check_sample(source, Reference(made.reset_index(drop=True), "reference", name, crs))
    elif not (_fits_record(source, made["map"]) if "map" in made else _fits_figures(source, made)):
        raise InputError(
            f"{name} is the assessment of another map, or of {map_name} before its labels changed. "
            "Run `landloom assess` on this one."
        )


def map_record(source: "RowMap | PixelMap") -> dict[str, Any]:
    """What an assessment stores of its map: a raster's checksum, or class counts and some labelled places."""
    if not isinstance(source, RowMap):
        return {"checksum": source.checksum()}
    record: dict[str, Any] = {"rows": source.labels.value_counts().sort_index().to_dict()}
    if source.shapes is not None:
        placed = (source.labels.notna() & source.shapes.notna() & ~source.shapes.is_empty).to_numpy()
        rows = source.order[placed[source.order]]
        rows = rows[np.unique(np.linspace(0, len(rows) - 1, min(len(rows), SPOT_CHECKS)).astype(int))]
        spots = source.shapes.iloc[rows].representative_point().to_crs(4326)
        record["spots"] = [
            [round(spot.x, 7), round(spot.y, 7), label]
            for spot, label in zip(spots, source.labels.iloc[rows], strict=True)
        ]
    return record


def _key(label: Any) -> str:
    return label_key(str(label)).lstrip("0")  # a spreadsheet drops the zeros of a code


def _by_key(amounts: Any) -> pd.Series:
    return pd.Series(amounts, dtype=float).groupby(_key).sum()


def _named_codes(source: "RowMap | PixelMap") -> dict[str, str]:
    """A raster's codes may have been given names since a sample or an assessment was made."""
    return {str(code): name for code, name in source.codes.items() if str(code) not in source.classes}


def _fits_record(source: "RowMap | PixelMap", record: Mapping[str, Any]) -> bool:
    if not isinstance(source, RowMap):
        return bool(record.get("checksum") == source.checksum())
    if not _by_key(record.get("rows", {})).equals(_by_key(source.labels.value_counts())):
        return False
    if source.shapes is None or not record.get("spots"):
        return True
    lon, lat, labels = zip(*record["spots"], strict=True)
    spots = gpd.GeoSeries.from_xy(lon, lat, crs=4326).to_crs(source.shapes.crs).to_numpy()
    spot, row = shapely.STRtree(source.shapes.to_numpy()).query(spots, "dwithin", SAME_PLACE_M)
    alike = [
        _key(labels[one]) == _key(label) for one, label in zip(spot, source.labels.iloc[row], strict=True)
    ]
    return len(set(spot[alike])) == len(spots)


def _fits_figures(source: "RowMap | PixelMap", figures: Mapping[str, Any]) -> bool:
    """An assessment from before 0.3 has no record of its map, but says how much of each class it found."""
    strata, classes = source.strata(), figures.get("classes", {})
    if figures.get("unit") == ("pixels" if isinstance(source, RowMap) else "rows"):
        return False
    names = _named_codes(source)
    mapped = {names.get(name, name): one for name, one in classes.items() if one.get("precision") is not None}
    if not set(map(_key, mapped)) <= set(map(_key, strata.index)):
        return False
    stated = _by_key({name: one["mapped_ha"] for name, one in mapped.items() if one.get("mapped_ha")})
    share = stated / _by_key(strata["area"] / M2_PER_HA)[stated.index]
    whole = figures.get("design") in ("random", "stratified")  # others give only the area that they scored
    return bool(share.between((1 - TOLERANCE) * whole, 1 + TOLERANCE).all())


def check_sample(source: "RowMap | PixelMap", sample: Reference) -> None:
    """Refuse a sample from `landloom sample` whose strata are not this map's classes."""
    table, of_rows = sample.table, isinstance(source, RowMap)
    if not {"sample_format", "stratum"} <= set(table):
        if isinstance(source, RowMap) and "row" in table:
            source.rows_of(sample)
        return
    stratum = as_text(table["stratum"])
    if isinstance(source, RowMap) and ("row" in table or source.options.id):
        mapped = source.labels.iloc[source.rows_of(sample)]
    elif not isinstance(source, RowMap) and "row" not in table and sample.shapes is not None:
        mapped = source.labels_at(sample.shapes).mapped
        stratum = stratum.replace(_named_codes(source))
    else:
        kind = "a raster's pixels" if of_rows else "a vector map's rows"
        raise InputError(f"{sample.name} is a sample of {kind}. Draw one from {source.name}.")
    advice = "Score the map that it was drawn from, or draw a new sample."
    keys = stratum.map(_key, na_action="ignore")
    differs = (keys.notna() & (keys != _key(SURE))).to_numpy() & (
        keys.to_numpy() != mapped.map(_key).to_numpy()
    )
    if differs.any():
        line = int(differs.argmax())
        now = "has no label" if pd.isna(mapped.iloc[line]) else f"is {mapped.iloc[line]}"
        raise InputError(
            f"{sample.name} was drawn from another map: its row {line + 1} was mapped as {stratum[line]}, "
            f"and {now} in {source.name}. {advice}"
        )
    if {"stratum_size", "stratum_drawn"} <= set(table) and not _sizes_fit(source, sample, keys, mapped):
        raise InputError(
            f"{sample.name} was drawn from another map: the sizes of its strata are not those of the classes "
            f"in {source.name}. {advice}"
        )


def _sizes_fit(source: "RowMap | PixelMap", sample: Reference, stratum: pd.Series, mapped: pd.Series) -> bool:
    sizes, drawn = (
        to_numbers(sample.table[column], sample.name, whole=True).groupby(stratum).first().dropna()
        for column in ("stratum_size", "stratum_drawn")
    )
    now = _by_key(source.strata()["count"])
    classes = sizes.index.drop(_key(SURE), errors="ignore")
    gaps = now.reindex(classes, fill_value=0) - sizes[classes]
    if not isinstance(source, RowMap):
        return bool((gaps.abs() <= TOLERANCE * sizes[classes]).all())
    # The rows that are always drawn were taken out of their classes. Some may since have been deleted.
    present = mapped[(stratum == _key(SURE)).to_numpy()]
    present = present[~present.index.duplicated()]
    gaps -= _by_key(present.value_counts()).reindex(classes, fill_value=0)
    sure = sizes.get(_key(SURE), 0 if len(sample.table) >= drawn.sum() else np.inf)
    return bool((gaps >= 0).all() and gaps.sum() <= sure - len(present) and sizes.sum() <= now.sum())
