"""Asking the system whether some process has a file open for writing, or mapped so that it can write.

Linux grants a read lease only if none has, in any container. While the lease is held, a writer's `open` waits, or
fails if it is non-blocking.
"""

import errno
import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from itertools import takewhile
from operator import not_
from pathlib import Path
from typing import Literal

Writers = Literal["none", "some", "unknown"]

_SHARED = ("nfs", "cifs", "smb", "9p", "virtiofs", "ceph", "lustre", "fuse")


def writers_of(file: int, status: os.stat_result) -> Writers:
    """Whether the file, which is open here for reading only, has writers."""
    if writers := _without_lease(status):
        return writers
    if probe := _lease_probe():
        return probe(file)
    with holding_off_writers(file, status) as writers:
        return writers


@contextmanager
def holding_off_writers(file: int, status: os.stat_result) -> Iterator[Writers]:
    """As `writers_of`. If there are none, any that comes waits until the end of the block, which must be short."""
    writers = _without_lease(status) or _take_lease(file)
    try:
        yield writers
    finally:
        if writers == "none":
            _end_lease(file)


def is_awaited(file: int) -> bool:
    """Whether a writer has come for a file whose writers are being held off."""
    return sys.platform == "linux" and fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_RDLCK


def is_shared(device: int) -> bool:
    """Whether other machines may write to this file system, of which neither leases nor file events would know."""
    return _kind_of(device).startswith(_SHARED)


def _without_lease(status: os.stat_result) -> Writers | None:
    """The answer, where a lease cannot give it."""
    if sys.platform != "linux" or is_shared(status.st_dev):
        return "unknown"
    # An overlay, as in most containers, counts a mapping as a writer only for as long as its descriptor is open.
    if _kind_of(status.st_dev) == "overlay" and status.st_ino in _mapped_inodes(int(time.monotonic() * 10)):
        return "some"
    return None


@cache
def _lease_probe() -> Callable[[int], Writers] | None:
    """A function that takes a lease and ends it, and keeps the interpreter's lock meanwhile. None without ctypes.

    `fcntl.fcntl` lets other threads run. The lease would then last for their turn; and if one opened the file for
    writing and kept the lock, the whole process would wait for the system to break the lease.
    """
    if sys.platform != "linux":
        return None
    try:
        import ctypes

        call = ctypes.PyDLL(None, use_errno=True).fcntl
    except (ImportError, OSError, AttributeError):
        return None
    requests = fcntl.F_SETSIG, fcntl.F_SETLEASE, fcntl.F_SETLEASE
    arguments = int(signal.SIGURG), fcntl.F_RDLCK, fcntl.F_UNLCK

    def probe(file: int) -> Writers:
        # The calls end at the first that fails. No bytecode runs between them, so no other thread gets a turn.
        if len([*takewhile(not_, map(call, (file, file, file), requests, arguments))]) > 1:
            return "none"
        return "some" if ctypes.get_errno() == errno.EAGAIN else "unknown"

    return probe


def _take_lease(file: int) -> Writers:
    if sys.platform != "linux":
        return "unknown"
    try:
        # A writer's arrival is signalled. The usual SIGIO would end this process, and SIGURG is ignored.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return "some"
    except OSError:  # the file is another user's, or the system has no leases
        return "unknown"
    return "none"


def _end_lease(file: int) -> None:
    if sys.platform == "linux":
        with suppress(BlockingIOError):  # the system has ended it already
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)


@lru_cache(maxsize=64)
def _kind_of(device: int) -> str:
    with suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return line.partition(" - ")[2].split()[0]
    return ""


@lru_cache(maxsize=1)
def _mapped_inodes(moment: int) -> frozenset[int]:
    """The inodes that visible processes have mapped, shared and writable. They are looked up once for each `moment`."""
    inodes: set[int] = set()
    for maps in Path("/proc").glob("[0-9]*/maps"):
        with suppress(OSError):
            mappings = (line.split() for line in maps.read_bytes().splitlines() if b" rw-s " in line)
            inodes.update(int(fields[4]) for fields in mappings)
    return frozenset(inodes)
