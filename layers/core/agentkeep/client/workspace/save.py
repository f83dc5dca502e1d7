"""Saving a folder: scan it, store the files that changed, and hand the service the list of changes."""

import errno
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any, Literal

from agentkeep.client.workspace import pending, reading
from agentkeep.client.workspace.context import FolderContext
from agentkeep.client.workspace.remote import Lease
from agentkeep.client.workspace.reports import Saved
from agentkeep.client.workspace.scan import FolderScan, StampedEntry, scan
from agentkeep.snapshots import content
from agentkeep.snapshots.changes import check_count, encode_changes
from agentkeep.snapshots.entries import Entry, join, parents, same, unquote
from agentkeep.snapshots.packer import Packer
from agentkeep.snapshots.parallel import groups
from agentkeep.snapshots.tree import PathChange

IGNORE_FILE = ".agentkeepignore"
HELD = "that is most of it; to go ahead, run: agentkeep workspace save --allow-mass-delete"

_FEW_LOOKUPS = 32
_FILES_AHEAD = 128
_SHARED_PACK_CHANGES = 200


@dataclass(frozen=True)
class SaveOptions:
    """How to save. `hold` saves all but the deletions of a mass delete. `repair` uploads every file afresh."""

    mass_delete: Literal["refuse", "hold", "allow"] = "refuse"
    repair: bool = False
    message: str | None = None


class Save:
    """One save. After `run`, `onto` is the snapshot that it was applied to."""

    def __init__(self, context: FolderContext, options: SaveOptions) -> None:
        self._context, self._state = context, context.state
        self._options = options
        self._now: dict[str, StampedEntry] = {}
        self._done = self._total = 0
        self.report = Saved(context.remote.head)
        self.onto = context.remote.head

    def run(self, held: Collection[str] = ()) -> Saved:
        """Save the folder. `held` are deletions that were held back before, and alone are not worth a request."""
        scanned = scan(self._context.folder, self._context.excluded, self._ignore_rules())
        self.report.excluded = sorted(scanned.excluded)
        self.report.ignored = sorted(scanned.ignored)
        self.report.skipped, self.report.failed = scanned.skipped, scanned.failed
        unread = self._find_unread(scanned)
        changes = self._changes(scanned)
        check_count(len(unread) + len(changes))
        if not unread and all(change.after is None and change.path in held for change in changes):
            self.report.not_deleted = dict.fromkeys((change.path for change in changes), HELD)
            return self.report
        with self._context.remote.lease() as lease, closing(Packer(lease.id, lease.send)) as packer:
            self._store(lease, packer, unread, [change.path for change in changes if change.after is None])
            if changes := self._changes(scanned):
                changes += self._folder_times()
                self._record(changes, self._commit(lease, packer, changes))
        for path in unread.keys() & self._now.keys():
            self._state.note(path, self._now[path])
        self._state.write()
        pending.clear(self._state)
        return self.report

    def _ignore_rules(self) -> Callable[[str, bool], bool]:
        from agentkeep.rules.ignores import MAX_IGNORE_BYTES, IgnoreRules

        def read(parent: str) -> bytes | None:
            try:
                return self._context.folder.head(join(parent, IGNORE_FILE), MAX_IGNORE_BYTES + 1)
            except OSError as error:
                if error.errno == errno.ELOOP:  # as in git, a link is not followed
                    return None
                raise

        return IgnoreRules(read).ignores

    def _find_unread(self, scanned: FolderScan) -> dict[str, StampedEntry]:
        """Note what is known without reading, and return the files that must be read."""
        unread: dict[str, StampedEntry] = {}
        for path, found in scanned.found.items():
            entry = self._state.cached_entry(path, found)
            if entry and (entry.kind != "file" or not self._differs(self._state.base.get(path), entry)):
                self._now[path] = StampedEntry(entry, found.stamp)
            elif unread or self._context.folder.may_read(path):  # unreadable files alone are not worth a lease
                unread[path] = found
            else:
                self.report.failed[path] = os.strerror(errno.EACCES)
        return dict(sorted(unread.items()))

    def _changes(self, scanned: FolderScan) -> list[PathChange]:
        """The changes to send. What cannot be seen is not deleted; what is ignored goes only when the rules change."""
        base = self._state.base
        differing = (path for path, now in self._now.items() if self._differs(base.get(path), now.entry))
        changes = [PathChange(path, base.get(path), self._now[path].entry) for path in differing]
        unseen = {*self._context.excluded, *scanned.skipped, *scanned.failed}
        unseen.update(side for sides in scanned.side_files.values() for side in sides)
        if not any(change.path.rpartition("/")[2] == IGNORE_FILE for change in changes):
            unseen.update(scanned.ignored)
        gone = (path for path in base.keys() - scanned.found.keys() if unseen.isdisjoint([path, *parents(path)]))
        return changes + [PathChange(path, base[path], None) for path in gone]

    def _differs(self, before: Entry | None, after: Entry) -> bool:
        if self._options.repair and after.kind == "file":
            return True
        return before is not after and not same(before, after)

    def _folder_times(self) -> list[PathChange]:
        """The folders whose time alone changed. That is no reason for a snapshot, but goes along with one."""
        folders = ((path, self._state.base.get(path), now.entry) for path, now in self._now.items())
        return [
            PathChange(path, before, after)
            for path, before, after in folders
            if before and before.mtime_ns != after.mtime_ns and same(before, after)
        ]

    def _store(self, lease: Lease, packer: Packer, unread: dict[str, StampedEntry], gone: list[str]) -> None:
        lookup = self._reusable(lease, len(unread) + len(gone))
        by_size = {entry.size: path for path, entry in self._state.base.items() if content.is_chunked(entry)}
        moved = filter(None, map(lookup, gone)) if unread else ()
        packer.reuse(entry.ref for entry in moved if entry.ref and entry.kind == "file")
        self._total = sum(found.entry.size for found in unread.values())

        def store(pieces: Iterable[bytes], mode: int, mtime_ns: int) -> Entry:
            return content.write_file(packer, self._counted(pieces, lease), mode, mtime_ns)

        for path, found in self._prefetching(unread):
            # A large file of the same size is likely to be this one, before it was moved or copied.
            for relative in {path, by_size.get(found.entry.size, path)}:
                if earlier := lookup(relative):
                    packer.reuse(ref for ref, _ in content.file_blobs(lease.reader, earlier))
            self._read(path, found, store)

    def _prefetching(self, unread: dict[str, StampedEntry]) -> Iterator[tuple[str, StampedEntry]]:
        for group in groups(unread.items(), _FILES_AHEAD):
            for path, _ in group:
                self._context.folder.prefetch(path)
            yield from group

    def _reusable(self, lease: Lease, lookups: int) -> Callable[[str], Entry | None]:
        """A look-up of entries to share blobs with. Only the leased snapshot's are safe from clean-up."""
        if self._options.repair:
            return lambda path: None
        return lease.entries(self._state.directory).get if lookups > _FEW_LOOKUPS else lease.tree.lookup

    def _read(self, path: str, found: StampedEntry, store: reading.Store) -> None:
        try:
            read = reading.read(self._context.folder, path, found, store, self._state.scratch)
        except FileNotFoundError:
            return  # the next scan decides whether it is deleted
        except OSError as error:
            self.report.failed[path] = error.strerror or str(error)
            return
        self._now[path] = StampedEntry(read.entry, read.stamp)
        if not read.steady:
            self.report.unsteady.append(path)

    def _counted(self, pieces: Iterable[bytes], lease: Lease) -> Iterator[bytes]:
        for piece in pieces:
            yield piece
            self._done += len(piece)
            self._context.progress(min(self._done, self._total), self._total)
            lease.keep_alive()

    def _commit(self, lease: Lease, packer: Packer, changes: list[PathChange]) -> dict[str, Any]:
        if len(changes) > _SHARED_PACK_CHANGES:
            packer.seal()  # the list is dead once it is read, so a long one gets a pack that clean-up can drop whole
        rows = list(encode_changes(changes))
        listed = content.write_file(packer, rows, 0, 0)
        packer.flush()
        pending.note(self._state, lease.id, rows)
        base = self._state.snapshot
        return lease.commit(listed, base=base, once=True, saw_base=base is not None, **asdict(self._options))

    def _record(self, changes: list[PathChange], answer: dict[str, Any]) -> None:
        report = self.report
        report.snapshot, report.changed = answer["snapshot"], answer["created"]
        report.stored_bytes = answer["stored_bytes"]
        report.merged = [unquote(path) for path in answer["merged"]]
        report.conflicts = {unquote(each["path"]): unquote(each["other"]) for each in answer["conflicts"]}
        report.stale_removed = [unquote(path) for path in answer["stale_removed"]]
        report.superseded = [unquote(path) for path in answer["superseded"]]
        why = "the snapshot that this folder last saw has expired" if answer["base_expired"] else "changed elsewhere"
        report.not_deleted = {unquote(path): why for path in answer["kept"]}
        self.onto, self._state.snapshot = answer["previous"], answer["snapshot"]
        lists = {"added": report.added, "deleted": report.deleted, "modified": report.modified}
        for change in sorted(changes):
            if change.after is None and answer["deletions_held"]:
                report.not_deleted[change.path] = HELD
                continue
            self._state.agree(change.path, self._now.get(change.path))
            entry = change.after or change.before
            if entry and entry.kind != "folder" and change.path not in report.not_deleted:
                lists.get(change.verb, report.modified).append(change.path)
