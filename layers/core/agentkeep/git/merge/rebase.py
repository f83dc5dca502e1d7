"""Carrying a change through a file's later versions one by one, as a rebase does.

Merged at once, the work of several commits can look like one edit: a line that one trimmed and a line that another
added pass for a rewording, and notes that were appended below a rewritten section pass for part of it.
"""

from collections.abc import Iterator
from itertools import islice

from agentkeep.git import history, trees
from agentkeep.git.merge.tree import Clash, Policy, Settled
from agentkeep.git.objects import Commit, ObjectStore, TreeEntry, WritableStore

MAX_STEPS = 100
"""Of more versions, or of more than `_BYTES` in all, only evenly spaced ones are visited."""
_BYTES = 2**20
_COMMITS_SEARCHED = 10_000


def rebased(
    store: WritableStore, policy: Policy, clash: Clash, path: str, base: str | None, head: str | None
) -> Settled:
    """Settle a clash between a change made on the commit `base`, and the commit `head`. `path` is from the root."""
    before, ours, conflict = clash.base, clash.ours, False
    for theirs in _versions(store, path, base, head, clash):
        step = policy(store, Clash(clash.path, before, ours, theirs)) if ours != before else Settled(theirs, False)
        before, ours, conflict = theirs, step.entry, conflict or step.conflict
    return Settled(ours, conflict)


def _versions(
    store: ObjectStore, path: str, base: str | None, head: str | None, clash: Clash
) -> list[TreeEntry | None]:
    """The file's versions after `base`, oldest first. If they do not lead from the clash's base, only the last."""
    revisions = list(history.revisions(store, islice(_first_parents(store, head, base), _COMMITS_SEARCHED), path))
    if not revisions or (revisions[-1].before, revisions[0].after) != (clash.base, clash.theirs):
        return [clash.theirs]
    steps = max(1, min(MAX_STEPS, _BYTES // (len(trees.content_of(store, clash.theirs) or b"") + 1)))
    return [revision.after for revision in revisions[:: -(-len(revisions) // steps)]][::-1]


def _first_parents(store: ObjectStore, head: str | None, until: str | None) -> Iterator[Commit]:
    while head and head != until:
        yield store.commit(head)
        head = next(iter(store.parents(head)), None)
