"""Line endings, a final line break and a byte order mark. They are no change to a line, so a merge sets them aside."""

import codecs
from collections import defaultdict, deque
from typing import TypeVar

from agentkeep.git.diff.lines import split_lines

T = TypeVar("T")

_LF, _CRLF = b"\n", b"\r\n"


def plain(content: bytes) -> bytes:
    """The text with no byte order mark, and LF at the end of every line."""
    text = content.removeprefix(codecs.BOM_UTF8).replace(_CRLF, _LF)
    return text + _LF if text and not text.endswith(_LF) else text


def restored(merged: bytes, base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """The merge of three `plain` texts, with what was set aside put back."""
    sides = [side for side in (ours, theirs) if side]
    if not (merged and sides):
        return merged
    versions = base, sides[0], sides[-1]
    if any(_CRLF in version for version in versions):
        was, our, their = map(_endings, versions)
        endings = _changed(was, our or their, their or our) or was
        mixed = len(our) > 1 or len(their) > 1
        merged = _as_each_line_was(merged, ours, theirs) if mixed else merged.replace(_LF, min(endings, key=len))
    if not any(side.endswith(_LF) for side in sides):
        merged = merged.removesuffix(_CRLF if merged.endswith(_CRLF) else _LF)
    return codecs.BOM_UTF8 * _changed(*(version.startswith(codecs.BOM_UTF8) for version in versions)) + merged


def _changed(base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _endings(content: bytes) -> set[bytes]:
    counts = {_CRLF: content.count(_CRLF), _LF: content.count(_LF) - content.count(_CRLF)}
    return {ending for ending, count in counts.items() if count}


def _as_each_line_was(merged: bytes, ours: bytes, theirs: bytes) -> bytes:
    """In a file of mixed endings, the nth copy of a line is as theirs has it, or else as ours does."""
    known: list[defaultdict[bytes, deque[bytes]]] = [defaultdict(deque), defaultdict(deque)]
    for copies, side in zip(known, (theirs, ours), strict=True):
        for line in split_lines(side.removeprefix(codecs.BOM_UTF8)):
            if line.endswith(_LF):
                copies[line.replace(_CRLF, _LF)].append(line)
    lines = [b""]
    for line in split_lines(merged):
        written = [copies[line].popleft() for copies in known if copies.get(line)]
        lines.append(written[0] if written else line.replace(_LF, _CRLF if lines[-1].endswith(_CRLF) else _LF))
    return b"".join(lines)
