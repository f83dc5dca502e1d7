"""The patch that `git diff` prints, byte for byte, and its size."""

import re
import stat
from collections.abc import Iterable

from agentkeep.git.diff.lines import diff, is_binary
from agentkeep.git.diff.renames import find_renames
from agentkeep.git.objects import FILE, Kind, object_id, to_bytes
from agentkeep.rules.limits import FileChange

_HEADING_BYTES = 80
_CUT_HEADING = re.compile(rb"^(@@ [-+, 0-9]+ @@ )(.{%d})$" % _HEADING_BYTES, re.MULTILINE)
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


def unified_diff(path: str, old: bytes | None, new: bytes | None, old_mode: int = FILE, new_mode: int = FILE) -> bytes:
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


def diff_size(changes: Iterable[FileChange], prefix: str = "") -> int:
    """The bytes of `git diff` for these changes inside the folder `prefix`, with renames found as git finds them.

    Git prints one line for a binary change, so what such a change writes counts in its place. Deleting or moving
    a binary file writes nothing and costs what git prints, so that no file is too large to get rid of.
    """
    folder = f"{prefix.rstrip('/')}/" if prefix else ""
    files = {folder + change.path: (change.old, change.new) for change in changes if change.old != change.new}
    deleted = {path: old for path, (old, new) in files.items() if old is not None and new is None}
    added = {path: new for path, (old, new) in files.items() if old is None and new is not None}
    size = 0
    for source, target, percent in find_renames(deleted, added):
        status = b"similarity index %d%%\nrename from %s\nrename to %s\n" % (percent, _quote(source), _quote(target))
        size += len(_title(source, target) + status + _body(source, target, deleted[source], added[target], FILE))
        del files[source], files[target]
    for path, (old, new) in files.items():
        size += len(new if new and (is_binary(old) or is_binary(new)) else unified_diff(path, old, new))
    return size


def _title(old_path: str, new_path: str) -> bytes:
    return b"diff --git %s %s\n" % (_quote(f"a/{old_path}"), _quote(f"b/{new_path}"))


def _body(old_path: str, new_path: str, old: bytes | None, new: bytes | None, mode: int | None) -> bytes:
    """A file's patch from the `index` line on. `mode` is None when the lines above have named it."""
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
    patch = diff(old, new, "reading").data
    # Git trims a hunk's heading after cutting it to length; libgit2, only before.
    return _CUT_HEADING.sub(lambda cut: cut[1] + cut[2].rstrip(b" \t\r"), patch[patch.index(b"\n@@ ") + 1 :])


def _short_id(content: bytes | None) -> bytes:
    if content is None:
        return b"0" * 7
    return object_id(Kind.BLOB, content)[:7].encode()


def _quote(path: str) -> bytes:
    def escape(match: re.Match[bytes]) -> bytes:
        byte = match[0][0]
        return b"\\%c" % _ESCAPES[byte] if byte in _ESCAPES else b"\\%03o" % byte

    escaped, count = _NEEDS_ESCAPE.subn(escape, to_bytes(path))
    return b'"%s"' % escaped if count else escaped
