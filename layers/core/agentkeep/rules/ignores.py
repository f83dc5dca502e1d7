"""Git's ignore rules, for `.gitignore` and `.agentkeepignore`."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from agentkeep.errors import BadConfig
from agentkeep.rules.encoding import as_utf8
from agentkeep.rules.paths import folders_of, shown
from agentkeep.rules.wildcards import translate

MAX_IGNORE_BYTES = 256 * 1024

LONE_CR = re.compile(rb"\r[^\r\n\]\0]")  # but for the usual ways to name macOS's `Icon\r`, and for UTF-16

_WITHOUT_FINAL_SPACES = re.compile(rb"(?: *+(?:\\.?|[^ \\]))*+", re.DOTALL)


class PatternList:
    """Patterns as git's ignore and attribute files spell them, which match paths relative to the file's folder."""

    def __init__(self, patterns: Sequence[bytes]) -> None:
        self._count = len(patterns)
        # One expression for all of them. The empty group that matched tells which pattern it was.
        self._expression = re.compile(b"|".join(_expression(each) + rb"\Z()" for each in patterns[::-1]) or b"(?!)")

    def last_match(self, path: str, is_dir: bool) -> int | None:
        """The index of the last pattern that matches."""
        match = self._expression.match((b"d" if is_dir else b"f") + path.encode(errors="surrogateescape"))
        return self._count - match.lastindex if match and match.lastindex else None


class RuleList:
    """The rules of one ignore file."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self._rules = [rule for line in lines if (rule := rule_in(line))]
        self._patterns = PatternList([rule.removeprefix(b"!") for rule in self._rules])

    def verdict(self, path: str, is_dir: bool) -> bool | None:
        """Whether the last matching rule ignores this path, or None if none matches. Its folders are not checked."""
        index = self._patterns.last_match(path, is_dir)
        return None if index is None else not self._rules[index].startswith(b"!")

    def names(self, folder: str) -> bool:
        """Whether a `!` rule is about this very folder or all that is in it. Stars alone, as in `!*/`, name nothing."""
        return self._named.last_match(folder, True) is not None

    @cached_property
    def _named(self) -> PatternList:
        kept = (rule[1:] for rule in self._rules if rule.startswith(b"!"))
        folders = (re.sub(rb"(?s)\A/?(.+)/\*\*?\Z", rb"/\1", pattern) for pattern in kept)
        return PatternList([each for each in folders if each.removesuffix(b"/").rpartition(b"/")[2].strip(b"*")])

    def ignores(self, path: str) -> bool:
        """Whether this list alone ignores the file, or a folder that it is in."""
        return any(self.verdict(folder, True) for folder in folders_of(path)) or bool(self.verdict(path, False))


_Chain = tuple[tuple[int, RuleList], ...]  # innermost first, each with where its relative paths start


class IgnoreRules:
    """The ignore files of one tree. `read(folder)` gives a folder's file or None, and "" is the root.

    Each folder is read at most once, and an ignored one never: as in git, nothing inside it can be brought back.
    Lines may also end in CR alone, unless git itself reads the same files and so `cr_ends_lines` is off.
    """

    def __init__(self, read: Callable[[str], bytes | None], *, cr_ends_lines: bool = True) -> None:
        self._read = read
        self._cr_ends_lines = cr_ends_lines
        self._chains: dict[str, _Chain | None] = {}  # None for an ignored folder

    def ignores(self, path: str, is_dir: bool = False) -> bool:
        """Whether `path`, which is relative to the root, is ignored. As in git, a symlink is never a folder."""
        chain = self._chain_of(path.rpartition("/")[0])
        return chain is None or _is_ignored(chain, path, is_dir)

    def names(self, folder: str) -> bool:
        """Whether a `!` rule in one of the folders above this one names it."""
        return any(rules.names(folder[start:]) for start, rules in self._chain_of(folder.rpartition("/")[0]) or ())

    def apply_within(self, folder: str) -> bool:
        """Whether anything in this folder can be ignored."""
        return self._chain_of(folder) != ()

    def _chain_of(self, folder: str) -> _Chain | None:
        if folder not in self._chains:
            chain: _Chain | None = ()
            for step in ("", *folders_of(folder), folder):
                if step not in self._chains:
                    self._chains[step] = self._chain_inside(chain, step)
                chain = self._chains[step]
        return self._chains[folder]

    def _chain_inside(self, outer: _Chain | None, folder: str) -> _Chain | None:
        """The rule lists that apply inside `folder`, given its parent's. None if the folder is ignored."""
        if outer is None or _is_ignored(outer, folder, is_dir=True):
            return None
        content = self._read(folder)
        if not content:
            return outer
        if len(content) > MAX_IGNORE_BYTES:
            place = shown(folder) if folder else "the top folder"
            raise BadConfig(
                f"The ignore file in {place} is over {MAX_IGNORE_BYTES:,} bytes. Use folders and wildcards."
            )
        # `>>` in Windows PowerShell appends UTF-16 to whatever is there.
        text = as_utf8(content).replace(b"\0", b"")
        lines = text.splitlines() if self._cr_ends_lines and LONE_CR.search(text) else text.split(b"\n")
        return ((len(folder) + 1 if folder else 0, RuleList(lines)), *outer)


def _is_ignored(chain: _Chain, path: str, is_dir: bool) -> bool:
    for start, rules in chain:
        if (verdict := rules.verdict(path[start:], is_dir)) is not None:
            return verdict
    return False


def rule_in(line: bytes) -> bytes | None:
    """The rule on one line of an ignore file, with its `!` if it has one."""
    trimmed = _WITHOUT_FINAL_SPACES.match(line.removesuffix(b"\r"))
    rule = trimmed[0] if trimmed else b""
    return rule if rule.removeprefix(b"!").removesuffix(b"/") and not rule.startswith(b"#") else None


def _expression(pattern: bytes) -> bytes:
    """A regular expression for `d` or `f` and then the path."""
    names = pattern.removesuffix(b"/")
    from_the_root = names.removeprefix(b"/") if b"/" in names else b"**/" + names
    return (b"d" if pattern.endswith(b"/") else b".") + translate(from_the_root)
