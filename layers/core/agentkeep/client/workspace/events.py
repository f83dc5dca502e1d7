"""Learning from the system's file events which paths have changed, so that a save need look at no others."""

import errno
import os
import select
import sys
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from agentkeep.snapshots.entries import is_under, join

_GATHER_SECONDS = 0.02
"""Events are read in batches, for which this thread takes the interpreter from a running save only now and then."""
_MOST_PATHS = 20_000
"""Past this many, a scan of everything is as quick."""


class NoEvents(Exception):
    """The system cannot report this folder's changes, for the reason given."""


@dataclass
class Changes:
    """What has happened since the last look. Unless it is `complete`, anything may have."""

    complete: bool = True
    paths: set[str] = field(default_factory=set)
    closed: set[str] = field(default_factory=set)
    """Files that were open for writing. A write through a mapping has no event of its own."""
    opened: Counter[str] = field(default_factory=Counter)
    """Files that were opened, for reading or writing, more often than closed."""


class FileEvents:
    """Linux's inotify, on each folder that `watch` is given. A thread drains it, since its queue is short.

    Raises `NoEvents`. If it later runs out of watches, `trouble` says so, and no answer is complete from then on.
    """

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise NoEvents("file events are used only on Linux")
        try:
            from inotify_simple import INotify, flags

            self._inotify = INotify(nonblocking=True)
        except ImportError:
            raise NoEvents("the package inotify-simple is missing; install agentkeep again") from None
        except OSError as error:
            raise NoEvents(_cause(error)) from None
        self._flags = flags
        changes = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        self._changing = int(changes | flags.CLOSE_WRITE)
        self._mask = self._changing | flags.OPEN | flags.CLOSE_NOWRITE | flags.ONLYDIR | flags.EXCL_UNLINK
        self._lock = threading.Lock()
        self._folders: dict[int, str] = {}
        self._changes = Changes(complete=False)
        self._stop = threading.Event()
        self._woken, self._wake = os.pipe()
        self._thread = threading.Thread(target=self._gather, name="agentkeep-events", daemon=True)
        self._thread.start()
        self.trouble: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        os.write(self._wake, b"\0")  # closing it would wake nobody while a fork of this process has it too
        self._thread.join()
        os.close(self._wake)
        os.close(self._woken)
        self._inotify.close()

    def watch(self, path: str, directory: int) -> None:
        """Watch a folder, which is open as `directory`. Do so before listing it, so that no change falls between."""
        with self._lock:
            if self.trouble:
                return
            try:
                self._folders[self._inotify.add_watch(f"/proc/self/fd/{directory}", self._mask)] = path
            except OSError as error:
                self.trouble = _cause(error)

    def take(self) -> Changes:
        """The changes since the last call."""
        with self._lock:
            self._drain()
            changes, self._changes = self._changes, Changes()
        changes.complete &= self.trouble is None
        return changes

    def recent(self) -> set[str] | None:
        """The paths that have changed since `take`, which will name them too; None if they are not known."""
        with self._lock:
            self._drain()
            return None if self.trouble or not self._changes.complete else set(self._changes.paths)

    def _gather(self) -> None:
        ready = select.poll()
        for each in (self._inotify.fileno(), self._woken):
            ready.register(each, select.POLLIN)
        while ready.poll() and not self._stop.wait(_GATHER_SECONDS):
            with self._lock:
                self._drain()

    def _drain(self) -> None:
        flags, changes = self._flags, self._changes
        lost, ended, opened, written = map(
            int, (flags.Q_OVERFLOW | flags.UNMOUNT, flags.IGNORED, flags.OPEN, flags.CLOSE_WRITE)
        )
        is_folder, folder_left = int(flags.ISDIR), int(flags.ISDIR | flags.MOVED_FROM)
        for watch, mask, _, name in self._inotify.read(timeout=0):
            if mask & lost:
                changes.complete = False
            elif mask & ended:
                self._folders.pop(watch, None)
            elif name and watch in self._folders:
                path = join(self._folders[watch], name)
                if mask & self._changing:
                    changes.paths.add(path)
                if mask & written:
                    changes.closed.add(path)
                if mask & folder_left == folder_left:
                    self._forget(path)
                elif not mask & is_folder and (mask & written or not mask & self._changing):
                    _count(changes.opened, path, 1 if mask & opened else -1)
        if len(changes.paths) > _MOST_PATHS:
            changes.complete = False
            changes.paths.clear()
            changes.closed.clear()

    def _forget(self, top: str) -> None:
        """Stop watching a folder that was moved. If it is still within the workspace, the next save finds it."""
        for watch in [watch for watch, path in self._folders.items() if is_under(path, top)]:
            del self._folders[watch]
            try:
                self._inotify.rm_watch(watch)
            except OSError:  # it has been deleted since
                continue


def _count(opened: Counter[str], path: str, step: int) -> None:
    if (count := opened.pop(path, 0) + step) > 0:
        opened[path] = count


def _cause(error: OSError) -> str:
    limits = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}
    if error.errno in limits:
        return f"the system has run out of file watches; raise fs.inotify.{limits[error.errno]}"
    return f"the system gives no file events: {error.strerror}"
