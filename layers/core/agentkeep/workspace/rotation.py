"""Merging a log that one saver has rotated while another appended to it, so that no row is in both files.

Only a file beside the log that has the old rows shows a rotation. Without one, no row is dropped here.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import attrgetter

from agentkeep.rules.file_kinds import ROWS, TABLES
from agentkeep.snapshots.entries import Entry, join
from agentkeep.snapshots.tree import PathChange, Tree
from agentkeep.workspace.texts import MAX_MERGED_BYTES, MAX_MERGED_LOG_BYTES

_NAMES_LISTED = 1000
_FILES_TRIED = 2


@dataclass(frozen=True)
class Log:
    """A log in the stored `tree`, which the saver last saw as `before`. Each merge gives None if it does not apply."""

    tree: Tree
    path: str
    before: Entry

    def rotated_here(self, ours: Entry | None, theirs: Entry, changes: Sequence[PathChange]) -> Iterable[bytes] | None:
        """The rows that others have added to the old log, and then the saver's new log."""
        if not (self._fits(ours, theirs) and (ours is None or ours.size < self.before.size)):
            return None
        first = bisect_left(changes, self._stem, key=attrgetter("path"))
        for rotated in self._rotations((path, after) for path, _, after in changes[first : first + _NAMES_LISTED]):
            if self._begins_with_base(rotated):
                added = _bounded(_without(self._rows(theirs), self._old_rows(rotated)))
                return None if added is None else chain(added, self.tree.stream(ours) if ours else ())
        return None

    def rotated_there(self, ours: Entry) -> Iterable[bytes] | None:
        """The rows that the saver has added to a log that is gone from the workspace."""
        if not (self._fits(ours) and 0 < ours.size - self.before.size <= MAX_MERGED_BYTES):
            return None
        parent = self.path.rpartition("/")[0]
        listed = (
            (join(parent, name), entry) for name, entry in self.tree.children(parent, self._stem.rpartition("/")[2])
        )
        for rotated in self._rotations(islice(listed, _NAMES_LISTED)):
            if None not in _without(self._rows(rotated), self._old_rows(ours)) and self._begins_with_base(ours):
                return [self._added(ours)]
        return None

    @property
    def _stem(self) -> str:
        return self.path.rpartition(".")[0]

    def _fits(self, *versions: Entry | None) -> bool:
        name = self.path.lower()
        is_log = name.endswith(ROWS) and not name.endswith(TABLES)
        return is_log and self.before.size > 0 and all(_is_readable(each) for each in (self.before, *versions) if each)

    def _rotations(self, files: Iterable[tuple[str, Entry | None]]) -> list[Entry]:
        """The newest files that may be the old log, such as `app.log.1` or `app-monday.log`."""
        named = (entry for path, entry in files if path.startswith(self._stem) and path != self.path)
        large = [entry for entry in named if entry and _is_readable(entry) and entry.size >= self.before.size]
        return sorted(large, key=lambda entry: -entry.mtime_ns)[:_FILES_TRIED]

    def _start(self, version: Entry) -> Iterator[bytes]:
        """As much of a version as the base had."""
        left = self.before.size
        for piece in self.tree.stream(version):
            yield piece[:left]
            if (left := left - len(piece)) <= 0:
                return

    def _begins_with_base(self, version: Entry) -> bool:
        seen = hashlib.sha256()
        for piece in self._start(version):
            seen.update(piece)
        return seen.hexdigest() == self.before.sha256

    def _rows(self, version: Entry) -> Iterator[bytes]:
        return _rows(self.tree.stream(version))

    def _old_rows(self, version: Entry) -> Iterator[bytes]:
        return _rows(self._start(version))

    def _added(self, version: Entry) -> bytes:
        """What follows the base in a version that begins with it."""
        end, left = bytearray(), self.before.size
        for piece in self.tree.stream(version):
            end += piece[max(left, 0) :]
            left -= len(piece)
        return bytes(end)


def _is_readable(version: Entry) -> bool:
    return version.kind == "file" and version.size <= MAX_MERGED_LOG_BYTES


def _rows(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Lines without their line breaks. One that is too long to hold comes in parts."""
    rest = b""
    for piece in pieces:
        *rows, rest = (rest + piece).split(b"\n")
        yield from rows
        if len(rest) > MAX_MERGED_BYTES:
            yield rest
            rest = b""
    if rest:
        yield rest


def _without(rows: Iterable[bytes], old: Iterator[bytes]) -> Iterator[bytes | None]:
    """The rows that are left once the `old` ones are taken out, in their order. Ends with None if one was not there."""
    wanted = next(old, None)
    for row in rows:
        if row == wanted:
            wanted = next(old, None)
        else:
            yield row + b"\n"
    if wanted is not None:
        yield None


def _bounded(rows: Iterable[bytes | None]) -> list[bytes] | None:
    held = bytearray()
    for row in rows:
        if row is None or len(held) > MAX_MERGED_BYTES:
            return None
        held += row
    return [bytes(held)]
