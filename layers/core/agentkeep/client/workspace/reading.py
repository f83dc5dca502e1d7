"""Reading a file that another program may be writing."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentkeep.client.workspace import databases
from agentkeep.client.workspace.folder import Folder, pieces
from agentkeep.client.workspace.scan import StampedEntry, kept_mode
from agentkeep.client.workspace.stamps import Stamp, settle, stamp_of
from agentkeep.snapshots.entries import SQLITE_HEADER, Entry, clamp_time

Store = Callable[[Iterable[bytes], int, int], Entry]
"""Takes a file's content, mode and time."""

_MIN_DATABASE_BYTES = 512
_MAX_REREAD_BYTES = 64 << 20
_READS = 3


class Read(NamedTuple):
    """A file as it was read. `stamp` is empty unless it can stand for `entry`; not `steady` means it kept changing."""

    entry: Entry
    stamp: Stamp
    steady: bool = True


def read(folder: Folder, path: str, found: StampedEntry, store: Store, scratch: Path) -> Read:
    """Read a file into `store`. The stamp is from before the read, so any later change shows in the next scan."""
    stamp = found.stamp if settle(found.stamp) else ()
    file = folder.open(path)
    try:
        status = os.fstat(file)
        if status.st_size >= _MIN_DATABASE_BYTES and os.pread(file, len(SQLITE_HEADER), 0) == SQLITE_HEADER:
            return Read(_read_database(folder, path, file, store, scratch), stamp)
        for _ in range(_READS if status.st_size <= _MAX_REREAD_BYTES else 1):
            entry = store(pieces(file, status.st_size), kept_mode(status.st_mode), status.st_mtime_ns)
            before, status = status, os.fstat(file)
            if stamp_of(status) == stamp_of(before):
                return Read(entry, stamp)
        return Read(entry, (), steady=False)
    finally:
        os.close(file)


def _read_database(folder: Folder, path: str, file: int, store: Store, scratch: Path) -> Entry:
    with suppress(databases.NotAtRest):
        status = os.fstat(file)
        return store(databases.at_rest(folder, path, file, status), kept_mode(status.st_mode), status.st_mtime_ns)
    try:
        databases.capture(folder, path, file, scratch)
        status = os.fstat(file)
        with scratch.open("rb") as copy:
            content = pieces(copy.fileno(), scratch.stat().st_size)
            return store(content, kept_mode(status.st_mode), status.st_mtime_ns)
    finally:
        databases.discard(scratch)


def hash_only(content: Iterable[bytes], mode: int, mtime_ns: int) -> Entry:
    whole, size = hashlib.sha256(), 0
    for piece in content:
        whole.update(piece)
        size += len(piece)
    return Entry("file", mode, clamp_time(mtime_ns), size, whole.hexdigest())
