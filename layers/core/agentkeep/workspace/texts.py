"""Merging the content of a stored file that two savers changed, with the merger of repo memory."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile

from agentkeep.errors import Corrupt
from agentkeep.git.diff.lines import is_binary, split_lines
from agentkeep.git.merge.file import keeps_both_appends, merge_cleanly, merge_file
from agentkeep.snapshots.blobs import digest
from agentkeep.snapshots.entries import Entry
from agentkeep.snapshots.tree import Tree

MAX_MERGED_BYTES = 4 << 20
MAX_MERGED_LOG_BYTES = 256 << 20
"""A log that the saver only appended to is streamed, so its bound is a request's time and not its memory."""


@dataclass(frozen=True)
class Versions:
    """One file as the saver last saw it, as the saver has it, and as the workspace has it.

    Each merge gives the content in pieces, or None for a conflict.
    """

    tree: Tree
    path: str
    before: Entry | None
    ours: Entry
    theirs: Entry

    def merged(self, *, may_be_copy: bool) -> Iterable[bytes] | None:
        """With `may_be_copy`, ours has no known base, and so the rows that both logs begin with count once."""
        is_log = keeps_both_appends(self.path, "keep-both")
        if self._largest > MAX_MERGED_BYTES:
            return self._appended() if is_log and self._largest <= MAX_MERGED_LOG_BYTES else None
        ours, theirs = self.tree.read(self.ours), self.tree.read(self.theirs)
        if self.before is None:
            base = _shared_rows(ours, theirs) if may_be_copy and is_log else None
        elif (base := self._base(self.before, ours, theirs)) is None:
            return None
        merged = merge_file(self.path, base, ours, theirs, "keep-both")
        return None if merged.overridden or merged.content is None else [merged.content]

    def merged_as_git_does(self) -> Iterable[bytes] | None:
        if self.before is None or self._largest > MAX_MERGED_BYTES:
            return None
        ours, theirs = self.tree.read(self.ours), self.tree.read(self.theirs)
        base = self._base(self.before, ours, theirs)
        merged = None if base is None else merge_cleanly(base, ours, theirs)
        return [merged.content] if merged and merged.content is not None else None

    @property
    def _largest(self) -> int:
        return max(version.size for version in (self.before, self.ours, self.theirs) if version)

    def _base(self, before: Entry, *sides: bytes) -> bytes | None:
        """What the saver last saw. No lease keeps that, but a side that only appended still begins with it."""
        for side in sides:
            if digest(start := side[: before.size]) == before.sha256:
                return start
        with suppress(Corrupt):
            return self.tree.read(before)
        return None

    def _appended(self) -> Iterable[bytes] | None:
        """Their log and then our new rows, if we only appended. Of each file, just the end is held in memory."""
        if self.before is None or not 0 < self.ours.size - self.before.size <= MAX_MERGED_BYTES:
            return None
        seen, our_end = hashlib.sha256(), _Tail(self.ours.size - self.before.size + MAX_MERGED_BYTES)
        left = self.before.size
        if (ours := self._text(self.ours)) is None:
            return None
        for piece in our_end.passing(ours):
            seen.update(piece[: max(left, 0)])
            left -= len(piece)
        if seen.hexdigest() != self.before.sha256 or is_binary(our_end.data) or not (theirs := self._text(self.theirs)):
            return None
        # A buffered writer can be caught in the middle of a row, which its next save completes.
        unfinished = our_end.data[:left].rpartition(b"\n")[2]
        rows = unfinished + our_end.data[left:]
        their_end = _Tail(MAX_MERGED_BYTES)
        return chain(their_end.holding_back(theirs), their_end.continued(unfinished, rows))

    def _text(self, version: Entry) -> Iterator[bytes] | None:
        """A version's content, unless it begins as a binary file does."""
        pieces = self.tree.stream(version)
        first = next(pieces, b"")
        return None if is_binary(first) else chain([first], pieces)


class _Tail:
    """The last `size` bytes of a stream."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._held = bytearray()

    @property
    def data(self) -> bytes:
        return bytes(self._held)

    def passing(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self._push(piece)
            yield piece

    def holding_back(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        return map(self._push, pieces)

    def continued(self, unfinished: bytes, rows: bytes) -> Iterator[bytes]:
        """What was held back, without the `unfinished` row, and then `rows`."""
        text = self.data if self._held.endswith(b"\n") or not self._held else self.data + b"\n"
        earlier, found, later = text.rpartition(b"\n" + unfinished + b"\n")
        yield earlier + b"\n" + later if unfinished and found else text
        yield rows

    def _push(self, piece: bytes) -> bytes:
        self._held += piece
        excess = bytes(self._held[: max(len(self._held) - self._size, 0)])
        del self._held[: len(excess)]
        return excess


def _shared_rows(ours: bytes, theirs: bytes) -> bytes | None:
    pairs = zip(split_lines(ours), split_lines(theirs), strict=False)
    return b"".join(row for row, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) or None
