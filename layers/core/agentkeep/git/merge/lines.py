"""Git's three-way merge of lines, in which edits that overlap or merely touch are a conflict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agentkeep.git.diff.lines import Hunk, hunks, split_lines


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


def regions(base: bytes, ours: bytes, theirs: bytes) -> Iterator[Region]:
    """The whole file, cut as git's merge cuts it: edits that overlap or touch share one region."""
    lines, *sides = map(split_lines, (base, ours, theirs))
    edits = [hunks(lines, side) for side in sides]
    spans = _joined_spans([*edits[0], *edits[1]])
    our_parts, their_parts = (_edited(lines, side, spans, own) for side, own in zip(sides, edits, strict=True))
    done = 0
    for (start, end), our_lines, their_lines in zip(spans, our_parts, their_parts, strict=True):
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


def _joined_spans(edits: Sequence[Hunk]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, end in sorted((old.start, old.stop) for old, _ in edits):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], end)
        else:
            spans.append((start, end))
    return spans


def _edited(
    base: list[bytes], side: list[bytes], spans: Sequence[tuple[int, int]], edits: Sequence[Hunk]
) -> Iterator[list[bytes]]:
    """Each span of the base, with the edits of `side` that fall inside it applied."""
    waiting = list(reversed(edits))
    for done, end in spans:
        lines: list[bytes] = []
        while waiting and waiting[-1].old.start <= end:
            old, new = waiting.pop()
            lines += base[done : old.start] + side[new.start : new.stop]
            done = old.stop
        yield lines + base[done:end]
