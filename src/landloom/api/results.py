"""What the public functions return. A map shows in a notebook, with its notes under it."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from landloom.core.legend import Legend
    from landloom.core.summary import Summary
    from landloom.fusion.fuse import Fusion


def remarks_html(summary: Summary) -> str:
    """What the command would print on stderr, for a notebook."""
    return "".join(f"<p>{escape(remark)}</p>" for remark in summary.remarks())


class Shown:
    """A result that has a picture."""

    summary: Summary

    def _repr_png_(self) -> bytes:
        raise NotImplementedError

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        png, remarks = b64encode(self._repr_png_()).decode(), remarks_html(self.summary)
        page = {"text/html": f'<img alt="The map" src="data:image/png;base64,{png}">{remarks}'}
        return {"image/png": png} | (page if remarks else {})


@dataclass(frozen=True, repr=False, eq=False)
class LabelledRows(Shown):
    """Labelled photos, buildings or regions.

    Attributes
    ----------
    table
        Every input row, in order, with ``label``, ``confidence``, ``runner_up`` and ``p_<class>``.
        A GeoDataFrame where the rows have geometry.
    legend
        The classes that ``label`` can take.
    summary
        The method, figures, skipped items and credits of the run.
    outputs
        The files written, if any.
    """

    table: pd.DataFrame
    legend: Legend
    summary: Summary
    outputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        # A named index is also read as a column, so that `id` can name it. Both would break `reset_index`.
        copies = [name for name in self.table.index.names if name in self.table.columns]
        object.__setattr__(self, "table", self.table.drop(columns=copies))

    def __repr__(self) -> str:
        labelled = self.table["label"].notna().sum()
        return f"<LabelledRows: {labelled:,} of {len(self.table):,} rows labelled>"

    def _repr_png_(self) -> bytes:
        from landloom.publish.sheet.preview import preview_rows

        return preview_rows(self.table, self.legend, self.summary)


@dataclass(frozen=True, repr=False, eq=False)
class MappedRegions(LabelledRows):
    """A map's regions, and what its fusion had to learn from."""

    fusion: Fusion = field(kw_only=True)

    @property
    def features(self) -> pd.DataFrame:
        """Each region's features: every source's, its own shape's, and those of its surroundings."""
        return self.fusion.features.set_axis(self.table.index)

    @property
    def out_of_fold(self) -> pd.DataFrame | None:
        """Each known region's class probabilities from the other folds. None if nothing was learned."""
        found = self.fusion.out_of_fold
        return None if found is None else found.set_axis(self.table.index)

    @property
    def districts(self) -> pd.DataFrame | None:
        """With `by`, the `area_ha` and `share` of each `district` and `class`."""
        from pandas import DataFrame

        return DataFrame(rows) if (rows := self.summary.figures.get("districts")) else None


@dataclass(frozen=True, eq=False)
class RowsToLabel:
    """What `sample` or `suggest` chose. Fill in the empty column of `table`, and hand it back.

    A sample's column is ``reference``, for `assess`. That of suggestions is ``label``, for `known`.
    """

    table: pd.DataFrame
    summary: Summary
    outputs: Sequence[Path] = ()

    def _repr_html_(self) -> str:
        cells = self.table.select_dtypes(exclude="geometry")
        return f"{cells.to_html(max_rows=10)}{remarks_html(self.summary)}"


@dataclass(frozen=True, repr=False, eq=False)
class ClassRaster(Shown):
    """A classified image, on disk because it may be larger than memory.

    Attributes
    ----------
    path
        The GeoTIFF of class codes.
    legend
        The classes that the codes stand for.
    summary
        The method, figures, skipped items and credits of the run.
    outputs
        Every file written, `path` included.
    """

    path: Path
    legend: Legend
    summary: Summary
    outputs: Sequence[Path] = ()

    def __repr__(self) -> str:
        return f"<ClassRaster: {self.path}>"

    def _repr_png_(self) -> bytes:
        from landloom.publish.sheet.preview import preview_raster

        return preview_raster(self.path, self.legend, self.summary)
