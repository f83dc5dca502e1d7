"""Git's line diff, and what is built on it: the three-way merge and the patch that `git diff` prints.

The diff is libgit2's copy of git's own, called on bytes in memory. No repository is opened, so nothing here touches
the disk, reads anybody's git configuration or shares state between threads.
"""

import functools
import hashlib
import os
import re
import stat
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from agentkeep.git.renames import find_renames

if TYPE_CHECKING:
    from pygit2 import Patch

REGULAR_FILE = 0o100644

_BINARY_PROBE_BYTES = 8000
_HEADING_BYTES = 80
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_CUT_HEADING = re.compile(rb"^(@@ [-+, 0-9]+ @@ )(.{%d})$" % _HEADING_BYTES, re.MULTILINE)
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))
_FIRST_IMPORT = threading.Lock()


class Change(Protocol):
    """One file before and after. None means that it does not exist."""

    @property
    def path(self) -> str: ...
    @property
    def old(self) -> bytes | None: ...
    @property
    def new(self) -> bytes | None: ...


@dataclass(frozen=True)
class Edit:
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


def line_edits(old: list[bytes], new: list[bytes]) -> list[Edit]:
    """What turns `old` into `new`, in order, with at least one unchanged line between two edits."""
    edits = []
    for hunk in _diff(b"".join(old), b"".join(new), for_reading=False).hunks:
        # A hunk counts from 1, except that an empty range names the line before it.
        start, new_start = hunk.old_start - bool(hunk.old_lines), hunk.new_start - bool(hunk.new_lines)
        edits.append(Edit(start, start + hunk.old_lines, new[new_start : new_start + hunk.new_lines]))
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


def unified_diff(
    path: str, old: bytes | None, new: bytes | None, old_mode: int = REGULAR_FILE, new_mode: int = REGULAR_FILE
) -> bytes:
    """What `git diff --no-renames` prints for one file or symlink. None means that it does not exist."""
    if old is None or new is None:
        if old is new:
            return b""
        status = b"new file mode %o\n" % new_mode if old is None else b"deleted file mode %o\n" % old_mode
        return _title(path, path) + status + _body(path, path, old, new, mode=None)
    if stat.S_IFMT(old_mode) != stat.S_IFMT(new_mode):
        return unified_diff(path, old, None, old_mode=old_mode) + unified_diff(path, None, new, new_mode=new_mode)
    if old_mode != new_mode:
        status = b"old mode %o\nnew mode %o\n" % (old_mode, new_mode)
        return _title(path, path) + status + _body(path, path, old, new, mode=None)
    return b"" if old == new else _title(path, path) + _body(path, path, old, new, new_mode)


def diff_size(changes: Iterable[Change], prefix: str = "") -> int:
    """The bytes of `git diff` for these changes inside the folder `prefix`, with renames found as git finds them.

    Git prints one line for a binary change, so what such a change writes counts in its place. Deleting or moving
    a binary file writes nothing and costs what git prints, so that no file is too large to get rid of.
    """
    folder = f"{prefix.rstrip('/')}/" if prefix else ""
    files = {folder + change.path: (change.old, change.new) for change in changes if change.old != change.new}
    deleted = {path: old for path, (old, new) in files.items() if old is not None and new is None}
    added = {path: new for path, (old, new) in files.items() if old is None and new is not None}
    size = 0
    for source, target, percent in find_renames(deleted, added, is_binary):
        status = b"similarity index %d%%\nrename from %s\nrename to %s\n" % (percent, _quote(source), _quote(target))
        size += len(
            _title(source, target) + status + _body(source, target, deleted[source], added[target], REGULAR_FILE)
        )
        del files[source], files[target]
    for path, (old, new) in files.items():
        size += len(new if new and (is_binary(old) or is_binary(new)) else unified_diff(path, old, new))
    return size


def _joined_spans(edits: Sequence[Edit]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, end in sorted((edit.start, edit.end) for edit in edits):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    return spans


def _edited(base: list[bytes], spans: Sequence[tuple[int, int]], edits: Sequence[Edit]) -> Iterator[list[bytes]]:
    """Each span of the base, with the edits that fall inside it applied."""
    waiting = list(reversed(edits))
    for done, end in spans:
        lines: list[bytes] = []
        while waiting and waiting[-1].start <= end:
            edit = waiting.pop()
            lines += base[done : edit.start] + edit.lines
            done = edit.end
        yield lines + base[done:end]


def _title(old_path: str, new_path: str) -> bytes:
    return b"diff --git %s %s\n" % (_quote(f"a/{old_path}"), _quote(f"b/{new_path}"))


def _body(old_path: str, new_path: str, old: bytes | None, new: bytes | None, mode: int | None) -> bytes:
    """From the `index` line on. `mode` is None when the lines above have named it."""
    if old == new:
        return b""
    index = b"index %s..%s%s\n" % (_short_id(old), _short_id(new), b" %o" % mode if mode else b"")
    before = b"/dev/null" if old is None else _quote(f"a/{old_path}")
    after = b"/dev/null" if new is None else _quote(f"b/{new_path}")
    if is_binary(old) or is_binary(new):
        return index + b"Binary files %s and %s differ\n" % (before, after)
    if not old and not new:
        return index
    labels = tuple(label + b"\t" if b" " in label else label for label in (before, after))
    return index + b"--- %s\n+++ %s\n" % labels + _hunks(old or b"", new or b"")


def _hunks(old: bytes, new: bytes) -> bytes:
    patch = _diff(old, new, for_reading=True).data
    # Git trims a hunk's heading after cutting it to length; libgit2, only before.
    return _CUT_HEADING.sub(lambda cut: cut[1] + cut[2].rstrip(b" \t\r"), patch[patch.index(b"\n@@ ") + 1 :])


def _short_id(content: bytes | None) -> bytes:
    if content is None:
        return b"0" * 7
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()[:7].encode()


def _quote(path: str) -> bytes:
    def escape(match: re.Match[bytes]) -> bytes:
        byte = match[0][0]
        return b"\\%c" % _ESCAPES[byte] if byte in _ESCAPES else b"\\%03o" % byte

    escaped, count = _NEEDS_ESCAPE.subn(escape, path.encode(errors="surrogateescape"))
    return b'"%s"' % escaped if count else escaped


def _diff(old: bytes, new: bytes, *, for_reading: bool) -> "Patch":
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
