"""The main job.

::

    ground photos ──┐
    footprints ─────┤                              ┌─ landuse.gpkg
    satellite image ┼─ evidence per region ─ fuse ─┼─ map.pdf, map.png, map.html
    aerial image ───┤                              └─ report.html
    other layers ───┘
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from landloom.api.public import job
from landloom.api.results import LabelledRows
from landloom.core.evidence import with_columns
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.fusion.fuse import check_fusion, fuse
from landloom.fusion.options import FusionOptions, RegionOptions
from landloom.io import osm
from landloom.io.output import atomic_folder, claim_outputs
from landloom.project.plan import Kind, extract_of, gather_project, make_study, open_sources, with_implied
from landloom.project.recording import PROJECT_FILE, record_project
from landloom.project.schema import General, is_project
from landloom.project.study import read_regions
from landloom.publish.options import MAP_FILES, PublishOptions

SOURCES = {
    "photos": Kind("photos", "PhotoOptions", "PhotoSource"),
    "buildings": Kind("buildings", "BuildingOptions", "BuildingSource"),
    "image": Kind("image", "ImageOptions", "ImageSource"),
    "aerial": Kind("aerial", "AerialOptions", "AerialSource"),
    "context": Kind("context", "ContextOptions", "ContextSource"),
}


@job(General, RegionOptions, FusionOptions, PublishOptions, Run)
def map_land_use(
    regions: Any,
    output: str | Path | None = None,
    *,
    photos: Any = None,
    buildings: Any = None,
    image: Any = None,
    aerial: Any = None,
    context: Any = None,
    set: Iterable[str] | Mapping[str, Any] = (),
    **settings: Any,
) -> LabelledRows:
    """Map the land use of regions from whatever evidence there is.

    Parameters
    ----------
    regions
        Polygons (a path or a GeoDataFrame), an OpenStreetMap extract, or a project file.
    output
        The folder for the GeoPackage, the maps, the report and `project.toml`. Without one nothing
        is written, except that a project file's map goes to `map/` beside it.
    set
        Any option by its key in a project file: ``{"image.dem": "dem.tif"}`` or ``["image.dem=dem.tif"]``.
    photos, buildings, image, aerial
        A source's data, or a dict of its options with the data as ``path``.
    context
        A further layer, a list of them, or a dict of them by name. Each may be a dict of options.

    Returns
    -------
    The regions with `label`, `confidence`, `runner_up`, `p_<class>`, `area_m2` and `decided_by`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> lots = geopandas.GeoSeries([shapely.box(0, 0, 50, 50), shapely.box(50, 0, 99, 50)], crs=3857)
    >>> zones = geopandas.GeoDataFrame({"zone": ["Light industrial"]}, geometry=lots[:1])
    >>> map_land_use(lots, context=zones).table["label"].tolist()
    ['industrial', nan]
    """
    running = {key: settings.pop(key) for key in Run.model_fields.keys() & settings.keys() - {"seed"}}
    settings |= {
        "photos": photos,
        "buildings": buildings,
        "image": image,
        "aerial": aerial,
        "context": context,
    }
    summary = Summary()
    asked = gather_project(regions, settings, set, SOURCES, summary)
    project, run = with_implied(asked, SOURCES), Run.parse(running | {"seed": asked.general.seed})
    paper = project.general.method == "paper"
    folder = Path(output) if output else Path(regions).parent / "map" if is_project(regions) else None
    files = [] if folder is None else [folder / name for name in (*MAP_FILES, PROJECT_FILE)]
    outputs = claim_outputs(run, files, *project.tables().values())

    rows, shapes = read_regions(project.regions, summary)
    study = make_study(project, rows, shapes, run, SOURCES, summary)
    sources = open_sources(project, study, rows, SOURCES)
    check_fusion(study, sources, project.fusion, paper=paper)

    evidence = [source.evidence() for source in sources.values()]
    table = with_columns(rows, fuse(study, evidence, project.fusion, summary, paper=paper))
    if folder is not None:
        from landloom.publish.folder import publish_map

        extract = extract_of(project) if project.regions.streets else None
        with atomic_folder(folder) as draft:
            record_project(asked, rows, draft, folder, summary)
            publish_map(
                draft,
                table,
                study.legend,
                summary,
                evidence=evidence,
                streets=None if extract is None else osm.read_lines(extract),
                footprints=getattr(sources.get("buildings"), "footprints", None),
                id_column=project.general.id,
                options=project.publish,
                run=run,
            )
    return LabelledRows(table, study.legend, summary, outputs)
