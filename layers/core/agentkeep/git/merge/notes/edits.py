"""What one side did to a note: which lines it reworded, deleted, moved and inserted, and which blocks it rewrote."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, count, pairwise
from operator import ne
from typing import NamedTuple, TypeVar

from agentkeep.git.diff.lines import Hunk, hunks
from agentkeep.git.merge.notes import likeness, syntax
from agentkeep.git.merge.notes.entries import Logs, set_apart
from agentkeep.git.merge.notes.syntax import is_filler, kind

T = TypeVar("T")

MAX_COMPARISONS = 200_000
"""Of an old line with a new one, for each side. Past this, changed blocks count as rewritten."""
MAX_HUNKS = 2000
"""Separate edits of one side. Past this, all from the first to the last counts as one rewrite."""
MAX_LINES_COMPARED = 100_000
"""From a side's first edit to its last. A longer stretch counts as one rewrite."""
_PATIENCE_LINES = 4000


class Rewrite(NamedTuple):
    """New `lines` that pair with none of the base's lines at `old`, whose place they take.

    `scope` is the part of the base that they speak for. It is wider than `old` only where `old` is empty. A
    `rewrapped` paragraph cannot be taken apart, since its sentences run across its lines.
    """

    old: range
    lines: list[bytes]
    scope: range
    rewrapped: bool = False


class Move(NamedTuple):
    before: int
    line: bytes


@dataclass
class Edits:
    """By index in the base. `changed` holds None for a line that is gone from its place, as one that `moved` is.

    `inserted` lines go before that index, and include those that moved there.
    """

    changed: dict[int, bytes | None] = field(default_factory=dict)
    inserted: defaultdict[int, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    moved: dict[int, Move] = field(default_factory=dict)
    rewrites: list[Rewrite] = field(default_factory=list)


def edits_of(base: list[bytes], side: list[bytes]) -> Edits:
    if side[: len(base)] == base:
        return Edits(inserted=defaultdict(list, {len(base): side[len(base) :]}))
    if max(len(base), len(side)) <= MAX_LINES_COMPARED:
        return _EditFinder(base, side, range(len(base)), range(len(side))).read()
    start = _shared_length(base, side)
    end = _shared_length(base[start:][::-1], side[start:][::-1])
    old, new = range(start, len(base) - end), range(start, len(side) - end)
    if max(len(old), len(new)) > MAX_LINES_COMPARED and old and new:
        return Edits(rewrites=[Rewrite(old, side[start : new.stop], old)])
    return _EditFinder(base, side, old, new).read()


class _EditFinder:
    """Lines up the two versions by diff, then looks closer at each passage in which lines both went and came."""

    def __init__(self, base: list[bytes], side: list[bytes], old: range, new: range) -> None:
        """The two versions are the same outside `old` and `new`."""
        self._base, self._side, self._whole = base, side, Hunk(old, new)
        self._edits = Edits()
        self._comparisons_left = MAX_COMPARISONS
        self._entries: set[int] = set()  # of the side: lines that are new, whatever went beside them
        self._moves: dict[int, int] = {}  # from an index in the side to one in the base
        self._moved_out: set[int] = set()

    def read(self) -> Edits:
        passages = list(self._passages(self._aligned()))
        for old, new in passages:
            if new and self._went(old):
                found = self._logs.new_entries(_at(self._base, old), _at(self._side, new))
                self._entries.update(new[index] for index in found)
        self._find_moves(passages)
        for passage in passages:
            self._read_passage(passage)
        return self._edits

    @cached_property
    def _logs(self) -> Logs:
        return Logs(self._base)

    @cached_property
    def _heading_levels(self) -> set[int]:
        return set(map(syntax.heading_level, self._base)) - {0}

    @cached_property
    def _counts(self) -> Counter[bytes]:
        return Counter(self._base)

    def _aligned(self) -> list[Hunk]:
        """The diff, in which a line with a label of its own stays the same line when its value changes."""
        base, side = _at(self._base, self._whole.old), _at(self._side, self._whole.new)
        unique, start = _once_in_both(base, side, syntax.label), self._whole.old.start
        labels = ([unique.get(line, line) for line in lines] for lines in (base, side))
        found = hunks(next(labels), next(labels), "pairing" if len(base) + len(side) <= _PATIENCE_LINES else "merging")
        if len(found) > MAX_HUNKS:
            found = [_joined(found[0], found[-1])]
        found = [Hunk(*(range(start + each.start, start + each.stop) for each in hunk)) for hunk in found]
        for same in _between(found, self._whole):
            if _at(self._base, same.old) != _at(self._side, same.new):
                for before, after in zip(*same, strict=True):
                    self._reword(before, after)
        return found

    def _passages(self, found: list[Hunk]) -> Iterator[Hunk]:
        """Hunks, joined across the blank lines at which a diff cuts one rewrite into pieces."""
        passage = None
        for hunk, following in pairwise([*found, Hunk(range(len(self._base), 0), range(0))]):
            passage = _joined(passage, hunk) if passage else hunk
            gap = range(hunk.old.stop, following.old.start)
            if self._swaps_sections(passage):  # the lines that every section has belong to the new one
                usual = next((at for at in gap if not self._is_usual(at)), gap.stop) - gap.start
                passage = _joined(passage, Hunk(*(range(each.stop + usual) for each in passage)))
                gap = gap[usual:]
            if hunk is found[-1] or not all(is_filler(self._base[at]) for at in gap):
                yield passage
                passage = None

    def _swaps_sections(self, passage: Hunk) -> bool:
        sides = zip((self._base, self._side), passage, strict=True)
        return all(at and syntax.heading_level(lines[at[-1]]) and syntax.marker(lines[at[-1]]) for lines, at in sides)

    def _is_usual(self, at: int) -> bool:
        line = self._base[at]
        return is_filler(line) or (self._counts[line] > 1 and kind(line) != "heading")

    def _find_moves(self, passages: list[Hunk]) -> None:
        """A line that went from one passage and came in another. It must be the only one of its identity."""
        unique = _once_in_both(self._base, self._side, syntax.identity)
        gone = {unique[self._base[at]]: at for old, _ in passages for at in old if self._base[at] in unique}
        for old, new in passages:
            for at in new:
                origin = gone.get(unique.get(self._side[at], b""))
                if origin is not None and origin not in old and at not in self._entries:
                    self._moves[at] = origin
        self._moved_out = set(self._moves.values())

    def _read_passage(self, passage: Hunk) -> None:
        old, new = self._went(passage.old), self._came(passage.new)
        pairs, rewrapped = [], likeness.is_rewrapped([self._base[at] for at in old], [self._side[at] for at in new])
        if old and new and not rewrapped and len(old) * len(new) <= self._comparisons_left:
            self._comparisons_left -= len(old) * len(new)
            pairs = likeness.pair({at: self._base[at] for at in old}, {at: self._side[at] for at in new})
        for before, after in pairs:
            self._reword(before, after)
        if old and new:
            self._entries |= self._set_apart(passage, old) & set(new) - {after for _, after in pairs}
        runs = list(_between([Hunk(range(a, a + 1), range(b, b + 1)) for a, b in pairs], passage))
        rewritten = any(self._went(run.old) and self._came(run.new) for run in runs) or self._belong_together(
            pairs, new
        )
        for run in runs:
            if self._came(run.new) and rewritten and (self._went(run.old) or len(old) > 1):
                self._rewrite(run, passage.old, rewrapped)
            else:
                self._delete_and_insert(run, at_top=run is runs[0] and bool(pairs))

    def _went(self, old: range) -> list[int]:
        return [at for at in old if at not in self._moved_out and not is_filler(self._base[at])]

    def _came(self, new: range) -> list[int]:
        return [at for at in new if not (at in self._moves or at in self._entries or is_filler(self._side[at]))]

    def _set_apart(self, passage: Hunk, went: list[int]) -> set[int]:
        old, new = [self._base[at] for at in went], _at(self._side, passage.new)
        beside = [self._base[at] for at in (passage.old.start - 1, passage.old.stop) if 0 <= at < len(self._base)]
        return {passage.new[index] for index in set_apart(old, new, beside, self._heading_levels)}

    def _belong_together(self, pairs: list[tuple[int, int]], new: list[int]) -> bool:
        """Whether the lines that pair with none belong with the reworded ones.

        They do if they are in the same paragraph of prose, or are mostly made of words that those lost.
        """
        paired = {after for _, after in pairs}
        unpaired = set(new) - self._entries - paired if len(pairs) > 1 else set()
        prose = {at for at in new if kind(self._side[at]) == "prose"} if unpaired else set()
        if any({at - 1, at + 1} & paired & prose for at in unpaired & prose):
            return True
        lost = set[str]().union(*(likeness.words(self._base[a]) - likeness.words(self._side[b]) for a, b in pairs))
        return any(
            2 * len(words & lost) >= len(words) > 0 for words in (likeness.words(self._side[at]) for at in unpaired)
        )

    def _reword(self, before: int, after: int) -> None:
        if self._base[before] != self._side[after]:
            self._edits.changed[before] = self._side[after]

    def _delete_and_insert(self, run: Hunk, *, at_top: bool = False) -> None:
        """Only blank lines can still be the same. New lines go below those that went, unless they are `at_top`."""
        old, new = run
        came = [at if at in self._entries else self._side[at] for at in new]
        comparable = 0 < len(old) * len(new) <= MAX_COMPARISONS
        for deleted, inserted in hunks(_at(self._base, old), came) if comparable else [_from_zero(run)]:
            self._edits.changed |= dict.fromkeys(_at(old, deleted))
            self._insert(old.start + (deleted.start if at_top else deleted.stop), _at(new, inserted))

    def _rewrite(self, run: Hunk, scope: range, rewrapped: bool) -> None:
        """What stands before the first rewritten line or after the last is read like any other edit."""
        went, came = self._went(run.old), self._came(run.new)
        old = range(went[0], went[-1] + 1) if went else range(run.old.start, run.old.start)
        new = range(came[0] if went else run.new.start, came[-1] + 1)
        before, after = _between([Hunk(old, new)], run)
        self._delete_and_insert(before)
        apart = [at for at in new if at in self._entries or at in self._moves]
        self._insert(old.stop, apart)
        lines = [self._side[at] for at in new if at not in self._entries and at not in self._moves]
        self._edits.rewrites.append(Rewrite(old, lines, old or scope, rewrapped))
        self._edits.changed |= dict.fromkeys(self._moved_out.intersection(old))
        self._delete_and_insert(after)

    def _insert(self, before: int, new: Sequence[int]) -> None:
        for at in new:
            self._edits.inserted[before].append(self._side[at])
            if at in self._moves:
                self._edits.moved[self._moves[at]] = Move(before, self._side[at])


def _once_in_both(base: Sequence[bytes], side: Sequence[bytes], name: Callable[[bytes], bytes]) -> dict[bytes, bytes]:
    """The name of each line, if just one line of each version has that name."""
    names = {line: name(line) for line in {*base, *side} if not is_filler(line)}
    in_base, in_side = (Counter(map(names.get, lines)) for lines in (base, side))
    return {line: named for line, named in names.items() if in_base[named] == 1 == in_side[named]}


def _shared_length(first: list[bytes], second: list[bytes]) -> int:
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


def _between(found: list[Hunk], whole: Hunk) -> Iterator[Hunk]:
    """The parts of `whole` before, between and after those that were `found` in it."""
    old, new = whole.old.start, whole.new.start
    for each in found:
        yield Hunk(range(old, each.old.start), range(new, each.new.start))
        old, new = each.old.stop, each.new.stop
    yield Hunk(range(old, whole.old.stop), range(new, whole.new.stop))


def _joined(first: Hunk, last: Hunk) -> Hunk:
    return Hunk(range(first.old.start, last.old.stop), range(first.new.start, last.new.stop))


def _from_zero(hunk: Hunk) -> Hunk:
    return Hunk(range(len(hunk.old)), range(len(hunk.new)))


def _at(items: Sequence[T], indexes: range) -> Sequence[T]:
    return items[indexes.start : indexes.stop]
