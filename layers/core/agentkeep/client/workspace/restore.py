"""Making a folder match a snapshot: decide path by path, remove, make folders, write files, and finish the folders."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from agentkeep.client.workspace import reading
from agentkeep.client.workspace.context import FolderContext
from agentkeep.client.workspace.plan import RestorePolicy, Step, step_for
from agentkeep.client.workspace.remote import Lease
from agentkeep.client.workspace.reports import Restored
from agentkeep.client.workspace.scan import StampedEntry, scan
from agentkeep.client.workspace.writing import InTheWay, Writer
from agentkeep.errors import Corrupt
from agentkeep.snapshots.entries import Entry, conflict_path, parents, same, same_content

UNSAVED = "it has changes that are not saved"


class Restore:
    """One restore of the leased snapshot, whole or only at and below `paths`.

    With `rewind`, the folder's base stays as it is, so the next save stores the restored files as its own changes.
    """

    def __init__(
        self,
        context: FolderContext,
        lease: Lease,
        policy: RestorePolicy,
        paths: Sequence[str] = (),
        rewind: bool = False,
    ) -> None:
        self._context, self._state, self._lease, self._policy = context, context.state, lease, policy
        self._remember = self._state.note if rewind else self._state.agree
        self._sees_all = not rewind and (not paths or self._state.snapshot is None)
        self._blocked: set[str] = set()
        self._done = self._total = 0
        self.report = Restored(lease.snapshot)

        self._wanted = lease.entries(self._state.directory)
        known = self._state.stored.keys() if rewind else self._state.stored.keys() | self._state.base.keys()
        chosen = self._chosen(self._wanted.keys() | known, set(paths))
        above = {parent for path in paths for parent in parents(path)}
        self._scanned = scan(context.folder, context.excluded, lambda path, _: path not in chosen and path not in above)
        missing = {path for path in above & self._wanted.keys() if not self._is_folder_here(path)}
        self._paths = sorted(chosen | missing)
        self._writer = Writer(context.folder, self._scanned, force=policy == "force")

    def _chosen(self, candidates: Iterable[str], tops: set[str]) -> set[str]:
        excluded = self._context.excluded
        if not tops and not excluded:
            return set(candidates)
        lines = ((path, [path, *parents(path)]) for path in candidates)
        return {path for path, line in lines if excluded.isdisjoint(line) and not (tops and tops.isdisjoint(line))}

    def run(self) -> Restored:
        try:
            here, steps = self._plan()
            folders = self._open_folders(steps)
            try:
                self._clear(steps, here)
                self._make_folders(steps, here)
                self._write_files(steps, here)
            finally:
                self._finish_folders(folders, steps)
            if self._sees_all:
                self._state.snapshot = self._lease.snapshot
        finally:
            self._state.write()
        self.report.stale_removed = sorted(set(self._writer.stale_removed) - self._wanted.keys())
        self.report.removed.sort()
        return self.report

    def _plan(self) -> tuple[dict[str, Entry], dict[str, Step]]:
        """What the folder has at each path that needs work, and the work."""
        here: dict[str, Entry] = {}
        steps: dict[str, Step] = {}
        owners = {side: database for database, sides in self._scanned.side_files.items() for side in sides}
        for path in self._paths:
            wanted, base, stored = self._wanted.get(path), self._state.base.get(path), self._state.stored.get(path)
            if self._is_blocked(path) or (self._policy == "follow" and same(wanted, base)):
                continue
            if path in owners and owners[path] not in steps:
                continue
            with self._attempt(path):
                found = self._observe(path)
                entry = found.entry if found else None
                step = step_for(
                    self._policy, path, wanted=wanted, here=entry, base=base, stored=stored and stored.entry
                )
                if step == "agree":
                    self._remember(path, StampedEntry(wanted, found.stamp) if wanted and found else None)
                elif step == "keep":
                    raise InTheWay(UNSAVED)
                elif step == "leave":
                    self._blocked.add(path)
                else:
                    steps[path] = step
                    here |= {path: entry} if entry else {}
        return here, steps

    def _observe(self, path: str) -> StampedEntry | None:
        if path in self._scanned.failed:
            raise OSError(0, self._scanned.failed[path])
        if path in self._scanned.skipped and path in self._wanted:
            raise InTheWay(self._scanned.skipped[path])
        if (found := self._scanned.found.get(path)) is None:
            return None
        if entry := self._state.cached_entry(path, found):
            return StampedEntry(entry, found.stamp)
        self._lease.keep_alive()
        read = reading.read(self._context.folder, path, found, reading.hash_only, self._state.scratch)
        return StampedEntry(read.entry, read.stamp)

    def _open_folders(self, steps: dict[str, Step]) -> set[str]:
        """The folders whose content will change, made writable where they are not."""
        folders = {path.rpartition("/")[0] for path in steps} - {""}
        for path in sorted(folders):
            if self._is_folder_here(path) and _is_closed(entry := self._scanned.found[path].entry):
                with self._attempt(path):
                    self._writer.open_up(path, entry)
        return folders

    def _clear(self, steps: dict[str, Step], here: dict[str, Entry]) -> None:
        """Take away what is not wanted, or is of the wrong kind, from the inside out."""
        for path in self._scanned.leftovers:
            with self._attempt(path):
                self._writer.unlink(path)
        for path in sorted(here, reverse=True):
            with self._attempt(path):
                wanted = self._wanted.get(path)
                if steps[path] == "set-aside":
                    self._set_aside(path, here)
                elif wanted is None:
                    self._remove(path, here.pop(path))
                elif (wanted.kind == "folder") != (here[path].kind == "folder"):
                    self._writer.remove(path, with_content=self._policy == "force" and self._may_move(path))
                    del here[path]
        if self._policy != "follow":
            for path in self._scanned.side_files.keys() & set(self._paths):
                with self._attempt(path):
                    if path in self._wanted and path not in self._blocked and f"{path}-wal" not in self._wanted:
                        self._writer.remove_idle_side_files(path)

    def _remove(self, path: str, entry: Entry) -> None:
        try:
            self._writer.remove(path)
        except InTheWay:
            if entry.kind != "folder":
                raise
        self._remember(path, None)
        if entry.kind != "folder":
            self.report.removed.append(path)

    def _set_aside(self, path: str, here: dict[str, Entry]) -> None:
        copy = conflict_path(path, here[path])
        if here[path].kind != "folder" and same_content(self._wanted.get(copy), here[path]):
            self._writer.remove(path)  # the snapshot has this very copy, from an earlier clash
        elif self._may_move(path):
            self._writer.move(path, copy)
            self.report.conflicts[path] = copy
        else:
            raise InTheWay("it holds agentkeep's own state")
        del here[path]

    def _make_folders(self, steps: dict[str, Step], here: dict[str, Entry]) -> None:
        for path in steps:
            wanted = self._wanted.get(path)
            if wanted and wanted.kind == "folder" and not self._is_blocked(path):
                with self._attempt(path):
                    if path not in here:
                        self._writer.make_folder(path, wanted)
                    self._remember(path, StampedEntry(wanted))

    def _write_files(self, steps: dict[str, Step], here: dict[str, Entry]) -> None:
        files = {}
        for path in steps:
            if not (wanted := self._wanted.get(path)) or wanted.kind == "folder" or self._is_blocked(path):
                continue
            if wanted.kind != "file" or not same_content(wanted, here.get(path)):
                files[path] = wanted
                continue
            with self._attempt(path):
                if stamp := self._writer.touch(path, wanted):
                    self._remember(path, StampedEntry(wanted, stamp))
                else:
                    files[path] = wanted
        self._total = sum(entry.size for entry in files.values() if entry.kind == "file")
        for (path, entry), content in zip(files.items(), self._lease.tree.streams(list(files.values())), strict=True):
            with self._attempt(path):
                self._remember(path, StampedEntry(entry, self._writer.write(path, entry, self._counted(content))))
                self.report.written.append(path)
        self.report.fetched_bytes = self._done

    def _finish_folders(self, touched: set[str], steps: dict[str, Step]) -> None:
        """Set folders' modes and times, from the inside out: writing moves a time, and a mode may forbid it."""
        governed = set(steps if self._policy == "follow" else self._paths)
        for path in sorted(touched | governed, reverse=True):
            found = self._scanned.found[path].entry if self._is_folder_here(path) else None
            wanted = self._wanted.get(path) if path in governed and not self._is_blocked(path) else None
            if wanted and wanted.kind == "folder":
                is_right = (
                    found and path not in touched and (found.mode, found.mtime_ns) == (wanted.mode, wanted.mtime_ns)
                )
                final = None if is_right else wanted
            else:
                final = found if found and path in touched and _is_closed(found) else None
            if final:
                with self._attempt(path), suppress(FileNotFoundError, NotADirectoryError):
                    self._writer.finish_folder(path, final)

    def _counted(self, content: Iterable[bytes]) -> Iterator[bytes]:
        for piece in content:
            yield piece
            self._done += len(piece)
            self._context.progress(self._done, self._total)

    def _is_folder_here(self, path: str) -> bool:
        return path in self._scanned.found and self._scanned.found[path].entry.kind == "folder"

    def _is_blocked(self, path: str) -> bool:
        return bool(self._blocked) and not self._blocked.isdisjoint([path, *parents(path)])

    def _may_move(self, path: str) -> bool:
        return not any(path in parents(excluded) for excluded in self._context.excluded)

    @contextmanager
    def _attempt(self, path: str) -> Iterator[None]:
        """A failure at one path is named, and stops only what lies below it. A full disk stops everything."""
        try:
            yield
            return
        except InTheWay as reason:
            self.report.kept[path] = str(reason)
        except Corrupt as error:
            self.report.failed[path] = error.detail
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.report.failed[path] = error.strerror or str(error)
        self._blocked.add(path)


def _is_closed(folder: Entry) -> bool:
    return folder.mode & 0o700 != 0o700
