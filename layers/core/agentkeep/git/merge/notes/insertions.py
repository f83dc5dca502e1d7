"""What becomes of two blocks that were inserted at one place, or of two files that were created under one name."""

from collections.abc import Collection
from itertools import takewhile

from agentkeep.git.merge.notes import syntax
from agentkeep.git.merge.notes.syntax import is_filler, kind, without_filler

Block = list[bytes]

_COPIED_LINES = 4


def holds(outer: Block, inner: Block) -> bool:
    """Whether `outer` has all that `inner` says, in order and under the same headings."""
    if not all(map(is_filler, set(inner).difference(outer))):
        return False
    if outer[: len(inner)] == inner:
        return True
    remaining = syntax.under_headings(outer)
    return all(each in remaining for each in syntax.under_headings(inner) if not is_filler(each[1]))


def share_structure(first: Block, second: Block) -> bool:
    """Whether two new files have a heading below their first line or a table's key in common, as one template gives.

    Under a date for a title, they are two parts of one day's log.
    """
    return not syntax.is_dated(first[0]) and bool((own := _structure(first)) and own & _structure(second))


def shared_opening(first: Block, second: Block) -> Block:
    """What two new files have once: a first line with the filler after it, and in a day's log the next headings too.

    If they begin with more than a title and one entry in common, one was copied from the other, and it is all of that.
    """
    shared = _common_start(first, second)
    if len(without_filler(shared)) >= _COPIED_LINES:
        return shared
    is_daily = bool(shared) and syntax.is_dated(shared[0])
    return shared[:1] + list(
        takewhile(lambda line: is_filler(line) or (is_daily and kind(line) == "heading"), shared[1:])
    )


def one_after_other(first: Block, second: Block, base: Collection[bytes]) -> list[Block]:
    """Two blocks, less what both have, as parts that come from `first` and `second` in turn.

    Each stays whole, unless that would change what the other's lines belong to: rows and indented lines go right after
    the table or item that they carry on, and lines with no heading of their own go before the other's new section.
    """
    shared = _common_start(first, second)
    header = next((at + 1 for at, line in enumerate(shared) if syntax.is_divider(line)), 0)
    second = second[header:] if header else _without_entries_of(first, second, base)
    first_end, second_end = header + _carrying_on(first[header:]), _carrying_on(second)
    section = (
        len(first) if not base or any(map(syntax.heading_level, second)) else max(first_end, _first_section(first))
    )
    return [first[:first_end], second[:second_end], first[first_end:section], second[second_end:], first[section:]]


def nested_under(line: bytes, block: Block) -> Block:
    """The lines at the start of the block that are indented under `line`."""
    return list(takewhile(lambda each: syntax.indent(each) > syntax.indent(line), block))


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


def _carrying_on(block: Block) -> int:
    """How many lines at the start are indented, or are rows of a table that began above."""
    rows = list(takewhile(syntax.in_table, block))
    return 0 if any(map(syntax.is_divider, rows)) else len(rows or nested_under(b"", block))


def _first_section(block: Block) -> int:
    """Where the block's first section starts, with the filler above its heading; or the block's end."""
    start = next((at for at, line in enumerate(block) if syntax.heading_level(line)), None)
    return len(block) if start is None else start - len(list(takewhile(is_filler, reversed(block[:start]))))


def _without_entries_of(first: Block, second: Block, base: Collection[bytes]) -> Block:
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
