"""The three-way merge of one file: which rule applies to which kind of file.

"Ours" is the side that is saving, and wins every true conflict. A caller that would rather stop, or keep both
versions, looks at `overridden`. None is a file that does not exist.
"""

from dataclasses import dataclass, field
from typing import Literal

from agentkeep.git.diff.lines import is_binary
from agentkeep.git.merge import endings, rows
from agentkeep.git.merge.json import emptied, is_json, merge_by_key
from agentkeep.git.merge.lines import merge_lines, merge_lines_favouring_ours
from agentkeep.git.merge.notes.combine import merge_notes
from agentkeep.rules.file_kinds import NOTES, ROWS, TABLES

Strategy = Literal["keep-both", "ours", "undo"]
"""`keep-both` and `ours` are a memory's choices. `undo` is `keep-both` where ours takes an earlier change back."""


@dataclass(frozen=True)
class Merged:
    content: bytes | None
    overridden: bool = False  # the two sides truly conflict, and ours won
    lost_block: bool = field(default=False, compare=False)  # several of their lines lost together


def keeps_both_appends(path: str, strategy: Strategy) -> bool:
    """Whether `merge_file` must see this file even when both sides made the very same change to it."""
    return strategy != "undo" and path.lower().endswith(".jsonl" if strategy == "ours" else ROWS)


def merge_file(path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None, strategy: Strategy) -> Merged:
    """Merge notes by paired lines, logs by row, JSON by key, other text as git does, and binary files not at all.

    Two writers who append the same row to a log have appended two rows, and both are kept. So a caller that merges
    trees may skip a file or a folder that one side left alone, but NOT one that is equal on both sides (see
    `keeps_both_appends`), and must never merge one change twice.
    """
    if base in (ours, theirs):
        return Merged(theirs if ours == base else ours)
    name, binary = path.lower(), any(map(is_binary, (base, ours, theirs)))
    if ours == theirs and (binary or not keeps_both_appends(path, strategy)):
        return Merged(ours)
    if binary or (strategy != "ours" and name.endswith(".txt") and _are_two_values(base, ours, theirs)):
        return Merged(ours, overridden=True)
    if name.endswith(".jsonl" if strategy == "ours" else ROWS + NOTES):
        # Deleting such a file drops the lines that the deleter saw, and not those that were added meanwhile.
        merged = _merge_entries(name, base or b"", ours or b"", theirs or b"", strategy)
        nothing_left = not (merged.content and (strategy == "ours" or merged.content.strip()))
        return Merged(None, merged.overridden) if nothing_left and None in (ours, theirs) else merged
    if ours is None and base and theirs and strategy == "undo" and name.endswith(".json") and (empty := emptied(base)):
        merged = _merge_text(name, base, empty, theirs, strategy)  # so that what was added since stays
        return Merged(None, merged.overridden) if merged.content == empty else merged
    if ours is None or theirs is None:
        return Merged(ours, overridden=True)
    return _merge_text(name, base or b"", ours, theirs, strategy)


def merge_cleanly(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> Merged | None:
    """Merge as plain `git merge` does, whatever the kind of file. None is a conflict."""
    if ours == base:
        return Merged(theirs)
    if theirs in (base, ours):
        return Merged(ours)
    if ours is None or theirs is None or any(map(is_binary, (base, ours, theirs))):
        return None
    content = merge_lines(base or b"", ours, theirs)
    return None if content is None else Merged(content)


def _are_two_values(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bool:
    """Whether both created the file with one line, such as the last id that each has seen, and not the same one."""
    values = {endings.plain(side) for side in (ours, theirs) if side}
    return base is None and len(values) == 2 and all(value.count(b"\n") == 1 for value in values)


def _merge_entries(name: str, base: bytes, ours: bytes, theirs: bytes, strategy: Strategy) -> Merged:
    if strategy == "ours":
        return Merged(*rows.merge_jsonl(base, ours, theirs))
    versions, undoing = map(endings.plain, (base, ours, theirs)), strategy == "undo"
    if name.endswith(NOTES):
        text, *verdict = merge_notes(*versions, undoing=undoing)
    else:
        text, *verdict = rows.merge_log(*versions, table=name.endswith(TABLES), undoing=undoing)
    return Merged(endings.restored(text, base, ours, theirs), *verdict)


def _merge_text(name: str, base: bytes, ours: bytes, theirs: bytes, strategy: Strategy) -> Merged:
    content, overridden = merge_lines_favouring_ours(base, ours, theirs)
    if name.endswith(".json") and (merge_lines(base, ours, theirs) is None or not is_json(content)):
        if by_key := merge_by_key(base, ours, theirs, arrays=strategy != "ours", undoing=strategy == "undo"):
            return Merged(*by_key)
        if is_json(ours) and not is_json(content):
            return Merged(ours, overridden=True)
    return Merged(content, overridden)
