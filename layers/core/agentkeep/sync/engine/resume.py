"""Taking up an earlier binding's agreement: after a disconnect, or when the branch that an agent follows is renamed.

The new binding has a new mirror. Without the old commit to compare with, every local change would look like a conflict.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from agentkeep.errors import TooLarge
from agentkeep.git.merge.tree import choosing
from agentkeep.mirror.clone import Clone
from agentkeep.mirror.record import Mirror, load_mirror, open_clone
from agentkeep.mirror.refresh import DEPTHS, deepen
from agentkeep.mirror.transitions import transition
from agentkeep.snapshots.tree import Tree
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import retrying
from agentkeep.sync.binding import Agreement, Binding, require_binding
from agentkeep.sync.differences import PathDifference
from agentkeep.sync.engine.commits import BranchBuilder, changes_between
from agentkeep.sync.engine.stage import stage
from agentkeep.sync.worktree.changes import LocalChanges
from agentkeep.sync.worktree.files import local_file
from agentkeep.sync.worktree.scope import Scope, rule_reader
from agentkeep.workspace.service import Workspace


def handed_over(backend: Backend, binding: Binding) -> Agreement:
    """A binding's agreement, for its successor. The host may lose the agreed commit, so its work is noted by path."""
    agreed, mirror = binding.agreed, load_mirror(backend, binding.mirror_key)
    if binding.pushes and mirror.head:
        clone = open_clone(backend, mirror)
        older = (clone.tree_of(commit) for commit in (agreed.source, mirror.tip) if commit)
        work = {change.path for tree in older for change in changes_between(clone, tree, clone.tree_of(mirror.head))}
        differences = dict.fromkeys(work, PathDifference(committed=True)) | agreed.differences.read(backend)
        listed = agreed.differences.replaced(backend, binding.agent_id, differences)
        agreed = agreed.changed(differences=listed, tip=mirror.tip)
    return agreed.changed(at=None, earlier=None, review_paths=())


def resume(workspace: Workspace, binding: Binding, mirror: Mirror) -> Mirror:
    """Give a new mirror the agreed commit as its head. In source mode, one that is lost means a fresh start."""
    backend = workspace.backend
    with suppress(TooLarge):
        for depth in DEPTHS:
            clone = open_clone(backend, mirror)
            if any(commit not in clone for commit in (binding.agreed.commit, binding.agreed.source) if commit):
                mirror = deepen(backend, mirror.identity, binding.credential(backend), depth)

    def attempt() -> Mirror:
        current, before = require_binding(backend, workspace.agent), load_mirror(backend, binding.mirror_key)
        if current.id != binding.id:
            return before
        clone = open_clone(backend, before)
        agreed = _agreement_in(clone, workspace, current.agreed)
        clone.store(agreed.commit)
        moved = transition(backend, before, before.changed(head=agreed.commit), clone)
        return moved.commit(backend, current.changed(agreed=agreed).put())

    return retrying(backend.clock, attempt)


def _agreement_in(clone: Clone, workspace: Workspace, agreed: Agreement) -> Agreement:
    """The agreement in terms of the commits that `clone` has. One that was lost is made again from the snapshot."""
    backend, agent = workspace.backend, workspace.agent
    head = next((commit for commit in (agreed.commit, agreed.tip, agreed.source) if commit and commit in clone), None)
    source = agreed.source if agreed.source and agreed.source in clone else None
    known = agreed.differences.read(backend)
    differences = {path: each for path, each in known.items() if not each.committed}
    if head != agreed.commit and agreed.snapshot:
        tree = workspace.tree(workspace.snapshot(agreed.snapshot))
        scope = Scope(rule_reader(tree))
        builder = BranchBuilder(clone, head, agent.name, backend.clock.now(), choosing(lambda _: "ours"))

        def commit(paths: Iterable[str], what: str) -> None:
            files = LocalChanges(edits={path: local_file(tree, path) for path in paths})
            staged, refused = stage(backend, agent, clone, builder.tree, tree, files, scope)
            builder.commit(staged, f"{agent.name}: restore {what} from before the disconnect")
            differences.update(refused)

        if head is None and agreed.source:  # It was rewritten. With a stand-in for the old one, the sync sees that.
            commit(_synced_files(tree, scope, known), "the source's files")
            source = builder.head
        if builder.head:
            commit(known.keys() - differences.keys(), "the work")
        head = builder.head
    if head is None:
        return Agreement()
    proposal = agreed.proposal if agreed.proposal and agreed.proposal.head in clone else None
    listed = agreed.differences.replaced(backend, agent.id, differences)
    return agreed.changed(commit=head, source=source, differences=listed, proposal=proposal)


def _synced_files(tree: Tree, scope: Scope, differing: Container[str]) -> Iterator[str]:
    """The files that an agreed snapshot had in common with its commit, as far as its own rules tell."""
    for path, entry in tree.walk(prune=lambda folder: folder in differing or scope.ignores(folder, folder=True)):
        if entry.kind != "folder" and not (path in differing or scope.ignores(path) or scope.forbids(path)):
            yield path
