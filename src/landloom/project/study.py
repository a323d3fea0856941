"""Set up a map: its regions, their known labels and folds, and its legend."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Indices
from landloom.core.crs import to_metric
from landloom.core.errors import InputError, listed
from landloom.core.evidence import Study
from landloom.core.legend import MAX_CLASSES, Legend, choose_legend
from landloom.core.options import Run, name_of
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.io.labels import as_text, clean_labels, read_known
from landloom.io.tables import find_column, require_column
from landloom.io.vectors import read_rows, read_vector, repair_polygons
from landloom.learning.folds import spatial_folds
from landloom.project.schema import Project, RegionOptions
from landloom.regions.outlines import centres
from landloom.sources import PACKAGES, spec_of

MAX_REGIONS = 2_000_000
TAGS = "tags"  # as `known`: the labels are an extract's tags


def read_regions(options: RegionOptions, summary: Summary) -> tuple[Any, Any]:
    """The regions' rows as they came, or as blocks of an extract, and their repaired shapes in metres."""
    name = name_of(options.path, "The table of regions")
    if osm.is_extract(options.path):
        from landloom.regions.blocks import make_blocks

        clip = (
            None
            if options.clip is None
            else read_vector(options.clip, crs=options.crs, encoding=options.encoding)
        )
        rows = make_blocks(str(options.path), clip=clip, max_area=options.max_area)
        summary.credit(osm.CREDIT)
    elif options.clip is not None:
        raise InputError(f"clip cuts the blocks of an OpenStreetMap extract, and {name} is not one.")
    else:
        rows = read_vector(
            options.path,
            layer=options.layer,
            crs=options.crs,
            encoding=options.encoding,
            option="--layer",
            most=MAX_REGIONS,
        )
    shapes = repair_polygons(to_metric(rows.geometry), summary, "regions")
    if shapes.isna().all():
        raise InputError(
            f"{name} has no polygons. Give parcels, blocks or zones, or an OpenStreetMap extract."
        )
    return rows, shapes


def study_legend(asked: Any, known: pd.Series, examples: Iterable[Any], summary: Summary) -> Legend:
    """The legend asked for, else that of the examples, else `urban`; with any known class that it lacks."""
    legend = choose_legend(asked, examples)
    if extra := sorted(set(clean_labels(known, legend.names).dropna()) - set(legend.names)):
        summary.note(f"Known labels that the legend lacked were added to it as classes: {listed(extra)}.")
    return legend.extended(extra)


def are_corrections(known: Any) -> bool:
    """Whether a table of known labels came from a map's page. It then need not name every class."""
    table = read_rows(known) if isinstance(known, Path | pd.DataFrame) else pd.DataFrame()
    return all(find_column(table, name) for name in ("row", "label", "origin"))


def folds_for(rows: Any, shapes: Any, known: pd.Series, column: str | None, seed: int) -> Indices:
    """A fold for each known region, from a column or else by compact blocks; -1 for the others."""
    folds = np.full(len(shapes), -1, dtype=np.intp)
    given = (known.notna() & shapes.notna()).to_numpy()
    if column is not None:
        # Known regions with an empty cell make a fold of their own.
        names = as_text(rows[require_column(rows, column, "The table of regions")]).fillna("")
        folds[given] = pd.factorize(names[given], sort=True)[0]
        if not 2 <= folds.max() + 1 <= 100:
            raise InputError(
                f"The column {column!r} must give the known regions 2 to 100 folds, not {folds.max() + 1:,}."
            )
    elif given.any():
        folds[given] = spatial_folds(centres(shapes.to_numpy()[given]), known[given].to_numpy(), seed=seed)
    return folds


def open_study(project: Project, run: Run, summary: Summary) -> tuple[Any, Study]:
    """Read the regions' rows, and settle the known labels, the legend and the folds."""
    rows, shapes = read_regions(project.regions, summary)
    general, asked = project.general, project.general.legend
    if general.id is not None:
        require_column(rows, general.id, "The table of regions")
    if asked is None and project.fusion.model is not None:
        from landloom.fusion.model import read_model

        asked = read_model(project.fusion.model)[1]
    from_tags = _known_from_tags(project, rows)
    known = read_known(
        rows,
        None if from_tags else general.known,
        id=general.id,
        summary=summary,
        encoding=project.regions.encoding,
    )
    if known.nunique() > MAX_CLASSES:
        raise InputError(
            f"The known labels ({name_of(general.known, 'in memory')}) have {known.nunique():,} classes, "
            f"over the limit of {MAX_CLASSES}. Check --known."
        )
    legend = study_legend(asked, known, _classes(project, known) if asked is None else [], summary)
    known = clean_labels(known, legend.names)
    if from_tags:
        bare = Study(shapes, legend, known, folds_for(rows, shapes, known, None, 0), run)
        tags = next(spec for spec in map(spec_of, PACKAGES) if spec.from_extract == TAGS)
        known = tags.load()(tags.options(path=project.extract), bare).dominant_classes()
    if general.known is not None and known.isna().all():
        raise InputError(
            f"The known labels ({name_of(general.known, 'in memory')}) label no region. Check --known."
        )
    return rows, Study(
        shapes, legend, known, folds_for(rows, shapes, known, project.fusion.folds, run.seed), run
    )


def _known_from_tags(project: Project, rows: pd.DataFrame) -> bool:
    known = project.general.known
    if not isinstance(known, str) or known != TAGS or find_column(rows, TAGS) is not None:
        return False
    if project.extract is None:
        raise InputError(
            "--known tags needs an OpenStreetMap extract, as the regions, --buildings or --context."
        )
    return True


def _classes(project: Project, known: pd.Series) -> list[Any]:
    """The classes where no legend is given: the examples', else the known labels', else none."""
    examples: list[Any] = []
    for name, options in project.sources.items():
        source = spec_of(name).load()
        if hasattr(source, "example_labels"):
            examples.extend(source.example_labels(options))
    labels = list(known.dropna().unique())
    if len(labels) < 2:
        return examples
    usual = choose_legend(None, examples).names
    covered = clean_labels(known, usual).dropna().isin(usual).all()
    return examples if covered and (examples or are_corrections(project.general.known)) else labels


def with_tags_hidden(project: Project, rows: Any) -> Project:
    """Where an extract's tags gave the known labels, keep every source from bringing them back."""
    sources = dict(project.sources)
    extracts = [
        name for name in sources if spec_of(name).from_extract == TAGS and osm.is_extract(sources[name].path)
    ]
    if _known_from_tags(project, rows):
        sources |= {name: sources[name].model_copy(update={"hide": True}) for name in extracts}
    elif not any(getattr(sources[name], "hide", False) for name in extracts):
        return project
    return replace(project, sources=sources).with_defaults(ignore_tags=True)
