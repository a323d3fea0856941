"""What a fetch keeps in its output folder, so that it can resume."""

import hashlib
import json
import shutil
import time
import uuid
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path

from landloom.io.cache import digest
from landloom.io.output import check_outputs, move_into_place

FORMAT = 1
# Listings go stale, and the addresses of Mapillary's images expire.
REPLY_LIFE_S = 24 * 3600


class FetchStore:
    """The hidden folder ``.fetch``: good replies, drafts, and a record of unfinished outputs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder / ".fetch"
        self.drafts = self.root / "drafts"
        self._replies = self.root / f"replies-{FORMAT}"
        self._record = self.root / f"unfinished-{FORMAT}.json"
        self._unfinished: dict[str, str] = {}

    def claim(self, names: list[str], place: str, *, list_only: bool, overwrite: bool) -> None:
        """Keep other runs out. Only the untouched outputs of an unfinished fetch of this place may go."""
        with suppress(OSError, ValueError, KeyError):
            record = json.loads(self._record.read_bytes())
            if record["place"] == _hash(place) and not (record["listed"] and list_only):
                self._unfinished = record["files"]
        for name in names:
            check_outputs(self.folder / name, overwrite=overwrite or self._is_unfinished(name))
        self.drop_drafts()

    def keep_earlier(self, name: str) -> Path | None:
        """Copy a table that its draft is about to change, since the user may have edited it."""
        path, draft = self.folder / name, self.drafts / name
        if not (path.is_file() and draft.is_file()) or self._is_unfinished(name):
            return None
        if (content := path.read_bytes()) == draft.read_bytes():
            return None
        copies = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
        self.put(copy := next(copy for copy in copies if not copy.exists()), content)
        return copy

    def _is_unfinished(self, name: str) -> bool:
        path = self.folder / name
        return name in self._unfinished and path.is_file() and self._unfinished[name] == digest(path, 64)

    def drop_drafts(self) -> None:
        """Remove what a fetch that came to nothing, or was killed, left half done."""
        shutil.rmtree(self.drafts, ignore_errors=True)

    def draft(self, name: str) -> Path:
        """Where to write an output until `publish`."""
        self.drafts.mkdir(parents=True, exist_ok=True)
        return self.drafts / name

    def put(self, path: Path, content: bytes) -> None:
        """Write a file whole or not at all, leaving nothing beside it even after a kill."""
        part = self.draft(f"{uuid.uuid4().hex}.part")
        part.write_bytes(content)
        move_into_place({part: path})

    def recall(self, request: str) -> bytes | None:
        """The good reply that this request got within the last day."""
        path = self._reply(request)
        with suppress(OSError, zlib.error):
            if time.time() - path.stat().st_mtime < REPLY_LIFE_S:
                return zlib.decompress(path.read_bytes())
        return None

    def remember(self, request: str, reply: bytes) -> None:
        """Keep a good reply."""
        self.put(self._reply(request), zlib.compress(reply, 1))

    def publish(self, names: list[str], place: str, *, complete: bool, list_only: bool) -> list[Path]:
        """Move the drafts of these names into the folder. A finished fetch then forgets its replies."""
        made = [name for name in names if (self.drafts / name).is_file()]
        files = {name: digest(self.drafts / name, 64) for name in made}
        self.put(
            self._record,
            json.dumps({"place": _hash(place), "listed": complete and list_only, "files": files}).encode(),
        )
        move_into_place({self.drafts / name: self.folder / name for name in made})
        shutil.rmtree(self.root if complete and not list_only else self.drafts)
        return [self.folder / name for name in made]

    def _reply(self, request: str) -> Path:
        return self._replies / _hash(request)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
