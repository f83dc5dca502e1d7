"""Git's line diff, and the three-way merge that is built on it.

The diff is libgit2's copy of git's own, called on bytes in memory. No repository is opened, so nothing here touches
the disk, reads anybody's git configuration or shares state between threads.
"""

import functools
import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygit2 import Patch


_BINARY_PROBE_BYTES = 8000
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_FIRST_IMPORT = threading.Lock()


@dataclass(frozen=True)
class LineEdit:
    """`lines` take the place of `old[start:end]`."""

    start: int
    end: int
    lines: list[bytes]


@dataclass(frozen=True)
class Region:
    """One stretch of a file, as each of three versions has it."""

    base: list[bytes]
    ours: list[bytes]
    theirs: list[bytes]

    @property
    def conflicts(self) -> bool:
        return self.base != self.ours != self.theirs != self.base

    @property
    def favouring_ours(self) -> list[bytes]:
        return self.theirs if self.ours == self.base else self.ours


def is_binary(content: bytes | None) -> bool:
    """Git's test: a NUL near the start."""
    return content is not None and b"\0" in content[:_BINARY_PROBE_BYTES]


def split_lines(content: bytes) -> list[bytes]:
    """Lines with their endings. Unlike `bytes.splitlines`, and like git, a lone CR does not end one."""
    return _LINE.findall(content)


def line_edits(old: list[bytes], new: list[bytes]) -> list[LineEdit]:
    """What turns `old` into `new`, in order, with at least one unchanged line between two edits."""
    edits = []
    for hunk in diff(b"".join(old), b"".join(new), for_reading=False).hunks:
        # A hunk counts from 1, except that an empty range names the line before it.
        start, new_start = hunk.old_start - bool(hunk.old_lines), hunk.new_start - bool(hunk.new_lines)
        edits.append(LineEdit(start, start + hunk.old_lines, new[new_start : new_start + hunk.new_lines]))
    return edits


def regions(base: bytes, ours: bytes, theirs: bytes) -> Iterator[Region]:
    """The whole file, cut as git's merge cuts it: edits that overlap or touch share one region."""
    lines = split_lines(base)
    our_edits, their_edits = line_edits(lines, split_lines(ours)), line_edits(lines, split_lines(theirs))
    spans = _joined_spans([*our_edits, *their_edits])
    done = 0
    for (start, end), our_lines, their_lines in zip(
        spans, _edited(lines, spans, our_edits), _edited(lines, spans, their_edits), strict=True
    ):
        yield Region(lines[done:start], lines[done:start], lines[done:start])
        yield Region(lines[start:end], our_lines, their_lines)
        done = end
    yield Region(lines[done:], lines[done:], lines[done:])


def merge_lines(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Merge three texts, never writing markers. A conflict gives None."""
    merged: list[bytes] = []
    for region in regions(base, ours, theirs):
        if region.conflicts:
            return None
        merged += region.favouring_ours
    return b"".join(merged)


def _joined_spans(edits: Sequence[LineEdit]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, end in sorted((edit.start, edit.end) for edit in edits):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    return spans


def _edited(base: list[bytes], spans: Sequence[tuple[int, int]], edits: Sequence[LineEdit]) -> Iterator[list[bytes]]:
    """Each span of the base, with the edits that fall inside it applied."""
    waiting = list(reversed(edits))
    for done, end in spans:
        lines: list[bytes] = []
        while waiting and waiting[-1].start <= end:
            edit = waiting.pop()
            lines += base[done : edit.start] + edit.lines
            done = edit.end
        yield lines + base[done:end]


def diff(old: bytes, new: bytes, *, for_reading: bool) -> "Patch":
    """`git diff` gives context and slides hunks to where they read best; a merge does neither."""
    with _FIRST_IMPORT:
        _import_pygit2()
    from pygit2 import Patch
    from pygit2.enums import DiffOption

    if for_reading:
        return Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC)
    return Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT, context_lines=0)


@functools.cache
def _import_pygit2() -> None:
    """Importing pygit2 raises on a machine with no CA certificates. A diff needs none, so lend it any folder."""
    import ssl
    from importlib import import_module

    trusted = ssl.get_default_verify_paths()
    if trusted.cafile or trusted.capath:
        return
    variable = trusted.openssl_capath_env
    before = os.environ.get(variable)
    os.environ[variable] = os.path.dirname(__file__)
    try:
        import_module("pygit2")
    finally:
        if before is None:
            del os.environ[variable]
        else:
            os.environ[variable] = before
