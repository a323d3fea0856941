"""Set up a map: its regions, their known labels and folds, and its legend."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.arrays import Indices
from landloom.core.errors import InputError, listed
from landloom.core.evidence import Study
from landloom.core.known import TAGS, KnownLabels
from landloom.core.legend import MAX_CLASSES, Legend, choose_legend
from landloom.core.options import Run, name_of
from landloom.core.summary import Summary
from landloom.io import osm
from landloom.io.labels import as_text, clean_labels, label_sets, read_label_sets, titles_as_names
from landloom.io.tables import find_column, require_column
from landloom.learning.folds import region_folds
from landloom.project.regions import read_regions
from landloom.project.schema import Project
from landloom.sources import PACKAGES, spec_of


def study_legend(asked: Any, known: pd.Series, examples: Iterable[Any], summary: Summary) -> Legend:
    """The legend asked for, else that of the examples, else `urban`; with any known class that it lacks."""
    legend = choose_legend(asked, examples)
    if extra := sorted(set(clean_labels(known, legend.names).dropna()) - set(legend.names)):
        summary.note(f"Known labels that the legend lacked were added to it as classes: {listed(extra)}.")
    return legend.extended(extra)


def folds_for(rows: Any, shapes: Any, known: pd.Series, column: str | None, seed: int) -> Indices:
    """A fold for each known region, from a column or else by compact blocks; -1 for the others."""
    if column is None:
        return region_folds(shapes.to_numpy(), known, seed)
    folds = np.full(len(shapes), -1, dtype=np.intp)
    given = (known.notna() & shapes.notna()).to_numpy()
    # Known regions with an empty cell make a fold of their own.
    names = as_text(rows[require_column(rows, column, "The table of regions")]).fillna("")
    folds[given] = pd.factorize(names[given], sort=True)[0]
    if not 2 <= folds.max() + 1 <= 100:
        raise InputError(
            f"The column {column!r} must give the known regions 2 to 100 folds, not {folds.max() + 1:,}."
        )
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
    read = partial(read_label_sets, rows, id=general.id, summary=summary, encoding=project.regions.encoding)
    # Tags are read in the legend's terms, and the other sets of labels may decide the legend.
    sets = [None if _means_tags(item, project, rows) else read(item) for item in label_sets(general.known)]
    known = read([found for found in sets if found])
    named = listed(name_of(item, "in memory") for item in label_sets(general.known))
    if (count := known.labels.nunique()) > MAX_CLASSES:
        raise InputError(
            f"The known labels ({named}) have {count:,} classes, over the limit of {MAX_CLASSES}. "
            "Check --known."
        )
    classes = _classes(project, known, from_tags=not all(sets)) if asked is None else []
    legend = choose_legend(asked, classes)
    sets = [one and KnownLabels(titles_as_names(one.labels, legend.titles), one.origin) for one in sets]
    legend = study_legend(legend, titles_as_names(known.labels, legend.titles), (), summary)
    known = read([found or _tag_labels(project, shapes, legend, run) for found in sets], names=legend.names)
    if sets and known.labels.isna().all():
        raise InputError(f"The known labels ({named}) label no region. Check --known.")
    folds = folds_for(rows, shapes, known.labels, project.fusion.folds, run.seed)
    return rows, Study(shapes, legend, known.labels, folds, run, known.origin, rows, general.id)


def _means_tags(known: Any, project: Project, rows: pd.DataFrame) -> bool:
    if not isinstance(known, str) or known != TAGS or find_column(rows, TAGS) is not None:
        return False
    if project.extract is None:
        raise InputError(
            "--known tags needs an OpenStreetMap extract, as the regions, --buildings or --context."
        )
    return True


def _tag_labels(project: Project, shapes: Any, legend: Legend, run: Run) -> KnownLabels:
    none = pd.Series(None, index=range(len(shapes)), dtype="str")
    study = Study(shapes, legend, none, np.full(len(shapes), -1), run)
    spec = next(spec for spec in map(spec_of, PACKAGES) if spec.from_extract == TAGS)
    return KnownLabels.of(spec.load()(spec.options(path=project.extract), study).dominant_classes(), TAGS)


def _classes(project: Project, known: KnownLabels, *, from_tags: bool) -> list[Any]:
    """The classes where no legend is given: the examples', else the known labels', else none.

    Labels that were picked from a map need not name every class, so they never narrow the legend.
    """
    examples: list[Any] = []
    for name, options in project.sources.items():
        source = spec_of(name).load()
        if hasattr(source, "example_labels"):
            examples.extend(source.example_labels(options))
    if from_tags or known.labels[known.representative].nunique() < 2:
        return examples
    usual = choose_legend(None, examples).names
    covered = clean_labels(known.labels, usual).dropna().isin(usual).all()
    return examples if covered and examples else list(known.labels.dropna().unique())


def with_tags_hidden(project: Project, rows: Any) -> Project:
    """Where an extract's tags gave the known labels, keep every source from bringing them back."""
    sources = dict(project.sources)
    extracts = [
        name for name in sources if spec_of(name).from_extract == TAGS and osm.is_extract(sources[name].path)
    ]
    if any(_means_tags(item, project, rows) for item in label_sets(project.general.known)):
        sources |= {name: sources[name].model_copy(update={"hide": True}) for name in extracts}
    elif not any(getattr(sources[name], "hide", False) for name in extracts):
        return project
    return replace(project, sources=sources).with_defaults(ignore_tags=True)
