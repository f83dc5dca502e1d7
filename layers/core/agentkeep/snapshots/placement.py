"""Finding a pack's blobs after clean-up may have copied them into another object, their *holder*."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

Extent = tuple[int, int, int]
"""A run of blobs: its offset in the pack as first written, its length, and its offset in the object that has it now."""


class Placement(NamedTuple):
    """The object that holds a pack: all of it, or only the sorted `extents` that clean-up kept."""

    holder: str
    extents: Sequence[Extent] | None = None

    def find(self, offset: int, length: int) -> int | None:
        """Where a range of the pack starts in the holder; None if it was dropped."""
        if self.extents is None:
            return offset
        index = bisect_right(self.extents, offset, key=lambda extent: extent[0]) - 1
        if index < 0:
            return None
        start, kept, moved_to = self.extents[index]
        return moved_to + offset - start if offset + length <= start + kept else None


class PackSource(Protocol):
    """Where a reader gets one workspace's packs. Both methods are called from several threads."""

    def locate(self, packs: Sequence[str]) -> Mapping[str, Placement]:
        """The current placement of each pack."""

    def fetch(self, holder: str, start: int, length: int) -> bytes | None:
        """A range of an object, cut short at its end; None if the object is gone."""
