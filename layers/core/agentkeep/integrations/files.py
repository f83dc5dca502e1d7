"""A memory as a mapping of files, for adapters that read, decide and write."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from agentkeep.backoff import backoff
from agentkeep.client.memory import Checkout, Memory
from agentkeep.errors import Conflict, Refused, Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")
Files = Mapping[str, bytes]
Changes = Mapping[str, bytes | None]

_ATTEMPTS = 20


class MemoryFiles:
    """A thread-safe cache of a memory's files. Each call fetches what others have saved since the last."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lock = threading.Lock()
        self._commit: str | None = None
        self._files: Files = {}
        self._warned: set[str] = set()

    def read(self) -> Files:
        with self._lock:
            return self._refresh()

    def edit(self, decide: Callable[[Files], tuple[Changes, T]]) -> T:
        """Save the changes that `decide` returns as one commit. If others changed those files first, it runs again."""
        with self._lock:
            for attempt in range(_ATTEMPTS):
                changes, result = decide(self._refresh())
                try:
                    self._save(changes)
                    return result
                except Conflict as error:
                    if error.code != "stale_base":
                        raise
                time.sleep(backoff(attempt, 0.02, 2))
        raise Unavailable("Others keep changing the same file. Nothing was saved; try again.", code="busy")

    def _save(self, changes: Changes) -> None:
        """Save all or nothing. A profile may skip a file rather than refuse it, so several get a dry run first."""
        if len(changes) > 1:
            self._send(changes, dry_run=True)
        if changes:
            self._send(changes, dry_run=False)

    def _send(self, changes: Changes, *, dry_run: bool) -> None:
        saved = self._memory.save(changes, base=self._commit, if_unchanged=True, dry_run=dry_run)
        if saved["skipped"]:
            raise Refused(" ".join([*saved["warnings"], "Nothing was saved."]), code="skipped")

    def _refresh(self) -> Files:
        seen, files = self._changes()
        if seen["files"] or files is not self._files:
            self._files = {path: data for path, data in {**files, **seen["files"]}.items() if data is not None}
        self._commit = seen["commit"]
        for warning in set(seen["warnings"]) - self._warned:
            log.warning("%s", warning)
        self._warned = set(seen["warnings"])
        return self._files

    def _changes(self) -> tuple[Checkout, Files]:
        """What changed, and the files to apply it to."""
        try:
            return self._memory.checkout(self._commit), self._files
        except Conflict as error:
            if error.code != "unknown_base":  # the memory moved to another repository or branch
                raise
            return self._memory.checkout(), {}
