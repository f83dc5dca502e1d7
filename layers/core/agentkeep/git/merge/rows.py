"""The merge of logs and tables, row by row.

Rows stand alone, so unlike lines of prose they conflict only when both sides change the same one. Git's own choices
do not fit: "ours" drops the rows that others appended, and "union" folds two equal appended rows into one.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from agentkeep.git.diff.lines import Hunk, hunks, split_lines

_DELETED = b""
# A field is quoted only if its closing quote ends it. So a stray quote, as in 5" disk, joins no two rows.
_TABLE_ROW = re.compile(rb'(?:(?<![^,;\t\n])"(?:[^"]++|"")*+"(?=[,;\t\n])|[^\n])*+\n')
_FIELD_END = re.compile(rb"[,;\t\n]")


@dataclass
class _RowChanges:
    """What one side did, by index in the base. Rows inserted at the base's length were appended."""

    replaced: dict[int, bytes] = field(default_factory=dict)
    inserted: dict[int, list[bytes]] = field(default_factory=dict)


def merge_rows(
    base: list[bytes], ours: list[bytes], theirs: list[bytes], *, undoing: bool = False, keyed: bool = False
) -> tuple[list[bytes], bool]:
    """The merged rows, and whether a change of theirs lost to one of ours.

    Their new rows go before ours, unless ours is `undoing` a change, and so brings older rows back. The rows
    of a `keyed` table are known by their first field, where that tells them apart.
    """
    our, their = _changes(base, ours, keyed), _changes(base, theirs, keyed)
    first, second = (our.inserted, their.inserted) if undoing else (their.inserted, our.inserted)
    # A log that keeps its last N rows can turn over completely, and its new rows are no edits of those we trimmed.
    turned_over = len(their.replaced) == len(base) > len(our.replaced) and not undoing

    merged: list[bytes] = []
    overridden, done = False, 0
    for index in sorted({*our.replaced, *their.replaced, *first, *second} - {len(base)}):
        early, late = first.get(index, []), second.get(index, [])
        merged += base[done:index] + (early if early == late else early + late)
        row, done = base[index], index + 1
        our_row, their_row = our.replaced.get(index, row), their.replaced.get(index, row)
        if our_row == row or (our_row == _DELETED and turned_over):
            merged.append(their_row)
        else:
            merged.append(our_row)
            overridden |= their_row not in (row, our_row)
    merged += base[done:] + first.get(len(base), []) + second.get(len(base), [])
    return [row for row in merged if row != _DELETED], overridden


def merge_log(base: bytes, ours: bytes, theirs: bytes, *, table: bool, undoing: bool) -> tuple[bytes, bool]:
    """Merge texts whose lines all end in LF. A `table` has a header, and quoted fields that may hold line breaks."""
    before, our_rows, their_rows = (rows_of(text, table=table) for text in (base, ours, theirs))
    header = []
    if table and not before and our_rows[:1] == their_rows[:1]:
        before = our_rows[:1]
    elif table and not (our_rows and their_rows) and before[:1] == (our_rows or their_rows)[:1]:
        header = before[:1]  # one side removed the whole table, and the other's new rows still need it
    merged, overridden = merge_rows(before, our_rows, their_rows, undoing=undoing, keyed=table)
    if table and overridden:
        merged = _without_moved(before, our_rows, merged)
    return b"".join(header + merged if merged else []), overridden


def rows_of(text: bytes, *, table: bool) -> list[bytes]:
    return _TABLE_ROW.findall(text) if table and b'"' in text else split_lines(text)


def merge_jsonl(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """The rule of `merge: ours`, in which a row with another line ending is another row."""
    usual_ending = _ending(ours) or _ending(theirs) or _ending(base) or b"\n"
    merged, overridden = merge_rows(*(_rows(content, usual_ending) for content in (base, ours, theirs)))
    content = b"".join(merged)
    if all(side and not side.endswith(b"\n") for side in (ours, theirs)):
        content = content.removesuffix(_ending(content))  # these writers put the line break before each row
    return content, overridden


def _ending(content: bytes) -> bytes:
    """The last line break in the file, if it has one."""
    before, newline, _ = content.rpartition(b"\n")
    return b"\r\n" if before.endswith(b"\r") else newline


def _rows(content: bytes, usual_ending: bytes) -> list[bytes]:
    if content and not content.endswith(b"\n"):
        content += _ending(content) or usual_ending
    return split_lines(content)


def _changes(base: list[bytes], side: list[bytes], keyed: bool) -> _RowChanges:
    if side[: len(base)] == base:
        return _RowChanges(inserted={len(base): side[len(base) :]})
    edits = hunks(base, side)
    dropped = sum(len(old) for old, _ in edits)
    kept = len(base) - dropped
    if kept and side[:kept] == base[dropped:]:
        # Among equal rows a diff can put the new ones anywhere. Prefer the likely story: trimmed, then appended to.
        return _RowChanges(dict.fromkeys(range(dropped), _DELETED), {len(base): side[kept:]})

    changes = _RowChanges()
    for old, new in _by_key(base, side, edits) if keyed else edits:
        rows = side[new.start : new.stop]
        # With fewer rows than before, nothing says which became which. Calling them new errs towards keeping them.
        edited = rows[: len(old)] if len(rows) >= len(old) else []
        changes.replaced |= dict.fromkeys(old, _DELETED) | dict(zip(old, edited, strict=False))
        changes.inserted.setdefault(old.stop, []).extend(rows[len(edited) :])
    return changes


def _key(row: bytes) -> bytes:
    return _FIELD_END.split(row, 1)[0]


def _without_moved(base: list[bytes], ours: list[bytes], merged: list[bytes]) -> list[bytes]:
    """A row that theirs moved and ours changed would be there twice, once as it was."""
    counts, our_rows = Counter(map(_key, base)), set(ours)
    changed = {_key(row) for row in our_rows.difference(base)}
    stale = {row for row in base if counts[_key(row)] == 1 and _key(row) in changed} - our_rows
    return [row for row in merged if row not in stale]


def _by_key(base: list[bytes], side: list[bytes], edits: list[Hunk]) -> Iterator[Hunk]:
    """The hunks, cut so that a changed row and the one that has its key are a hunk of their own."""
    old_keys, new_keys = (list(map(_key, rows)) for rows in (base, side))
    old_at = {key: at for at, key in enumerate(old_keys)}
    usable = len(old_at) == len(base) and len(set(new_keys)) == len(side)
    for old, new in edits:
        for after in new if usable else ():
            if (before := old_at.get(new_keys[after], -1)) in old:
                yield Hunk(range(old.start, before), range(new.start, after))
                yield Hunk(range(before, before + 1), range(after, after + 1))
                old, new = range(before + 1, old.stop), range(after + 1, new.stop)
        yield Hunk(old, new)
