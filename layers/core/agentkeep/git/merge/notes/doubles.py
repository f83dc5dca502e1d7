"""Keeping a merge from saying twice what each side says once: a long line, a task, or a table's key."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Literal

from agentkeep.git.merge.notes import syntax

Writer = Literal["ours", "theirs"]


def without_doubles(lines: list[bytes], writers: dict[int, Writer]) -> tuple[list[bytes], bool]:
    """The lines less their doubles, and whether one of theirs lost to ours. `writers` says who wrote the new ones.

    A line that the two put under different headings or items may mean two things, so that is a conflict too.
    """
    our_lines, their_lines = ({lines[at] for at in writers if writers[at] == side} for side in ("ours", "theirs"))
    if not (their_lines and any(line in their_lines or syntax.in_table(line) for line in our_lines)):
        return lines, False
    merged: list[bytes | None] = list(lines)
    tables, parents, conflict = syntax.tables(lines), list(_parents(lines)), False
    for ours, theirs in _doubles(lines, writers, tables, parents):
        table, our_table = tables.get(theirs), tables.get(ours)
        if merged[theirs] is None:
            continue
        if table and our_table and table != our_table and writers.get(table[0]) == writers.get(table[-1]) == "theirs":
            their_rows = syntax.without_filler(lines[table.start : table.stop])  # a whole second table, so it all goes
            conflict |= not set(their_rows) <= set(lines[our_table.start : our_table.stop])
            merged[table.start : table.stop] = [None] * len(table)
        else:
            same_place = table == our_table and parents[ours] == parents[theirs]
            merged[ours] = merged[theirs] = None
            merged[min(ours, theirs) if same_place else ours] = lines[ours]
            conflict |= lines[ours] != lines[theirs] or not same_place
    return [line for line in merged if line is not None], conflict


def _parents(lines: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """For each line its heading, and the line that it is indented under."""
    above = b""
    for heading, line in syntax.under_headings(lines):
        nested = line[:1].isspace()
        above = above if nested else line
        yield heading, above if nested else b""


def _doubles(
    lines: list[bytes], writers: dict[int, Writer], tables: dict[int, range], parents: list[tuple[bytes, bytes]]
) -> Iterator[tuple[int, int]]:
    """The indexes of our line and of theirs. A first cell is no key if it is a date, or if older ones repeat."""
    older = Counter((table, syntax.row_key(lines[at])) for at, table in tables.items() if at not in writers)
    keyless = {table for (table, key), count in older.items() if key and count > 1}
    places: dict[Hashable, list[int]] = defaultdict(list)
    for at, line in enumerate(lines):
        if key := syntax.row_key(line):
            places[parents[at], line if tables[at] in keyless or syntax.is_dated(line) else key].append(at)
        elif syntax.is_long(line):
            places[line].append(at)
        elif syntax.is_task(line):
            places[parents[at], line].append(at)
    for found in places.values():
        by_writer = {writers.get(at): at for at in found}
        if len(found) == 2 and by_writer.keys() == {"ours", "theirs"}:
            yield by_writer["ours"], by_writer["theirs"]
