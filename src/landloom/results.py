"""What the public functions return. Both kinds show as a map in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from landloom.legend import Legend
    from landloom.summary import Summary


@dataclass(frozen=True, repr=False, eq=False)
class LabelledRows:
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

    def __repr__(self) -> str:
        labelled = self.table["label"].notna().sum()
        return f"<LabelledRows: {labelled:,} of {len(self.table):,} rows labelled>"

    def _repr_png_(self) -> bytes:
        from landloom.publish.preview import preview_rows

        return preview_rows(self.table, self.legend, self.summary)


@dataclass(frozen=True, repr=False, eq=False)
class ClassRaster:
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
        from landloom.publish.preview import preview_raster

        return preview_raster(self.path, self.legend, self.summary)
