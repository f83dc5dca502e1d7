"""Accounting for a save or a restore that was cut off. Every command does this first.

The base must be exactly what the folder and the service last shared. One that is too old would make an undo look like
no change, and would send appended rows a second time.
"""

import hashlib
import os
import stat
from contextlib import suppress

from agentkeep.client.workspace.folder import Folder, kept_mode, pieces
from agentkeep.client.workspace.remote import RemoteWorkspace
from agentkeep.client.workspace.scan import is_temporary
from agentkeep.client.workspace.stamps import StampedEntry, stamp_of
from agentkeep.client.workspace.state.database import FolderState
from agentkeep.client.workspace.state.incoming import PendingRename, UnfinishedFolder
from agentkeep.snapshots.entries import Entry, same, unquote


def after_save(remote: RemoteWorkspace, state: FolderState) -> dict[str, str]:
    """Ask what became of a save that got no answer. Return the conflicts that the answer would have named."""
    header = state.header
    if header.sending is None:
        return {}
    outcome = remote.outcome(header.sending, header.snapshot)
    conflicts = {unquote(path): unquote(other) for path, other in outcome["conflicts"].items()}
    if outcome["snapshot"]:
        if outcome["clashed"]:
            for path in {path for path, verb, gone in state.outgoing.verbs() if verb and not gone}:
                state.index.wait_for(path)
            for path in conflicts.values():
                state.index.wait_for(path)
        for path, before, after in state.outgoing.changes() if remote.review.globs else ():
            if remote.review.covers(path, after or before) and (after or not outcome["deletions_held"]):
                state.proposed.add(path, before)
        state.outgoing.land(deletions_held=outcome["deletions_held"])
        header.saved_onto(str(int(outcome["snapshot"]) - 1))
        header.snapshot, header.last_lease = outcome["snapshot"], header.sending
        header.in_step, header.may_repeat = True, False
    else:
        _agree_where_equal(remote, state)
    state.outgoing.clear()
    header.sending = None
    state.commit()
    remote.refresh()
    return conflicts


def _agree_where_equal(remote: RemoteWorkspace, state: FolderState) -> None:
    """A save that made no snapshot leaves no outcome, nor did an earlier release. But what both have is agreed."""
    sent = list(state.outgoing.changes())
    with remote.lease() as lease:
        latest = lease.tree.lookup_many(change.path for change in sent)
    landed = [path for path, _, after in sent if same(latest.get(path), after)]
    for path in landed:
        state.index.agree(path, StampedEntry(latest[path]) if path in latest else None)
        if path in latest:
            state.index.lead_to(path)
        state.header.snapshot = state.header.snapshot or lease.snapshot
    state.header.may_repeat &= len(landed) < len(sent)


def after_other_state(turn: str, state: FolderState) -> None:
    """Notice a `turn` that this state missed: it is a backup, or the folder had another home or path meanwhile."""
    header = state.header
    if turn not in header.turns:
        header.may_repeat |= bool(turn and header.turns)
        header.turns = [turn]


def after_restore(folder: Folder, state: FolderState) -> None:
    """Record the files that a killed restore had written, and give its folders their modes."""
    header = state.header
    if not header.restoring:
        return
    remember = state.index.note if header.rewinding else state.index.agree
    renames, written_in = state.incoming.renames(), set()
    for path, entry in state.incoming.files():
        written_in.add(path.rpartition("/")[0])
        with suppress(OSError):
            if not same(state.index.get(path).stored, entry) and _arrived(folder, path, entry, renames.get(path)):
                remember(path, StampedEntry(entry))
    state.incoming.clear_files()
    header.in_step = False
    state.commit()
    for parent in written_in:  # only now, since a temporary file is the proof that it was not renamed
        with suppress(OSError):
            for name in filter(is_temporary, os.listdir(folder.directory(parent))):
                os.unlink(name, dir_fd=folder.directory(parent))
    for unfinished in state.incoming.folders():
        with suppress(OSError):
            _finish(folder, unfinished)
            if unfinished.wanted:
                remember(unfinished.path, StampedEntry(unfinished.entry))
    state.incoming.clear()
    header.restoring = False
    state.commit()


def _arrived(folder: Folder, path: str, entry: Entry, rename: PendingRename | None) -> bool:
    """Whether the restore put this entry in place, whatever was done to the file since."""
    status = folder.status(path)
    if rename and rename.temporary:
        untouched = status is not None and rename.old_stamp.startswith(stamp_of(status))
        beside = path.removesuffix(path.rpartition("/")[2]) + rename.temporary
        return not untouched and folder.status(beside) is None
    if status is None:
        return False
    looks_alike = (status.st_size, status.st_mtime_ns) == (entry.size, entry.mtime_ns)
    if looks_alike and rename is None:
        return True
    if entry.kind == "link":
        directory, name = folder.locate(path)
        return looks_alike and os.readlink(name, dir_fd=directory) == entry.target
    # An old file can have the new one's size and time. Where there was none, the new one may have grown since.
    may_be_it = looks_alike or (rename is None and status.st_size > entry.size)
    return may_be_it and kept_mode(status.st_mode) == kept_mode(entry.mode) and _begins_with(folder, path, entry)


def _begins_with(folder: Folder, path: str, entry: Entry) -> bool:
    file, seen = folder.open(path), hashlib.sha256()
    try:
        for piece in pieces(file, entry.size):
            seen.update(piece)
    finally:
        os.close(file)
    return seen.hexdigest() == entry.sha256


def _finish(folder: Folder, unfinished: UnfinishedFolder) -> None:
    """Set a folder's mode, unless somebody else has done so since."""
    directory, mode = folder.directory(unfinished.path), unfinished.entry.mode
    now = stat.S_IMODE(os.fstat(directory).st_mode)
    interim = {unfinished.old_mode, unfinished.old_mode | 0o700, mode | 0o700}
    if now != mode and (now in interim or now & ~stat.S_ISGID in interim):
        os.fchmod(directory, mode)
