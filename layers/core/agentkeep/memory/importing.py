"""Bringing in notes that a user already has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from agentkeep.errors import Conflict
from agentkeep.git import trees
from agentkeep.git.merge import endings, rows
from agentkeep.git.merge.file import Strategy, keeps_both_appends
from agentkeep.git.merge.tree import Clash, Policy, Settled
from agentkeep.git.objects import FILE, TreeEntry, WritableStore, printable
from agentkeep.memory.change import Change
from agentkeep.memory.memory import Memory
from agentkeep.rules.file_kinds import TABLES
from agentkeep.rules.paths import shown
from agentkeep.wording import some_of

_PATHS_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class NotesImport(Change):
    """Files that were written without sight of the memory. Unless it has `force`, a conflict stops it."""

    force: bool

    limits_patch: ClassVar[bool] = False

    def strategy(self, memory: Memory) -> Strategy:
        return "keep-both"

    def policy(self, memory: Memory, head: str | None) -> Policy:
        """Rows that the memory has too are taken to come from an earlier import, so a second one doubles nothing."""
        keep_both = super().policy(memory, head)

        def policy(store: WritableStore, clash: Clash) -> Settled:
            if keeps_both_appends(clash.path, "keep-both"):
                ours, theirs = (trees.content_of(store, side) or b"" for side in (clash.ours, clash.theirs))
                clash = clash._replace(base=TreeEntry(FILE, store.add_blob(_shared_rows(clash.path, ours, theirs))))
            return keep_both(store, clash)

        return policy

    def check_conflicts(self, paths: Sequence[str]) -> None:
        if paths and not self.force:
            raise Conflict(
                f"The memory has other versions of {some_of(paths, _PATHS_NAMED, shown)}, which do not merge with "
                "yours. Nothing was imported. Rename yours, or force the import (--force), which lets yours win.",
                code="import_conflict",
                paths=[printable(path) for path in paths],
            )


def _shared_rows(path: str, ours: bytes, theirs: bytes) -> bytes:
    if ours == theirs:
        return ours
    our_rows, their_rows = (
        rows.rows_of(endings.plain(side), table=path.lower().endswith(TABLES)) for side in (ours, theirs)
    )
    left, shared = Counter(our_rows), []
    for row in their_rows:
        if left[row]:
            left[row] -= 1
            shared.append(row)
    return b"".join(shared)
