"""Deciding where each of a keeper's saves must look: where file events point, and now and then everywhere."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack

from agentkeep.client.workspace.context import FolderContext
from agentkeep.client.workspace.events import Changes, FileEvents, NoEvents
from agentkeep.client.workspace.open_files import is_shared
from agentkeep.client.workspace.reports import Saved
from agentkeep.client.workspace.save import SaveScope
from agentkeep.client.workspace.survey import IGNORE_FILE

_SCAN_SECONDS = (60, 900)
"""The least and most time between full scans. They find what has no event, such as a write by another hard link."""
_REST_PER_SCAN = 500
_REREAD_BYTES_PER_SECOND = 1 << 20
"""The pace at which an open file that has long been the same is read again."""


class Watcher(ExitStack):
    """What a keeper knows of its folder between saves. Where there are no file events, `report` is told so, once."""

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__()
        self._report = report
        self._events: FileEvents | None = None
        self._started = False
        self._revision: str | None = None
        self._began = self._scan_at = 0.0
        self._failed: set[str] = set()
        self._reads: dict[str, tuple[float, float]] = {}
        """For each file in doubt: when it last changed, and when it was last read."""

    @property
    def is_scanning(self) -> bool:
        """Whether every save must look everywhere."""
        return self._events is None

    def scope(self, context: FolderContext, held: Collection[str]) -> SaveScope:
        """Where the next save must look. Call `saved` if that succeeds; otherwise the one after looks everywhere."""
        events = self._events_of(context)
        changes = events.take() if events else Changes(complete=False)
        self._began = time.monotonic()
        undisturbed, self._revision = self._revision == context.state.header.revision, None
        suspects = changes.closed | self._due(context)
        suspects |= {path for path in changes.opened if context.folder.writers(path) == "some"}
        new_rules = any(path.rpartition("/")[2] == IGNORE_FILE for path in changes.paths)
        # Held deletions are judged together with any new ones, so they must be found again.
        knows_all = changes.complete and undisturbed and not (new_rules or held) and self._began < self._scan_at
        paths = changes.paths | self._failed if knows_all else None
        if events is None:
            return SaveScope(paths, suspects, held, whole_rows=True)
        return SaveScope(paths, suspects, held, events.recent, events.watch, whole_rows=True)

    def saved(self, context: FolderContext, scope: SaveScope, saved: Saved) -> None:
        now = time.monotonic()
        if scope.paths is None:
            least, most = _SCAN_SECONDS
            self._scan_at = now + max(least, min((now - self._began) * _REST_PER_SCAN, most))
        self._revision, self._failed = context.state.header.revision, set(saved.failed)
        for path in self._reads.keys() & saved.modified:
            self._reads[path] = now, now
        if self._events and self._events.trouble:
            self._do_without(self._events.trouble)

    def _due(self, context: FolderContext) -> set[str]:
        """The files in doubt that are to be read now. A large one waits longer, the longer it has been the same."""
        now, due, reads = self._began, set(), {}
        for path, size in context.state.index.doubtful().items():
            changed_at, read_at = self._reads.get(path, (now, now))
            if now - read_at >= min(read_at - changed_at, size / _REREAD_BYTES_PER_SECOND):
                due.add(path)
            reads[path] = changed_at, now if path in due else read_at
        self._reads = reads
        return due

    def _events_of(self, context: FolderContext) -> FileEvents | None:
        if not self._started:
            self._started = True
            try:
                if is_shared(os.fstat(context.folder.directory("")).st_dev):
                    raise NoEvents("its file system does not report what other machines write")
                self._events = self.enter_context(FileEvents())
            except NoEvents as reason:
                self._do_without(str(reason))
        return self._events

    def _do_without(self, reason: str) -> None:
        self.close()  # which gives the watches back to other programs
        self._events = None
        self._report(f"The folder cannot be watched ({reason}). It is scanned for changes instead, which takes longer.")
