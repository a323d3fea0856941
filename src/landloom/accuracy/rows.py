"""A vector map or a table of labelled rows, and how a reference is matched to its rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from landloom.accuracy.options import MapOptions
from landloom.accuracy.reference import Pairing, Reference, are_polygons, shapes_of
from landloom.core.arrays import Array, Indices
from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError, listed
from landloom.core.summary import Summary
from landloom.io.labels import SAME_PLACE_M, as_text, clean_labels, join_labels
from landloom.io.tables import find_column, require_column, respelt, to_numbers
from landloom.io.vectors import repair_polygons

if TYPE_CHECKING:
    from landloom.accuracy.pixels import PixelMap


class RowMap:
    """Labelled photos, buildings or regions.

    Attributes
    ----------
    labels, area
        Each row's label or NA, and its square metres; the area is NaN throughout for points.
    shapes
        Repaired and in metres, or None for a plain table.
    known, scorable
        Whether a row's label was given to the map, and whether it is the map's own answer.
    """

    def __init__(self, table: pd.DataFrame, name: str, options: MapOptions, summary: Summary) -> None:
        self.table = table = respelt(table.reset_index(drop=True))
        self.name, self.options, self.summary = name, options, summary
        if (column := find_column(table, options.map_column)) is None:
            raise InputError(
                f"{name} has no column {options.map_column!r}. Name its labels with --map-column: "
                f"it has {listed(table.columns, 30)}."
            )
        self.column = column
        self.labels = clean_labels(self.table[column])
        self.classes = sorted(self.labels.dropna().unique())
        self.codes: dict[int, str] = {}
        decided_by = self.table.get("decided_by", pd.Series("", index=self.table.index))
        self.known = (as_text(decided_by) == "known").to_numpy()
        self.scorable = self.labels.notna().to_numpy() & ~self.known
        if not self.scorable.any():
            raise InputError(f"{name} has nothing to score: every row is known or has no label.")
        self.original = shapes_of(self.table, name, options.crs)
        self.shapes = None if self.original is None else to_metric(self.original)
        self.has_area = self.shapes is not None and are_polygons(self.shapes)
        self.area = np.full(len(table), np.nan)
        if self.has_area:
            self.shapes = repair_polygons(self.shapes, summary)
            self.area = self.shapes.area.fillna(0).to_numpy()

    def strata(self) -> pd.DataFrame:
        """The count and the area of each class's scorable rows."""
        rows = pd.DataFrame({"mapped": self.labels, "count": 1, "area": self.area})[self.scorable]
        return rows.groupby("mapped").sum(min_count=1)

    def pair(self, reference: "Reference | PixelMap") -> Pairing:
        """Match a reference to the rows, and leave out the known and the unlabelled ones."""
        pairs, unit = self._match(reference) if isinstance(reference, Reference) else self._over(reference)
        pairs = pairs[pairs.reference.notna()]
        row = pairs.row.to_numpy()
        pairs = pairs.assign(mapped=self.labels.to_numpy()[row])
        self.summary.figures["known_left_out"] = len(np.unique(row[self.known[row]]))
        self.summary.figures["unlabelled_left_out"] = len(np.unique(row[pairs.mapped.isna()]))
        return Pairing(pairs[self.scorable[row]], unit)

    def _whole(self, row: Any, labels: Any, **more: Any) -> pd.DataFrame:
        """Pairs in which one true label speaks for a whole row."""
        labels = np.asarray(labels, dtype=object)
        return pd.DataFrame({"row": row, "reference": labels, "count": 1, "area": self.area[row], **more})

    def _match(self, reference: Reference) -> tuple[pd.DataFrame, str]:
        table, id = reference.table, self.options.id
        every = np.arange(len(self.table))
        if table.equals(self.table):
            if reference.column == self.column:
                raise InputError(
                    f"{self.column!r} is the map's own label. Give a reference to score it against, or name "
                    "a column of true labels with --column."
                )
            return self._whole(every, reference.labels, line=every), "rows"
        numbered = "row" in table and (reference.design or "origin" in table or reference.shapes is None)
        if (id and (reference.design or "stratum" in table)) or (numbered and not id):
            row = self._rows_by_id(reference, id) if id else self._rows_by_number(reference)
            return self._whole(row, reference.labels, line=np.arange(len(table))), "rows"
        shared = [key for key in ("file", "id") if find_column(table, key) and find_column(self.table, key)]
        if not id and shared and (shared[0] == "file" or self.shapes is None or reference.shapes is None):
            id = shared[0]
        if id:
            labels = join_labels(self.table, table, reference.column, id, reference.name, self.summary)
            return self._whole(every, labels), "rows"
        if self.shapes is None or reference.shapes is None:
            raise InputError(
                f"Say with --id which column joins {reference.name} to the map: {listed(table.columns)}."
            )
        return self._by_place(reference)

    def _rows_by_id(self, sample: Reference, id: str) -> Indices:
        ours = as_text(self.table[require_column(self.table, id, self.name)])
        theirs = as_text(sample.table[require_column(sample.table, id, sample.name)])
        row = theirs.map(pd.Series(ours.index, index=ours)[~ours.duplicated(keep=False).to_numpy()])
        if row.notna().all():
            return np.asarray(row, dtype=np.intp)
        if "row" in sample.table and theirs.isin(ours).all():  # the id repeats, but `row` tells them apart
            return self._rows_by_number(sample)
        raise InputError(
            f"Each {id} in {sample.name} must name one row of {self.name}. "
            f"These do not: {listed(theirs[row.isna()])}."
        )

    def _rows_by_number(self, sample: Reference) -> Indices:
        """Follow the column `row`, and check by position that the map has not been sorted or cut since."""
        numbers = to_numbers(sample.table["row"], sample.name)
        fits = numbers.isin(np.arange(len(self.table)) + 1).to_numpy()
        row = np.asarray(numbers.where(fits, 1), dtype=np.intp) - 1
        if self.shapes is not None and sample.shapes is not None:
            inside = to_metric(sample.shapes, self.shapes.crs).make_valid().representative_point()
            fits = fits & ~(shapely.distance(self.shapes.to_numpy()[row], inside.to_numpy()) > SAME_PLACE_M)
        if not fits.all():
            raise InputError(
                f"{sample.name} was not made from {self.name} as it is now: rows "
                f"{listed(sample.table['row'][~fits], 5)} are elsewhere or missing. Join them with --id."
            )
        return row

    def _by_place(self, reference: Reference) -> tuple[pd.DataFrame, str]:
        assert self.shapes is not None and reference.shapes is not None
        theirs = reference.shapes
        require_overlap(theirs, self.original, reference.name, other=self.name, margin_m=1)
        theirs = to_metric(theirs, self.shapes.crs)
        if polygons := are_polygons(theirs):
            theirs = repair_polygons(theirs, self.summary, "reference shapes")
        ours, theirs, labels = (
            self.shapes.to_numpy().copy(),
            theirs.to_numpy().copy(),
            reference.labels.to_numpy(),
        )

        # Twins come first: parcels overlap and photos share positions, so place alone would mix them up.
        twins = _fingerprints(ours, "row").merge(_fingerprints(theirs, "line"))
        whole = self._whole(twins.row.to_numpy(), labels[twins.line], line=twins.line.to_numpy())
        ours[twins.row] = None
        theirs[twins.line] = None
        theirs[reference.labels.isna()] = None
        if polygons and self.has_area:
            rest = _overlay(ours, theirs, labels)
        else:
            row, line = _meetings(theirs, ours) if polygons else _meetings(ours, theirs)[::-1]
            rest = self._whole(row, labels[line], line=line)
            rest["area"] /= rest.groupby("row")["count"].transform("sum")
        missed = np.setdiff1d(np.flatnonzero(~shapely.is_missing(theirs)), rest.line)
        self.summary.skip_rows("reference rows that meet no row of the map", missed)
        return pd.concat([whole, rest]), "points" if self.has_area and not polygons else "rows"

    def _over(self, reference: "PixelMap") -> tuple[pd.DataFrame, str]:
        """Read the truth from a class raster."""
        if self.shapes is None:
            raise InputError(f"{self.name} has no positions, so it cannot be compared with a raster.")
        reference.require_overlap(self.original, self.name)
        if not self.has_area:
            return self._whole(np.arange(len(self.table)), reference.labels_at(self.shapes).mapped), "rows"
        shares = reference.shares(self.shapes)
        row, column = np.nonzero(shares.to_numpy() > 0)
        area = shares.to_numpy()[row, column] * self.area[row]
        pieces = pd.DataFrame({"row": row, "reference": shares.columns[column], "area": area})
        return _count_majorities(pieces[shares.sum(axis=1).to_numpy()[row] >= 0.5]), "rows"


def _fingerprints(shapes: Array, name: str) -> pd.DataFrame:
    """What equal shapes share, with copies numbered so that they pair off in order."""
    centres = shapely.bounds(shapely.centroid(shapes))[:, :2]
    keys = pd.DataFrame(np.column_stack([centres, shapely.area(shapes)]).round(2), columns=["x", "y", "size"])
    keys = keys.dropna()
    return keys.assign(copy=keys.groupby(["x", "y", "size"]).cumcount(), **{name: keys.index})


def _meetings(targets: Array, points: Array) -> tuple[Indices, Indices]:
    """Pair points with the smallest polygon that holds them, or with a point in the same place."""
    points, tree = shapely.point_on_surface(points), shapely.STRtree(targets)
    if (shapely.area(targets) > 0).any():
        point, target = tree.query(points, "intersects")
    else:
        point, target = tree.query_nearest(points, max_distance=SAME_PLACE_M)
    order = np.lexsort((shapely.area(targets[target]), point))
    first = order[np.unique(point[order], return_index=True)[1]]
    return point[first], target[first]


def _overlay(ours: Array, theirs: Array, labels: Array) -> pd.DataFrame:
    """Cut regions by reference polygons. A region that they only graze is not scored."""
    row, line = shapely.STRtree(theirs).query(ours, "intersects")
    area = shapely.area(shapely.intersection(ours[row], theirs[line]))
    pieces = pd.DataFrame({"row": row, "line": line, "reference": labels[line], "area": area})
    covered = np.bincount(row, area, minlength=len(ours))[row] / shapely.area(ours[row])
    holds_one = np.isin(row, row[2 * area >= shapely.area(theirs[line])])
    pieces["area"] /= np.maximum(covered, 1)  # reference polygons may overlap
    return _count_majorities(pieces[(area > 0) & ((covered >= 0.5) | holds_one)])


def _count_majorities(pieces: pd.DataFrame) -> pd.DataFrame:
    """By area every piece counts; by count, a region's truth is the class that covers most of it."""
    by_class = pieces.groupby(["row", "reference"]).area.transform("sum")
    return pieces.assign(count=pieces.index.isin(by_class.groupby(pieces.row).idxmax()).astype(int))
