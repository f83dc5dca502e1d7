"""What becomes of two blocks that were inserted at one place, or of two files that were created under one name."""

from collections.abc import Container
from itertools import takewhile

from agentkeep.git.merge.notes import syntax
from agentkeep.git.merge.notes.syntax import is_filler, kind, without_filler

Block = list[bytes]


def holds(outer: Block, inner: Block) -> bool:
    """Whether `outer` has all that `inner` says, in order and under the same headings."""
    if not set(without_filler(set(inner))) <= set(outer):
        return False
    if outer[: len(inner)] == inner:
        return True
    remaining = syntax.under_headings(outer)
    return all(each in remaining for each in syntax.under_headings(inner) if not is_filler(each[1]))


def share_structure(first: Block, second: Block) -> bool:
    """Whether two new files have a heading below their first line or a table's key in common, as one template gives."""
    return not _structure(first).isdisjoint(_structure(second))


def without_shared_title(first: Block, second: Block) -> Block:
    """`second` less its first line, and the filler after it, as far as `first` begins alike."""
    shared = _common_start(first, second)
    if any(map(syntax.is_divider, shared)) and not without_filler(shared)[2:]:
        return second  # the title and a table's header go together
    return second[len(shared[:1]) + len(list(takewhile(is_filler, shared[1:]))) :]


def one_after_other(first: Block, second: Block, base: Container[bytes]) -> tuple[Block, Block, Block, Block]:
    """Two blocks, each whole, less what both have. The parts are of `first`, `second`, `first` and `second`.

    Rows that carry a table on come before anything else, or they would be cut off from it.
    """
    shared = _common_start(first, second)
    header = next((at + 1 for at, line in enumerate(shared) if syntax.is_divider(line)), 0)
    second = second[header:] if header else _without_entries_of(first, second, base)
    first_rows, second_rows = header + _leading_rows(first[header:]), _leading_rows(second)
    return first[:first_rows], second[:second_rows], first[first_rows:], second[second_rows:]


def _structure(lines: Block) -> set[tuple[bytes, bytes | None]]:
    """A date makes a heading or a row an entry of a log, and two entries may have one date."""
    found = set[tuple[bytes, bytes | None]]()
    headers = {at - 1 for at, line in enumerate(lines) if syntax.is_divider(line)}
    for at, (heading, line) in enumerate(syntax.under_headings(lines)):
        if at and at not in headers and (line == heading or syntax.row_key(line)) and not syntax.is_dated(line):
            found.add((heading, syntax.row_key(line)))
    return found


def _common_start(first: Block, second: Block) -> Block:
    return [line for line, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))]


def _leading_rows(block: Block) -> int:
    """How many rows open the block, unless they are a table of their own."""
    rows = list(takewhile(syntax.in_table, block))
    return 0 if any(map(syntax.is_divider, rows)) else len(rows)


def _without_entries_of(first: Block, second: Block, base: Container[bytes]) -> Block:
    """`second` less the sections that `first` has too, and less the entries of `first` that it begins with."""
    if set(first).isdisjoint(without_filler(set(second))):
        return second
    known = {tuple(without_filler(entry)) for entry in _entries(first)}
    kept, begun = [], False
    for entry in _entries(second):
        said = tuple(without_filler(entry))
        if said and said in known and said[0] not in base and (not begun or kind(said[0]) == "heading"):
            continue
        kept += entry
        begun |= bool(said)
    return kept


def _entries(block: Block) -> list[Block]:
    """Each section; and above the first heading, each line with what is indented under it."""
    entries: list[Block] = [[]]
    for heading, line in syntax.under_headings(block):
        if line == heading or not (heading or is_filler(line) or line[:1].isspace()):
            entries.append([])
        entries[-1].append(line)
    return entries
