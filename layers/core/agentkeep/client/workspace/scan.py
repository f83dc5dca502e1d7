"""Finding what a folder holds, without reading its files."""

import errno
import os
import re
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from agentkeep.client.workspace import databases
from agentkeep.client.workspace.folder import Folder, kept_mode
from agentkeep.client.workspace.stamps import Stamp, folder_stamp, stamp_of
from agentkeep.snapshots import entries
from agentkeep.snapshots.entries import SQLITE_SIDE_FILES, Entry, join

_OWN_FILE = re.compile(r"\.agentkeep-[0-9a-f]{16}\.(partial|replaced)")
_SPECIAL = {stat.S_IFSOCK: "a socket", stat.S_IFIFO: "a pipe", stat.S_IFCHR: "a device", stat.S_IFBLK: "a device"}
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_FEW_NAMES = 128

Found = tuple[os.stat_result, Stamp]


@dataclass
class FolderListing:
    """What one folder holds, by name. It speaks for the names `asked`, or if that is None for all.

    `unseen` names are there, or may be, but cannot be saved. `side_files` maps a database to the `-wal`, `-shm` and
    `-journal` files beside it, which are among them.
    """

    asked: Collection[str] | None
    found: dict[str, Found] = field(default_factory=dict)
    unseen: set[str] = field(default_factory=set)
    side_files: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Scanner:
    """Lists folders, and gathers the paths that it passed over.

    `skipped` is what no snapshot can hold and `failed` what could not be read, with reasons. `leftovers` are temporary
    files of a restore that was cut off.
    """

    folder: Folder
    excluded: Collection[str]
    met_excluded: set[str] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    leftovers: list[str] = field(default_factory=list)
    before_listing: Callable[[str, int], None] | None = None
    """Is given each folder's path and descriptor."""
    listed_at: int = 0
    """When the last listing was complete, by `time.monotonic_ns`."""

    def listing(self, parent: str, only: Collection[str] | None = None) -> FolderListing | None:
        """A folder's content, or at least the names in `only`. None if it is gone or cannot be read."""
        listing = FolderListing(_with_side_files(only) if only is not None and len(only) <= _FEW_NAMES else None)
        try:
            directory = self.folder.directory(parent)
            if self.before_listing:
                self.before_listing(parent, directory)
            names = os.listdir(directory) if listing.asked is None else listing.asked
        except OSError as error:
            if not parent:
                raise
            if error.errno not in _GONE:
                self.failed[parent] = error.strerror or str(error)
            return None
        self._look_at(parent, directory, names, listing)
        for name in [name for name in listing.found if name.endswith(SQLITE_SIDE_FILES)]:
            self._fold_in(parent, name, listing)
        for name in listing.side_files:
            status, stamp = listing.found[name]
            listing.found[name] = status, stamp + databases.log_stamp(self.folder, join(parent, name))
        self.listed_at = time.monotonic_ns()
        return listing

    def entry(self, path: str, status: os.stat_result) -> Entry:
        """The entry of what was found. A file's has no hash yet. Raises `OSError` if no snapshot can hold it."""
        if problem := entries.path_problem(path):
            raise OSError(0, problem)
        mtime_ns = entries.clamp_time(status.st_mtime_ns)
        if stat.S_ISDIR(status.st_mode):
            return entries.folder(stat.S_IMODE(status.st_mode), mtime_ns)
        if stat.S_ISLNK(status.st_mode):
            directory, name = self.folder.locate(path)
            return entries.link(os.readlink(name, dir_fd=directory), mtime_ns)
        return Entry("file", kept_mode(status.st_mode), mtime_ns, status.st_size)

    def _look_at(self, parent: str, directory: int, names: Collection[str], listing: FolderListing) -> None:
        excluded = {name for above, _, name in (path.rpartition("/") for path in self.excluded) if above == parent}
        for name in names:
            try:
                status = os.stat(name, dir_fd=directory, follow_symlinks=False)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENAMETOOLONG):
                    self.failed[join(parent, name)] = error.strerror or str(error)
                    listing.unseen.add(name)
                continue
            kind = stat.S_IFMT(status.st_mode)
            if name in excluded:
                self.met_excluded.add(join(parent, name))
            elif kind == stat.S_IFDIR:
                listing.found[name] = status, folder_stamp(status.st_mtime_ns, status.st_mode)
            elif kind in _SPECIAL:
                self.skipped[join(parent, name)] = f"it is {_SPECIAL[kind]}"
                listing.unseen.add(name)
            elif name[0] != "." or not _OWN_FILE.fullmatch(name):
                listing.found[name] = status, stamp_of(status)
            elif is_temporary(name):
                self.leftovers.append(join(parent, name))
        listing.unseen |= excluded

    def _fold_in(self, parent: str, name: str, listing: FolderListing) -> None:
        """Count a file as part of the database that it is named after, if there is one."""
        owner = name.rpartition("-")[0]
        if not all(each in listing.found and stat.S_ISREG(listing.found[each][0].st_mode) for each in (name, owner)):
            return
        try:
            if not databases.is_database(self.folder, join(parent, owner)):
                return
        except OSError:
            return  # reading the database itself reports this
        del listing.found[name]
        listing.unseen.add(name)
        listing.side_files.setdefault(owner, []).append(name)


def own_name(suffix: str = "partial") -> str:
    """A new name for one of agentkeep's own files in the folder, which no scan finds."""
    return f".agentkeep-{os.urandom(8).hex()}.{suffix}"


def is_temporary(name: str) -> bool:
    return name.endswith(".partial") and _OWN_FILE.fullmatch(name) is not None


def _with_side_files(names: Collection[str]) -> set[str]:
    """A database and its side files can be judged only together."""
    owners = {*names, *(name.rpartition("-")[0] for name in names if name.endswith(SQLITE_SIDE_FILES))} - {""}
    return {*names, *(owner + suffix for owner in owners for suffix in ("", *SQLITE_SIDE_FILES))}
