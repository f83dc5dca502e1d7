"""What people have done to an agent's branches since its last sync: pushed, squashed, deleted or rewritten them."""

from collections.abc import Callable
from functools import cached_property

from agentkeep.git.history import is_ancestor, merge_base
from agentkeep.git.merge import bases
from agentkeep.git.merge.tree import Side
from agentkeep.git.objects import Author
from agentkeep.mirror.clone import Clone
from agentkeep.mirror.record import Mirror
from agentkeep.sync.binding import Binding
from agentkeep.sync.engine.commits import BranchBuilder, same_project


class Upstream:
    """The host's branches as they were last fetched, compared with the agent's head.

    `tips` are those that the head lacks, with their branches: its own first, and then the source. `dropped` is where
    the source was, if it has been rewritten since. `squashed` is the agent's newest commit that a new squash or rebase
    has merged.
    """

    def __init__(self, clone: Clone, binding: Binding, mirror: Mirror, author: Author) -> None:
        self._clone, self._binding, self._mirror = clone, binding, mirror
        was, source = binding.agreed.source, mirror.source_head
        self.dropped = was if was and source and not is_ancestor(clone, was, source) else None
        self.tips = self._unmerged()
        self.squashed = None
        if source in self.tips and source and mirror.head and not self.dropped:
            known = [commit for commit in (was, binding.agreed.squashed) if commit and commit in clone]
            self.squashed = bases.squashed(clone, [mirror.head, mirror.tip], source, known, author)

    @cached_property
    def purged(self) -> bool:
        """Whether the source was rewritten, and not replaced by another project."""
        source = self._mirror.source_head
        return bool(self.dropped and source and same_project(self._clone, self.dropped, source))

    @cached_property
    def breaks_history(self) -> bool:
        """Whether the host may have lost commits that the agent's head descends from."""
        head = self._mirror.head
        unrelated = head is not None and any(merge_base(self._clone, head, tip) is None for tip in self.tips)
        return self._mirror.halted or self.dropped is not None or unrelated

    def merge_into(self, builder: BranchBuilder, side_for: Callable[[str], Side]) -> None:
        for tip, branch in self.tips.items():
            if not self._binding.pushes:
                builder.follow(tip, branch)
            elif tip != self._mirror.source_head:
                builder.merge(tip, branch, rewritten=self._mirror.halted)
            elif self.dropped and self.purged:
                builder.merge_rewritten(tip, branch, self.dropped, side_for)
            else:
                rewritten = self._mirror.halted and branch == self._binding.branch
                builder.merge(tip, branch, rewritten=rewritten, squashed=self.squashed)

    def fresh_start(self, choice: Side | None) -> list[str]:
        """The commits on which the branch starts again, if its history is to be left behind.

        That is so when it was deleted after a merge, and when the owner gives up the commits that the source dropped.
        """
        tip, source = self._mirror.tip, self._mirror.source_head
        if source is None:
            return []
        if self.dropped is None:
            last = self._mirror.remote_head
            squashed = self.squashed or self._binding.agreed.squashed
            return [source] if tip is None and (squashed or (last and is_ancestor(self._clone, last, source))) else []
        if choice != "theirs" or (tip and not self.purged):
            return []
        if tip is None or is_ancestor(self._clone, tip, source):
            return [source]
        shared = merge_base(self._clone, tip, self.dropped)
        return [source] if shared and not is_ancestor(self._clone, shared, source) else [tip, source]

    def _unmerged(self) -> dict[str, str]:
        binding, mirror, head = self._binding, self._mirror, self._mirror.head
        tips = {}
        if (tip := mirror.tip) and tip != head:
            pushing = head and binding.pushes and not mirror.halted
            if not (head and pushing and (tip == mirror.given_up or is_ancestor(self._clone, tip, head))):
                tips[tip] = binding.branch
        source = mirror.source_head
        moved = source != binding.agreed.source
        if source and moved and (self.dropped or not (head and is_ancestor(self._clone, source, head))):
            tips.setdefault(source, binding.source_branch)
        return tips
