"""Taking over the state of format 1: `state.json`, and `pending` for a save that got no answer."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentkeep.client.workspace.folder import Folder
from agentkeep.client.workspace.stamps import StampedEntry, stamped_folder
from agentkeep.client.workspace.state.database import FolderState
from agentkeep.client.workspace.state.rows import load
from agentkeep.rules.file_kinds import ROWS
from agentkeep.snapshots.changes import decode_changes
from agentkeep.snapshots.entries import Entry

_FORMAT = 1
_UNREADABLE = (FileNotFoundError, ValueError, TypeError, AttributeError, IndexError)


def take_over(folder: Folder, state: FolderState) -> None:
    """Move such files into the database. They are removed afterwards, so any that is there is the newer record."""
    index, pending, listings = (state.directory / name for name in ("state.json", "pending", "listings"))
    if not (index.exists() or pending.exists()):
        return
    identity = state.header.identity
    state.reset(identity)
    try:
        _read_index(folder, state, index)
    except _UNREADABLE:
        state.reset(identity)
    with suppress(*_UNREADABLE):  # that leaves the older base, which can keep too much but never too little
        _read_pending(state, pending)
    state.commit()
    for path in (pending, index, listings):
        path.unlink(missing_ok=True)


def _read_index(folder: Folder, state: FolderState, file: Path) -> None:
    version, identity, snapshot, rows, apart = json.loads(file.read_bytes())
    if (version, identity) != (_FORMAT, state.header.identity):
        return
    state.header.snapshot, state.header.in_step = snapshot, snapshot is not None
    # That release kept no record of a killed restore, which may have put others' rows in a log.
    logs = ((path, stamp) for path, (_, stamp) in rows.items() if path.lower().endswith(ROWS))
    state.header.may_repeat = any(_is_replaced(folder, path, stamp) for path, stamp in logs)
    for path, base in apart.items():
        if base:
            state.index.agree(path, StampedEntry(_entry(base)))
            state.index.note(path, None)
    for path, (entry, stamp) in rows.items():
        (state.index.note if path in apart else state.index.agree)(path, _stamped(_entry(entry), stamp))
    for path in {path.rpartition("/")[0]: path for path in (*rows, *apart)}.values():
        state.index.lead_to(path)


def _is_replaced(folder: Folder, path: str, stamp: list[int | str]) -> bool:
    """Whether a file has another inode than its stamp, if that names one."""
    with suppress(OSError):
        return (status := folder.status(path)) is not None and stamp[3:4] not in ([], [status.st_ino])
    return False


def _read_pending(state: FolderState, file: Path) -> None:
    header, _, rows = file.read_bytes().partition(b"\n")
    (version, identity, lease_id), changes = json.loads(header), decode_changes([rows])
    if (version, identity) == (_FORMAT, state.header.identity):
        for path, before, after in changes:
            state.outgoing.put(path, before, StampedEntry(after) if after else None)
        state.header.sending, state.header.may_repeat = lease_id, True


def _stamped(entry: Entry, stamp: list[int | str]) -> StampedEntry:
    if entry.kind == "folder":
        return stamped_folder(entry)
    # That release did not ask whether a file was open, so it may have missed writes through a mapping.
    return StampedEntry(entry, " ".join(map(str, stamp)), "racy" if entry.kind == "file" else "")


def _entry(row: list[Any]) -> Entry:
    return load(json.dumps(row))
