"""Read footprints, with their known labels, and check that they can be buildings."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from landloom.core.arrays import Indices, Mask, Shapes
from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError
from landloom.core.options import SourceOptions, name_of
from landloom.core.summary import Summary
from landloom.io import osm, overture
from landloom.io.labels import clean_labels, read_label_sets, report_thin
from landloom.io.vectors import check_size, read_vector, repair_polygons
from landloom.regions.outlines import centres
from landloom.sources.buildings.options import CLASSES, BuildingOptions
from landloom.sources.buildings.tags import CLASS_OF, kinds_of_tags

MAX_FOOTPRINTS = 5_000_000
MAX_CLASSES = 60
MAX_AREA = 5e6  # square metres: several times the largest building on Earth
_TYPICAL_AREA = (1.0, 200_000.0)


@dataclass(frozen=True)
class Footprints:
    """A layer as it came, and its shapes made fit to measure."""

    rows: gpd.GeoDataFrame
    shapes: gpd.GeoSeries
    """Valid polygons in metres. None where a row is unusable, or repeats an earlier one."""
    original: Indices
    """For each row, the first row with the same shape."""


def read_footprints(options: SourceOptions, summary: Summary, regions: Any = None) -> Footprints:
    """Read a layer or an extract, into the CRS of `regions` if they are given."""
    name = name_of(options.path, "The layer of footprints")
    if osm.is_extract(options.path):
        rows = osm.read_footprints(options.path)  # type: ignore[arg-type]
        check_size(len(rows), options.path, MAX_FOOTPRINTS)
        summary.credit(osm.CREDIT)
        if rows.empty:
            raise InputError(f"{name} has no buildings. Give an extract that includes them.")
    else:
        rows = read_vector(
            options.path,
            layer=options.layer,
            crs=options.crs,
            encoding=options.encoding,
            option="--layer",
            most=MAX_FOOTPRINTS,
        )
        if overture.is_overture(rows):
            summary.credit(overture.CREDIT)
    if not (shapely.get_dimensions(rows.geometry.to_numpy()) == 2).any():
        raise InputError(f"{name} has no polygons. Footprints are the outlines of buildings, as polygons.")

    metric = to_metric(rows.geometry, None if regions is None else regions.crs)
    _require_building_sizes(metric.area.to_numpy(), name, rows.crs.name)
    if regions is not None:
        require_overlap(rows, regions, name)
    shapes = repair_polygons(metric, summary, "footprints").to_numpy().copy()
    drop(shapes, shapely.area(shapes) > MAX_AREA, "footprints too large to be buildings", summary)

    # A repeated footprint would look like a neighbour that shares every wall.
    keys = pd.DataFrame(np.column_stack([centres(shapes), shapely.area(shapes)]).round(2))
    number = np.arange(len(rows))
    first = pd.Series(number).groupby([keys[0], keys[1], keys[2]], sort=False).transform("first")
    original = np.where(first.isna(), number, first).astype(np.intp)
    if repeats := int((original != number).sum()):
        shapes[original != number] = None
        summary.note(f"Footprints that repeat another, and were measured once: {repeats:,}.")
    return Footprints(rows, gpd.GeoSeries(shapes, crs=metric.crs), original)


def drop(shapes: Shapes, unfit: Mask, reason: str, summary: Summary) -> None:
    """Take some shapes out of the work, and list them."""
    summary.skip_rows(reason, unfit)
    shapes[unfit] = None


def _require_building_sizes(areas: Any, name: str, crs: str) -> None:
    # Degrees taken for metres can be too small even to have an area once they are projected.
    real = areas[np.isfinite(areas) & (areas > 0)]
    typical = float(np.median(real)) if len(real) else 0.0
    if not _TYPICAL_AREA[0] <= typical <= _TYPICAL_AREA[1]:
        cause = "degrees taken for metres" if typical < 1 else "metres taken for degrees, or not footprints"
        raise InputError(
            f"The shapes in {name} cannot be buildings: in its CRS, {crs}, the typical one covers "
            f"{typical:.2g} square metres. They may be {cause}. Correct the layer's CRS."
        )


@dataclass(frozen=True)
class FootprintLabels:
    """The labels that footprints come with."""

    labels: pd.Series
    given: Mask
    """Which labels are the user's. The others are from tags."""
    representative: bool
    """Whether the labels tell how common each class is. Mappers tag churches far more often than houses."""
    kinds: pd.Series | None
    """Each footprint's kind of use by its tags. None where tags are not read."""


def read_labels(
    footprints: Footprints, options: BuildingOptions, classes: list[str], summary: Summary
) -> FootprintLabels:
    """Gather the user's known labels and, where those leave room, the file's use tags."""
    rows = footprints.rows
    known = read_label_sets(
        rows, options.known, id=options.id, summary=summary, names=classes, encoding=options.encoding
    )
    labels, given = known.labels, known.labels.notna().to_numpy()
    if options.known is not None and not given.any():
        raise InputError(f"The known labels ({name_of(options.known, 'in memory')}) label no footprint.")
    if labels.nunique() > MAX_CLASSES:
        raise InputError(
            f"The known labels have {labels.nunique():,} classes, over the limit of {MAX_CLASSES}. "
            "Check --known, or group them."
        )
    report_thin(labels, summary, "known footprints")
    representative, kinds = bool(known.representative[given].all()), _read_kinds(rows, options)
    if kinds is not None and not {*labels.dropna(), *classes} <= set(CLASSES):
        summary.note("The footprints' use tags were not used as labels, because the classes are your own.")
    elif kinds is not None:
        labels = clean_labels(labels.fillna(kinds.map(CLASS_OF).astype("str")), CLASSES)
    return FootprintLabels(labels, given, representative and labels.count() == given.sum(), kinds)


def _read_kinds(rows: gpd.GeoDataFrame, options: BuildingOptions) -> pd.Series | None:
    if options.ignore_tags:
        return None
    if osm.is_extract(options.path):
        return kinds_of_tags(rows)
    if overture.is_overture(rows):
        plain = overture.plain_columns(rows).reset_index(drop=True)
        return kinds_of_tags(plain["class"].fillna(plain["subtype"]).to_frame("building"), ("building",))
    return None
