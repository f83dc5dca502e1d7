"""Keeping a merge from saying twice what each side says once: a long line, or a table's key."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Literal

from agentkeep.git.merge.notes import syntax

Writer = Literal["ours", "theirs"]


def without_doubles(lines: list[bytes], writers: dict[int, Writer]) -> tuple[list[bytes], bool]:
    """The lines less their doubles, and whether a row of theirs lost to ours. `writers` says who wrote the new ones."""
    our_lines = (lines[at] for at, writer in writers.items() if writer == "ours")
    if "theirs" not in writers.values() or not any(syntax.is_long(line) or syntax.row_key(line) for line in our_lines):
        return lines, False
    merged: list[bytes | None] = list(lines)
    tables, conflict = _tables(lines), False
    for ours, theirs in _doubles(lines, writers):
        table, our_table = tables.get(theirs), tables.get(ours)
        if merged[theirs] is None:
            continue
        if table and our_table and table != our_table and writers.get(table[0]) == writers.get(table[-1]) == "theirs":
            their_rows = syntax.without_filler(lines[table.start : table.stop])  # a whole second table, so it all goes
            conflict |= not set(their_rows) <= set(lines[our_table.start : our_table.stop])
            merged[table.start : table.stop] = [None] * len(table)
        else:
            stays = min(ours, theirs) if table == our_table else ours
            merged[ours] = merged[theirs] = None
            merged[stays] = lines[ours]
            conflict |= lines[ours] != lines[theirs]
    return [line for line in merged if line is not None], conflict


def _doubles(lines: list[bytes], writers: dict[int, Writer]) -> Iterator[tuple[int, int]]:
    """The indexes of our line and of theirs. A key counts within its section, and only where keys do not repeat."""
    places: dict[Hashable, list[int]] = defaultdict(list)
    for at, (heading, line) in enumerate(syntax.under_headings(lines)):
        if key := syntax.row_key(line):
            places[heading, line if syntax.is_dated(line) else key].append(at)
        elif syntax.is_long(line):
            places[line].append(at)
    for found in places.values():
        by_writer = {writers.get(at): at for at in found}
        if len(found) == 2 and by_writer.keys() == {"ours", "theirs"}:
            yield by_writer["ours"], by_writer["theirs"]


def _tables(lines: list[bytes]) -> dict[int, range]:
    """For the index of each row, the indexes of its table."""
    tables: dict[int, range] = {}
    start = 0
    for at, line in enumerate([*lines, b""]):
        if not syntax.in_table(line):
            tables |= dict.fromkeys(range(start, at), range(start, at))
            start = at + 1
    return tables
