"""Marks on the folders that never held still while they were saved, so that their files may not belong together.

The marks are in a snapshot's record, and not in its listings. Later snapshots inherit them, along with the files.
"""

from collections.abc import Iterable

from agentkeep.snapshots.entries import is_under

TOP = "."
"""The mark of the top folder. Any other's is its path."""
MAX_MARKS = 20
_MOST_CHARACTERS = 1000


def bounded(marks: Iterable[str]) -> list[str]:
    """The marks in order. While there are too many for a record, the deepest give way to the folders above them."""
    kept = set(marks)
    while len(kept) > MAX_MARKS or sum(map(len, kept)) > _MOST_CHARACTERS:
        depth = max(mark.count("/") for mark in kept)
        kept = {(mark.rpartition("/")[0] or TOP) if mark.count("/") == depth else mark for mark in kept}
    return sorted(kept)


def folder_of(mark: str) -> str:
    return "" if mark == TOP else mark


def overlaps(mark: str, others: Iterable[str]) -> bool:
    """Whether a folder is one of some others, or lies above or below one."""
    folder = folder_of(mark)
    return any(is_under(folder, other) or is_under(other, folder) for other in map(folder_of, others))
