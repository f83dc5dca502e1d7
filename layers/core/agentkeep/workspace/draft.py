"""Making a snapshot inside the service. Content is stored once; the edit is cheap, and is redone if the head moved.

with drafting(workspace) as draft:
    entry = draft.file("data/a.db", pieces)

    def attempt():
        edit = draft.edit()
        edit.put("data/a.db", entry)
        prepared = edit.prepare("import")
        result = receipt.commit(Result(...), *prepared.writes, *own_writes)
        prepared.landed()
        return result

    return retrying(backend.clock, attempt)
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from agentkeep.agents import registry
from agentkeep.errors import TooLarge
from agentkeep.snapshots import content
from agentkeep.snapshots.blobs import pack_id
from agentkeep.snapshots.editor import Editor
from agentkeep.snapshots.entries import MAX_FILES, SQLITE_HEADER, SQLITE_SIDE_FILES, Entry, check_path, unquote
from agentkeep.snapshots.packer import Packer
from agentkeep.snapshots.unsettled import TOP, bounded
from agentkeep.stores.table import ANY, PRESENT, Write
from agentkeep.stores.work import Job, wake
from agentkeep.workspace import leases
from agentkeep.workspace.records import Head, Lease, Pin, SaveOutcome, Snapshot
from agentkeep.workspace.service import Workspace

MAX_MESSAGE_CHARACTERS = 500


@dataclass(frozen=True)
class PreparedSnapshot:
    """A snapshot that is ready to commit: `writes` move the head to it, or if nothing `changed`, check the head.

    They hold the agent's `exists()` check, and fail with `ConditionFailed` if the head has moved.
    """

    snapshot: Snapshot | None
    changed: bool
    stale_removed: list[str]
    writes: list[Write]
    landed: Callable[[], None]
    """Call this once the writes have succeeded: it wakes the workspace's followers."""


class Draft:
    """New content that no snapshot holds yet, kept by a lease. `base` is the snapshot that the lease keeps readable."""

    def __init__(self, workspace: Workspace, lease: Lease, base: Snapshot | None) -> None:
        self.workspace = workspace
        self.base = base
        self.lease = lease
        self.packer = Packer(lease.id, self._send)
        self.committed = False
        self._base_tree = workspace.tree(base)
        self._stored = self._content_bytes = 0
        self._edits = 0
        self.adopted: list[Lease] = []  # a client's leases, whose uploads this draft's commit also takes over

    def file(self, path: str, pieces: Iterable[bytes], mode: int = 0o644, mtime_ns: int | None = None) -> Entry:
        """Store a stream, with flat memory, sharing chunks with what `base` has at `path`. The time defaults to now."""
        if earlier := self._base_tree.lookup(check_path(path)):
            self.packer.reuse(ref for ref, _ in content.file_blobs(self.workspace.listings.reader, earlier))
        before = self.packer.compressed_bytes
        entry = content.write_file(self.packer, pieces, mode, self.now_ns() if mtime_ns is None else mtime_ns)
        self._content_bytes += self.packer.compressed_bytes - before
        return entry

    def edit(self) -> "Edit":
        """Begin an edit of the head as it is now."""
        if self._edits:  # the last one failed, and trying again helps only if the agent and the lease are still there
            if not registry.by_id(self.workspace.backend, self.workspace.agent.id):
                raise registry.no_such_agent(self.workspace.agent.name)
            for lease in (self.lease, *self.adopted):
                leases.current(self.workspace, lease.id)
        self._edits += 1
        return Edit(self, self.workspace.head())

    def now_ns(self) -> int:
        return int(self.workspace.backend.clock.now() * 1e9)

    def seal(self) -> tuple[int, list[Write]]:
        """Finish the uploads. Return their size, and the writes that hand them over from the leases to a snapshot."""
        uploaded = sum(lease.uploaded_bytes for lease in self.adopted)
        if self._content_bytes:
            # Listings do not count, so that a workspace over its quota can still delete files.
            leases.check_quota(self.workspace, self._content_bytes)
        self.packer.flush()
        return self._stored + uploaded, [lease.delete(PRESENT) for lease in (self.lease, *self.adopted)]

    def _send(self, number: int, data: bytes) -> Callable[[], None]:
        if self._stored and not self._edits:
            leases.check_quota(self.workspace, self._stored)
        self.lease = leases.renewed(self.workspace, self.lease)
        self._stored += len(data)
        return partial(self.workspace.store.put, pack_id(self.lease.id, number), data)

    def close(self) -> None:
        self.packer.close()
        if not self.committed:
            leases.release(self.workspace, self.lease, uploaded=self._stored > 0)


@contextmanager
def drafting(workspace: Workspace) -> Iterator[Draft]:
    """A draft on the latest snapshot. Whatever was not committed is deleted on the way out."""
    draft = Draft(workspace, *leases.take(workspace))
    try:
        yield draft
    finally:
        draft.close()


class Edit(Editor):
    """Changes to the snapshot `onto`, whose content is `tree`. A file's entry comes from the draft or from `tree`."""

    def __init__(self, draft: Draft, head: Head) -> None:
        super().__init__(draft.workspace.tree(head.snapshot), draft.now_ns())
        self.onto = head.snapshot
        self._draft = draft
        self._head = head
        self._written: set[str] = set()
        self.outcome: SaveOutcome | None = None
        """What the snapshot is to tell a client that asks after its save."""
        self._unsettled = set(self.onto.unsettled if self.onto else ())

    def mark(self, *, unsettled: Iterable[str], settled: Iterable[str]) -> None:
        """Set and lift the marks on folders that never held still. Lifting one is a change, which makes a snapshot."""
        marks = self._unsettled.difference(settled).union(unsettled)
        self.changed |= not marks >= self._unsettled
        self._unsettled = marks

    def put(self, path: str, entry: Entry) -> None:
        super().put(path, entry)
        if entry.kind == "file":
            self._written.add(path)

    def prepare(
        self, source: str, message: str | None = None, *, pin: str | None = None, notify: bool = True
    ) -> PreparedSnapshot:
        """Store the listings and return the writes. The edit cannot be used after this.

        `pin` names a pin to move to the resulting snapshot. Without `notify`, followers are not made due.
        """
        workspace, draft = self._draft.workspace, self._draft
        stale = self._remove_stale_side_files()
        if not self.changed:
            pinned = workspace.pin(pin, self.onto) if pin else []
            checks = [self._head.check(), workspace.agent.exists(), *pinned]
            return PreparedSnapshot(self.onto, False, [], checks, lambda: None)
        marks = bounded(mark for mark in self._unsettled if mark == TOP or self.lookup(unquote(mark)))
        root = self.write(draft.packer)
        if root.files > MAX_FILES:
            raise TooLarge(
                f"The workspace would have {root.files:,} files, and the limit is {MAX_FILES:,}. Nothing was saved. "
                "Leave caches and dependency folders out, in .agentkeepignore."
            )
        added_bytes, ended_leases = draft.seal()
        snapshot = Snapshot(
            agent_id=workspace.agent.id,
            id=str(int(self.onto.id) + 1 if self.onto else 1),
            root=root,
            source=source,
            message=message[:MAX_MESSAGE_CHARACTERS] if message else None,
            added_bytes=added_bytes,
            outcome=self.outcome,
            unsettled=marks,
            created_at=workspace.backend.clock.now(),
        )
        followers = workspace.followers() if notify else []
        writes = [
            *workspace.measured(self._head.changed(snapshot=snapshot), self._head.stored_bytes + snapshot.added_bytes),
            snapshot.put(),
            *ended_leases,
            workspace.agent.exists(),
            *(job.due(snapshot.created_at) for job in followers),
            *([Pin(agent_id=snapshot.agent_id, name=pin, snapshot=snapshot.id).put(ANY)] if pin else []),
        ]
        return PreparedSnapshot(snapshot, True, stale, writes, partial(self._landed, followers))

    def _landed(self, followers: list[Job]) -> None:
        self._draft.committed = True
        wake(self._draft.workspace.backend, *followers)

    def _remove_stale_side_files(self) -> list[str]:
        """SQLite would replay an old log onto the new database, and so corrupt it."""
        stale = []
        folders = {path.rpartition("/")[0] for path in self._written}
        new = {path for path in folders if not ((old := self.tree.lookup(path)) and old.ref)}
        for path in sorted(path for path in self._written if path.rpartition("/")[0] not in new):
            sides = [path + suffix for suffix in SQLITE_SIDE_FILES if path + suffix not in self._written]
            found = [side for side in sides if (entry := self.lookup(side)) and entry.kind == "file"]
            if found and self._is_database(path):
                stale += found
        for path in stale:
            self.remove(path)
        return stale

    def _is_database(self, path: str) -> bool:
        if not (entry := self.lookup(path)) or entry.kind != "file" or not entry.size:
            return False
        self._draft.packer.flush()
        reader = self.tree.listings.reader
        return reader.blob(next(content.chunks(reader, entry))).startswith(SQLITE_HEADER)
