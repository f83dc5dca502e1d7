"""Git's three-way merge of lines, in which edits that overlap or merely touch are a conflict."""

from collections import Counter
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


def merge_lines_favouring_ours(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """What `git merge -X ours` gives, and whether some change of theirs is missing from it."""
    if base == theirs:
        return ours, False
    parts = list(regions(base, ours, theirs))
    content = b"".join(line for region in parts for line in region.favouring_ours)
    return content, not all(_ours_includes_theirs(region) for region in parts if region.conflicts)


def _ours_includes_theirs(region: Region) -> bool:
    """Whether our side of a conflict made their change as well as its own. In doubt, no."""
    base, ours, theirs = (
        [line.removesuffix(b"\n") for line in lines] for lines in (region.base, region.ours, region.theirs)
    )
    in_base, in_ours, in_theirs = Counter(base), Counter(ours), Counter(theirs)
    added, removed = in_theirs - in_base, in_base - in_theirs
    if any(in_ours[line] > in_theirs[line] for line in removed):
        return False
    if len(theirs) < len(base) and in_ours - in_base - added:
        return False  # we may have reworded a line that they deleted
    in_order = iter(ours)
    return all(line in in_order for line in theirs if line in added or line in in_ours)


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
