"""Three-way merges of one file. None is a file that does not exist; "ours" is the side that is saving."""

from collections import Counter
from dataclasses import dataclass

from agentkeep.git.diff.lines import is_binary
from agentkeep.git.merge.json import is_json, merge_by_key
from agentkeep.git.merge.lines import Region, merge_lines, regions
from agentkeep.git.merge.rows import merge_rows


@dataclass(frozen=True)
class Merged:
    content: bytes | None
    overridden: bool = False  # some change of theirs is missing from `content`


def keeps_both_appends(path: str) -> bool:
    """Whether `merge_file` must see this file even when both sides made the very same change to it."""
    return path.lower().endswith(".jsonl")


def merge_file(path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> Merged:
    """Merge so that ours wins every conflict: by row for `.jsonl`, by line for text, and whole for binary files.

    Two writers who append the same row to a `.jsonl` file have appended two rows, and both are kept. So a caller
    that merges trees may skip a file or a folder that one side left alone, but NOT one that is equal on both sides
    (see `keeps_both_appends`), and must never merge one change twice.
    """
    if ours == base:
        return Merged(theirs)
    if theirs == base:
        return Merged(ours)
    binary = any(map(is_binary, (base, ours, theirs)))
    if keeps_both_appends(path) and not binary:
        # Deleting a log drops the rows that the deleter saw, and not those that were appended meanwhile.
        rows, overridden = merge_rows(base or b"", ours or b"", theirs or b"")
        return Merged(None if not rows and None in (ours, theirs) else rows, overridden)
    if ours == theirs:
        return Merged(ours)
    if ours is None or theirs is None or binary:
        return Merged(ours, overridden=True)
    return _merge_text(path, base or b"", ours, theirs)


def merge_cleanly(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> Merged | None:
    """Merge as plain `git merge` does, for callers that stop and ask. None is a conflict."""
    if ours == base:
        return Merged(theirs)
    if theirs in (base, ours):
        return Merged(ours)
    if ours is None or theirs is None or any(map(is_binary, (base, ours, theirs))):
        return None
    content = merge_lines(base or b"", ours, theirs)
    return None if content is None else Merged(content)


def _merge_text(path: str, base: bytes, ours: bytes, theirs: bytes) -> Merged:
    parts = list(regions(base, ours, theirs))
    content = b"".join(line for region in parts for line in region.favouring_ours)
    conflicts = [region for region in parts if region.conflicts]
    if path.lower().endswith(".json") and (conflicts or not is_json(content)):
        if by_key := merge_by_key(base, ours, theirs):
            return Merged(*by_key)
        if is_json(ours) and not is_json(content):
            return Merged(ours, overridden=True)
    return Merged(content, overridden=not all(map(_ours_includes_theirs, conflicts)))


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
