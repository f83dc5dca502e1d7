"""Applying both sides' edits to a note. Where they truly conflict, ours win."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import cycle, permutations
from typing import NamedTuple

from agentkeep.git.merge.lines import merge_lines, merge_lines_favouring_ours
from agentkeep.git.merge.notes import insertions, syntax
from agentkeep.git.merge.notes.doubles import Writer, without_doubles
from agentkeep.git.merge.notes.edits import Edits, Rewrite, edits_of
from agentkeep.git.merge.notes.sections import in_one_order
from agentkeep.git.merge.notes.syntax import is_filler


class MergedNote(NamedTuple):
    """`lost_block` says that a conflict cost several of their lines, which may not all have belonged together."""

    text: bytes
    conflict: bool
    lost_block: bool


def merge_notes(base: bytes, ours: bytes, theirs: bytes, *, undoing: bool = False) -> MergedNote:
    """Merge the frontmatter by git's rule, and the body by its edits.

    When `undoing`, ours is an earlier version. Its lines then go first, and whatever theirs did to a line that it
    changes is a conflict, even if nothing of theirs would be lost.
    """
    frontmatters, bodies = zip(*map(syntax.split_frontmatter, (base, ours, theirs)), strict=True)
    frontmatter, overridden = merge_lines_favouring_ours(*frontmatters)
    lines, our_lines, their_lines = in_one_order(*map(syntax.lines_of, bodies))
    created = not lines and our_lines and their_lines
    if created and not (insertions.holds(our_lines, their_lines) or insertions.holds(their_lines, our_lines)):
        if insertions.share_structure(our_lines, their_lines):
            return MergedNote(ours, conflict=True, lost_block=True)
        lines = insertions.shared_opening(our_lines, their_lines)
    body = _NoteMerge(lines, our_lines, their_lines, undoing).result()
    return MergedNote(frontmatter + body.text, overridden or body.conflict, body.lost_block)


@dataclass
class _Side:
    """One side's edits, with its rewrites taken apart into the lines that they remove and those that they bring."""

    name: Writer
    edits: Edits
    brings: defaultdict[int, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    guessed: set[int] = field(default_factory=set)  # lines that pair with a new one only by their position
    rewrote: set[int] = field(default_factory=set)

    def written(self) -> set[int]:
        """The base's lines that this side put other text in place of."""
        reworded = (at for at, line in self.edits.changed.items() if line is not None)
        return {*reworded, *(at for rewrite in self.edits.rewrites for at in rewrite.old)}


class _NoteMerge:
    def __init__(self, base: list[bytes], ours: list[bytes], theirs: list[bytes], undoing: bool) -> None:
        self._base, self._undoing = base, undoing
        self._ours, self._theirs = _Side("ours", edits_of(base, ours)), _Side("theirs", edits_of(base, theirs))
        self._conflict = self._lost_block = False
        self._lines: list[bytes] = []
        self._writers: dict[int, Writer] = {}

    def result(self) -> MergedNote:
        self._settle_rewrites()
        self._settle_moves()
        self._keep_headers()
        sides, done = (self._theirs, self._ours), 0
        for at in sorted({at for side in sides for at in (*side.edits.changed, *side.edits.inserted, *side.brings)}):
            self._lines += self._base[done:at]
            self._insert(at)
            for side in sides:
                self._write(side, side.brings.get(at, []))
            if at < len(self._base):
                self._keep_or_change(at)
            done = at + 1
        lines, conflict = without_doubles(self._lines + self._base[done:], self._writers)
        return MergedNote(b"".join(lines), conflict or self._conflict, self._lost_block)

    @cached_property
    def _our_rewrites(self) -> dict[tuple[int, int], list[bytes]]:
        return {(each.old.start, each.old.stop): each.lines for each in self._ours.edits.rewrites}

    @cached_property
    def _in_base(self) -> set[bytes]:
        return set(self._base)

    def _settle_rewrites(self) -> None:
        """Two rewrites of one block cannot both stay, or be mixed. Ours stays, and theirs is left out whole.

        Theirs does stay if ours only deleted its lines, or reworded a few of many.
        """
        ours, theirs = self._ours, self._theirs
        written = ours.written()
        in_blocks = {at for each in ours.edits.rewrites if len(self._said(each.old)) > 1 for at in each.old}
        gone = written | ours.edits.changed.keys()
        taken = gone if self._undoing else written

        @cache
        def gives_way(scope: range, only_adds: bool) -> bool:
            said = self._said(scope)
            mostly = not said.isdisjoint(written) and len(said & gone) >= len(said) / (1 if only_adds else 2)
            return mostly or said <= taken or not said.isdisjoint(in_blocks)

        rewrites, theirs.edits.rewrites = theirs.edits.rewrites, []
        for rewrite in rewrites:
            garbled = rewrite.rewrapped and not gone.isdisjoint(self._said(rewrite.old))
            if not (garbled or gives_way(rewrite.scope, not rewrite.old)):
                theirs.edits.rewrites.append(rewrite)
                self._conflict |= bool(self._said(rewrite.old) & taken)
            elif self._is_lost(rewrite):
                self._conflict = True
                self._lost_block |= len(rewrite.lines) > 1 or not rewrite.old
        touched = [side.written() | side.edits.changed.keys() for side in (theirs, ours)]
        for side, by_other in zip((ours, theirs), touched, strict=True):
            for rewrite in side.edits.rewrites:
                self._take_apart(side, rewrite, contested=not by_other.isdisjoint(rewrite.old))

    def _said(self, indexes: range) -> set[int]:
        return {at for at in indexes if not is_filler(self._base[at])}

    def _is_lost(self, rewrite: Rewrite) -> bool:
        """Whether leaving their rewrite out loses anything. It does not if ours made the same one."""
        ours = self._our_rewrites.get((rewrite.old.start, rewrite.old.stop))
        return ours is None or not insertions.holds(ours, rewrite.lines)

    def _take_apart(self, side: _Side, rewrite: Rewrite, *, contested: bool) -> None:
        old, lines = rewrite.old, rewrite.lines
        side.rewrote.update(old)
        if contested and len(old) == len(lines) and not rewrite.rewrapped and side.edits.moved.keys().isdisjoint(old):
            side.edits.changed |= zip(old, lines, strict=True)
            side.guessed.update(old)
        else:
            side.edits.changed |= dict.fromkeys(old)
            side.brings[old.start] += lines

    def _settle_moves(self) -> None:
        """A line that moved is merged as if it had not, and then goes where it was moved to."""
        sides = (self._ours, self._theirs)
        swaps: dict[tuple[Writer, bytes], list[bytes]] = {}
        for at in self._ours.edits.moved.keys() | self._theirs.edits.moved.keys():
            moves = {side.name: side.edits.moved[at] for side in sides if at in side.edits.moved}
            ours, theirs = (
                moves[side.name].line if side.name in moves else side.edits.changed.get(at, self._base[at])
                for side in sides
            )
            apart = len({move.before for move in moves.values()}) > 1
            self._conflict |= None in (ours, theirs) or (apart and not syntax.row_key(self._base[at]))
            line = self._merged_line(at, ours, theirs) if ours and theirs else ours
            mover = "theirs" if "theirs" in moves and not apart else "ours"
            arriving = [line, *self._take_nested(at)] if line else []
            swaps |= {(name, move.line): arriving if name == mover else [] for name, move in moves.items()}
            self._ours.edits.changed[at] = self._theirs.edits.changed[at] = None
        for side in sides if swaps else ():
            for block in side.edits.inserted.values():
                block[:] = [new for old in block for new in swaps.get((side.name, old), [old])]

    def _take_nested(self, at: int) -> list[bytes]:
        """Take out the lines that were indented under this one by the side that did not move it."""
        for side in (self._ours, self._theirs):
            if side.edits.changed.get(at, b"") is not None and (block := side.edits.inserted.get(at + 1)):
                nested = insertions.nested_under(self._base[at], block)
                if set(nested).isdisjoint(move.line for move in side.edits.moved.values()):
                    del block[: len(nested)]
                    return nested
        return []

    def _keep_headers(self) -> None:
        """A table that one side deleted keeps its header for the rows that the other added to it."""
        for deleter, adder in permutations((self._ours, self._theirs)):
            added = [at for at, block in adder.edits.inserted.items() if block and syntax.row_key(block[0])]
            tables = syntax.tables(self._base) if added and deleter.edits.changed else {}
            for header in {tables[at - 1][:2] for at in added if at - 1 in tables}:
                if all(deleter.edits.changed.get(at, b"") is None and at not in deleter.rewrote for at in header):
                    for at in header if syntax.is_divider(self._base[header[-1]]) else ():
                        del deleter.edits.changed[at]

    def _insert(self, at: int) -> None:
        sides = (self._ours, self._theirs) if self._undoing else (self._theirs, self._ours)
        first, second = (side.edits.inserted.get(at, []) for side in sides)
        if not second or (first and insertions.holds(first, second)):
            self._write(sides[0], first)
        elif not first or insertions.holds(second, first):
            self._write(sides[1], second)
        else:
            for side, part in zip(cycle(sides), insertions.one_after_other(first, second, self._in_base)):
                self._write(side, part)

    def _keep_or_change(self, at: int) -> None:
        old = self._base[at]
        ours, theirs = (side.edits.changed.get(at, old) for side in (self._ours, self._theirs))
        if (line := self._merged_line(at, ours, theirs)) == old:
            self._lines.append(old)
        elif line is not None:
            self._write(self._ours if line == ours else self._theirs, [line])

    def _merged_line(self, at: int, ours: bytes | None, theirs: bytes | None) -> bytes | None:
        old = self._base[at]
        if old in (ours, theirs):
            return theirs if ours == old else ours
        if ours == theirs:
            self._conflict |= self._undoing and at in self._ours.rewrote and ours is None and not is_filler(old)
            return ours
        for restyled, other in ((theirs, ours), (ours, theirs)):
            if restyled and syntax.says_the_same(restyled, old):
                return other
        if ours and theirs and syntax.is_code(old) and (merged := merge_lines(old, ours, theirs)) is not None:
            return merged
        if not self._undoing:  # a line that is unlike the one that both removed is no rewording of it, but new text
            if ours is None and at in self._theirs.guessed and at not in self._ours.rewrote:
                return theirs
            if theirs is None and at in self._ours.guessed:
                return ours
        self._conflict |= not (is_filler(old) and is_filler(theirs or b""))
        return ours

    def _write(self, side: _Side, lines: list[bytes]) -> None:
        self._writers |= dict.fromkeys(range(len(self._lines), len(self._lines) + len(lines)), side.name)
        self._lines += lines
