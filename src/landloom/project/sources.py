"""Open a project's sources, and ask each for its evidence."""

from dataclasses import dataclass
from typing import Any

from landloom.core.errors import InputError, listed
from landloom.core.evidence import Evidence, Study
from landloom.core.matches import describe_matches, missing_classes
from landloom.core.options import Run
from landloom.core.source import SourceSpec
from landloom.core.summary import Summary
from landloom.fusion.fuse import check_fusion
from landloom.project.loading import with_implied
from landloom.project.schema import Project
from landloom.project.study import open_study, with_tags_hidden
from landloom.regions.districts import read_districts
from landloom.sources import PACKAGES, spec_of

DECIDERS = ("known", "shape", "neighbours")  # in `decided_by`, beside the sources


@dataclass(frozen=True)
class Findings:
    """All that fusion starts from: the regions' rows as they came, the study, and each source's evidence."""

    rows: Any
    study: Study
    evidence: list[Evidence]
    districts: Any = None


def gather_evidence(project: Project, run: Run, summary: Summary) -> Findings:
    """Read the regions, and ask every source about them."""
    project = with_implied(project)
    rows, study = open_study(project, run, summary)
    districts = read_districts(project.regions, study.regions, summary)
    # Every source is opened first, so that a faulty one stops the run before the long work.
    sources = _open_sources(with_tags_hidden(project, rows), study)
    check_fusion(study, sources, project.fusion, paper=project.follows_papers)
    offered = {name: getattr(source, "classes", study.legend.names) for name, (_, source) in sources.items()}
    taught = study.legend.names if project.fusion.model else study.known.dropna().unique()
    if warning := missing_classes(study.legend, offered, taught):
        summary.warn(warning)

    found = {name: source.evidence() for name, (spec, source) in sources.items() if not spec.uses_evidence}
    for name, (spec, source) in sources.items():
        if spec.uses_evidence:
            found[name] = source.evidence(list(found.values()))
    evidence = [found[name] for name in sources]
    describe_matches(study.legend, evidence, summary)
    return Findings(rows, study, evidence, districts)


def _open_sources(project: Project, study: Study) -> dict[str, tuple[SourceSpec, Any]]:
    for name, entry in study.legend.classes.items():
        if unknown := entry.means.keys() - PACKAGES.keys():
            raise InputError(
                f"The legend's class {name} has means.{min(unknown)}, but the sources are {listed(PACKAGES)}."
            )
    opened = {}
    for table, options in project.sources.items():
        spec, (kind, _, name) = spec_of(table), table.partition(".")
        if spec.repeatable:
            name += "_layer" if name in {*PACKAGES, *DECIDERS} - {kind} else ""
            opened[name] = (spec, spec.load()(options, study, name))
        else:
            opened[kind] = (spec, spec.load()(options, study))
    return opened
