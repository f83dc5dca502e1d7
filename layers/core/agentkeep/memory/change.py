"""A change to a memory: what a caller asks to have saved, and how that is to be merged."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from agentkeep.git.merge.file import Strategy
from agentkeep.git.merge.rebase import rebased
from agentkeep.git.merge.tree import Clash, Policy, Settled, saver_wins
from agentkeep.git.objects import WritableStore
from agentkeep.memory.files import Contents
from agentkeep.memory.memory import Memory
from agentkeep.mirror.clone import Clone


@dataclass(frozen=True)
class Change:
    """What the caller did to the files that it had at `base`. It wins every conflict; a subclass may stop instead.

    `key` is the same each time that it is sent. A null `base` asks to overwrite, unless the caller really started
    `from_empty`. `saved_in` are commits that saved an earlier state of this same change, oldest first.
    """

    base: str | None
    files: Contents
    message: str | None = None
    run: str | None = None
    key: str | None = None
    if_unchanged: bool = False
    from_empty: bool = False
    saved_in: Sequence[str] = ()

    limits_patch: ClassVar[bool] = True

    @property
    def trailers(self) -> dict[str, str]:
        """Further trailers of its commit."""
        return {}

    def digest(self, *scope: str) -> str:
        """A hash of the base and the files, within `scope`."""
        files = {path: None if data is None else hashlib.sha256(data).hexdigest() for path, data in self.files.items()}
        return hashlib.sha256(json.dumps([*scope, self.base, files], sort_keys=True).encode()).hexdigest()

    def strategy(self, memory: Memory) -> Strategy:
        return memory.config.merge if self.base or self.from_empty else "ours"

    def policy(self, memory: Memory, clone: Clone, head: str | None) -> Policy:
        """What to do with a file that others have changed too, on the way to `head`."""
        merge = saver_wins(self.strategy(memory))

        def policy(store: WritableStore, clash: Clash) -> Settled:
            at_once = merge(store, clash)
            if self.is_doubtful(clash, at_once):
                return rebased(store, merge, clash, memory.in_branch(clash.path), self.base, head)
            return at_once

        return policy

    def is_doubtful(self, clash: Clash, settled: Settled) -> bool:
        """Whether a closer look, commit by commit, could keep more than this merge does."""
        return settled.lost_block

    def why_needless(self, memory: Memory, clone: Clone, head: str | None) -> str | None:
        """A sentence, if `head` has had this change already and merging it again would do harm."""
        return None

    def check_conflicts(self, paths: Sequence[str]) -> None:
        """Raise unless this change may override what others wrote in `paths`."""
