"""What the client remembers of one folder and one agent. Without it, the folder is safely new."""

import fcntl
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from agentkeep.client.disk import write_atomically
from agentkeep.client.workspace.folder import Folder
from agentkeep.client.workspace.scan import StampedEntry
from agentkeep.snapshots.blobs import BlobRef, digest
from agentkeep.snapshots.entries import Entry
from agentkeep.snapshots.reader import BlobReader

_FORMAT = 1


@dataclass
class FolderState:
    """The client's index of a folder. `base` is what it last agreed with the service: a save is the change from it.

    `stored` is what the folder had when each path was last saved or restored, so a file that still matches it is not
    unsaved work. The two differ only after an earlier snapshot was restored. `snapshot` is the last one seen.
    """

    directory: Path
    identity: str
    snapshot: str | None = None
    base: dict[str, Entry] = field(default_factory=dict)
    stored: dict[str, StampedEntry] = field(default_factory=dict)

    @cached_property
    def scratch(self) -> Path:
        return self.directory / "database"

    def agree(self, path: str, found: StampedEntry | None) -> None:
        self.note(path, found)
        if found:
            self.base[path] = found.entry
        else:
            self.base.pop(path, None)

    def note(self, path: str, found: StampedEntry | None) -> None:
        if found:
            self.stored[path] = found
        else:
            self.stored.pop(path, None)

    def cached_entry(self, path: str, found: StampedEntry) -> Entry | None:
        """The entry of what a scan found, if that needs no reading."""
        if found.entry.kind != "file":
            return found.entry
        stored = self.stored.get(path)
        return stored.entry if stored and stored.stamp == found.stamp else None

    def write(self) -> None:
        apart = dict.fromkeys(self.stored.keys() - self.base.keys()) | {
            path: entry
            for path, entry in self.base.items()
            if path not in self.stored or self.stored[path].entry != entry
        }
        content = [_FORMAT, self.identity, self.snapshot, self.stored, apart]
        text = json.dumps(content, separators=(",", ":"), check_circular=False)
        write_atomically(self.directory / "state.json", text.encode())

    def load(self) -> None:
        with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
            version, identity, snapshot, rows, apart = json.loads((self.directory / "state.json").read_bytes())
            if (version, identity) == (_FORMAT, self.identity):
                stored = {path: StampedEntry(_entry(entry), tuple(stamp)) for path, (entry, stamp) in rows.items()}
                base = {path: found.entry for path, found in stored.items() if path not in apart}
                base |= {path: _entry(entry) for path, entry in apart.items() if entry}
                self.snapshot, self.base, self.stored = snapshot, base, stored


def _entry(row: list[Any]) -> Entry:
    kind, mode, mtime_ns, size, sha256, ref, target, files = row
    return Entry._make((kind, mode, mtime_ns, size, sha256, ref and BlobRef._make(ref), target, files))


@contextmanager
def locked_state(home: Path, agent_id: str, folder: Folder) -> Iterator[FolderState]:
    """Load a folder's state, locked for one save or restore. An agent's id is unique among all instances."""
    name = hashlib.sha256(f"{agent_id}\0{folder.path}".encode(errors="surrogateescape")).hexdigest()[:32]
    directory = home / "workspaces" / name
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = FolderState(directory, folder.identity())
        state.load()
        yield state


class PageCache:
    """The listings of the snapshot that was last walked, so that the next walk fetches only pages that changed."""

    def __init__(self, directory: Path, reader: BlobReader) -> None:
        self._path = directory / "listings"
        self._reader = reader
        self._used: dict[str, bytes] = {}
        try:
            self._kept = {digest(page): page for page in self._path.read_bytes().split(b"\n")}
        except FileNotFoundError:
            self._kept = {}

    def read(self, refs: list[BlobRef]) -> Iterable[bytes]:
        missing = [ref for ref in refs if ref.sha256 not in self._kept]
        self._used |= zip((ref.sha256 for ref in missing), self._reader.blobs(missing), strict=True)
        self._used |= {ref.sha256: self._kept[ref.sha256] for ref in refs if ref.sha256 in self._kept}
        return [self._used[ref.sha256] for ref in refs]

    def write(self) -> None:
        if self._used.keys() - self._kept.keys():
            write_atomically(self._path, b"\n".join(self._used.values()))
