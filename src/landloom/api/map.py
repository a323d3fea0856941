"""The main job.

::

    ground photos ──┐
    footprints ─────┤                              ┌─ landuse.gpkg
    satellite image ┼─ evidence per region ─ fuse ─┼─ map.pdf, map.png, map.html
    aerial image ───┤                              └─ report.html
    other layers ───┘
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from landloom.api.inputs import Device, File, LayerInput, LegendInput, Names, SourceInput
from landloom.api.public import public
from landloom.api.results import MappedRegions
from landloom.core.errors import InputError, listed
from landloom.core.evidence import ONE_OF, with_columns
from landloom.core.legend import choose_legend
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.fusion.fuse import Fusion
from landloom.fusion.options import FusionOptions
from landloom.io import osm, overture
from landloom.io.output import atomic_folder, claim_outputs, is_input
from landloom.io.storable import note_changed_columns
from landloom.io.tables import write_table
from landloom.io.vectors import read_vector
from landloom.learning.estimator import Estimator
from landloom.project.files import is_as_written, is_project
from landloom.project.loading import load_project
from landloom.project.recording import record_path, record_project
from landloom.project.schema import Project, ProjectOptions, RegionOptions
from landloom.project.sources import Findings, gather_evidence
from landloom.publish.options import MAP_FILES, PublishOptions
from landloom.regions.districts import class_areas_by_district
from landloom.sources import PACKAGES

DISTRICTS_FILE = "districts.csv"


@public(Run, ProjectOptions, RegionOptions, FusionOptions, PublishOptions)
def map_land_use(
    regions: LayerInput,
    output: File | None = None,
    *,
    photos: SourceInput | None = None,
    buildings: SourceInput | None = None,
    image: SourceInput | None = None,
    aerial: SourceInput | None = None,
    context: SourceInput | Sequence[SourceInput] | None = None,
    sources: Mapping[str, SourceInput] | None = None,
    set: Iterable[str] | Mapping[str, Any] = (),
    legend: LegendInput | None = None,
    known: LayerInput | Sequence[LayerInput] | None = None,
    id: str | None = None,
    method: Literal["auto", "paper"] | None = None,
    ignore_tags: bool = False,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    grid: int | str | None = None,
    clip: LayerInput | None = None,
    max_area: float | None = None,
    footprints: bool | None = None,
    tags: bool | None = None,
    streets: bool | None = None,
    street_lines: LayerInput | None = None,
    by: LayerInput | None = None,
    by_column: str | None = None,
    by_layer: str | None = None,
    folds: str | None = None,
    trust: Mapping[str, float] | None = None,
    balance: float | None = None,
    fill: bool | None = None,
    model: File | None = None,
    save_model: File | None = None,
    estimator: Estimator | None = None,
    title: str | None = None,
    scheme: Literal["hilucs", "lbcs"] | None = None,
    credit: Names | None = None,
    paper: Literal["a4", "a3", "letter", "tabloid"] | None = None,
    dpi: int | None = None,
    size: str | None = None,
    language: File | None = None,
    thumbnails: bool | None = None,
    private_photos: bool | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int | None = None,
    overwrite: bool = False,
) -> MappedRegions:
    """Map the land use of regions from whatever evidence there is.

    A keyword that is None takes its value from the project file, if there is one, and else its default.

    Parameters
    ----------
    regions
        Polygons (a path or a GeoDataFrame), an OpenStreetMap extract, or a project file.
    output
        The folder for the GeoPackage, the maps, the report and `project.toml`. Without one nothing
        is written, except that a project file's map goes to `map/` beside it.
    photos, buildings, image, aerial
        A source's data, or a dict of its options with the data as ``path``.
    context
        A further layer, a list of them, or a dict of them by name. Each may be a dict of options.
        A table with no shapes is joined to the regions by `id`.
    sources
        The same, for any source by its name.
    set
        Any option by its key in a project file: ``{"image.dem": "dem.tif"}`` or ``["image.dem=dem.tif"]``.
    ignore_tags
        Do not use an OpenStreetMap extract's tags.
    estimator
        A scikit-learn classifier to learn from the known labels, in place of the boosted trees.

    Returns
    -------
    MappedRegions
        The regions with `label`, `confidence`, `runner_up`, `p_<class>`, `area_m2` and `decided_by`.
        With `by`, its `districts` are the class areas of each.

    Examples
    --------
    >>> import geopandas, shapely
    >>> lots = geopandas.GeoSeries([shapely.box(0, 0, 50, 50), shapely.box(50, 0, 99, 50)], crs=3857)
    >>> zones = geopandas.GeoDataFrame({"zone": ["Light industrial"]}, geometry=lots[:1])
    >>> map_land_use(lots, context=zones).table["label"].tolist()
    ['industrial', nan]
    """
    keywords, summary = {**locals(), **(sources or {})}, Summary()
    if unknown := (sources or {}).keys() - PACKAGES.keys():
        raise InputError(f"There is no source {listed(unknown)}. There are {listed(PACKAGES)}.")
    if estimator is not None and not hasattr(estimator, "predict_proba"):
        raise InputError(f"The estimator {type(estimator).__name__} has no predict_proba, which a map needs.")
    folder = Path(output) if output else Path(str(regions)).parent / "map" if is_project(regions) else None
    project = load_project(regions, keywords, set, summary, folder)
    run = Run.parse({key: keywords[key] for key in Run.model_fields} | {"seed": project.general.seed})
    outputs = _claim(folder, project, run, regions)

    if folder and project.publish.size:
        from landloom.publish.sheet.render import check_size

        check_size(choose_legend(project.general.legend), project.publish)
    lines = _street_lines(project.regions) if folder else None
    found = gather_evidence(project, run, summary)
    fusion = Fusion(
        found.study, found.evidence, project.fusion, paper=project.follows_papers, estimator=estimator
    )
    columns = fusion.run(summary)
    table = with_columns(found.rows, columns)
    if found.districts is not None:
        study = found.study
        labels = columns["label"].fillna(columns[ONE_OF]) if ONE_OF in columns else columns["label"]
        areas = class_areas_by_district(study.regions, labels, study.legend.names, found.districts, summary)
        summary.figures["districts"] = areas.to_dict("records")
    if folder is not None:
        _write(folder, project, found, table, lines, summary)
    return MappedRegions(table, found.study.legend, summary, outputs, fusion=fusion)


def _claim(folder: Path | None, project: Project, run: Run, regions: Any) -> list[Path]:
    """The inputs are named first, since where the project is recorded depends on them."""
    recorded = is_project(regions) and is_as_written(Path(regions))  # its rerun may bring it up to date
    models = claim_outputs(run, [], None if recorded else regions, *project.tables().values())
    if folder is None:
        return models
    names = [*MAP_FILES, *[DISTRICTS_FILE] * (project.regions.by is not None)]
    return claim_outputs(run, [*(folder / name for name in names), record_path(project, folder)]) + models


def _street_lines(options: RegionOptions) -> Any:
    if options.street_lines is None or not options.streets:
        return None
    lines = read_vector(options.street_lines, crs=options.crs, encoding=options.encoding)
    return overture.street_lines(lines) if overture.is_overture(lines) else lines


def _write(folder: Path, project: Project, found: Findings, table: Any, lines: Any, summary: Summary) -> None:
    """Write a map's files and its project, all or none."""
    from landloom.publish.folder import publish_map

    if lines is None and project.regions.streets and project.extract is not None:
        lines = osm.read_lines(project.extract)
    note_changed_columns(table, ".gpkg", summary)
    stale = found.districts is None and _is_earlier_maps_table(folder / DISTRICTS_FILE)
    with atomic_folder(folder) as draft:
        record_project(project, found.rows, draft, folder, summary)
        if found.districts is not None:
            write_table(pd.DataFrame(summary.figures["districts"]), draft / DISTRICTS_FILE)
        publish_map(
            draft,
            table,
            found.study.legend,
            summary,
            evidence=found.evidence,
            streets=lines,
            footprints=next((e.footprints for e in found.evidence if e.footprints is not None), None),
            inputs=project.inputs(),
            id_column=project.general.id,
            options=project.publish,
            run=found.study.run,
        )
    if stale:
        (folder / DISTRICTS_FILE).unlink()
        summary.note(f"{DISTRICTS_FILE} was the earlier map's, and was removed. Add --by to make it again.")


def _is_earlier_maps_table(path: Path) -> bool:
    """Whether a table of districts goes with the map that is being replaced. Any other is the user's."""
    if not (path.is_file() and path.with_name(MAP_FILES[0]).exists()) or is_input(path):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline().strip() == "district,class,area_ha,share"
