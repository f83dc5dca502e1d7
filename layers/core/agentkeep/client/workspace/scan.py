"""Finding what a folder holds, without reading its files."""

import os
import re
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from agentkeep.client.workspace import databases
from agentkeep.client.workspace.folder import Folder
from agentkeep.client.workspace.stamps import Stamp, stamp_of
from agentkeep.snapshots import entries
from agentkeep.snapshots.entries import SQLITE_SIDE_FILES, Entry, join

TEMPORARY = ".agentkeep-{}.partial"
_TEMPORARY = re.compile(r"\.agentkeep-[0-9a-f]{16}\.partial")
_SPECIAL = {stat.S_IFSOCK: "a socket", stat.S_IFIFO: "a pipe", stat.S_IFCHR: "a device", stat.S_IFBLK: "a device"}


class StampedEntry(NamedTuple):
    """What is at a path on disk. From a scan, a file's `entry` has no hash yet. A folder has no `stamp`."""

    entry: Entry
    stamp: Stamp = ()


@dataclass
class FolderScan:
    """What a folder holds. `skipped` is what no snapshot can hold, and `failed` what could not be read, with reasons.

    `side_files` maps a database to the `-wal`, `-shm` and `-journal` files beside it, which are not in `found`.
    """

    found: dict[str, StampedEntry] = field(default_factory=dict)
    side_files: dict[str, list[str]] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    leftovers: list[str] = field(default_factory=list)


def kept_mode(mode: int) -> int:
    """The mode to keep. A file's owner is not kept, so setuid and setgid would lend it the restorer's rights."""
    return mode & 0o1777


def scan(folder: Folder, excluded: Collection[str], ignores: Callable[[str, bool], bool]) -> FolderScan:
    """Walk a folder, entering neither what is `excluded` nor what `ignores(path, is_folder)`."""
    result, waiting = FolderScan(), [""]
    while waiting:
        parent = waiting.pop()
        try:
            with os.scandir(folder.directory(parent)) as listing:
                names = {each.name for each in listing}
        except OSError as error:
            if not parent:
                raise
            result.failed[parent] = error.strerror or str(error)
            continue
        for name in names - _side_files(folder, parent, names, result):
            path = join(parent, name)
            if path in excluded:
                result.excluded.append(path)
            elif _look_at(folder, path, ignores, result):
                waiting.append(path)
    return result


def _side_files(folder: Folder, parent: str, names: set[str], result: FolderScan) -> set[str]:
    found = set()
    for name in names:
        if name.endswith(SQLITE_SIDE_FILES) and (owner := name.rpartition("-")[0]) in names:
            database, side = join(parent, owner), join(parent, name)
            try:
                status = folder.status(side)
                if not (status and stat.S_ISREG(status.st_mode) and _is_database(folder, database)):
                    continue
            except OSError:
                continue  # looking at the database itself reports this
            found.add(name)
            result.side_files.setdefault(database, []).append(side)
    return found


def _is_database(folder: Folder, path: str) -> bool:
    status = folder.status(path)
    return status is not None and stat.S_ISREG(status.st_mode) and databases.is_database(folder, path)


def _look_at(folder: Folder, path: str, ignores: Callable[[str, bool], bool], result: FolderScan) -> bool:
    """Record one path, and say whether it is a folder to enter."""
    try:
        if (status := folder.status(path)) is None:
            return False
        is_folder = stat.S_ISDIR(status.st_mode)
        if path.endswith(".partial") and not is_folder and _TEMPORARY.fullmatch(path.rpartition("/")[2]):
            result.leftovers.append(path)
        elif ignores(path, is_folder):
            result.ignored.append(path)
        elif special := _SPECIAL.get(stat.S_IFMT(status.st_mode)):
            result.skipped[path] = f"it is {special}"
        elif problem := entries.path_problem(path):
            result.failed[path] = problem
        else:
            result.found[path] = _found(folder, path, status, has_side_files=path in result.side_files)
            return is_folder
    except FileNotFoundError:
        pass
    except OSError as error:
        result.failed[path] = error.strerror or str(error)
    return False


def _found(folder: Folder, path: str, status: os.stat_result, *, has_side_files: bool) -> StampedEntry:
    mtime_ns = entries.clamp_time(status.st_mtime_ns)
    if stat.S_ISDIR(status.st_mode):
        return StampedEntry(entries.folder(stat.S_IMODE(status.st_mode), mtime_ns))
    if stat.S_ISLNK(status.st_mode):
        directory, name = folder.locate(path)
        return StampedEntry(entries.link(os.readlink(name, dir_fd=directory), mtime_ns), stamp_of(status))
    stamp = stamp_of(status) + (databases.log_stamp(folder, path) if has_side_files else ())
    return StampedEntry(Entry("file", kept_mode(status.st_mode), mtime_ns, status.st_size), stamp)
