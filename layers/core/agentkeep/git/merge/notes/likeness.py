"""Pairing old lines with the new lines that reword them."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from agentkeep.git.merge.notes import syntax

_ALIKE = 0.5
_UNMISTAKABLE = 1.0
_CLEAR_LEAD = 0.3
_BYTES_COMPARED = 400
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")  # in scripts without spaces, each character is a word


class _Traits(NamedTuple):
    opening: bytes
    words: frozenset[str]
    key: bytes | None
    marker: syntax.Marker | None


def words(line: bytes) -> frozenset[str]:
    return frozenset(_WORD.findall(line[:_BYTES_COMPARED].decode(errors="replace").casefold()))


def pair(old: Mapping[int, bytes], new: Mapping[int, bytes]) -> list[tuple[int, int]]:
    """The best pairs of an old and a new index that keep both in order. The cost is the product of the two counts."""
    olds, news = ([_traits(line) for line in side.values()] for side in (old, new))
    lone_item = [syntax.kind(line) for line in old.values()] == ["item"]  # so the likest is its rewording, or none is
    least = _ALIKE / 2 if lone_item else _ALIKE
    scores = [[_likeness(before, after, least) for after in news] for before in olds]
    pairs = _best_in_order(scores)
    unpaired = set(range(len(olds))) - {row for row, _ in pairs}
    old_at, new_at = list(old), list(new)

    def sums_up(row: int, column: int) -> bool:
        """A line that is nearly as like one that vanished beside it may be a summary of both."""
        score = scores[row][column]
        rivals = (_shared(olds[beside], news[column]) for beside in unpaired & {row - 1, row + 1})
        return score < _UNMISTAKABLE and any(score - rival < _CLEAR_LEAD for rival in rivals)

    return [(old_at[row], new_at[column]) for row, column in pairs if not sums_up(row, column)]


def is_rewrapped(old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    """Whether the words on both sides of a line break in one text of prose stand within one line of the other."""
    before, after = ([line.split() for line in lines if syntax.kind(line) == "prose"] for lines in (old, new))
    breaks = [{(above[-1], below[0]) for above, below in pairwise(text) if above and below} for text in (before, after)]
    within = [{pair for line in text for pair in pairwise(line)} for text in (before, after)]
    return bool((breaks[0] & within[1]) - within[0] or (breaks[1] & within[0]) - within[1])


def _traits(line: bytes) -> _Traits:
    """A date is left out of a line's words, since all the entries of a log share most of it."""
    marker = syntax.marker(line)
    said = (marker and marker.is_date and words(marker.rest)) or words(line)
    return _Traits(line[:_BYTES_COMPARED].rstrip(b". \n"), said, syntax.key(line), marker)


def _shared(old: _Traits, new: _Traits) -> float:
    return 2 * len(old.words & new.words) / (len(old.words) + len(new.words) or 1)


def _likeness(old: _Traits, new: _Traits, least: float) -> float:
    """0 for lines that do not pair. Otherwise mostly the share of their words that they have in common."""
    shared = _shared(old, new)
    if old.key and new.key:
        return _UNMISTAKABLE + shared if old.key == new.key else 0
    same_entry = old.marker and new.marker and old.marker[:2] == new.marker[:2]
    if (same_entry and shared >= _ALIKE) or new.opening.startswith(old.opening) or old.opening.startswith(new.opening):
        return _UNMISTAKABLE + shared
    return shared if shared >= least else 0


def _best_in_order(scores: list[list[float]]) -> list[tuple[int, int]]:
    rows, columns = len(scores), len(scores[0]) if scores else 0
    best = [[0.0] * (columns + 1) for _ in range(rows + 1)]
    for row in reversed(range(rows)):
        here, below = best[row], best[row + 1]
        for column in reversed(range(columns)):
            here[column] = max(below[column + 1] + scores[row][column], below[column], here[column + 1])
    pairs, row, column = [], 0, 0
    while row < rows and column < columns:
        if scores[row][column] and best[row][column] == best[row + 1][column + 1] + scores[row][column]:
            pairs.append((row, column))
            row, column = row + 1, column + 1
        elif best[row][column] == best[row + 1][column]:
            row += 1
        else:
            column += 1
    return pairs
