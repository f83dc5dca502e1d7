"""The merge of a `.jsonl` file.

Rows stand alone, so unlike lines of prose they conflict only when both sides change the same one. Git's own choices
do not fit: "ours" drops the rows that others appended, and "union" folds two equal appended rows into one.
"""

from dataclasses import dataclass, field

from agentkeep.git.diff.lines import hunks, split_lines

_DELETED = b""


@dataclass
class _RowChanges:
    """What one side did, by index in the base. Rows inserted at the base's length were appended."""

    replaced: dict[int, bytes] = field(default_factory=dict)
    inserted: dict[int, list[bytes]] = field(default_factory=dict)


def merge_rows(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """The merged file, with their appended rows before ours, and whether a change of theirs lost to one of ours."""
    usual_ending = _ending(ours) or _ending(theirs) or _ending(base) or b"\n"
    base_rows, our_rows, their_rows = (_rows(content, usual_ending) for content in (base, ours, theirs))
    our, their = _changes(base_rows, our_rows), _changes(base_rows, their_rows)
    # A log that keeps its last N rows can turn over completely, and its new rows are no edits of those we trimmed.
    turned_over = len(their.replaced) == len(base_rows) > len(our.replaced)

    merged: list[bytes] = []
    overridden = False
    for index, row in enumerate(base_rows):
        our_insert, their_insert = our.inserted.get(index, []), their.inserted.get(index, [])
        merged += our_insert if our_insert == their_insert else their_insert + our_insert
        our_row, their_row = our.replaced.get(index, row), their.replaced.get(index, row)
        if our_row == row or (our_row == _DELETED and turned_over):
            merged.append(their_row)
        else:
            merged.append(our_row)
            overridden |= their_row not in (row, our_row)
    merged += their.inserted.get(len(base_rows), []) + our.inserted.get(len(base_rows), [])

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


def _changes(base: list[bytes], side: list[bytes]) -> _RowChanges:
    if side[: len(base)] == base:
        return _RowChanges(inserted={len(base): side[len(base) :]})
    edits = hunks(base, side)
    dropped = sum(len(old) for old, _ in edits)
    kept = len(base) - dropped
    if kept and side[:kept] == base[dropped:]:
        # Among equal rows a diff can put the new ones anywhere. Prefer the likely story: trimmed, then appended to.
        return _RowChanges(dict.fromkeys(range(dropped), _DELETED), {len(base): side[kept:]})

    changes = _RowChanges()
    for old, new in edits:
        rows = side[new.start : new.stop]
        # With fewer rows than before, nothing says which became which. Calling them new errs towards keeping them.
        edited = rows[: len(old)] if len(rows) >= len(old) else []
        changes.replaced |= dict.fromkeys(old, _DELETED) | dict(zip(old, edited, strict=False))
        changes.inserted[old.stop] = rows[len(edited) :]
    return changes
