"""Resolving a stuck push: one that was rejected, or whose branch was rewritten or deleted. The owner chooses how.

Call `fetch_branch` first, and then one of these inside `exclusively`. Neither needs force. The commits that they
replace are never pushed, yet stay readable and valid as a base.
"""

from collections.abc import Mapping

from agentkeep.git.editing import add_commit, edit_tree
from agentkeep.git.merge.tree import Clash, Settled, TreeMerge, merge_trees
from agentkeep.git.objects import EMPTY_TREE, Author, WritableStore
from agentkeep.git.trees import diff
from agentkeep.mirror import overrides
from agentkeep.mirror.clone import Clone
from agentkeep.mirror.reconcile import naming
from agentkeep.mirror.record import Mirror
from agentkeep.mirror.transitions import Transition, transition
from agentkeep.stores.backend import Backend


def replay(
    backend: Backend,
    mirror: Mirror,
    clone: Clone,
    tree: str,
    *,
    author: Author,
    message: str,
    saved_by: str | None,
    trailers: Mapping[str, str] | None = None,
) -> Transition:
    """Squash the unpushed work into one commit of `tree` on the host's tip, or into a new root if it has none.

    On a rewritten branch, files that the mirror never had are kept, and those that `tree` overrides are named.
    """
    now, tip = backend.clock.now(), mirror.tip
    overridden: list[str] = []
    if tip and tip != mirror.remote_head:
        merge = _over_rewritten(clone, mirror, tree, clone.tree_of(tip))
        tree, overridden = merge.tree, merge.overridden(clone)
    after = _starting_over(mirror, now)
    if tree != clone.tree_of(tip):
        message = naming(message, overridden)
        head = add_commit(clone, tree, [tip], author=author, message=message, at=now, trailers=trailers)
        clone.store(head)
        after = after.changed(head=head, saved_by=saved_by, saved_at=now).with_unpushed(1, now)
        noted = overrides.between(clone, overridden, base=None, theirs=tip, merged=head, now=now)
        after = after.changed(overridden=noted + after.overridden)
    return transition(backend, mirror, after, clone)


def take_remote(backend: Backend, mirror: Mirror) -> Transition:
    """Drop the unpushed work, and follow the host. If the branch was deleted, the mirror is then empty."""
    return transition(backend, mirror, _starting_over(mirror, backend.clock.now()), None)


def _starting_over(mirror: Mirror, now: float) -> Mirror:
    at_the_tip = mirror.giving_up_head(now).changed(head=mirror.tip, remote_head=mirror.tip, trouble=None, crowd=0)
    return at_the_tip.with_unpushed(0, now)


def _over_rewritten(clone: Clone, mirror: Mirror, tree: str, theirs: str) -> TreeMerge:
    was = clone.tree_of(mirror.remote_head)
    deleted = {c.path: None for old in (was, clone.tree_of(mirror.head)) for c in diff(clone, old, tree) if not c.new}
    changed_there = {change.path for change in diff(clone, was, theirs) if change.new}

    def ours(_: WritableStore, clash: Clash) -> Settled:
        theirs_is_new = clash.path in changed_there or bool(clash.theirs and clash.theirs.is_folder)
        return Settled(clash.ours, clash.ours != clash.theirs and theirs_is_new)

    merge = merge_trees(clone, EMPTY_TREE, tree, edit_tree(clone, theirs, deleted), ours)
    return TreeMerge(merge.tree, merge.conflicts + [Clash(p, None, None, None) for p in changed_there & deleted.keys()])
