"""Seeing to it that no file is replaced or removed under a program that is writing to it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentkeep.client.workspace import aside, databases
from agentkeep.client.workspace.folder import Folder
from agentkeep.client.workspace.open_files import holding_off_writers, is_awaited
from agentkeep.client.workspace.scan import own_name
from agentkeep.client.workspace.state.database import FolderState

STILL_SECONDS = 5
"""Where the system cannot name a file's writers, it counts as closed once it has not changed for so long."""
_LIVELY_SECONDS = 10
_OPENING_SECONDS = 0.001
"""Time enough for a program that has looked a name up to get as far as the lease."""
_NOT_KEPT = "it may be open, and no hard link can be made to keep it aside; to replace it, restore with --force"


class InTheWay(Exception):
    """A path was left alone, for the reason given."""


class InUse(InTheWay):
    """A path was left alone for now, since a program is at work on it."""


class Guard:
    """Guards one restore's changes to existing files. If `patient`, it waits for a file to be still, where it must.

    `copies` gets the files that were opened just as they were replaced, and could not be put back.
    """

    def __init__(self, folder: Folder, state: FolderState, *, patient: bool) -> None:
        self._folder, self._state = folder, state
        self._wait_until = time.monotonic() + (STILL_SECONDS if patient else 0)
        self.copies: dict[str, str] = {}

    def check(self, path: str) -> None:
        """Raise `InUse` if a file is known to be in use."""
        writers = self._folder.writers(path)
        if writers == "some" or (writers == "unknown" and self._is_locked_database(path)):
            raise self._in_use(path)

    @contextmanager
    def taking_away(self, path: str, *, undoable: bool) -> Iterator[None]:
        """A block in which a file loses its name. Raises `InUse` if it is in use, even only since the block began."""
        file = self._folder.open(path)
        try:
            status = os.fstat(file)
            age = abs(time.time() - status.st_ctime)
            with holding_off_writers(file, status) as writers:
                if writers == "some":
                    raise self._in_use(path)
                if writers == "unknown":
                    self._await_stillness(path, age)
                    if not aside.keep(self._folder, self._state, path):
                        raise InTheWay(_NOT_KEPT)
                    yield
                    return
                with self._spare_name(path) as spare:
                    yield
                    if age < _LIVELY_SECONDS:
                        time.sleep(_OPENING_SECONDS)
                    if spare and is_awaited(file):
                        self._put_back(path, spare, undoable=undoable)
        finally:
            os.close(file)

    def _await_stillness(self, path: str, age: float) -> None:
        """Wait until the file is old enough. Whether it has changed meanwhile is for the caller to see."""
        if self._is_locked_database(path):
            raise self._in_use(path)
        if (wait := STILL_SECONDS - age) > 0:
            if time.monotonic() > self._wait_until:
                raise InUse("it was written a moment ago, and may still be open")
            time.sleep(wait)

    @contextmanager
    def _spare_name(self, path: str) -> Iterator[str | None]:
        directory, name = self._folder.locate(path)
        spare = own_name()
        try:
            os.link(name, spare, src_dir_fd=directory, dst_dir_fd=directory)
        except OSError:  # the disk has no hard links
            yield None
            return
        try:
            yield spare
        finally:
            with suppress(FileNotFoundError):
                os.unlink(spare, dir_fd=self._folder.locate(path)[0])

    def _put_back(self, path: str, spare: str, *, undoable: bool) -> None:
        """Give the old file a name again, for the writer that waits for it: its own, unless another has the new one."""
        status = self._folder.status(path)
        is_taken = status is not None and (
            self._folder.writers(path) == "some" or status.st_mtime_ns == status.st_ctime_ns
        )
        to = path if undoable and not is_taken else aside.copy_name(path)
        directory, name = self._folder.locate(to)
        os.rename(spare, name, src_dir_fd=directory, dst_dir_fd=directory)
        if to == path:
            raise self._in_use(path)
        self.copies[path] = to

    def _is_locked_database(self, path: str) -> bool:
        return databases.is_database(self._folder, path) and databases.in_use(self._folder, path)

    def _in_use(self, path: str) -> InUse:
        what = "database open" if databases.is_database(self._folder, path) else "file open for writing"
        return InUse(f"a running program has this {what}")
