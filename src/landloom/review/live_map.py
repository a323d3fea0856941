"""A map under review: labels are saved as they come, while other threads relearn and write the outputs."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from landloom.core.errors import LandloomError
from landloom.core.secrets import without_secrets
from landloom.fusion.session import LabellingSession
from landloom.publish.page.build import pack_labels
from landloom.publish.page.packing import Pack
from landloom.review.label_file import LabelFile, Labels

QUEUE = 25  # the regions on offer, which last while the map relearns
PAUSE_S = 0.1  # lets the page fetch the next region's pictures before learning takes the processor


class LiveMap:
    """What the server's requests read and change. Its methods may be called from any thread.

    `write` makes the finished outputs from the label file, and returns their paths.
    """

    def __init__(
        self, session: LabellingSession, file: LabelFile, write: Callable[[], Sequence[Path]]
    ) -> None:
        self._session, self._file, self._write = session, file, write
        self._lock = threading.Condition()
        self._skipped: set[int] = set()
        self._version = 0  # of the labels and the skipped rows
        self._learned = -1  # the version that the map and the queue follow
        self._applied: Labels | None = None
        self._closed = False
        self._writer: threading.Thread | None = None
        self._state: dict[str, Any] = {"map": 0, "next": [], "fault": "", "writing": False, "written": ""}
        self._relearn()
        self._learner = threading.Thread(target=self._keep_learning, daemon=True)
        self._learner.start()

    def state(self) -> dict[str, Any]:
        """All that the page polls for. `map` changes when `packed` does."""
        with self._lock:
            labels = [[row, *entry] for row, entry in self._file.labels.items()]
            learning = self._learned != self._version
            return {**self._state, "version": self._version, "learning": learning, "labels": labels}

    def label(self, row: int, label: str | None, origin: str = "") -> None:
        """Save a row's label, or remove it."""
        with self._lock:
            self._file.save(row, label, origin)
            self._state["written"] = ""
            self._version += 1
            self._lock.notify()

    def skip(self, row: int) -> None:
        """Offer a row no more."""
        with self._lock:
            self._skipped.add(row)
            self._version += 1
            self._lock.notify()

    def start_writing(self) -> None:
        """Write the outputs in the background, unless that is under way."""
        with self._lock:
            if not self._state["writing"]:
                self._state |= {"writing": True, "written": ""}
                self._writer = threading.Thread(target=self._write_outputs, args=[self._file.labels])
                self._writer.start()

    def close(self) -> None:
        """Stop learning, and wait for any outputs that are being written."""
        with self._lock:
            self._closed = True
            self._lock.notify()
        for thread in filter(None, [self._learner, self._writer]):
            thread.join()

    def _keep_learning(self) -> None:
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._closed or self._learned != self._version)
                if self._lock.wait_for(lambda: self._closed, PAUSE_S):
                    return
                version = self._version
            try:
                self._relearn()
            except Exception as error:  # labelling must go on, so the page is told
                with self._lock:
                    self._learned = version
                    self._state["fault"] = f"The map could not learn from the last label: {_words(error)}"

    def _relearn(self) -> None:
        with self._lock:
            version, labels, skipped = self._version, self._file.labels, set(self._skipped)
        if labels != self._applied:
            pack = Pack()
            pack_labels(pack, self._session.update(labels), self._session.study.legend.names)
            self.packed, self._applied = {"parts": pack.parts, "text": pack.text()}, labels
            with self._lock:
                self._state["map"] += 1
        queue = self._session.suggest(QUEUE, skipped)
        with self._lock:
            self._learned = version
            self._state |= {"next": queue, "fault": ""}

    def _write_outputs(self, labels: Labels) -> None:
        try:
            paths = self._write()
            message = f"Wrote {', '.join(path.name for path in paths)}."
        except Exception as error:
            message = f"Nothing was written: {_words(error)}"
        with self._lock:
            late = " Labels have changed since." * (labels != self._file.labels)
            self._state |= {"writing": False, "written": message + late}


def _words(error: Exception) -> str:
    return without_secrets(str(error) if isinstance(error, LandloomError | OSError) else repr(error))
