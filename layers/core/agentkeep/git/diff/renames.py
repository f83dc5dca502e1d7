"""Rename detection: which deleted file became which added one, as `git diff` decides it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from agentkeep.git.diff.lines import is_binary

# Comparing every deleted file with every added one is quadratic. Past this many look-ups of a piece, only files that
# kept their content or their name are paired, and the rest count as deleted and added. Git has a like limit.
MAX_COMPARISONS = 2_000_000

_LOOKUPS_PER_PAIR = 10  # what comparing two files costs before their first piece
_EQUAL_FILES_TRIED = 100
_IDENTICAL = 60_000  # git's scale, kept so that ties and thresholds round as they do there
_SIMILAR = _IDENTICAL // 2
_SIMILAR_WITH_SAME_NAME = _IDENTICAL * 3 // 4
_PIECE = re.compile(rb"[^\n]{0,63}\n|[^\n]{1,64}")


class Rename(NamedTuple):
    source: str
    target: str
    percent: int


class _Text:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.name = posixpath.basename(path)
        self.size = len(content)
        self.pieces = Counter(_PIECE.findall(content.replace(b"\r\n", b"\n")))

    def similarity(self, other: "_Text") -> int:
        """The share of the larger file that both have."""
        shared = self.pieces.keys() & other.pieces.keys()
        copied = sum(len(piece) * min(self.pieces[piece], other.pieces[piece]) for piece in shared)
        return copied * _IDENTICAL // max(self.size, other.size, 1)


def find_renames(deleted: Mapping[str, bytes], added: Mapping[str, bytes]) -> list[Rename]:
    """Pair equal files, then similar ones of one name, then the most similar. Binary files pair only when equal."""
    sources, targets = dict(sorted(deleted.items())), dict(sorted(added.items()))
    renames: list[Rename] = []

    def pair(source: str, target: str, similarity: int) -> None:
        if source in sources and target in targets:
            del sources[source], targets[target]
            renames.append(Rename(source, target, similarity * 100 // _IDENTICAL))

    for source, target in _equal(sources, targets):
        pair(source, target, _IDENTICAL)
    if not sources or not targets:
        return renames
    old = [_Text(path, content) for path, content in sources.items() if not is_binary(content)]
    new = [_Text(path, content) for path, content in targets.items() if not is_binary(content)]
    for find in (_same_name, _most_similar):
        for match in find(
            [text for text in old if text.path in sources], [text for text in new if text.path in targets]
        ):
            pair(*match)
    return renames


def _equal(sources: Mapping[str, bytes], targets: Mapping[str, bytes]) -> list[tuple[str, str]]:
    by_content: defaultdict[bytes, list[str]] = defaultdict(list)
    for path, content in sources.items():
        by_content[content].append(path)
    pairs = []
    for target, content in targets.items():
        if paths := by_content.get(content):
            name = posixpath.basename(target)
            source = next((path for path in paths[:_EQUAL_FILES_TRIED] if posixpath.basename(path) == name), paths[0])
            paths.remove(source)
            pairs.append((source, target))
    return pairs


def _same_name(old: list[_Text], new: list[_Text]) -> list[tuple[str, str, int]]:
    sources, targets = _by_unique_name(old), _by_unique_name(new)
    pairs = ((source, targets[name]) for name, source in sources.items() if name in targets)
    return [(a.path, b.path, score) for a, b in pairs if (score := a.similarity(b)) >= _SIMILAR_WITH_SAME_NAME]


def _by_unique_name(texts: list[_Text]) -> dict[str, _Text]:
    uses = Counter(text.name for text in texts)
    return {text.name: text for text in texts if uses[text.name] == 1}


def _most_similar(old: list[_Text], new: list[_Text]) -> list[tuple[str, str, int]]:
    if len(new) * sum(len(text.pieces) + _LOOKUPS_PER_PAIR for text in old) > MAX_COMPARISONS:
        return []
    similar = [(a, b, similarity) for b in new for a in old if (similarity := a.similarity(b)) >= _SIMILAR]
    similar.sort(key=lambda match: (-match[2], match[0].name != match[1].name))
    return [(a.path, b.path, similarity) for a, b, similarity in similar]
