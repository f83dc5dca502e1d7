"""As much Markdown as a merge needs: what kind of line this is, and what identifies it when its text changes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from agentkeep.git.diff.lines import split_lines

Kind = Literal["filler", "heading", "row", "item", "prose"]

_LONG_LINE = 40
_FRONTMATTER = re.compile(rb"---[ \t]*\n(?=[\w-]+:|#)(?:.*\n)*?---[ \t]*\n")
_FENCE = re.compile(rb"[ \t]*+(?:(`{3,}+)[^`]*$|(~{3,}+)(?=\w|\s*$))")
_HEADING = re.compile(rb"(#{1,6})[ \t]")
_ITEM = re.compile(rb"[ \t]*+(?:[-*+]|\d++[.)])[ \t]")
_UNDERLINE = re.compile(rb"([=~^-])\1\1++\s*$")
_FIRST_CELL = re.compile(rb"[ \t]*+\|((?:\\\||[^|])*+)")
_TASK = re.compile(rb"[ \t]*+[-*+] \[[ xX]\]( .*)")
_LINK = re.compile(rb"[ \t]*+[-*+] \[[^]\n]*+\](\([^)\n]*+\))")
_LABEL = re.compile(rb"[-*+_>#\s]{0,12}+(\w[^:|\n]{0,40}+):[\s*_]")
_MARKER = re.compile(rb"([-*+_>#|\[(\s]{0,12}+)((?:[A-Za-z]{1,20}+ ){0,3}#?)(\d{1,20}(?:[-/:.T ]\d{1,20}){0,6})")
_FOLDING = re.compile(rb"(?i)[^\w|]{0,12}+(?:\d++ )?(?:earlier|older|previous|prior|before that|archived?|folded)\b")
_PLACEHOLDER = re.compile(
    rb"(?i)[-*+| ]{0,4}(?:[(_*<][^a-z]{0,6}(?:none|no |nothing|empty|tbd).{0,40}|no.{0,30} yet\W{0,9})$"
    rb"|[-*+] (?:none|n/a|tbd)\.?$"
)
_DATE = re.compile(rb"\d{4}[-/]\d\d[-/]\d\d")
_MONTH = rb"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_OTHER_DATE = re.compile(
    rb"(?i)[-*+_#|\s]{0,12}+(?:\d\d?[/:]\d\d|%s\.? \d\d?\b|\d\d? %s\b|\d{1,4}(?:%s))"
    % (_MONTH, _MONTH, "年|月".encode())
)


class Marker(NamedTuple):
    """The date or number that opens an entry of a log, as in "## 2026-03-01" or "- Run 12: passed".

    The entries of one log share a `series`, which is the text before the numbers. `rest` is the text after them.
    """

    series: tuple[bytes, bool]
    numbers: tuple[int, ...]
    rest: bytes

    @property
    def is_date(self) -> bool:
        return self.series[1]


def split_frontmatter(text: bytes) -> tuple[bytes, bytes]:
    found = _FRONTMATTER.match(text)
    return (found[0], text[found.end() :]) if found else (b"", text)


def lines_of(text: bytes) -> list[bytes]:
    """The lines of a note. A fenced block of code counts as one, so that no rule for prose reaches into it."""
    lines = split_lines(text)
    if b"```" not in text and b"~~~" not in text:
        return lines
    joined, start, fence = [], 0, b""
    for end, line in enumerate(lines, 1):
        if not fence and (opening := _FENCE.match(line)):
            fence = opening[1] or opening[2]
        elif not fence or (line.strip().startswith(fence) and not line.strip().strip(fence[:1])):
            joined.append(b"".join(lines[start:end]))
            start, fence = end, b""
    return joined + lines[start:]


def is_code(line: bytes) -> bool:
    return line.count(b"\n") > 1


def kind(line: bytes) -> Kind:
    if is_filler(line):
        return "filler"
    return "heading" if heading_level(line) else "row" if in_table(line) else "item" if _ITEM.match(line) else "prose"


def is_filler(line: bytes) -> bool:
    """Whether the line says nothing: it is blank, a rule, or the divider under a table's header."""
    return not line.strip(b"-=_*~^|:+ \t\r\n")


def is_divider(line: bytes) -> bool:
    return b"|" in line and is_filler(line)


def in_table(line: bytes) -> bool:
    return line.lstrip().startswith(b"|")


def is_long(line: bytes) -> bool:
    """Whether two writers are unlikely to write this line by chance."""
    return len(line) > _LONG_LINE and len(line.strip().decode(errors="replace")) >= _LONG_LINE and not is_filler(line)


def is_task(line: bytes) -> bool:
    return _TASK.match(line) is not None


def stands_alone(line: bytes) -> bool:
    """Whether this is a task or a link in an index, and so no part of the text around it."""
    return is_task(line) or _LINK.match(line) is not None


def indent(line: bytes) -> int:
    return 0 if is_filler(line) else len(line) - len(line.lstrip())


def is_folding(line: bytes) -> bool:
    """Whether the line opens as a summary of old entries does, as in "- Earlier: three quiet runs"."""
    return _FOLDING.match(line) is not None


def is_placeholder(line: bytes) -> bool:
    """Whether the line only marks a section as empty, as "_None yet._" or "- (empty)" does."""
    return _PLACEHOLDER.match(line) is not None


def says_the_same(first: bytes, second: bytes) -> bool:
    """Whether two lines differ only in a table's padding, or in a list's bullet or number."""
    if in_table(first):
        return first.replace(b"|", b" | ").split() == second.replace(b"|", b" | ").split()
    return _without_bullet(first) == _without_bullet(second)


def heading_level(line: bytes) -> int:
    return len(found[1]) if (found := _HEADING.match(line)) else 0


def row_key(line: bytes) -> bytes | None:
    """The first cell of a table's row."""
    found = _FIRST_CELL.match(line)
    return (found[1].strip(b" \t\n*_`") or None) if found and not is_filler(line) else None


def key(line: bytes) -> bytes | None:
    """What sets a line apart from its neighbours however alike they read: a row's first cell, or a link's target."""
    return row_key(line) or (found[1] if (found := _LINK.match(line)) else None)


def identity(line: bytes) -> bytes:
    """What a line is known by wherever it stands: its key, or else the text after any bullet or checkbox."""
    if own := key(line):
        return b"|" + own
    return found[1] if (found := _TASK.match(line)) else _without_bullet(line)


def label(line: bytes) -> bytes:
    """What a line is known by in its place: its identity, or the name in "Name: value"."""
    found = _LABEL.match(line)
    return b":" + found[1] if found and not (stands_alone(line) or is_dated(line)) else identity(line)


def marker(line: bytes) -> Marker | None:
    if not (found := _MARKER.match(line)):
        return None
    marks, words, digits = found.groups()
    dated = _DATE.match(digits) is not None
    if not (words or dated):
        return None
    return Marker((marks + words, dated), tuple(map(int, re.findall(rb"\d+", digits))), line[found.end() :])


def is_dated(line: bytes) -> bool:
    return bool(((found := marker(line)) and found.is_date) or _OTHER_DATE.match(line))


def under_headings(lines: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each line after the heading of its section, which is the line itself if it is one. Underlined titles count."""
    heading, underlines = b"", set(filter(_UNDERLINE.match, set(lines)))
    for line, following in pairwise(chain(lines, [b""])):
        underlined = following in underlines and len(following) == len(line) and not is_filler(line)
        if underlined or (line[:1] == b"#" and heading_level(line)):
            heading = line
        yield heading, line


def tables(lines: list[bytes]) -> dict[int, range]:
    """For the index of each row, the indexes of its table."""
    found: dict[int, range] = {}
    start = 0
    for at, line in enumerate([*lines, b""]):
        if not in_table(line):
            found |= dict.fromkeys(range(start, at), range(start, at))
            start = at + 1
    return found


def without_filler(lines: Iterable[bytes]) -> list[bytes]:
    return [line for line in lines if not is_filler(line)]


def _without_bullet(line: bytes) -> bytes:
    return line[: indent(line)] + b"- " + line[found.end() :] if (found := _ITEM.match(line)) else line
