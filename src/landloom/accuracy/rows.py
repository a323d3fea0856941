"""A vector map or a table of labelled rows, and how a reference is matched to its rows."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from landloom.accuracy.options import MapOptions
from landloom.accuracy.reference import Pairing, Reference, are_polygons, in_metres, places, shapes_of
from landloom.core.arrays import Array, Indices
from landloom.core.crs import require_overlap, to_metric
from landloom.core.errors import InputError, listed
from landloom.core.options import Run, name_of
from landloom.core.summary import Summary
from landloom.io.kinds import is_raster
from landloom.io.labels import SAME_PLACE_M, as_text, clean_labels, join_labels
from landloom.io.tables import find_column, plain_ids, require_column, respelt, to_numbers
from landloom.io.vectors import attribute_columns, read_rows, repair_polygons
from landloom.regions.outlines import are_networks

if TYPE_CHECKING:
    from landloom.accuracy.pixels import PixelMap


# A sample that is joined by id may have rounded positions. One of another town lies farther off than this.
NEARBY_M = 100


def open_map(source: Any, options: MapOptions, summary: Summary, run: Run) -> "RowMap | PixelMap":
    """Open a vector map, a table of labelled rows, or a class raster."""
    if is_raster(source, options.layer):
        from landloom.accuracy.pixels import PixelMap

        return PixelMap(source, options, summary, run)
    table = read_rows(source, layer=options.layer, encoding=options.encoding, option="--layer")
    return RowMap(table, name_of(source, "the map"), options, summary)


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
    unlabelled
        Whether a row lacks a label that it should have. A whole network of streets is not meant to have one.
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
        self.shapes = None if self.original is None else in_metres(self.original)
        self.has_area = self.shapes is not None and are_polygons(self.shapes)
        self.area = np.full(len(table), np.nan)
        self.unlabelled = self.labels.isna().to_numpy(copy=True)
        if self.has_area:
            self.shapes = repair_polygons(self.shapes, summary)
            self.area = self.shapes.area.fillna(0).to_numpy()
            self.unlabelled[self.unlabelled] = ~are_networks(self.shapes.to_numpy()[self.unlabelled])

    @cached_property
    def order(self) -> Indices:
        """The rows by position and label, an order that does not depend on the one that they came in."""
        keys = pd.DataFrame(index=self.table.index) if self.shapes is None else places(self.shapes.to_numpy())
        if (id := find_column(self.table, self.options.id or "id", "file")) is not None:
            keys["id"] = self.table[id].astype("str")
        keys = keys.assign(label=self.labels)
        return np.asarray(keys.sort_values(list(keys), kind="stable").index)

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
        self.summary.figures["unlabelled_left_out"] = len(np.unique(row[self.unlabelled[row]]))
        return Pairing(pairs[self.scorable[row]], unit)

    def _whole(self, row: Any, labels: Any, **more: Any) -> pd.DataFrame:
        """Pairs in which one true label holds for a whole row."""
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
            row = self.rows_of(reference)
            pairs = self._whole(row, reference.labels, line=np.arange(len(table)))
            return pairs[~reference.repeats(pairs[["row"]], self.summary)], "rows"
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

    def rows_of(self, sample: Reference) -> Indices:
        """The row of the map that each of a sample's units is."""
        return self._rows_by_id(sample, self.options.id) if self.options.id else self._rows_by_number(sample)

    def _distances(self, sample: Reference, row: Indices) -> Array:
        """How far each unit lies from the row that it names; NaN where either has no position."""
        if self.shapes is None or sample.shapes is None:
            return np.full(len(row), np.nan)
        inside = to_metric(sample.shapes, self.shapes.crs).make_valid().representative_point()
        return np.asarray(shapely.distance(self.shapes.to_numpy()[row], inside.to_numpy()))

    def _rows_by_id(self, sample: Reference, id: str) -> Indices:
        ours = as_text(self.table[require_column(self.table, id, self.name)])
        theirs = as_text(sample.table[require_column(sample.table, id, sample.name)])
        theirs = plain_ids(theirs, ours)
        row = theirs.map(pd.Series(ours.index, index=ours)[~ours.duplicated(keep=False).to_numpy()])
        if row.notna().all():
            row = np.asarray(row, dtype=np.intp)
            if "row" in sample.table and (self._distances(sample, row) > NEARBY_M).mean() > 0.5:
                raise InputError(
                    f"{sample.name} was drawn from another map: its units lie far from the rows of "
                    f"{self.name} that have the same {id}. Draw a new sample."
                )
            return np.asarray(row)
        if "row" in sample.table and theirs.isin(ours).all():  # the id repeats, but `row` tells them apart
            return self._rows_by_number(sample)
        raise InputError(
            f"Each {id} in {sample.name} must name one row of {self.name}. "
            f"These do not: {listed(theirs[row.isna()])}."
        )

    def _rows_by_number(self, sample: Reference) -> Indices:
        """Follow the column `row`, and check by position that the map has not been sorted or cut since."""
        numbers = to_numbers(sample.table["row"], sample.name, whole=True)
        fits = numbers.isin(np.arange(len(self.table)) + 1).to_numpy()
        row = np.asarray(numbers.where(fits, 1), dtype=np.intp) - 1
        fits = fits & ~(self._distances(sample, row) > SAME_PLACE_M)
        if not fits.all():
            raise InputError(
                f"{sample.name} was not made from {self.name} as it is now: rows "
                f"{listed(sample.table['row'][~fits], 5)} are elsewhere or missing. If the map has only been "
                "sorted since, join them with --id. If it is another map, draw a new sample."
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
        shared = [one for one in attribute_columns(reference.table) if one in self.table]
        shared = [one for one in shared if one not in (self.column, reference.column)]
        keys = places(theirs)
        ours_numbered = _numbered_copies(places(ours), self.table[shared], self.labels, "row")
        # Where the map has a stack of equal shapes, equal reference rows are no repeats.
        stacks = ours_numbered.loc[ours_numbered["copy"] > 0, list(keys)]
        on_stack = pd.MultiIndex.from_frame(keys).isin(pd.MultiIndex.from_frame(stacks))
        unused = reference.labels.isna().to_numpy() | reference.repeats(keys[~on_stack], self.summary)
        keys = keys[~unused]
        twins = ours_numbered.merge(_numbered_copies(keys, reference.table[shared], reference.labels, "line"))
        whole = self._whole(twins.row.to_numpy(), labels[twins.line], line=twins.line.to_numpy())
        ours[twins.row] = None
        theirs[twins.line] = None
        theirs[unused | on_stack] = None
        if polygons and self.has_area:
            rest = _overlay(ours, theirs, labels)
        else:
            row, line = (
                _meetings(theirs, labels, ours) if polygons else _meetings(ours, self.labels, theirs)[::-1]
            )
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
        pieces = reference.shares(self.shapes)
        pieces = pieces[(pieces.share > 0) & (pieces.groupby("row").share.transform("sum") >= 0.5)]
        pieces = pieces.assign(area=pieces.share * self.area[pieces.row]).drop(columns="share")
        return _count_majorities(pieces), "rows"


def _numbered_copies(keys: pd.DataFrame, shared: pd.DataFrame, labels: pd.Series, name: str) -> pd.DataFrame:
    """Number equal shapes by the columns that both tables have, then by label, so that they pair off."""
    keys = keys.dropna()
    stacked = keys.index[keys.duplicated(keep=False)]
    ranks = pd.concat([shared.loc[stacked], labels[stacked].str.casefold()], axis=1, ignore_index=True)
    stacked = ranks.astype("str").sort_values(list(ranks), kind="stable").index
    copy = keys.loc[stacked].groupby(list(keys)).cumcount().reindex(keys.index, fill_value=0)
    return keys.assign(copy=copy, **{name: keys.index})


def _meetings(targets: Array, labels: Any, points: Array) -> tuple[Indices, Indices]:
    """Pair points with the smallest polygon that holds them, or with a point in the same place."""
    points, tree = shapely.point_on_surface(points), shapely.STRtree(targets)
    if (shapely.area(targets) > 0).any():
        point, target = tree.query(points, "intersects")
    else:
        point, target = tree.query_nearest(points, max_distance=SAME_PLACE_M)
    # Ties, on a boundary or in a stack, are settled by position and label, and so not by the rows' order.
    found, names = places(targets[target]), pd.factorize(np.asarray(labels)[target], sort=True)[0]
    order = np.lexsort((names, found.y, found.x, found["size"], point))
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
    pieces = pieces.sort_values("reference", kind="stable")  # so that a tie does not go by the rows' order
    by_class = pieces.groupby(["row", "reference"]).area.transform("sum").round(4)
    return pieces.assign(count=pieces.index.isin(by_class.groupby(pieces.row).idxmax()).astype(int))
