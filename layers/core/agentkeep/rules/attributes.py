"""Git's `.gitattributes` files, as far as they decide a file's line endings and whether it belongs in Git LFS."""

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from agentkeep.errors import BadConfig
from agentkeep.rules.ignores import LONE_CR, PatternList
from agentkeep.rules.line_endings import LineEndings
from agentkeep.rules.paths import MAX_ATTRIBUTES_LINE, shown

GITATTRIBUTES = ".gitattributes"
MAX_ATTRIBUTES_BYTES = 256 * 1024

_Value = bool | bytes | None
"""Set (`text`), unset (`-text`), a value (`text=auto`), or unspecified (`!text`)."""
_States = tuple[tuple[bytes, _Value], ...]

_USED = frozenset([b"text", b"crlf", b"eol", b"filter"])
_ENCRYPTING = re.compile(rb"crypt|sops|secret|vault|\bage")
_MACRO = b"[attr]"
_BLANKS = b" \t\r\n"
_WORD = re.compile(rb"[^ \t\r\n]+")
_NAME = re.compile(rb"[\w.][-\w.]*")
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*+)"')


class Treatment(NamedTuple):
    """What git does with one file. Without `endings`, its bytes are stored as they are.

    It is `encrypted` if its filter is that of git-crypt, transcrypt or the like.
    """

    endings: LineEndings | None = None
    lfs: bool = False
    encrypted: bool = False

    def stored(self, content: bytes, tracked: bytes | None = None) -> bytes:
        """What git stores for a file's bytes. A file that is as its `tracked` version checks out has not changed."""
        if self.endings is None:
            return content
        if tracked is not None and content in (tracked, self.checked_out(tracked)):
            return tracked
        return self.endings.added(content, tracked)

    def checked_out(self, blob: bytes) -> bytes:
        return self.endings.checked_out(blob) if self.endings else blob


AS_IT_IS = Treatment()


class _File:
    """The lines of one file. Of those that say the same only the last match counts, so they are matched together."""

    def __init__(self, lines: list[tuple[bytes, _States]]) -> None:
        alike: dict[_States, list[int]] = defaultdict(list)
        for number, (_, states) in enumerate(lines):
            alike[states].append(number)
        self._groups = [
            (PatternList([lines[number][0] for number in numbers]), numbers, states)
            for states, numbers in alike.items()
            if states
        ]

    def states(self, path: str) -> list[tuple[bytes, _Value]]:
        """What the matching lines say, in their order."""
        matching = {
            numbers[index]: states
            for patterns, numbers, states in self._groups
            if (index := patterns.last_match(path, False)) is not None
        }
        return [state for number in sorted(matching) for state in matching[number]]


class Attributes:
    """The attribute files of one tree. `read(path)` gives a file or None, and each is read once, when it is needed.

    `warn` is told of lines that git passes over, as they are passed over here.
    """

    def __init__(self, read: Callable[[str], bytes | None], warn: Callable[[str], None] = lambda _: None) -> None:
        self._read, self._warn = read, warn
        self._macros: dict[bytes, _States] = {b"binary": ((b"text", False),)}
        self._chains: dict[str, tuple[tuple[int, _File], ...]] = {}

    def of(self, path: str) -> Treatment:
        """How git treats an ordinary file at this path. Deeper files decide first, and in each the later lines."""
        chain = self._chain_of(path.rpartition("/")[0])
        pending = [state for start, file in chain for state in file.states(path[start:])]
        values: dict[bytes, _Value] = {}
        while pending:
            name, value = pending.pop()
            if name not in values:
                values[name] = value
                if value is True:
                    pending += self._macros.get(name, ())
        named = values.get(b"filter")
        encrypted = isinstance(named, bytes) and _ENCRYPTING.search(named) is not None
        return Treatment(_endings(values), named == b"lfs", encrypted) if values else AS_IT_IS

    def _chain_of(self, folder: str) -> tuple[tuple[int, _File], ...]:
        """The files that apply in a folder, outermost first, each with where its relative paths start."""
        if folder not in self._chains:
            outer = self._chain_of(folder.rpartition("/")[0]) if folder else ()
            prefix = f"{folder}/" if folder else ""
            content = self._read(path := prefix + GITATTRIBUTES)
            self._chains[folder] = (*outer, (len(prefix), self._parse(path, content))) if content else outer
        return self._chains[folder]

    def _parse(self, path: str, content: bytes) -> _File:
        if len(content) > MAX_ATTRIBUTES_BYTES:
            raise BadConfig(f"{shown(path)} is over {MAX_ATTRIBUTES_BYTES:,} bytes. Use folders and wildcards.")
        lines, fault = [], _saving_fault(content)
        for number, line in _lines(content):
            pattern, states = _split(line)
            if problem := _line_fault(line, pattern, states, at_top=path == GITATTRIBUTES):
                fault = fault or f"line {number} does nothing, in git too: {problem}."
            elif _is_macro(pattern):
                self._macros[pattern.removeprefix(_MACRO)] = states
            elif pattern.strip(b"/"):
                lines.append((pattern, states))
        if fault:
            self._warn(f"{path} {fault}")
        used = _USED.union(self._macros)
        return _File([(pattern, tuple(each for each in states if each[0] in used)) for pattern, states in lines])


def _lines(content: bytes) -> Iterator[tuple[int, bytes]]:
    """The lines that are neither blank nor comments, by number. Git stops reading a line at a NUL."""
    for number, whole in enumerate(content.removeprefix(codecs.BOM_UTF8).split(b"\n"), start=1):
        line = whole.removesuffix(b"\r").partition(b"\0")[0]
        if line.lstrip(_BLANKS)[:1] not in (b"", b"#"):
            yield number, line


def _split(line: bytes) -> tuple[bytes, _States]:
    """A line's pattern, which may be quoted as in C, and what it says of each attribute."""
    line = line.lstrip(_BLANKS)
    if quoted := _QUOTED.match(line):
        pattern, words = quoted[1].decode("unicode_escape").encode("latin-1"), _WORD.findall(line, quoted.end())
    else:
        pattern, *words = _WORD.findall(line)
    return pattern, tuple(map(_state, words))


def _state(word: bytes) -> tuple[bytes, _Value]:
    name, equals, value = word.partition(b"=")
    if name.startswith((b"-", b"!")):
        return name[1:], False if name.startswith(b"-") else None
    return name, value if equals else True


def _is_macro(pattern: bytes) -> bool:
    return pattern.startswith(_MACRO) and pattern != _MACRO


def _saving_fault(content: bytes) -> str | None:
    if b"\0" in content:
        return "has text in UTF-16 or UTF-32, which git cannot read, so those lines do nothing. Save it as UTF-8."
    if LONE_CR.search(content):
        return "has lines that end in CR alone, which git reads as one line. Save it with LF or CRLF."
    return None


def _line_fault(line: bytes, pattern: bytes, states: _States, *, at_top: bool) -> str | None:
    if len(line) > MAX_ATTRIBUTES_LINE:
        return f"it is over {MAX_ATTRIBUTES_LINE:,} bytes"
    if pattern.startswith(b"!"):
        return "a pattern cannot start with !"
    if _is_macro(pattern) and not at_top:
        return f"only the top {GITATTRIBUTES} can define a macro"
    names = [name for name, _ in states] + [pattern.removeprefix(_MACRO)] * _is_macro(pattern)
    wrong = next((name for name in names if not _NAME.fullmatch(name)), None)
    return None if wrong is None else f"{shown(wrong.decode(errors='replace'))} cannot name an attribute"


def _endings(values: dict[bytes, _Value]) -> LineEndings | None:
    """`crlf` is the old name of `text`. An `eol` alone makes a file text."""
    said = (values.get(name) for name in (b"text", b"crlf"))
    text, eol = next((each for each in said if each in (True, False, b"auto", b"input")), None), values.get(b"eol")
    if text is False or (text is None and eol not in (b"lf", b"crlf")):
        return None
    return LineEndings(auto=text == b"auto", crlf=eol == b"crlf")
