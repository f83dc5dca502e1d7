"""Recovering from a save whose answer never came. If it took effect, the next save must be measured from it.

Otherwise undoing the change would look like no change, and adding to it like a conflict.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agentkeep.client.disk import write_atomically
from agentkeep.client.workspace.remote import RemoteWorkspace
from agentkeep.client.workspace.scan import StampedEntry
from agentkeep.client.workspace.state import FolderState
from agentkeep.snapshots.changes import decode_changes
from agentkeep.snapshots.entries import same

_FORMAT = 1


def note(state: FolderState, lease_id: str, rows: Iterable[bytes]) -> None:
    """Record a save before its commit is sent. Call `clear` once its outcome is in the state."""
    header = json.dumps([_FORMAT, state.identity, lease_id])
    write_atomically(_path(state), header.encode() + b"\n" + b"".join(rows))


def clear(state: FolderState) -> None:
    _path(state).unlink(missing_ok=True)


def recover(remote: RemoteWorkspace, state: FolderState) -> None:
    """Update the state after a lost answer: if the save landed, what it sent is the folder's base."""
    if not _path(state).exists():
        return
    header, _, rows = _path(state).read_bytes().partition(b"\n")
    with suppress(ValueError):  # damaged, which leaves the older base: that can keep too much, never too little
        (version, identity, lease_id), changes = json.loads(header), decode_changes([rows])
        if (version, identity) == (_FORMAT, state.identity):
            outcome = remote.outcome(lease_id, state.snapshot)
            if outcome["snapshot"]:
                for path, _, after in changes:
                    if after or not outcome["deletions_held"]:
                        state.agree(path, StampedEntry(after) if after else None)
                state.snapshot = outcome["snapshot"]
            with remote.lease() as lease:
                latest = lease.entries(state.directory)
            for path, _, after in changes:
                there = latest.get(path)  # a save that an earlier release stored has no outcome
                if same(there, after):
                    state.agree(path, StampedEntry(there) if there else None)
                    state.snapshot = state.snapshot or lease.snapshot
            state.write()
            remote.head = lease.snapshot
    clear(state)


def _path(state: FolderState) -> Path:
    return state.directory / "pending"
