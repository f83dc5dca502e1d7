"""The paths at which the source branch wins without a conflict: review paths always, and others in a reset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from agentkeep.git import trees
from agentkeep.git.editing import edit_tree
from agentkeep.git.merge.tree import Policy, Settled, Side
from agentkeep.git.objects import SYMLINK, TreeEntry, printable
from agentkeep.git.trees import TreeChange
from agentkeep.mirror.clone import Clone
from agentkeep.rules.review import ReviewPaths
from agentkeep.snapshots.entries import is_under
from agentkeep.snapshots.tree import PathChange, Tree
from agentkeep.sync.binding import Binding
from agentkeep.sync.engine.commits import PATHS_IN_SUBJECT, BranchBuilder, changes_between, with_block
from agentkeep.sync.engine.incoming import IncomingPlanner
from agentkeep.sync.worktree.changes import LocalChanges
from agentkeep.sync.worktree.files import local_file, tracked_file
from agentkeep.sync.worktree.scope import GITIGNORE, Scope
from agentkeep.wording import some_of


@dataclass
class Unapproved:
    """Versions of review paths that gave way to the source's, and so join the proposal."""

    in_workspace: list[PathChange] = field(default_factory=list)
    on_branch: dict[str, TreeEntry | None] = field(default_factory=dict)


class Overrule:
    """Holds the branch, and then the snapshot `tree`, to the source at some paths.

    `reset` names files and folders, or if it is empty all that are not ignored. None is no reset.
    """

    def __init__(self, clone: Clone, binding: Binding, tree: Tree, scope: Scope, reset: Sequence[str] | None) -> None:
        self._clone, self._binding, self._tree, self._scope, self._reset = clone, binding, tree, scope, reset
        self._review = ReviewPaths(binding.review_paths)
        self._review_is_new = binding.review_paths != binding.agreed.review_paths
        self._committed = clone.tree_of(binding.agreed.commit)
        self._edited: set[str] = set()
        self.unapproved = Unapproved()

    def covers(self, path: str, *sides: TreeEntry | None) -> bool:
        return self._is_reviewed(path, *sides) or self._is_reset(path)

    def policy(self, others: Policy) -> Policy:
        """A merge rule without conflicts at these paths: the branch's version stays, until `restore` takes it off."""
        return lambda store, clash: Settled(clash.ours, False) if self.covers(*clash) else others(store, clash)

    def side_for(self, others: Callable[[str], Side]) -> Callable[[str], Side]:
        return lambda path: "theirs" if self.covers(path) else others(path)

    def withhold(self, found: LocalChanges) -> None:
        """Take these paths out of the local changes, so that they are not committed."""
        for path in {*found.differences, *found.edits}:
            tracked = tracked_file(self._clone, self._committed, path)
            if self._is_reviewed(path, tracked) or (tracked and self._is_reset(path)):
                self._edited.add(path)
                for changes in (found.edits, found.left_out, found.refused):
                    changes.pop(path, None)
        found.untracked = [path for path in found.untracked if path not in self._edited]

    def restore(self, builder: BranchBuilder, source: str, *, moved: bool) -> None:
        """Commit the source's version of each path at which the branch has another. `moved` says that it may have."""
        if self._reset is None and not (self._review and (moved or self._review_is_new)):
            return
        changes = [change for change in changes_between(self._clone, builder.tree, source) if self.covers(*change)]
        self.unapproved.on_branch = {path: own for path, own, _ in changes if not self._is_reset(path)}
        if changes:
            tree = edit_tree(self._clone, builder.tree, {path: approved for path, _, approved in changes})
            names = some_of([change.path for change in changes], PATHS_IN_SUBJECT, printable)
            subject = f"Move the changes to {names} to review" if self._reset is None else f"Reset {names}"
            builder.commit(with_block(self._clone, tree, self._scope.data_paths), subject)

    def unmatched(self, source: str) -> list[str]:
        """A warning for the globs that are new and name no file of the source, in case that one is misspelt."""
        new = [glob for glob in self._binding.review_paths if glob not in self._binding.agreed.review_paths]
        paths = [path for path, _ in trees.files(self._clone, source)] if new else []
        idle = [glob for glob in new if not any(map(ReviewPaths([glob]).covers, paths))]
        where = self._binding.source_branch
        return [f"No file of {where} is at the review path {', '.join(idle)} yet. Check the spelling."] if idle else []

    def forced(self, changes: Sequence[TreeChange], wanted: str, planner: IncomingPlanner) -> list[TreeChange]:
        """The changes that give the workspace what the tree `wanted` has, wherever at these paths it may differ."""
        paths = {*self._edited, *(change.path for change in changes if self.covers(*change))}
        if self._review and self._review_is_new:  # also what is ignored, which git has never seen
            paths |= {path for path, entry in self._tree.walk() if entry.kind != "folder" and self._is_reviewed(path)}
        forced = [
            TreeChange(path, *(tracked_file(self._clone, tree, path) for tree in (self._committed, wanted)))
            for path in sorted(paths)
        ]
        if self._review_is_new:
            local = planner.local(forced)
            for path, committed, approved in forced:
                if local.get(path) not in (committed, approved) and not self._is_reset(path):
                    self.unapproved.in_workspace.append(PathChange(path, None, local_file(self._tree, path)))
                    self.unapproved.on_branch.pop(path, None)
        return forced

    def _is_reviewed(self, path: str, *sides: TreeEntry | None) -> bool:
        if not self._review:
            return False
        local = self._tree.lookup(path)
        link = any(side and side.mode == SYMLINK for side in sides) or (local is not None and local.kind == "link")
        return self._review.covers(path, link=link)

    def _is_reset(self, path: str) -> bool:
        """Unless they are named, live data stays, and so do the ignore rules that keep private files off the branch."""
        if self._reset is None or self._reset:
            return any(is_under(path, named) for named in self._reset or ())
        if self._binding.pushes and path.rpartition("/")[2] == GITIGNORE:
            return False
        return not (self._scope.ignores(path) or self._scope.forbids(path))
