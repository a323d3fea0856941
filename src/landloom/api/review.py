"""Label a map in the browser while it learns."""

import threading
import webbrowser
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from landloom.api.inputs import Device, File
from landloom.api.map import map_land_use
from landloom.api.public import public
from landloom.core.errors import InputError
from landloom.core.evidence import with_columns
from landloom.core.options import Run, split_settings
from landloom.core.summary import Summary
from landloom.core.wording import called_by_command
from landloom.fusion.session import LabellingSession
from landloom.io import osm
from landloom.io.labels import label_sets
from landloom.project.files import is_project, labels_path
from landloom.project.loading import load_project
from landloom.project.recording import PROJECT_FILE
from landloom.project.schema import Project
from landloom.project.sources import gather_evidence
from landloom.publish.folder import map_content
from landloom.publish.options import MAP_FILES
from landloom.review.label_file import LabelFile, lock_for
from landloom.review.live_map import LiveMap
from landloom.review.options import ReviewOptions
from landloom.review.page import ReviewPage
from landloom.review.server import ReviewServer


@dataclass(frozen=True, eq=False)
class Review:
    """A review that is being served. Use it in a ``with`` block, or call `wait` or `stop`.

    Attributes
    ----------
    url
        The page's address, with its token.
    labels
        The table in which the labels are saved.
    folder
        Where the page's button writes the outputs.
    """

    url: str
    labels: Path
    folder: Path
    summary: Summary = field(repr=False)
    _resources: ExitStack = field(repr=False)
    _stopped: threading.Event = field(default_factory=threading.Event, repr=False)

    def wait(self) -> None:
        """Serve until Ctrl-C, or until another thread calls `stop`."""
        try:
            while not self._stopped.wait(0.5):  # on Windows, only a wait with a limit hears Ctrl-C
                pass
        except KeyboardInterrupt:
            self.stop()

    def stop(self) -> None:
        """Stop serving. Every label is on the disk already."""
        self._stopped.set()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


@public(ReviewOptions, Run)
def review_map(
    project: File,
    *,
    port: int = 0,
    browser: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
) -> Review:
    """Serve a map's page on this computer, to label regions while the map learns from each label.

    Parameters
    ----------
    project
        A project file, or the folder of a map.

    Returns
    -------
    Review
        The running review, whose server works in the background.

    Examples
    --------
    >>> review_map("out").wait()  # doctest: +SKIP
    """
    options, run = split_settings(ReviewOptions, locals())
    file, folder = _project_and_folder(Path(project).expanduser())
    summary, labels = Summary(), labels_path(file)
    with ExitStack() as resources:
        resources.callback(lock_for(labels).release)
        server = ReviewServer(options.port)
        resources.callback(server.close)
        page, live = _open(file, folder, run, summary)
        resources.callback(live.close)
        server.start(page, live)
        review = Review(server.url, labels, folder, summary, resources.pop_all())
    if options.browser:
        webbrowser.open(review.url)
    return review


def _project_and_folder(given: Path) -> tuple[Path, Path]:
    """The project file, and the folder of its map: the one with both, else `map/` beside the project."""
    file = given / PROJECT_FILE if given.is_dir() else given
    if given.is_dir() and not file.exists() and given.name == "map":
        return _project_and_folder(given.parent)[0], given
    if not (is_project(file) and file.is_file()):
        raise InputError(
            f"{given} is neither a project file nor the folder of a map. Run `landloom map` first."
        )
    return file, file.parent if (file.parent / MAP_FILES[0]).exists() else file.parent / "map"


def _open(file: Path, folder: Path, run: Run, summary: Summary) -> tuple[ReviewPage, LiveMap]:
    labels = labels_path(file)
    project = _without_labels(load_project(file, {}, (), summary, folder), labels)
    found = gather_evidence(project, run.model_copy(update={"seed": project.general.seed}), summary)
    session = LabellingSession(found.study, found.evidence, project.fusion)
    table, legend = with_columns(found.rows, session.columns), found.study.legend
    content = map_content(table, legend, summary, found.evidence, project.general.id, project.publish)
    content = replace(content, caption=content.caption.model_copy(update={"statement": ""}))
    if project.regions.streets and project.extract is not None:
        content = content.with_streets(osm.read_lines(project.extract))
    content = content.with_footprints(
        next((e.footprints for e in found.evidence if e.footprints is not None), None)
    )
    page = ReviewPage(
        content, table, found.rows, found.evidence, label_file=labels.name, folder=folder.resolve().name
    )
    saved = LabelFile(labels.absolute(), found.rows, page.keys, project.general.id, legend.titles)
    if saved.unused:
        summary.note(
            f"Lines of {labels} that fit no region or class of this map, and are kept: {saved.unused:,}."
        )
    where = file.absolute(), folder.absolute()  # the caller may change its working folder

    def write() -> list[Path]:
        with called_by_command():
            how = run.model_dump(include={"workers", "scheduler", "device"})
            return list(map_land_use(*where, overwrite=True, **how).outputs)

    return page, LiveMap(session, saved, write)


def _without_labels(project: Project, labels: Path) -> Project:
    """The review's own labels are laid over the rest as they change, so that one can be taken back."""
    sets = label_sets(project.general.known)
    others = [item for item in sets if not (isinstance(item, Path) and item.resolve() == labels.resolve())]
    return replace(project, general=project.general.model_copy(update={"known": others or None}))
