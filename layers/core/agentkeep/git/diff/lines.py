"""Git's line diff.

It is libgit2's copy of git's own, called on bytes in memory. No repository is opened, so nothing here touches the
disk, reads anybody's git configuration or shares state between threads.
"""

import functools
import os
import re
import threading
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from pygit2 import Patch

Purpose = Literal["reading", "merging", "pairing"]

_BINARY_PROBE_BYTES = 8000
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_FIRST_IMPORT = threading.Lock()


class Hunk(NamedTuple):
    """One difference: the new lines at the indexes `new` take the place of the old lines at `old`."""

    old: range
    new: range


def is_binary(content: bytes | None) -> bool:
    """Git's test: a NUL near the start."""
    return content is not None and b"\0" in content[:_BINARY_PROBE_BYTES]


def split_lines(content: bytes) -> list[bytes]:
    """Lines with their endings. Unlike `bytes.splitlines`, and like git, a lone CR does not end one."""
    return _LINE.findall(content)


def hunks(old: Sequence[Hashable], new: Sequence[Hashable], purpose: Purpose = "merging") -> list[Hunk]:
    """What turns `old` into `new`, in order, with at least one unchanged item between two hunks.

    The items need not be lines: libgit2 is given a number for each.
    """
    numbers: dict[Hashable, bytes] = {}
    sides = (b"".join(numbers.setdefault(item, b"%x\n" % len(numbers)) for item in side) for side in (old, new))
    return [
        Hunk(_indexes(hunk.old_start, hunk.old_lines), _indexes(hunk.new_start, hunk.new_lines))
        for hunk in diff(next(sides), next(sides), purpose).hunks
    ]


def diff(old: bytes, new: bytes, purpose: Purpose) -> "Patch":
    """`reading` is `git diff`, `merging` is the diff inside `git merge-file`, and `pairing` is `--patience`.

    Patience lines up the lines that occur once, and not blank ones. Its worst case is quadratic, so bound its input.
    """
    with _FIRST_IMPORT:
        _import_pygit2()
    from pygit2 import Patch
    from pygit2.enums import DiffOption

    if purpose == "reading":
        return Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC)
    algorithm = DiffOption.PATIENCE if purpose == "pairing" else DiffOption.NORMAL
    return Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT | algorithm, context_lines=0)


def _indexes(start: int, count: int) -> range:
    """A hunk's header counts from 1, except that an empty range names the line before it."""
    return range(start - 1, start - 1 + count) if count else range(start, start)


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
